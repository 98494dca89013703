import { renderBars } from "charts/bars.js";
import { getSeries, renderTrendChart } from "charts/trend.js";
import { renderCard, renderDetails, renderSelectCard } from "components/controls.js";
import { renderDocumentsLink, renderTopicExcerpts } from "components/documents.js";
import { renderTopicActions } from "components/editing.js";
import { renderAsync, renderDeferred, renderEmpty } from "components/states.js";
import { findTopic, renderTopicLink } from "components/tags.js";
import { PERIODS } from "components/trend-fields.js";
import { renderTopicFindings } from "components/trend-findings.js";
import { h, setChildren } from "lib/dom.js";
import { narrowClauses } from "lib/filter.js";
import { formatCount, formatNumber, formatPercent } from "lib/format.js";

const MAX_WORDS = 12;
const MAX_RELATED_TOPICS = 8;
const MAX_COLLAPSED_GROUPS = 10;
const MAX_DATE_BARS = 12;
const RANKS = [
  ["distinctive", "Distinctive"],
  ["probability", "Frequent"],
];
const DOCUMENT_LISTS = [
  ["typical", "Typical"],
  ["all", "All, strongest first"],
  ["any", "All that mention it"],
];

function renderWordCards(model, topic, query) {
  const selectOptions = { name: "rank", label: "Kind of words", choices: RANKS, query };
  const words = renderSelectCard("Top words", "What it is about.", selectOptions, async (rank) => {
    const items = await model.getWords(topic.id, rank);
    const formatWeight = (weight) => (rank === "probability" ? formatPercent(weight) : weight.toFixed(2));
    const rows = items.map(({ word, weight }) => ({ label: word, value: weight, text: formatWeight(weight) }));
    return renderBars(rows.slice(0, MAX_WORDS));
  });
  const renderNeighbors = (kind, limit, renderLabel) =>
    renderAsync(async () => {
      const items = (await model.getNeighbors(topic.id, kind)).slice(0, limit);
      const rows = items.map((item) => ({
        label: renderLabel(item),
        value: item.similarity,
        text: item.similarity.toFixed(2),
      }));
      return rows.length ? renderBars(rows, 1) : renderEmpty("The other topics are hidden. Unhide them under Topics.");
    });
  const nearestWords = renderNeighbors("word", MAX_WORDS, (item) => item.word);
  const relatedTopics = renderNeighbors("topic", MAX_RELATED_TOPICS, (item) => renderTopicLink(model, item.topic));
  return h(
    "div.columns.three",
    words,
    renderCard("Nearest words", { hint: "Close in meaning, by Topic2Vec." }, nearestWords),
    renderCard("Related topics", { hint: "The closest, by Topic2Vec." }, relatedTopics),
  );
}

function renderTopicTrend(model, trends, topic) {
  const renderLink = ({ clauseValue }) =>
    renderDocumentsLink(model, { topic: topic.id, where: narrowClauses(model.filter, trends, clauseValue) });
  const emptyText = "Fewer than two periods have enough documents. A trend needs another period length, or more data.";
  const chart = renderTrendChart(getSeries(trends, topic.id), trends.by, renderLink);
  return [chart ?? renderEmpty(emptyText), renderTopicFindings(trends, topic.id)];
}

function renderTrendCard(model, topic, query) {
  const hasPeriods = model.viewedCorpus?.column_kinds[model.timeColumn].kind === "date";
  const selectOptions = { name: "period", label: "Period", choices: hasPeriods ? PERIODS : PERIODS.slice(0, 1), query };
  const hint = `Its share by ${model.timeColumn}, with a 95% interval.`;
  return renderSelectCard("Trend", hint, selectOptions, async (period) =>
    renderTopicTrend(model, await model.getTrends(model.timeColumn, { period }), topic),
  );
}

function renderSplitCard(model, topic, query, columns) {
  const choices = columns.map((name) => [name, name]);
  const selectOptions = { name: "by", label: "Column to split by", choices, query };
  const title = choices.length > 1 ? "Split by a column" : `Split by ${columns[0]}`;
  return renderSelectCard(title, "Its share, with a 95% interval.", selectOptions, async (by) => {
    const trends = await model.getTrends(by);
    const groups = getSeries(trends, topic.id).filter((group) => group.documentCount);
    if (trends.kind === "date" && groups.length > MAX_DATE_BARS) return renderTopicTrend(model, trends, topic);
    if (trends.kind === "text") groups.sort((a, b) => a.isSmall - b.isSmall || b.value - a.value);
    // A function, since an element can be in only one of the collapsed and the expanded chart.
    const toRow = (group) => {
      const count = h("small", `(${formatNumber(group.documentCount)}${group.isSmall ? ", few" : ""})`);
      return { ...group, label: [group.name, " ", count], text: formatPercent(group.value), isMuted: group.isSmall };
    };
    const renderFullChart = () => [
      renderBars(groups.map(toRow)),
      trends.omitted > 0 && h("p.hint.readout", `Smaller groups hold ${formatCount(trends.omitted, "more document")}.`),
    ];
    if (trends.kind !== "text" || groups.length <= MAX_COLLAPSED_GROUPS) return renderFullChart();
    const onclick = () => setChildren(container, renderFullChart());
    const moreButton = h("button", { onclick }, `Show all ${groups.length}`);
    const collapsedChart = renderBars(groups.slice(0, MAX_COLLAPSED_GROUPS).map(toRow));
    const container = h("div", collapsedChart, h("div.pagination", moreButton));
    return container;
  });
}

function renderDocumentsCard(model, topic, query) {
  const choices = model.isLive ? DOCUMENT_LISTS : DOCUMENT_LISTS.slice(0, 1);
  const selectOptions = { name: "list", label: "Which documents", choices, query };
  return renderSelectCard("Documents", "The topic's top words are marked.", selectOptions, (list) =>
    renderTopicExcerpts(model, topic, { typical: { representative: true, limit: 5 }, any: { match: "any" } }[list]),
  );
}

export function renderTopicView(model, request) {
  const topic = findTopic(model, request.topic);
  const { query } = request;
  const otherDateColumns = model.dateColumns.filter((name) => name !== model.timeColumn);
  const splitCard = renderDeferred(async () => {
    const columns = [...new Set([...(await model.getSplitColumns()), ...otherDateColumns])];
    return columns.length > 0 && renderSplitCard(model, topic, query, columns);
  });
  const details = renderDetails(
    `Topic ${topic.id}`,
    topic.parent && ["In ", h("bdi", topic.parent)],
    `${formatPercent(topic.share)} of the text`,
    `Main topic of ${formatCount(topic.documents, "document")}`,
    `Mentioned in ${formatNumber(topic.mentions)}`,
  );
  const heading = h("div", h("h1", { dir: "auto" }, topic.label), h("p", { dir: "auto" }, topic.description), details);
  return [
    h("div.toolbar", heading, model.isEditable && renderTopicActions(model, topic)),
    topic.hidden && h("p.notice", "This topic is hidden from lists and charts. Unhide it to bring it back."),
    renderWordCards(model, topic, query),
    h("div.columns", model.timeColumn && renderTrendCard(model, topic, query), splitCard),
    model.hasDocuments && renderDocumentsCard(model, topic, query),
  ];
}
