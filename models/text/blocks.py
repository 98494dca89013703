"""Process a long text in blocks, because one call of `re` or `str` holds the GIL until it returns."""

import re
from collections.abc import Callable, Iterator

BLOCK_LENGTH = 20_000
_OVERLAP = 2_000
_WHITESPACE = re.compile(r"\s")
_PUNCTUATION = re.compile(r"[,，。、！？]")


def split_blocks(text: str) -> Iterator[str]:
    """Yield consecutive blocks that end at whitespace, or else at punctuation, if any is within `BLOCK_LENGTH`."""
    start = 0
    while (limit := start + 2 * BLOCK_LENGTH) < len(text):
        window = (text, start + BLOCK_LENGTH, limit)
        boundary = _WHITESPACE.search(*window) or _PUNCTUATION.search(*window)
        end = boundary.end() if boundary else limit
        yield text[start:end]
        start = end
    yield text[start:]


def find_matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Yield `pattern.finditer(text)`, for matches of at most `_OVERLAP` characters."""
    for start in range(0, len(text), BLOCK_LENGTH):
        for match in pattern.finditer(text, start, start + BLOCK_LENGTH + _OVERLAP):
            if match.start() < start + BLOCK_LENGTH:
                yield match


def replace_matches(pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str], text: str, prefix: str) -> str:
    """Return `pattern.sub(replace, text)`, for matches that start with `prefix` and do not contain it again."""
    if len(text) <= BLOCK_LENGTH:
        return pattern.sub(replace, text)
    segments, start = [], 0
    while (end := text.find(prefix, start + BLOCK_LENGTH)) >= 0:
        segments.append(pattern.sub(replace, text[start:end]))
        start = end
    return "".join([*segments, pattern.sub(replace, text[start:])])
