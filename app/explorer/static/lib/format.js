const numberFormat = new Intl.NumberFormat("en");
const timeFormat = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const formatNumber = (value) => numberFormat.format(value);
export const formatCount = (value, noun) => `${formatNumber(value)} ${noun}${value === 1 ? "" : "s"}`;
export const formatTime = (time) => timeFormat.format(new Date(time));
export const formatPercent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
export const formatPoints = (change) => `${d3.format("+.1f")(100 * change)} points`;

/** Two decimals suit a rating, and significant digits suit a very small or large unit. */
const getNumberSpecifier = (value) => (Math.abs(value) >= 1000 ? ",.0f" : Math.abs(value) >= 0.005 ? ".2f" : ".1~r");

/** `kind` is `rate` for a fraction, or `mean` for a value in the target's unit. */
export const formatTargetValue = (value, kind) =>
  kind === "rate" ? formatPercent(value) : d3.format(getNumberSpecifier(value))(value);
export const formatEffect = (effect, kind) =>
  kind === "rate" ? d3.format("+.1f")(100 * effect) : d3.format(`+${getNumberSpecifier(effect)}`)(effect);

export const getGivenName = (info) => info.name ?? info.names[0] ?? "";
export const getModelName = (info) =>
  getGivenName(info) || `Model of ${formatTime(info.created_at)} (${formatCount(info.topics, "topic")})`;
export const getCorpusName = (corpus) => corpus.filename ?? `Upload of ${formatTime(corpus.created_at)}`;
export const getFileStem = (filename) => filename.replace(/(\.\w+){1,2}$/, "");

/** Return a trend group's display name. The API encodes ranges as `10..<20`, and missing values as null. */
export function formatGroupName(value, kind) {
  if (value === null) return "(blank)";
  if (kind !== "number" || !value.includes("..")) return value;
  const [low, high] = value.split("..");
  if (!low) return high.startsWith("<") ? high : `≤${high}`;
  return high ? `${low}–${high.replace("<", "")}` : `≥${low}`;
}

/** Golden-angle steps keep any number of hues distinct. */
export const getHue = (index) => (265 + index * 137.5) % 360;
