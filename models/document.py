"""The input of training and inference."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

type Columns = Mapping[str, Sequence[str]]
"""Cells by column name, one for each document. A blank cell is ""."""


class Document(NamedTuple):
    text: str
    tokens: Sequence[str] | None = None
    """User-provided tokens, which bypass the tokenizer and stop words. The sentence encoder still reads `text`."""

    @property
    def character_count(self) -> int:
        return len(self.text) + len(" ".join(self.tokens or ()))


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or pandas' NA or NaT, without importing pandas."""
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")
