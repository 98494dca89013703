// A scatter plot of topics and their words. Zooming in reveals more labels.

import { addLabelVariants, layOutLabels, listLabelVariants, showLabels } from "charts/labels.js";
import { getMapHeight } from "charts/viewport.js";
import { h, renderResponsive, svg } from "lib/dom.js";
import { formatPercent } from "lib/format.js";

const PADDING = 36;
const PIXELS_PER_LONG_LABEL = 11000;
const PIXELS_PER_WORD = 5000;

export function renderMapChart(model, points, hues, viewport, onTopicHover) {
  const topicsById = new Map(model.topics.map((topic) => [topic.id, topic]));
  const getShare = (point) => topicsById.get(point.topic).share;
  const labeledPoints = points.map((point) => ({ ...point, element: svg(`text.${point.kind}`) }));
  const labelElements = labeledPoints.map((point) => point.element);
  const { topic: topicPoints, word: wordPoints = [] } = Object.groupBy(labeledPoints, (point) => point.kind);
  const topics = d3
    .sort(topicPoints, (point) => -getShare(point))
    .map((point) => addLabelVariants(point, listLabelVariants(topicsById.get(point.topic)), 13, 600));
  // Interleave by rank, so that every topic gets some word labels.
  const words = d3
    .groups(wordPoints, (point) => point.topic)
    .flatMap(([, topicWords]) =>
      topicWords.map((point, rank) => ({ ...addLabelVariants(point, [point.word], 12), rank })),
    )
    .sort((a, b) => a.rank - b.rank);

  function renderLink(point, properties, disc) {
    const onHover = () => onTopicHover(topicsById.get(point.topic));
    const link = { href: model.getHref(`/topics/${point.topic}`), onpointerenter: onHover, onfocus: onHover };
    return svg("a", { ...link, ...properties, "--hue": hues.get(point.topic) }, disc, point.element);
  }

  function render(width) {
    const height = getMapHeight();
    const x = d3.scaleLinear([PADDING, width - PADDING]);
    const y = d3.scaleLinear([PADDING, height - PADDING]);
    const maxRadius = Math.max(6, Math.min(22, Math.sqrt((width * height) / topics.length) / 7));
    const radius = d3.scaleSqrt([0, getShare(topics[0])], [3, maxRadius]);
    const discs = topics.map((point) => svg("circle.disc", { r: radius(getShare(point)) }));
    const links = topics.map((point, index) => {
      const name = `${point.label}, ${formatPercent(getShare(point))}`;
      return renderLink(point, { "aria-label": name }, discs[index]);
    });
    const wordLinks = svg(
      "g",
      { "aria-hidden": "true" },
      words.map((point) => renderLink(point, { tabindex: -1 })),
    );

    function layOut(transform) {
      const [toX, toY] = [transform.rescaleX(x), transform.rescaleY(y)];
      const project = (point, r) => ({ ...point, x: toX(point.x), y: toY(point.y), r });
      const isInView = (point) => point.x > 0 && point.x < width && point.y > 0 && point.y < height;
      const projected = topics.map((point) => project(point, radius(getShare(point))));
      projected.forEach((point, index) => discs[index].setAttribute("transform", `translate(${point.x} ${point.y})`));
      const visibleTopics = projected.filter(isInView);
      const wordCapacity = Math.floor((width * height) / PIXELS_PER_WORD);
      const visibleWords = words
        .map((point) => project(point, 0))
        .filter(isInView)
        .slice(0, Math.max(0, 2 * wordCapacity - 3 * visibleTopics.length));
      const isCrowded = visibleTopics.length * PIXELS_PER_LONG_LABEL > width * height;
      const candidates = [
        ...visibleTopics.map((point) => (isCrowded ? { ...point, variants: point.variants.slice(-1) } : point)),
        ...visibleWords,
      ];
      showLabels(labelElements, layOutLabels(candidates, visibleTopics, { width, height }));
    }

    const chart = svg("svg.map-viewport", { width, height }, links, wordLinks);
    const buttons = viewport.attach(chart, { width, height, name: "Map of the topics", onZoom: layOut });
    return [chart, h("div.row", buttons)];
  }

  return renderResponsive("div.map", render);
}
