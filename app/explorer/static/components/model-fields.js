// Shared by all forms that create a model.

import { renderCheckbox, renderField, renderSelect } from "components/controls.js";
import { getAllPages, requestJson } from "lib/api.js";
import { h, setChildren } from "lib/dom.js";
import { navigate } from "lib/router.js";

const GRANULARITIES = [
  ["", "Standard"],
  ["coarse", "Coarse: fewer, broader topics"],
  ["fine", "Fine: more, narrower topics"],
];

export const navigateToJob = (accepted) => navigate(`#/jobs/${accepted.job_id}`);
export const submitJob = (path, options) => requestJson("POST", path, options).then(navigateToJob);

/** Return the query parameters that select the documents of a job's or a model's `slice`, which may be null. */
export function buildSliceQuery(slice) {
  const { model_id: model, ...filters } = slice ?? {};
  return { ...filters, model };
}

/** Return a field for a topic's parent, which suggests the model's parents. */
export function renderParentField(model, value) {
  const input = h("input", { name: "parent", value, list: "parents", maxlength: 200, autocomplete: "off" });
  const options = model.parents.map(({ label }) => h("option", { value: label }));
  const hint = "Optional. A theme that groups it with other topics.";
  return [renderField("Parent", input, hint), h("datalist", { id: "parents" }, options)];
}

/** Return a field prefilled with `preferredName`, with a numeric suffix if that name is in use. */
export function renderNameField(preferredName, label = "Name of the new model") {
  const input = h("input", { name: "name", maxlength: 100, autocomplete: "off" });
  const suggestName = ([models, jobs]) => {
    const usedNames = new Set([
      ...models.flatMap((model) => [model.name, ...model.names]),
      ...jobs.map((job) => job.model_name),
    ]);
    let name = preferredName.replaceAll("/", " ").slice(0, 90).trim();
    const stem = name.replace(/-\d{1,2}$/, "");
    for (let suffix = 2; usedNames.has(name); suffix++) name = `${stem}-${suffix}`;
    input.value ||= name;
  };
  // A name is optional, so a failure to suggest one needs no message.
  Promise.all([getAllPages("models"), getAllPages("jobs", { status: ["queued", "running"] })]).then(
    suggestName,
    () => {},
  );
  return renderField(label, input);
}

/** Return the fields for `topics` and `granularity`. They exclude each other, so each resets the other. */
export function renderTopicCountFields({ topics, granularity } = {}) {
  const value = Number.isInteger(topics) ? topics : null;
  const input = h("input", { name: "topics", type: "number", value, min: 2, max: 1000, placeholder: "Automatic" });
  const select = renderSelect({ name: "granularity", onchange: () => (input.value = "") }, GRANULARITIES, granularity);
  input.addEventListener("input", () => (select.value = ""));
  return [
    renderField("Number of topics", input, "Leave it empty to let the data decide."),
    renderField("Granularity", select, "Applies when the data decides."),
  ];
}

/** Fill `container` with a checkbox for each of `columns`, and keep the checked ones. */
export function showIgnoredColumns(container, columns, initialColumns = []) {
  const checked = [...initialColumns, ...[...container.querySelectorAll(":checked")].map((input) => input.value)];
  const checkboxes = columns.map((name) =>
    renderCheckbox(name, { name: "ignore_column", value: name, checked: checked.includes(name) }),
  );
  const hint = h("p.hint", "Optional. Topics will not follow these columns, such as the brand or the channel.");
  setChildren(container, h("summary", "Columns to ignore"), hint, h("div.row", checkboxes));
  container.hidden = !checkboxes.length;
}
