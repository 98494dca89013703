// A table of each topic's rate in each group, shaded by how far it is from the topic's overall rate.

import { h } from "lib/dom.js";
import { formatCount, formatGroupName, formatNumber, formatPercent } from "lib/format.js";

/** The ratio to the overall rate, or its inverse, at which the shade is strongest. */
const SATURATING_RATIO = 3;

const renderMark = (isHigher) => h("span.cell-mark", { "aria-hidden": "true" }, isHigher ? "▲" : "▼");

export const renderHeatmapLegend = () =>
  h(
    "p.hint.readout",
    [renderMark(true), " More common than in the other groups, beyond chance. "],
    [renderMark(false), " Less common. Shading shows the ratio to all documents."],
  );

/** `segments` is a response of `GET /topics/segments`. `getCellHref(topicId, groupValue)` may return null. */
export function renderHeatmap(segments, topicIds, { renderTopic, getCellHref }) {
  const groups = segments.items.filter((group) => group.documents_with_topic > 0);
  // Unordered groups with a marked cell come first, so that they are visible without scrolling.
  const markedValues = new Set(segments.cells.map((cell) => cell.value));
  if (segments.kind === "text") groups.sort((a, b) => markedValues.has(b.value) - markedValues.has(a.value));
  const markedCells = d3.index(
    segments.cells,
    (cell) => cell.topic,
    (cell) => cell.value,
  );

  function renderCell(topic, group) {
    const [rate, count] = [group.rates[topic], group.counts[topic]];
    const marked = markedCells.get(topic)?.get(group.value);
    const logRatio = Math.log(rate / segments.overall[topic]) / Math.log(SATURATING_RATIO) || 0;
    // Unmarked cells are paler, since chance may explain them.
    const strength = group.small ? 0 : Math.min(Math.abs(logRatio), 1) * (marked ? 1 : 0.22);
    const content = [
      marked && renderMark(marked.change > 0),
      formatPercent(rate),
      marked && h("span.visually-hidden", marked.change > 0 ? ", more common" : ", less common"),
    ];
    const href = count > 0 && getCellHref(topic, group.value);
    const title = `${formatNumber(count)} of ${formatCount(group.documents_with_topic, "document")}`;
    const classes = [logRatio < 0 && ".lower", marked && ".marked", group.small && ".small"].filter(Boolean).join("");
    return h(`td${classes}`, { "--strength": strength, title }, href ? h("a", { href }, content) : h("span", content));
  }

  const renderGroupHeader = (group) => {
    const name = formatGroupName(group.value, segments.kind);
    const count = h("small", formatNumber(group.documents_with_topic), group.small && " (few)");
    return h("th", { scope: "col", title: name }, h("bdi", name), count);
  };
  const renderRow = (topic) =>
    h(
      "tr",
      h("th", { scope: "row" }, renderTopic(topic)),
      h("td.overall", h("span", formatPercent(segments.overall[topic]))),
      groups.map((group) => renderCell(topic, group)),
    );
  const headers = ["Topic", "All"].map((text) => h("th", { scope: "col" }, text));
  const table = h(
    "table.heatmap",
    h("thead", h("tr", headers, groups.map(renderGroupHeader))),
    h("tbody", topicIds.map(renderRow)),
  );
  return h("div.table-scroll", { tabindex: 0, role: "region", "aria-label": `Topics by ${segments.by}` }, table);
}
