// Renaming, hiding, merging and drilling down.

import { openDialog, renderAction, renderField, renderSelect } from "components/controls.js";
import { renderNameField, renderParentField, renderTopicCountFields, submitJob } from "components/model-fields.js";
import { h, setChildren } from "lib/dom.js";
import { formatCount, getGivenName } from "lib/format.js";
import { refreshView } from "lib/router.js";

const MERGE_HINT = "This makes a new model in a few seconds. The present one stays as it is.";

function openRenameDialog(model, topic) {
  const input = h("input", { name: "label", value: topic.label, maxlength: 200, autocomplete: "off" });
  const description = h("input", { name: "description", value: topic.description, maxlength: 1000 });
  const save = (data) => {
    // An unchanged label is not sent, since that would mark it as edited.
    const changes = [...data].filter(([name, value]) => value.trim() !== (topic[name] ?? ""));
    const patch = Object.fromEntries(changes.map(([name, value]) => [name, value.trim() || null]));
    return model.editTopic(topic.id, patch).then(refreshView);
  };
  const hint = "Leave it empty to restore the automatic one.";
  const fields = [renderField("Label", input, hint), renderField("Description", description, hint)];
  openDialog("Rename the topic", "Save", save, fields, renderParentField(model, topic.parent));
  input.select();
}

/** `otherSelect`, which is in `content`, selects one more topic. */
function openMergeDialog(model, ids, content, otherSelect) {
  const getGroup = () => (otherSelect ? [...ids, Number(otherSelect.value)] : ids);
  const submit = (data) => {
    const fields = { name: data.get("name").trim() || null, label_from: data.getAll("label_from").map(Number) };
    return submitJob(`models/${model.info.id}/merges`, { body: { groups: [getGroup()], ...fields } });
  };
  const labelField = h("div");
  const showLabelChoices = () => {
    const edited = model.topics.filter(({ id, edited }) => edited && getGroup().includes(id));
    const select = renderSelect(
      { name: "label_from" },
      edited.map(({ id, label }) => [id, label]),
      ids[0],
    );
    labelField.hidden = edited.length < 2;
    setChildren(labelField, !labelField.hidden && renderField("Label to keep", select));
  };
  otherSelect?.addEventListener("change", showLabelChoices);
  showLabelChoices();
  const nameField = renderNameField(getGivenName(model.info));
  openDialog("Merge topics", "Merge", submit, content, labelField, h("p.hint", MERGE_HINT), nameField);
}

async function openMergeWithDialog(model, topic) {
  const [nearest] = await model.getNeighbors(topic.id, "topic");
  const others = model.topics.filter((other) => other !== topic).map(({ id, label }) => [id, `${id}: ${label}`]);
  const select = renderSelect({ name: "other" }, others, nearest?.topic);
  openMergeDialog(model, [topic.id], renderField(`Join “${topic.label}” with`, select), select);
}

function openSubtopicsDialog(model, topic) {
  const submit = (data) => {
    const query = { model: model.info.id, topic: topic.id, where: model.filter.where, ...Object.fromEntries(data) };
    return submitJob(`corpora/${model.viewedCorpus.id}/models`, { query });
  };
  const hint = h("p.hint", `Trains a new model on these ${formatCount(topic.documents, "document")} alone.`);
  const name = renderNameField(`${getGivenName(model.info)} topic ${topic.id}`);
  openDialog("Find subtopics", "Find subtopics", submit, hint, renderTopicCountFields(), name);
}

export const renderSubtopicsButton = (model, topic) =>
  h("button", { onclick: () => openSubtopicsDialog(model, topic) }, "Drill down");

export function renderHideButton(model, ids, hidden) {
  const applyHidden = async () => {
    for (const id of ids) await model.editTopic(id, { hidden });
    refreshView();
  };
  return renderAction(hidden ? "Hide" : "Unhide", applyHidden);
}

export function renderTopicActions(model, topic) {
  return h(
    "div.row",
    h("button", { onclick: () => openRenameDialog(model, topic) }, "Rename"),
    model.topics.length > 2 && renderAction("Merge with…", () => openMergeWithDialog(model, topic)),
    renderHideButton(model, [topic.id], !topic.hidden),
    model.hasDocuments && renderSubtopicsButton(model, topic),
  );
}

/** Return a multi-selection of topics: their checkboxes, and a toolbar that acts on the selected ones. */
export function createSelection(model) {
  const selectedIds = new Set();
  const checkboxes = new Map();
  const toolbar = h("div.selection", { hidden: true });

  function setSelected(ids, isSelected) {
    for (const id of ids) selectedIds[isSelected ? "add" : "delete"](id);
    for (const [id, checkbox] of checkboxes) checkbox.checked = selectedIds.has(id);
    const labels = model.topics.filter(({ id }) => selectedIds.has(id)).map(({ label }) => h("li", label));
    const selected = [...selectedIds];
    const status = selected.length === 1 ? "Tick another to merge" : formatCount(selected.length, "topic");
    const merge = () => openMergeDialog(model, selected, h("ul", labels));
    toolbar.hidden = !selected.length;
    setChildren(
      toolbar,
      h("span", { role: "status" }, status),
      selected.length > 1 && h("button.primary", { onclick: merge }, "Merge"),
      renderHideButton(model, selected, true),
      h("button", { onclick: () => setSelected(selected, false) }, "Clear"),
    );
  }

  function renderTopicCheckbox({ id, label }) {
    if (!model.isEditable) return null;
    const onchange = (event) => setSelected([id], event.target.checked);
    const checked = selectedIds.has(id);
    checkboxes.set(id, h("input", { type: "checkbox", "aria-label": `Select ${label}`, checked, onchange }));
    return checkboxes.get(id);
  }

  const toggle = (ids) => setSelected(ids, !ids.every((id) => selectedIds.has(id)));
  return { toolbar, renderTopicCheckbox, toggle };
}
