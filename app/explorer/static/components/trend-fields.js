// The options of a trend, which are stored in the URL.

import { renderField, renderSelect } from "components/controls.js";
import { updateQuery } from "lib/router.js";

export const PERIODS = [
  ["", "Automatic"],
  ...["day", "week", "month", "quarter", "year"].map((unit) => [unit, `By ${unit}`]),
];

/** Return a labelled select that stores its value in `query[name]` and in the URL, then calls `onChange`. */
export function renderQueryField(label, name, choices, query, onChange) {
  const onchange = ({ target }) => {
    query[name] = target.value;
    updateQuery({ [name]: target.value });
    onChange();
  };
  return renderField(label, renderSelect({ onchange }, choices, query[name]));
}

/** Return null if there is no choice. `query.date` is unset for the default column, which is listed first. */
export function renderDateColumnField(model, query, onChange) {
  const choices = model.dateColumns.map((name) => [name, name]);
  return choices.length > 1 ? renderQueryField("Date column", "date", choices, query, onChange) : null;
}
