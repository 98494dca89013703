// A supervised model's scores on labelled documents that were held out.

import { renderBars } from "charts/bars.js";
import { renderCard, renderDetails } from "components/controls.js";
import { renderEmpty } from "components/states.js";
import { renderTopicLink } from "components/tags.js";
import { h } from "lib/dom.js";
import { formatCount, formatNumber, formatPercent } from "lib/format.js";

const MAX_CONFUSED_PAIRS = 15;
const INHERITED_NOTE = "Measured on an earlier version of this model, before a refit or an update.";
const SCORE_HINT =
  "Precision: of the documents given a topic, the share that belong in it. Recall: of those that belong in it, the share found. Weakest first.";

function renderScoreTable(model, scores) {
  const renderRow = ({ topic, precision, recall, support }) =>
    h(
      "tr",
      h("th", { scope: "row" }, renderTopicLink(model, topic)),
      [formatPercent(precision), formatPercent(recall), formatNumber(support)].map((text) => h("td.numeric", text)),
    );
  const headings = ["Precision", "Recall", "Held out"].map((text) => h("th.numeric", text));
  const sorted = d3.sort(scores, ({ precision, recall }) => precision * recall);
  return h("table.scores", h("thead", h("tr", h("th", "Topic"), headings)), h("tbody", sorted.map(renderRow)));
}

function renderConfusions(model, confusions) {
  if (!confusions.length) return renderEmpty("No two topics were confused.");
  const rows = confusions.slice(0, MAX_CONFUSED_PAIRS).map(({ topic, predicted, documents }) => ({
    label: [renderTopicLink(model, topic), " → ", renderTopicLink(model, predicted)],
    value: documents,
    text: formatNumber(documents),
  }));
  return renderBars(rows);
}

export function renderEvaluationView(model) {
  const { evaluation } = model.info.metrics;
  if (!evaluation) return renderEmpty("This model has no held-out labels. Train one with a column of labels.");
  const heldOut = `On ${formatCount(evaluation.held_out, "labelled document")} held out from training`;
  const details = renderDetails(heldOut, `Macro F1 ${evaluation.macro_f1.toFixed(2)}`);
  const confusionHint = "The label, then the topic that the model gave instead.";
  return [
    h("section.card", h("h2.title", `${formatPercent(evaluation.accuracy)} accuracy`), details),
    evaluation.inherited && h("p.notice", INHERITED_NOTE),
    h(
      "div.columns.top",
      renderCard("Each topic", { hint: SCORE_HINT }, renderScoreTable(model, evaluation.topics)),
      renderCard("Most confused", { hint: confusionHint }, renderConfusions(model, evaluation.confused_pairs)),
    ),
  ];
}
