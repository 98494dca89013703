import { renderCheckbox, renderField, renderForm } from "components/controls.js";
import { requestJson, storeKey } from "lib/api.js";
import { h } from "lib/dom.js";

/** Return a form that verifies and stores a key, and then calls `onStored()`. */
export function renderKeyForm(selector, onStored) {
  async function submit(data) {
    const key = data.get("key").trim();
    if (/[^ -~]/.test(key)) throw new Error("A key has only plain letters, digits and signs. Copy it again.");
    await requestJson("GET", "models", { query: { limit: 1 }, key });
    storeKey(key, data.has("persistent"));
    onStored();
  }

  const input = h("input", { name: "key", type: "password", required: true, autocomplete: "off", "data-focus": true });
  return renderForm(
    selector,
    submit,
    renderField("Key", input),
    renderCheckbox("Keep it after this tab is closed", { name: "persistent" }),
    h("div", h("button.primary", "Use this key")),
  );
}
