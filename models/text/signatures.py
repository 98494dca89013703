"""Find a message's signature: names, job titles and contact details, as opposed to further sentences."""

import re

import regex

from topicd.models.languages.segmentation import UNSPACED_CHARACTER

_MAX_LINES = 10
_MAX_CHARACTERS = 10_000
_MAX_LINE_WORDS = 12
_MAX_CLOSING_LENGTH = 50
_DELIMITERS = ("--", "---")

_CLOSING = re.compile(
    r"(?:(?:with )?(?:best|kind|kindest|warm) (?:regards|wishes)|regards|best|cheers|thanks|many thanks|thank you|"
    r"(?:yours )?(?:sincerely|faithfully)|mit freundlichen grüßen|(?:viele|beste|freundliche) grüße|"
    r"(?:bien )?cordialement|atentamente|saludos|cordiali saluti|met vriendelijke groet|atenciosamente)[,.]?",
    re.I,
)
_DEVICE_SIGNATURE = re.compile(
    r"Sent from my (?:[A-Z][\w-]*+ ){0,3}(?i:iphone|ipad|android|samsung|galaxy|blackberry|huawei|pixel|xperia|"
    r"(?:smart|mobile |cell )?phone|mobile|tablet)(?: (?:[A-Z\d]\w*+|device|smartphone|phone)){0,3}\.?|"
    r"Get Outlook for \w+"
)
_EMAIL_AT_SIGN = re.compile(r"@(?<=\w@)\w")
_PHONE_NUMBER = re.compile(r"[0-9][0-9]{2}[-. ][0-9]{4}\b")
_STANDALONE_WORD = re.compile(r"(?<!\S)[^\W\d_]++(?:['’-][^\W\d_]++)*+(?=[,.:;!?]*+(?!\S))")
# Pronouns, auxiliaries and negations, which names and job titles lack, in the languages of `_CLOSING`.
_SENTENCE_WORD = re.compile(
    r"(?i:my|me|we|you|your|they|this|is|are|was|were|has|have|not|cannot|please|\w+n['’]t|i['’](?:m|ve|d|ll)|"
    r"ich|mein\w{0,2}|wir|ist|wurde|nicht|bitte|je|j['’]\w+|nous|pas|été|está|fue|ik|mijn|niet|não|meu|minha)|"
    r"I|it|est|mon|mi|mia|mio|non|è|foi"
)
_SENTENCE_MARK = regex.compile(rf"^P\.? ?S\b|[。！？؟।]|{UNSPACED_CHARACTER.pattern}{{16}}")
_NAME_PARTICLES = {
    "de", "del", "da", "di", "du", "dos", "la", "le", "van", "von", "der", "den", "bin", "al", "and", "of",
}  # fmt: skip
_NAME_END = re.compile(r"[,|(<]| [-–—/] ")
_DECORATION = re.compile(r"^\W|[|\t]|   ")


def find_signature_start(lines: list[str], *, is_mail: bool) -> int:
    """Return the index of the signature's first line, or else `len(lines)`."""
    first = min(max(1, len(lines) - _MAX_LINES - 1), len(lines))
    while sum(map(len, lines[first:])) > _MAX_CHARACTERS:
        first += 1
    tail = [line.strip() for line in lines[first:]]
    start = len(tail)
    # From the last line upward, since a closing and a name may precede a delimiter or contact details.
    for index, line in reversed(list(enumerate(tail))):
        if line in _DELIMITERS:
            below = [text for text in tail[index + 1 :] if text]
            is_standard = lines[first + index].rstrip("\r") == "-- "
            if _is_delimited_signature(line, below, is_mail=is_mail, is_standard=is_standard) and (
                is_standard or not is_mail or _is_shorter(below, lines[: first + index])
            ):
                start = index
        elif 0 < len(line) < _MAX_CLOSING_LENGTH and (_CLOSING.fullmatch(line) or _DEVICE_SIGNATURE.fullmatch(line)):
            if _is_name_block([text for text in tail[index + 1 : start] if text]):
                start = index
        elif is_mail and not line and all(tail[index + 1 :]):
            contact_start = index + _find_contact_block(tail[index:])
            if contact_start < start and _is_shorter(tail[contact_start:], lines[: first + contact_start]):
                start = contact_start
    return first + start


def _is_delimited_signature(delimiter: str, below: list[str], *, is_mail: bool, is_standard: bool) -> bool:
    if is_mail and is_standard:
        return True
    has_contact = _has_contact(below)
    if is_mail:
        if delimiter == "--":
            return has_contact or not below or not _is_plain_sentence(below[0])
        return (has_contact and not _is_plain_sentence(below[0])) or _is_name_block(below)
    if is_standard:
        return not below or not _is_sentence(below[0])
    return (delimiter == "--" or has_contact) and _is_name_block(below)


def _is_name_block(lines: list[str]) -> bool:
    """Return whether `lines` start with a name and have no sentence."""
    if not lines:
        return True
    name = _STANDALONE_WORD.findall(_NAME_END.split(lines[0], maxsplit=1)[0])
    is_name = len(name) <= 1 or all(not word.islower() or word in _NAME_PARTICLES for word in name)
    return (is_name or _has_contact(lines[:1])) and not any(map(_is_sentence, lines))


def _find_contact_block(paragraph: list[str]) -> int:
    """Return the index of the contact details that end a mail's last paragraph, or else `len(paragraph)`."""
    if paragraph[-1].endswith((".", "?", "!")) or not _has_contact(paragraph):
        return len(paragraph)
    start = len(paragraph)
    while start > 1 and not _is_plain_sentence(paragraph[start - 1]):
        start -= 1
    if 1 < start < len(paragraph) and paragraph[start].endswith(".") and not _has_contact([paragraph[start]]):
        start += 1  # the end of a wrapped sentence
    return start if _has_contact(paragraph[start:]) else len(paragraph)


def _has_contact(lines: list[str]) -> bool:
    text = "\n".join(lines)
    return bool(_EMAIL_AT_SIGN.search(text) or _PHONE_NUMBER.search(text))


def _is_sentence(line: str) -> bool:
    words = _STANDALONE_WORD.findall(line)
    lower_case_count = sum(word.islower() and word not in _NAME_PARTICLES for word in words)
    is_caseless = not any(word.lower() != word.upper() for word in words)
    return bool(
        len(words) > _MAX_LINE_WORDS
        or lower_case_count >= 5
        or (is_caseless and len(words) >= 5)
        or (len(words) > 1 and line.endswith((".", "!", "?")) and (lower_case_count or is_caseless or line[-1] != "."))
        or (len(words) > 2 and any(map(_SENTENCE_WORD.fullmatch, words)))
        or _SENTENCE_MARK.search(line)
    )


def _is_plain_sentence(line: str) -> bool:
    """Return whether `line` is a sentence and not a motto, which has quotation marks, a border or its own column."""
    return not _DECORATION.search(line) and _is_sentence(line)


def _is_shorter(signature: list[str], body: list[str]) -> bool:
    word_count = sum(len(line.split()) for line in signature)
    return len(" ".join(body).split(maxsplit=word_count)) > word_count
