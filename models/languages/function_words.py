"""The words that join two clauses, and the words of non-answers such as "no comment"."""

from collections.abc import Mapping
from functools import cache

_CONJUNCTIONS = {
    "da": "og men selvom",
    "de": "und aber doch jedoch obwohl weil außerdem",
    "en": "and but although though while whereas however because so yet",
    "es": "pero aunque porque además",
    "fr": "et mais cependant pourtant car",
    "it": "ma però perché tuttavia",
    "ja": "しかし でも また",
    "ko": "그리고 하지만 그런데",
    "nl": "en maar hoewel omdat",
    "no": "og men",
    "pl": "ale oraz jednak chociaż",
    "pt": "mas porém embora porque",
    "ru": "но однако хотя",
    "sv": "och men fast",
    "tr": "ve ama fakat ancak",
    "zh": "但 但是 不过 可是 而且 另外",
}
# A non-answer has one of these markers, and otherwise only fillers and stop words.
_NON_ANSWER_MARKERS = {
    "de": "nein nicht nichts nix kein keine keins danke",
    "en": "no not none nothing nope nah na nil null unsure know idk dunno anything thanks thank ok okay test",
    "es": "no nada ninguno ninguna ningún ns nc gracias",
    "fr": "non pas rien aucun aucune ras nsp merci",
    "it": "no non niente nulla nessuno nessun nessuna grazie",
    "ja": "なし 無し ない ありません 特になし",
    "nl": "nee niet niets niks geen nvt bedankt",
    "pt": "não nada nenhum nenhuma obrigado obrigada",
    "ru": "нет не ничего спасибо",
    "zh": "无 没有 没 不 暂无 不知道 谢谢",
}
_NON_ANSWER_FILLERS = {
    "de": "ahnung angabe angaben kommentar weiß weiss sicher",
    "en": """
        sure idea ideas clue comment comments applicable opinion answer suggestions think add say really particular
        specific moment mind comes dont cant
    """,
    "es": "sé sabe idea comentario comentarios seguro contesta aplica",
    "fr": "sais idée avis commentaire dire signaler ajouter sûr",
    "it": "so idea commento aggiungere",
    "ja": "特に",
    "nl": "weet idee mening commentaar toepassing",
    "pt": "sei ideia comentário comentários declarar",
    "ru": "знаю комментариев уверен",
    "zh": "知道 清楚 意见 建议 暂时",
}


def _get_words(table: Mapping[str, str], languages: tuple[str, ...]) -> frozenset[str]:
    return frozenset(word for language in languages for word in table.get(language, "").split())


@cache
def get_conjunctions(*languages: str) -> frozenset[str]:
    return _get_words(_CONJUNCTIONS, languages)


@cache
def get_non_answer_words(*languages: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the markers and the fillers."""
    return _get_words(_NON_ANSWER_MARKERS, languages), _get_words(_NON_ANSWER_FILLERS, languages)
