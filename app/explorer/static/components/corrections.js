// Correcting one document or a selection of documents, in a dialog.

import { openDialog, renderAction, renderCheckbox } from "components/controls.js";
import { getTopicIds, listLikeliestTopics } from "components/tags.js";
import { createTopicSearch } from "components/topic-search.js";
import { h, setChildren } from "lib/dom.js";
import { formatCount } from "lib/format.js";
import { refreshView } from "lib/router.js";

function openCorrectionDialog(model, items) {
  const selectedIds = new Set(items.length === 1 ? getTopicIds(items[0].topics) : []);
  const listedIds = new Set([...selectedIds, ...listLikeliestTopics(model, items)]);
  const [checkboxes, summary] = [h("div.choices"), h("p.hint", { role: "status" })];
  const showSummary = () => {
    const labels = [...selectedIds].map((id) => model.topics[id].label);
    setChildren(summary, labels.length ? `Saves: ${labels.join(", ")}` : "Nothing is ticked, which saves “No topic”.");
  };
  const renderChoice = (id) => {
    const onchange = ({ target }) => {
      selectedIds[target.checked ? "add" : "delete"](id);
      showSummary();
    };
    return renderCheckbox(h("bdi", model.topics[id].label), { checked: selectedIds.has(id), onchange });
  };
  const showChoices = () => {
    setChildren(checkboxes, [...listedIds].map(renderChoice));
    showSummary();
  };
  const search = createTopicSearch(model, "Find another topic", (id) => {
    for (const ids of [selectedIds, listedIds]) ids.add(id);
    showChoices();
  });
  showChoices();
  const save = () => model.saveCorrections(items, [...selectedIds]).then(refreshView);
  const title = items.length === 1 ? "Correct the topics" : `Correct ${formatCount(items.length, "document")}`;
  const hint = h("p.hint", "The first topic that you tick is the main one.");
  openDialog(title, "Save", save, hint, checkboxes, search.element, summary);
}

export function renderCorrectionActions(model, items) {
  const corrected = items.filter((item) => item.corrected);
  const removeCorrections = () => model.saveCorrections(corrected, null).then(refreshView);
  return [
    h("button.primary", { onclick: () => openCorrectionDialog(model, items) }, "Correct topics"),
    corrected.length > 0 && renderAction(`Remove correction${corrected.length > 1 ? "s" : ""}`, removeCorrections),
  ];
}

/** Return a multi-selection of one corpus's documents: their checkboxes, and a toolbar that corrects them. */
export function createDocumentSelection(model) {
  const itemsByCheckbox = new Map();
  const toolbar = h("div.selection", { hidden: true });

  function updateToolbar() {
    const selected = [...itemsByCheckbox].filter(([checkbox]) => checkbox.checked).map(([, item]) => item);
    toolbar.hidden = !selected.length;
    setChildren(
      toolbar,
      h("span", { role: "status" }, formatCount(selected.length, "document")),
      renderCorrectionActions(model, selected),
      h("button", { onclick: clearSelection }, "Clear"),
    );
  }

  function clearSelection() {
    for (const checkbox of itemsByCheckbox.keys()) checkbox.checked = false;
    updateToolbar();
  }

  function renderDocumentCheckbox(item) {
    const label = `Select document ${item.id}`;
    const checkbox = h("input", { type: "checkbox", "aria-label": label, onchange: updateToolbar });
    itemsByCheckbox.set(checkbox, item);
    return checkbox;
  }

  return { toolbar, renderDocumentCheckbox };
}
