import { h } from "lib/dom.js";

/** `rows` are `{ label, value, text, low?, high? }`. Uses HTML, not SVG, so that long labels wrap. */
export function renderBars(rows, maxValue = Math.max(...rows.map((row) => row.high ?? row.value))) {
  const items = rows.map((row) =>
    h(
      row.isMuted ? "li.muted" : "li",
      { "--hue": row.hue },
      h("span", { dir: "auto" }, row.label),
      renderBar(row, maxValue),
      h("span.numeric", row.text),
    ),
  );
  return h("ol.bars", items);
}

export function renderBar({ value, low, high }, maxValue) {
  const toFraction = (amount) => Math.max(amount, 0) / (maxValue || 1);
  const interval = high != null && h("span.interval", { "--low": toFraction(low), "--high": toFraction(high) });
  return h("span.bar", { "--value": toFraction(value) }, interval);
}
