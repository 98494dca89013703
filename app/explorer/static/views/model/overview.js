import { renderBar } from "charts/bars.js";
import { getSeries, renderSparkline } from "charts/trend.js";
import { renderAddTopicButton } from "components/codebook.js";
import { renderSelect } from "components/controls.js";
import { createSelection, renderHideButton } from "components/editing.js";
import { renderLlmActions } from "components/llm-labels.js";
import { groupByParent, NO_PARENT_LABEL } from "components/parents.js";
import { paginate, renderAsync, renderEmpty, renderError, renderPagedList, renderWarnings } from "components/states.js";
import { NO_TOPIC, renderTopicLink } from "components/tags.js";
import { describeEmptyFindings, describeHiddenFindings, listTrendFindings } from "components/trend-findings.js";
import { h, setChildren } from "lib/dom.js";
import { formatCount, formatNumber, formatPercent, formatPoints } from "lib/format.js";
import { updateQuery } from "lib/router.js";

const ORDERS = [
  ["size", "Largest first"],
  ["number", "By number"],
  ["coherence", "Clearest first"],
];
const TREND_ORDERS = [
  ["rising", "Rising first"],
  ["falling", "Falling first"],
];

const getTrendChange = (trends, id) =>
  [...trends.rising, ...trends.falling].find((item) => item.topic === id)?.change ?? 0;

function renderTrendCell(model, trends, id) {
  const finding = listTrendFindings(trends).find((item) => item.topic === id);
  const name = { rising: "Rising", falling: "Falling", spike: "Spike" }[finding?.kind];
  // The row's label has the same link, so this one is only for pointers.
  const linkProperties = { href: model.getHref(`/topics/${id}`), tabindex: -1, "aria-hidden": "true" };
  const sparkline = renderSparkline(getSeries(trends, id));
  return [
    sparkline ? h("a", linkProperties, sparkline) : h("small", "Too few documents"),
    finding && h(`span.change.${finding.kind}`, name, " ", h("small", formatPoints(finding.change))),
  ];
}

/** Return a notice if the order by `direction` has nothing to rank, or leaves out hidden topics. */
function renderOrderNotice(trends, direction) {
  const text = trends[direction].length
    ? describeHiddenFindings(trends, direction)
    : `${describeEmptyFindings(trends, direction)} The list is in order of size.`;
  return text && h("p.notice", { role: "status" }, text);
}

function renderHiddenTopics(model) {
  const hidden = model.topics.filter((topic) => topic.hidden);
  const renderItem = ({ id }) =>
    h("li", renderTopicLink(model, id), model.isEditable && renderHideButton(model, [id], false));
  const summary = h("summary", formatCount(hidden.length, "hidden topic"));
  return hidden.length > 0 && h("details.card", summary, h("ul.item-list", hidden.map(renderItem)));
}

function renderOutlierRow(model) {
  const { outlierCount } = model;
  const share = formatPercent(outlierCount / (model.documentCount || 1));
  const hint = `${formatCount(outlierCount, "document")} (${share}) that no topic fits`;
  return h(
    "div.outlier-row",
    h("div.select-cell"),
    h("div.label-cell", renderTopicLink(model, NO_TOPIC), h("p.hint", hint)),
    h("div.share"),
    h("div.numeric.documents", { "aria-hidden": "true" }, formatNumber(outlierCount)),
  );
}

const renderCountCell = (count, noun) =>
  h("div.numeric.documents", count != null && [formatNumber(count), h("span.visually-hidden", ` ${noun}`)]);

/** `parent` is undefined for the group of topics that have none. */
function renderParentRow(parent) {
  const heading = h("h2", { dir: "auto" }, parent?.label ?? NO_PARENT_LABEL);
  if (!parent) return h("li.parent-row", h("div.label-cell", heading));
  const counts = `${formatCount(parent.topics.length, "topic")}, ${formatCount(parent.documents, "document")}`;
  return h(
    "li.parent-row",
    h("div.label-cell", heading, h("span.hint", counts)),
    h("div.share", h("span.numeric", formatPercent(parent.share))),
    renderCountCell(parent.documents, "documents"),
    renderCountCell(parent.mentions, "mentions"),
  );
}

