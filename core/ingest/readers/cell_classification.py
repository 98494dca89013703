"""Classifies a cell by its text alone: a column name, a survey prompt, or a record's content."""

import re
from enum import Enum, auto

from topicd.core.ingest.batches import COMMON_COLUMN_NAME
from topicd.models.languages.segmentation import UNSPACED_CHARACTER

_MAX_LENGTH = 500

# A record may have one of these as its category, so they name a column only above text.
_TEXT_NAME = (
    r"(?:text|comment|feedback|review|message|response|answer|question|complaint|narrative|description|reason|note|"
    r"remark|opinion|suggestion|summary|detail|issue|problem|story|verbatim|abstract|body|content|transcript|tweet|"
    r"commentaire|réponse|remarque|comentario|comentário|respuesta|resposta)s?|kommentare?|meinung|antwort(?:en)?|"
    r"anmerkung(?:en)?|beschreibung|nachricht|avis|opinión|descripción|commento|opmerking(?:en)?|отзыв|комментарий"
)
_FIELD_NAME = (
    r"id|name|title|label|subject|category|type|status|product|author|user|date|time|timestamp|year|age|score|rating|"
    r"stars|amount|price|number|nr|index|nps|country|sentiment|datum|zeitstempel|titel|kategorie|bewertung|nummer|"
    r"horodateur|titre|nom|catégorie|fecha|marca temporal|título|nombre|categoría|data/hora|дата|отметка времени"
)
_FIELD = re.compile(
    rf"{_FIELD_NAME}|\w+[ _](?:id|date)|\w+_(?:{_FIELD_NAME}|at)|(?-i:\w+[a-z]I[dD])|email address|"
    r"(?:start|completion) time|q\d{1,2}(?:[_.:].*)?|.{0,4}(?:时间|日期|编号|评分)|タイムスタンプ|타임스탬프",
    re.I,
)
_TEXT = re.compile(rf"{_TEXT_NAME}|\w+_(?:{_TEXT_NAME})", re.I)
_LABEL = re.compile(
    rf"(?!no |bad |poor |slow |great |good )(?:[\w-]+ ){{1,3}}(?:{_TEXT_NAME}|{_FIELD_NAME})(?: \(.*\))?|"
    rf"(?:\w+ )?(?:{_TEXT_NAME}|{_FIELD_NAME})(?: ?[(/&-]|"
    r" (?:of|for|about|on|or|and|de[sr]?|du|zu[mr]?|sobre) | \S+$).*",
    re.I,
)
_INSTRUCTION = re.compile(
    r"(?:^|[,.] )(?:please,? |briefly )?(?:tell us|let us know|describe|explain|share|specify|rate|elaborate|"
    r"(?:give|provide|enter|leave|add|write|list|state) (?:us |a |any |your |the reason|details)|use this)|"
    r"^(?:if (?:yes|no|so|not|other),|any (?:other|further|additional) |anything else|other \()|"
    r"\b(?:beschreiben|nennen|erläutern|begründen|teilen|bewerten) sie\b|\b(?:décri(?:vez|re)|précise[zr]|"
    r"explique[zr]?|dites-nous|cuéntanos|cuéntenos|describa|indique|descreva|descrivi|beschrijf)\b|"
    r"^请(?:描述|填写|说明|留下|输入)|お書き|ご記入",
    re.I,
)
_QUESTION = re.compile(r"[?？؟:：]\s*+(?:\*|[(\[].*[)\]])?$")
_FIRST_PERSON = re.compile(
    r"\bI\b|(?i:\b(?:my|me|ich|mein\w{0,2}|mir|mich|je|mon|mes|mis?|ik|mijn|meu|minha|я|мо[йяюеи])\b)|我(?!们)|私(?!たち)"
)


class CellType(Enum):
    FIELD_NAME = auto()
    TEXT_NAME = auto()
    LABEL = auto()
    """A phrase that contains a common column name, such as "Reason for the score"."""
    PROMPT = auto()
    QUESTION = auto()
    WORD = auto()
    TWO_WORDS = auto()
    PHRASE = auto()
    SENTENCE = auto()


def count_words(cell: str) -> int:
    """Return the word count of the first `_MAX_LENGTH` characters. In unspaced scripts, four characters are a word."""
    prefix = cell[:_MAX_LENGTH]
    return len(prefix.split()) + (0 if prefix.isascii() else max(len(UNSPACED_CHARACTER.findall(prefix)) - 3, 0) // 4)


def classify_cell(cell: str) -> CellType:
    if len(cell) > _MAX_LENGTH:
        return CellType.SENTENCE
    if _FIELD.fullmatch(cell):
        return CellType.FIELD_NAME
    if _TEXT.fullmatch(cell) or COMMON_COLUMN_NAME.fullmatch(cell):
        return CellType.TEXT_NAME
    word_count = count_words(cell)
    if word_count > 1 and _FIRST_PERSON.search(cell):
        return CellType.SENTENCE
    if _INSTRUCTION.search(cell):
        return CellType.PROMPT
    if _QUESTION.search(cell):
        return CellType.QUESTION
    if cell.endswith(("!", "。", "！")) or (word_count > 1 and cell.endswith(".")):
        return CellType.SENTENCE
    if word_count <= 6 and _LABEL.fullmatch(cell):
        return CellType.LABEL
    return {1: CellType.WORD, 2: CellType.TWO_WORDS}.get(word_count, CellType.PHRASE)
