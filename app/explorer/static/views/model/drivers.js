import { renderDriversChart } from "charts/drivers.js";
import { renderCard } from "components/controls.js";
import { getDocumentsHref } from "components/documents.js";
import { renderAsync, renderEmpty } from "components/states.js";
import { renderTopicLink } from "components/tags.js";
import { renderTargetFields } from "components/target-fields.js";
import { h, setChildren } from "lib/dom.js";
import { formatCount, formatEffect, formatNumber, formatTargetValue } from "lib/format.js";
import { updateQuery } from "lib/router.js";

const formatEstimate = (format, value, low, high) =>
  value === null ? "–" : [format(value), low !== null && h("small", ` (${format(low)} to ${format(high)})`)];

const formatItemValue = ({ kind }, item) =>
  formatEstimate((value) => formatTargetValue(value, kind), item.value, item.low, item.high);

const formatItemEffect = ({ kind }, item) =>
  formatEstimate((value) => formatEffect(value, kind), item.effect, item.effect_low, item.effect_high);

const getValueTitle = ({ kind, target }) => `${kind === "rate" ? "Rate of" : "Mean"} ${target}`;
const getEffectUnit = ({ kind }) => (kind === "rate" ? ", in points" : "");

function renderTable(model, drivers) {
  const renderRow = (item) => {
    const href = item.documents > 0 && getDocumentsHref(model, { topic: item.topic, match: "any" });
    const count = formatNumber(item.documents);
    const mark = item.significant && [
      h("span.cell-mark", { "aria-hidden": "true" }, item.effect > 0 ? "▲" : "▼"),
      h("span.visually-hidden", "Beyond chance: "),
    ];
    return h(
      item.significant ? "tr.significant" : "tr",
      h("th", { scope: "row" }, renderTopicLink(model, item.topic)),
      h("td.numeric", href ? h("a", { href }, count) : count),
      h("td.numeric", formatItemValue(drivers, item)),
      h("td.numeric", mark, formatItemEffect(drivers, item)),
    );
  };
  const titles = ["Topic", "Documents", getValueTitle(drivers), `Effect${getEffectUnit(drivers)}`];
  const headers = titles.map((text) => h("th", { scope: "col" }, text));
  const table = h("table.drivers", h("thead", h("tr", headers)), h("tbody", drivers.items.map(renderRow)));
  return h("div.table-scroll", { tabindex: 0, role: "region", "aria-label": "Drivers" }, table);
}

function renderChart(model, drivers) {
  const items = drivers.items.filter((item) => item.effect !== null);
  if (!items.length) return renderEmpty("These documents are too few to separate the topics' effects.");
  const readout = h("p.hint.readout", "Filled points are beyond chance, and lines are 95% intervals.");
  const onPoint = (item) =>
    setChildren(
      readout,
      [h("strong", item.label), `: ${formatCount(item.documents, "document")}. `],
      [`${getValueTitle(drivers)}: `, formatItemValue(drivers, item), ". Effect: ", formatItemEffect(drivers, item)],
    );
  const chart = renderDriversChart(items, {
    effectTitle: `↑ Effect${getEffectUnit(drivers)}`,
    formatTick: (tick) => (tick ? d3.format("+,.3~r")(drivers.kind === "rate" ? 100 * tick : tick) : "0"),
    getHref: (item) => model.getHref(`/topics/${item.topic}`),
    onPoint,
  });
  return [chart, readout];
}

function renderDrivers(model, drivers) {
  const { kind, target, overall, documents, blank } = drivers;
  const hint = [
    `${getValueTitle(drivers)}: ${formatTargetValue(overall, kind)} over ${formatCount(documents, "document")}`,
    blank > 0 ? `, leaving out ${formatNumber(blank)} where it is blank.` : ".",
    " A topic's effect is the difference that it makes with the other topics held equal. It does not prove a cause.",
  ];
  const hasDriver = drivers.items.some((item) => item.significant);
  const tableHint =
    "With 95% intervals. ▲ and ▼ mark the effects that are beyond chance, given that every topic is tested.";
  return h(
    "div.stack",
    !hasDriver && h("p.notice", `No topic moves ${target} by more than chance.`),
    renderCard(`What moves ${target}`, { hint }, renderChart(model, drivers)),
    renderCard("Every topic", { hint: tableHint }, renderTable(model, drivers)),
  );
}

export async function renderDriversView(model, { query }) {
  let target = query.target ?? (await model.getSummary()).target;
  const content = renderAsync(async () =>
    target
      ? renderDrivers(model, await model.getDrivers(target))
      : renderEmpty("Drivers need a rating, such as stars, or an outcome, such as a refund. Choose its column."),
  );
  const onChange = (newTarget) => {
    updateQuery({ target: (target = newTarget) });
    content.reload();
  };
  const fields = model.isLive && (await renderTargetFields(model, target, "Choose…", onChange));
  return [fields && h("div.options", fields), content];
}
