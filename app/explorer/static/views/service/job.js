import { renderAction } from "components/controls.js";
import { renderAsync, renderError, renderWarnings } from "components/states.js";
import { getJson, nullIfUnavailable, readEventStream, requestJson } from "lib/api.js";
import { h, setChildren } from "lib/dom.js";
import { getModelHref } from "lib/live-model.js";
import { formatNotice } from "lib/messages.js";
import { openRetrainDialog } from "views/service/retrain-dialog.js";

const DISCONNECTED_TEXT = "The service does not answer. Check that it is running; this page keeps trying.";
// These failures recur with any options that the page offers.
const PERMANENT_ERROR_CODES = ["corpus_too_small", "vocabulary_too_small", "language_mismatch", "slice_erased"];
// A step is its display text, followed by the job stages that it covers.
const WAITING_STEP = ["Waiting to start", "queued", "waiting for a worker", "starting"];
const SAVING_STEP = ["Saving", "saving"];
const STEPS = {
  train: [
    WAITING_STEP,
    ["Reading the words", "tokenizing"],
    ["Working out their meaning", "encoding"],
    ["Grouping the documents", "counting", "graphs"],
    ["Learning the topics", "topics", "ranking"],
    ["Placing topics among words", "topic2vec"],
    ["Scoring the documents", "scoring"],
    SAVING_STEP,
  ],
  batch: [WAITING_STEP, ["Scoring the documents", "scoring"], SAVING_STEP],
  merge: [WAITING_STEP, ["Joining the topics", "merging", "recounting"], SAVING_STEP],
  refit: [
    WAITING_STEP,
    ["Learning the corrections", "reading", "topics"],
    ["Scoring the documents", "scoring"],
    SAVING_STEP,
  ],
  label: [WAITING_STEP, ["Choosing documents", "sampling"], ["Asking the language model", "labelling"]],
};

export const isActive = (job) => job.status === "queued" || job.status === "running";

export function getJobTitle(job) {
  if (job.kind === "batch") return "Scoring new data";
  if (job.kind === "label") return "Labelling with a language model";
  const verb =
    { merge: "Merging into", refit: "Refitting to" }[job.kind] ?? (job.parent_id ? "Updating to" : "Training");
  return `${verb} ${job.model_name ?? "a new model"}`;
}

/** Call `onChange(job, isConnected)` on each update until the job ends. Reconnects after a service restart. */
export async function watchJob(job, signal, onChange) {
  while (isActive(job) && !signal.aborted) {
    await readEventStream(`jobs/${job.id}/events`, signal, (latest) => onChange((job = latest), true)).catch(() =>
      onChange(job, false),
    );
    await new Promise((resolve) => setTimeout(resolve, 2000));
  }
}

function getResultHref(job) {
  if (job.kind === "batch") return getModelHref(job.result.model_id, `/data/${job.corpus_id}`);
  if (job.kind === "label") return getModelHref(job.model_id, "/topics");
  return getModelHref(job.model_id, job.parent_id ? "/compare" : "");
}

const loadResource = (collection, id) => id && getJson(`${collection}/${id}`).catch(nullIfUnavailable);

/** A job outlives its corpus and its models, so each is loaded before it is linked. */
async function renderOutcome(job) {
  const isSucceeded = job.status === "succeeded";
  const modelId = isSucceeded ? job.model_id : (job.parent_id ?? job.source_model_id);
  const [model, corpus] = await Promise.all([loadResource("models", modelId), loadResource("corpora", job.corpus_id)]);
  if (isSucceeded) {
    if (model && (corpus || job.kind !== "batch"))
      return h("a.button.primary", { href: getResultHref(job) }, "See the result");
    const uploadsLink = corpus && [
      " Its file is still under ",
      h("a.control-link", { href: "#/uploads" }, "Uploads"),
      ".",
    ];
    return h("p", `This job's ${model ? "file" : "model"} has been deleted.`, uploadsLink);
  }
  const [href, text] = model ? [getModelHref(model.id), "Back to the model"] : ["#/new", "Choose another file"];
  const hasInputs = corpus?.documents > 0 && (model || !modelId);
  const canRetrain = job.kind === "train" && hasInputs && !PERMANENT_ERROR_CODES.includes(job.error?.code);
  const retrain = () => openRetrainDialog("Train again on the same file", corpus, job);
  return h(
    "div.stack",
    job.error ? renderError({ message: formatNotice(job.error) }) : h("p", "This job was cancelled."),
    h("div.row", canRetrain && h("button.primary", { onclick: retrain }, "Train again"), h("a.button", { href }, text)),
  );
}

export async function renderJobView({ job: id, signal }) {
  const initialJob = await getJson(`jobs/${id}`);
  const steps = STEPS[initialJob.kind];
  const items = steps.map(([text]) => h("li", text));
  const progress = h("progress", { "aria-label": "Progress" });
  const [status, warningContainer] = [h("p.hint", { role: "status" }), h("div.message")];
  const cancelButton = renderAction("Cancel", () => requestJson("POST", `jobs/${id}/cancel`));
  const hint = h("p.hint", "You can leave this page. The job goes on, and is listed under Jobs.");
  const footer = h("div.stack", hint, cancelButton);
  let stepIndex = 0;

  function renderProgress(job, isConnected) {
    const stageIndex =
      job.status === "succeeded" ? steps.length : steps.findIndex((stages) => stages.includes(job.stage));
    stepIndex = stageIndex < 0 ? stepIndex : stageIndex;
    const getStepClass = (index) =>
      index < stepIndex ? "done" : index === stepIndex && isActive(job) ? "current" : "";
    items.forEach((item, index) => (item.className = getStepClass(index)));
    progress.value = job.progress;
    const text = isActive(job)
      ? `${Math.floor(100 * job.progress)}% done`
      : `The job has ${job.status.replace("cancelled", "been cancelled")}.`;
    setChildren(status, isConnected ? text : DISCONNECTED_TEXT);
    setChildren(warningContainer, renderWarnings(job.warnings, true));
    if (!isActive(job))
      setChildren(
        footer,
        renderAsync(() => renderOutcome(job)),
      );
  }

  // Redirect only if the job was still active, or had just finished, when the page opened.
  const redirectsToResult = isActive(initialJob) || Date.now() - new Date(initialJob.finished_at) < 2000;
  const onJobChange = (job, isConnected) => {
    renderProgress(job, isConnected);
    // Only the job has a labelling's warnings.
    if (job.kind === "label" && job.warnings.length) return;
    if (job.status === "succeeded" && redirectsToResult && !signal.aborted) location.replace(getResultHref(job));
  };
  onJobChange(initialJob, true);
  watchJob(initialJob, signal, onJobChange);
  const card = h("section.card.stack", progress, status, h("ol.steps", items), warningContainer, footer);
  return h("div.narrow.stack", h("h1", getJobTitle(initialJob)), card);
}
