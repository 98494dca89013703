"""Bibliographic exports in the tagged formats RIS, MEDLINE and Web of Science. A record is a paper.

One parser reads all three. rispy loads a whole file into memory, and silently drops a record without an end tag.
"""

import calendar
import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from topicd.core.ingest.batches import Batch, Record, build_malformed_error, to_batches
from topicd.core.ingest.source import Source

_TEXT_COLUMNS = ("title", "abstract")
_SEPARATORS = {"title": " ", "abstract": " ", "authors": "; ", "keywords": "; "}
"""The columns that join the values of a repeated tag. The others take the first value."""
# Databases write lines such as "Provider: JSTOR", "Record #1 of 9" and "1." between records.
_EXPORT_NOTE = r"(?:[\w ]{1,40}: .*+|Record #.*+|<?\d+\.? ?>?)"
_DASH = r"[-\u2013\u2014]"  # Word processors replace a hyphen between spaces.
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
_MONTHS = {month.name[:3]: month.value for month in calendar.Month}
_NUMERIC_DATE = re.compile(r"\d{4}[-/. ](?P<month>\d\d?)\b(?:[-/. ](?P<day>\d\d?)(?!\d))?")
_NAMED_DATE = re.compile(rf"(?:\b(?P<day_first>\d\d?)\W+)?\b(?P<month>{'|'.join(_MONTHS)})\w*\W*(?P<day>\d\d?\b)?")
_DOI = re.compile(r"10\.\d{4,}/\S+")

type _Fields = dict[str, list[list[str]]]  # By tag, the lines of each value.


@dataclass(frozen=True)
class TaggedFormat:
    name: str
    head_pattern: str
    tag_pattern: str
    """Matches the start of a field's first line, and captures the tag."""
    column_tags: dict[str, tuple[str, ...]]
    """Each column's tags, in order of preference."""
    start_tags: tuple[str, ...]
    """Tags that occur once in a record, so that a repetition starts the next record."""
    end_tag: str | None = None
    file_tags: tuple[str, ...] = ()
    """Tags that belong to no record."""
    list_tags: tuple[str, ...] = ()
    """Tags whose continuation lines are separate values."""

    def matches_head(self, head: str) -> bool:
        return re.match(self.head_pattern, head) is not None

    def read_papers(self, source: Source) -> Iterator[Batch]:
        source.declared_text_columns.extend(_TEXT_COLUMNS)
        return to_batches(map(self._build_record, self._iter_fields(source)))

    def _iter_fields(self, source: Source) -> Iterator[_Fields]:
        """Yield each record's values by tag. A tag without a column, such as that of cited references, has none."""
        match_tag, match_note = re.compile(self.tag_pattern).match, re.compile(_EXPORT_NOTE).fullmatch
        column_tags = set(chain.from_iterable(self.column_tags.values()))
        fields: _Fields = {}
        tag, character_count, skipped_count, first_skipped_line = "", 0, 0, 0
        for line_number, raw_line in enumerate(chain.from_iterable(source.iter_line_chunks()), 1):
            line = raw_line.lstrip("\ufeff").rstrip()  # Concatenated exports each have a byte-order mark.
            if match := match_tag(line):
                tag, line = match[1], line[match.end() :]
                if fields and (tag == self.end_tag or (tag in self.start_tags and tag in fields)):
                    yield fields
                    fields, character_count = {}, 0
                if tag != self.end_tag and tag not in self.file_tags:
                    fields.setdefault(tag, [])
            elif line and not fields and not match_note(line):
                skipped_count, first_skipped_line = skipped_count + 1, first_skipped_line or line_number
            if line and tag in fields and tag in column_tags:
                character_count += len(line)
                source.limits.check_document_length(character_count, f"The record on line {line_number}")
                if match or tag in self.list_tags or not fields[tag]:
                    fields[tag].append([])
                fields[tag][-1].append(line.strip())
        if skipped_count and not tag:
            raise build_malformed_error(f"The file has no {self.name} record. Export it again in that format.")
        if skipped_count:
            detail = f"Skipped {skipped_count} line(s) outside any {self.name} record, from line {first_skipped_line}."
            source.add_warning("lines_left_out", detail)
        if fields:
            if self.end_tag:
                detail = f"The last record has no {self.end_tag} line. Check that the file is not truncated."
                source.add_warning("incomplete_record", detail)
            yield fields

    def _build_record(self, fields: _Fields) -> Record:
        record: Record = {}
        for column, tags in self.column_tags.items():
            tag_values = [list(map(" ".join, fields[tag])) for tag in tags if fields.get(tag)]
            if column == "date":
                record |= _parse_publication_date(list(chain.from_iterable(tag_values)))
            elif column == "doi":
                if match := _DOI.search(" ".join(chain.from_iterable(tag_values))):
                    record[column] = match[0]
            elif tag_values:
                record[column] = _SEPARATORS[column].join(tag_values[0]) if column in _SEPARATORS else tag_values[0][0]
            elif column in _TEXT_COLUMNS:
                record[column] = None  # If both were absent, another column would be inferred as the text.
        return record


