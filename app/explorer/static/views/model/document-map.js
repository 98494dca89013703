// The map of the documents, beside those in its selected region. The colouring, zoom and region are in the URL.

import { renderDocumentMapChart } from "charts/document-map.js";
import { createColoring } from "charts/map-colors.js";
import { createViewport } from "charts/viewport.js";
import { renderCard, renderSelectCard } from "components/controls.js";
import { renderExcerpts } from "components/documents.js";
import { renderAsync, renderEmpty } from "components/states.js";
import { h, setChildren } from "lib/dom.js";
import { formatCount, formatNumber } from "lib/format.js";
import { updateQuery } from "lib/router.js";

const EXCERPT_CHARACTERS = 300;

/** Return the vertices in `text`, which is `x,y,x,y,…`, or null if it is not a polygon. */
function parseRegion(text = "") {
  if (!/^-?\d+,-?\d+(,-?\d+,-?\d+){2,}$/.test(text)) return null;
  return [...text.matchAll(/([^,]+),([^,]+)/g)].map(([, x, y]) => [+x, +y]);
}

function describePoints({ x, total, hidden }) {
  const sample = x.length < total ? `A sample of ${formatNumber(x.length)} of ` : "";
  const omitted = hidden ? `, without ${formatNumber(hidden)} of hidden topics` : "";
  return `${sample}${formatCount(total, "document")}${omitted}.`;
}

async function renderRegionDocuments(model, region) {
  if (!region) return renderEmpty("Click a point, or choose Box or Lasso and drag on the map, to read its documents.");
  const count = h("p.hint", { role: "status" });
  async function loadPage(query) {
    const page = await model.getRegionDocuments(region.join(), { ...query, max_characters: EXCERPT_CHARACTERS });
    setChildren(count, page.total > 0 && `${formatCount(page.total, "document")} selected`);
    return page;
  }
  const emptyText = "No document is in this region. Select another.";
  return h("div.stack", count, await renderExcerpts(model, { loadPage, getDetails: () => [], emptyText }));
}

export async function renderDocumentMap(model, { query, signal }) {
  const viewport = createViewport(query);
  const selection = {
    region: parseRegion(query.region),
    setRegion(region) {
      selection.region = region;
      updateQuery({ region: region?.join() });
      documents.reload();
    },
  };

  async function renderMap(column) {
    const points = await model.getDocumentMap(column);
    if (!points.total) {
      return renderEmpty(points.hidden ? "All of these documents have hidden topics." : "No document matches.");
    }
    const coloring = createColoring(model, points);
    const readout = h("p.hint.readout.map-readout", describePoints(points));
    function onPointHover(index) {
      if (index < 0) return setChildren(readout, describePoints(points));
      const group = points.groups && [` · ${column}: `, h("bdi", coloring.entries[coloring.entryIndices[index]].name)];
      setChildren(readout, h("strong", model.topics[points.topics[index]]?.label ?? "No topic"), group);
    }
    const chart = renderDocumentMapChart(model, points, { coloring, viewport, selection, onPointHover, signal });
    return [chart, readout, coloring.legend];
  }

  const columns = [...new Set([model.timeColumn, ...(await model.getSplitColumns())])].filter(Boolean);
  const choices = [["", "Colour by topic"], ...columns.map((name) => [name, `Colour by ${name}`])];
  const hint = "Each point is a document. Alike ones lie close. A label opens its topic.";
  const loadingText = "Laying out the map. The first time takes a few seconds…";
  const selectOptions = { name: "color", label: "Colour of the points", choices, query, loadingText };
  const map = renderSelectCard("Map of the documents", hint, selectOptions, renderMap);
  const documents = renderAsync(() => renderRegionDocuments(model, selection.region));
  return h("div.map-layout", map, renderCard("Selected documents", {}, documents));
}
