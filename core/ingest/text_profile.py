"""Scoring of a column as the documents' text, from its prose, its fill rate and its name."""

import re
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import match_pattern
from topicd.core.columns.names import normalize_name, split_name
from topicd.core.ingest.batches import PROSE_PATTERN, TEXT_COLUMN
from topicd.core.ingest.readers.cell_classification import CellType, classify_cell

HASH_SAMPLE_SIZE = 2000
EXCERPT_COUNT = 200
EXCERPT_CHARACTERS = 500
MAX_LIST_ITEM_BYTES = 30
"""Lists of authors, references or keywords have a separator every 10 to 25 bytes, and prose about every 100."""
MIN_PLAUSIBLE_BYTES = 20
"""The mean length of a text below which a column is not reported as an alternative."""

_LIST_SEPARATOR = re.compile(r", |[;|]")
_MAX_NAME_WORDS = 4
_SECONDARY_NAME = re.compile(
    r".*\b(repl(y|ies)\b|(developer|owner|company|business|seller|host|agent|management) (\w+ )?(response|answer)|"
    r"response from).*|(.* )?(authors?|references|citations?|keywords|tags|affiliations?|address(es)?|names?|agent)"
)


class TextProfile:
    """Add all of a column's strings before reading the properties."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.is_default_text = False
        self.prose_bytes = self._prose_count = self._nonblank_count = 0
        self._hashes: list[int] = []
        self._excerpts: list[str] = []

    def add_strings(self, texts: pa.Array) -> None:
        if normalize_name(self._name) == TEXT_COLUMN and not self.is_default_text:
            self.is_default_text = match_pattern(texts, r"\pL").true_count > 0
        prose = texts.filter(pc.match_substring_regex(texts, PROSE_PATTERN))
        self._nonblank_count += pc.not_equal(texts, "").true_count
        self._prose_count += len(prose)
        self.prose_bytes += pc.sum(pc.binary_length(prose), min_count=0).as_py()
        sample = prose[: HASH_SAMPLE_SIZE - len(self._hashes)].to_pylist()
        self._hashes += map(hash, sample)
        self._excerpts += (text[:EXCERPT_CHARACTERS] for text in sample[: EXCERPT_COUNT - len(self._excerpts)])

    @property
    def distinct_fraction(self) -> float:
        return len(set(self._hashes)) / len(self._hashes) if self._hashes else 1

    def compute_score(self) -> float:
        """Return the amount of prose, discounted for repetition and blanks, and weighted by the name."""
        if not self.prose_bytes:
            return 0
        # A list counts as a fraction of one item, since references can be far longer than the abstract.
        amount = self.prose_bytes if self._is_prose else min(self.prose_bytes, self._prose_count * self._item_bytes) / 4
        novelty = self.distinct_fraction**2 * self._compute_trigram_novelty()
        return float(amount * novelty * self._nonblank_count**0.5 * self._get_name_weight())

    def is_alternative_to(self, selected: TextProfile) -> bool:
        return (
            self.prose_bytes > max(MIN_PLAUSIBLE_BYTES * self._prose_count, selected.prose_bytes / 50)
            and self.distinct_fraction >= selected.distinct_fraction / 2
            and self._is_prose
        )

    @cached_property
    def _item_bytes(self) -> float:
        """The mean length of the parts between list separators, or of the values if they have none."""
        joined = ";".join(self._excerpts)
        return len(joined.encode()) / (len(_LIST_SEPARATOR.findall(joined)) + 1)

    @cached_property
    def _is_prose(self) -> bool:
        """False for lists and for proper names."""
        if self._item_bytes >= MAX_LIST_ITEM_BYTES:
            return True
        list_count = sum(len(_LIST_SEPARATOR.findall(text)) > 1 or ";" in text for text in self._excerpts)
        return max(list_count, sum(map(str.istitle, self._excerpts))) * 2 <= len(self._excerpts)

    def _compute_trigram_novelty(self) -> float:
        """Return the fraction of word trigrams that are distinct, which is low for texts filled in from a template."""
        texts = [text.split() for text in set(self._excerpts)]
        trigrams = [tuple(words[start : start + 3]) for words in texts for start in range(max(len(words) - 2, 1))]
        return len(set(trigrams)) / len(trigrams)

    def _get_name_weight(self) -> float:
        if classify_cell(self._name) in (CellType.PROMPT, CellType.QUESTION) and self._is_prose:
            return 3
        name = split_name(self._name)
        if len(name.split()) <= _MAX_NAME_WORDS and _SECONDARY_NAME.fullmatch(name):
            return 0.05
        last_word = name.rpartition(" ")[2]
        return 3 if classify_cell(last_word) == CellType.TEXT_NAME and last_word != "summary" else 1