def _parse_publication_date(values: list[str]) -> Record:
    """Return the columns `date` and `year`. A missing or invalid month or day is 1, as in PubMed's sort order."""
    if not (year_match := _YEAR.search(" ".join(values))):
        return {}
    year = year_match[0]
    dates = [datetime.date(int(year), 1, 1)]
    for value in values:
        match = _NUMERIC_DATE.match(value) or _NAMED_DATE.search(value.upper())
        if match and _YEAR.findall(value)[:1] in ([], [year]):
            month = _MONTHS.get(match["month"]) or int(match["month"])
            with suppress(ValueError):
                dates.append(datetime.date(int(year), month, 1))
                dates.append(dates[-1].replace(day=int(match.groupdict().get("day_first") or match["day"] or 1)))
            break
    return {"date": dates[-1].isoformat(), "year": year}


RIS = TaggedFormat(
    name="RIS",
    head_pattern=rf"\s*(?:{_EXPORT_NOTE}\s*\n){{0,10}}+TY\s\s?- .*+\s*\n[A-Z][A-Z\d]\s\s?-(?s:.*)\nER\s\s?-",
    tag_pattern=rf"([A-Z][A-Z\d])\s\s?{_DASH}(?:\s|$)",
    column_tags={
        "id": ("AN", "ID"),
        "title": ("TI", "T1", "CT", "BT"),
        "abstract": ("AB", "N2"),
        "date": ("PY", "Y1", "DA"),
        "authors": ("AU", "A1"),
        "journal": ("JF", "T2", "JO", "JA", "J2"),
        "keywords": ("KW",),
        "type": ("TY",),
        "doi": ("DO",),
    },
    start_tags=("TY",),
    end_tag="ER",
    list_tags=("KW",),
)
MEDLINE = TaggedFormat(
    name="MEDLINE",
    head_pattern=r"\s*(?:PMID|PMC |OWN )- \w+\s*\n(?=[A-Z ]{4}- )(?s:.*?)(?<=\n)(?:TI |BTI) - ",
    tag_pattern=rf"(?=.{{4}}{_DASH})([A-Z]{{2,4}})\s*{_DASH}(?:\s|$)",
    column_tags={
        "id": ("PMID",),
        "title": ("TI", "BTI", "TT"),
        "abstract": ("AB", "OAB"),
        "date": ("DP",),
        "authors": ("FAU", "AU", "CN"),
        "journal": ("JT", "TA"),
        "keywords": ("OT",),
        "type": ("PT",),
        "doi": ("AID", "LID"),
    },
    start_tags=("PMID", "PMC", "OWN"),  # PubMed Central's records start with PMC, and ERIC's with OWN.
)
WEB_OF_SCIENCE = TaggedFormat(
    name="Web of Science",
    head_pattern=r"\s*(?:FN .*+\s*\nVR \d|PT [A-Z]\s*\n[A-Z][A-Z\d] (?s:.*)\nER\s)",
    tag_pattern=r"([A-Z][A-Z\d])(?:\s|$)",
    column_tags={
        "id": ("UT",),
        "title": ("TI",),
        "abstract": ("AB",),
        "date": ("PY", "PD", "EA"),
        "authors": ("AF", "AU"),
        "journal": ("SO",),
        "keywords": ("DE",),
        "type": ("DT",),
        "doi": ("DI",),
    },
    start_tags=("PT",),
    end_tag="ER",
    file_tags=("FN", "VR", "EF"),
    list_tags=("AU", "AF"),
)
