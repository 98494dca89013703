// Routes are in the URL fragment, which is not sent to the server and also works in a saved report.

import { buildUrl } from "lib/api.js";
import { h, setChildren } from "lib/dom.js";
import { getViewState, restoreScroll } from "lib/view-state.js";

function parseLocation() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/);
  const parameters = new URLSearchParams(query);
  return { path: path || "/", query: { ...Object.fromEntries(parameters), where: parameters.getAll("where") } };
}

function buildHref(changes) {
  const { path, query } = parseLocation();
  return `#${buildUrl(path, { ...query, ...changes })}`;
}

export const navigate = (href) => location.assign(href);
export const navigateWithQuery = (changes) => navigate(buildHref(changes));
export const refreshView = () => dispatchEvent(new Event("refresh"));

/** Store a control's state in the URL without rendering the view again. */
export const updateQuery = (changes) => history.replaceState(history.state, "", buildHref(changes));

function matchRoute(routes, path) {
  for (const [pattern, view] of Object.entries(routes)) {
    const match = new RegExp(`^${pattern.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`).exec(path);
    if (match) return (request) => view({ ...request, ...match.groups });
  }
  throw new Error("There is no such page. Check the address.");
}

/** A view receives its path parameters (still URL-encoded), `query`, and a `signal` that aborts on navigation. */
export function startRouter(routes, renderFailure) {
  const main = document.querySelector("main");
  let controller, shownState;
  history.scrollRestoration = "manual"; // The browser would scroll before the view has loaded.

  async function renderView(event) {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    const { path, query } = parseLocation();
    shownState?.set("scrollTop", scrollY);
    shownState = null;
    const state = getViewState();
    main.setAttribute("aria-busy", "true");
    main.inert = true; // The previous view stays visible briefly, but must not accept input.
    const showLoading = () => signal.aborted || setChildren(main, h("p.loading", "Loading. Please wait…"));
    const loadingTimer = setTimeout(showLoading, 400);
    let content;
    try {
      content = await matchRoute(routes, path)({ path, query, signal });
    } catch (error) {
      content = renderFailure(error);
    }
    clearTimeout(loadingTimer);
    if (signal.aborted) return;
    setChildren(main, content).removeAttribute("aria-busy");
    main.inert = false;
    const heading = main.querySelector("h1");
    document.title = `${heading.textContent} · topicd`;
    shownState = state;
    restoreScroll(main, state.get("scrollTop") ?? 0, signal);
    // Move keyboard and screen reader focus to the top of the new view.
    heading.tabIndex = -1;
    (main.querySelector("[data-focus]") ?? (event && heading))?.focus({ preventScroll: true });
  }

  addEventListener("hashchange", renderView);
  addEventListener("refresh", renderView);
  renderView();
}
