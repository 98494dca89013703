"""Matching and deduplication of column names."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from topicd.core.columns.cells import replace_surrogates
from topicd.models.errors import InvalidInputError


def normalize_name(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def split_name(name: str) -> str:
    """Return the lowercase words of a name in any case style: `replyContent` gives `reply content`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def find_name(name: str, names: Collection[str]) -> str | None:
    """Return the one entry of `names` that equals `name`, ignoring case, whitespace and underscores, or None."""
    if name in names:
        return name
    matches = [candidate for candidate in names if normalize_name(candidate) == normalize_name(name)]
    return matches[0] if len(matches) == 1 else None


def resolve_name(name: str, names: Collection[str], option: str, noun: str = "column") -> str:
    """Like `find_name`, but raise InvalidInputError if no entry matches."""
    if (match := find_name(name, names)) is None:
        raise InvalidInputError(f"unknown_{noun}", f"{option} is {name!r}, but the {noun}s are {list(names)}.")
    return match


def make_column_names(header: Sequence[str]) -> list[str]:
    """Return unique names: a blank one becomes `column_<position>`, and a duplicate gets its position as a suffix."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = replace_surrogates(cell.strip()) or f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)
