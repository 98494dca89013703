// What Back restores: a state for each history entry. It is kept in memory, since it may contain the user's text.

const statesByEntryId = new Map();

/** Return the current history entry's state, a Map that the view may modify. */
export function getViewState() {
  if (!statesByEntryId.has(history.state?.entryId)) {
    const entryId = `${performance.timeOrigin}-${statesByEntryId.size}`;
    history.replaceState({ ...history.state, entryId }, "");
    statesByEntryId.set(entryId, new Map());
  }
  return statesByEntryId.get(history.state.entryId);
}

/** Scroll to `top` as parts of `container` load, until none is busy, the user interacts or `signal` aborts. */
export function restoreScroll(container, top, signal) {
  const observer = new MutationObserver(applyScroll);
  const stopObserving = () => observer.disconnect();
  function applyScroll() {
    scrollTo(0, top);
    if (!container.querySelector("[aria-busy]")) stopObserving();
  }
  if (top > 0) observer.observe(container, { subtree: true, childList: true, attributeFilter: ["aria-busy"] });
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, stopObserving, { signal, once: true });
  signal.addEventListener("abort", stopObserving);
  applyScroll();
}
