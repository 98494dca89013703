// A dendrogram beside a list. Rows are HTML and may wrap, so branches end at the rows' measured positions.

import { findBranches } from "charts/branches.js";
import { h, renderResponsive, svg } from "lib/dom.js";

/**
 * `nodes` are in the API's order: leaves, then internal nodes by descending similarity, ending with the root.
 * `renderHeading(topic, previousTopic)` returns an <li> to insert before a topic's row, or a falsy value.
 */
export function renderTreeChart(nodes, { renderRow, renderHeading, onSelect }) {
  const root = nodes.at(-1);
  const internalNodes = nodes.filter((node) => node.children.length);
  const items = root.topics.map((topic) => h("li", renderRow(topic)));
  const rows = items.map((item, index) => [renderHeading(root.topics[index], root.topics[index - 1]), item]);
  const list = h("ol", rows);

  const { trunk, hues } = findBranches(nodes);
  root.topics.forEach((topic, index) => items[index].style.setProperty("--hue", hues.get(topic)));

  function render(width) {
    const maxSimilarity = internalNodes[0].similarity;
    const padding = 0.1 * (maxSimilarity - root.similarity);
    const x = d3.scaleLinear([root.similarity, maxSimilarity + padding + 1e-6], [8, width]);
    const getCenterY = (item) => item.offsetTop + item.offsetHeight / 2;
    const positions = new Map(root.topics.map((topic, index) => [topic, [width, getCenterY(items[index])]]));
    const branches = internalNodes.map((node) => {
      const [[x1, y1], [x2, y2]] = node.children.map((id) => positions.get(id));
      const [cx, cy] = [x(node.similarity), (y1 + y2) / 2];
      positions.set(node.id, [cx, cy]);
      const title = svg("title", `${node.label}: similarity ${node.similarity.toFixed(2)}`);
      return svg(
        trunk.has(node) ? "g.trunk" : "g",
        { "--hue": hues.get(node.topics[0]) },
        svg("path", { d: `M${x1} ${y1}H${cx}V${y2}H${x2}` }),
        svg(onSelect ? "circle.selectable" : "circle", { cx, cy, r: 4, onclick: () => onSelect?.(node.topics) }, title),
      );
    });
    return svg("svg", { width, height: list.offsetHeight, "aria-hidden": "true" }, branches.reverse());
  }

  return h("div.tree", renderResponsive("div", render), list);
}
