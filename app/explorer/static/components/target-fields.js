// The choice of a target: a number column, or a text column and one of its values.

import { renderField, renderSelect } from "components/controls.js";
import { renderAsync } from "components/states.js";
import { h } from "lib/dom.js";
import { parseClause } from "lib/filter.js";

/** `emptyText` names the choice of no column. `onChange(target)` receives a column, a clause, or an empty string. */
export async function renderTargetFields(model, target, emptyText, onChange) {
  const { columns, columnKinds } = model.filter;
  const isClause = Boolean(target) && !columns.includes(target);
  const initial = isClause ? parseClause(target, columns) : { column: target ?? "", value: null };
  const names = [...new Set([...(await model.getSplitColumns()), initial.column])].filter(Boolean);
  if (!names.length) return null;
  let selectedValue = initial.value;
  const isNumberColumn = (name) => columnKinds[name]?.kind === "number";

  async function renderValueField() {
    const column = columnSelect.value;
    if (!column || (isNumberColumn(column) && selectedValue === null)) return null;
    const groups = isNumberColumn(column) ? [] : (await model.getTrends(column)).items;
    const values = [...new Set([...groups.map(({ value }) => value), selectedValue])].filter(Boolean);
    const onchange = () => onChange(`${column}:${select.value}`);
    const choices = values.map((value) => [value, value]);
    const select = renderSelect({ onchange }, choices, selectedValue);
    if (selectedValue === null && column === columnSelect.value) onchange();
    return renderField("Value to count", select);
  }

  const onchange = () => {
    selectedValue = null;
    if (!columnSelect.value || isNumberColumn(columnSelect.value)) onChange(columnSelect.value);
    valueField.reload();
  };
  const choices = [["", emptyText], ...names.map((name) => [name, name])];
  const columnSelect = renderSelect({ onchange }, choices, initial.column);
  const valueField = renderAsync(renderValueField, "");
  return h("div.row.bottom", renderField("Rating or outcome", columnSelect), valueField);
}
