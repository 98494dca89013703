"""The role of each column of a codebook's table, or of each key of its JSON objects, by its name."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from topicd.core.columns.names import split_name

type Role = Literal["label", "parent", "description", "examples"]

_CHILD_WORDS = r"child|sub ?code|sub ?category|sub ?categories|sub ?theme|sub ?topic"
_LABEL_WORDS = r"label|name|title|code|tag|topic|intent|class|issue|reason|type"
"""In order of preference: beside a `Name`, a `Code` is an identifier."""
_PARENT_WORDS = r"parent|theme|category|categories|group|net|family|domain"
"""In order of preference: beside a `Theme`, a `Category` is the label."""
_DESCRIPTION_WORDS = r"description|desc|definition|meaning|explanation|inclusion|when to use|use when"
_EXAMPLE_WORDS = r"example|exemplar|quote|quotation|verbatim|sample|keyword|key word"
_EXCLUSION_WORDS = r"exclusion|exclude|not|non|counter|negative"
_MODIFIER_WORDS = r"main|top|level|short|full|of|the|or|and|optional|required|s|\d+"
_NUMBER_OR_IDENTIFIER = re.compile(r"[^\W\d]{0,4}[-_. ]?\d[\d._-]*[a-z]?")
MAX_NAME_WORDS = 6


class ColumnRoles(NamedTuple):
    """Column indices."""

    label: int
    parent: int | None = None
    description: int | None = None
    examples: Sequence[int] = ()


def _contains_word(words: str, name: str) -> bool:
    return bool(re.search(rf"\b({words})s?\d*\b", split_name(name)))


def _rank_name(words: str, name: str) -> int:
    """Return the index of the first of the alternatives in `words` that `name` contains."""
    return next(index for index, word in enumerate(words.split("|")) if _contains_word(word, name))


def classify_name(name: str) -> Role | None:
    """A label's or a parent's name has no other words, so that an entry such as `Name change` is no header."""
    if len(split_name(name).split()) > MAX_NAME_WORDS or _contains_word(_EXCLUSION_WORDS, name):
        return None
    if _contains_word(_EXAMPLE_WORDS, name):
        return "examples"
    if _contains_word(_DESCRIPTION_WORDS, name):
        return "description"
    known_words = "|".join([_CHILD_WORDS, _LABEL_WORDS, _PARENT_WORDS, _MODIFIER_WORDS])
    if not re.fullmatch(rf"(({known_words})s? )+", split_name(name) + " "):
        return None
    if _contains_word(_PARENT_WORDS, name) and not _contains_word(_CHILD_WORDS, name):
        return "parent"
    return "label" if _contains_word(f"{_CHILD_WORDS}|{_LABEL_WORDS}", name) else None


def contains_identifiers(cells: Sequence[str]) -> bool:
    """Return whether a column has only values such as `101`, `2.1` or `B3`."""
    return all(_NUMBER_OR_IDENTIFIER.fullmatch(cell) for cell in cells if cell)


def assign_roles(names: Sequence[str], columns: Mapping[int, Sequence[str]]) -> ColumnRoles | None:
    """Return None if no column can be the label. `columns` has the cells of each column that is not blank."""

    def find_columns(role: Role, preferred_words: str) -> list[int]:
        indices = [index for index in columns if classify_name(names[index]) == role]
        return sorted(indices, key=lambda index: _rank_name(preferred_words, names[index]))

    all_labels = find_columns("label", f"{_CHILD_WORDS}|{_LABEL_WORDS}")
    labels = [index for index in all_labels if not contains_identifiers(columns[index])]
    parents = [index for index in find_columns("parent", _PARENT_WORDS) if not contains_identifiers(columns[index])]
    descriptions = find_columns("description", _DESCRIPTION_WORDS)
    descriptions.sort(key=lambda index: _contains_word(_PARENT_WORDS, names[index]))
    if len(labels) > 1 and _contains_word(_CHILD_WORDS, names[labels[0]]):
        parents.append(labels[1])  # `Code` beside `Subcode`
    if labels:
        label = labels[0]
    elif len(parents) > 1 or (parents and (not descriptions or _is_unique(columns[parents[0]]))):
        label = parents.pop()
    elif descriptions:  # A survey's code frame: a number and a description.
        label = descriptions.pop(0)
    elif all_labels:
        label = all_labels[0]
    else:
        return None
    examples = sorted(find_columns("examples", _EXAMPLE_WORDS))
    return ColumnRoles(label, next(iter(parents), None), next(iter(descriptions), None), examples)


def _is_unique(cells: Sequence[str]) -> bool:
    return all(cells) and len(set(cells)) == len(cells)
