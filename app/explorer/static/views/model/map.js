import { findBranches } from "charts/branches.js";
import { renderMapChart } from "charts/map.js";
import { createViewport } from "charts/viewport.js";
import { renderSelectCard } from "components/controls.js";
import { renderEmpty } from "components/states.js";
import { h, setChildren } from "lib/dom.js";
import { formatPercent } from "lib/format.js";
import { renderDocumentMap } from "views/model/document-map.js";

const RANKS = [
  ["nearest", "Nearest words"],
  ["distinctive", "Top words"],
  ["probability", "Frequent words"],
];

function renderTopicMap(model, { query }) {
  const hint =
    "Each disc is a topic, sized by its share. Alike topics lie close and share a colour. Zoom in for more labels.";
  const loadingText = "Laying out the map. The first time takes a few seconds…";
  const choices = model.isLive ? RANKS : RANKS.slice(0, 1);
  const selectOptions = { name: "rank", label: "Words on the map", choices, query, loadingText };
  const viewport = createViewport(query);
  return renderSelectCard("Map of the topics", hint, selectOptions, async (rank) => {
    const [points, tree] = await Promise.all([model.getMap(rank), model.getTree()]);
    if (!points.length) return renderEmpty("Every topic is hidden. Unhide one under Topics.");
    const readout = h("p.hint.readout", "Point at a disc for its words, or click it or a label to open the topic.");
    const showTopic = ({ label, share, words }) => {
      const heading = h("strong", `${label} (${formatPercent(share)})`);
      setChildren(readout, heading, ": ", words.map(({ word }) => word).join(", "));
    };
    return [renderMapChart(model, points, findBranches(tree).hues, viewport, showTopic), readout];
  });
}

export async function renderMapView(model, request) {
  if (!model.isLive || !model.hasDocuments) return renderTopicMap(model, request);
  const showsTopics = request.query.show === "topics" || "rank" in request.query;
  const renderLink = (text, show, isCurrent) =>
    h("a.button", { href: model.getHref("/map", { show }), "aria-current": isCurrent && "true" }, text);
  const links = [renderLink("Documents", null, !showsTopics), renderLink("Topics and words", "topics", showsTopics)];
  return [
    h("nav.row.map-switch", { "aria-label": "Map" }, links),
    await (showsTopics ? renderTopicMap : renderDocumentMap)(model, request),
  ];
}
