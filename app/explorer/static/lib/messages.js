// The API's warnings and errors name options, routes and ids. These functions make them name the page's controls.

export const READ_OPTIONS_TITLE = "How to read the file";

const AUTOMATIC_CHOICE = "choose “Automatic” under";
const OPERATOR_ADVICE = "Ask the service's operator to check its settings.";
const setOption = (label, value) => `set “${label}”${value ? ` to “${value}”` : ""} under “${READ_OPTIONS_TITLE}”`;

const MESSAGE_BY_CODE = {
  missing_key: "This service needs a key. Its operator can give you one.",
  wrong_key: "This is not one of the service's keys. Ask its operator for one.",
  read_key: "Your key can only read models and topics. This needs a full key.",
  unknown_model: "This model does not exist, or has been deleted. Choose another under “Models”.",
  unknown_corpus: "This upload does not exist, or has been deleted. Choose another under “Uploads”.",
  unknown_job: "This job does not exist. Choose another under “Jobs”.",
  unknown_name: "This name has already been removed. Reload the page.",
  unknown_document: "This document does not exist, or has been erased.",
  name_moved: "Someone else has just moved this name. Reload the page to see which model has it.",
  model_in_use: "A name has just been moved to this model. Reload the page, then choose “Delete” again.",
  corpus_in_use: "A model or a job still uses this upload. Choose “Delete” beside it under “Uploads”.",
  job_ended: "This job has already ended, so there is nothing to cancel.",
  not_scored: "This model has not scored that file. Score it under “Add new data”.",
  no_corrections: "The model has no corrections to learn. Make some under “Review”.",
  no_documents: "There are no stored documents. Upload a file under “Add new data”, or train a new model.",
  no_worker: "No worker is running, so the job waits. Ask the service's operator to start one.",
  empty_slice: "No document is selected. Remove a filter, or choose another topic.",
  slice_erased: "The selected documents have been erased. Train again with another filter.",
  cursor_expired: "Documents were erased while this list was open. Reload the page.",
  training_diverged: "Training gave no usable model. Choose “Train again”, with another “Number of topics”.",
  vocabulary_too_small: "The documents have too few different words. Choose a file with more text.",
};

