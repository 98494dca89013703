// The views' model interface, backed by the data embedded in a report.

export function createReportModel(data) {
  return {
    isLive: false,
    isEditable: false,
    isTeachable: false,
    createdAt: data.made_at,
    info: data.record,
    topics: data.topics,
    parents: data.parents,
    outlierCount: data.without_topic,
    documentCount: data.documents,
    filter: { where: data.filter.where, corpus: data.filter.corpus.join(", "), columns: [], columnKinds: {} },
    hasDocuments: Boolean(data.quotes),
    timeColumn: data.time_column,
    dateColumns: [],
    hasSummary: true,
    hasSegments: data.segments.length > 0,
    hasDrivers: Boolean(data.drivers),
    getHref: (path) => `#${path || "/"}`,
    getWords: async (topic, rank) => data.words[topic][rank],
    getNeighbors: async (topic, kind) => data.words[topic][kind],
    getTrends: async (by) => data.trends.find((trends) => trends.by === by),
    getSplitColumns: async () => data.segments.map((segments) => segments.by),
    getSegments: async (by) => data.segments.find((segments) => segments.by === by),
    getDrivers: async () => data.drivers,
    getSummary: async () => data.summary,
    getMap: async () => data.map,
    getTree: async () => data.tree,
    getDocuments: async (topic) => ({ items: data.quotes[topic] }),
  };
}
