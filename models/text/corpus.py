"""Reading a training corpus: tokens, vocabulary, TF-IDF and phrases."""

import hashlib
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue
from scipy.sparse import csr_array

from topicd.models.arrays import Array
from topicd.models.document import Columns, Document
from topicd.models.document_count import MIN_DOCUMENTS
from topicd.models.errors import InvalidInputError
from topicd.models.groups import DocumentGroups
from topicd.models.languages.detection import detect_languages
from topicd.models.options import TrainingOptions
from topicd.models.text.boilerplate import count_passages, find_boilerplate, hash_words, mark_boilerplate
from topicd.models.text.column_terms import ColumnTermFinder
from topicd.models.text.ignored_terms import IgnoredTerms
from topicd.models.text.non_answers import mark_non_answers
from topicd.models.text.phrases import Phrases, find_phrases, mark_adjacent_words
from topicd.models.text.preprocessor import Preprocessor
from topicd.models.text.token_stream import TokenStream
from topicd.models.text.tokenized_corpus import FIRST_WORD_ID, TokenizedCorpus, drop_separators, tokenize_documents
from topicd.models.text.tokenizer import Tokenizer, get_tokenizer
from topicd.models.text.vocabulary import BagOfWords, Vocabulary
from topicd.models.text.vocabulary_selection import VocabularyBuilder, find_seed_words
from topicd.models.text.wording import vectorize_wording

LANGUAGE_SAMPLE_SIZE = 300


@dataclass(frozen=True)
class TrainingCorpus:
    vocabulary: Vocabulary
    stream: TokenStream
    counts: csr_array
    tfidf: csr_array
    oov_rates: Array
    distinct_rows: Array
    """The documents to train on: those with known words, deduplicated so that no repeated message dominates."""
    phrases: Phrases
    """The phrases of the distinct documents."""
    limits: dict[str, float]
    """The resolved `min_df`, `max_df` and `max_vocabulary`."""
    boilerplate_report: dict[str, JsonValue]
    digest: str
    columns: Columns
    ignored_columns: Columns
    """Those of `columns` that topics must not follow."""
    tokens: TokenizedCorpus
    """As the vocabulary's preprocessor returns them."""
    distinct_rows_with_oov: Array
    """`distinct_rows`, and the distinct documents that have words but no known one."""
    parents: Array
    """Each text's index in the upload. In a corpus of clauses, several have the same."""
    wording: TokenStream | None
    """The tokens with their function words, if the documents are short."""

    @property
    def bags(self) -> BagOfWords:
        return BagOfWords(self.stream, self.counts, self.tfidf, self.oov_rates)

    @cached_property
    def distinct_stream(self) -> TokenStream:
        return self.stream.select_documents(self.distinct_rows)

    def vectorize_lexically(self, indexes: Array) -> csr_array:
        """Return unit-length features of the distinct documents at the ascending `indexes`."""
        rows = self.distinct_rows[indexes]
        return self.tfidf[rows] if self.wording is None else vectorize_wording(self.wording.select_documents(rows))


class _CorpusSource(NamedTuple):
    """The properties of a corpus that are determined from whole documents, whatever the unit of training."""

    preprocessor: Preprocessor
    languages: list[str]
    boilerplate_report: dict[str, JsonValue]
    digest: str
    columns: Columns


