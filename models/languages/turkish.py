"""Turkish spelling: the lower case of I is dotless, and an apostrophe separates a name from its suffixes."""

import regex

SUFFIX = regex.compile(r"(?<=\p{L}{2}\xad*|\d)['’][\p{L}\p{M}\xad]++")
_CAPITAL_I = regex.compile("I(?!\N{COMBINING DOT ABOVE})")
# Acronyms, and spellings that Turkish lacks. By vowel harmony, no dotless i follows e, o or u.
_FOREIGN_WORD = regex.compile(r"^.{1,3}$|^i(?![hlrsz])|^ist|[^a-z]|[qwx]|th|[eou][^a]{0,4}i", regex.I | regex.A)


def lower_dotless_i(word: str) -> str:
    """Replace each I with the dotless i, except in a foreign word such as "Instagram" or "PIN"."""
    if "I" not in word or (word.isascii() and _FOREIGN_WORD.search(word)):
        return word
    return str(_CAPITAL_I.sub("\N{LATIN SMALL LETTER DOTLESS I}", word))
