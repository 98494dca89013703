// The documents that no topic fits.

import { renderCard, renderDetails } from "components/controls.js";
import { renderExcerpts } from "components/documents.js";
import { renderSubtopicsButton } from "components/editing.js";
import { renderAsync } from "components/states.js";
import { NO_TOPIC } from "components/tags.js";
import { h } from "lib/dom.js";
import { formatCount, formatPercent } from "lib/format.js";

export function renderOutliersView(model) {
  const { outlierCount } = model;
  const share = formatPercent(outlierCount / (model.documentCount || 1));
  const details = renderDetails(formatCount(outlierCount, "document"), `${share} of all documents`);
  const loadExcerpts = () =>
    renderExcerpts(model, {
      loadPage: (pageQuery) => model.getDocuments(NO_TOPIC, pageQuery),
      getDetails: (item) => [`Novelty ${item.novelty.toFixed(2)}`],
      emptyText: "Every document has a topic.",
    });
  const canTrain = model.isEditable && model.hasDocuments && outlierCount > 0;
  return [
    h(
      "div.toolbar",
      h("div", h("h1", "No topic"), details),
      canTrain && renderSubtopicsButton(model, { id: NO_TOPIC, documents: outlierCount }),
    ),
    h("p", "No topic fits these documents: they are off topic, say too little, or are about a rare subject."),
    model.hasDocuments && renderCard("Documents", { hint: "The worst fit first." }, renderAsync(loadExcerpts)),
  ];
}
