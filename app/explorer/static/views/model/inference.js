import { renderField } from "components/controls.js";
import { renderMixture } from "components/documents.js";
import { renderAsync, renderEmpty } from "components/states.js";
import { requestJson } from "lib/api.js";
import { h } from "lib/dom.js";
import { getViewState } from "lib/view-state.js";

const DEBOUNCE_MS = 250;

export function renderInferenceView(model) {
  const state = getViewState();
  let timer;
  const oninput = () => {
    state.set("text", input.value);
    clearTimeout(timer);
    timer = setTimeout(result.reload, DEBOUNCE_MS);
  };
  const input = h("textarea", { rows: 5, dir: "auto", "data-focus": true, oninput }, state.get("text"));
  const result = renderAsync(async () => {
    const text = input.value;
    if (!text.trim()) return renderEmpty("Type or paste a text, and its topics appear here.");
    const body = { model: model.info.id, documents: [text], explain: true };
    const [inference] = (await requestJson("POST", "documents/infer", { body })).results;
    if (inference.topic === null && !inference.known_words)
      return renderEmpty("No topic: the model knows none of these words. Write more, or use its documents' words.");
    return renderMixture(model, { ...inference, text });
  });
  return [renderField("Your text", input, "It is not stored. The first answer can take some seconds."), result];
}
