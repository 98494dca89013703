// The findings: a model's first page, and the top of a report.

import { renderBars } from "charts/bars.js";
import { renderSmallTrendChart } from "charts/trend.js";
import { renderAction, renderCheckbox, renderDetails } from "components/controls.js";
import { renderDocumentsLink } from "components/documents.js";
import { renderAsync, renderDeferred, renderWarnings } from "components/states.js";
import { renderTargetFields } from "components/target-fields.js";
import { renderDateColumnField } from "components/trend-fields.js";
import { h } from "lib/dom.js";
import { formatTargetValue } from "lib/format.js";
import { updateQuery } from "lib/router.js";

const MAX_BARS = 4;
const KIND_NAMES = {
  largest: "Largest",
  rising: "Rising",
  falling: "Falling",
  spike: "Spike",
  segment: "Segment",
  driver: "Driver",
};

function renderChart({ type, unit, points, reference }, kind) {
  if (type === "line") {
    const toGroup = ({ name, value, highlighted }) => ({ name, value, isSpike: highlighted && kind === "spike" });
    return renderSmallTrendChart(points.map(toGroup));
  }
  const plotted = points.filter(({ value }) => value !== null);
  const comparisons = kind === "segment" ? [{ name: "All other groups", value: reference }] : [];
  const shown = new Set(d3.sort(plotted, (point) => !point.highlighted).slice(0, MAX_BARS - comparisons.length));
  const toRow = ({ name, value, highlighted }) => {
    return { label: name, value, text: formatTargetValue(value, unit), isMuted: !highlighted };
  };
  return renderBars([...plotted.filter((point) => shown.has(point)), ...comparisons].map(toRow));
}

/** Return a link to the view that shows the finding among the other topics. A report may lack that view. */
function renderDetailLink(model, { kind, evidence: { by, target } }) {
  const [path, query, text] = {
    largest: ["/topics", {}, "All topics"],
    segment: ["/segments", { by }, "All segments"],
    driver: ["/drivers", { target }, "All drivers"],
  }[kind] ?? ["/trends", { date: by }, "All trends"];
  return model.isLive && h("a", { href: model.getHref(path, query) }, text);
}

function renderFinding(model, finding) {
  const { kind, topic, text, evidence, quotes } = finding;
  const renderQuote = (quote) => h("blockquote", { dir: "auto" }, quote.text, quote.truncated && "…");
  return h(
    "li.finding",
    h(
      "div.finding-text",
      h("p.kind", KIND_NAMES[kind]),
      h("p.sentence", text),
      quotes.map(renderQuote),
      renderDetails(
        renderDocumentsLink(model, evidence.filter),
        h("a", { href: model.getHref(`/topics/${topic}`) }, "Open the topic"),
        renderDetailLink(model, finding),
      ),
    ),
    h("figure", h("figcaption", evidence.chart.title), renderChart(evidence.chart, kind)),
  );
}

function renderSummary(model, { items, notes, nothing_stands_out }) {
  const [leadingNotes, otherNotes] = nothing_stands_out ? [notes.slice(0, 1), notes.slice(1)] : [[], notes];
  const findings = items.map((finding) => renderFinding(model, finding));
  const noteItems = otherNotes.map((note) => h("li", note));
  return h(
    "div.stack.summary",
    leadingNotes.map((note) => h("p.notice", note)),
    items.length > 0 && h("section.card", { "aria-label": "Findings" }, h("ol.findings", findings)),
    noteItems.length > 0 && h("ul.notes.hint", noteItems),
  );
}

export function renderSummaryView(model, { query }) {
  const loadSummary = () => model.getSummary({ by: query.date, target: query.target, quotes: query.quotes });
  const content = renderAsync(async () => renderSummary(model, await loadSummary()), "Looking for what stands out…");
  if (!model.isLive) return content;
  const changeQuery = (changes) => {
    updateQuery(changes);
    Object.assign(query, changes);
    content.reload();
  };
  const onchange = ({ target }) => changeQuery({ quotes: target.checked ? "true" : "" });
  const options = h(
    "div.row.bottom",
    renderDateColumnField(model, query, content.reload),
    renderDeferred(() => renderTargetFields(model, query.target, "Automatic", (target) => changeQuery({ target }))),
    renderCheckbox("Quotes", { checked: query.quotes === "true", onchange }),
  );
  async function downloadReport() {
    // A report has the groups of the named columns only.
    const { time_column, segment_columns, target } = await loadSummary();
    const reportQuery = { by: [time_column, ...segment_columns], target, quotes: query.quotes };
    await model.downloadExport("report.html", { ...model.filterQuery, ...reportQuery });
  }
  const actions = h(
    "div.row",
    h("button", { onclick: () => print() }, "Print"),
    renderAction("Download as a report", downloadReport),
  );
  return [h("div.toolbar.options", options, actions), content, renderWarnings(model.info.warnings)];
}
