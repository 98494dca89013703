import { renderAsync, renderError } from "components/states.js";
import { h, setChildren } from "lib/dom.js";
import { updateQuery } from "lib/router.js";

let hintCount = 0;

export function renderField(label, control, hint) {
  const id = hint && `hint-${++hintCount}`;
  if (hint) control.setAttribute("aria-describedby", id);
  return h("div.field", h("label", h("span", label), control), hint && h("small", { id }, hint));
}

export const renderCheckbox = (label, properties) =>
  h("label.checkbox", h("input", { type: "checkbox", ...properties }), label);

/** Replace the options of `select` with `choices`, which are `[value, text]` pairs. */
export function setChoices(select, choices, selectedValue = select.value) {
  const options = choices.map(([value, text]) => h("option", { value, selected: value === selectedValue }, text));
  return setChildren(select, options);
}

export const renderSelect = (properties, choices, selectedValue) =>
  setChoices(h("select", properties), choices, selectedValue);

/** Return a row of short secondary texts. Falsy items are skipped. */
export function renderDetails(...items) {
  const spans = items.map((item) => item && h("span", item));
  return h("div.details", spans);
}

export function renderCard(title, { hint, control }, ...content) {
  return h("section.card", h("header", h("div", h("h2", title), hint && h("p.hint", hint)), control), content);
}

/** Return a card with a select, stored in the query parameter `name`. With a single choice the select is omitted. */
export function renderSelectCard(title, hint, { name, label, choices, query, loadingText }, load) {
  const onchange = () => {
    updateQuery({ [name]: control.value });
    content.reload();
  };
  const control = renderSelect({ "aria-label": label, onchange }, choices, query[name]);
  const content = renderAsync(() => load(control.value), loadingText);
  return renderCard(title, { hint, control: choices.length > 1 && control }, content);
}

/** Return a form that runs one `onSubmit(data)` at a time and displays its error. */
export function renderForm(selector, onSubmit, ...content) {
  const errorContainer = h("div.message");
  const element = h(`form${selector}`, content, errorContainer);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.hasAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    setChildren(errorContainer);
    try {
      await onSubmit(new FormData(element));
    } catch (error) {
      setChildren(errorContainer, renderError(error)).scrollIntoView({ block: "nearest" });
    }
    element.removeAttribute("aria-busy");
  });
  return element;
}

/** Return a button for a request that needs no input. */
export const renderAction = (text, onClick, properties = {}) =>
  renderForm(".action", onClick, h("button", properties, text));

/** Return a button for the list item `itemName`. `onClick` may be asynchronous. */
export const renderItemButton = (text, itemName, onClick) =>
  renderAction(text, onClick, { class: "plain", "aria-label": `${text} ${itemName}` });

/** Open a modal form, which stays open if `onSubmit(data)` fails. */
export function openDialog(title, submitLabel, onSubmit, ...content) {
  const close = () => dialog.close();
  const cancelButton = h("button", { type: "button", onclick: close }, "Cancel");
  const buttons = h("div.row", h("button.primary", submitLabel), cancelButton);
  const body = renderForm(".stack", (data) => onSubmit(data).then(close), h("h2", title), content, buttons);
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, body);
  addEventListener("hashchange", close, { once: true });
  document.body.append(dialog);
  dialog.showModal();
}
