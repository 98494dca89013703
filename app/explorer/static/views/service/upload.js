import { createTopicSourceFields } from "components/codebook.js";
import { renderField, renderSelect } from "components/controls.js";
import { renderNameField, renderTopicCountFields, showIgnoredColumns } from "components/model-fields.js";
import { renderUploadForm } from "components/upload-form.js";
import { h, setChildren } from "lib/dom.js";
import { getFileStem } from "lib/format.js";
import { navigate } from "lib/router.js";

const CONTEXTS = [
  ["", "Automatic"],
  ["static", "Fast: word by word"],
  ["full", "Thorough: whole sentences"],
];
const SUPERVISED_COUNT_HINT = "Leave it empty for your topics alone. With a larger number, the rest are discovered.";

let pendingFile;

export function startUpload(file) {
  pendingFile = file;
  navigate("#/new");
}

/** Return the form's content, and `setColumns(names)`, which offers the file's columns besides the text. */
function createFields(file, signal) {
  const placeholder = "refund, charge, fee\ndelivery, late, parcel";
  const seeds = h("textarea", { name: "seed_topic", rows: 2, placeholder });
  const stopWords = h("textarea", { name: "stop_words", rows: 2 });
  const seedField = renderField(
    "Topics that you expect",
    seeds,
    "Optional. One to a line, as a few words with commas between.",
  );
  const [countField, granularityField] = renderTopicCountFields();
  const countHint = countField.querySelector("small");
  const discoveryHint = countHint.textContent;
  const ignoredColumns = h("details");
  const source = createTopicSourceFields(signal, (isSupervised) => {
    for (const field of [seedField, granularityField])
      field.hidden = field.querySelector("[name]").disabled = isSupervised;
    setChildren(countHint, isSupervised ? SUPERVISED_COUNT_HINT : discoveryHint);
  });
  const setColumns = (names) => {
    source.setColumns(names);
    showIgnoredColumns(ignoredColumns, names);
  };
  const content = [
    h("h2", "Options"),
    h("div.fields", renderNameField(getFileStem(file.name), "Name"), source.sourceField),
    source.fieldsets,
    h(
      "div.fields",
      countField,
      granularityField,
      renderField("Reading", renderSelect({ name: "context" }, CONTEXTS), "Thorough is slow for large files."),
    ),
    h("div.fields", seedField, renderField("Words to ignore", stopWords, "Optional, such as your company's name.")),
    ignoredColumns,
    h("div", h("button.primary", "Find topics")),
  ];
  return { content, setColumns };
}

function buildQuery(data) {
  const splitField = (name, separator) => (data.get(name) ?? "").split(separator).map((item) => item.trim());
  const lists = { seed_topic: splitField("seed_topic", "\n"), stop_words: splitField("stop_words", /[\s,，、]/) };
  const ignoredColumns = data.getAll("ignore_column");
  return { ...Object.fromEntries(data), name: data.get("name").trim(), ignore_column: ignoredColumns, ...lists };
}

export function renderUploadView({ signal }) {
  let fields;
  const form = renderUploadForm({
    title: "Drop a file here",
    initialFile: pendingFile,
    signal,
    path: "corpora",
    renderFields: (file) => (fields = createFields(file, signal)).content,
    buildQuery,
    onPreview: ({ columns, text_column }) =>
      fields.setColumns(columns.filter((name) => ![text_column].flat().includes(name))),
  });
  pendingFile = null;
  return h("div.stack", h("h1", "New model"), form);
}
