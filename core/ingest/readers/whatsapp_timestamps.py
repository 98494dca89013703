"""The timestamp that starts each WhatsApp message. Its format is that of the phone's locale."""

import regex

_DATE = (
    r"(?P<date>\d{1,4}(?:[-/]|\. ?)\d\d?(?:[-/]|\. ?)\d{1,4}|\d{4}年\d\d?月\d\d?日"
    r"|\d\d?\.?[- ]\p{L}{3,9}\.?[- ]\d{2,4}|\p{L}{3,9}\.? \d\d?, \d{4})\.?(?: ?(?:г|р|ж|ր)\.)?"
)
_WORD = r"""[\p{L}\p{M}][\p{L}\p{M}.'"״ ]{0,18}?"""
_TIME = (
    rf"(?:(?P<prefix>{_WORD}) ?)?(?P<hour>\d\d?)(?:[:.]| h )(?P<minute>\d\d)(?:(?:[:.]| min )(?P<second>\d\d))?"
    rf"(?: ?(?P<suffix>{_WORD}))?"
)
_TIMESTAMP = rf"(?:{_DATE}(?:[,،]? |T){_TIME}|{_TIME},? {_DATE})"
# iOS uses brackets, Android a dash, and old versions of iOS a colon.
HEADER = regex.compile(rf"\[{_TIMESTAMP}\](?: -)?(?: |$)|{_TIMESTAMP}(?: [-–]|(?<=:\d\d:\d\d(?: ..)?):)(?: |$)")

# Day periods by the first hour of the 12 hours that contain them, in lower case and without punctuation.
_DAY_PERIODS = {
    0: "am vorm morgens vormittags fm dop öö πμ ص قظ 上午 凌晨 清晨 早上 午前 오전 sa pg pagi सुबह पू לפנהצ inthemorning "
    "delamañana delamadrugada damanhã damadrugada",
    10: "mittags 中午 दोपहर noon delmediodía",
    12: "pm nachm nachmittags abends em odp ös μμ م بظ 下午 傍晚 午後 오후 ch ptg शाम अ אחהצ intheafternoon "
    "intheevening delatarde datarde",
    18: "nachts 晚上 रात atnight delanoche danoite",
}
_FIRST_HOURS = {word: hour for hour, words in _DAY_PERIODS.items() for word in words.split()}
_FILLER_WORDS = {"", "at", "à", "às", "alas", "um", "om", "kl", "klo", "uhr", "h", "s", "ч", "в", "น"}
_NON_LETTERS = regex.compile(r"[^\p{L}\p{M}]")


def format_timestamp(header: regex.Match[str]) -> str:
    """Return a text for `parse_dates`. The order of day and month is inferred later, from the whole column."""
    date: str = header["date"]
    if not date.isascii():
        date = "".join(str(int(character)) if character.isdecimal() else character for character in date)
    hour = int(header["hour"])
    for word in filter(None, header.group("prefix", "suffix")):
        word = _NON_LETTERS.sub("", word).lower()
        if word in ("오전", "오후") and not date[:4].isdigit():
            date = f"20{date}"  # Korean dates start with the year.
        if (first_hour := _FIRST_HOURS.get(word)) is not None:
            hour = (first_hour + (hour - first_hour) % 12) % 24
        elif word not in _FILLER_WORDS and hour <= 12:
            return date  # With an unknown day period, the hour is ambiguous.
    return f"{date} {hour:02}:{int(header['minute']):02}:{int(header['second'] or 0):02}"
