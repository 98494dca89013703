"""Extracts a label and a description, each one bounded line of plain text, from a language model's reply."""

import json
import unicodedata
from contextlib import suppress

import regex

from topicd.models.results import TopicText
from topicd.worker.language_model.chat import INVALID_REPLY, Completion, LanguageModelError

MAX_LABEL_CHARACTERS, MAX_LABEL_WORDS = 80, 10
MAX_DESCRIPTION_CHARACTERS = 200
MAX_PARSED_CHARACTERS = 4000
FORMAT_CORRECTION = 'Reply with only "Label:" and 2 to 5 words, then "Description:" and one sentence.'

_REASONING_TAG = regex.compile(r"<(/?)(?:think|thinking|reasoning)>", regex.I)
_CODE_FENCE = regex.compile(r"^\s*```\w*\s*$", regex.M)
_FIELD = regex.compile(r"(?:^[\W\d_]*|\W)(label|description)[*_\"']*\s?[:：]", regex.I | regex.M)
_TRANSLATED_FIELD = regex.compile(r"^\W*\w+\W{0,3}(?:: |：)")
_REFUSAL = regex.compile(r"(?:I|I['’]m|Sorry|Unfortunately|As an AI)[ ,]")
# Persian and Indic spelling needs the two joiners.
_INVISIBLE = regex.compile(r"(?![\u200c\u200d])[\p{C}\p{Default_Ignorable_Code_Point}]")
_QUOTES_AND_EMPHASIS = regex.compile(r'["“”„«»「」`*]')
# Markdown, and the characters that start a spreadsheet formula.
_LEADING_MARKUP = regex.compile(r"^(?:[ _#>=+@•'‘-]|\d\. )+")
_TRAILING_MARKUP = " _'’,"


class InvalidReplyError(LanguageModelError):
    def __init__(self, detail: str, correction: str) -> None:
        super().__init__(INVALID_REPLY, detail)
        self.correction = correction
        """What to add to the prompt of the next attempt."""


def parse_reply(completion: Completion) -> TopicText:
    """Raises InvalidReplyError if there is no label. The description may be empty."""
    text = _CODE_FENCE.sub("", _remove_reasoning(completion.text)[:MAX_PARSED_CHARACTERS])
    if completion.is_truncated:
        text = text.rpartition("\n")[0]
    label, description = map(_clean_field, _find_json_fields(text) or _find_named_fields(text) or _split_lines(text))
    label = label.rstrip(".。:" + _TRAILING_MARKUP).replace(";", ",")  # Exports join labels with semicolons.
    is_short = len(label) <= MAX_LABEL_CHARACTERS and len(label.split()) <= MAX_LABEL_WORDS
    if not is_short or not any(map(str.isalpha, label)) or _REFUSAL.match(label):
        fix = "Raise TOPICD_LLM_MAX_TOKENS." if completion.is_truncated else "Try another TOPICD_LLM_MODEL."
        limits = f"{MAX_LABEL_WORDS} words and {MAX_LABEL_CHARACTERS} characters"
        raise InvalidReplyError(f"The reply has no label of at most {limits}. {fix}", FORMAT_CORRECTION)
    return TopicText(label=label, description=truncate_text(description, MAX_DESCRIPTION_CHARACTERS))


def to_plain_line(text: str) -> str:
    """Return `text` as one line, without control, bidirectional or other invisible characters."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", " ".join(text.split()))).split())


def truncate_text(text: str, max_characters: int) -> str:
    """Cut at a space if there is one in the second half."""
    if len(text) <= max_characters:
        return text
    space = text.rfind(" ", max_characters // 2, max_characters)
    return text[: space if space > 0 else max_characters - 1] + "…"


def _remove_reasoning(text: str) -> str:
    """The opening tag is absent if the chat template has it, and the closing tag if the reply is truncated."""
    *head, tail = _REASONING_TAG.split(text)
    return str(tail if not head or head[-1] else head[-2])


def _find_json_fields(text: str) -> tuple[str, str] | None:
    with suppress(ValueError, RecursionError):
        record = json.loads(text[text.index("{") : text.rindex("}") + 1])
        fields = {name.lower(): value for name, value in record.items() if isinstance(value, str)}
        return fields.get("label", ""), fields.get("description", "")
    return None


def _find_named_fields(text: str) -> tuple[str, str] | None:
    preamble, *parts = _FIELD.split(text)
    fields: dict[str, str] = {}
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        fields.setdefault(name.lower(), _list_lines(value)[0])
    return (fields.get("label", _list_lines(preamble)[0]), fields.get("description", "")) if fields else None


def _split_lines(text: str) -> tuple[str, str]:
    label, description, *_ = (line for line in _list_lines(text) if not line.endswith(":"))
    if _TRANSLATED_FIELD.match(label) and _TRANSLATED_FIELD.match(description):
        return _TRANSLATED_FIELD.sub("", label), _TRANSLATED_FIELD.sub("", description)
    return label, description


def _list_lines(text: str) -> list[str]:
    """Return the lines that have a letter or a digit, and then two empty ones."""
    return [*(line.strip() for line in text.splitlines() if any(map(str.isalnum, line))), "", ""]


def _clean_field(text: str) -> str:
    return str(_LEADING_MARKUP.sub("", to_plain_line(_QUOTES_AND_EMPHASIS.sub("", text))).rstrip(_TRAILING_MARKUP))
