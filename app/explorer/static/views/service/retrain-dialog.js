import { openDialog } from "components/controls.js";
import {
  buildSliceQuery,
  renderNameField,
  renderTopicCountFields,
  showIgnoredColumns,
  submitJob,
} from "components/model-fields.js";
import { h } from "lib/dom.js";

const CODEBOOK_HINT = "A job does not keep its codebook's examples. To use them, submit the codebook again.";

/** Open a form that trains on the stored `corpus`, prefilled from an earlier `job`. */
export function openRetrainDialog(title, corpus, { options: { codebook, ...options } = {}, slice, model_name }) {
  const submit = (data) => {
    const fields = { ...Object.fromEntries(data), ignore_column: data.getAll("ignore_column") };
    const query = { ...options, ...buildSliceQuery(slice), ...fields, name: fields.name.trim() };
    return submitJob(`corpora/${corpus.id}/models`, { query, body: { codebook } });
  };
  const [countField, granularityField] = renderTopicCountFields(options);
  const hasGranularity = !(options.base_model || options.label_column || codebook?.length);
  const reservedColumns = [corpus.text_column, corpus.id_column, options.label_column].flat();
  const ignoredColumns = h("details", { open: options.ignore_column?.length > 0 });
  const otherColumns = corpus.columns.filter((name) => !reservedColumns.includes(name));
  // The job may spell a column differently from the corpus.
  showIgnoredColumns(
    ignoredColumns,
    [...new Set([...otherColumns, ...(options.ignore_column ?? [])])],
    options.ignore_column,
  );
  const fields = [countField, hasGranularity && granularityField, renderNameField(model_name ?? ""), ignoredColumns];
  openDialog(title, "Find topics", submit, codebook?.length > 0 && h("p.notice", CODEBOOK_HINT), fields);
}
