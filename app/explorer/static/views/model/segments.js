import { renderHeatmap, renderHeatmapLegend } from "charts/heatmap.js";
import { renderSelectCard } from "components/controls.js";
import { getDocumentsHref } from "components/documents.js";
import { renderEmpty } from "components/states.js";
import { renderTopicLink } from "components/tags.js";
import { h, setChildren } from "lib/dom.js";
import { narrowClauses } from "lib/filter.js";
import { formatCount, formatNumber } from "lib/format.js";

const MAX_COLLAPSED_TOPICS = 30;

function renderSegments(model, segments) {
  // `cells` is ordered by importance, so the topics with the most notable cells come first.
  const visibleTopics = d3.sort(
    model.topics.filter((topic) => !topic.hidden),
    (topic) => -segments.overall[topic.id],
  );
  const topicIds = [...new Set([...segments.cells.map((cell) => cell.topic), ...visibleTopics.map(({ id }) => id)])];
  const options = {
    renderTopic: (id) => renderTopicLink(model, id),
    getCellHref: (topic, value) =>
      getDocumentsHref(model, { topic, where: narrowClauses(model.filter, segments, value) }),
  };
  const showAll = () => setChildren(container, renderHeatmap(segments, topicIds, options));
  const container = h(
    "div",
    renderHeatmap(segments, topicIds.slice(0, MAX_COLLAPSED_TOPICS), options),
    topicIds.length > MAX_COLLAPSED_TOPICS &&
      h("div.pagination", h("button", { onclick: showAll }, `Show all ${formatNumber(topicIds.length)} topics`)),
  );
  return [
    !segments.cells.length && h("p.notice", "No topic differs between these groups by more than chance."),
    container,
    renderHeatmapLegend(),
    segments.omitted > 0 && h("p.hint", `Smaller groups hold ${formatCount(segments.omitted, "more document")}.`),
  ];
}

export async function renderSegmentsView(model, { query }) {
  const columns = await model.getSplitColumns();
  if (!columns.length)
    return renderEmpty("No column divides these documents into groups, such as products or regions.");
  const choices = columns.map((name) => [name, name]);
  const title = columns.length > 1 ? "Topics by group" : `Topics by ${columns[0]}`;
  const hint = [
    "Of a group's documents with a topic, the share that is mainly about each topic.",
    model.isLive && " Open a cell to read them.",
  ];
  return renderSelectCard(title, hint, { name: "by", label: "Column to split by", choices, query }, async (by) =>
    renderSegments(model, await model.getSegments(by)),
  );
}
