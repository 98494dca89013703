"""Split text into lower-case words."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import regex

from topicd.models.languages import turkish
from topicd.models.languages.segmentation import MAX_WORD_LENGTH, SEGMENTED_CHARACTER, segment_words
from topicd.models.text.addresses import ADDRESS, ADDRESS_OR_URL_HINT, ENCODED_AT_SIGN, URL, mask_spelled_out_addresses
from topicd.models.text.blocks import BLOCK_LENGTH, split_blocks
from topicd.models.text.markup import FILLER, blank_markup
from topicd.models.text.terms import find_terms

TOKENIZER_VERSION = 2
"""A model stores its version, because its vocabulary and boilerplate hashes match only that version's words.

Version 1 has no terms, no Turkish rules and no `_SPELLING_VARIANTS`, and strips Korean particles by length alone.
"""
BOUNDARY = " "
"""A token for a number, a symbol or anything else that ends a phrase."""
NEWLINE = "\n"
"""A token for a line break."""
CLAUSE_END, SENTENCE_END = "\t", "\f"
"""Tokens for punctuation. Like the other separators they are whitespace, so that no user-provided token is one."""
SEPARATORS = (BOUNDARY, NEWLINE, CLAUSE_END, SENTENCE_END)

_NEWLINE_CHUNK = "\x01"
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*+(?:[\xad\u200c\u200d]++[\p{L}\p{M}\p{N}]*+)*+")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")
_NON_WORD = re.compile(
    rf"{ADDRESS}|{URL}"
    r"|(?ai:\b[a-z]{2,6}n['’]t\b"
    r"|[\[<{(](?:redacted|removed|deleted|masked)[\]>})])"
)
# Every match of `_NON_WORD` contains a match of this pattern, which is much faster.
_NON_WORD_HINT = re.compile(rf"{ADDRESS_OR_URL_HINT}|['’][tT]|[\]>}})](?<=[dD].)")
# ASCII punctuation counts only at the end of a chunk, unlike that in "3.5" and "1,000".
_SENTENCE_PUNCTUATION = re.compile(r"""[。！？；؟।]|[.!?;…]["'”’)*]{0,3}\Z""")
_CLAUSE_PUNCTUATION = re.compile(r"""[，、：،—]|[,:)–-]["'”’*]{0,3}\Z""")
_PLAIN_CHUNK = re.compile(r"""([">*]*+)([A-Za-z][A-Za-z0-9]{0,39}+|[0-9]{1,40}+)([.,;:!?")*]*+)""")
# Addresses; phone, card and account numbers; and the placeholders that redaction leaves.
_PERSONAL_DATA = regex.compile(r"\S[@＠﹫]\S|(?:\d[ ().-]{0,2}){7}|xxxx|^x{2,}\d*$", regex.I)
_STACKED_MARKS = regex.compile(r"(\p{M}{30})\p{M}+")  # normalizing these takes quadratic time
_ARABIC_MARKS = [0x640, *range(0x64B, 0x653), 0x670]  # tatweel and vowels
_HEBREW_MARKS = [*range(0x591, 0x5BE), 0x5BF, 0x5C1, 0x5C2, 0x5C7]  # cantillation and vowels
_SPELLING_VARIANTS = str.maketrans("״”׳’\u2010", "\"\"''-", "".join(map(chr, _ARABIC_MARKS + _HEBREW_MARKS)))

type _ChunkSpan = tuple[str, int, int]


class Span(NamedTuple):
    word: str
    start: int
    end: int


def normalize_text(text: str) -> str:
    """Return `text` in lower-case NFKC form. `lower` alone would leave a combining dot after Turkish İ."""
    if text.isascii():
        return text.lower()
    text = _STACKED_MARKS.sub(r"\1", text.replace(FILLER, ""))
    # NFKC would split the vowel am of Thai and Lao in two.
    return unicodedata.normalize("NFC" if "ำ" in text or "ຳ" in text else "NFKC", text).replace("İ", "i").lower()


def _classify_gap(gap: str, *, ends_chunk: bool) -> str:
    """Return the separator for the characters between two words."""
    gap = gap if ends_chunk else gap + " "
    return (
        SENTENCE_END
        if _SENTENCE_PUNCTUATION.search(gap)
        else CLAUSE_END
        if _CLAUSE_PUNCTUATION.search(gap)
        else BOUNDARY
    )


def _mask_match(match: re.Match[str]) -> str:
    return "." * len(match[0])


def _decode_at_signs(text: str) -> str:
    return ENCODED_AT_SIGN.sub(lambda sign: "@" * len(sign[0]), text) if "40" in text else text


class _BoundedCache[T](dict[str, T]):
    """Memoizes short strings, most of which recur. Long ones are not stored, which bounds the memory.

    A hit runs no Python code. `lru_cache` behind a length check tokenizes 1.2 to 1.5 times slower, cachetools 1.7 to 2.
    """

    def __init__(self, compute: Callable[[str], T]) -> None:
        self._compute = compute

    def __missing__(self, text: str) -> T:
        value = self._compute(text)
        if len(text) <= MAX_WORD_LENGTH:
            if len(self) >= 200_000:
                self.clear()
            self[text] = value
        return value


_INNER_SEPARATORS = _BoundedCache(partial(_classify_gap, ends_chunk=False))
_FINAL_SEPARATORS = _BoundedCache(partial(_classify_gap, ends_chunk=True))


