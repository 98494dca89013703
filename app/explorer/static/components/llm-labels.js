// Labels from the service's language model.

import { openDialog, renderAction } from "components/controls.js";
import { submitJob } from "components/model-fields.js";
import { getJson, nullIfUnavailable, requestJson } from "lib/api.js";
import { h, setChildren } from "lib/dom.js";
import { refreshView } from "lib/router.js";

function openLabelingDialog(model, path, { model: name, host }) {
  const sent = model.hasDocuments ? "top words, and excerpts of a few of its documents," : "top words";
  const notice = h("p", `Each topic's ${sent} will be sent to ${name} at ${host}.`);
  const hint = h("p.hint", "Labels and descriptions that you wrote stay as they are.");
  openDialog("Label with a language model", "Send and label", () => submitJob(path), notice, hint);
}

/** Return a container with a button to label if the service has a language model, and one to remove its labels. */
export function renderLlmActions(model) {
  const container = h("div.row", { "aria-busy": "true" });
  const path = `models/${model.info.id}/labelings`;
  const renderButtons = (languageModel) => [
    languageModel?.model &&
      h("button", { onclick: () => openLabelingDialog(model, path, languageModel) }, "Label with a language model"),
    languageModel &&
      model.topics.some((topic) => topic.llm) &&
      renderAction("Restore automatic labels", () => requestJson("DELETE", path).then(refreshView)),
  ];
  getJson("language-model")
    .catch(nullIfUnavailable)
    .then((languageModel) => setChildren(container, renderButtons(languageModel)))
    .finally(() => container.removeAttribute("aria-busy"));
  return container;
}
