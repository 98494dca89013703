// Each topic's volume against its effect on a target, with the effect's interval.

import { addLabelVariants, layOutLabels, listLabelVariants } from "charts/labels.js";
import { renderResponsive, svg } from "lib/dom.js";
import { formatCount } from "lib/format.js";
import { navigate } from "lib/router.js";

const HEIGHT = 420;
const MARGIN = { top: 28, right: 16, bottom: 44, left: 46 };
const Y_PADDING = 0.06;
const MAX_RELATIVE_SPAN = 3;
const RADIUS = 5.5;
const LABEL = { size: 12, weight: 500, widthPerLabel: 110 };

function renderAxes(x, y, width, effectTitle, formatTick) {
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const renderRule = (tick) => [
    svg(tick ? "line.grid" : "line.zero", { x1: left, x2: right, y1: y(tick), y2: y(tick) }),
    svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, formatTick(tick)),
  ];
  const xTicks = x.ticks(Math.min(6, width / 110)).filter(Number.isInteger);
  return [
    y.ticks(6).map(renderRule),
    xTicks.map((tick) => svg("text", { x: x(tick), y: bottom + 18, "text-anchor": "middle" }, d3.format("~s")(tick))),
    svg("text", { x: 0, y: 12 }, effectTitle),
    svg("text", { x: right, y: HEIGHT - 4, "text-anchor": "end" }, "Documents that mention the topic →"),
  ];
}

/** `items` are drivers with an effect, by descending importance. `onPoint(item)` is called on hover and on focus. */
export function renderDriversChart(items, { effectTitle, formatTick, getHref, onPoint }) {
  // A rare topic's wide interval is clipped, so that it does not compress the others.
  const getSpan = (item) => item.effect_high - item.effect_low;
  const maxSpan = MAX_RELATIVE_SPAN * d3.median(items, getSpan);
  const bounds = items.flatMap((item) =>
    item.significant || getSpan(item) <= maxSpan ? [item.effect_low, item.effect_high] : item.effect,
  );
  const [low, high] = d3.extent([0, ...bounds]);
  const padding = Y_PADDING * (high - low || 1);
  const y = d3.scaleLinear([low - padding, high + padding], [HEIGHT - MARGIN.bottom, MARGIN.top]).clamp(true);

  function render(width) {
    const maxCount = 1.05 * d3.max(items, (item) => item.documents);
    const x = d3.scaleLinear([0, maxCount], [MARGIN.left, width - MARGIN.right]);
    const points = items.map((item) => ({ item, x: x(item.documents), y: y(item.effect), r: RADIUS }));
    // Labels are laid out within the plot area, whose origin is (MARGIN.left, MARGIN.top).
    const discs = points.map((point) => ({ ...point, x: point.x - MARGIN.left, y: point.y - MARGIN.top }));
    const candidates = discs
      .filter((disc, index) => disc.item.significant || index < width / LABEL.widthPerLabel)
      .map((disc) => addLabelVariants(disc, listLabelVariants(disc.item), LABEL.size, LABEL.weight));
    const plotArea = { width: width - MARGIN.left, height: HEIGHT - MARGIN.top - MARGIN.bottom };
    const labels = d3.index(layOutLabels(candidates, discs, plotArea), (box) => box.point.item);
    const renderPoint = ({ item, x, y: cy }) => {
      const box = labels.get(item);
      const showItem = () => onPoint(item);
      const label = `${item.label}, ${formatCount(item.documents, "document")}`;
      const link = svg(
        "a",
        { href: getHref(item), "aria-label": label, onfocus: showItem },
        svg("line", { x1: x, x2: x, y1: y(item.effect_low), y2: y(item.effect_high) }),
        svg("circle", { cx: x, cy, r: RADIUS }),
      );
      // The text is outside the link, since a truncated label would contradict the link's accessible name.
      const textProperties = { "aria-hidden": "true", onclick: () => navigate(getHref(item)) };
      const position = box && { x: box.x + MARGIN.left, y: box.y + MARGIN.top + LABEL.size + 1 };
      return svg(
        `g.driver${item.significant ? ".significant" : ""}${item.effect < 0 ? ".lower" : ""}`,
        { onpointerenter: showItem },
        link,
        box && svg("text.selectable", { ...position, ...textProperties }, box.text),
      );
    };
    const properties = { width, height: HEIGHT, role: "group", "aria-label": "Volume against effect" };
    return svg("svg", properties, renderAxes(x, y, width, effectTitle, formatTick), points.reverse().map(renderPoint));
  }

  return renderResponsive("div.drivers-chart", render);
}
