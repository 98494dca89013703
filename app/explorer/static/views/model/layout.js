// The header and tabs that all of a model's views share.

import { renderDetails } from "components/controls.js";
import { renderFilterBar } from "components/filter-bar.js";
import { renderError } from "components/states.js";
import { NO_TOPIC } from "components/tags.js";
import { h } from "lib/dom.js";
import { formatCount, formatTime, getModelName } from "lib/format.js";
import { isSummaryRequest } from "views/model/first-page.js";

/** The sections that show no set of stored documents. Their links keep the filter. */
const UNFILTERED_SECTIONS = ["document", "evaluation", "try", "data", "compare"];

function listTabs(model) {
  return [
    model.hasSummary && ["", "Summary"],
    ["/topics", "Topics"],
    model.timeColumn && ["/trends", "Trends"],
    model.hasSegments && ["/segments", "Segments"],
    model.hasDrivers && ["/drivers", "Drivers"],
    ["/map", "Map"],
    ["/tree", "Tree"],
    model.isLive && model.hasDocuments && ["/search", "Search"],
    model.isTeachable && ["/review", "Review"],
    model.info.metrics?.evaluation && ["/evaluation", "Accuracy"],
    model.isLive && ["/try", "Try a text"],
    model.isEditable && ["/data", "Add new data"],
    model.info.parent_id && ["/compare", "Changes"],
    model.isEditable && ["/downloads", "Downloads"],
  ].filter(Boolean);
}

function renderOrigin(model) {
  const { slice } = model.info;
  if (!model.isLive) return `Report of ${formatTime(model.createdAt)}`;
  if (slice?.topic == null) return model.corpus?.filename;
  const text = slice.topic === NO_TOPIC ? "Topics among the outliers" : `Subtopics of topic ${slice.topic}`;
  return h("a", { href: `#/models/${slice.model_id}/topics/${slice.topic}` }, text);
}

export async function renderModelLayout(renderView, model, request) {
  const [, section = "", subsection] = request.path.replace(/^\/models\/[^/]+/, "").split("/");
  const hasFilterBar = model.filterError || request.corpus || !UNFILTERED_SECTIONS.includes(section);
  const [content, filterBar] = await Promise.all([
    model.filterError ? renderError(model.filterError) : renderView(model, request),
    hasFilterBar && renderFilterBar(model, { hasCorpusSelect: !request.corpus }),
  ]);
  const activePath =
    { "": isSummaryRequest(model, request) ? "" : "/topics", document: "/search" }[section] ?? `/${section}`;
  const renderTab = ([path, text]) =>
    h("a", { href: model.getHref(path), "aria-current": path === activePath && "page" }, text);
  const { topics, documents } = model.info;
  const details = renderDetails(formatCount(topics, "topic"), formatCount(documents, "document"), renderOrigin(model));
  // The topic view provides the <h1>.
  const name = h(
    section === "topics" && subsection && !model.filterError ? "p.title" : "h1.title",
    { dir: "auto" },
    getModelName(model.info),
  );
  return [
    h("div.model", name, details),
    h("nav.tabs", { "aria-label": "Model" }, listTabs(model).map(renderTab)),
    filterBar,
    h("div.stack", content),
  ];
}
