// The review's save status, the refit that follows it, and what the refit changed.

import { openDialog, renderCard } from "components/controls.js";
import { renderNameField, submitJob } from "components/model-fields.js";
import { paginate, renderError, renderPagedList } from "components/states.js";
import { renderTopicLink } from "components/tags.js";
import { getJson, nullIfUnavailable } from "lib/api.js";
import {
  discardCorrection,
  enqueueCorrection,
  flushCorrections,
  isRetryable,
  listPendingCorrections,
  subscribeToCorrections,
} from "lib/correction-queue.js";
import { h, setChildren } from "lib/dom.js";
import { formatCount, formatNumber, getGivenName } from "lib/format.js";

const CHANGES_PAGE_SIZE = 8;

/** Return a short `status`, and `errors` with a notice for each failure. Both update until `signal` aborts. */
export function renderSaveState(signal) {
  const [status, errors] = [h("span"), h("div.stack")];
  let shownFailures = [];

  function renderFailure(correction) {
    const { model, item, topics, error } = correction;
    if (isRetryable(error)) {
      const message = `Your decisions are kept in this tab, and saving is retried. ${error.message}`;
      return renderError({ message }, h("button", { onclick: flushCorrections }, "Retry now"));
    }
    const retryButton = h("button", { onclick: () => enqueueCorrection(model, item, topics) }, "Try again");
    const discardButton = h("button", { onclick: () => discardCorrection(correction) }, "Discard");
    const message = `Document ${item.id} was not saved. ${error.message}`;
    return renderError({ message }, h("div.row", retryButton, discardButton));
  }

  function updateState() {
    const pending = listPendingCorrections();
    setChildren(status, pending.length ? `${formatCount(pending.length, "decision")} not saved yet` : "All saved");
    const failures = pending.filter(({ error }) => error);
    // Rendering an unchanged alert again would repeat its announcement.
    if (failures.length === shownFailures.length && failures.every((each) => shownFailures.includes(each))) return;
    shownFailures = failures;
    setChildren(errors, failures.map(renderFailure));
  }

  updateState();
  subscribeToCorrections(updateState, signal);
  return { status, errors };
}

export function openRefitDialog(model) {
  const submit = async (data) => {
    await flushCorrections();
    const unsavedCount = listPendingCorrections().length;
    if (unsavedCount) throw new Error(`${formatCount(unsavedCount, "decision")} could not be saved. Save them first.`);
    await submitJob(`models/${model.info.id}/refits`, { body: { name: data.get("name").trim() || null } });
  };
  const hint = "This makes a new model that has learned the corrections. Topics keep their numbers and labels.";
  openDialog("Refit the model", "Refit", submit, h("p.hint", hint), renderNameField(getGivenName(model.info)));
}

/** Return null if the refit's job is unavailable. */
export async function renderRefitCard(model) {
  const job = model.info.job_id && (await getJson(`jobs/${model.info.job_id}`).catch(nullIfUnavailable));
  if (!job) return null;
  const { changed_documents, changes, corrections, corrections_predicted, corrections_predicted_before } = job.result;
  const renderChange = ({ topic, gained, lost }) => {
    const counts = h("span.numeric", `${formatNumber(gained)} gained, ${formatNumber(lost)} lost`);
    return h("li", renderTopicLink(model, topic), counts);
  };
  const hint = `It agrees with ${formatNumber(corrections_predicted)} of the ${formatCount(corrections, "reviewed document")}, and the earlier model with ${formatNumber(corrections_predicted_before)}. It was trained on them, so this is not a measure of its accuracy.`;
  const control = h("a.button", { href: model.getHref("/review") }, "Review this model");
  const list = await renderPagedList("ul.item-list", paginate(changes, CHANGES_PAGE_SIZE), renderChange, null);
  return renderCard(
    `The refit changed the main topic of ${formatCount(changed_documents, "document")}`,
    { hint, control },
    list,
  );
}
