// The views' model interface, backed by the API. report-model.js implements it from a report's embedded data.

import { buildUrl, downloadFile, getJson, nullIfUnavailable, requestJson } from "lib/api.js";

const MAX_CATEGORIES = 50;

export const getModelHref = (id, path = "", query = {}) => `#${buildUrl(`/models/${id}${path}`, query)}`;

const loadCorpus = (id) => id && getJson(`corpora/${id}`).catch(nullIfUnavailable);

/** The model's counts, documents, trends and links are restricted to the clauses `where` and the corpus `corpusId`. */
export async function loadLiveModel(reference, { where = [], corpus: corpusId } = {}) {
  const info = await getJson(`models/${reference}`);
  const filterQuery = { where, corpus: corpusId && corpusId !== info.corpus_id ? corpusId : null };
  // Request by id, so that reassigning an alias cannot mix two models in one view.
  const getForModel = (path, query) => getJson(path, { model: info.id, ...query });
  const getFiltered = (path, query) => getForModel(path, { ...filterQuery, ...query });
  const getItems = async (path, query) => (await getForModel(path, query)).items;
  let filterError = null;
  // The model also loads with an invalid filter, so that the filter bar can remove it.
  const loadUnfilteredTopics = (error) => {
    if (![404, 409, 422].includes(error.status)) throw error;
    filterError = error;
    return getForModel("topics", { include_hidden: true });
  };
  const [topicPage, corpus, scoredCorpus] = await Promise.all([
    getFiltered("topics", { include_hidden: true }).catch(loadUnfilteredTopics),
    loadCorpus(info.corpus_id),
    loadCorpus(filterQuery.corpus),
  ]);
  const viewedCorpus = filterQuery.corpus ? scoredCorpus : corpus;
  const hasDocuments = viewedCorpus?.documents > 0;
  // A parent's counts cover its listed topics, so they must be requested without the hidden ones.
  const hasHiddenChild = topicPage.items.some((topic) => topic.hidden && topic.parent);
  const { parents } = hasHiddenChild && !filterError ? await getFiltered("topics") : topicPage;
  const { columns = [], column_kinds: columnKinds = {}, id_column, text_column, time_column } = viewedCorpus || {};
  const filterColumns = hasDocuments ? columns.filter((name) => ![id_column, text_column].flat().includes(name)) : [];
  const isDateColumn = (name) => columnKinds[name]?.kind === "date";
  return {
    isLive: true,
    // A model's corpus is unavailable only to a read key.
    isEditable: Boolean(corpus || !info.corpus_id),
    // Whether it can learn from corrections and new topics.
    isTeachable: corpus?.documents > 0,
    info,
    topics: topicPage.items,
    parents,
    outlierCount: topicPage.without_topic,
    documentCount: topicPage.documents,
    // The training corpus, and the one that the filter selects.
    corpus,
    viewedCorpus,
    filter: { ...filterQuery, columns, columnKinds },
    filterQuery,
    filterError,
    filterColumns,
    hasDocuments,
    timeColumn: hasDocuments ? time_column : null,
    dateColumns: hasDocuments ? [...new Set([time_column, ...filterColumns.filter(isDateColumn)])].filter(Boolean) : [],
    hasSummary: hasDocuments,
    hasSegments: filterColumns.some((name) => !isDateColumn(name)),
    hasDrivers: filterColumns.some((name) => !isDateColumn(name)),
    getHref: (path, query) => getModelHref(info.id, path, { ...filterQuery, ...query }),
    /** Request a route that accepts `model`, `where` and `corpus`. */
    getJson: getFiltered,
    editTopic: (topic, body) => requestJson("PATCH", `topics/${topic}`, { query: { model: info.id }, body }),
    /** Set the topic ids of `items`, which are documents of one corpus. Null `topics` remove their corrections. */
    saveCorrections: (items, topics) =>
      requestJson("POST", "documents/corrections", {
        query: { model: info.id, corpus: items[0].corpus_id },
        body: { corrections: items.map(({ id }) => ({ id, topics })) },
      }),
    getWords: (topic, rank) => getItems(`topics/${topic}/words`, { rank, n: 25 }),
    getNeighbors: (topic, kind) => getItems(`topics/${topic}/neighbors`, { kind, n: 12 }),
    getTrends: (by, query) => getFiltered("topics/trends", { by, categories: MAX_CATEGORIES, ...query }),
    /** Return the names of the columns that divide the documents into groups, which excludes ids and free text. */
    getSplitColumns: async () =>
      hasDocuments ? (await getFiltered("topics/splits")).items.map(({ name }) => name) : [],
    getSegments: (by) => getFiltered("topics/segments", { by }),
    getDrivers: (target) => getFiltered("topics/drivers", { target }),
    getSummary: (query) => getJson(`models/${info.id}/summary`, { ...filterQuery, ...query }),
    downloadExport: (filename, query) => downloadFile(`models/${info.id}/exports/${filename}`, query),
    getMap: (rank) => getItems("topics/map", { rank }),
    getDocumentMap: (by) => getFiltered("document-map", { by }),
    getRegionDocuments: (region, query) => getFiltered("document-map/documents", { region, ...query }),
    getTree: () => getItems("topics/tree"),
    getDocuments: (topic, query) => getFiltered(`topics/${topic}/documents`, query),
  };
}
