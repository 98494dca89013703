// A type-ahead over a model's topics, as an ARIA combobox.

import { h, setChildren } from "lib/dom.js";

const MAX_MATCHES = 8;

let searchCount = 0;

/** Return the topics that match `searchText`: by label first, then by parent, description or top word. */
function findTopics(topics, searchText) {
  const normalize = (text) => text.toLowerCase().replaceAll("_", " ").trim();
  const query = normalize(searchText);
  const containsQuery = (text) => query.split(/\s+/).every((term) => normalize(text).includes(term));
  const getRank = ({ label, parent, description, words }) =>
    [
      normalize(label) === query,
      normalize(label).startsWith(query),
      containsQuery(label),
      containsQuery([parent, description, ...words.map(({ word }) => word)].join(" ")),
    ].indexOf(true);
  const matches = query ? topics.filter((topic) => getRank(topic) >= 0) : [];
  return d3.sort(matches, getRank).slice(0, MAX_MATCHES);
}

/** Return a container and its input. `onSelect(topicId)` is called on Enter or a click. */
export function createTopicSearch(model, placeholder, onSelect) {
  const id = `topic-search-${++searchCount}`;
  const list = h("ul.suggestions", { id, role: "listbox", "aria-label": "Matching topics", hidden: true });
  const status = h("p.hint", { role: "status" });
  const roles = { role: "combobox", "aria-controls": id, "aria-expanded": "false", "aria-label": "Find a topic" };
  const oninput = () => showMatches(0);
  const input = h("input", { ...roles, placeholder, dir: "auto", autocomplete: "off", oninput, onkeydown });
  let [matches, activeIndex] = [[], 0];

  function renderOption(topic, index) {
    const properties = { id: `${id}-${index}`, role: "option", "aria-selected": String(index === activeIndex) };
    const parent = topic.parent && h("bdi.hint", topic.parent);
    return h("li", { ...properties, onclick: () => selectTopic(topic) }, h("bdi", topic.label), parent);
  }

  function showMatches(index) {
    matches = findTopics(model.topics, input.value);
    activeIndex = (index + matches.length) % matches.length || 0;
    setChildren(list, matches.map(renderOption)).hidden = !matches.length;
    setChildren(status, input.value.trim() && !matches.length && "No topic matches. Try a shorter word.");
    list.children[activeIndex]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-expanded", matches.length > 0);
    input.setAttribute("aria-activedescendant", list.children[activeIndex]?.id ?? "");
  }

  function clearSearch() {
    input.value = "";
    showMatches(0);
  }

  function selectTopic(topic) {
    clearSearch();
    onSelect(topic.id);
  }

  function onkeydown(event) {
    const action = {
      ArrowDown: () => showMatches(activeIndex + 1),
      ArrowUp: () => showMatches(activeIndex - 1),
      Enter: () => matches.length && selectTopic(matches[activeIndex]),
      Escape: clearSearch,
    }[event.key];
    if (!action || !input.value || event.isComposing) return;
    event.preventDefault();
    action();
  }

  return { element: h("div.topic-search", input, list, status), input, clearSearch };
}
