// A topic's share over ordered groups, as a line chart or a sparkline.

import { measureTextWidth } from "charts/text-width.js";
import { h, renderResponsive, setChildren, svg } from "lib/dom.js";
import { formatCount, formatGroupName, formatPercent } from "lib/format.js";

const HEIGHT = 270;
const MARGIN = { top: 10, right: 10, bottom: 26, left: 46 };
const SMALL_CHART = { width: 240, height: 72, top: 6, bottom: 54, inset: 5 };

/** `measure` is `share` for mean θ, or `rate` for the fraction of documents whose first topic it is. */
export function getSeries(trends, topic, measure = "share") {
  const spikes = [...trends.spikes, ...trends.hidden.spikes].filter((spike) => spike.topic === topic);
  return trends.items.map((group) => ({
    name: formatGroupName(group.value, trends.kind),
    clauseValue: group.value,
    isSmall: group.small,
    isSpike: spikes.some((spike) => spike.value === group.value),
    documentCount: group.documents_with_topic,
    value: measure === "share" ? group.shares[topic] : group.counts[topic] / group.documents_with_topic,
    low: group.low[topic],
    high: group.high[topic],
  }));
}

const isPlotted = (group) => group.value !== null && group.documentCount !== 0 && !group.isSmall;

/** The axis spans the first point to the last. An empty or small group has a position on it, but no point. */
function getPoints(series) {
  const ordered = series.filter((group) => group.clauseValue !== null);
  const groups = ordered.slice(ordered.findIndex(isPlotted), ordered.findLastIndex(isPlotted) + 1);
  const points = groups.map((group, position) => ({ ...group, position })).filter(isPlotted);
  return { groups, points, smallCount: ordered.filter((group) => group.documentCount && group.isSmall).length };
}

function renderPaths(points, x, y, low, high) {
  const buildPath = (shape) => shape.x((point) => x(point.position)).curve(d3.curveMonotoneX)(points);
  const renderSpike = (point) => svg("circle.spike-point", { cx: x(point.position), cy: y(point.value), r: 3 });
  return [
    svg("path.area", { d: buildPath(d3.area().y0(low).y1(high)) }),
    svg("path.line", { d: buildPath(d3.line().y((point) => y(point.value))) }),
    points.filter((point) => point.isSpike).map(renderSpike),
  ];
}

function renderFilledLine({ groups, points }, xRange, yRange) {
  const x = d3.scaleLinear([0, groups.length - 1], xRange);
  const y = d3.scaleLinear([0, d3.max(points, (point) => point.value) || 1], yRange);
  return renderPaths(points, x, y, y(0), (point) => y(point.value));
}

export function renderSparkline(series) {
  const line = getPoints(series);
  if (line.points.length < 2) return null;
  const shapes = renderFilledLine(line, [4, 116], [29, 4]);
  return svg("svg.sparkline", { viewBox: "0 0 120 30", "aria-hidden": "true" }, shapes);
}

/** Return a sparkline with the names of its first and last groups. */
export function renderSmallTrendChart(series) {
  const line = getPoints(series);
  if (line.points.length < 2) return null;
  const { width, height, top, bottom, inset } = SMALL_CHART;
  return svg(
    "svg.small-trend",
    { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" },
    renderFilledLine(line, [inset, width - inset], [bottom, top]),
    svg("text", { x: inset, y: height - 3 }, line.groups[0].name),
    svg("text", { x: width - inset, y: height - 3, "text-anchor": "end" }, line.groups.at(-1).name),
  );
}

/** Return as many labels as fit without overlapping, clamped to the chart's width. */
function renderAxisLabels(groups, x, width) {
  const maxWidth = d3.max(groups, (group) => measureTextWidth(group.name, 12));
  const step = Math.ceil((1.5 * maxWidth + 12) / (x(1) - x(0)));
  return groups.map(({ name }, position) => {
    const centerX = Math.max(maxWidth / 2, Math.min(x(position), width - maxWidth / 2));
    return position % step === 0 && svg("text", { x: centerX, y: HEIGHT - 6, "text-anchor": "middle" }, name);
  });
}

/** Return null if there are fewer than two points. `renderLink(point)` returns a link to the point's documents. */
export function renderTrendChart(series, columnName, renderLink) {
  const { groups, points, smallCount } = getPoints(series);
  if (points.length < 2) return null;
  const instructions = "Tap or point at the line, or use the arrow keys, for figures.";
  const readout = h("p.hint.readout", { "aria-live": "polite" }, instructions);
  // A period with few documents has a wide interval, which must not flatten the line.
  const maxValue = Math.min(
    d3.max(points, (point) => point.high),
    1.5 * d3.max(points, (point) => point.value),
  );
  const y = d3
    .scaleLinear([0, maxValue || 1], [HEIGHT - MARGIN.bottom, MARGIN.top])
    .nice(4)
    .clamp(true);

  function render(width) {
    const x = d3.scaleLinear([0, groups.length - 1], [MARGIN.left, width - MARGIN.right]);
    const dot = svg("circle.dot");
    let selectedIndex = -1;
    function selectPoint(index) {
      selectedIndex = Math.max(0, Math.min(index, points.length - 1));
      const point = points[selectedIndex];
      const { name, position, value, low, high, documentCount } = point;
      d3.select(dot).attr("cx", x(position)).attr("cy", y(value)).attr("r", 4.5);
      const detail = ` (${formatPercent(low)} to ${formatPercent(high)}) of ${formatCount(documentCount, "document")} with a topic. `;
      setChildren(readout, h("strong", `${name}: ${formatPercent(value)}`), detail, renderLink(point));
    }
    const selectNearestPoint = (event) =>
      selectPoint(d3.minIndex(points, (point) => Math.abs(x(point.position) - d3.pointer(event)[0])));
    const grid = y
      .ticks(4)
      .map((tick) => [
        svg("line.grid", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(tick), y2: y(tick) }),
        svg("text", { x: MARGIN.left - 8, y: y(tick) + 4, "text-anchor": "end" }, y.tickFormat(4, "%")(tick)),
      ]);
    const properties = {
      width,
      height: HEIGHT,
      tabindex: 0,
      role: "img",
      "aria-label": `The topic's share by ${columnName}`,
      onpointermove: selectNearestPoint,
      onpointerdown: selectNearestPoint, // A tap causes no pointermove.
      onkeydown: ({ key }) =>
        /^Arrow(Left|Right)$/.test(key) && selectPoint(selectedIndex + (key === "ArrowLeft" ? -1 : 1)),
    };
    const [getLowY, getHighY] = [(point) => y(point.low), (point) => y(point.high)];
    const shapes = renderPaths(points, x, y, getLowY, getHighY);
    return svg("svg", properties, grid, renderAxisLabels(groups, x, width), shapes, dot);
  }

  const smallNote = `The line leaves out ${formatCount(smallCount, "period")} with too few documents.`;
  return [renderResponsive("div.trend", render), readout, smallCount > 0 && h("p.hint", smallNote)];
}
