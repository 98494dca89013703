// The documents most worth reviewing, one at a time, with one key for each decision.

import { renderDetails } from "components/controls.js";
import { renderMarkedText } from "components/documents.js";
import { renderEmpty, renderError } from "components/states.js";
import { getTopicIds, listLikeliestTopics, renderTopicLabels } from "components/tags.js";
import { createTopicSearch } from "components/topic-search.js";
import { h, setChildren } from "lib/dom.js";
import { formatCount, formatNumber, formatPercent } from "lib/format.js";
import { startReviewSession } from "lib/review-session.js";
import { openRefitDialog, renderSaveState } from "views/supervision/refit.js";

const ROUND_SIZE = 50;
const BIAS_NOTE =
  "These are the documents that the model is least sure of, so how often you correct them is not a measure of its accuracy.";

const isAccepted = ({ item, topics }) => String(topics) === String(getTopicIds(item.topics));

/** The keyboard handler clicks the button whose `aria-keyshortcuts` is the pressed key. */
function renderKeyButton(selector, key, properties, ...content) {
  const keyLabel = key && h("kbd", { "aria-hidden": "true" }, key);
  return h(`button.key-button${selector}`, { "aria-keyshortcuts": key, ...properties }, keyLabel, content);
}

function handleKey(event, panel, searchInput) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (event.target === searchInput) {
    if (event.key === "Escape") panel.focus();
    return;
  }
  if (event.key === "Enter" && event.target.closest("a, button")) return;
  const shortcut = event.key.length === 1 ? event.key.toUpperCase() : event.key;
  const control = panel.querySelector(`[aria-keyshortcuts="${CSS.escape(shortcut)}"]`);
  if (!control) return;
  event.preventDefault();
  if (control === searchInput) searchInput.focus();
  // A held key would decide documents that the user has not read.
  else if (!event.repeat) control.click();
}

function describeDecision(model, decision) {
  const { item, topics } = decision;
  if (!topics) return `Skipped document ${item.id}.`;
  const verb = isAccepted(decision) ? "Accepted" : "Corrected";
  return [`${verb} document ${item.id}: `, renderTopicLabels(model, topics)];
}

function renderProgress({ history, uncorrectedCount, previouslyCorrectedCount }, saveStatus) {
  const decisions = history.filter(({ topics }) => topics);
  const acceptedCount = decisions.filter(isAccepted).length;
  const goal = Math.min(ROUND_SIZE * Math.ceil((decisions.length || 1) / ROUND_SIZE), uncorrectedCount);
  const details = renderDetails(
    h("strong", `${formatNumber(decisions.length)} of ${formatNumber(goal)} reviewed`),
    `${acceptedCount} accepted, ${decisions.length - acceptedCount} corrected`,
    previouslyCorrectedCount > 0 && `${formatCount(previouslyCorrectedCount, "document")} reviewed earlier`,
    saveStatus,
  );
  return [details, h("progress", { "aria-label": "Reviewed documents", value: decisions.length, max: goal || 1 })];
}