class Tokenizer:
    """The rules of one `version`. Use `get_tokenizer`, which shares the caches."""

    def __init__(self, version: int, *, is_turkish: bool) -> None:
        self.version, self._is_turkish = version, is_turkish
        self._word_cache, self._chunk_cache = _BoundedCache(self._parse_word), _BoundedCache(self._tokenize_chunk)
        self.split_chunk = self._chunk_cache.__getitem__  # from a line break or a text without whitespace to tokens

    def normalize_word(self, word: str) -> str:
        word = normalize_text(turkish.lower_dotless_i(word) if self._is_turkish else word)
        return word if word.isascii() or self.version == 1 else word.translate(_SPELLING_VARIANTS)

    def split_tokens(self, text: str) -> Iterable[str]:
        """Return the words, with SEPARATORS between them."""
        if len(text) <= BLOCK_LENGTH:
            return self._split_block_tokens(text)
        return chain.from_iterable(map(self._split_block_tokens, split_blocks(text)))

    def split_spans(self, text: str) -> Iterator[Span]:
        """Yield the words of `split_tokens`, each with its offsets in `text`."""
        offset = 0
        for block in map(mask_spelled_out_addresses, split_blocks(text)):
            position = 0
            for chunk in block.split():
                position = block.index(chunk, position)
                for word, start, end in self._find_chunk_spans(chunk):
                    yield Span(word, offset + position + start, offset + position + end)
                position += len(chunk)
            offset += len(block)

    def split_entry(self, entry: str) -> list[str]:
        """Return the words of a stop word or seed entry, in which the handle "@United" means "united"."""
        return [span.word for span in self.split_spans(entry.strip().lstrip("@＠"))]

    def _split_block_tokens(self, block: str) -> Iterable[str]:
        chunks = mask_spelled_out_addresses(block).replace("\n", f" {_NEWLINE_CHUNK} ").split()
        return chain.from_iterable(map(self.split_chunk, chunks))

    def _tokenize_chunk(self, chunk: str) -> tuple[str, ...]:
        if chunk in (_NEWLINE_CHUNK, NEWLINE):
            return (NEWLINE,)
        if plain := _PLAIN_CHUNK.fullmatch(chunk):  # the common case
            word = self._word_cache[plain[2]] or BOUNDARY
            suffix = (_FINAL_SEPARATORS[plain[3]],) if plain[3] else ()
            return (BOUNDARY,) * bool(plain[1]) + (word,) + suffix
        tokens, end = list[str](), 0
        for word, start, stop in self._find_chunk_spans(chunk):
            if start > end and not (tokens and chunk[end:start] == "-"):
                tokens.append(_INNER_SEPARATORS[chunk[end:start]])
            tokens.append(word)
            end = stop
        return (*tokens, _FINAL_SEPARATORS[chunk[end:]]) if end < len(chunk) else tuple(tokens)

    def _find_chunk_spans(self, chunk: str) -> list[_ChunkSpan]:
        """Return (word, start, end) for each word in `chunk`, which has no whitespace."""
        if len(chunk) == 61 and chunk[0] == "M" and chunk.isupper():  # a line of a uuencoded attachment
            return []
        terms: list[_ChunkSpan] = []
        if not (chunk.isalpha() or _PLAIN_CHUNK.fullmatch(chunk)):
            if _NON_WORD_HINT.search(chunk := _decode_at_signs(chunk)):
                chunk = _NON_WORD.sub(_mask_match, chunk)
            if self.version > 1 and (term_spans := find_terms(chunk)):
                chunk, terms = self._extract_terms(chunk, term_spans)
            if self._is_turkish:
                chunk = turkish.SUFFIX.sub(_mask_match, chunk)
        if not chunk.isascii() and SEGMENTED_CHARACTER.search(chunk):
            spans: Iterable[tuple[int, int]] = segment_words(chunk, self.version)
        else:
            spans = [match.span() for match in (_ASCII_WORD if chunk.isascii() else _WORD).finditer(chunk)]
        words = [(word, start, end) for start, end in spans if (word := self._word_cache[chunk[start:end]])]
        return sorted(words + terms, key=itemgetter(1)) if terms else words

    def _extract_terms(self, chunk: str, spans: Iterable[tuple[int, int]]) -> tuple[str, list[_ChunkSpan]]:
        """Return `chunk` with each term masked, and the terms. A mask ends in 0, so a suffix is dropped with it."""
        characters, terms = list(chunk), []
        for start, end in spans:
            terms.append((self.normalize_word(chunk[start:end]).replace("(", "").replace(")", ""), start, end))
            characters[start:end] = "0".rjust(end - start, ".")
        return "".join(characters), terms

    def _parse_word(self, letters: str) -> str:
        """Return the normalized word, or "" if it is invalid or personal data."""
        word = self.normalize_word(letters)
        if word.isalpha() and 2 <= len(word) <= MAX_WORD_LENGTH and "xx" not in word:
            return word
        has_valid_length = 2 <= len(word) <= MAX_WORD_LENGTH or (len(word) == 1 and SEGMENTED_CHARACTER.match(word))
        is_word = has_valid_length and word[0].isalpha() and _WORD.fullmatch(word)
        return word if is_word and not _PERSONAL_DATA.search(word) else ""


_create_tokenizer = cache(Tokenizer)


def get_tokenizer(languages: Collection[str] = (), version: int = TOKENIZER_VERSION) -> Tokenizer:
    return _create_tokenizer(version, is_turkish=version > 1 and "tr" in languages)


def filter_user_tokens(tokens: Iterable[str]) -> Iterator[str]:
    """Yield user-provided tokens unchanged, except blank ones and personal data."""
    return (token for token in tokens if token.strip() and (token.isalpha() or not _is_personal_data(token)))


def _is_personal_data(token: str) -> bool:
    return any(
        _PERSONAL_DATA.search(_decode_at_signs(block)) or mask_spelled_out_addresses(block) != block
        for block in split_blocks(blank_markup(token) if "&" in token else token)
    )
