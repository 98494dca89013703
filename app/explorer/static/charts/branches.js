import { getHue } from "lib/format.js";

/** Return the dendrogram's trunk (its last merges) and each topic's hue, one hue per subtree below the trunk. */
export function findBranches(nodes) {
  const root = nodes.at(-1);
  const internalNodes = nodes.filter((node) => node.children.length);
  const trunk = new Set(internalNodes.slice(-Math.ceil(Math.sqrt(internalNodes.length))));
  const trunkChildIds = new Set([...trunk].flatMap((node) => node.children));
  const branches = nodes.filter((node) => trunkChildIds.has(node.id) && !trunk.has(node));
  const sortedBranches = d3.sort(branches, (node) => root.topics.indexOf(node.topics[0]));
  return {
    trunk,
    hues: new Map(sortedBranches.flatMap((node, index) => node.topics.map((topic) => [topic, getHue(index)]))),
  };
}