export async function renderReviewView(model, { query, signal }) {
  if (!model.isTeachable) return renderEmpty("A review needs the model's documents, and a full key.");
  // A finished prefetch must not rebuild the buttons under the user's pointer.
  const session = await startReviewSession(model, query.corpus, () => shownItem || showState());
  const saveState = renderSaveState(signal);
  const [progress, choices, actions] = [h("div.review-progress"), h("div.choices"), h("div.row.review-actions")];
  const documentCard = h("section.card", { "aria-live": "polite" });
  const lastDecision = h("p.hint", { role: "status" });
  const search = createTopicSearch(model, "Find another topic ( / )", selectTopic);
  search.input.setAttribute("aria-keyshortcuts", "/");
  const choiceCard = h("section.card.stack", choices, search.element, actions);
  const panel = h("div.review", { tabindex: -1, "data-focus": true }, documentCard, choiceCard);
  const refitButton = h("button", { onclick: () => openRefitDialog(model) }, "Refit the model");
  let shownItem;
  /** The ids chosen so far for a document with several topics, or null if one choice decides. */
  let selectedIds = null;

  function applyChange(change) {
    change();
    search.clearSearch();
    showState();
    panel.focus({ preventScroll: true });
  }

  function changeDocument(change) {
    selectedIds = null;
    applyChange(change);
    documentCard.scrollIntoView({ block: "nearest" });
  }

  const decide = (topics) => changeDocument(() => session.decide(topics));

  function selectTopic(id) {
    if (selectedIds) applyChange(() => selectedIds.delete(id) || selectedIds.add(id));
    else decide([id]);
  }

  function renderChoices(item) {
    const likeliestIds = listLikeliestTopics(model, [item]);
    const renderChoice = (id, index) => {
      const key = index < likeliestIds.length && String(index + 1);
      const properties = { "aria-pressed": selectedIds && String(selectedIds.has(id)), onclick: () => selectTopic(id) };
      const label = h("bdi", { title: model.topics[id].description }, model.topics[id].label);
      return renderKeyButton("", key, properties, label, h("span.numeric", formatPercent(item.theta[id])));
    };
    const topics = [...(selectedIds ?? getTopicIds(item.topics))];
    const isEmptySelection = selectedIds?.size === 0;
    const confirmText = isEmptySelection
      ? "Choose its topics, the main one first"
      : [selectedIds ? "Save: " : "Accept: ", renderTopicLabels(model, topics)];
    const confirmProperties = { disabled: isEmptySelection, onclick: () => decide(topics) };
    return [
      renderKeyButton(".primary", "Enter", confirmProperties, h("span", confirmText)),
      [...new Set([...likeliestIds, ...(selectedIds ?? [])])].map(renderChoice),
      renderKeyButton("", "0", { onclick: () => decide([]) }, "No topic"),
    ];
  }

  function renderDocument({ item, isExhausted, loadError }) {
    if (item) {
      const href = model.getHref("/document", { id: item.id, corpus: item.corpus_id });
      const text = h("div.review-text", { tabindex: 0, role: "region", "aria-label": "Text" }, renderMarkedText(item));
      return [renderDetails(h("a", { href }, `Document ${item.id}`)), text];
    }
    if (loadError) return renderError(loadError, h("button", { onclick: session.prefetchDocuments }, "Try again"));
    return isExhausted ? renderEmpty("No document is left to review.") : h("p.loading", "Loading more documents…");
  }

  function showState() {
    const state = session.getState();
    const { history, previouslyCorrectedCount } = session;
    if (!state.item || state.item !== shownItem) setChildren(documentCard, renderDocument(state));
    shownItem = state.item;
    search.element.hidden = !shownItem;
    const toggleSeveral = () => applyChange(() => (selectedIds = selectedIds ? null : new Set()));
    const severalProperties = { disabled: !shownItem, "aria-pressed": String(!!selectedIds), onclick: toggleSeveral };
    setChildren(choices, shownItem && renderChoices(shownItem));
    setChildren(
      actions,
      renderKeyButton("", "M", severalProperties, "Multiple topics"),
      renderKeyButton("", "S", { disabled: !shownItem, onclick: () => decide(null) }, "Skip"),
      renderKeyButton("", "U", { disabled: !history.length, onclick: () => changeDocument(session.undo) }, "Undo"),
    );
    setChildren(progress, renderProgress(session, saveState.status));
    setChildren(lastDecision, history.length > 0 && describeDecision(model, history.at(-1)));
    // Never disabled, since another corpus may have corrections.
    refitButton.classList.toggle("primary", previouslyCorrectedCount > 0 || history.some(({ topics }) => topics));
  }

  showState();
  addEventListener("keydown", (event) => handleKey(event, panel, search.input), { signal });
  return [h("p.hint", BIAS_NOTE), h("div.toolbar", progress, refitButton), saveState.errors, panel, lastDecision];
}
