"""The stored fields that may quote documents: upload warnings, sample values, boilerplate and filter clauses."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from topicd.core.db.json_types import ModelSummary, WarningRecord
from topicd.core.db.tables import CorpusRow, JobRow, ModelRow

ERASED_CLAUSE = "(erased)"
ERASED_DETAIL = "The detail was removed with erased documents, since it may have quoted one."
_AMBIGUITY_FIXES = {"date": "date_order=dmy or date_order=mdy", "number": "decimal=point or decimal=comma"}


def hide_quotes(summary: ModelSummary) -> ModelSummary:
    """Return `summary` for a caller that may not read documents. Warnings about topics quote no document."""
    return _redact_summary(summary, [each for each in summary.warnings if "topics" in each], lambda _: "(hidden)")


def redact_corpus_rows(session: Session, corpus: CorpusRow, is_erased: Callable[[str], bool]) -> None:
    """Redact `corpus`, its jobs and its models. `is_erased` selects the filter clauses to replace."""
    upload_codes = {warning["code"] for warning in corpus.warnings}

    def redact_warnings(warnings: list[WarningRecord]) -> list[WarningRecord]:
        return [each | {"detail": ERASED_DETAIL} if each["code"] in upload_codes else each for each in warnings]

    def redact_clause(clause: str) -> str:
        return ERASED_CLAUSE if is_erased(clause) else clause

    corpus.warnings = redact_warnings(corpus.warnings)
    corpus.column_kinds = {name: _redact_column_kind(name, kind) for name, kind in corpus.column_kinds.items()}
    for job in session.scalars(select(JobRow).filter_by(corpus_id=corpus.id)).all():
        job.warnings, job.slice = redact_warnings(job.warnings), _redact_slice(job.slice, redact_clause)
    for model in session.scalars(select(ModelRow).filter_by(corpus_id=corpus.id)).all():
        model.summary = _redact_summary(model.summary, redact_warnings(model.summary.warnings), redact_clause)


def _redact_summary(
    summary: ModelSummary, warnings: list[WarningRecord], redact_clause: Callable[[str], str]
) -> ModelSummary:
    report = {key: value for key, value in summary.boilerplate_report.items() if key != "repeats"}
    redacted_slice = _redact_slice(summary.slice, redact_clause)
    return summary.model_copy(update={"warnings": warnings, "slice": redacted_slice, "boilerplate_report": report})


def _redact_slice(fields: dict[str, Any] | None, redact_clause: Callable[[str], str]) -> dict[str, Any] | None:
    return fields and fields | {"where": [redact_clause(clause) for clause in fields["where"]]}


def _redact_column_kind(name: str, kind: dict[str, Any]) -> dict[str, Any]:
    if not kind.get("ambiguous"):
        return kind
    return kind | {"ambiguous": f"The values of column {name!r} are ambiguous. Add {_AMBIGUITY_FIXES[kind['kind']]}."}
