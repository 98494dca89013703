"""Stemming, which maps inflected forms of a word to one key."""

import threading
from functools import cache

import regex
import Stemmer

_SINGULAR_BY_IRREGULAR_PLURAL = {
    "children": "child", "people": "person", "feet": "foot", "teeth": "tooth", "geese": "goose", "mice": "mouse",
    "wives": "wife", "knives": "knife", "lives": "life", "leaves": "leaf", "halves": "half", "shelves": "shelf",
    "wolves": "wolf", "thieves": "thief", "calves": "calf", "loaves": "loaf", "scarves": "scarf", "quizzes": "quiz",
    "criteria": "criterion", "phenomena": "phenomenon", "stimuli": "stimulus", "nuclei": "nucleus", "fungi": "fungus",
    "indices": "index", "matrices": "matrix", "vertices": "vertex", "analyses": "analysis", "crises": "crisis",
    "hypotheses": "hypothesis", "diagnoses": "diagnosis", "theses": "thesis", "buses": "bus", "gases": "gas",
    "lenses": "lens", "biases": "bias", "aliases": "alias", "menus": "menu", "gurus": "guru", "cpus": "cpu",
    "gpus": "gpu", "skus": "sku", "ads": "ad", "ids": "id", "pcs": "pc", "tvs": "tv", "cds": "cd",
}  # fmt: skip
_NOT_PLURAL_TEXT = """
    news means goods odds arms customs series species physics politics economics ethics lens bias alias atlas canvas
    aids dos ios gas has his its was yes
"""
_NOT_PLURAL_WORDS = frozenset(_NOT_PLURAL_TEXT.split())
_PLURAL_S = regex.compile(r"(?<=..[^su])s$")
# "movies" may come from "movie" or "movy", and "caches" from "cache" or "cach", so both spellings get one ending.
_SILENT_E = regex.compile(r"(?<=..(?:x|ch|sh|ss|zz|us|o))e$")
_IE_SUFFIX = regex.compile(r"(?<=..)ie$")
_MEN_SUFFIX = regex.compile(r"(?<!^[ao]|^se|^ra)men$")
_NUMBER_SUFFIX = regex.compile(r"-\d\d?$")
_stemmer_lock = threading.Lock()  # A Stemmer is not thread-safe.


def stem_word(word: str, language: str) -> str:
    """Return a key that a lower-case plural shares with its singular. It need not be a word."""
    return _stem_english(word) if language == "en" else get_word_root(word, language)


def get_word_root(word: str, language: str) -> str:
    """Return a key that the inflected and derived forms of a lower-case word share, such as "fails" and "failed"."""
    if (stemmer := _get_stemmer(language)) is None:
        return word
    with _stemmer_lock:
        stem = stemmer.stemWord(word.encode(errors="replace").decode())
    return str(_PLURAL_S.sub("", stem))  # stemmers miss borrowed plurals, such as German "Apps"


def get_matching_stems(word: str, language: str) -> set[str]:
    """Return the stems of the stop words and seed words that match `word`. "covid" also matches "covid-19"."""
    return {stem_word(form, language) for form in {word, _NUMBER_SUFFIX.sub("", word) if "-" in word else word}}


def _stem_english(word: str) -> str:
    word = _SINGULAR_BY_IRREGULAR_PLURAL.get(word, word)
    if word in _NOT_PLURAL_WORDS:
        return word
    return str(_MEN_SUFFIX.sub("man", _IE_SUFFIX.sub("y", _SILENT_E.sub("", _PLURAL_S.sub("", word)))))


@cache
def _get_stemmer(language: str) -> Stemmer.Stemmer | None:
    try:
        return Stemmer.Stemmer(language)
    except KeyError:
        return None
