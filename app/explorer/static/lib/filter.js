// The filter that applies to all of a model's views: `where` clauses, and a scored `corpus` or null.

import { formatGroupName } from "lib/format.js";

/** Split a `where` clause. Column names may contain colons, so the longest matching one of `columns` is used. */
export function parseClause(clause, columns) {
  const candidates = columns.filter((name) => clause.startsWith(`${name}:`));
  const column = d3.greatest(candidates, (name) => name.length) ?? clause.split(":")[0];
  return { column, value: clause.slice(column.length + 1) };
}

/** Return `filter.where` with the clauses of `column` replaced by `values`, since one column's clauses are ORed. */
export function replaceClauses({ where, columns }, column, values) {
  const otherClauses = where.filter((clause) => parseClause(clause, columns).column !== column);
  return [...otherClauses, ...values.map((value) => `${column}:${value ?? ""}`)];
}

export function formatClause(clause, { columns, columnKinds }) {
  const { column, value } = parseClause(clause, columns);
  const kind = columnKinds[column]?.kind;
  if (kind === "text" || !value.includes("..")) return `${column}: ${formatGroupName(value || null)}`;
  const [start, end] = value.split("..");
  return `${column}: ${[start && `from ${start}`, end && `to ${end.replace("<", "under ")}`].filter(Boolean).join(" ")}`;
}

const splitRange = (value) => (value.includes("..") ? value.split("..") : [value, value]);

/** Return `filter.where` narrowed to the group `value` of `grouping`, a response of trends or of segments. */
export function narrowClauses(filter, { by, kind, items }, value) {
  const clauses = filter.where.map((clause) => parseClause(clause, filter.columns));
  const ranges = clauses.filter(({ column }) => column === by);
  if (kind === "text" || value === null || ranges.length !== 1) return replaceClauses(filter, by, [value]);
  // The filter's range may cover only a part of the first group and of the last.
  const values = items.map((group) => group.value).filter((other) => other !== null);
  const [[filterLow, filterHigh], [groupLow, groupHigh]] = [ranges[0].value, value].map(splitRange);
  const low = (value === values[0] && filterLow) || groupLow;
  const high = (value === values.at(-1) && filterHigh) || groupHigh;
  return replaceClauses(filter, by, [low === high ? low : `${low}..${high}`]);
}
