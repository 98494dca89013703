// The rises, falls and spikes of a response of `GET /topics/trends`, in words.

import { h } from "lib/dom.js";
import { formatCount, formatGroupName, formatNumber, formatPercent, formatPoints } from "lib/format.js";

/** Return the findings of `trends`, with or without those of hidden topics, each with its `kind`. */
export function listTrendFindings(trends, { includeHidden = false } = {}) {
  const sources = includeHidden ? [trends, trends.hidden] : [trends];
  const addKind = (kind, list) => sources.flatMap((source) => source[list]).map((item) => ({ ...item, kind }));
  return [...addKind("rising", "rising"), ...addKind("falling", "falling"), ...addKind("spike", "spikes")];
}

export function describeTrendFinding(trends, finding) {
  const { kind, start, end, change, value, count, documents_with_topic, rate, expected } = finding;
  if (kind === "spike") {
    const counts = `${formatNumber(count)} of ${formatCount(documents_with_topic, "document")}`;
    const period = formatGroupName(value, trends.kind);
    return `Spike in ${period}: ${formatPercent(rate)} (${counts}), against ${formatPercent(expected)} in other periods.`;
  }
  const scope = trends.adjusted_by ? ` at a constant mix of ${trends.adjusted_by}` : "";
  const verb = kind === "rising" ? "Rising" : "Falling";
  return `${verb} from ${formatPercent(start)} to ${formatPercent(end)} (${formatPoints(change)})${scope}.`;
}

export function describeExplainedChange(trends, { kind, value, change, column }) {
  const noun = { rising: "rise", falling: "fall", spike: `spike in ${formatGroupName(value, trends.kind)}` }[kind];
  return `Its apparent ${noun} (${formatPoints(change)}) comes from a change in the mix of ${column}: it does not hold within each group.`;
}

/** Return the sentences about one topic, even if it is hidden. */
export function renderTopicFindings(trends, topicId) {
  const isOfTopic = (item) => item.topic === topicId;
  const findings = listTrendFindings(trends, { includeHidden: true }).filter(isOfTopic);
  return [
    findings.map((finding) => h("p.trend-note", describeTrendFinding(trends, finding))),
    trends.explained.filter(isOfTopic).map((item) => h("p.trend-note", describeExplainedChange(trends, item))),
  ];
}

/** Return a sentence that names the hidden topics with a finding in `list`, or null if there is none. */
export function describeHiddenFindings(trends, list) {
  const labels = [...new Set(trends.hidden[list].map((item) => `“${item.label}”`))];
  if (!labels.length) return null;
  const subject = labels.length === 1 ? "1 hidden topic is" : `${labels.length} hidden topics are`;
  return `${subject} ${list === "spikes" ? "spiking" : list}: ${labels.join(", ")}.`;
}

/** Return the sentence for an empty `list`, which is `rising`, `falling` or `spikes`. */
export function describeEmptyFindings(trends, list) {
  const hiddenText = describeHiddenFindings(trends, list);
  const predicate = list === "spikes" ? "has a spike" : `is ${list} by more than chance`;
  return hiddenText ? `${hiddenText} No other topic ${predicate}.` : `No topic ${predicate}.`;
}
