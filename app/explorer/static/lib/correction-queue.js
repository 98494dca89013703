// Saves corrections in the background. The state is module-level, so saving continues after navigation.

const RETRY_DELAY_MS = 3000;

/** The latest unsaved correction of each document: `{ model, item, topics, error }`. */
const pending = new Map();
const events = new EventTarget();
let activeRun, retryTimer;

const getKey = (model, item) => JSON.stringify([model.info.id, item.corpus_id, item.id]);
const notifyListeners = () => events.dispatchEvent(new Event("change"));

/** Whether the same request may succeed later. A 401 does once the user has entered a key. */
export const isRetryable = ({ status }) => !status || status >= 500 || [401, 408, 429].includes(status);

/** Requests are sequential, so an undo cannot overtake the correction that it reverts. */
async function sendPending() {
  // A Map's iterator also visits the entries that are added during the loop.
  for (const [key, correction] of pending) {
    if (correction.error && !isRetryable(correction.error)) continue;
    try {
      await correction.model.saveCorrections([correction.item], correction.topics);
      if (pending.get(key) === correction) pending.delete(key);
      notifyListeners();
    } catch (error) {
      correction.error = error;
      notifyListeners();
      if (!isRetryable(error)) continue;
      retryTimer = setTimeout(flushCorrections, RETRY_DELAY_MS);
      break;
    }
  }
  activeRun = null;
}

/** Resolve when every correction is saved or a request has failed. */
export function flushCorrections() {
  clearTimeout(retryTimer);
  return (activeRun ??= Promise.resolve().then(sendPending));
}

/** `topics` is a list of topic ids, or null to remove the document's correction. */
export function enqueueCorrection(model, item, topics) {
  const key = getKey(model, item);
  pending.delete(key); // Moves the key to the end, which a running `sendPending` has yet to visit.
  pending.set(key, { model, item, topics });
  notifyListeners();
  flushCorrections();
}

export function discardCorrection({ model, item }) {
  pending.delete(getKey(model, item));
  notifyListeners();
}

export const listPendingCorrections = () => [...pending.values()];
export const subscribeToCorrections = (listener, signal) => events.addEventListener("change", listener, { signal });

addEventListener("beforeunload", (event) => pending.size && event.preventDefault());