// Applied in order. Each pattern matches the API's own wording, not the values that it quotes.
const REWRITES = [
  // Reading a file
  [/name its encoding, such as encoding=\S+ or encoding=utf-16/g, setOption("Encoding")],
  [/(name it,|add an option) such as encoding=cp1252/g, setOption("Encoding")],
  [/add encoding_errors=replace/g, setOption("Invalid bytes", "Replace them")],
  [/add delimiter=comma/g, setOption("Between fields", "Comma")],
  [/add delimiter=tab/g, setOption("Between fields", "Tab")],
  [/set it with delimiter=, or add delimiter=none for one column/g, setOption("Between fields")],
  [/add header=false/g, setOption("First row", "Is a record")],
  [/add header=true/g, setOption("First row", "Names the columns")],
  [/Name another with sheet=/g, `For another, ${setOption("Sheet")}`],
  [/Add date_order=dmy or date_order=mdy/g, `To resolve it, ${setOption("Dates")}`],
  [/Add decimal=point or decimal=comma/g, `To resolve it, ${setOption("Decimal mark")}`],
  [/Name another with id_column/g, `For another, ${setOption("Id column")}`],
  [/name another of the columns \[.*\]/g, setOption("Id column", "Automatic")],
  [/, or repeat that option to join several/g, ""],
  [/([Nn]ame (?:another|one|the right one|the right column)) with text_column/g, "$1 under “Text column”"],
  [
    /\btext_column is (.*), but the columns are (.*)\./g,
    `There is no column $1 among $2. First ${AUTOMATIC_CHOICE} “Text column”.`,
  ],
  [
    /\bid_column is (.*), but the columns are (.*)\./g,
    `There is no column $1 among $2. First ${setOption("Id column", "Automatic")}.`,
  ],
  [/\bsheet is (.*), but the sheets are (.*)\./g, `There is no sheet $1 among $2. For another, ${setOption("Sheet")}.`],
  [/ For trends by another, name it with by\./g, ""],
  [/ (Options are|Send options as) query parameters\./g, ""],
  [/; in pandas, with to_json\(.*\)/g, ""],
  // Training
  [
    /train a new model with ignore_column=.*/gs,
    "choose “Train” beside the file under “Uploads”, and tick the column under “Columns to ignore”.",
  ],
  [/, or if the corpus is in the base model's language, add language=\w+/g, " from this file under “Uploads”"],
  [/Request fewer topics/g, "Lower “Number of topics”"],
  [/Omit topics/g, "Leave “Number of topics” empty"],
  [/Raise topics/g, "Raise “Number of topics”"],
  [/\btopics=(\d+)/g, "$1 topics"],
  [/seed_topic values/g, "lines of “Topics that you expect”"],
  [/Each seed_topic/g, "Each line of “Topics that you expect”"],
  [/\bignore_column is (?=['"])/g, "“Columns to ignore” has "],
  [/, or set text_column/g, ", or change “Text column”"],
  [/, or (lower max_vocabulary|train with a lower sample, topics or max_vocabulary)/g, ", or use a smaller file"],
  [/ If you set hyperparameters, restore their defaults\./g, ""],
  [/\bomit keep_documents/gi, "clear “Keep the earlier documents”"],
  [/ Choose another, or release it first\./g, " Enter another name."],
  // Filters
  [/with date_order=dmy and (\S+) with date_order=mdy\. .*/g, "or $1. Write the date year first."],
  [/(or filter|fewer dates) with where=?/g, "$1 with the filter bar"],
  [/ Query each corpus separately\./g, ""],
  // Limits
  [/raise TOPICD_\w+/g, "ask the service's operator to raise the limit"],
];

const CONTROL_BY_OPTION = {
  label_column: "Label column",
  label_separator: "Between labels",
  ignore_column: "Columns to ignore",
  text_column: "Text column",
  id_column: "Id column",
  seed_topic: "Topics that you expect",
  stop_words: "Words to ignore",
  topics: "Number of topics",
  name: "Name",
  label: "Label",
  description: "Description",
  parent: "Parent",
  codebook: "Codebook",
};
const NOUN_BY_ID_PREFIX = { model: "another model", job: "an unfinished job", corpus: "this upload" };

// A Python string literal, in which the API quotes users' text.
const QUOTED_VALUE = /(?<![\p{L}\p{N}])('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")/gu;
const PLACEHOLDER = /\0(\d+)\0/g;
// An option with an underscore, or any option as the prefix of a validation error.
const OPTION_NAME = /\b[a-z]+_[a-z]+\b|(?<=^|; )[a-z]+(?=: )/g;
const OPERATOR_SYNTAX = /\b(TOPICD|CUDA)_|`/;
const API_SYNTAX = /\b[a-z_]+=|\b(GET|PUT|POST|PATCH|DELETE) \/|(^| )\/(docs|models|corpora)\b|\bcurl\b/;

/** Handle the syntax that no rewrite covers: name options' controls, and remove the sentences that need the API. */
function removeApiSyntax(text) {
  const values = [];
  const sentences = text
    .replaceAll("\0", "")
    .replace(QUOTED_VALUE, (value) => `\0${values.push(value) - 1}\0`)
    .replace(OPTION_NAME, (name) => (Object.hasOwn(CONTROL_BY_OPTION, name) ? `“${CONTROL_BY_OPTION[name]}”` : name))
    .replace(/(?:\b(?:Model|Job|Corpus) )?\b(model|job|corpus)_[0-9a-f]{22}\b/g, (_, kind) => NOUN_BY_ID_PREFIX[kind])
    .split(/(?<=\.) /)
    .map((sentence) => (OPERATOR_SYNTAX.test(sentence) ? OPERATOR_ADVICE : sentence))
    .filter((sentence) => !API_SYNTAX.test(sentence));
  return [...new Set(sentences)].join(" ").replace(PLACEHOLDER, (_, index) => values[index]);
}

/** Return the text of a warning or an error from the API. */
export function formatNotice({ code, detail }) {
  if (Object.hasOwn(MESSAGE_BY_CODE, code)) return MESSAGE_BY_CODE[code];
  const rewritten = REWRITES.reduce((text, [pattern, replacement]) => text.replace(pattern, replacement), detail);
  return removeApiSyntax(rewritten) || "The service does not accept these settings. Change them, and try again.";
}
