"""A sample of each topic's documents, as tokens that keep their case and their stop words."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.text.addresses import mask_spelled_out_addresses
from topicd.models.text.tokenizer import BOUNDARY, Tokenizer
from topicd.models.text.vocabulary import Vocabulary

MIN_TOPIC_DOCUMENTS, MAX_TOPIC_DOCUMENTS, TARGET_DOCUMENT_COUNT = 30, 300, 12_000
# The topics share TARGET_CHARACTERS of prose. Of a long text only the beginning is read, which usually has its subject.
MIN_TOPIC_CHARACTERS, TARGET_CHARACTERS = 20_000, 800_000
MIN_PROSE_CHARACTERS, MAX_PROSE_CHARACTERS = 600, 3000
MAX_TEXT_CHARACTERS = 4000
_SINGLE_LETTER = re.compile(r"[^\W\d_]['’]?")
_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*[.,)]?")

type Occurrence = tuple[int, ...]  # the offsets of a phrase's words in a sample's tokens


class Token(NamedTuple):
    word: str
    """The normalized word, or BOUNDARY."""
    text: str = ""
    """The word as it was written."""
    separator: str = " "
    """What precedes it: a space, a hyphen, or nothing in an unspaced script."""


_BOUNDARY_TOKEN = Token(BOUNDARY)
NUMBER_TOKEN = Token(BOUNDARY, "0")


@dataclass(frozen=True)
class DocumentSample:
    tokens: list[Token]
    """All documents' tokens, with a boundary before and after each document."""
    token_documents: list[int]
    """Each token's index in `rows`."""
    rows: Array
    """Each sampled document's index in the corpus."""
    topics: Array
    """Each sampled document's topic."""


def sample_documents(documents: Iterable[Document], vocabulary: Vocabulary, assignments: Array) -> DocumentSample:
    """Return a deterministic sample without copies. A document whose entry in `assignments` is negative is skipped."""
    rows = select_rows(assignments)
    is_selected = np.isin(np.arange(len(assignments)), rows)
    selected = (
        Document(text[:MAX_TEXT_CHARACTERS], tokens and tokens[:MAX_PROSE_CHARACTERS])
        for text, tokens in compress(documents, is_selected.tolist())
    )
    document_by_row = dict(zip(sorted(rows), selected, strict=True))
    split_chunk = cache(lambda chunk: tuple(_split_chunk(chunk, vocabulary.preprocessor.tokenizer)))
    tokens, token_documents, sampled_rows = [_BOUNDARY_TOKEN], [0], list[int]()
    sizes, seen_bags = np.bincount(assignments[rows]), set[frozenset[str]]()
    budgets = np.full(len(sizes), max(MIN_TOPIC_CHARACTERS, TARGET_CHARACTERS // max(int(np.count_nonzero(sizes)), 1)))
    prose_limits = (budgets // sizes.clip(min=1)).clip(MIN_PROSE_CHARACTERS, MAX_PROSE_CHARACTERS)
    frequent_words = frozenset([*vocabulary.words, *vocabulary.stop_words])
    for row in rows:
        if budgets[topic := assignments[row]] <= 0:
            continue
        text, user_tokens = document_by_row[row]
        if user_tokens is None:
            prose = mask_spelled_out_addresses(vocabulary.preprocessor.extract_prose(text)[: prose_limits[topic]])
            new_tokens = [*chain.from_iterable(map(split_chunk, prose.split()))]
        else:
            known = [word for word in user_tokens if word in vocabulary.index]
            prose, new_tokens = " ".join(known), [t for word in known for t in (Token(word, word), _BOUNDARY_TOKEN)]
        # Copies of one message count once, even if they differ in a code or a name.
        bag = frequent_words.intersection([token.word for token in new_tokens])
        if bag and bag not in seen_bags:
            seen_bags.add(bag)
            budgets[topic] -= len(prose)
            tokens += [*new_tokens, _BOUNDARY_TOKEN]
            token_documents += [len(sampled_rows)] * (len(new_tokens) + 1)
            sampled_rows.append(row)
    return DocumentSample(tokens, token_documents, np.array(sampled_rows, np.int64), assignments[sampled_rows])


def select_rows(assignments: Array) -> list[int]:
    """Return an equal number of random rows of each topic that has that many, in random order."""
    order, topics = np.random.default_rng(0).permutation(len(assignments)), np.unique(assignments[assignments >= 0])
    limit = np.clip(TARGET_DOCUMENT_COUNT // max(len(topics), 1), MIN_TOPIC_DOCUMENTS, MAX_TOPIC_DOCUMENTS)
    shuffled = assignments[order]
    return [row for topic in topics for row in order[shuffled == topic][:limit].tolist()]


def _split_chunk(chunk: str, tokenizer: Tokenizer) -> Iterator[Token]:
    """Yield the tokens of `chunk`, which has no whitespace, with the one-letter words that `tokenizer` drops."""
    end = 0
    for word, start, stop in chain(tokenizer.split_spans(chunk), [("", len(chunk), len(chunk))]):
        gap = chunk[end:start]
        if not end and _SINGLE_LETTER.fullmatch(gap):
            yield Token(gap[0].lower(), gap[0])
        elif gap.lower().endswith(("n't", "n’t")):
            yield Token("not", "not")
        elif gap and not (gap == "-" and end and word):
            yield NUMBER_TOKEN if _NUMBER.fullmatch(gap) else _BOUNDARY_TOKEN
        if word:
            yield Token(word, chunk[start:stop], gap if end and gap in ("", "-") else " ")
        end = stop
