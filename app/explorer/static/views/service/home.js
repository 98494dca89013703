import { renderAliasList } from "components/aliases.js";
import {
  openDialog,
  renderCard,
  renderCheckbox,
  renderDetails,
  renderField,
  renderItemButton,
} from "components/controls.js";
import { paginate, renderEmpty, renderPagedList } from "components/states.js";
import { renderDropZone } from "components/upload-form.js";
import { getAllPages, requestJson } from "lib/api.js";
import { h } from "lib/dom.js";
import { formatCount, formatTime, getCorpusName, getModelName } from "lib/format.js";
import { getModelHref } from "lib/live-model.js";
import { refreshView } from "lib/router.js";
import { startUpload } from "views/service/upload.js";
import { renderCopyNotice } from "views/service/uploads.js";

function openRenameDialog(info) {
  const save = (data) =>
    requestJson("PATCH", `models/${info.id}`, { body: { name: data.get("name").trim() || null } }).then(refreshView);
  const input = h("input", { name: "name", value: info.name, maxlength: 100 });
  openDialog("Rename the model", "Save", save, renderField("Name", input));
}

async function openDeleteDialog(info, models) {
  const corpora = await getAllPages("corpora");
  const corpus = corpora.find(({ id }) => id === info.corpus_id);
  const otherModelCount = models.filter((model) => model.corpus_id === info.corpus_id).length - 1;
  let isModelDeleted = false;
  const submit = async (data) => {
    if (!isModelDeleted) await requestJson("DELETE", `models/${info.id}`, { query: { force: info.names.length > 0 } });
    isModelDeleted = true;
    const corpusDeletion = data.has("corpus") && requestJson("DELETE", `corpora/${corpus.id}`);
    await Promise.resolve(corpusDeletion).finally(refreshView);
  };
  const aliases = info.names.map((name) => `“${name}”`).join(", ");
  const uploadsLink = h("a.control-link", { href: "#/uploads" }, "Uploads");
  const renderCorpusChoice = () =>
    otherModelCount
      ? h("p.hint", `Its upload stays, with ${formatCount(otherModelCount, "other model")}. See `, uploadsLink, ".")
      : [
          renderCheckbox(`Also delete its upload, “${getCorpusName(corpus)}”`, { name: "corpus" }),
          renderCopyNotice(corpus, corpora),
        ];
  openDialog(
    "Delete the model?",
    "Delete",
    submit,
    h("p", `“${getModelName(info)}” and its labels will be gone for good.`),
    aliases && h("p.notice", `Programs that ask for ${aliases} will get an error.`),
    corpus && renderCorpusChoice(),
  );
}

function renderItem(info, models) {
  const name = getModelName(info);
  const kind = info.topic_map ? "Merged" : info.parent_id ? "Updated" : info.corpus_id ? "Trained" : "Imported";
  const aliases = info.names.filter((alias) => alias !== name).map((alias) => `Also “${alias}”`);
  const counts = [formatCount(info.topics, "topic"), formatCount(info.documents, "document")];
  const details = renderDetails(...counts, `${kind} ${formatTime(info.created_at)}`, ...aliases);
  const actions = [
    renderItemButton("Rename", name, () => openRenameDialog(info)),
    renderItemButton("Delete", name, () => openDeleteDialog(info, models)),
  ];
  return h("li", h("div", h("a.name", { href: getModelHref(info.id) }, name), details), h("div.row", actions));
}

export async function renderHomeView() {
  const jobsLink = h("a", { href: "#/jobs" }, "Jobs");
  const emptyContent = renderEmpty("No model yet. Drop a file above, or see under ", jobsLink, " if one is training.");
  const [models, aliases] = await Promise.all([getAllPages("models"), getAllPages("names")]);
  const list = await renderPagedList(
    "ul.item-list",
    paginate(models),
    (info) => renderItem(info, models),
    emptyContent,
  );
  const aliasList = renderAliasList(aliases.toReversed(), models);
  const hint = h("p.hint", "Reviews, tickets, survey answers or articles: one to a row.");
  const heading = h("div", h("h1", "Find the topics in your text"), hint);
  return h(
    "div.stack.medium",
    heading,
    renderDropZone("Drop a file here", startUpload),
    renderCard("Models", {}, list),
    aliasList &&
      renderCard("Names", { hint: "Names that were moved to a model. Programs can ask for them." }, aliasList),
  );
}