def read_corpus(
    documents: Iterable[Document],
    options: TrainingOptions,
    base: Vocabulary | None = None,
    columns: Columns | None = None,
) -> TrainingCorpus:
    """Return the vectorized corpus. With `base`, the vocabulary includes the words of `base`, with their IDF.

    `documents` is iterated again if the detected languages have their own tokenizer.
    """
    digest, text_sample = hashlib.sha256(), list[str]()

    def hash_and_sample_documents() -> Iterator[Document]:  # by reservoir sampling, since the count is unknown
        generator = random.Random(0)
        for index, document in enumerate(documents):
            digest.update("\0".join([document.text, *(document.tokens or ()), "\0"]).encode(errors="replace"))
            if (slot := index if index < LANGUAGE_SAMPLE_SIZE else generator.randrange(index)) < LANGUAGE_SAMPLE_SIZE:
                text_sample[slot : slot + 1] = [document.text[:2000]]
            yield document

    strip_mail = options.boilerplate == "drop"
    tokenizer = base.preprocessor.tokenizer if base else get_tokenizer([options.language])
    tokens = tokenize_documents(hash_and_sample_documents(), tokenizer, strip_mail=strip_mail)
    tokens, preprocessor, report = _remove_boilerplate(tokens, tokenizer, options, base)
    languages = _resolve_languages(text_sample, preprocessor, options, base)
    if (language_tokenizer := get_tokenizer(languages, tokenizer.version)) is not tokenizer:
        tokens = tokenize_documents(documents, language_tokenizer, strip_mail=strip_mail)
        tokens, preprocessor, report = _remove_boilerplate(tokens, language_tokenizer, options, base)
    columns = columns or {}
    column_terms = _find_column_terms(
        tokens, language_tokenizer, options, base, _select_ignored_columns(columns, options)
    )
    filters_prose = base.preprocessor.filters_prose if base else options.preset != "paper"
    preprocessor = replace(preprocessor, filters_prose=filters_prose, column_terms=column_terms)
    source = _CorpusSource(preprocessor, languages, report, digest.hexdigest(), columns)
    return _vectorize_corpus(column_terms.mask_corpus(tokens), np.arange(len(tokens.body)), source, options, base)


def read_clause_corpus(
    clauses: Iterable[Document],
    parents: Array,
    corpus: TrainingCorpus,
    options: TrainingOptions,
    base: Vocabulary | None,
) -> TrainingCorpus:
    """Return the vectorized `clauses`. `parents` has each clause's row in `corpus`.

    The preprocessor is that of `corpus`, so its boilerplate and ignored terms come from counts of whole documents.
    """
    preprocessor, languages = corpus.vocabulary.preprocessor, list(corpus.vocabulary.languages)
    columns = {name: [cells[row] for row in parents.tolist()] for name, cells in corpus.columns.items()}
    source = _CorpusSource(preprocessor, languages, corpus.boilerplate_report, corpus.digest, columns)
    clause_corpus = _vectorize_corpus(preprocessor.tokenize(clauses), parents, source, options, base)
    return replace(clause_corpus, vocabulary=replace(clause_corpus.vocabulary, preprocessor=preprocessor))


def _vectorize_corpus(
    all_tokens: TokenizedCorpus,
    parents: Array,
    source: _CorpusSource,
    options: TrainingOptions,
    base: Vocabulary | None,
) -> TrainingCorpus:
    builder = VocabularyBuilder(options, source.languages, source.preprocessor, all_tokens.words, base)
    wording = builder.mask_stop_words(all_tokens, keep_function_words=True).body if all_tokens.has_short_texts else None
    tokens, distinct_rows_with_oov = builder.mask_stop_words(all_tokens), _find_distinct_rows(all_tokens.body, options)
    rows = _drop_empty_rows(distinct_rows_with_oov, drop_separators(tokens.body))
    limits = builder.resolve_limits(len(rows))
    vocabulary = builder.build(tokens, rows, parents, limits)

    bags = vocabulary.vectorize_tokens(tokens)
    if options.preset != "paper":
        is_answer = ~mark_non_answers(all_tokens, vocabulary) & (drop_separators(all_tokens.body).lengths > 0)
        rows = rows[is_answer[rows]]
        distinct_rows_with_oov = distinct_rows_with_oov[is_answer[distinct_rows_with_oov]]
    rows = _drop_empty_rows(rows, bags.stream)
    is_adjacent = mark_adjacent_words(tokens, rows, vocabulary.get_ids(tokens.words)) & options.phrases
    phrases = find_phrases(bags.stream.select_documents(rows), is_adjacent, vocabulary.core_size, parents[rows])
    vocabulary = replace(vocabulary, phrases=phrases.to_strings(vocabulary.words))
    return TrainingCorpus(
        vocabulary,
        *bags,
        rows,
        phrases,
        limits,
        source.boilerplate_report,
        source.digest,
        source.columns,
        _select_ignored_columns(source.columns, options),
        all_tokens,
        distinct_rows_with_oov,
        parents,
        wording,
    )


def _select_ignored_columns(columns: Columns, options: TrainingOptions) -> Columns:
    return {name: columns[name] for name in options.ignore_column if name in columns}


