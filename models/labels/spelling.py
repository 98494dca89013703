"""The corpus's usual spelling of a phrase: its inflection, its separators and its case."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from topicd.models.labels.sample import Occurrence, Token
from topicd.models.text.tokenizer import BOUNDARY

MIN_VARIANT_FRACTION = 0.15
MIN_TITLE_CASE_FRACTION, MIN_ACRONYM_FRACTION, MAX_ACRONYM_LENGTH = 0.55, 0.25, 5
MIN_PHRASE_CASE_EXAMPLES, MAX_WORD_CASE_EXAMPLES = 3, 200


class SpellingSelector:
    def __init__(self, tokens: Sequence[Token], language: str) -> None:
        self._tokens, self._language = tokens, language
        self._texts_by_word = defaultdict[str, list[str]](list)
        for offset, token in enumerate(tokens):
            if self._is_in_running_text(offset):
                self._texts_by_word[token.word].append(token.text)

    def select_tokens(self, occurrences: Sequence[Occurrence]) -> list[Token]:
        occurrences = self._select_inflection(occurrences)
        examples = [offsets for offsets in occurrences if self._is_in_running_text(offsets[0])]
        # A whole phrase in capitals is emphasis, so its words are cased as they are elsewhere.
        examples = [
            offsets for offsets in examples if not all(self._tokens[offset].text.isupper() for offset in offsets)
        ]
        selected = []
        for index, offsets in enumerate(zip(*occurrences, strict=True)):
            tokens = [self._tokens[offset] for offset in offsets]
            # The phrase's own examples come first, since "Apple Pay" is not cased like "pay".
            if len(occurrences[0]) > 1 and len(examples) >= MIN_PHRASE_CASE_EXAMPLES:
                texts = [self._tokens[example[index]].text for example in examples]
            else:
                texts = self._texts_by_word[tokens[0].word][:MAX_WORD_CASE_EXAMPLES]
            if not texts:
                texts = [t.word if t.text.istitle() and self._language != "de" else t.text for t in tokens]
            selected.append(Token(tokens[0].word, _select_case(texts), _get_mode(token.separator for token in tokens)))
        return selected

    def _is_in_running_text(self, offset: int) -> bool:
        """Return whether a lower-case word precedes `offset`. Elsewhere a capital may be a sentence's or a title's."""
        word, text, _ = self._tokens[offset - 1]
        return word != BOUNDARY and text == text.lower()

    def _select_inflection(self, occurrences: Sequence[Occurrence]) -> list[Occurrence]:
        """Return the occurrences of the commonest form. English prefers a plural, and German avoids the dative's n."""
        variants = defaultdict[str, list[Occurrence]](list)
        for offsets in occurrences:
            variants[" ".join(self._tokens[offset].word for offset in offsets)].append(offsets)
        best = max(variants, key=lambda text: len(variants[text]))
        plural = max(variants, key=lambda text: (text.endswith("s"), len(variants[text])))
        preferred = {"en": plural, "de": best.removesuffix("n")}.get(self._language, best)
        return variants[preferred if len(variants[preferred]) >= MIN_VARIANT_FRACTION * len(occurrences) else best]


def _select_case(texts: Sequence[str]) -> str:
    lower, cased = [text for text in texts if text == text.lower()], [text for text in texts if text != text.lower()]
    if not cased:
        return _get_mode(lower)
    text = _get_mode(cased)
    is_acronym = text[1:] != text[1:].lower() and len(text) <= MAX_ACRONYM_LENGTH
    is_cased = len(cased) >= (MIN_ACRONYM_FRACTION if is_acronym else MIN_TITLE_CASE_FRACTION) * len(texts)
    return text if is_cased else _get_mode(lower)


def _get_mode(values: Iterable[str]) -> str:
    return Counter(values).most_common(1)[0][0]
