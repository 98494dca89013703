// The documents behind a finding, a heatmap cell or a point of a trend.

import { renderTopicExcerpts } from "components/documents.js";
import { findTopic, renderTopicLink } from "components/tags.js";
import { renderAsync } from "components/states.js";
import { h } from "lib/dom.js";
import { formatCount } from "lib/format.js";

export function renderTopicDocumentsView(model, request) {
  const topic = findTopic(model, request.topic);
  const match = request.query.match === "any" ? "any" : "first";
  const hint =
    match === "any"
      ? `Mentioned in ${formatCount(topic.mentions, "document")}.`
      : `Main topic of ${formatCount(topic.documents, "document")}.`;
  const excerpts = renderAsync(() => renderTopicExcerpts(model, topic, { match }));
  return [
    h("div", h("h1", "Documents about ", renderTopicLink(model, topic.id)), h("p.hint", hint, " The strongest first.")),
    h("section.card", excerpts),
  ];
}
