import { renderAction, renderCard, renderCheckbox, renderForm } from "components/controls.js";
import { h } from "lib/dom.js";

const DOCUMENT_EXPORTS = [
  ["documents.xlsx", "Your table with each row's topics, for Excel"],
  ["documents.csv", "The same as CSV"],
  ["documents.parquet", "The same as Parquet"],
  ["doc-topics.csv", "One row for each document and topic"],
];
const MODEL_EXPORTS = [
  ["topics.csv", "Each topic's label, description, size and top words"],
  ["codebook.json", "The topics as a codebook, to edit and to train another model with"],
  ["topic-terms.csv", "Each topic's ten words"],
  ["topic-words.csv", "Each word's probability in each topic"],
  ["vectors.txt", "Topic2Vec's vectors, in word2vec's format"],
  ["model.zip", "The model, for Python or another service"],
];

export async function renderDownloadsView(model) {
  const { downloadExport, filterQuery } = model;
  const indicators = renderCheckbox("Add a 0/1 column for each topic to the table");
  const getQuery = (file) => ({
    ...(DOCUMENT_EXPORTS.some(([name]) => name === file) && filterQuery),
    indicators: file.startsWith("documents.") && indicators.control.checked,
  });
  const renderItem = ([file, description]) =>
    h(
      "li",
      h("div", h("strong", file), h("p.hint", description)),
      renderAction("Download", () => downloadExport(file, getQuery(file)), { "aria-label": `Download ${file}` }),
    );
  const columnCheckboxes = (await model.getSplitColumns()).map((name) =>
    renderCheckbox(name, { name: "by", value: name }),
  );
  const reportForm = renderForm(
    ".stack",
    (data) => downloadExport("report.html", { ...filterQuery, quotes: data.has("quotes"), by: data.getAll("by") }),
    model.hasDocuments && renderCheckbox("Quote five typical documents of each topic", { name: "quotes" }),
    columnCheckboxes.length > 0 &&
      h("details", h("summary", "Split the topics by columns"), h("div.fields", columnCheckboxes)),
    h("div", h("button.primary", "Download report.html")),
  );
  const hint =
    "One file with the summary, topics, trends, map and tree. It opens in any browser, with no service and no key.";
  return [
    renderCard("A report to send", { hint }, reportForm),
    h(
      "div.columns",
      model.hasDocuments &&
        renderCard("Documents", {}, h("ul.item-list", DOCUMENT_EXPORTS.map(renderItem)), indicators),
      renderCard(
        "Model",
        { hint: "The filter does not apply to these." },
        h("ul.item-list", MODEL_EXPORTS.map(renderItem)),
      ),
    ),
  ];
}
