// Compares a merged, updated or refitted model with its parent, and assigns an alias to it.

import { moveName, renderAliasList, suggestAlias } from "components/aliases.js";
import { renderCard, renderField, renderForm } from "components/controls.js";
import { paginate, renderEmpty, renderPagedList } from "components/states.js";
import { renderTopicLink } from "components/tags.js";
import { getAllPages, getJson, nullIfUnavailable } from "lib/api.js";
import { h } from "lib/dom.js";
import { getCorpusName, getModelName } from "lib/format.js";
import { getModelHref } from "lib/live-model.js";
import { renderRefitCard } from "views/supervision/refit.js";

const STATUS_TITLES = { new: "New", merged: "Merged", changed: "Changed", gone: "Gone", same: "The same" };

async function renderAliasCard({ info }) {
  const [models, aliases] = await Promise.all([getAllPages("models"), getAllPages("names")]);
  const submit = async (data) => moveName(data.get("name").trim(), info, await getAllPages("models"));
  const input = h("input", {
    name: "name",
    required: true,
    maxlength: 100,
    value: suggestAlias(info, models, aliases),
  });
  const names = info.names.map((name) => `“${name}”`).join(", ");
  return renderCard(
    "Put it to use",
    { hint: "Programs that ask for a model by this name will get this one from now on." },
    h(
      "div.stack",
      names && h("p.notice.success", `This model answers to ${names}.`),
      renderAliasList(
        aliases.filter((alias) => alias.model_id === info.id),
        models,
      ),
      renderForm(".row.bottom", submit, renderField("Name", input), h("button", "Move the name here")),
    ),
  );
}

/** Return a notice if `model` is an update without the documents of `parent`. */
function renderCoverageNotice({ corpus }, parent) {
  if (!corpus || !parent.corpus_id || corpus.id === parent.corpus_id || Object.keys(corpus.parts).length) return null;
  return h("p.notice", `This model's counts and trends cover only “${getCorpusName(corpus)}”.`);
}

export async function renderCompareView(model) {
  const { id, parent_id } = model.info;
  const parent = parent_id && (await getJson(`models/${parent_id}`).catch(nullIfUnavailable));
  const href = model.getHref();
  if (!parent)
    return renderEmpty("There is no earlier model to compare with. ", h("a", { href }, "See the topics"), ".");
  const { items } = await getJson(`models/${id}/compare`);
  const renderParentLink = (item) =>
    h("a", { href: getModelHref(parent.id, `/topics/${item.other_topic}`) }, item.other_label);
  const renderWords = (verb, words) => words.length > 0 && h("span", `${verb} ${words.join(", ")}`);

  // A merged topic has one pairing per parent topic.
  function renderItem(pairings) {
    const [item] = pairings;
    const predecessors = pairings.filter(
      (pairing) => pairing.other_label !== null && (pairings.length > 1 || pairing.other_label !== pairing.label),
    );
    if (item.topic === null) return h("li", renderParentLink(item));
    const topWords = model.topics[item.topic].words.map(({ word }) => word);
    const details = [
      predecessors.map((pairing) => h("span", "Was ", renderParentLink(pairing))),
      item.status !== "merged" && [renderWords("Gained", item.added_words), renderWords("Lost", item.dropped_words)],
      item.status === "new" && renderWords("About", topWords),
    ];
    return h("li", h("div", renderTopicLink(model, item.topic), h("div.details", details)));
  }

  const sections = Object.entries(STATUS_TITLES).map(async ([status, title]) => {
    const pairings = items.filter((item) => item.status === status);
    const topics = [...d3.group(pairings, (item) => item.topic ?? item).values()];
    const list = await renderPagedList("ul.item-list", paginate(topics), renderItem, null);
    return list && h("details.card", { open: status !== "same" }, h("summary", `${title} (${topics.length})`), list);
  });
  return [
    h(
      "div.toolbar",
      h("h2", "Changes since ", h("a", { href: getModelHref(parent.id) }, getModelName(parent))),
      h("a.button.primary", { href }, "See the topics"),
    ),
    renderCoverageNotice(model, parent),
    model.info.is_refit && model.isTeachable && (await renderRefitCard(model)),
    await Promise.all(sections),
    model.isEditable && (await renderAliasCard(model)),
  ];
}
