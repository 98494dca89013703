// The state of a review: the documents that are next, and the decisions that can be undone.

import { enqueueCorrection } from "lib/correction-queue.js";

const PAGE_QUERY = { sort: "uncertainty", corrected: false, limit: 50, max_characters: 5000 };
const MIN_PREFETCHED = 20;

/** Return a session with its first documents loaded. `onLoad()` is called after each later request for documents. */
export async function startReviewSession(model, corpus, onLoad) {
  const [upcoming, history] = [[], []];
  let [page, isLoading, loadError] = [null, false, null];

  async function loadDocuments() {
    page = await model.getJson("documents", { ...PAGE_QUERY, corpus, after: page?.next });
    upcoming.push(...page.items);
    return page.total;
  }

  async function prefetchDocuments() {
    if (isLoading || !page.next || upcoming.length >= MIN_PREFETCHED) return;
    [isLoading, loadError] = [true, null];
    await loadDocuments().catch((error) => (loadError = error));
    isLoading = false;
    onLoad();
  }

  const [uncorrectedCount, correctedPage] = await Promise.all([
    loadDocuments(),
    model.getJson("documents", { corpus, corrected: true, limit: 1, max_characters: 0 }),
  ]);
  return {
    history,
    uncorrectedCount,
    previouslyCorrectedCount: correctedPage.total,
    prefetchDocuments,
    getState: () => ({ item: upcoming[0], isExhausted: !page.next, loadError }),
    /** Record `topics` for the current document, or skip it if `topics` is null. */
    decide(topics) {
      const item = upcoming.shift();
      history.push({ item, topics });
      if (topics) enqueueCorrection(model, item, topics);
      prefetchDocuments();
    },
    undo() {
      const { item, topics } = history.pop();
      upcoming.unshift(item);
      if (topics) enqueueCorrection(model, item, null);
    },
  };
}
