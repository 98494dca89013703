import { openDialog, renderCheckbox } from "components/controls.js";
import { renderNameField, submitJob } from "components/model-fields.js";
import { h, setChildren } from "lib/dom.js";
import { formatCount, getCorpusName, getGivenName } from "lib/format.js";

const UPDATE_HINT =
  "This makes a new model. Topics keep their numbers and labels, and new subjects get new topics. The present model stays.";

/** The API keeps only a whole corpus, and only once. */
function canKeepDocuments({ corpus: earlier, info }, corpus) {
  const isIncluded = corpus.id === earlier?.id || corpus.id in (earlier?.parts ?? {});
  return earlier?.documents > 0 && !info.slice && !isIncluded && !Object.keys(corpus.parts).length;
}

export function openUpdateDialog(model, corpus) {
  const submit = (data) => {
    const query = { base_model: model.info.id, name: data.get("name").trim(), keep_documents: data.get("keep") };
    return submitJob(`corpora/${corpus.id}/models`, { query });
  };
  const coverage = h("p.hint", { role: "status" });
  const showCoverage = (isKept) => {
    const file = `“${getCorpusName(corpus)}”`;
    const earlier = isKept && `the ${formatCount(model.corpus.documents, "earlier document")} and`;
    setChildren(coverage, `Its counts and trends will cover ${earlier || "only"} ${file}.`);
  };
  const canKeep = canKeepDocuments(model, corpus);
  const properties = {
    name: "keep",
    value: "true",
    checked: true,
    onchange: (event) => showCoverage(event.target.checked),
  };
  showCoverage(canKeep);
  const choice = h("div", canKeep && renderCheckbox("Keep the earlier documents", properties), coverage);
  openDialog(
    "Update the model",
    "Update",
    submit,
    h("p.hint", UPDATE_HINT),
    choice,
    renderNameField(getGivenName(model.info)),
  );
}
