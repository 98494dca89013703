"""Words that contain punctuation or start with a digit: technical terms and Hebrew abbreviations.

Each pattern is narrow, because a general one admits mostly ordinals, measures and codes, such as 2nd, 4MB and 0EL.
"""

import re
from collections.abc import Iterable

import regex

from topicd.models.languages.segmentation import SEGMENTED_CHARACTER

# A script without spaces may touch a term, as in "5G网络".
_WORD_CHARACTER = rf"[[\p{{L}}\p{{M}}\p{{N}}_]--{SEGMENTED_CHARACTER.pattern}]"
_HYPHEN = r"[\-\u2010\u2011]"
_NON_NAME_PREFIXES = "jan|feb|mar|apr|may|jun|jul|aug|sep|sept|oct|nov|dec|mid|top|pre|sub|non|day|age|of|to|x{2,5}"
_HEBREW = "[א-ת]"
_TERM = regex.compile(
    rf"""(?<!{_WORD_CHARACTER})(?:
        (?i:(?:c|g|notepad)\+\+|[cf]\#)(?=\d*+(?!{_WORD_CHARACTER}|[+\#$%*&]))
        |(?:
            (?<!\.)(?i:(?:asp|ado|vb)?\.net)
            |(?<![\p{{Sc}}\#]|\d[.,:/\-])
                (?i:[2-6]g|[2-4]d|[48]k|(?:480|720|1080|1440|2160)p|2fa|2sv|3ds|3pl|[24]wd
                |401k|403b|457b|401\(k\)|403\(b\)|457\(b\))
            |(?<!&)(?:[A-Za-z]{{1,2}}&\xad*+[A-Za-z]|[A-Z]{{1,2}}&\xad*+[A-Z]{{2}})(?![&=])
            |(?<!\d{_HYPHEN})(?!(?i:{_NON_NAME_PREFIXES}){_HYPHEN}|[a-z]-1\b)
                (?:[A-Z]{{1,5}}|[A-Za-z]{{1,3}}|(?i:covid|sars-cov)){_HYPHEN}[1-9][0-9]?(?![.,:/\-]\d)
            # Gershayim precede an abbreviation's last letter, unlike the quotation mark after a prefix.
            |{_HEBREW}{{1,20}}+["״”]{_HEBREW}(?:(?:ים|ות|ית|י)(?!["״”]))?
            |(?:{_HEBREW}{{1,12}}+(?<=[גזצ])['׳’]){{1,2}}{_HEBREW}{{1,12}}+
        )(?!{_WORD_CHARACTER})
    )""",
    regex.V1 | regex.X,
)
# Every term contains a match of this pattern, which is much faster.
_TERM_HINT = re.compile(
    r"\+\+|#(?<=[CcFf]#)|&\xad*+[A-Za-z]{1,2}+(?![A-Za-z0-9])|\.[Nn][Ee][Tt]|[\"״”'׳’](?<=[א-ת].)"
    r"|[1-8](?<![A-Za-z0-9].)\d{0,3}+[BDFGKPSWbdfgkpsw(]|[-\u2010\u2011](?<=[A-Za-z].)[1-9]"
)


def find_terms(chunk: str) -> Iterable[tuple[int, int]]:
    """Return the (start, end) of each term in `chunk`, which has no whitespace."""
    return [match.span() for match in _TERM.finditer(chunk)] if _TERM_HINT.search(chunk) else ()
