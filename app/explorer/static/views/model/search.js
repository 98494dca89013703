import { renderForm } from "components/controls.js";
import { renderExcerpts } from "components/documents.js";
import { renderAsync, renderEmpty } from "components/states.js";
import { h } from "lib/dom.js";
import { updateQuery } from "lib/router.js";

export function renderSearchView(model, { query }) {
  const labels = { "aria-label": "What to look for", placeholder: "Describe what you are looking for" };
  const input = h("input.wide", { type: "search", value: query.q, "data-focus": true, ...labels });

  async function renderResults() {
    const q = input.value.trim();
    updateQuery({ q });
    if (!q) return renderEmpty("Type a few words or a sentence. Documents are found by their words and by meaning.");
    const queryWords = new Set(q.toLowerCase().split(/[\s\p{P}]+/u));
    return renderExcerpts(model, {
      loadPage: (pageQuery) => model.getJson("documents/search", { ...pageQuery, explain: true, q }),
      getDetails: (item) => [`Match ${item.score.toFixed(2)}`],
      getMark: (_, sourceText) => queryWords.has(sourceText.toLowerCase()) && {},
      emptyText: "No document has these words. Try other words.",
    });
  }

  const results = renderAsync(renderResults, "Searching. The first search can take some seconds…");
  return [renderForm(".row", results.reload, input, h("button.primary", "Search")), h("section.card", results)];
}