def _remove_boilerplate(
    tokens: TokenizedCorpus, tokenizer: Tokenizer, options: TrainingOptions, base: Vocabulary | None
) -> tuple[TokenizedCorpus, Preprocessor, dict[str, JsonValue]]:
    """Return `tokens` without repeated passages, a preprocessor that also removes them, and a report for the user."""
    if options.boilerplate == "keep":
        return tokens, Preprocessor(False, np.zeros(0, dtype=np.int64), tokenizer), {}
    word_hashes, rows = hash_words(tokens.words), _find_distinct_rows(tokens.body, options)
    hashes = find_boilerplate(tokens.body.select_documents(rows[~tokens.is_pretokenized[rows]]), word_hashes)
    if base:
        hashes = np.union1d(hashes, base.preprocessor.boilerplate_hashes)
    mask = mark_boilerplate(tokens, word_hashes, hashes)
    passages = count_passages(tokens.body, mask, tokens.words) if len(hashes) else []
    report: dict[str, JsonValue] = {
        "documents_with_mail_parts": tokens.stripped_count,
        "documents_with_repeats": int(np.count_nonzero(tokens.body.filter_tokens(mask).lengths)),
        "repeats": [{"begins": prefix, "times": count} for prefix, count in passages],
    }
    return tokens.mask_tokens(mask), Preprocessor(True, hashes, tokenizer), report


def _find_column_terms(
    tokens: TokenizedCorpus, tokenizer: Tokenizer, options: TrainingOptions, base: Vocabulary | None, columns: Columns
) -> IgnoredTerms:
    """Return the terms that reveal one of `columns`, and those of `base`. Seed words are kept."""
    inherited, terms = base.preprocessor.column_terms if base else IgnoredTerms(), set[str]()
    for cells in columns.values():
        rows = _find_distinct_rows(tokens.body, options)
        if len((groups := DocumentGroups.from_cells([cells[row] for row in rows])).values) > 1:
            finder = ColumnTermFinder(groups, tokens.words, tokenizer, options.min_df or 1)
            names, markers = finder.find_terms(inherited.mask_stream(tokens.body.select_documents(rows), tokens.words))
            # The base model's topics need their words, even if only one group of the new corpus uses them.
            terms |= names | markers.difference(base.words if base else ())
    return IgnoredTerms(inherited.terms | (terms - find_seed_words(options.seed_topic, tokenizer)))


def _resolve_languages(
    sample: Sequence[str], preprocessor: Preprocessor, options: TrainingOptions, base: Vocabulary | None
) -> list[str]:
    """Return the language codes. Detection reads only prose, so that no markup, header or disclaimer affects it."""
    texts = (prose[:1000] for text in dict.fromkeys(sample) if (prose := preprocessor.extract_prose(text)))
    languages = detect_languages(list(texts)) if options.language == "auto" else [options.language]
    if base and languages[0] not in base.languages:
        raise InvalidInputError(
            "language_mismatch",
            f"The corpus's language is {languages[0]}, and the base model's is {', '.join(base.languages)}. Train a "
            f"new model, or if the corpus is in the base model's language, add language={base.languages[0]}.",
        )
    return list(base.languages) if base else languages


def _find_distinct_rows(stream: TokenStream, options: TrainingOptions) -> Array:
    """Return the first row of each distinct bag of words. Words that occur once, such as codes, are ignored."""
    rows = np.flatnonzero(stream.lengths)
    _, first_indices = np.unique(hash_bags(stream, min(options.min_df or 2, 2))[rows], return_index=True)
    return np.sort(rows[first_indices])


def hash_bags(stream: TokenStream, min_count: int) -> Array:
    """Return a hash of each document's bag of the words that occur `min_count` times in `stream`."""
    totals = np.bincount(stream.ids, minlength=FIRST_WORD_ID)
    hashes = np.random.default_rng(0).integers(2**63, size=len(totals), dtype=np.uint64) * (totals >= min_count)
    hashes[:FIRST_WORD_ID] = 0
    sums, rows = np.zeros(len(stream), np.uint64), np.flatnonzero(stream.lengths)
    sums[rows] = np.add.reduceat(hashes[stream.ids], stream.offsets[rows])
    return sums


def _drop_empty_rows(rows: Array, stream: TokenStream) -> Array:
    remaining: Array = rows[stream.lengths[rows] > 0]
    if len(remaining) < MIN_DOCUMENTS:
        raise InvalidInputError(
            "corpus_too_small",
            f"Topics need at least {MIN_DOCUMENTS} different documents with words to model. Of these {len(stream)}, "
            f"{len(remaining)} remain once duplicates, stop words and very rare words are removed. Upload more text.",
        )
    return remaining
