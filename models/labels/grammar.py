"""The function words by which labeling recognizes noun phrases, and the formatting of labels and descriptions."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

# Each entry is a language code and the separator before a list's last item, with _ for a space.
_FINAL_SEPARATOR_ENTRIES = """
    af:_en_ ar:_و bg:_и_ bn:_ও_ ca:_i_ cs:_a_ da:_og_ de:_und_ el:_και_ en:_and_ eo:_kaj_ es:_y_ et:_ja_ eu:_eta_
    fa:_و_ fi:_ja_ fr:_et_ ga:_agus_ gl:_e_ gu:_અને_ he:_ו hi:_और_ hr:_i_ hu:_és_ hy:_և_ id:_dan_ it:_e_ ja:と ka:_და_
    km:_និង_ ko:_및_ lo:ແລະ lt:_ir_ lv:_un_ mr:_आणि_ ms:_dan_ nl:_en_ no:_og_ pa:_ਅਤੇ_ pl:_i_ pt:_e_ ro:_și_ ru:_и_
    sk:_a_ sl:_in_ sv:_och_ sw:_na_ ta:_மற்றும்_ te:_మరియు_ th:และ tl:_at_ tr:_ve_ uk:_та_ ur:_اور_ vi:_và_ zh:与
"""
_FINAL_SEPARATOR_BY_LANGUAGE = dict(entry.replace("_", " ").split(":") for entry in _FINAL_SEPARATOR_ENTRIES.split())
_DESCRIPTION_TEMPLATES = {
    "de": "Häufige Themen: {}.",
    "en": "Common themes: {}.",
    "es": "Temas frecuentes: {}.",
    "fr": "Thèmes fréquents : {}.",
    "it": "Temi frequenti: {}.",
    "ja": "主な話題:{}。",
    "ko": "주요 주제: {}.",
    "nl": "Veelvoorkomende thema's: {}.",
    "pt": "Temas frequentes: {}.",
    "ru": "Частые темы: {}.",
    "zh": "常见主题:{}。",
}
_IRREGULAR_PARTICIPLES = frozenset(["broken", "lost", "paid", "sent", "sold", "spent", "stolen", "stuck"])
_WORD_LISTS = {
    "de": {
        "determiners": "der die das den dem des ein eine einen einem einer eines mein meine im am zum zur vom",
        "linkers": "der des für gegen in im von",
        "adverbs": "montag dienstag mittwoch donnerstag freitag samstag sonntag",
        "quantifiers": "zwei drei vier fünf sechs sieben acht neun zehn elf zwölf viele mehrere einige wenige",
        "vague_nouns": """
            jahr jahre jahren monat monate monaten woche wochen tag tage tagen stunde stunden zeit ende anfang mal
            teil fall frage angaben art thema grund menschen leute
        """,
    },
    "en": {
        "determiners": "a an the my your our their his her its any some another every",
        "linkers": "of for to in on with from by at not",
        "verb_markers": "i you we they he she it to can could will would should must please not t ll who",
        "copulas": "is are was were be been being has have get gets got very so too",
        "particles": "up off out down back",
        "adverbs": """
            once later soon anywhere somewhere everywhere online away back far next last first tomorrow tonight
            monday tuesday wednesday thursday friday saturday sunday
        """,
        "quantifiers": "two three four five six seven eight nine ten twenty few several many multiple couple",
        "vague_nouns": """
            time minute hour day week month year morning noon afternoon evening night thing stuff kind sort type
            subject matter issue action attention fact point case part item reason result idea example number amount
            list end side place process step detail
        """,
        "generic_words": """
            need needs needed tell tells told help give gives gave given use uses used using try tries tried trying see
            sees saw seen find found take takes took taken taking look looks looked looking come comes came coming keep
            keeps put ask asks asked asking believe mean means happen happens happened able possible sure long way ways
            lot lots bit kind sort type good great best better nice bad little right people person today yesterday ago
            hey don doesn didn isn wasn hasn haven won writes wrote article vs saying thinking
        """,
    },
    "es": {"determiners": "el la los las un una mi mis su sus del al", "linkers": "de del en con para por sin"},
    "fr": {"determiners": "le la les l un une mon ma mes son sa ses du des au", "linkers": "de du des en à par sans"},
    "it": {"determiners": "il lo la l i gli le un una mio mia del della", "linkers": "di del della dei da in per con"},
    "nl": {"determiners": "de het een mijn uw onze", "linkers": "van voor in met"},
    "pt": {"determiners": "o a os as um uma meu minha do da", "linkers": "de do da dos das em com para por sem"},
}


class Grammar(NamedTuple):
    """A language without word lists gets phrases of adjacent content words, all of which count as nouns."""

    language: str
    determiners: frozenset[str] = frozenset()
    """Words that precede a noun."""
    linkers: frozenset[str] = frozenset()
    """The stop words that a phrase may contain."""
    verb_markers: frozenset[str] = frozenset()
    """Words that precede a verb."""
    copulas: frozenset[str] = frozenset()
    """Words that precede an adjective or a participle."""
    particles: frozenset[str] = frozenset()
    """The stop words that may end a phrase, as in "top up"."""
    adverbs: frozenset[str] = frozenset()
    """Words that may not end a phrase: adverbs, and the names of days."""
    quantifiers: frozenset[str] = frozenset()
    """Words that precede a unit, as a number does."""
    vague_nouns: frozenset[str] = frozenset()
    """Nouns that name a subject only with a modifier, as in "vacation days"."""
    generic_words: frozenset[str] = frozenset()
    """Words that are not stop words, but name no subject."""

    def is_participle(self, word: str) -> bool:
        return self.language == "en" and (word.endswith(("ed", "ing")) or word in _IRREGULAR_PARTICIPLES)

    def has_modifier_suffix(self, word: str) -> bool:
        return self.language == "en" and word.endswith(("al", "ive", "ous", "ful", "able", "ible", "ly", "ic", "ish"))

    def is_omitted(self, word: str, next_word: str) -> bool:
        """Return whether a label omits `word`, as in "Change (my) PIN" and "Card (was) declined"."""
        if self.language != "en":
            return False
        if word in self.copulas:
            return next_word in ("not", "been", "still") or self.is_participle(next_word)
        return word in self.determiners or word == "still" or (word in ("do", "does", "did") and next_word == "not")

    def format_label(self, phrases: Sequence[str]) -> str:
        """Return `phrases` as a list in sentence case. A name such as "iPhone" keeps its case."""
        label = self._join_phrases(phrases)
        if not label.partition(" ")[0].islower():
            return label
        return ("İ" if self.language == "tr" and label[0] == "i" else label[0].title()) + label[1:]

    def format_description(self, phrases: Sequence[str]) -> str:
        template = _DESCRIPTION_TEMPLATES.get(self.language)
        return template.format(self._join_phrases(phrases)) if template else f"{self.format_label(phrases)}."

    def _join_phrases(self, phrases: Sequence[str]) -> str:
        comma = "、" if self.language in ("ja", "zh") else "، " if self.language in ("ar", "fa", "ur") else ", "
        conjunction = _FINAL_SEPARATOR_BY_LANGUAGE.get(self.language, " & ")
        return conjunction.join(filter(None, [comma.join(phrases[:-1]), phrases[-1]]))


@cache
def get_grammar(language: str) -> Grammar:
    return Grammar(language, **{name: frozenset(text.split()) for name, text in _WORD_LISTS.get(language, {}).items()})
