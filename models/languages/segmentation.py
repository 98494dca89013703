"""Word segmentation for scripts without spaces, and for Korean."""

from collections.abc import Iterator

import regex

Span = tuple[int, int]

# Character classes of the `regex` library, for the scripts without spaces.
# Unicode assigns the prolonged sound marks and voicing marks of kana to no script.
HAN_AND_KANA = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰﾞﾟ\u3099\u309a"
SOUTHEAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNSPACED_CHARACTER = regex.compile(f"[{HAN_AND_KANA}{SOUTHEAST_ASIAN}]")
_SEGMENTED_SCRIPTS = rf"{HAN_AND_KANA}{SOUTHEAST_ASIAN}\p{{Hangul}}"
SEGMENTED_CHARACTER = regex.compile(f"[{_SEGMENTED_SCRIPTS}]")

_OTHER_CHARACTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_SEGMENTED_SCRIPTS}]]"
_RUN = regex.compile(
    rf"(?P<han>[{HAN_AND_KANA}]+)|(?P<southeast>[{SOUTHEAST_ASIAN}]+)|(?P<hangul>\p{{Hangul}}+)"
    rf"|{_OTHER_CHARACTER}(?:{_OTHER_CHARACTER}|\xad)*",  # A soft hyphen, which also pads entities, splits no word.
    regex.V1,
)
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
# Words in hiragana alone are nearly all particles and endings.
_JAPANESE_WORD = regex.compile(r"(?=.*[\p{Han}\p{Katakana}])..")
# One kanji is a noun where a particle follows it, and otherwise part of a verb or a compound.
_LONE_KANJI = regex.compile(r"(?<!\p{Han})\p{Han}(?=[のはがをにでともやへ]|$)")

_KOREAN_PARTICLES = """
    은 는 을 를 에 에서 에게 한테 으로 까지 부터 보다 처럼 마다 이나 이라는 라는 이라고 라고 에는 에도 에서는 에서도
    에게는 으로는 으로도 로는 로부터 으로부터 과의 와의 에서의 들이 들은 들을 들의 들에게 입니다 이다 이에요 예요
    이었다 였다 이었습니다 였습니다
"""
# Nouns end in these syllables too ("회의", "휴가"), so they are stripped only where two syllables remain.
_KOREAN_AMBIGUOUS_SUFFIXES = """
    이 가 의 와 과 도 로 만 들 하다 한다 했다 하는 하고 하여 해서 하면 하기 하지 해요 했어요 합니다 했습니다 했는데
    한 할 되다 된다 됐다 되는 되고 되어 되지 됩니다 됐어요 됐습니다 되었다 되었습니다 된 될
"""
# Nouns and adverbs whose last syllable the rules would strip.
_KOREAN_WHOLE_WORDS = """
    길이 높이 깊이 넓이 놀이 먹이 종이 풀이 같이 많이 굳이 고양이 어린이 원숭이 호랑이 손잡이 목걸이 귀걸이 옷걸이
    곰팡이 떡볶이 젊은이 쌍둥이 고속도로 제주도 경기도 강원도 만족도 해상도 난이도 신뢰도 정확도 민주주의 자본주의
"""
_HANGUL_VOWEL_FINAL = f"[{''.join(map(chr, range(0xAC00, 0xD7A4, 28)))}]"
_KOREAN_SUFFIX = r"\L<particles>|(?<=..)\L<ambiguous>"
_KOREAN_NOUN_PATTERNS = {
    1: rf"(.+?)(?:{_KOREAN_SUFFIX})",
    # A particle agrees with the noun's last sound: 이, 과, 은 and 을 follow a consonant, and 가 and 와 a vowel.
    2: rf"(?!\L<words>$)(.+?)(?!(?<={_HANGUL_VOWEL_FINAL})[이과은을]$|(?<!{_HANGUL_VOWEL_FINAL})[가와]$)"
    rf"(?:{_KOREAN_SUFFIX}|이|(?<=[앱폰돈집밥맛옷책값팀빵술잠꿈눈손밤])[의과도만들]|(?<=[차비배키표])가)",
}
_KOREAN_NOUN_BY_VERSION = {
    version: regex.compile(
        pattern,
        ignore_unused=True,
        particles=_KOREAN_PARTICLES.split(),
        ambiguous=_KOREAN_AMBIGUOUS_SUFFIXES.split(),
        words=_KOREAN_WHOLE_WORDS.split(),
    )
    for version, pattern in _KOREAN_NOUN_PATTERNS.items()
}
_KOREAN_VERB = regex.compile(r"(?:니다|[어아네세해]요|[었았였렸졌는한된있없]다|는데|지만)$|^[있없하되않했]는?$")
MAX_WORD_LENGTH = 40


def segment_words(chunk: str, tokenizer_version: int) -> list[Span]:
    """Return the (start, end) of each word in `chunk`, except punctuation, numbers and most function words."""
    spans: list[Span] = []
    has_kana = bool(_KANA.search(chunk))
    for run in _RUN.finditer(chunk):
        text, offset = run[0], run.start()
        if run.lastgroup == "han":
            segmenter = _segment_han_with_icu if has_kana or not _is_simplified(text) else _segment_with_jieba
            run_spans = list(segmenter(text))
        elif run.lastgroup == "southeast":
            run_spans = [(start, end) for start, end in _segment_with_icu(text) if end - start > 1]
        elif run.lastgroup == "hangul":
            run_spans = _find_korean_noun(text, tokenizer_version, attached=offset > 0 and chunk[offset - 1].isalnum())
        else:
            run_spans = [(0, len(text))] if len(text) > 1 else []
        if offset and chunk[offset - 1].isdigit() and run_spans[:1] == [(0, 1)]:
            del run_spans[0]  # the number's unit, as in "3月"
        spans += [
            (offset + start, offset + end)
            for start, end in run_spans
            if text[start].isalpha() and end - start <= MAX_WORD_LENGTH
        ]
    return spans


def _is_simplified(text: str) -> bool:
    """jieba segments simplified Chinese better than ICU does, and traditional Chinese worse."""
    return text.encode("gb2312", errors="replace").count(b"?") <= len(text) / 5


def _segment_with_jieba(text: str) -> Iterator[Span]:
    import rjieba  # builds its dictionary on import

    start = 0
    for word, tag in rjieba.tag(text):
        if len(word) > 1 or tag == "n":
            yield start, start + len(word)
        start += len(word)


def _segment_with_icu(text: str) -> Iterator[Span]:
    from icu4py.breakers import WordBreaker

    start = 0
    for word in WordBreaker(text, "und"):  # its offsets count UTF-16 units
        yield start, start + len(word)
        start += len(word)


def _segment_han_with_icu(text: str) -> Iterator[Span]:
    for start, end in _segment_with_icu(text):
        if _JAPANESE_WORD.match(text[start:end]) or (end - start == 1 and _LONE_KANJI.match(text, start)):
            yield start, end


def _find_korean_noun(word: str, tokenizer_version: int, *, attached: bool) -> list[Span]:
    """Korean has spaces, but joins particles to its nouns. `attached`: the word follows a number or a Latin word."""
    if len(word) > MAX_WORD_LENGTH or (attached and len(word) <= 2):
        return []
    noun = match[1] if (match := _KOREAN_NOUN_BY_VERSION[tokenizer_version].fullmatch(word)) else word
    return [] if _KOREAN_VERB.search(noun) or len(word) == 1 else [(0, len(noun))]
