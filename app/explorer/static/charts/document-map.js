// A scatter plot of documents: points on a canvas, under an <svg> with the topics' labels and the selected region.

import { addLabelVariants, layOutLabels, listLabelVariants, showLabels } from "charts/labels.js";
import { createPointCanvas, packColor } from "charts/point-canvas.js";
import { createRegionTools, listBoxVertices } from "charts/region-tools.js";
import { getMapHeight } from "charts/viewport.js";
import { h, renderResponsive, svg } from "lib/dom.js";

const MAX_COORDINATE = 10_000;
const PADDING = 12;
const PIXELS_PER_LABEL = 12_000;
const PIXELS_PER_LONG_LABEL = 30_000;
const HIT_RADIUS = 10;
const UNSELECTED_OPACITY = 0.22;

/** Return the drawing order and the colours. Points outside `region` are faded, and drawn first. */
function computeStyle({ x, y }, { entries, entryIndices }, region, background) {
  const palette = entries.map(({ color }) => packColor(color));
  const fadedPalette = entries.map(({ color }) => packColor(d3.interpolateRgb(background, color)(UNSELECTED_OPACITY)));
  const [colors, selected, unselected] = [new Int32Array(x.length), [], []];
  entryIndices.forEach((entryIndex, index) => {
    const isSelected = !region || d3.polygonContains(region, [x[index], y[index]]);
    colors[index] = (isSelected ? palette : fadedPalette)[entryIndex];
    (isSelected ? selected : unselected).push(index);
  });
  return { order: Int32Array.from(unselected.concat(selected)), colors, background: packColor(background) };
}

/** Return the index of the point nearest to the pixel `[left, top]`, or -1 if none is within HIT_RADIUS. */
function findNearestPoint({ x, y }, toX, toY, [left, top]) {
  const [targetX, targetY, xScale, yScale] = [toX.invert(left), toY.invert(top), toX(1) - toX(0), toY(1) - toY(0)];
  let [nearestIndex, minDistance] = [-1, HIT_RADIUS ** 2];
  for (let index = 0; index < x.length; index++) {
    const distance = ((x[index] - targetX) * xScale) ** 2 + ((y[index] - targetY) * yScale) ** 2;
    if (distance < minDistance) [nearestIndex, minDistance] = [index, distance];
  }
  return nearestIndex;
}

/** `selection` has the polygon `region` or null, and `setRegion`. `onPointHover` receives an index, or -1. */
export function renderDocumentMapChart(model, points, { coloring, viewport, selection, onPointHover, signal }) {
  const labels = points.labels.map((label) => ({
    ...addLabelVariants(label, listLabelVariants(label), 13, 600),
    element: svg("text.topic"),
  }));
  const labelElements = labels.map((label) => label.element);
  const links = labels.map(({ topic, label, element }) =>
    svg("a", { href: model.getHref(`/topics/${topic}`), "aria-label": label }, element),
  );
  let updateStyle;
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => updateStyle?.(), { signal });

  function render(width) {
    const height = getMapHeight();
    const scales = [width, height].map((size) => d3.scaleLinear([0, MAX_COORDINATE], [PADDING, size - PADDING]));
    const canvas = createPointCanvas(points, width, height);
    const outline = svg("polygon.region");
    const overlay = svg("svg", { width, height }, outline, links);
    const chart = h("div.map-viewport", canvas.element, overlay);
    let toX, toY, style, frameId;

    const showPolygon = (polygon) => outline.setAttribute("points", polygon?.join(" ") ?? "");
    const showRegion = () => showPolygon(selection.region?.map(([x, y]) => [toX(x), toY(y)]));

    function draw() {
      frameId = null;
      canvas.draw(toX, toY, style);
      showRegion();
      const visibleLabels = labels
        .map((label) => ({ ...label, x: toX(label.x), y: toY(label.y), r: 0, isCentered: true }))
        .filter(({ x, y }) => x > 0 && x < width && y > 0 && y < height)
        .slice(0, Math.ceil((width * height) / PIXELS_PER_LABEL));
      const isCrowded = visibleLabels.length * PIXELS_PER_LONG_LABEL > width * height;
      if (isCrowded) for (const label of visibleLabels) label.variants = label.variants.slice(-1);
      showLabels(labelElements, layOutLabels(visibleLabels, [], { width, height }));
    }

    updateStyle = () => {
      style = computeStyle(points, coloring, selection.region, getComputedStyle(document.body).backgroundColor);
      clearButton.disabled = !selection.region;
      draw();
    };

    function selectPolygon(polygon) {
      selection.setRegion(polygon?.map(([x, y]) => [Math.round(toX.invert(x)), Math.round(toY.invert(y))]) ?? null);
      updateStyle();
    }

    function onZoom(transform) {
      [toX, toY] = [transform.rescaleX(scales[0]), transform.rescaleY(scales[1])];
      if (style) frameId ??= requestAnimationFrame(draw);
    }

    const findPointAt = (event) => findNearestPoint(points, toX, toY, d3.pointer(event, chart));
    const tools = createRegionTools(chart, { onDrag: showPolygon, onSelect: selectPolygon, onCancel: showRegion });
    chart.addEventListener("pointermove", (event) => event.buttons || onPointHover(findPointAt(event)));
    // On the overlay, since the click that ends a tool's drag goes to `chart`, which has captured the pointer.
    overlay.addEventListener("click", (event) => {
      const index = event.target.closest("a") ? -1 : findPointAt(event);
      if (index < 0) return;
      const getCorner = (offset) => [toX(points.x[index]) + offset, toY(points.y[index]) + offset];
      selectPolygon(listBoxVertices(getCorner(-HIT_RADIUS), getCorner(HIT_RADIUS)));
    });
    const canDrag = () => !tools.isActive();
    const zoomButtons = viewport.attach(chart, { width, height, name: "Map of the documents", onZoom, canDrag });
    const selectAll = () => selectPolygon(listBoxVertices([0, 0], [width, height]));
    const clearButton = h("button", { onclick: () => selectPolygon(null) }, "Deselect");
    const selectButtons = [tools.buttons, h("button", { onclick: selectAll }, "All in view"), clearButton];
    updateStyle();
    const selectGroup = h("div.row", { role: "group", "aria-label": "Select documents" }, selectButtons);
    return [h("div.toolbar", selectGroup, h("div.row", zoomButtons)), chart];
  }

  return renderResponsive("div.map.document-map", render);
}
