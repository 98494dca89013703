// File selection, with a preview of how the service parses the file before anything is stored.

import { renderCard, renderField, renderForm, renderSelect, setChoices } from "components/controls.js";
import { renderKeyForm } from "components/key-form.js";
import { navigateToJob } from "components/model-fields.js";
import { renderError, renderWarnings } from "components/states.js";
import { isAuthError, uploadFile } from "lib/api.js";
import { h, setChildren } from "lib/dom.js";
import { formatCount, formatNumber } from "lib/format.js";
import { formatNotice, READ_OPTIONS_TITLE } from "lib/messages.js";

const FILE_ERROR_STATUSES = [413, 422];
const AUTOMATIC = ["", "Automatic"];
const READ_OPTIONS = {
  encoding: [
    "Encoding",
    ["", "UTF-8"],
    ["cp1252", "Western (Windows-1252)"],
    ["cp1250", "Central European"],
    ["cp1251", "Cyrillic"],
    ["gb18030", "Simplified Chinese"],
    ["big5", "Traditional Chinese"],
    ["cp932", "Japanese"],
    ["cp949", "Korean"],
    ["utf-16", "UTF-16"],
  ],
  encoding_errors: ["Invalid bytes", ["", "Reject the file"], ["replace", "Replace them"]],
  delimiter: [
    "Between fields",
    AUTOMATIC,
    ["comma", "Comma"],
    ["semicolon", "Semicolon"],
    ["tab", "Tab"],
    ["pipe", "Bar"],
    ["none", "One column"],
  ],
  header: ["First row", AUTOMATIC, ["true", "Names the columns"], ["false", "Is a record"]],
  date_order: ["Dates", AUTOMATIC, ["dmy", "Day first"], ["mdy", "Month first"]],
  decimal: ["Decimal mark", AUTOMATIC, ["point", "Point"], ["comma", "Comma"]],
};

export function renderDropZone(title, onFile) {
  const errorContainer = h("div.message");
  const acceptFiles = (files) => {
    const message = `${files.length} files were dropped. Drop one file, or one zip that contains them all.`;
    setChildren(errorContainer, files.length > 1 && renderError({ message }));
    if (files.length === 1) onFile(files[0]);
  };
  const onchange = ({ target }) => {
    acceptFiles(target.files);
    target.value = ""; // Otherwise selecting the same file again, after fixing it, fires no event.
  };
  const zone = h(
    "label.drop-zone",
    {
      ondragover: () => zone.classList.add("drag-over"),
      ondragleave: () => zone.classList.remove("drag-over"),
      ondrop: (event) => {
        zone.classList.remove("drag-over");
        acceptFiles(event.dataTransfer.files);
      },
    },
    h("input.visually-hidden", { type: "file", onchange }),
    h("strong", title),
    h("span.hint", "Excel, CSV, JSON, Parquet, text, or a zip of documents"),
    h("span.button", "Choose a file"),
  );
  return [zone, errorContainer];
}

function renderPreviewTable({ columns, rows, text_column }) {
  const isText = (index) => [text_column].flat().includes(columns[index]);
  const columnIndices = [...columns.keys()].sort((a, b) => isText(b) - isText(a)).slice(0, 40);
  const renderCell = (tag, index, text) => h(isText(index) ? `${tag}.selected` : tag, h("div", { dir: "auto" }, text));
  const renderCells = (tag, row) => columnIndices.map((index) => renderCell(tag, index, row[index]));
  const bodyRows = rows.map((row) => h("tr", renderCells("td", row)));
  const table = h("table", h("thead", h("tr", renderCells("th", columns))), h("tbody", bodyRows));
  return h("div.preview", { tabindex: 0, role: "region", "aria-label": "First documents" }, table);
}

function renderReadOptions(idSelect, onchange) {
  const choices = Object.entries(READ_OPTIONS).map(([name, [label, ...pairs]]) =>
    renderField(label, renderSelect({ name }, pairs)),
  );
  const sheet = renderField("Sheet", h("input", { name: "sheet", placeholder: "Automatic" }));
  return h(
    "details",
    { onchange },
    h("summary", READ_OPTIONS_TITLE),
    h("div.fields", choices, sheet, renderField("Id column", idSelect)),
  );
}

/**
 * Return a drop zone, a preview, and a form that uploads the file to `path` as a job.
 * `renderFields(file)` returns the form's content, and `buildQuery(data)` its query parameters.
 * Of these, `codebook` is sent as a form field, since it may exceed the length limit of a URL.
 * `onPreview(preview)` is called whenever the file has been parsed.
 */
