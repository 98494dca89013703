import { renderAction } from "components/controls.js";
import { renderKeyForm } from "components/key-form.js";
import { getStoredKey, storeKey } from "lib/api.js";
import { h } from "lib/dom.js";
import { navigate, refreshView } from "lib/router.js";

/** Also replaces any view that failed with `authError`; that view renders again once a valid key is stored. */
export function renderKeyView({ authError }) {
  const forgetKey = async () => {
    storeKey(null);
    refreshView();
  };
  const defaultMessage = getStoredKey()
    ? "This browser holds a key."
    : "A key is needed only if the service's operator has set one.";
  return h(
    "div.narrow.stack",
    h("h1", "API key"),
    h("p", authError?.message ?? defaultMessage),
    renderKeyForm(".card.stack", () => (authError ? refreshView() : navigate("#/"))),
    getStoredKey() && renderAction("Forget the key", forgetKey),
  );
}
