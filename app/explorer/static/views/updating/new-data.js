import { renderCard } from "components/controls.js";
import { paginate, renderPagedList } from "components/states.js";
import { renderUploadForm } from "components/upload-form.js";
import { getJson } from "lib/api.js";
import { h } from "lib/dom.js";
import { formatCount, formatTime, getCorpusName } from "lib/format.js";

export async function renderNewDataView(model, { signal }) {
  const { id, scored_corpora } = model.info;
  const getIdPage = paginate(scored_corpora.toReversed(), 10);
  const loadPage = async (after) => {
    const { items, next } = getIdPage(after);
    return { items: await Promise.all(items.map((corpus) => getJson(`corpora/${corpus}`))), next };
  };
  const renderItem = (corpus) =>
    h(
      "li",
      h("a.name", { href: model.getHref(`/data/${corpus.id}`) }, getCorpusName(corpus)),
      h("span.hint", `${formatCount(corpus.documents, "document")}, ${formatTime(corpus.created_at)}`),
    );
  const batchList = await renderPagedList("ul.item-list", loadPage, renderItem, null);
  const renderFields = () =>
    h("div.row", h("button.primary", "Score this file"), h("span.hint", "The model does not change."));
  const introduction =
    "Score a new file with these topics. You will see what is rising and what fits worst, and can then update the model.";
  return [
    h("p", introduction),
    renderUploadForm({ title: "Drop the new file here", model: id, signal, path: "documents/batches", renderFields }),
    batchList && renderCard("Scored before", {}, batchList),
  ];
}
