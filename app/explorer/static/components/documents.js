// Documents with highlighted words.

import { renderBars } from "charts/bars.js";
import { renderCard, renderDetails } from "components/controls.js";
import { createDocumentSelection } from "components/corrections.js";
import { renderEmpty, renderPagedList } from "components/states.js";
import { getTopicIds, renderCorrectedMark, renderTaggedText, renderTags, renderTopicLink } from "components/tags.js";
import { h } from "lib/dom.js";
import { formatPercent, getHue } from "lib/format.js";

const MAX_COLOURS = 4;
const MIN_COLOURED_SHARE = 0.05;

const EXCERPT_QUERY = { max_characters: 600, limit: 10 };

/** `getMark(word, sourceText)` returns the properties of a <mark>, or a falsy value. Offsets count code points. */
export function renderMarkedText({ text, words = [], truncated }, getMark) {
  const characters = [...text];
  const segments = [];
  let offset = 0;
  for (const word of words) {
    const sourceText = characters.slice(word.start, word.end).join("");
    const properties = word.start >= offset && getMark?.(word, sourceText);
    if (!properties) continue;
    segments.push(characters.slice(offset, word.start).join(""), h("mark", properties, sourceText));
    offset = word.end;
  }
  return h("p.text", { dir: "auto" }, segments, characters.slice(offset).join(""), truncated && "…");
}

/** Return a paged list of excerpts. `loadPage(query)` requests one page of documents. */
export async function renderExcerpts(model, { loadPage, getDetails, getMark, emptyText }) {
  const selection = model.isEditable ? createDocumentSelection(model) : null;
  function renderItem(item) {
    const href = model.getHref("/document", { id: item.id, corpus: item.corpus_id });
    const hasId = item.id != null; // False in a report.
    const link = h("a", { href }, `Document ${item.id}`);
    const checkbox = selection?.renderDocumentCheckbox(item);
    const heading =
      hasId && renderDetails(checkbox, link, ...getDetails(item), renderTags(model, item), renderCorrectedMark(item));
    return h("li", heading, renderMarkedText(item, getMark));
  }
  const loadExcerpts = (after) => loadPage({ ...EXCERPT_QUERY, after });
  return [await renderPagedList("ol.excerpts", loadExcerpts, renderItem, renderEmpty(emptyText)), selection?.toolbar];
}

/** Return the excerpts of `topic`'s documents that `listQuery` selects, with its top words marked. */
export async function renderTopicExcerpts(model, topic, listQuery) {
  const topWords = await model.getWords(topic.id, "distinctive");
  const topTokens = new Set(topWords.flatMap(({ word }) => word.toLowerCase().split(" ")));
  const getMark = (word, sourceText) =>
    word.topic === topic.id && (topTokens.has(word.word) || topTokens.has(sourceText.toLowerCase())) && {};
  return renderExcerpts(model, {
    loadPage: (pageQuery) => model.getDocuments(topic.id, { ...pageQuery, ...listQuery, explain: true }),
    getDetails: (item) => [`${formatPercent(item.theta[topic.id])} this topic`],
    getMark,
    emptyText: model.filter.where.length
      ? "The filter leaves no document of this topic."
      : "No document is mainly about this topic. It may be one to merge or hide.",
  });
}

/** Return the URL of a topic's documents that match the clauses `where`, or null in a report. */
export const getDocumentsHref = (model, { topic, match, where = model.filter.where }) =>
  model.isLive ? model.getHref(`/topics/${topic}/documents`, { where, match: match === "any" ? match : null }) : null;

export function renderDocumentsLink(model, selection) {
  const href = getDocumentsHref(model, selection);
  return href && h("a", { href }, "Read the documents");
}

function renderOutlier(item) {
  const reason = item.corrected ? "It was corrected to have no topic." : "No topic fits this text.";
  const hint = `${reason} Its novelty is ${item.novelty.toFixed(2)}.`;
  return renderCard("No topic", { hint }, renderMarkedText(item));
}

/** Return a text with its topics' spans, beside its θ. */
export function renderMixture(model, item) {
  if (!item.topics.length) return renderOutlier(item);
  const tagged = getTopicIds(item.topics);
  const topTopics = [...item.theta.keys()].sort((a, b) => item.theta[b] - item.theta[a]).slice(0, 8);
  const largest = topTopics.slice(0, MAX_COLOURS).filter((id) => item.theta[id] >= MIN_COLOURED_SHARE);
  const coloured = [...new Set([...tagged, ...largest])];
  const getTopicHue = (id) => (coloured.includes(id) ? getHue(coloured.indexOf(id)) : null);
  const buildRow = (id, value, text) => {
    return { label: renderTopicLink(model, id), value, text, hue: getTopicHue(id), isMuted: !coloured.includes(id) };
  };
  const scoreRows = item.topics.map(({ topic, score }) => buildRow(topic, score, score.toFixed(2)));
  const thetaRows = topTopics.map((id) => buildRow(id, item.theta[id], formatPercent(item.theta[id])));
  const getMark = ({ topic }) =>
    coloured.includes(topic) && { "--hue": getTopicHue(topic), title: model.topics[topic].label };
  const words = h("details.words", h("summary", "The topic of each word"), renderMarkedText(item, getMark));
  const textHint = "Each passage has the colour and the label of its topic.";
  const scoreHint = item.corrected ? "As corrected." : "What the text is about, with a score from 0 to 1.";
  const noveltyHint = `The model fits ${Math.round(100 * item.novelty)}% of texts like its training documents better than this text.`;
  return h(
    "div.columns",
    renderCard("Text", { hint: textHint }, renderTaggedText(item, getTopicHue), words),
    h(
      "div.stack",
      renderCard("Topics", { hint: scoreHint }, renderBars(scoreRows, 1)),
      renderCard("Mixture of topics (θ)", { hint: noveltyHint }, renderBars(thetaRows, 1)),
    ),
  );
}
