import { renderBar } from "charts/bars.js";
import { renderTreeChart } from "charts/tree.js";
import { renderCard } from "components/controls.js";
import { createSelection } from "components/editing.js";
import { findParent, NO_PARENT_LABEL } from "components/parents.js";
import { renderEmpty } from "components/states.js";
import { renderTopicLink } from "components/tags.js";
import { h } from "lib/dom.js";
import { formatPercent } from "lib/format.js";

export async function renderTreeView(model) {
  const nodes = await model.getTree();
  if (nodes.length < 2) return renderEmpty("A tree needs two topics. Unhide some under Topics.");
  const selection = createSelection(model);
  const topicsById = new Map(model.topics.map((topic) => [topic.id, topic]));
  const maxShare = Math.max(...nodes.at(-1).topics.map((id) => topicsById.get(id).share));
  const renderRow = (id) => {
    const topic = topicsById.get(id);
    const share = [renderBar({ value: topic.share }, maxShare), h("span.numeric", formatPercent(topic.share))];
    return [selection.renderTopicCheckbox(topic), renderTopicLink(model, id), share];
  };
  const renderHeading = (id, previousId) => {
    const parent = findParent(model, id);
    if (parent === findParent(model, previousId)) return null;
    const share = parent && h("span.numeric", formatPercent(parent.share));
    return h("li.parent-heading", h("strong", { dir: "auto" }, parent?.label ?? NO_PARENT_LABEL), share);
  };
  const hint = [
    "The further right two branches join, the more alike they are.",
    model.isEditable && " Tick topics, or click a joint, to merge them.",
  ];
  const chart = renderTreeChart(nodes, {
    renderRow,
    renderHeading,
    onSelect: model.isEditable ? selection.toggle : null,
  });
  return [renderCard("Tree of the topics", { hint }, chart), selection.toolbar];
}
