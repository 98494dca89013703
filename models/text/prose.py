"""Removing handles, addresses, URLs and ignored words from the encoder's text, with the punctuation around them."""

import re
from collections.abc import Iterable
from itertools import chain, pairwise

from topicd.models.text.addresses import ADDRESS, ADDRESS_OR_URL_HINT, URL
from topicd.models.text.tokenizer import Span

_GAP = "\uffff"  # a noncharacter, which marks removed text
_SEPARATORS = " ,;:|/–—，；：、-"
_SENTENCE_ENDS = ".!?…。！？"
_ADDRESS_OR_URL = re.compile(f"{ADDRESS}|{URL}")
_HINT = re.compile(ADDRESS_OR_URL_HINT)
_ADDRESS_SUFFIXES = ".,;:!?)]>\"'’*"  # The patterns match these at the end of an address too.
_AFFIXED_GAP = re.compile(rf"[#＃]?{_GAP}(?:['’] ?[sS]\b|(?<!['‘].)['’](?= )|[®™]|-(?=\w))*+")
_ADJACENT_GAPS = re.compile(rf"{_GAP}(?:[{_SEPARATORS}]*+(?:[&+] ?)?{_GAP})++")
_ENCLOSED_GAP = re.compile(rf"""[(\[<（“«"'] ?{_GAP} ?[)\]>）”»"']""")
_SENTENCE_PREFIX = re.compile(rf"[{_SENTENCE_ENDS}{_SEPARATORS}]*(?: |$)|[,:!?，；：、。！？]+")
_CLAUSE_END = re.compile(rf" ?(?:[,;:){_SENTENCE_ENDS}]++(?!\w)|[，；：、。！？]|$)")


def remove_from_prose(text: str, spans: Iterable[Span]) -> str:
    """Return `text`, whose only whitespace is single spaces, without its addresses, its URLs and `spans`."""
    offsets = pairwise([0, *chain.from_iterable(span[1:] for span in spans), len(text)])
    marked = _GAP.join(text[start:end] for start, end in [*offsets][::2])
    if _HINT.search(marked):
        marked = " ".join(
            _ADDRESS_OR_URL.sub(_mark_address, chunk) if not chunk.isalpha() and _HINT.search(chunk) else chunk
            for chunk in marked.split(" ")
        )
    if _GAP not in marked:
        return text
    for pattern in (_AFFIXED_GAP, _ADJACENT_GAPS, _ENCLOSED_GAP, _ADJACENT_GAPS):
        marked = pattern.sub(_GAP, marked)
    pieces = marked.split(_GAP)
    for index in range(len(pieces) - 1):
        pieces[index], pieces[index + 1] = _trim_punctuation(pieces[index], pieces[index + 1])
    return " ".join("".join(pieces).split())


def _mark_address(address: re.Match[str]) -> str:
    return _GAP + address[0][len(address[0].rstrip(_ADDRESS_SUFFIXES)) :]


def _trim_punctuation(left: str, right: str) -> tuple[str, str]:
    """Return the texts on both sides of a gap, without the punctuation that only set off the removed text."""
    clause = left.rstrip(_SEPARATORS)
    if not clause or clause[-1] in _SENTENCE_ENDS:
        prefix = _SENTENCE_PREFIX.match(right)
        space = " " * (left.endswith(" ") or right.startswith(" "))
        return clause + space, right[prefix.end() if prefix else 0 :]
    return (clause, right.lstrip()) if _CLAUSE_END.match(right) else (left, right)
