"""Selecting a corpus's vocabulary by stop words, document frequency and the words of `seed_topic`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from topicd.models.arrays import Array
from topicd.models.errors import InvalidInputError
from topicd.models.languages.stemming import get_matching_stems, stem_word
from topicd.models.languages.stop_words import get_stop_words
from topicd.models.options import TrainingOptions
from topicd.models.text.csr import compute_document_frequencies
from topicd.models.text.ignored_terms import IgnoredTerms
from topicd.models.text.preprocessor import Preprocessor
from topicd.models.text.tokenized_corpus import TokenizedCorpus, drop_separators
from topicd.models.text.tokenizer import Tokenizer
from topicd.models.text.vocabulary import Vocabulary

MIN_WORDS = 10
MAX_WORDS = 200_000
TOPIC2VEC_MIN_COUNT = 5
_SEED_SEPARATOR = re.compile(r"[,;|/\t\r\n，；、]")


class VocabularyBuilder:
    """The words of `base` stay in the vocabulary, however rare. Seed words are core words, whatever the limits."""

    def __init__(
        self,
        options: TrainingOptions,
        languages: list[str],
        preprocessor: Preprocessor,
        corpus_words: list[str],
        base: Vocabulary | None,
    ) -> None:
        self._options, self._languages, self._preprocessor, self._base = options, languages, preprocessor, base
        tokenizer = preprocessor.tokenizer
        stop_words = set(base.stop_words if base else map(tokenizer.normalize_word, get_stop_words(languages)))
        user_words = {word for entry in options.stop_words for word in tokenizer.split_entry(entry)}
        stop_words.update(user_words, (tokenizer.normalize_word(entry.strip()) for entry in options.stop_words))
        self._function_words = set(map(tokenizer.normalize_word, get_stop_words(languages))) - user_words
        self._seed_words = _find_required_words(options.seed_topic, stop_words, tokenizer)
        candidates = [*corpus_words, *(base.words if base else ())]
        user_forms = user_words.union(compress(candidates, self._mark_forms(candidates, user_words - self._seed_words)))
        self._stop_words = (stop_words | user_forms | preprocessor.column_terms.words) - self._seed_words
        if preprocessor.filters_prose:
            self._preprocessor = replace(preprocessor, stop_terms=self._select_stop_terms(user_forms))
        self._base_idf = dict(zip(base.words, base.idf.tolist(), strict=True)) if base else {}
        if base:  # A base word that is also a stop word of `base` is a seed word or a user's token, and stays.
            for word in self._stop_words.difference(base.stop_words):
                self._base_idf.pop(word, None)

    def mask_stop_words(self, tokens: TokenizedCorpus, *, keep_function_words: bool = False) -> TokenizedCorpus:
        stop_words = self._stop_words - self._function_words if keep_function_words else self._stop_words
        is_stop_word = np.array([word in stop_words and word not in self._base_idf for word in tokens.words])
        return tokens.mask_tokens(is_stop_word[tokens.body.ids] & ~tokens.is_pretokenized.repeat(tokens.body.lengths))

    def resolve_limits(self, document_count: int) -> dict[str, float]:
        return {
            "min_df": self._options.min_df or (2 if document_count < 1000 else 3 if document_count < 20_000 else 5),
            # All of an update's documents may be about one new topic, and contain its main word.
            "max_df": self._options.max_df or (1.0 if self._base or document_count < 100 else 0.7),
            "max_vocabulary": self._options.max_vocabulary or 5000,
        }

    def build(self, tokens: TokenizedCorpus, rows: Array, parents: Array, limits: dict[str, float]) -> Vocabulary:
        """Return the vocabulary, without phrases, of the texts in `rows`. `parents` has each text's document."""
        ids, core_size, frequencies = self._select_words(tokens, rows, parents, limits)
        words, idf = [tokens.words[word_id] for word_id in ids], 1 + np.log((1 + len(rows)) / (1 + frequencies))
        if self._base:  # Its words directly follow the core, so that the core can grow to include its core words.
            idf_by_word = dict(zip(words, idf.tolist(), strict=True)) | self._base_idf
            max_size = max(MAX_WORDS, core_size + len(self._base))
            words = list(dict.fromkeys([*words[:core_size], *self._base_idf, *words[core_size:]]))[:max_size]
            idf = np.array([idf_by_word[word] for word in words])
        stop_words = sorted(self._stop_words)
        return Vocabulary(words, core_size, idf.astype(np.float32), self._preprocessor, self._languages, (), stop_words)

    def _select_words(
        self, tokens: TokenizedCorpus, rows: Array, parents: Array, limits: dict[str, float]
    ) -> tuple[Array, int, Array]:
        """Return the selected word ids, core words first, the core's size, and the number of texts with each word."""
        body_counts, subject_counts, quoted_counts = (
            drop_separators(stream).select_documents(rows).count_words(len(tokens.words))
            for stream in (tokens.body, tokens.subject, tokens.quoted)
        )
        counts = body_counts + subject_counts + quoted_counts
        frequencies = np.bincount(counts.indices, minlength=len(tokens.words))
        body_frequencies = np.bincount(body_counts.indices, minlength=len(tokens.words))
        is_inherited = np.array([word in self._base_idf for word in tokens.words]) & (body_frequencies > 0)
        is_required = self._mark_forms(tokens.words, self._seed_words) & (body_frequencies > 0)
        is_frequent = compute_document_frequencies(counts, parents[rows]) >= limits["min_df"]
        is_frequent &= compute_document_frequencies(body_counts, parents[rows]) >= min(limits["min_df"], 2)
        is_too_common = frequencies > limits["max_df"] * len(rows)
        ids = np.flatnonzero(((is_frequent | is_inherited) & ~is_too_common) | is_required)
        if len(ids) < MIN_WORDS:
            raise InvalidInputError(
                "vocabulary_too_small",
                f"Only {len(ids)} words are left with min_df={limits['min_df']} and max_df={limits['max_df']}, and "
                f"topics need {MIN_WORDS}. Lower min_df, raise max_df, or upload more text.",
            )
        ids = ids[np.argsort(-body_frequencies[ids], kind="stable")]
        is_core = (np.arange(len(ids)) < limits["max_vocabulary"]) | is_required[ids]
        has_vector = (is_inherited | (counts.sum(axis=0) >= TOPIC2VEC_MIN_COUNT))[ids]
        ids = np.concatenate([ids[is_core], ids[~is_core & has_vector]])[:MAX_WORDS]
        return ids, int(is_core.sum()), frequencies[ids]

    def _select_stop_terms(self, user_forms: set[str]) -> IgnoredTerms:
        """Return the user's stop words for the encoder, which still reads "of" outside the entry "Bank of America"."""
        tokenizer = self._preprocessor.tokenizer
        entries = {" ".join(tokenizer.split_entry(entry)) for entry in self._options.stop_words} - {""}
        terms = entries | user_forms.difference(map(tokenizer.normalize_word, get_stop_words(self._languages)))
        inherited = self._base.preprocessor.stop_terms.terms if self._base else frozenset()
        return IgnoredTerms(inherited | (terms - self._seed_words))

    def _mark_forms(self, words: list[str], targets: set[str]) -> Array:
        """Return whether each of `words` is in `targets`, or is a form of one, such as its plural or singular."""
        language = self._languages[0]
        stems = {stem_word(word, language) for word in targets}
        return np.array([bool(stems and stems & get_matching_stems(word, language)) for word in words])


def split_seed(seed: str, tokenizer: Tokenizer) -> dict[str, list[str]]:
    """Return each entry between separators, with its lower-case words."""
    entries = filter(None, map(str.strip, _SEED_SEPARATOR.split(seed)))
    return {entry: tokenizer.split_entry(entry) for entry in entries}


def find_seed_words(seeds: Sequence[str], tokenizer: Tokenizer) -> set[str]:
    return _find_required_words(seeds, (), tokenizer)


def _find_required_words(seeds: Sequence[str], stop_words: Collection[str], tokenizer: Tokenizer) -> set[str]:
    """Return the words that the vocabulary needs for `seeds`, including a stop word whose entry has no other word."""
    required = set[str]()
    for seed in seeds:
        for entry, words in split_seed(seed, tokenizer).items():
            required.update([entry], [word for word in words if word not in stop_words] or words)
    return required
