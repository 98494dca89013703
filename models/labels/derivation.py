"""Labels and descriptions that are derived from stored topics alone, without documents."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from itertools import chain, combinations, count, islice

import numpy as np

from topicd.models.arrays import Array
from topicd.models.labels.grammar import get_grammar
from topicd.models.languages.stemming import get_word_root
from topicd.models.results import Topic, TopicText, WeightedWord
from topicd.models.text.vocabulary import Vocabulary

EMPTY_LABEL = "(no distinctive words)"
EMPTY_DESCRIPTION = "No word distinguishes this topic's documents."
MAX_STORED_PHRASES, DESCRIPTION_PHRASES = 12, 5
MAX_GROUP_LABEL_PHRASES, MAX_GROUP_LABEL_WORDS = 3, 6
MIN_RELATIVE_GAIN = 0.3  # A group's label lists a phrase that adds this fraction of the coverage so far.
MULTIWORD_BONUS, RANK_PENALTY = 0.3, 0.1
SHARE_SMOOTHING = 1e-4  # Every share is 0 once all documents are erased.


def select_unique_label(labels: Iterable[str], used_labels: set[str]) -> str:
    """Return the first of `labels` that is not in `used_labels`, or else the first with a number, and add it there."""
    first = next(labels := iter(labels), EMPTY_LABEL)
    numbered = (f"{first} ({number})" for number in count(2))
    label = next(label for label in chain([first], labels, numbered) if label.casefold() not in used_labels)
    used_labels.add(label.casefold())
    return label


def iter_list_labels(phrases: Sequence[str], language: str, length: int = 2) -> Iterator[str]:
    """Yield lists of `length` of `phrases`, and then of one more, in order of preference."""
    phrases = list(_drop_redundant(phrases, language))
    for size in (min(length, len(phrases)), length + 1) if phrases else ():
        yield from map(get_grammar(language).format_label, combinations(phrases, size))


def build_description(topic: Topic, language: str) -> str:
    phrases = _drop_redundant([entry.word for entry in [*topic.phrases, *topic.words]], language)
    listed = list(islice(phrases, DESCRIPTION_PHRASES))
    return get_grammar(language).format_description(listed) if listed else EMPTY_DESCRIPTION


def set_generated_text(topic: Topic, label: str, language: str) -> Topic:
    """Return `topic` with the automatic `label` and a new description. A text that replaced either one stays."""
    old, new = topic.generated, TopicText(label=label, description=build_description(topic, language))
    changes: dict[str, object] = {"generated": new}
    if not topic.edited and (old is None or topic.label == old.label):
        changes["label"] = new.label
    if topic.description == (old.description if old else ""):
        changes["description"] = new.description
    return topic.model_copy(update=changes)


def get_used_labels(topics: Iterable[Topic]) -> set[str]:
    """Return the current, automatic and language model's labels of `topics`, in case-folded form."""
    return {text.label.casefold() for topic in topics for text in (topic, topic.generated, topic.llm) if text}


def derive_word_label(topic: Topic, topics: Sequence[Topic], language: str) -> str:
    """Return a label from the top words of `topic` that no other of `topics` has."""
    labels = iter_list_labels([entry.word for entry in topic.words], language)
    return select_unique_label(labels, get_used_labels(other for other in topics if other.id != topic.id))


def add_missing_texts(topics: Sequence[Topic], language: str) -> list[Topic]:
    """Return `topics` with a description and `generated`, which model format 1 lacks. Labels do not change."""
    topics = list(topics)
    for index, topic in enumerate(topics):
        if topic.generated is None:
            label = derive_word_label(topic, topics, language) if topic.edited else topic.label
            topics[index] = set_generated_text(topic, label, language)
    return topics


def get_generated_text(topic: Topic) -> TopicText:
    return topic.generated or TopicText(label=topic.label, description=topic.description)


def is_label_stale(old: Topic, words: Sequence[WeightedWord], removed_words: Set[str], vocabulary: Vocabulary) -> bool:
    """Return whether the automatic label of `old` has one of `removed_words`, or a top word that `words` now lack."""
    label = get_generated_text(old).label
    if label.startswith(EMPTY_LABEL):
        return bool(words)
    named_roots = extract_roots([label], vocabulary)
    if old.phrases or not label.islower():  # In model format 1, a label has only top words, perhaps a base model's.
        named_roots &= extract_roots((entry.word for entry in old.words), vocabulary)
    has_removed_word = not removed_words.isdisjoint(_split_words(label, vocabulary))
    return has_removed_word or not named_roots <= extract_roots((entry.word for entry in words), vocabulary)


