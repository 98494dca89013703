"""Selection of the column that trends use by default."""

import re
from collections.abc import Mapping

from topicd.core.columns.names import split_name
from topicd.core.columns.types import ColumnKind

_YEAR_NAME = re.compile(r"(?i)(?<![a-z])(year|jahr|année|año|anno|ano|jaar|год|年份?)(?![a-z])|^PY$")
# The time of an event other than the writing of the text. In Web of Science, PY is the publication year, and DA, EA
# and CY are the dates of the export, of early access and of a conference.
_OTHER_EVENT = re.compile(
    r"\b(repl(y|ied)|birth\w*|born|dob|joined|updated|modified|edited|closed|resolved|due)\b|^(da|ea|cy)$"
)


def is_time_column(name: str, kind: ColumnKind) -> bool:
    return kind.kind == "date" or (kind.kind == "number" and bool(_YEAR_NAME.search(name)))


def list_time_columns(kinds: Mapping[str, ColumnKind]) -> list[str]:
    """Return the unambiguous columns of dates, or else of years, in order of preference."""
    unambiguous = {name: kind.kind for name, kind in kinds.items() if not kind.ambiguous}
    dates = [name for name, kind in unambiguous.items() if kind == "date"]
    years = [name for name, kind in unambiguous.items() if kind == "number" and _YEAR_NAME.search(name)]
    ranked = sorted(dates + years, key=lambda name: bool(_OTHER_EVENT.search(split_name(name))))
    return [name for name in ranked if kinds[name].kind == kinds[ranked[0]].kind]
