// The colours of the map of documents, by topic or by a column's groups, and their legend.

import { h } from "lib/dom.js";
import { formatGroupName, getHue } from "lib/format.js";

const GRAY = "#9097a6";
const BLANK_COLOR = "#666c7a";
const MAX_LEGEND_ENTRIES = 12;
// The palettes have a medium lightness, which is visible in both themes.
const CATEGORY_COLORS = "#4c7fe0 #f08c28 #2fa866 #e0484f #a56ae0 #26b8cf #e87bbd #c9b922 #a06a42 #8fcf6b".split(" ");
const getOrderedColor = (fraction) => d3.interpolatePlasma(0.22 + 0.66 * fraction);
const getTopicColor = (id) => d3.hcl(getHue(id), 58, [56, 70, 48][id % 3]).formatHex();

const renderEntry = ({ name, color }) => h("li", h("span.swatch", { "--color": color }), h("bdi", name));
const renderLegend = (entries) => h("ul.map-legend", { "aria-label": "Colours" }, entries.map(renderEntry));

function listGroupEntries({ values, kind }) {
  const isOrdered = kind === "number" || kind === "date";
  const lastIndex = values.findLastIndex((value) => value !== null);
  const getColor = (index) =>
    isOrdered ? getOrderedColor(index / Math.max(lastIndex, 1)) : CATEGORY_COLORS[index % CATEGORY_COLORS.length];
  return values.map((value, index) => ({
    name: formatGroupName(value, kind),
    color: value === null ? BLANK_COLOR : getColor(index),
  }));
}

/** Return `entries` of `{ name, color }`, each point's index in them, and the legend. The last entry is for -1. */
export function createColoring(model, { topics, groups }) {
  const entries = groups
    ? listGroupEntries(groups)
    : model.topics.map(({ id, label }) => ({ name: label, color: getTopicColor(id) }));
  const remainder = { name: groups ? "Other values" : "No topic", color: GRAY };
  const indices = groups?.indices ?? topics;
  // Topics have labels on the map. Of a long sequence of periods, evenly spaced ones are enough.
  const step = Math.ceil(entries.length / MAX_LEGEND_ENTRIES);
  const listed = groups ? entries.filter((_, index) => index % step === 0 || index === entries.length - 1) : [];
  return {
    entries: [...entries, remainder],
    entryIndices: indices.map((index) => (index < 0 ? entries.length : index)),
    legend: renderLegend(indices.includes(-1) ? [...listed, remainder] : listed),
  };
}
