"""Keeps personal data out of prompts, and documents' text out of labels, which are shared and outlive an erasure."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from topicd.models.languages.segmentation import UNSPACED_CHARACTER
from topicd.models.text.addresses import ADDRESS, ENCODED_AT_SIGN, mask_spelled_out_addresses
from topicd.models.text.tokenizer import normalize_text
from topicd.models.text.vocabulary import Vocabulary
from topicd.worker.language_model.replies import InvalidReplyError

MASK = "[…]"
MIN_COPIED_WORDS = 6
UNSPACED_CHARACTERS_PER_WORD = 2
MIN_COMMON_NAME_EXCERPTS = 3
"""A name in this many excerpts is a subject, even if it is too frequent for the vocabulary."""

# E-mail addresses, handles, URLs, and phone, card and account numbers.
_PERSONAL_DATA = re.compile(rf"{ADDRESS}|(?i:https?://|\bwww\.)[!-~]+|(?:\d[ ().-]{{0,2}}){{6,}}\d")
_WORD = regex.compile(rf"{UNSPACED_CHARACTER.pattern}|(?:(?!{UNSPACED_CHARACTER.pattern})[\p{{L}}\p{{M}}\p{{N}}])+")
# A capitalized word that does not start a sentence, or a code.
_NAME = regex.compile(r"(?<=(?:[\w,:]|\b(?:Mrs?|Ms|Dr)\.) )\p{Lu}\w+|\b(?=\w*\d)\w{5,}")


class PrivacyError(InvalidReplyError):
    pass


def mask_personal_data(text: str) -> str:
    return _PERSONAL_DATA.sub(MASK, mask_spelled_out_addresses(ENCODED_AT_SIGN.sub("@", text)))


def find_rare_names(excerpts: Iterable[str], vocabulary: Vocabulary) -> set[str]:
    """Return the lower-case names and codes in `excerpts` that too few documents share to be in `vocabulary`."""
    names, counts = set[str](), Counter[str]()
    for excerpt in excerpts:
        names.update(_NAME.findall(excerpt))
        counts.update(set(_split_words(excerpt)))
    normalize_word, stop_words = vocabulary.preprocessor.tokenizer.normalize_word, set(vocabulary.stop_words)
    unknown = (
        name for name in names if (word := normalize_word(name)) not in vocabulary.index and word not in stop_words
    )
    return {name for name in map(normalize_text, unknown) if counts[name] < MIN_COMMON_NAME_EXCERPTS}


def check_privacy(text: str, excerpts: Sequence[str], rare_names: set[str]) -> None:
    """Raise PrivacyError if `text` has personal data, or copies from `excerpts`."""
    normalized, words = unicodedata.normalize("NFKC", text), _split_words(text)
    sent_names = rare_names.intersection(word for excerpt in excerpts for word in _split_words(excerpt))
    if mask_personal_data(normalized) != normalized or not sent_names.isdisjoint(words):
        detail = "The reply has an address, a URL, a long number or a name from a document."
        raise PrivacyError(detail, "Mention no name, address, URL or number.")
    if not _find_runs(text).isdisjoint(run for excerpt in excerpts for run in _find_runs(excerpt)):
        raise PrivacyError(f"The reply copies {MIN_COPIED_WORDS} or more consecutive words of a document.", "")


def _split_words(text: str) -> list[str]:
    """In unspaced scripts, each character is an item."""
    return list(_WORD.findall(normalize_text(text)))


def _find_runs(text: str) -> set[tuple[str, ...]]:
    units = []
    for word in _split_words(text):
        units += [word] * (1 if UNSPACED_CHARACTER.match(word) else UNSPACED_CHARACTERS_PER_WORD)
    length = MIN_COPIED_WORDS * UNSPACED_CHARACTERS_PER_WORD
    return {tuple(units[start : start + length]) for start in range(len(units) - length + 1)}
