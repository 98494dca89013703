"""Exports of a model's words."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.exports.table import ByteChunks, ExportTable, concatenate_utf8, deduplicate_names, join_strings
from topicd.models.fitted.model import TopicModel
from topicd.models.hyperparameters import TOP_WORDS

WORDS_PER_BATCH = 2048


def format_comprehend_topic_ids(model: TopicModel) -> pa.Array:
    """Return the topic ids with three digits, as Amazon Comprehend writes them."""
    return pa.array([f"{topic.id:03}" for topic in model.topics])


def build_topic_terms_table(model: TopicModel) -> ExportTable:
    rows = [
        {"topic": topic_name, "term": word.word, "weight": word.weight}
        for topic, topic_name in enumerate(format_comprehend_topic_ids(model).to_pylist())
        for word in model.get_top_words(topic, TOP_WORDS, "distinctive")
    ]
    schema = pa.schema({"topic": pa.string(), "term": pa.string(), "weight": pa.float32()})
    return ExportTable(schema, [pa.RecordBatch.from_pylist(rows, schema)])


def build_topic_words_table(model: TopicModel) -> ExportTable:
    """Return each word's probability in each topic. Words are rows, since they exceed a spreadsheet's column limit."""
    schema = pa.schema({"word": pa.string()} | {f"topic_{topic.id}": pa.float32() for topic in model.topics})
    token_counts = np.maximum(model.word_counts.sum(axis=1, keepdims=True), 1)

    def iter_batches() -> Iterator[pa.RecordBatch]:
        for start in range(0, len(model.vocabulary), WORDS_PER_BATCH):
            word_slice = slice(start, start + WORDS_PER_BATCH)
            probabilities = model.word_counts[:, word_slice] / token_counts
            yield pa.record_batch([model.vocabulary.words[word_slice], *probabilities], schema=schema)

    return ExportTable(schema, iter_batches())


def write_word2vec(model: TopicModel) -> ByteChunks:
    topics = [f"<topic_{topic.id}>" for topic in model.topics]
    # User-supplied tokens can collide with a topic's name, or with a phrase joined by underscores.
    terms = ["_".join(term.split()) or "_" for term in model.vocabulary.terms]
    names = deduplicate_names(terms, topics, "#", str) + topics
    vector_count, dimension = model.vectors.shape
    yield f"{vector_count} {dimension}\n".encode()
    for start in range(0, vector_count, WORDS_PER_BATCH):
        word_slice = slice(start, start + WORDS_PER_BATCH)
        values = pa.array(model.vectors[word_slice].ravel()).cast(pa.string())
        rows = pa.ListArray.from_arrays(np.arange(0, len(values) + 1, dimension, dtype=np.int32), values)
        yield concatenate_utf8(join_strings(pa.array(names[word_slice]), " ", pc.binary_join(rows, " "), "\n"))
