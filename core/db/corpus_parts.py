"""The relation between a combined corpus's record ids and those of the uploads that it copies."""

from collections.abc import Iterable, Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from topicd.core.db.tables import CorpusRow

type Parts = Mapping[str, str]
"""The id prefix of each upload's records, by the upload's corpus id, in record order. The first prefix is empty."""


def get_parts(corpus: CorpusRow) -> dict[str, str]:
    """An upload is its own only part."""
    return corpus.parts or {corpus.id: ""}


def translate_ids(ids: Iterable[str], source: Parts, target: Parts) -> dict[str, str]:
    """Map each of `source`'s `ids` to the id of its copy in `target`. Omit those of parts that `target` lacks."""
    translated = {}
    for record_id in ids:
        part = next(part for part in reversed(list(source)) if record_id.startswith(source[part]))
        if part in target:
            translated[record_id] = target[part] + record_id.removeprefix(source[part])
    return translated


def find_overlapping_corpora(session: Session, corpus: CorpusRow) -> dict[str, Parts]:
    """Return the parts of each other corpus that has a part in common with `corpus`, by corpus id."""
    own_parts = get_parts(corpus).keys()
    rows = session.execute(select(CorpusRow.id, CorpusRow.parts).where(CorpusRow.id != corpus.id))
    parts_by_id = {row.id: row.parts or {row.id: ""} for row in rows}
    return {corpus_id: parts for corpus_id, parts in parts_by_id.items() if not own_parts.isdisjoint(parts)}
