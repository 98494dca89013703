// Greedy label placement that avoids other labels, topic discs and the chart's edges.

import { measureTextWidth } from "charts/text-width.js";

const GAP = 3;
const wordSegmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const MAX_LABEL_CHARACTERS = 24;

/** `texts` are the label's variants, in order of preference. */
export function addLabelVariants(point, texts, size, weight) {
  const variants = texts.map((text) => ({ text, width: measureTextWidth(text, size, weight) }));
  return { ...point, variants, height: size + 6 };
}

/** Return the label, and a truncated one if it is long. */
export function listLabelVariants({ label }) {
  if (label.length <= MAX_LABEL_CHARACTERS) return [label];
  // Truncated between words, so that a link's accessible name contains its visible text.
  const { index } = wordSegmenter.segment(label).containing(MAX_LABEL_CHARACTERS);
  return index > 0 ? [label, `${label.slice(0, index).replace(/[\s,]+$/, "")}…`] : [label];
}

const intersects = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

function listCandidateBoxes({ x, y, r, height, isCentered }, { text, width }) {
  const centered = isCentered ? [[x - width / 2, y - height / 2]] : [];
  const beside = [x + r + GAP, x - r - GAP - width].map((left) => [left, y - height / 2]);
  const aboveOrBelow = d3.cross([x - width / 2, x, x - width], [y - r - 1 - height, y + r + 1]);
  return [...centered, ...beside, ...aboveOrBelow].map(([x, y]) => ({ x, y, width, height, text }));
}

/** Return the boxes of the labels that fit. `points` are `{ x, y, r, height, variants }`, by descending priority. */
export function layOutLabels(points, discs, bounds) {
  const occupied = discs.map(({ x, y, r }) => ({ x: x - r, y: y - r, width: 2 * r, height: 2 * r }));
  const isFree = (box) =>
    box.x >= GAP &&
    box.y >= GAP &&
    box.x + box.width <= bounds.width - GAP &&
    box.y + box.height <= bounds.height - GAP &&
    !occupied.some((other) => intersects(box, other));
  return points.flatMap((point) => {
    const box = point.variants.flatMap((variant) => listCandidateBoxes(point, variant)).find(isFree);
    if (!box) return [];
    occupied.push({ ...box, x: box.x - GAP, width: box.width + 2 * GAP });
    return [{ point, ...box }];
  });
}

/** Move each box's `point.element`, a <text>, and hide the other `elements`. Replacing one would cancel its click. */
export function showLabels(elements, boxes) {
  const visibleElements = new Set(boxes.map(({ point }) => point.element));
  for (const element of elements) element.toggleAttribute("hidden", !visibleElements.has(element));
  for (const { point, text, x, y } of boxes) {
    point.element.setAttribute("transform", `translate(${x} ${y + point.height - 5})`);
    if (point.element.textContent !== text) point.element.textContent = text;
  }
}
