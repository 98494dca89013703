import { getSeries, renderSmallTrendChart } from "charts/trend.js";
import { renderCard } from "components/controls.js";
import { renderDocumentsLink } from "components/documents.js";
import { renderAsync, renderEmpty } from "components/states.js";
import { renderTopicLink } from "components/tags.js";
import { PERIODS, renderDateColumnField, renderQueryField } from "components/trend-fields.js";
import * as findings from "components/trend-findings.js";
import { h } from "lib/dom.js";
import { narrowClauses } from "lib/filter.js";

const SECTIONS = [
  ["rising", "rising", "Rising"],
  ["falling", "falling", "Falling"],
  ["spikes", "spike", "Spikes"],
];

function renderChange(model, trends, item, text) {
  const isSpike = item.kind === "spike";
  const series = getSeries(trends, item.topic, isSpike ? "rate" : "share");
  const where = isSpike ? narrowClauses(model.filter, trends, item.value) : model.filter.where;
  return h(
    "li.finding",
    h(
      "div.finding-text",
      h("p.name", renderTopicLink(model, item.topic)),
      h("p", text),
      h("div.details", renderDocumentsLink(model, { topic: item.topic, where })),
    ),
    h("figure", renderSmallTrendChart(series)),
  );
}

function renderSections(model, trends) {
  const renderList = (items, describe) =>
    h(
      "ol.findings",
      items.map((item) => renderChange(model, trends, item, describe(trends, item))),
    );
  const renderSection = ([list, kind, title]) => {
    const items = findings.listTrendFindings(trends).filter((item) => item.kind === kind);
    const hint = (items.length ? findings.describeHiddenFindings : findings.describeEmptyFindings)(trends, list);
    return renderCard(title, { hint }, items.length > 0 && renderList(items, findings.describeTrendFinding));
  };
  const scope = trends.adjusted_by && ` Each holds within the groups of ${trends.adjusted_by}.`;
  const explainedHint = "These lines move only because some groups have more documents in some periods.";
  return h(
    "div.stack",
    h("p.hint", `Changes in the topics' shares by ${trends.by}, beyond chance.`, scope),
    SECTIONS.map(renderSection),
    trends.explained.length > 0 &&
      renderCard(
        "Explained by the mix",
        { hint: explainedHint },
        renderList(trends.explained, findings.describeExplainedChange),
      ),
  );
}

export async function renderTrendsView(model, { query }) {
  if (!model.timeColumn) return renderEmpty("Trends need a column of dates, and these documents have none.");
  const content = renderAsync(async () => {
    const by = query.date ?? model.timeColumn;
    const period = model.filter.columnKinds[by]?.kind === "date" ? query.period : null;
    return renderSections(model, await model.getTrends(by, { period, adjust_by: query.adjust_by }));
  });
  if (!model.isLive) return content;
  const columns = (await model.getSplitColumns()).map((name) => [name, name]);
  const adjustments = [["", "Automatic"], ["none", "Nothing"], ...columns];
  const hasPeriods = model.dateColumns.some((name) => model.filter.columnKinds[name]?.kind === "date");
  const controls = h(
    "div.row.bottom.options",
    renderDateColumnField(model, query, content.reload),
    hasPeriods && renderQueryField("Period", "period", PERIODS, query, content.reload),
    columns.length > 0 && renderQueryField("Adjust for the mix of", "adjust_by", adjustments, query, content.reload),
  );
  return [controls, content];
}
