"""The phrases that many documents contain, each with an estimate of how well it reads as a name."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array
from topicd.models.labels.grammar import get_grammar
from topicd.models.labels.sample import NUMBER_TOKEN, DocumentSample, Occurrence, Token
from topicd.models.labels.spelling import SpellingSelector
from topicd.models.languages.stemming import get_word_root, stem_word
from topicd.models.text.phrases import MIN_DOCUMENT_COUNT
from topicd.models.text.tokenizer import BOUNDARY
from topicd.models.text.vocabulary import Vocabulary

MAX_PHRASE_WORDS = 5
MAX_INSPECTED_OCCURRENCES = 100
# A phrase is incomplete where one word extends more than the first fraction of its occurrences.
EXTENSION_RANGE = (0.45, 0.85)
NOUN_FACTOR, NOUN_PRIOR_COUNT, PRIOR_COUNT = 3, 0.3, 2
FRAGMENT_QUALITY = 0.35  # of a lone verb, unit or vague noun, which labels a topic only if it has nothing better
MIN_WORD_QUALITY = 0.6  # A single word with a lower noun probability is a verb or a modifier.
MIN_NOUN_FRACTION = 0.06  # of a listed word's occurrences, which must be in a noun's position
NOUN_TO_VERB_RATIO = 1.5
MAX_NAME_PART_FRACTION = 0.75  # of a word's occurrences within a longer name, as in "French Open" and "Open Source"
MAX_NUMBERED_FRACTION = 0.4  # of a phrase's occurrences next to a number, as in "5 miles" and "Section 609"
VERB_QUALITY = 0.9  # of a phrase that ends in a participle or a particle
MIN_COMMON_WORD_FRACTION, MIN_DETERMINER_FRACTION = 0.4, 0.01


class Phrase(NamedTuple):
    text: str
    words: tuple[str, ...]
    """The content words, normalized."""
    roots: frozenset[str]
    quality: float
    """From 0, for a fragment, to 1."""
    is_noun_phrase: bool


class PhraseIndex:
    """Each phrase is in at least MIN_DOCUMENT_COUNT different documents, so a label quotes none of them."""

    def __init__(self, sample: DocumentSample, vocabulary: Vocabulary, parents: Array) -> None:
        """`parents` has the document of each text in `sample`, which may be a clause."""
        language = vocabulary.languages[0]
        self._sample, self._grammar = sample, get_grammar(language)
        self._words = [token.word for token in sample.tokens]
        self._stop_words = {BOUNDARY, *vocabulary.stop_words, *self._grammar.determiners, *self._grammar.linkers}
        self._stop_words |= self._grammar.verb_markers
        content_words = set(vocabulary.words[: vocabulary.core_size]).intersection(self._words)
        content_words |= self._find_common_words(vocabulary)
        content_words -= self._grammar.generic_words
        # Keywords, users' tokens and languages without word lists give no evidence of a word's role.
        determiner_count = sum(map(self._grammar.determiners.__contains__, self._words))
        self._has_determiners = determiner_count > MIN_DETERMINER_FRACTION * len(self._words)
        self._spelling = SpellingSelector(sample.tokens, language)
        self._stems = {word: stem_word(word, language) for word in content_words}
        self._roots = {word: get_word_root(word, language) for word in content_words}
        self._stem_counts = Counter(map(self._stems.get, self._words))
        self._vague_stems = {stem_word(word, language) for word in self._grammar.vague_nouns}
        self._occurrences = self._find_occurrences(parents.tolist())
        self.get_phrase = cache(self._build_phrase)

    @cached_property
    def literal_matches(self) -> csr_array:
        """Whether each document contains each phrase, shape (phrase_count, document_count)."""
        documents = self._sample.token_documents
        rows = [{documents[offsets[0]] for offsets in occurrences} for occurrences in self._occurrences]
        return _build_incidence_matrix(rows, len(self._sample.rows))

    @cached_property
    def root_matches(self) -> csr_array:
        """Whether each document contains a form of every content word of each phrase, in any order."""
        documents_by_root = defaultdict[str, set[int]](set)
        for word, document in zip(self._words, self._sample.token_documents, strict=True):
            if word in self._roots:
                documents_by_root[self._roots[word]].add(document)
        rows = [
            set.intersection(*(documents_by_root[self._roots[word]] for word in self._get_content_words(first)))
            for first, *_ in self._occurrences
        ]
        return _build_incidence_matrix(rows, len(self._sample.rows))

    def _find_common_words(self, vocabulary: Vocabulary) -> set[str]:
        """Return the words that `max_df` removed. A name may need one, as "Fair Credit Reporting Act" does."""
        pairs = set(zip(self._words, self._sample.token_documents, strict=True))
        counts = Counter(word for word, _ in pairs if word not in vocabulary.index and word not in self._stop_words)
        return {word for word, count in counts.items() if count >= MIN_COMMON_WORD_FRACTION * len(self._sample.rows)}

    def _get_content_words(self, offsets: Occurrence) -> tuple[str, ...]:
        return tuple(word for offset in offsets if (word := self._words[offset]) in self._stems)

    def _find_occurrences(self, parents: Sequence[int]) -> list[list[Occurrence]]:
        """Return the occurrences of each frequent phrase. A plural and its singular are one phrase."""
        words, stems, grammar, texts = self._words, self._stems, self._grammar, self._sample.token_documents
        occurrences_by_key = defaultdict[tuple[str, ...], list[Occurrence]](list)
        for start in [offset for offset, word in enumerate(words) if word in stems]:
            key: tuple[str, ...] = ()
            offsets: Occurrence = ()
            offset = start
            while len(key) < MAX_PHRASE_WORDS:
                word = words[offset]
                follows_content_word = words[offset - 1] in stems
                if word in stems or (word in grammar.particles and follows_content_word):
                    key, offsets = (*key, stems.get(word, word)), (*offsets, offset)
                    occurrences_by_key[key].append(offsets)
                elif word in grammar.linkers and grammar.linkers.isdisjoint(key[-1:]):
                    key, offsets = (*key, word), (*offsets, offset)
                elif word == BOUNDARY or not grammar.is_omitted(word, words[offset + 1]):
                    break
                offset += 1
        return [
            occurrences
            for occurrences in occurrences_by_key.values()
            if len(occurrences) >= MIN_DOCUMENT_COUNT
            and len({parents[texts[offsets[0]]] for offsets in occurrences}) >= MIN_DOCUMENT_COUNT
        ]

    @cached_property
    def _role_counts(self) -> tuple[Counter[str], Counter[str], Counter[str]]:
        """How often each stem occurs where a noun, a verb and an adjective do."""
        nouns, verbs, adjectives = Counter[str](), Counter[str](), Counter[str]()
        words, grammar = self._words, self._grammar
        for offset, word in enumerate(words):
            if stem := self._stems.get(word):
                previous, ends_run = words[offset - 1], words[offset + 1] in self._stop_words
                if previous in grammar.verb_markers:
                    verbs[stem] += 1
                elif previous in grammar.copulas:
                    adjectives[stem] += 1
                elif previous in grammar.determiners or previous in grammar.linkers:
                    (nouns if ends_run else adjectives)[stem] += 1
                elif ends_run and previous in self._stems and words[offset - 2] in grammar.determiners:
                    nouns[stem] += not word.endswith("s")  # "The card arrives" has the form of "the card fees".
        return nouns, verbs, adjectives

    @cached_property
    def _predicate_counts(self) -> Counter[str]:
        """How often each word follows a copula, as "inaccurate" does."""
        return Counter(word for previous, word in pairwise(self._words) if previous in self._grammar.copulas)

    def _estimate_noun_probability(self, token: Token) -> float:
        if token.word in self._grammar.adverbs:
            return 0.0
        if self._grammar.language == "de":  # German capitalizes every noun.
            return float(not token.text.islower())
        if not self._has_determiners or not token.text.islower():
            return 1.0
        nouns, verbs, adjectives = (counts[self._stems[token.word]] for counts in self._role_counts)
        # Most nouns are also verbs or modifiers, so a minority of uses suffices.
        factor = NOUN_FACTOR / (2 if self._grammar.has_modifier_suffix(token.word) else 1)
        return min(1.0, factor * (nouns + NOUN_PRIOR_COUNT) / (nouns + verbs + adjectives + PRIOR_COUNT))

    def _is_verb(self, word: str) -> bool:
        nouns, verbs, adjectives = (counts[self._stems[word]] for counts in self._role_counts)
        return verbs > nouns + adjectives and not self._grammar.has_modifier_suffix(word)

    def _build_phrase(self, index: int) -> Phrase:
        occurrences = self._occurrences[index]
        occurrences = occurrences[:: 1 + len(occurrences) // MAX_INSPECTED_OCCURRENCES]
        tokens, grammar = self._spelling.select_tokens(occurrences), self._grammar
        content = [token for token in tokens if token.word in self._stems]
        roots = frozenset(self._roots[token.word] for token in content)
        quality = self._estimate_noun_probability(content[-1])
        # "Change my PIN" omits a determiner after its verb, and "card was declined" an auxiliary before its verb.
        object_count = sum(self._words[offsets[0] + 1] in grammar.determiners for offsets in occurrences)
        has_verb = len(tokens) > 1 and (2 * object_count > len(occurrences) or self._is_verb(tokens[0].word))
        if len(tokens) > 1 and tokens[-1].word in grammar.particles:
            quality = max(quality, VERB_QUALITY * (len(content) == 1))
        elif (
            len(content) > 1 and grammar.is_participle(content[-1].word) and tokens[-2].word not in ("to", "for", "of")
        ):
            quality, has_verb = max(quality, VERB_QUALITY), True
        elif len(content) == 1 and grammar.is_participle(content[0].word) and not content[0].word.endswith("ing"):
            quality = 0
        elif len(tokens) == 1 and quality < MIN_WORD_QUALITY:
            quality = FRAGMENT_QUALITY * self._is_verb(tokens[0].word)
        if self._is_fragment(tokens, occurrences):
            quality = min(quality, FRAGMENT_QUALITY)
        if len(roots) < len(content) or (tokens[0].word in grammar.adverbs and tokens[1:] != content[1:]):
            quality = 0
        return Phrase(
            text=tokens[0].text + "".join(token.separator + token.text for token in tokens[1:]),
            words=tuple(token.word for token in content),
            roots=roots,
            quality=quality * self._measure_completeness(occurrences),
            is_noun_phrase=not has_verb and (len(content) > 1 or self._is_mostly_noun(content[0])),
        )

    def _is_mostly_noun(self, token: Token) -> bool:
        """Return whether `token` reads as a noun without a context, which "ride" and "faster" do not."""
        is_name = not token.text.islower() and not self._grammar.has_modifier_suffix(token.word)
        if is_name or not self._has_determiners:
            return True
        stem = self._stems[token.word]
        nouns, verbs, _ = (counts[stem] for counts in self._role_counts)
        if self._grammar.is_participle(token.word):  # "Talking" is as much a verb as "talk" is.
            verbs = self._role_counts[1][self._roots[token.word]]
        elif token.word != stem and token.word.endswith("s"):  # "Calls" reads as a plural.
            verbs = 0
        other_count = max(NOUN_TO_VERB_RATIO * verbs, self._predicate_counts[token.word])
        return nouns >= max(other_count, MIN_NOUN_FRACTION * self._stem_counts[stem])

    def _is_fragment(self, tokens: Sequence[Token], occurrences: Sequence[Occurrence]) -> bool:
        """Return whether the phrase lacks its number ("miles"), its modifier ("days") or its subject ("sent to")."""
        grammar, all_tokens, first = self._grammar, self._sample.tokens, tokens[0].word
        if len(tokens) > 2 and tokens[1].word in grammar.linkers and grammar.is_participle(first):
            return not first.endswith("ing")
        content = [token.word for token in tokens if token.word in self._stems]
        if all(self._stems[word] in self._vague_stems or word in grammar.quantifiers for word in content):
            return True
        if len(tokens) == 1 and tokens[0].text.istitle():
            part_count = sum(self._is_name(offset - 1) or self._is_name(offset + 1) for (offset,) in occurrences)
            if part_count > MAX_NAME_PART_FRACTION * len(occurrences):
                return True
        numbered_count = sum(
            all_tokens[offsets[0] - 1] is NUMBER_TOKEN
            or self._words[offsets[0] - 1] in grammar.quantifiers
            or all_tokens[offsets[-1] + 1] is NUMBER_TOKEN
            for offsets in occurrences
        )
        return numbered_count > MAX_NUMBERED_FRACTION * len(occurrences)

    def _is_name(self, offset: int) -> bool:
        return self._words[offset] not in self._stop_words and self._sample.tokens[offset].text.istitle()

    def _measure_completeness(self, occurrences: Sequence[Occurrence]) -> float:
        """Return 0 for a phrase that nearly always continues with one word, as "Wells" does, up to 1."""
        before = Counter(self._words[offsets[0] - 1] for offsets in occurrences)
        after = Counter(self._words[offsets[-1] + 1] for offsets in occurrences)
        counts = [count for word, count in before.items() if word in self._stems]
        counts += [count for word, count in after.items() if word in self._stems or word in self._grammar.particles]
        return float(np.interp(max(counts, default=0) / len(occurrences), EXTENSION_RANGE, (1, 0)))


def _build_incidence_matrix(rows: Sequence[set[int]], column_count: int) -> csr_array:
    columns: Array = np.array([column for row in rows for column in row], np.int64)
    offsets = np.cumsum([0, *map(len, rows)])
    return csr_array((np.ones(len(columns), np.float32), columns, offsets), shape=(len(rows), column_count))
