// The stored corpora, to train on or delete.

import { openDialog, renderDetails, renderItemButton } from "components/controls.js";
import { paginate, renderEmpty, renderPagedList } from "components/states.js";
import { getAllPages, requestJson } from "lib/api.js";
import { h } from "lib/dom.js";
import { formatCount, formatTime, getCorpusName, getFileStem, getModelName } from "lib/format.js";
import { getModelHref } from "lib/live-model.js";
import { refreshView } from "lib/router.js";
import { openRetrainDialog } from "views/service/retrain-dialog.js";

const MAX_LINKED_MODELS = 5;

/** Return a notice of the other `corpora` that share documents with `corpus`, or false if there is none. */
export function renderCopyNotice(corpus, corpora) {
  const getParts = ({ id, parts }) => [id, ...Object.keys(parts)];
  const isCopy = (other) => other.id !== corpus.id && getParts(other).some((id) => getParts(corpus).includes(id));
  const names = corpora.filter(isCopy).map((other) => `“${getCorpusName(other)}”`);
  return names.length > 0 && h("p.notice", `Copies of its documents stay in ${names.join(", ")}.`);
}

async function openDeleteDialog(corpus, corpora) {
  // Loaded now, so that the dialog lists everything that the deletion cascades to.
  const [allModels, activeJobs] = await Promise.all([
    getAllPages("models"),
    getAllPages("jobs", { status: ["queued", "running"] }),
  ]);
  const models = allModels.filter((model) => model.corpus_id === corpus.id);
  const jobCount = activeJobs.filter((job) => job.corpus_id === corpus.id).length;
  const aliases = models.flatMap((model) => model.names).map((name) => `“${name}”`);
  const query = { cascade: models.length + jobCount > 0, force: aliases.length > 0 };
  const items = models.map((model) => h("li", getModelName(model)));
  openDialog(
    "Delete the upload?",
    "Delete",
    () => requestJson("DELETE", `corpora/${corpus.id}`, { query }).then(refreshView),
    h("p", `“${getCorpusName(corpus)}”, its scores and its corrections will be gone for good.`),
    models.length > 0 && [h("p", `So will the ${formatCount(models.length, "model")} trained on it:`), h("ul", items)],
    jobCount > 0 && h("p", `${formatCount(jobCount, "unfinished job")} will be cancelled.`),
    aliases.length > 0 && h("p.notice", `Programs that ask for ${aliases.join(", ")} will get an error.`),
    renderCopyNotice(corpus, corpora),
  );
}

export async function renderUploadsView() {
  const [corpora, allModels] = await Promise.all([getAllPages("corpora"), getAllPages("models")]);
  const renderItem = (corpus) => {
    const name = getCorpusName(corpus);
    const models = allModels.filter((model) => model.corpus_id === corpus.id);
    const links = models
      .slice(0, MAX_LINKED_MODELS)
      .map((model) => h("a", { href: getModelHref(model.id) }, getModelName(model)));
    const counts = [formatCount(corpus.documents, "document"), formatTime(corpus.created_at)];
    const details = renderDetails(...counts, formatCount(models.length, "model"), ...links);
    const train = () =>
      openRetrainDialog("Train on this file", corpus, { model_name: getFileStem(corpus.filename ?? "") });
    const actions = [
      corpus.documents > 0 && renderItemButton("Train", name, train),
      renderItemButton("Delete", name, () => openDeleteDialog(corpus, corpora)),
    ];
    return h("li", h("div", h("bdi.name", name), details), h("div.row", actions));
  };
  const emptyContent = renderEmpty("No upload is stored. ", h("a", { href: "#/new" }, "Upload a file"), ".");
  const list = await renderPagedList("ul.item-list", paginate(corpora), renderItem, emptyContent);
  const heading = h("div", h("h1", "Uploads"), h("p.hint", "The files that were trained on or scored."));
  return h("div.stack.medium", heading, h("section.card", list));
}
