// User-defined topics: the training form's label column and codebook, and adding a topic to a model.

import { openDialog, renderField, renderSelect, setChoices } from "components/controls.js";
import { buildSliceQuery, renderNameField, renderParentField, submitJob } from "components/model-fields.js";
import { paginate, renderAsync, renderPagedList, renderWarnings } from "components/states.js";
import { uploadFile } from "lib/api.js";
import { h, setChildren } from "lib/dom.js";
import { formatCount, getGivenName } from "lib/format.js";

const PREVIEW_PAGE_SIZE = 8;
const SOURCES = [
  ["", "Discover them"],
  ["column", "From a column of labels"],
  ["codebook", "From a codebook file"],
];
const CODEBOOK_HINT = "A spreadsheet or JSON with a label for each topic. Optional: description, examples and parent.";

function renderEntry({ label, description, examples, parent }) {
  const heading = [parent && [h("bdi.hint", parent), h("span.hint", " › ")], h("strong", h("bdi", label))];
  const exampleCount = examples.length > 0 && h("span.hint.numeric", formatCount(examples.length, "example"));
  return h("li", h("div", heading, h("p.hint", { dir: "auto" }, description)), exampleCount);
}

/** Return a file input and its preview. The form's `codebook` is the parsed entries, as JSON. */
function renderCodebookField(signal) {
  const entriesInput = h("input", { type: "hidden", name: "codebook" });
  const fileInput = h("input", { type: "file", required: true, onchange: () => preview.reload() });
  const preview = renderAsync(async () => {
    const [file] = fileInput.files;
    fileInput.setCustomValidity(file ? "This file has not been read as a codebook. See below." : "");
    if (!file) return null;
    const { items, warnings } = await uploadFile("codebooks/preview", file, {}, { signal });
    if (file !== fileInput.files[0]) return null;
    entriesInput.value = JSON.stringify(items);
    fileInput.setCustomValidity("");
    const list = await renderPagedList("ol.item-list", paginate(items, PREVIEW_PAGE_SIZE), renderEntry, null);
    return [renderWarnings(warnings, true), h("p", `${formatCount(items.length, "topic")} in the codebook`), list];
  });
  return [renderField("Codebook", fileInput, CODEBOOK_HINT), entriesInput, preview];
}

/**
 * Return the fields that select where topics come from, and `setColumns(names)`, which sets the label column's choices.
 * `onChange(isSupervised)` is called when the source changes.
 */
export function createTopicSourceFields(signal, onChange) {
  const column = h("select", { name: "label_column", required: true });
  const separator = h("input", { name: "label_separator", maxlength: 10, autocomplete: "off" });
  const fieldsets = {
    column: h(
      "fieldset.fields",
      renderField("Label column", column, "Each value becomes a topic. Cells may be blank."),
      renderField("Between labels", separator, "Only if a cell can have several, such as ;"),
    ),
    codebook: h("fieldset.stack", renderCodebookField(signal)),
  };
  const showSource = (source) => {
    for (const [name, fieldset] of Object.entries(fieldsets)) fieldset.hidden = fieldset.disabled = name !== source;
  };
  const onchange = ({ target }) => {
    showSource(target.value);
    onChange(Boolean(target.value));
  };
  const setColumns = (names) => {
    const choices = [["", "Choose a column"], ...names.map((name) => [name, name])];
    setChoices(column, choices);
  };
  showSource("");
  const sourceField = renderField("Where topics come from", renderSelect({ onchange }, SOURCES));
  return { sourceField, fieldsets: Object.values(fieldsets), setColumns };
}

function openAddTopicDialog(model) {
  const submit = (data) => {
    const { label, description, examples, parent, name } = Object.fromEntries(data);
    const entry = { label, description, parent, examples: examples.split(/\r?\n/).filter((line) => line.trim()) };
    const query = { ...buildSliceQuery(model.info.slice), base_model: model.info.id, name: name.trim() };
    return submitJob(`corpora/${model.corpus.id}/models`, { query, body: { codebook: [entry] } });
  };
  const fields = [
    renderField("Label", h("input", { name: "label", required: true, maxlength: 200, autocomplete: "off" })),
    renderField("Description", h("input", { name: "description", maxlength: 1000 }), "Optional. What belongs in it."),
    renderField("Examples", h("textarea", { name: "examples", rows: 3 }), "Optional. One text to a line."),
    renderParentField(model),
    renderNameField(getGivenName(model.info)),
  ];
  const hint = h("p.hint", "This makes a new model. The other topics keep their numbers and labels.");
  openDialog("Add a topic", "Add", submit, hint, fields);
}

export const renderAddTopicButton = (model) =>
  model.isTeachable && h("button", { onclick: () => openAddTopicDialog(model) }, "Add a topic");
