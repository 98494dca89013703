"""Detecting the lines that a mail client writes above a quoted message, as opposed to prose that resembles them."""

import re
from itertools import islice

from topicd.models.text.blocks import find_matches

_MAX_CANDIDATES = 100  # per pattern and text, which bounds the work on repetitive input
_MAX_ATTRIBUTION_LENGTH = 250

# The verb of "On <date>, <sender> wrote:", and the word that such a line starts with.
_ATTRIBUTION_PATTERNS = [
    (verb, re.compile(rf"{verb}{suffix}:"), re.compile(rf"(?<!\S){first_word} "))
    for verb, suffix, first_word in [
        ("wrote", "", "On"),
        ("schrieb", r"[^:]{0,150}+", "Am"),
        ("schreef", r"[^:]{0,150}+", "Op"),
        ("a écrit", r"\s?", "Le"),
        ("escribió", "", "El"),
        ("ha scritto", "", "Il"),
        ("escreveu", "", "Em"),
    ]
]
# The lower-case words of dates and names in those languages. Months and weekdays match by prefix.
_ATTRIBUTION_WORD = re.compile(
    r"in|article|message|at|[àa]|[àa]s|las|um|om|del?|alle|ore|[ap]m|[hmps]|v[ao]n|via|uur|feira|ma|di|wo|do|vr|za|zo|"
    r"\w+dag|(?:jan|ene|gen|f[eé][bv]|m[aä]r|mrt|maa|a[pbv]r|ma[iyg]|mei|ju[nli]|giu|lug|ao[uû]|ago|aug|se[ptgx]|o[ckut]t|"
    r"nov|d[eéi][cz]|lun|mer|mi[eé]|jeu|jue|gio|ven|vie|s[aá][mb]|dim|dom|ter|qu[ai])\w*"
)
_LETTER_RUN = re.compile(r"[^\W\d_]+")
_EMAIL_OR_BRACKETED_TEXT = re.compile(r"<[^<>]*+>|\([^()]*+\)|(?<!\S)[^\s@]*+@\S++")
_TIME = re.compile(r"\d[:h]\d\d")
_DATE = re.compile(r"\d[./-]\d\d?[./-]\d")
_BRACKETED_SENDER = re.compile(r"@[^<>\s]++\s*+>")
_SENTENCE_BREAK = re.compile(r"[.!?。]\s++\S|\n\s*+\S")
_MESSAGE_REFERENCE = re.compile(r"[>|:\s]*+In (?:article |message )?<[^<>\s]+@")

_SEPARATOR = re.compile(
    r"--(?<!---)-*+ ?(?:Original Message|Ursprüngliche Nachricht|Message d'origine|Mensaje original|原始邮件) ?--"
)
_QUOTED_HEADERS = re.compile(
    r"\n *+(?:From|Von|De|Da|Van) ?: (?P<sender>.{1,200}+)\n"
    r" *+(?:Date|(?P<sent>Sent|Gesendet|Envoyé|Enviado(?: el)?|Inviato|Verzonden)) ?: (?=(?P<date>.{0,200}+))"
)
_SUBJECT = re.compile(r"(?:.*+\n){1,5}? *+(?:Subject|Betreff|Objet|Asunto|Assunto|Oggetto|Onderwerp) ?:")


def find_thread_start(text: str) -> int:
    """Return the offset of the first separator or block of headers above a quoted message, or else `len(text)`."""
    separator = next(find_matches(_SEPARATOR, text), None) if "--" in text else None
    blocks = filter(_is_header_block, islice(find_matches(_QUOTED_HEADERS, text), _MAX_CANDIDATES))
    return min((match.start() for match in (separator, next(blocks, None)) if match), default=len(text))


def _is_header_block(block: re.Match[str]) -> bool:
    """A journey or a parcel also has `From:` and `Date:`, but no subject line and no sender's address."""
    has_address, has_time = "@" in block["sender"], bool(_TIME.search(block["date"]))
    if _SUBJECT.match(block.string, block.end(), block.end() + 2000):
        return has_address or has_time or bool(block["sent"])
    return has_address and has_time


def blank_attributions(text: str) -> tuple[str, int]:
    """Blank each "On <date>, <sender> wrote:" above `>` lines. Also return the offset of the first without them."""
    thread_start = len(text)
    for verb, verb_pattern, first_word in _ATTRIBUTION_PATTERNS:
        if verb not in text:
            continue
        for match in islice(find_matches(verb_pattern, text), _MAX_CANDIDATES):
            end = match.end()
            starts = [
                word.start() for word in first_word.finditer(text, max(end - _MAX_ATTRIBUTION_LENGTH, 0), match.start())
            ]
            if not starts or (attribution := text[starts[-1] : end]).count("\n") > 1:
                continue
            start, following = starts[-1], text[end : end + 2000].strip()
            details = attribution.partition(" ")[2].replace(verb, "")
            if not following.startswith(">"):
                if _starts_thread(details, following):
                    thread_start = min(thread_start, start)
            elif _count_prose_words(details) <= 2 and (_TIME.search(details) or text[start - 1 : start] in "\n"):
                text = text[:start] + " " * len(attribution) + text[end:]
    return text, thread_start


def _starts_thread(details: str, following: str) -> bool:
    has_time, has_sender = bool(_TIME.search(details)), bool(_BRACKETED_SENDER.search(details))
    # A display name before an address may be in lower case.
    if _count_prose_words(details) > (2 if has_time and has_sender else 0):
        return False
    if following.startswith(tuple("\"'“„«‘‚")) and not (has_time and has_sender):
        return False
    # People also write a bare date and a name, so that form removes at most one sentence.
    return has_time or has_sender or bool(_DATE.search(details) and not _SENTENCE_BREAK.search(following))


def _count_prose_words(text: str) -> int:
    """Return the number of words that are not part of a date, a name or an address."""
    words = _LETTER_RUN.findall(_EMAIL_OR_BRACKETED_TEXT.sub(" ", text))
    return sum(word == "I" or (word.islower() and not _ATTRIBUTION_WORD.fullmatch(word)) for word in words)


def is_attribution_line(line: str, is_mail: bool) -> bool:
    """Return whether `line` is "<sender> writes:" or "In article <id>", as news readers write them."""
    if len(line) >= _MAX_ATTRIBUTION_LENGTH:
        return False
    if (is_mail or "@" in line) and line.rstrip().endswith((" writes:", " wrote:")):
        return bool(_MESSAGE_REFERENCE.match(line)) or _count_prose_words(line) <= 3
    return "@" in line and bool(_MESSAGE_REFERENCE.match(line))
