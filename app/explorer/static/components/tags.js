// A document's tags: links to its topics, and its text with each topic's spans highlighted.

import { h } from "lib/dom.js";

/** The id of the outliers in routes and API requests. */
export const NO_TOPIC = "none";
const LIKELIEST_TOPIC_COUNT = 5;

export const getTopicIds = (tags) => tags.map((tag) => tag.topic);

/** Return the ids of the topics with the largest total θ in the documents `items`. */
export function listLikeliestTopics(model, items) {
  const ids = model.topics.map(({ id }) => id);
  return d3.sort(ids, (id) => -d3.sum(items, (item) => item.theta[id])).slice(0, LIKELIEST_TOPIC_COUNT);
}

export const renderTopicLabels = (model, ids) =>
  ids.length ? ids.map((id, index) => [index > 0 && ", ", h("bdi", model.topics[id].label)]) : "No topic";

export const renderCorrectedMark = (item) => item.corrected && h("span.corrected", "Corrected");

/** `idText` is a route's parameter. */
export function findTopic(model, idText) {
  const topic = model.topics.find(({ id }) => String(id) === idText);
  if (!topic) throw new Error("This model has no such topic. Choose one from its list.");
  return topic;
}

export function renderTopicLink(model, id) {
  const topic = id === NO_TOPIC ? { label: "No topic" } : model.topics.find((candidate) => candidate.id === id);
  return h("a", { href: model.getHref(`/topics/${id}`), dir: "auto" }, topic.label, topic.hidden && " (hidden)");
}

export function renderTags(model, item) {
  const ids = item.topics.length ? getTopicIds(item.topics) : [NO_TOPIC];
  const items = ids.map((id) => h("span.tag", renderTopicLink(model, id)));
  return h("span.tags", items);
}

/** Return the text, with each span followed by its topic's label. Offsets count code points, and spans may overlap. */
export function renderTaggedText({ text, topics, truncated }, getTopicHue) {
  const characters = [...text];
  const spans = topics.flatMap((tag) => tag.spans.map(([start, end]) => ({ tag, start, end })));
  const offsets = d3.sort(new Set([0, characters.length, ...spans.flatMap(({ start, end }) => [start, end])]));
  const renderLabel = ({ tag }) =>
    h("bdi.span-label", { "--hue": getTopicHue(tag.topic) }, h("span.visually-hidden", " Topic: "), tag.label);
  const segments = d3.pairs(offsets, (start, end) => {
    const segment = characters.slice(start, end).join("");
    // Of overlapping spans, the shortest is shown, since a longer one is also visible elsewhere.
    const covering = spans.filter((span) => span.start <= start && end <= span.end);
    const shortest = d3.least(covering, (span) => span.end - span.start);
    if (!shortest) return segment;
    const labels = covering.filter((span) => span.end === end).map(renderLabel);
    return [h("mark", { "--hue": getTopicHue(shortest.tag.topic) }, segment), labels];
  });
  return h("p.text.tagged", { dir: "auto" }, segments, truncated && "…");
}
