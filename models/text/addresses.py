"""Patterns for URLs and e-mail addresses, including addresses' escaped, full-width and spelled-out forms."""

import re

_INVISIBLE = r"\xad\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
# Excludes the scripts without spaces, whose sentences may touch an address.
_LETTERS = r"0-9A-Za-z\xc0-\u0dff\u10a0-\u10ff\u1e00-\u1fff０-９Ａ-Ｚａ-ｚ\U0001d400-\U0001d7ff"
ADDRESS_CHARACTER = rf"[{_LETTERS}{_INVISIBLE}_.+%!'’*\\＿．＋－\u2010\u2011\u2024\ufe52-]"
"""One character of an address, on either side of the at sign."""
ADDRESS = rf"""(?<!{ADDRESS_CHARACTER}){ADDRESS_CHARACTER}*+"?[@＠﹫]++{ADDRESS_CHARACTER}++"""
URL = (
    r"(?ai:(?:https?://|ftp://|mailto:|(?<![a-z])www\.)[!-~]+"
    r"|(?<![a-z0-9.-])(?:[a-z0-9-]{1,63}\.){1,6}(?:com|org|edu|gov|io|co\.uk)(?![a-z])[!-~]*)"
)
ADDRESS_OR_URL_HINT = r"@|＠|﹫|:(?ai:(?<=o:)|//)|\.(?ai:(?<=w\.)|[ceiog])"
"""Every match of `ADDRESS` or `URL` contains a match of this pattern, which is much faster."""
ENCODED_AT_SIGN = re.compile(r"(?:%(?:25)?40|=40|\\u0040|\\x40)(?=[\w-]{1,63}+(?:\.|[%=]2[eE])[A-Za-z])")

_NAME = rf"[{_LETTERS}_+-]{{1,64}}+"
_DOT = r"(?:\.| ?[\[({](?i:dot|punkt|punto|ponto|point)[\])}] ?| (?:dot|DOT) )"
_AT = rf"(?: ?[\[({{](?:at|AT)[\])}}] ?| @ | (?:at|AT) (?={_NAME} (?:dot|DOT) ))"
_SPELLED_OUT = re.compile(
    rf"(?<![{_LETTERS}_+-]){_NAME}(?:{_DOT}{_NAME}){{0,3}}+{_AT}(?:{_NAME}{_DOT}){{1,4}}(?:[a-z]{{2,12}}|[A-Z]{{2,12}})\b"
)
_BRACKETED_AT = re.compile(r"\((?:at|AT)\)"), re.compile(r"\[(?:at|AT)\]"), re.compile(r"\{(?:at|AT)\}")


def mask_spelled_out_addresses(text: str) -> str:
    """Replace `ann [at] acme [dot] test` and the like, which span several words, with as many periods."""
    # Substring tests are much faster than `_SPELLED_OUT`, and nearly every text fails them.
    if (
        ("@" in text and " @ " in text)
        or " dot " in text
        or ("D" in text and " DOT " in text)
        or ("(" in text and _BRACKETED_AT[0].search(text))
        or ("[" in text and _BRACKETED_AT[1].search(text))
        or ("{" in text and _BRACKETED_AT[2].search(text))
    ):
        return _SPELLED_OUT.sub(lambda address: "." * len(address[0]), text)
    return text
