"""Language detection by script and, where several languages share a script, by stop words."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

import regex
import stopwordsiso

from topicd.models.languages.stop_words import ENGLISH_STOP_WORDS, STOP_WORD_LANGUAGES, get_language_stop_words

# The first language of a script is assumed where no stop word indicates another.
_LANGUAGES_BY_SCRIPT = {
    "Han": "zh", "Hiragana": "ja", "Katakana": "ja", "Hangul": "ko", "Thai": "th", "Lao": "lo", "Khmer": "km",
    "Myanmar": "my", "Cyrillic": "ru uk bg", "Arabic": "ar fa ur", "Devanagari": "hi mr", "Greek": "el", "Hebrew": "he",
    "Armenian": "hy", "Georgian": "ka", "Bengali": "bn", "Gujarati": "gu", "Gurmukhi": "pa", "Tamil": "ta",
    "Telugu": "te", "Kannada": "kn", "Malayalam": "ml", "Sinhala": "si", "Ethiopic": "am",
}  # fmt: skip
_NON_LATIN_LANGUAGES = frozenset(" ".join(_LANGUAGES_BY_SCRIPT.values()).split())
LANGUAGES = STOP_WORD_LANGUAGES | _NON_LATIN_LANGUAGES

MIN_LANGUAGE_FRACTION = 0.05
"""The fraction of a corpus's texts that a language needs to be reported."""
# A text is evidence for a Latin-script language with this many different stop words, and this fraction of its words.
_MIN_STOP_WORDS, _MIN_STOP_WORD_FRACTION = 2, 0.12
# Related languages share stop words, so a text gets the corpus's more frequent one if it scores nearly as high.
_MIN_RELATIVE_SCORE = 0.65

_SCRIPT_RUN = regex.compile("|".join(rf"(?P<{script}>\p{{{script}}}+)" for script in ("Latin", *_LANGUAGES_BY_SCRIPT)))
_WORD = regex.compile(r"[\p{L}\p{M}]{2,}")


def detect_languages(texts: Sequence[str]) -> list[str]:
    """Return the ISO 639-1 codes of the corpus's languages, the most frequent first."""
    counts = Counter(language for language in detect_text_languages(texts) if language)
    min_count = MIN_LANGUAGE_FRACTION * len(texts)
    return [language for language, count in counts.most_common() if count >= min_count] or ["en"]


def detect_text_languages(texts: Sequence[str]) -> list[str | None]:
    """Return each text's language, or None where there is no evidence."""
    candidates = [_score_languages(text) for text in texts]
    support = Counter[str]()
    for scores in candidates:
        support.update(scores)
    return [max(scores, key=lambda language: (support[language], language), default=None) for scores in candidates]


def _score_languages(text: str) -> dict[str, float]:
    """Return the candidate languages of `text`, each with a score of at most 1."""
    text = unicodedata.normalize("NFKC", text).lower()
    script = _detect_script(text)
    languages = _LANGUAGES_BY_SCRIPT.get(script, "").split()
    if len(languages) == 1:
        return {languages[0]: 1}
    words, index = set(_WORD.findall(text)), _build_stop_word_index()
    hits = Counter(language for word in words for language in index.get(word, ()))
    if languages:
        hits = Counter({language: 2 * hits[language] + (language == languages[0]) for language in languages})
    elif all(len(word) > 3 for word in words & index.keys()):
        return {}  # English keywords, such as "multiple" and "final", are in other lists, but prose has short ones too
    else:
        min_count = max(_MIN_STOP_WORDS, _MIN_STOP_WORD_FRACTION * len(words))
        latin_languages = (language for language in hits if language not in _NON_LATIN_LANGUAGES)
        hits = Counter({language: hits[language] for language in latin_languages if hits[language] >= min_count})
        if hits["en"] >= max(hits.values(), default=1):
            return {"en": 1}
    max_count = max(hits.values(), default=0)
    return {language: count / max_count for language, count in hits.items() if count >= _MIN_RELATIVE_SCORE * max_count}


def _detect_script(text: str) -> str:
    if text.isascii():
        return "Latin"
    weights = Counter[str]()
    for run in _SCRIPT_RUN.finditer(text):
        # Text in any script contains Latin names and terms, so those have less weight.
        weights[run.lastgroup] += len(run[0]) * (1 if run.lastgroup == "Latin" else 3)
    script = max(weights, key=weights.__getitem__, default="Latin")
    is_japanese = script == "Han" and weights["Hiragana"] + weights["Katakana"] > weights["Han"] / 10
    return "Hiragana" if is_japanese else script


@cache
def _build_stop_word_index() -> dict[str, list[str]]:
    # Other lists contain "possible" and "general", which must not make a list of English keywords look foreign.
    english_words = {word for word in stopwordsiso.stopwords("en") if len(word) > 3} - ENGLISH_STOP_WORDS
    index = defaultdict[str, list[str]](list)
    for language in sorted(STOP_WORD_LANGUAGES):
        for word in get_language_stop_words(language) - english_words:
            index[word].append(language)
    return index
