"""Documents as streams of token ids, for both training and inference."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.text.mail import Message, parse_message
from topicd.models.text.markup import blank_markup
from topicd.models.text.token_stream import TokenStream
from topicd.models.text.tokenizer import SEPARATORS, Tokenizer, filter_user_tokens

BOUNDARY_ID, NEWLINE_ID, FIRST_WORD_ID = 0, 1, len(SEPARATORS)
MAX_SHORT_TEXT_TOKENS = 50  # In longer texts, function words and bigrams mostly reflect the style, not the subject.


@dataclass(frozen=True)
class TokenizedCorpus:
    """One stream for each field of `Message`. A token id is an index into `words`."""

    words: list[str]
    body: TokenStream
    subject: TokenStream
    quoted: TokenStream
    is_pretokenized: Array
    """Whether the user provided each document's tokens."""
    stripped_count: int
    """The number of documents that had headers, quotes or a signature."""

    @property
    def has_short_texts(self) -> bool:
        return len(self.body.ids) <= MAX_SHORT_TEXT_TOKENS * len(self.body)

    def slice_documents(self, start: int, stop: int) -> TokenizedCorpus:
        """Return a range of the documents, with only their own words."""
        streams = [stream.slice_documents(start, stop) for stream in (self.body, self.subject, self.quoted)]
        is_used = np.arange(len(self.words)) < FIRST_WORD_ID
        for stream in streams:
            is_used[stream.ids] = True
        new_ids = is_used.cumsum(dtype=np.int32) - 1
        body, subject, quoted = (TokenStream(new_ids[stream.ids], stream.offsets) for stream in streams)
        words = [self.words[word_id] for word_id in is_used.nonzero()[0].tolist()]
        return TokenizedCorpus(words, body, subject, quoted, self.is_pretokenized[start:stop], 0)

    def select_documents(self, rows: Array) -> TokenizedCorpus:
        """Return the documents in the ascending `rows`."""
        body, subject, quoted = (stream.select_documents(rows) for stream in (self.body, self.subject, self.quoted))
        return TokenizedCorpus(self.words, body, subject, quoted, self.is_pretokenized[rows], 0)

    def mask_tokens(self, mask: Array) -> TokenizedCorpus:
        """Return a copy in which the body tokens in `mask` are replaced with BOUNDARY_ID."""
        return replace(self, body=TokenStream(np.where(mask, np.int32(BOUNDARY_ID), self.body.ids), self.body.offsets))


def drop_separators(stream: TokenStream) -> TokenStream:
    return stream.filter_tokens(stream.ids >= FIRST_WORD_ID)


def extract_message(text: str, *, strip_mail: bool) -> Message:
    text = blank_markup(text)
    return parse_message(text) if strip_mail else Message(text)


def _create_id_table() -> defaultdict[str, int]:
    """Return a mapping that assigns the next id to each new token."""
    return defaultdict(count(FIRST_WORD_ID).__next__, zip(SEPARATORS, count()))


def tokenize_body(body: str, tokenizer: Tokenizer) -> TokenizedCorpus:
    """Return a corpus of one document, from the body that `extract_message` returns."""
    id_by_token = _create_id_table()
    ids = np.fromiter(map(id_by_token.__getitem__, tokenizer.split_tokens(body)), np.int32)
    stream, empty = TokenStream(ids, np.array([0, len(ids)])), TokenStream(ids[:0], np.array([0, 0]))
    return TokenizedCorpus(list(id_by_token), stream, empty, empty, np.array([False]), 0)


def tokenize_documents(documents: Iterable[Document], tokenizer: Tokenizer, *, strip_mail: bool) -> TokenizedCorpus:
    id_by_token = _create_id_table()
    buffers = [(array("i"), array("q", [0])) for _ in Message._fields]
    is_pretokenized, stripped_count = [], 0
    for text, user_tokens in documents:
        is_pretokenized.append(user_tokens is not None)
        if user_tokens is None:
            plain_text = blank_markup(text)
            message = parse_message(plain_text) if strip_mail else Message(plain_text)
            stripped_count += message.body.rstrip() != plain_text.rstrip()
            field_tokens = [field and tokenizer.split_tokens(field) for field in message]
        else:
            field_tokens = [filter_user_tokens(user_tokens), (), ()]
        for (ids, offsets), tokens in zip(buffers, field_tokens, strict=True):
            if tokens:
                ids.frombytes(np.fromiter(map(id_by_token.__getitem__, tokens), np.int32).tobytes())
            offsets.append(len(ids))
    body, subject, quoted = (TokenStream(np.asarray(ids), np.asarray(offsets)) for ids, offsets in buffers)
    return TokenizedCorpus(list(id_by_token), body, subject, quoted, np.array(is_pretokenized, bool), stripped_count)
