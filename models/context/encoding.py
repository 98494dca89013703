"""Sentence-encoder embeddings of a corpus: one per text, from the encoder or its student, or one per word."""

import math
from collections.abc import Iterable, Sequence
from itertools import batched, compress
from typing import NamedTuple

import numpy as np

from topicd.models.arrays import Array
from topicd.models.context.distillation import fit_student, sample_rows
from topicd.models.context.projection import ContextProjection, embed_documents
from topicd.models.context.student import Student
from topicd.models.context.word_embeddings import embed_words
from topicd.models.document import Document
from topicd.models.encoders.base import Encoder
from topicd.models.languages.detection import detect_text_languages
from topicd.models.options import TrainingOptions
from topicd.models.progress import ProgressCallback, ignore_progress, scale_progress
from topicd.models.text.corpus import TrainingCorpus
from topicd.models.text.preprocessor import Preprocessor

MAX_SHORT_DOCUMENT_WORDS = 20  # known words
# The maximum of known tokens for which `auto` selects full context: about two minutes on two CPU cores.
MAX_FULL_CONTEXT_WORDS = {"cpu": 200_000, "cuda": 20_000_000}
_BLOCK_SIZE = 20_000
_LANGUAGE_SAMPLE_SIZE = 5000  # enough for each language's mean
_RAW_PREFIX_CHARACTERS, _PROSE_PREFIX_CHARACTERS = 3000, 500  # the text that language detection reads


class CorpusEmbeddings(NamedTuple):
    sentences: Array | None = None  # shape (document_count, embedding_size)
    words: Array | None = None  # without `sentences`, shape (word_count, embedding_size)
    language_mask: Array | None = None  # shape (document_count, language_count); all false outside the sample
    student: Student | None = None  # if it computed `sentences`
    teacher_sample: tuple[Array, Array] | None = None  # the rows that it was fitted to, and the encoder's embeddings

    @property
    def context(self) -> str:
        return "static" if self.sentences is None or self.student else "full"


class DocumentEmbedder:
    """Encodes each distinct text once. It keeps the texts' hashes, since a corpus may not fit in memory."""

    def __init__(self, preprocessor: Preprocessor, encoder: Encoder) -> None:
        self._preprocessor, self.encoder = preprocessor, encoder
        self._vector_by_hash: dict[int, Array] = {}

    def embed(self, documents: Sequence[Document], progress: ProgressCallback = ignore_progress) -> Array:
        hashes, cache = [hash(document.text) for document in documents], self._vector_by_hash
        if missing := {key: document for key, document in zip(hashes, documents, strict=True) if key not in cache}:
            vectors = embed_documents([*missing.values()], self._preprocessor, self.encoder, progress)
            cache.update(zip(missing, vectors, strict=True))
        return np.array([cache[key] for key in hashes])


def has_sentence_length_texts(corpus: TrainingCorpus) -> bool:
    """Return whether the documents have few words, and the encoder can read them, which it cannot a user's tokens."""
    return _has_few_words(len(corpus.stream), len(corpus.stream.ids)) and not corpus.tokens.is_pretokenized.any()


def _has_few_words(document_count: int, token_count: int) -> bool:
    return token_count <= MAX_SHORT_DOCUMENT_WORDS * document_count


def resolve_context(context: str, corpus: TrainingCorpus, device: str) -> str:
    sizes, is_multilingual = (len(corpus.stream), len(corpus.stream.ids)), len(corpus.vocabulary.languages) > 1
    return select_context(*sizes, device, multilingual=is_multilingual) if context == "auto" else context


def encode_corpus(
    documents: Iterable[Document],
    corpus: TrainingCorpus,
    context: str,
    embedder: DocumentEmbedder,
    progress: ProgressCallback,
    options: TrainingOptions,
    base: ContextProjection | None = None,
) -> CorpusEmbeddings:
    """With static context, an update keeps the student of `base`, and a new model of short texts fits one."""
    language_mask = _detect_language_mask(documents, corpus) if len(corpus.vocabulary.languages) > 1 else None
    if context == "full":
        embeddings = CorpusEmbeddings(_embed_all(documents, len(corpus.stream), embedder, progress))
    elif base and base.student:
        embeddings = _apply_student(base.student, corpus)
    elif not base and options.preset != "paper" and has_sentence_length_texts(corpus):
        embeddings = _distil_encoder(documents, corpus, embedder, progress)
    else:
        # Only the encoder's own embeddings match translations.
        is_exact = options.preset == "paper" or language_mask is not None
        embeddings = CorpusEmbeddings(words=embed_words(corpus, embedder.encoder, progress, is_exact=is_exact))
    return embeddings._replace(language_mask=language_mask)


def _embed_all(
    documents: Iterable[Document], document_count: int, embedder: DocumentEmbedder, progress: ProgressCallback
) -> Array:
    blocks, block_count = (
        enumerate(batched(documents, _BLOCK_SIZE, strict=False)),
        math.ceil(document_count / _BLOCK_SIZE),
    )
    return np.concatenate([embedder.embed(block, scale_progress(progress, i, block_count)) for i, block in blocks])


def _distil_encoder(
    documents: Iterable[Document], corpus: TrainingCorpus, embedder: DocumentEmbedder, progress: ProgressCallback
) -> CorpusEmbeddings:
    rows = sample_rows(corpus)
    targets = embedder.embed(list(compress(documents, np.isin(np.arange(len(corpus.stream)), rows))), progress)
    student = fit_student(corpus, rows, targets, embedder.encoder)
    return _apply_student(student, corpus)._replace(teacher_sample=(rows, targets))


def _apply_student(student: Student, corpus: TrainingCorpus) -> CorpusEmbeddings:
    return CorpusEmbeddings(student.embed(corpus.tokens, corpus.vocabulary.preprocessor.stop_terms), student=student)


def select_context(document_count: int, token_count: int, device: str, *, multilingual: bool = False) -> str:
    """Full context gains most on short documents, where it also costs least, and on a `multilingual` corpus."""
    prefers_full = device == "cuda" or multilingual or _has_few_words(document_count, token_count)
    return "full" if prefers_full and token_count <= MAX_FULL_CONTEXT_WORDS[device] else "static"


def _detect_language_mask(documents: Iterable[Document], corpus: TrainingCorpus) -> Array:
    # A fixed stride would sample only one language of a file that alternates between two.
    is_sampled = np.random.default_rng(0).permutation(len(corpus.stream)) < _LANGUAGE_SAMPLE_SIZE
    prefixes = (document.text[:_RAW_PREFIX_CHARACTERS] for document in compress(documents, is_sampled))
    texts = [corpus.vocabulary.preprocessor.extract_prose(prefix)[:_PROSE_PREFIX_CHARACTERS] for prefix in prefixes]
    mask = np.zeros((len(is_sampled), len(corpus.vocabulary.languages)), dtype=bool)
    mask[is_sampled] = np.array(detect_text_languages(texts))[:, None] == np.array(corpus.vocabulary.languages)
    return mask
