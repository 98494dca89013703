import { renderCard, renderDetails } from "components/controls.js";
import { renderCorrectionActions } from "components/corrections.js";
import { renderMixture } from "components/documents.js";
import { getTopicIds, renderCorrectedMark, renderTopicLabels } from "components/tags.js";
import { h } from "lib/dom.js";

const MAX_CHARACTERS = 50_000;

export async function renderDocumentView(model, { query: { id } }) {
  const [item] = id
    ? (await model.getJson("documents", { id, where: [], explain: true, max_characters: MAX_CHARACTERS })).items
    : [];
  if (!item) throw new Error("There is no such document. It may have been erased. Search for another.");
  const cells = Object.entries(item.metadata).filter(([, value]) => value !== null && value !== "");
  const formatValue = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const renderCell = ([name, value]) => [h("dt", name), h("dd", formatValue(value))];
  const prediction = ["The model's own result: ", renderTopicLabels(model, getTopicIds(item.predicted))];
  const heading = [
    h("h2", `Document ${item.id}`),
    item.corrected && renderDetails(renderCorrectedMark(item), prediction),
  ];
  return [
    h("div.toolbar", h("div", heading), h("div.row", renderCorrectionActions(model, [item]))),
    renderMixture(model, item),
    cells.length > 0 && renderCard("Other columns", {}, h("dl", cells.map(renderCell))),
  ];
}