export function renderOverview(model, { query }) {
  const visibleTopics = model.topics.filter((topic) => !topic.hidden);
  const maxShare = Math.max(...visibleTopics.map((topic) => topic.share));
  const selection = createSelection(model);
  const [trendError, orderNotice] = [h("div.message"), h("div.message")];
  // Not awaited: the rows render first, and their sparklines follow.
  const trends =
    model.timeColumn &&
    model.getTrends(model.timeColumn).catch((error) => void setChildren(trendError, renderError(error)));

  function renderRow(topic) {
    const trend = trends && h("div.trend-cell", { "aria-busy": "true" });
    trends?.then((loaded) =>
      setChildren(trend, loaded && renderTrendCell(model, loaded, topic.id)).removeAttribute("aria-busy"),
    );
    const words = topic.words.map(({ word }) => word).join(", ");
    const hints = [topic.description, words].map((text) => h("p.hint", { dir: "auto" }, text));
    return h(
      "li",
      h("div.select-cell", selection.renderTopicCheckbox(topic), h("span.number", topic.id)),
      h("div.label-cell", renderTopicLink(model, topic.id), hints),
      h("div.share", renderBar({ value: topic.share }, maxShare), h("span.numeric", formatPercent(topic.share))),
      renderCountCell(topic.documents, "documents"),
      renderCountCell(topic.mentions, "mentions"),
      trend,
    );
  }

  async function renderRows() {
    updateQuery({ q: filter.value, sort: order.value === "size" ? "" : order.value });
    const filterText = filter.value.trim().toLowerCase();
    const matchesFilter = (text) => text.toLowerCase().includes(filterText);
    const sortTrends = /ing$/.test(order.value) && (await trends);
    const getChange = (topic) => (sortTrends ? getTrendChange(sortTrends, topic.id) : 0);
    setChildren(orderNotice, sortTrends && renderOrderNotice(sortTrends, order.value));
    const sortKey = {
      size: () => 0,
      number: (topic) => topic.id,
      coherence: (topic) => -topic.coherence,
      rising: (topic) => -Math.max(getChange(topic), 0),
      falling: (topic) => Math.min(getChange(topic), 0),
    }[order.value];
    const matches = visibleTopics.filter(({ label, parent, words }) =>
      [label, parent ?? "", ...words.map(({ word }) => word)].some(matchesFilter),
    );
    const emptyText = filterText
      ? "No topic has that among its top words. Try a shorter word."
      : "Every topic is hidden. Unhide one below.";
    const sorted = d3.sort(matches, sortKey, (topic) => -topic.share);
    const groups = groupByParent(model, sorted);
    if (order.value === "size") groups.sort((a, b) => (b.parent?.share ?? -1) - (a.parent?.share ?? -1));
    const hasParents = groups.some((group) => group.parent);
    const rows = groups.flatMap(({ parent, topics }) => topics.map((topic, index) => ({ topic, parent, index })));
    const renderItem = ({ topic, parent, index }) => [
      hasParents && !index && renderParentRow(parent),
      renderRow(topic),
    ];
    return renderPagedList("ol.topics", paginate(rows), renderItem, renderEmpty(emptyText));
  }

  const oninput = () => list.reload();
  const label = "Filter by word";
  const filter = h("input", { type: "search", value: query.q, placeholder: label, "aria-label": label, oninput });
  const orders = trends ? [...ORDERS, ...TREND_ORDERS] : ORDERS;
  const order = renderSelect({ "aria-label": "Order", oninput }, orders, query.sort);
  const list = renderAsync(renderRows);
  const head = h(
    "div.table-header",
    { "aria-hidden": "true" },
    h("div.select-cell"),
    h("div.label-cell", "Topic and its words"),
    h("div.share", "Share of the text"),
    h("div.numeric.documents", { title: "Documents whose first topic it is" }, "Documents"),
    h("div.numeric.documents", { title: "Documents that have it among their topics" }, "Mentions"),
    trends && h("div.trend-cell", `By ${model.timeColumn}`),
  );
  const hint = model.isEditable && h("p.hint", "Open a topic to read it. Tick topics to merge or hide them.");
  return [
    h(
      "div.toolbar",
      h("div.row", filter, order, renderAddTopicButton(model), model.isEditable && renderLlmActions(model)),
      hint,
    ),
    trendError,
    orderNotice,
    h(trends ? "section.card.table.with-trends" : "section.card.table", head, list, renderOutlierRow(model)),
    renderHiddenTopics(model),
    renderWarnings(model.info.warnings),
    selection.toolbar,
  ];
}
