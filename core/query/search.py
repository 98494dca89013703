"""Hybrid search: vector similarity, and exact term matches, which cover words outside the model's vocabulary."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
import regex

from topicd.core.columns.cells import replace_surrogates
from topicd.core.query.document_index import DocumentIndex
from topicd.core.query.selection import CorpusSelection
from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.fitted.model import TopicModel
from topicd.models.languages.segmentation import SEGMENTED_CHARACTER

MAX_TERMS = 8
"""Each term costs a scan of the texts, so only a query's rarest terms are matched."""
MAX_TERM_CHARACTERS = 200
EXACT_MATCH_WEIGHT = 0.95
"""The fraction of its distance from 1 that a score gains if the document contains every term."""
MAX_KEYWORDS = 3
"""A longer query is a sentence. The cosine ranks its known words better than exact matches do."""
KEYWORD_EXPONENTS, SENTENCE_EXPONENTS = (3, 0.5), (1, 1)
"""For all terms, and for out-of-vocabulary terms. The cosine already reflects a partial match of known terms."""

_TERM = regex.compile(r"\w(?:\S*[\w+#])?")
_CODE = regex.compile(r"\d\S\S|\S\d\S|\S\S\d|\w[@+#]")
# Anything but a digit or a letter of a script with spaces. RE2 takes milliseconds to compile \pL.
_BOUNDARY = r"[^0-9A-Za-z\x{c0}-\x{dff}\x{1e00}-\x{1fff}]|[،؛؟।]"


class QueryTerm(NamedTuple):
    text: str
    weight: float
    """This term's fraction of the summed IDF of the query's terms."""
    is_unknown: bool


def score_documents(model: TopicModel, selections: Sequence[CorpusSelection], query: str) -> list[Array]:
    """Return a score from -1 to 1 for each row of each selection, or NaN where it is unrelated to `query`."""
    inference, terms = model.infer([Document(query)]), extract_terms(model, query)
    # The sentence encoder also embeds out-of-vocabulary words, and a student those of a document that has a topic.
    is_encoded = model.manifest.options.context == "full"
    has_vector = inference.known_words[0] or has_sentence_embedding(model, query)
    exponents: tuple[float, float] = KEYWORD_EXPONENTS
    if inference.known_words[0] and len(query.split()) > MAX_KEYWORDS:
        terms, exponents = tuple(term for term in terms if term.is_unknown), SENTENCE_EXPONENTS
    scores = []
    for selection in selections:
        is_embedded = is_encoded or (selection.index.has_known_words | selection.tags.has_topic)[selection.rows]
        is_comparable = bool(has_vector) & is_embedded
        similarity = np.where(is_comparable, compute_similarities(selection, inference.vectors[0]), 0)
        scan_texts = partial(_match_terms, selection.index, terms, exponents)
        match = selection.index.get_or_compute(("terms", terms, exponents), scan_texts)[selection.rows]
        score = similarity + (1 - similarity) * EXACT_MATCH_WEIGHT * match
        scores.append(np.where(is_comparable | (match > 0), score, np.nan))
    return scores


def has_sentence_embedding(model: TopicModel, query: str) -> bool:
    """The encoder reads any word of `query`. A student needs one that is in its table and is not a stop word."""
    context, preprocessor = model.inference.context, model.vocabulary.preprocessor
    if context.student:
        tokens = preprocessor.tokenize([Document(query)])
        tokens = tokens.mask_tokens(model.vocabulary.mark_stop_words(tokens.words)[tokens.body.ids])
        return bool(context.student.embed(tokens, preprocessor.stop_terms).any())
    return context.sentence_weights is not None and any(map(str.isalnum, query))


def extract_terms(model: TopicModel, query: str) -> tuple[QueryTerm, ...]:
    """Return the rarest words and codes of `query`, as typed. Stop words count only if it has nothing else."""
    texts, split_spans = [], model.vocabulary.preprocessor.tokenizer.split_spans
    for chunk in _TERM.findall(replace_surrogates(query)):
        is_unspaced = SEGMENTED_CHARACTER.search(chunk)
        texts += [chunk[span.start : span.end] for span in split_spans(chunk)] if is_unspaced else [chunk]
    stop_words, max_idf = set(model.vocabulary.stop_words), 1 + math.log(1 + model.training_document_count)

    def compute_idf(text: str) -> float:
        term_ids = (model.vocabulary.index.get(span.word) for span in split_spans(text) if span.word not in stop_words)
        idfs = [max_idf if term_id is None else float(model.vocabulary.idf[term_id]) for term_id in term_ids]
        return max(idfs, default=max_idf if _CODE.search(text) else 0)

    idf_by_text = {text: compute_idf(text) for text in texts if len(text) <= MAX_TERM_CHARACTERS}
    idf_by_text = {text: idf for text, idf in idf_by_text.items() if idf} or dict.fromkeys(idf_by_text, 1)
    rarest, total = sorted(idf_by_text.items(), key=lambda item: -item[1])[:MAX_TERMS], sum(idf_by_text.values())
    return tuple(QueryTerm(text, idf / total, idf == max_idf) for text, idf in rarest)


def _match_terms(index: DocumentIndex, terms: tuple[QueryTerm, ...], exponents: tuple[float, float]) -> Array:
    """Return how fully each document contains `terms`, from 0 to 1, shape (row_count,)."""
    blocks = []
    for texts in index.table.scan_column("text"):
        coverage = np.zeros((len(texts), 2))
        for term in terms:
            # RE2 is several times faster on a bare literal, so word boundaries are checked only where it matches.
            literal = "".join(rf"\x{{{ord(character):x}}}" for character in term.text)
            rows = np.flatnonzero(pc.match_substring_regex(texts, literal, ignore_case=True).fill_null(False))
            if len(rows) and not SEGMENTED_CHARACTER.search(term.text):
                word = f"(?:^|{_BOUNDARY}){literal}(?:$|{_BOUNDARY})"
                rows = rows[np.asarray(pc.match_substring_regex(texts.take(rows), word, ignore_case=True))]
            coverage[rows] += term.weight, term.weight * term.is_unknown
        blocks.append((coverage**exponents).max(axis=1))
    return np.concatenate(blocks)


def compute_similarities(selection: CorpusSelection, query_vector: Array) -> Array:
    """Return the cosine similarity of `query_vector` to each selected document, shape (row_count,)."""
    # Products of float16 sum exactly in float64, so a score is independent of the row's index, and cursors stay valid.
    query = query_vector.astype(np.float64)
    blocks = selection.index.iter_matrix_blocks("vector", selection.rows)
    return np.concatenate([np.empty(0), *(block.astype(np.float64) @ query for block in blocks)]).clip(-1, 1)
