// The controls of the filter. Each change navigates, so it is in the URL and in the history.

import { openDialog, renderCheckbox, renderField, renderSelect } from "components/controls.js";
import { renderAsync } from "components/states.js";
import { getJson, nullIfUnavailable } from "lib/api.js";
import { h } from "lib/dom.js";
import { formatClause, parseClause, replaceClauses } from "lib/filter.js";
import { formatCount, formatGroupName, formatNumber } from "lib/format.js";
import { navigateWithQuery } from "lib/router.js";

const MAX_LISTED_CORPORA = 20;
const RANGE_HINTS = {
  date: "A year, month or day, such as 2024, 2024-03 or 2024-03-15. Either end may be empty.",
  number: "Both ends are included. Either may be empty.",
};

function renderRangeFields(kind, [range = ""]) {
  const [low, high = low] = range.split("..");
  const renderBound = (label, name, value) => renderField(label, h("input", { name, value, autocomplete: "off" }));
  return [
    h("div.fields", renderBound("From", "low", low), renderBound("To", "high", high)),
    h("p.hint.readout", RANGE_HINTS[kind]),
  ];
}

async function renderValueFields(model, column, selectedValues) {
  const where = replaceClauses(model.filter, column, []);
  const { items, omitted } = await model.getTrends(column, { where });
  const counts = new Map(items.map((group) => [group.value ?? "", group.documents]));
  const renderChoice = (value) => {
    const count = counts.has(value) && h("small", ` (${formatNumber(counts.get(value))})`);
    const label = h("span", h("bdi", formatGroupName(value || null)), count);
    return renderCheckbox(label, { name: "value", value, checked: selectedValues.includes(value) });
  };
  const values = [...new Set([...counts.keys(), ...selectedValues])];
  return h(
    "div.stack",
    h("div.filter-values", { role: "group", "aria-label": "Values" }, values.map(renderChoice)),
    omitted > 0 && renderField("Another value", h("input", { name: "other", autocomplete: "off" })),
  );
}

function readValues(data) {
  const [low, high, other] = ["low", "high", "other"].map((name) => data.get(name)?.trim() ?? "");
  if (low || high) return [low === high ? low : `${low}..${high}`];
  return [...data.getAll("value"), ...(other ? [other] : [])];
}

function openFilterDialog(model) {
  const { filter, filterColumns } = model;
  const choices = filterColumns.map((name) => [name, name]);
  const columnSelect = renderSelect({ onchange: () => fields.reload() }, choices);
  const fields = renderAsync(async () => {
    const column = columnSelect.value;
    const clauses = filter.where.map((clause) => parseClause(clause, filter.columns));
    const values = clauses.filter((clause) => clause.column === column).map(({ value }) => value);
    const kind = filter.columnKinds[column]?.kind;
    return kind in RANGE_HINTS ? renderRangeFields(kind, values) : renderValueFields(model, column, values);
  });
  const applyFilter = async (data) => {
    const where = replaceClauses(filter, columnSelect.value, readValues(data));
    await model.getJson("topics", { where }); // An invalid clause is reported in the dialog.
    navigateWithQuery({ where });
  };
  openDialog("Filter the documents", "Apply", applyFilter, renderField("Column", columnSelect), fields);
}

async function renderCorpusSelect(model) {
  const recentIds = model.info.scored_corpora.slice(-MAX_LISTED_CORPORA).toReversed();
  const ids = new Set([...recentIds, model.filter.corpus].filter((id) => id && id !== model.info.corpus_id));
  const corpora = await Promise.all([...ids].map((id) => getJson(`corpora/${id}`).catch(nullIfUnavailable)));
  const choices = corpora.filter(Boolean).map(({ id, filename }) => [id, filename ?? id]);
  if (!choices.length) return null;
  // Clauses are dropped, since another corpus may lack their columns.
  const onchange = ({ target }) => navigateWithQuery({ corpus: target.value, where: [] });
  const properties = { "aria-label": "Documents of", onchange };
  return renderSelect(properties, [["", "Training data"], ...choices], model.filter.corpus ?? "");
}

function renderClause(model, clause) {
  const text = formatClause(clause, model.filter);
  const onclick = () => navigateWithQuery({ where: model.filter.where.filter((other) => other !== clause) });
  const removeButton = model.isLive && h("button", { "aria-label": `Remove the filter ${text}`, onclick }, "×");
  return h("span.chip", h("bdi", text), removeButton);
}

/** In a report the bar only states the filter. Without `hasCorpusSelect` the view determines the corpus. */
export async function renderFilterBar(model, { hasCorpusSelect = true } = {}) {
  const { where, corpus } = model.filter;
  const isFiltered = where.length > 0 || Boolean(corpus && hasCorpusSelect);
  const canEdit = model.isLive && model.isEditable;
  const corpusSelect = canEdit && hasCorpusSelect && (await renderCorpusSelect(model));
  const canAdd = canEdit && model.filterColumns.length > 0 && !model.filterError;
  if (!isFiltered && !corpusSelect && !canAdd) return null;
  const total = where.length > 0 && model.viewedCorpus && `${formatNumber(model.documentCount)} of `;
  const count = formatCount(total ? model.viewedCorpus.documents : model.documentCount, "document");
  const clearFilter = () => navigateWithQuery({ where: [], corpus: null });
  return h(
    "div.row.filter-bar",
    { role: "group", "aria-label": "Filter" },
    corpusSelect,
    !model.isLive && corpus && h("span.chip", `Corpus ${corpus}`),
    where.map((clause) => renderClause(model, clause)),
    canAdd && h("button", { onclick: () => openFilterDialog(model) }, "Add a filter"),
    isFiltered && !model.filterError && h("span.hint", total, count),
    isFiltered && canEdit && h("button.plain", { onclick: clearFilter }, "Clear the filter"),
  );
}