def drop_phrases(topic: Topic, removed_words: Set[str], vocabulary: Vocabulary) -> Topic:
    """Return `topic` without the texts that have one of `removed_words`, and with a description of the others."""
    phrases = [entry for entry in topic.phrases if removed_words.isdisjoint(_split_words(entry.word, vocabulary))]
    if topic.llm and removed_words & set(_split_words(f"{topic.llm.label} {topic.llm.description}", vocabulary)):
        topic = topic.model_copy(update={"llm": None})
    label = get_generated_text(topic).label
    return set_generated_text(topic.model_copy(update={"phrases": phrases}), label, vocabulary.languages[0])


def extract_roots(texts: Iterable[str], vocabulary: Vocabulary) -> set[str]:
    return {get_word_root(word, vocabulary.languages[0]) for text in texts for word in _split_words(text, vocabulary)}


def _split_words(text: str, vocabulary: Vocabulary) -> list[str]:
    return [span.word for span in vocabulary.preprocessor.tokenizer.split_spans(text)]


def pool_phrases(topics: Sequence[Topic]) -> tuple[list[WeightedWord], int]:
    """Return the phrases of a group of topics, each adding the most coverage, and how many of them name the group."""
    coverages, ranks = defaultdict[str, Array](lambda: np.zeros(len(topics))), dict[str, int]()
    for index, topic in enumerate(topics):
        ranked_words = [WeightedWord(word=e.word, weight=1 / (rank + 2)) for rank, e in enumerate(topic.words)]
        for rank, entry in enumerate((topic.phrases or ranked_words)[:MAX_STORED_PHRASES]):
            coverages[entry.word][index] = min(max(entry.weight, 0), 1)
            ranks[entry.word] = min(rank, ranks.get(entry.word, rank))
    if not coverages:
        return [], 0
    texts, matrix = list(coverages), np.array(list(coverages.values()))
    shares = np.array([topic.share + SHARE_SMOOTHING for topic in topics])
    shares /= shares.sum()
    # Of two phrases with similar coverage, the longer or the higher-ranked one is the more specific.
    priorities = np.array([(1 + MULTIWORD_BONUS * (" " in text)) / (1 + RANK_PENALTY * ranks[text]) for text in texts])
    uncovered, phrases, gains = np.ones(len(topics)), list[WeightedWord](), list[float]()
    for _ in range(min(MAX_STORED_PHRASES, len(texts))):
        best = int((priorities * (matrix @ (shares * uncovered) + 1e-9)).argmax())
        phrases.append(WeightedWord(word=texts[best], weight=round(float(matrix[best] @ shares), 3)))
        gains.append(matrix[best] @ (shares * uncovered))
        uncovered, priorities[best] = uncovered * (1 - matrix[best]) ** 2, 0
    length = 1
    while length < min(MAX_GROUP_LABEL_PHRASES, len(gains)) and gains[length] >= MIN_RELATIVE_GAIN * sum(
        gains[:length]
    ):
        length += 1
    return phrases, length


def derive_group_label(topics: Sequence[Topic], language: str, used_labels: set[str]) -> str:
    """Return a label for the union of `topics` that is not in `used_labels`, and add it there."""
    phrases, length = pool_phrases(topics)
    texts = [entry.word for entry in phrases]
    labels = chain.from_iterable(iter_list_labels(texts, language, size) for size in (length, 1))
    return select_unique_label((label for label in labels if len(label.split()) <= MAX_GROUP_LABEL_WORDS), used_labels)


def _drop_redundant(phrases: Iterable[str], language: str) -> Iterator[str]:
    """Yield each phrase unless an earlier one has all of its roots, or only some of them."""
    seen: list[Collection[str]] = []
    for phrase in phrases:
        roots = {get_word_root(word, language) for word in phrase.lower().replace("-", " ").split()}
        if not any(roots.issubset(other) or roots.issuperset(other) for other in seen):
            seen.append(roots)
            yield phrase
