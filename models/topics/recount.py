"""Top words and coherence, measured again on a corpus with a fitted model's vocabulary."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array, hstack, vstack

from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.hyperparameters import TOP_WORDS
from topicd.models.text.token_stream import TokenStream
from topicd.models.text.vocabulary import Vocabulary
from topicd.models.topics.ranking import DocumentFrequencies, Ranking
from topicd.models.topics.terms import TermOccurrences

RETAINED_RANKS = 10 * TOP_WORDS  # Occurrences stay in memory up to this rank, which covers the filtered top words.


def recount_topics(
    vocabulary: Vocabulary, ranking: Ranking, topics: Array, chunks: Iterable[tuple[Sequence[Document], Array]]
) -> tuple[Ranking, dict[int, float]]:
    """Return the ranking without the terms that are not distinctive of `topics`, and those topics' coherence.

    A chunk has documents with known words, and each one's topic. As in training, copies count once toward coherence.
    """
    term_ids, retained_ids = np.unique(ranking.words[topics]), np.unique(ranking.words[topics, :RETAINED_RANKS])
    word_ids, phrase_ids = np.split(term_ids, [term_ids.searchsorted(len(vocabulary))])
    phrases = [_split_phrase(vocabulary.terms[term], vocabulary.index) for term in phrase_ids]
    frequencies, seen_hashes, blocks = None, set[int](), []
    for documents, assignments in chunks:
        bags = vocabulary.vectorize(documents)
        # Binary, shape (document_count, term_count).
        occurrences = hstack([bags.counts[:, word_ids].sign(), _find_phrases(bags.stream, phrases)], format="csr")
        weights = np.ones(len(assignments))
        counted = DocumentFrequencies.from_assignments(occurrences.T, assignments, len(ranking.words), weights)
        frequencies = frequencies + counted if frequencies else counted
        blocks.append(
            occurrences[_find_unseen_documents(bags.stream, seen_hashes)][:, term_ids.searchsorted(retained_ids)]
        )
    if frequencies is None or not seen_hashes:
        return ranking, {}
    keep = np.ones(ranking.words.shape, dtype=bool)
    keep[topics] = frequencies.find_distinctive()[topics[:, None], term_ids.searchsorted(ranking.words[topics])]
    ranking, retained = ranking.filter(keep), TermOccurrences(vstack(blocks, format="csr"))
    return ranking, {
        topic: retained.compute_coherence(np.flatnonzero(np.isin(retained_ids, ranking.get_top(topic)[0])))
        for topic in topics.tolist()
    }


def _find_unseen_documents(stream: TokenStream, seen_hashes: set[int]) -> list[int]:
    """Return the indexes of the documents whose bag of words is not in `seen_hashes`, and add theirs."""
    unseen = []
    for index in np.flatnonzero(stream.lengths).tolist():
        bag_hash = hash(np.sort(stream.ids[stream.offsets[index] : stream.offsets[index + 1]]).tobytes())
        if bag_hash not in seen_hashes:
            seen_hashes.add(bag_hash)
            unseen.append(index)
    return unseen


def _find_phrases(stream: TokenStream, phrases: Sequence[Sequence[int]]) -> csr_array:
    """Return whether each phrase's words are consecutive known tokens, shape (document_count, phrase_count)."""
    token_rows = np.repeat(np.arange(len(stream)), stream.lengths)
    contains = np.zeros((len(stream), len(phrases)), dtype=np.float32)
    for column, words in enumerate(phrases):
        starts = np.flatnonzero(stream.ids == words[0]) if words else token_rows[:0]
        starts = starts[starts + len(words) <= stream.offsets[token_rows[starts] + 1]]
        for offset, word in enumerate(words):
            starts = starts[stream.ids[starts + offset] == word]
        contains[token_rows[starts], column] = 1
    return csr_array(contains)


def _split_phrase(term: str, index: Mapping[str, int], max_words: int = 3) -> list[int]:
    """Return the word ids of a stored phrase, which in some scripts has no spaces, or [] if there is no split."""
    if term in index:
        return [index[term]]
    splits = [offset for offset, letter in enumerate(term) if letter == " "] or range(1, len(term))
    for split in splits if max_words > 1 else ():
        if term[:split] in index and (rest := _split_phrase(term[split:].lstrip(" "), index, max_words - 1)):
            return [index[term[:split]], *rest]
    return []
