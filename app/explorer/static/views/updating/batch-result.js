// The result of scoring a new file, and the action that updates the model with it.

import { renderBars } from "charts/bars.js";
import { renderAction, renderCard } from "components/controls.js";
import { renderExcerpts } from "components/documents.js";
import { renderAsync, renderEmpty } from "components/states.js";
import { renderTopicLink } from "components/tags.js";
import { describeEmptyFindings, describeHiddenFindings } from "components/trend-findings.js";
import { getAllPages, getJson } from "lib/api.js";
import { h } from "lib/dom.js";
import { formatCount, formatPercent, getCorpusName } from "lib/format.js";
import { openUpdateDialog } from "views/updating/update-dialog.js";

const MAX_LISTED_TOPICS = 8;

function renderTrendChangeCards(model, corpus) {
  const trends = model.getTrends("corpus", { corpus: [model.corpus.id, corpus.id] });
  const renderChanges = (direction) =>
    renderAsync(async () => {
      const loaded = await trends;
      const { items, [direction]: changes } = loaded;
      const [before, after] = items;
      if (!changes.length)
        return renderEmpty(describeEmptyFindings(loaded, direction), " See below for what fits worst.");
      const rows = changes.slice(0, MAX_LISTED_TOPICS).map(({ topic, change }) => ({
        label: renderTopicLink(model, topic),
        value: Math.abs(change),
        text: `${formatPercent(before.shares[topic])} → ${formatPercent(after.shares[topic])}`,
      }));
      return [renderBars(rows), h("p.hint.readout", describeHiddenFindings(loaded, direction))];
    });
  const hint = "Share in the training data, then in this file.";
  const [rising, falling] = ["rising", "falling"].map(renderChanges);
  return h("div.columns", renderCard("Rising", { hint }, rising), renderCard("Falling", { hint }, falling));
}

async function renderOutlierSummary(model, corpus) {
  const jobs = await getAllPages("jobs", { status: "succeeded" });
  const isMatch = (job) => job.kind === "batch" && job.corpus_id === corpus.id && job.result.model_id === model.info.id;
  const job = jobs.find(isMatch);
  if (!job) return null;
  const formatShare = (count) => `${formatCount(count, "document")} (${formatPercent(count / job.result.documents)}).`;
  const headline = `No topic: ${formatShare(job.result.without_topic)} Fitting badly: ${formatShare(job.result.fits_badly)}`;
  const baseline =
    " With more of the same data, about 5% fit badly. A share that rises from file to file means new subjects.";
  return h("p", h("strong", headline), baseline);
}

export async function renderBatchResultView(model, request) {
  const corpus = await getJson(`corpora/${request.corpus}`);
  const outliers = renderAsync(() =>
    renderExcerpts(model, {
      loadPage: (pageQuery) => model.getJson("documents", { ...pageQuery, corpus: corpus.id, sort: "novelty" }),
      getDetails: (item) => [`Novelty ${item.novelty.toFixed(2)}`],
      emptyText: "Its documents have been erased. Add another file.",
    }),
  );
  const hint = "The documents least like anything that the model knows. New subjects show here first.";
  const downloadResults = () => model.downloadExport("documents.xlsx", model.filterQuery);
  return [
    h(
      "div.toolbar",
      h("div", h("h2", getCorpusName(corpus)), h("p.hint", formatCount(corpus.documents, "document"))),
      h(
        "div.row",
        h("a.button", { href: model.getHref("") }, "Summary of this file"),
        model.isTeachable &&
          h("a.button", { href: model.getHref("/review", { corpus: corpus.id }) }, "Review this file"),
        renderAction("Download with topics", downloadResults),
        h("button.primary", { onclick: () => openUpdateDialog(model, corpus) }, "Update the model"),
      ),
    ),
    renderAsync(() => renderOutlierSummary(model, corpus)),
    model.corpus?.documents > 0 && corpus.id !== model.corpus.id && renderTrendChangeCards(model, corpus),
    renderCard("Fits worst", { hint }, outliers),
  ];
}
