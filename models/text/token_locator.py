"""Character offsets of a text's tokens. Finding a few is much faster than `Tokenizer.split_spans`."""

import re
from bisect import bisect_right
from itertools import accumulate

from topicd.models.text.addresses import mask_spelled_out_addresses
from topicd.models.text.blocks import split_blocks
from topicd.models.text.tokenizer import SEPARATORS, Span, Tokenizer

_CHUNK = re.compile(r"(\S+|\n)")


class TokenLocator:
    def __init__(self, tokenizer: Tokenizer, text: str) -> None:
        self.text, self._tokenizer = text, tokenizer
        self._chunks, self._chunk_starts, offset = list[str](), list[int](), 0
        for block in map(mask_spelled_out_addresses, split_blocks(text)):
            parts = _CHUNK.split(block)
            self._chunks += parts[1::2]
            self._chunk_starts += list(accumulate(map(len, parts), initial=offset))[1:-1:2]
            offset += len(block)
        self._chunk_tokens = list(map(tokenizer.split_chunk, self._chunks))
        self._first_tokens = list(accumulate(map(len, self._chunk_tokens), initial=0))
        self._spans_by_chunk: dict[int, list[Span]] = {}

    def find_offset(self, position: int) -> int:
        """Return where the token at `position` of `Tokenizer.split_tokens` starts."""
        chunk = bisect_right(self._first_tokens, position) - 1
        if not (index := position - self._first_tokens[chunk]):
            return self._chunk_starts[chunk]
        if chunk not in self._spans_by_chunk:
            self._spans_by_chunk[chunk] = list(self._tokenizer.split_spans(self._chunks[chunk]))
        tokens, spans = self._chunk_tokens[chunk], self._spans_by_chunk[chunk]
        word_count = sum(token not in SEPARATORS for token in tokens[:index])
        offset = spans[word_count - 1].end if tokens[index] in SEPARATORS else spans[word_count].start
        return self._chunk_starts[chunk] + offset