export function renderUploadForm(options) {
  const { title, initialFile, model, signal, path, renderFields, buildQuery = () => ({}), onPreview } = options;
  const steps = h("div.stack.upload-steps");
  const [zone, dropError] = renderDropZone(title, selectFile);
  let previewController;

  function sendFile(target, file, { codebook, ...query }, status, abortSignal) {
    const onProgress = (fraction) =>
      setChildren(status, fraction < 1 ? `Sending the file: ${Math.round(100 * fraction)}%` : "Reading…");
    return uploadFile(target, file, { model, ...query }, { fields: { codebook }, onProgress, signal: abortSignal });
  }

  function selectFile(file) {
    const [status, uploadStatus] = [h("span", { role: "status" }), h("p.hint", { role: "status" })];
    const [previewContainer, textColumn, requestError] = [h("div.stack"), h("div"), h("div.message")];
    const idSelect = renderSelect({ name: "id_column" }, [AUTOMATIC]);
    const optionFields = renderReadOptions(idSelect, loadPreview);
    const onsubmit = (event) => event.preventDefault();
    const readOptionsForm = h("form.stack", { onsubmit }, previewContainer, optionFields);
    // Only the user's choice is kept. A detected column is detected again, since read options may change the columns.
    let chosenTextColumn = "";
    const columnProperties = {
      name: "text_column",
      onchange: (event) => {
        chosenTextColumn = event.target.value;
        loadPreview();
      },
    };
    const getReadOptions = (text_column) => ({ ...Object.fromEntries(new FormData(readOptionsForm)), text_column });
    const submit = (data) => {
      const query = { ...getReadOptions(textColumn.querySelector("[name]").value), ...buildQuery(data) };
      return sendFile(path, file, query, uploadStatus, signal)
        .then(navigateToJob)
        .finally(() => setChildren(uploadStatus));
    };
    const submitForm = renderForm(".card.stack", submit, renderFields(file), uploadStatus);

    function showTextColumnField(control) {
      const hadFocus = textColumn.contains(document.activeElement);
      setChildren(textColumn, renderField("Text column", control));
      if (hadFocus) control.focus();
    }

    function showPreview(preview) {
      const skipped = `, and ${formatNumber(preview.skipped)} without text that will be left out`;
      setChildren(status, `${formatCount(preview.documents, "document")}${preview.skipped ? skipped : ""}.`);
      setChildren(previewContainer, renderWarnings(preview.warnings, true), renderPreviewTable(preview));
      const choices = preview.columns.map((name) => [name, name]);
      // Multiple text columns come from the model's corpus, and remain the default.
      const defaultChoice = Array.isArray(preview.text_column) ? ["", preview.text_column.join(" + ")] : AUTOMATIC;
      showTextColumnField(renderSelect(columnProperties, [defaultChoice, ...choices], preview.text_column));
      setChoices(idSelect, [AUTOMATIC, ...choices]);
      optionFields.open ||= preview.warnings.some((warning) => formatNotice(warning).includes(READ_OPTIONS_TITLE));
      onPreview?.(preview);
      submitForm.hidden = false;
    }

    function showFileError(error) {
      setChildren(status, "This file cannot be used as it is.");
      setChildren(previewContainer, renderError(error, h("p", "Change how it is read below, or choose another file.")));
      if (error.code === "no_text" && !textColumn.firstChild) showTextColumnField(h("input", columnProperties));
      optionFields.open = true;
    }

    function showRequestError(error) {
      setChildren(status, "The file has not been read yet.");
      const action = isAuthError(error)
        ? renderKeyForm(".stack", loadPreview)
        : h("div", h("button", { onclick: loadPreview }, "Try again"));
      setChildren(requestError, h("div.stack", renderError(error), action));
      readOptionsForm.hidden = true;
    }

    async function loadPreview() {
      previewController?.abort();
      previewController = new AbortController();
      [submitForm.hidden, readOptionsForm.hidden] = [true, false];
      setChildren(requestError);
      previewContainer.setAttribute("aria-busy", "true");
      const abortSignal = AbortSignal.any([signal, previewController.signal]);
      await sendFile("corpora/preview", file, getReadOptions(chosenTextColumn), status, abortSignal).then(
        showPreview,
        (error) => (FILE_ERROR_STATUSES.includes(error.status) ? showFileError : showRequestError)(error),
      );
      previewContainer.removeAttribute("aria-busy");
    }

    zone.classList.add("small");
    setChildren(
      steps,
      renderCard(file.name, { hint: status, control: textColumn }, requestError, readOptionsForm),
      submitForm,
    );
    loadPreview();
  }

  if (initialFile) selectFile(initialFile);
  return [zone, dropError, steps];
}
