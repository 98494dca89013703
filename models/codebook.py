"""The topics that a user defines: the entries of a codebook, or the values of a label column."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from topicd.models.errors import InvalidInputError

MAX_TOPICS = 1000
MAX_LABEL_CHARACTERS, MAX_DESCRIPTION_CHARACTERS = 200, 1000
MAX_EXAMPLES, MAX_EXAMPLE_CHARACTERS = 50, 2000
MAX_CODEBOOK_CHARACTERS = 1_000_000
MAX_LABELS_PER_DOCUMENT_RATIO = 0.5  # A column with more distinct values holds identifiers or free text.
MAX_LIST_CHARACTERS = 100_000

_ZERO_FRACTION = re.compile(r"^(-?\d+)\.0+$")
_QUOTED_ITEM = re.compile(r"'[^']*'|\"[^\"]*\"")


class CodebookEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    label: str = Field(min_length=1, max_length=MAX_LABEL_CHARACTERS)
    description: str = Field("", max_length=MAX_DESCRIPTION_CHARACTERS, description="What belongs in the topic.")
    examples: list[Annotated[str, StringConstraints(min_length=1, max_length=MAX_EXAMPLE_CHARACTERS)]] = Field(
        [], max_length=MAX_EXAMPLES, description="Texts that belong in the topic."
    )
    parent: str | None = Field(None, max_length=MAX_LABEL_CHARACTERS, description="The theme that groups the topic.")

    @field_validator("description", mode="before")
    @classmethod
    def _accept_null_description(cls, description: object) -> object:
        return "" if description is None else description

    @field_validator("parent")
    @classmethod
    def _drop_blank_parent(cls, parent: str | None) -> str | None:
        return parent or None


class ParsedLabels(NamedTuple):
    names: list[str]
    """Each label in its most frequent spelling, in descending order of frequency."""
    ids: list[tuple[int, ...]]
    """Each cell's indexes in `names`. Empty for a blank cell."""


def normalize_label(label: str) -> str:
    """Return a key that is equal for labels that differ only in case or outer spaces, and for 1 and 1.0."""
    return unicodedata.normalize("NFC", _ZERO_FRACTION.sub(r"\1", label.strip().casefold()))


def validate_codebook(entries: list[CodebookEntry]) -> list[CodebookEntry]:
    """Return `entries` with one spelling of each parent, or raise ValueError."""
    index_by_key, parent_by_key = dict[str, int](), dict[str, str]()
    for index, entry in enumerate(entries):
        if (first := index_by_key.setdefault(normalize_label(entry.label), index)) != index:
            raise ValueError(f"Entries {first} and {index} have the same label, {entry.label!r}. Rename or remove one")
    size = sum(len(text) for entry in entries for text in (entry.label, entry.description, *entry.examples))
    if size > MAX_CODEBOOK_CHARACTERS:
        raise ValueError(
            f"The codebook has {size:,} characters; the maximum is {MAX_CODEBOOK_CHARACTERS:,}. "
            "Provide many examples in a label_column"
        )
    return [
        entry.model_copy(update={"parent": parent_by_key.setdefault(normalize_label(entry.parent), entry.parent)})
        if entry.parent
        else entry
        for entry in entries
    ]


def split_labels(cell: str | None, separator: str | None) -> list[str]:
    items = _parse_list((cell or "").strip())
    parts = [part for item in items for part in item.split(separator)] if separator else items
    return [label for part in parts if (label := part.strip())]


def _parse_list(cell: str) -> list[str]:
    """Return the items of a list in JSON, or in Python's syntax as pandas writes it to CSV. Otherwise, `[cell]`."""
    if cell.startswith("[") and cell.endswith("]") and len(cell) <= MAX_LIST_CHARACTERS:
        with suppress(ValueError, RecursionError):
            return [str(item) for item in json.loads(cell) if item is not None]
        if not _QUOTED_ITEM.sub("", cell[1:-1]).strip(", \n"):
            return [item[1:-1] for item in _QUOTED_ITEM.findall(cell)]
    return [cell]


def parse_labels(cells: Sequence[str | None], separator: str | None, *, min_label_count: int = 2) -> ParsedLabels:
    """Return the labels of a column that has one cell per document, or raise InvalidInputError.

    `min_label_count` is lower where other topics exist: those of a codebook or a base model, or discovered ones.
    """
    cell_counts, spellings = Counter(cells), defaultdict[str, Counter[str]](Counter)
    for cell, count in cell_counts.items():
        for label in split_labels(cell, separator):
            spellings[normalize_label(label)][label] += count
        if len(spellings) > MAX_TOPICS:
            break
    keys = sorted(spellings, key=lambda key: (-spellings[key].total(), key))
    names = [spellings[key].most_common(1)[0][0] for key in keys]
    _require_usable_labels(names, len(cells), min_label_count)
    id_by_key = {key: index for index, key in enumerate(keys)}
    ids_by_cell = {
        cell: tuple(dict.fromkeys(id_by_key[normalize_label(label)] for label in split_labels(cell, separator)))
        for cell in cell_counts
    }
    return ParsedLabels(names, [ids_by_cell[cell] for cell in cells])


def _require_usable_labels(names: Sequence[str], document_count: int, min_label_count: int) -> None:
    fix = "Name a column of categories, and set label_separator if a cell has several."
    if len(names) < min_label_count and not names:
        problem = "is blank in every document. Label some documents, or provide a codebook."
    elif len(names) < min_label_count:
        problem = "has a single label. Label documents of another class, or set topics to discover the others."
    elif len(names) > MAX_TOPICS:
        problem = f"has more than {MAX_TOPICS:,} different labels, the maximum number of topics. {fix}"
    elif len(names) > MAX_LABELS_PER_DOCUMENT_RATIO * document_count:
        problem = f"has {len(names)} different labels in {document_count} documents, so most are unique. {fix}"
    elif (length := max(map(len, names), default=0)) > MAX_LABEL_CHARACTERS:
        problem = f"has a label of {length:,} characters; the maximum is {MAX_LABEL_CHARACTERS}. {fix}"
    else:
        return
    raise InvalidInputError("invalid_labels", f"label_column {problem}")
