// Loading, empty and error states. Each tells the user what to do next.

import { h, setChildren } from "lib/dom.js";
import { formatCount } from "lib/format.js";
import { formatNotice, READ_OPTIONS_TITLE } from "lib/messages.js";
import { refreshView } from "lib/router.js";
import { getViewState } from "lib/view-state.js";

// A phrase of a message, and the link to the page that has that control.
const CONTROL_LINKS = [
  [`“${READ_OPTIONS_TITLE}”`, "#/new", "Upload the file again"],
  ["“Text column”", "#/new", "Upload the file again"],
  ["under “Uploads”", "#/uploads", "Go to Uploads"],
  ["needs a key", "#/key", "Enter a key"],
  ["needs a full key", "#/key", "Enter a key"],
];

/** Return `message`, with a link to the control that it names. CSS hides the link within an upload form. */
function renderMessage(message) {
  const [, href, text] = CONTROL_LINKS.find(([phrase]) => message.includes(phrase)) ?? [];
  return [message, href && [" ", h("a.control-link", { href }, text)]];
}

export const renderEmpty = (...text) => h("p.empty", text);
export const renderError = (error, ...actions) =>
  h("div.notice.error", { role: "alert" }, h("p", renderMessage(error.message)), actions);

export const renderErrorPage = (error) =>
  h(
    "section.narrow.stack",
    h("h1", "This page cannot be shown"),
    renderError(error),
    h("div.row", h("button", { onclick: refreshView }, "Try again"), h("a.button", { href: "#/" }, "Go to the start")),
  );

export function renderWarnings(warnings, open = false) {
  if (!warnings?.length) return null;
  const items = warnings.map((warning) => h("li", renderMessage(formatNotice(warning))));
  const summary = h("summary", `${formatCount(warnings.length, "thing")} to check`);
  return h("details.notice", { open }, summary, h("ul", items));
}

/** Return a container for the result of `load()`. Its `reload()` calls `load` again; stale results are discarded. */
export function renderAsync(load, loadingText = "Loading…") {
  const container = h("div");
  let latestRequestId = 0;
  container.reload = async () => {
    const requestId = ++latestRequestId;
    container.setAttribute("aria-busy", "true");
    if (!container.firstChild) setChildren(container, h("p.loading", loadingText));
    const retryButton = h("button", { type: "button", onclick: container.reload }, "Try again");
    const content = await load().catch((error) => renderError(error, retryButton));
    if (requestId === latestRequestId) setChildren(container, content).removeAttribute("aria-busy");
  };
  container.reload();
  return container;
}

/** Return a hidden placeholder that the element from `load()` replaces, if any. The view renders without waiting. */
export function renderDeferred(load) {
  const placeholder = h("div", { hidden: true, "aria-busy": "true" });
  load()
    .catch((error) => renderError(error))
    .then((element) => (element ? placeholder.replaceWith(element) : placeholder.remove()));
  return placeholder;
}

/** Return a list with a "Show more" button. `loadPage(after)` returns `{ items, next }`, and `renderItem` <li>s. */
export async function renderPagedList(selector, loadPage, renderItem, emptyContent) {
  // Back restores the number of pages. The URL is in the key, since it determines the list's items.
  const [state, stateKey] = [getViewState(), `${selector} ${location.hash}`];
  let page = await loadPage();
  if (!page.items.length) return emptyContent;
  const list = h(selector, page.items.map(renderItem));
  let pageCount = 1;
  for (; page.next && pageCount < state.get(stateKey); pageCount++) {
    page = await loadPage(page.next);
    list.append(...page.items.flatMap(renderItem).filter(Boolean));
  }
  const footer = h("div.pagination");
  const moreButton = h("button", { type: "button", onclick: loadNextPage }, "Show more");

  async function loadNextPage() {
    moreButton.disabled = true;
    try {
      page = await loadPage(page.next);
      const newItems = page.items.flatMap(renderItem).filter(Boolean);
      list.append(...newItems);
      state.set(stateKey, ++pageCount);
      const firstLink = newItems.map((item) => item.querySelector("a")).find(Boolean);
      firstLink?.focus({ preventScroll: true });
      setChildren(footer, page.next && moreButton);
    } catch (error) {
      setChildren(footer, renderError(error), moreButton);
    }
    moreButton.disabled = false;
  }

  return [list, setChildren(footer, page.next && moreButton)];
}

/** Return a `loadPage` function over an array. */
export function paginate(items, pageSize = 30) {
  return (offset = 0) => ({
    items: items.slice(offset, offset + pageSize),
    next: offset + pageSize < items.length && offset + pageSize,
  });
}
