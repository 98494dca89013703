"""Inference of an upload's text columns, id column and column kinds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import JSON, match_pattern, to_nonblank_text, to_text
from topicd.core.columns.names import find_name, normalize_name, resolve_name, split_name
from topicd.core.columns.time_columns import list_time_columns
from topicd.core.columns.type_inference import ID_NAME, KindDetector, update_detectors
from topicd.core.columns.types import AMBIGUOUS_COLUMN, ColumnKind
from topicd.core.ingest.formats import FORMATS
from topicd.core.ingest.text_profile import TextProfile
from topicd.core.ingest.upload import ParsedUpload
from topicd.models.errors import InvalidInputError

MAX_NAMED_ALTERNATIVES = 10
MIN_DISTINCT_FRACTION = 0.9
"""With this fraction of distinct values, a column was probably intended to be unique."""
_FOREIGN_KEY_NAME = re.compile(r"\b(author|user|reviewer|parent|reply|collector)s?\b")
_LIST_PATTERN = r"; |;$"


class CorpusSchema(NamedTuple):
    types: dict[str, pa.DataType]
    """Each column's storage type, in column order."""
    kinds: dict[str, ColumnKind]
    text_columns: list[str]
    id_column: str | None
    ids: pa.Array
    ambiguous_id_columns: list[str]


class _ColumnProfile:
    """Statistics from one pass over a column."""

    def __init__(self, name: str, data_type: pa.DataType, *, is_id_candidate: bool) -> None:
        self.data_type, self.is_id_candidate = data_type, is_id_candidate
        self.kind_detector = KindDetector(name)
        self.text = TextProfile(name)
        self.id_chunks: list[pa.Array] = []
        self.id_count = 0

    def add_cells(self, cells: pa.Array, offset: int) -> None:
        if self.is_id_candidate:
            self.id_chunks += [pa.nulls(offset - self.id_count, pa.string()), to_nonblank_text(cells)]
            self.id_count = offset + len(cells)
        if cells.type == JSON:
            self.data_type = JSON
            cells = cells.filter(pc.starts_with(cells.storage, '"'))
        if not pa.types.is_nested(cells.type):
            self.text.add_strings(to_text(cells))

    def collect_ids(self, record_count: int) -> pa.Array:
        return pa.concat_arrays([*self.id_chunks, pa.nulls(record_count - self.id_count, pa.string())])


def infer_schema(upload: ParsedUpload, label_column: str | None = None) -> CorpusSchema:
    """Return the schema, and add a warning to `upload.source` for each uncertain decision."""
    if not upload.batches.record_count:
        raise InvalidInputError("empty_upload", "The upload contains no records. Send a file with documents in it.")
    profiles = _profile_columns(upload)
    requested = upload.source.options.text_column
    text_columns = list(dict.fromkeys(resolve_name(name, profiles, "text_column") for name in requested))
    label_column = label_column and find_name(label_column, profiles)
    candidates = _collect_id_candidates(upload, profiles, label_column)
    id_column, ids = _choose_id_column(upload, candidates, list(profiles))
    text_columns = text_columns or [name for name in upload.source.declared_text_columns if name in profiles]
    text_columns = text_columns or [_infer_text_column(upload, profiles, label_column)]
    kinds = {
        name: ColumnKind() if name in (id_column, *text_columns) else _infer_kind(upload, profile)
        for name, profile in profiles.items()
    }
    _warn_about_alternatives(upload, "time", list_time_columns(kinds), "For trends by another, name it with by.")
    return CorpusSchema(
        types={name: profile.data_type for name, profile in profiles.items()},
        kinds=kinds,
        text_columns=text_columns,
        id_column=id_column,
        ids=ids,
        ambiguous_id_columns=find_ambiguous_id_columns(candidates, id_column),
    )


def _profile_columns(upload: ParsedUpload) -> dict[str, _ColumnProfile]:
    requested = upload.source.options.id_column
    profiles: dict[str, _ColumnProfile] = {}
    offset = 0
    for batch in upload.batches:
        for name, cells in batch.cells.items():
            if name not in profiles:
                is_id = normalize_name(name) == normalize_name(requested) if requested else ID_NAME.fullmatch(name)
                profiles[name] = _ColumnProfile(name, cells.type, is_id_candidate=bool(is_id))
            profiles[name].add_cells(cells, offset)
        update_detectors({profiles[name].kind_detector: cells for name, cells in batch.cells.items()})
        offset += batch.size
    return profiles


def _infer_kind(upload: ParsedUpload, profile: _ColumnProfile) -> ColumnKind:
    options = upload.source.options
    decimal = options.decimal or FORMATS[upload.format].decimal
    kind, warning = profile.kind_detector.infer_kind(date_order=options.date_order, decimal=decimal)
    if kind.ambiguous:
        upload.source.add_warning(AMBIGUOUS_COLUMN, kind.ambiguous)
    if warning:
        upload.source.add_warning("unreadable_values", warning)
    return kind


def _warn_about_alternatives(upload: ParsedUpload, role: str, names: Sequence[str], fix: str) -> None:
    """`names` has the selected column first, and then the other plausible ones."""
    if others := ", ".join(map(repr, names[1 : 1 + MAX_NAMED_ALTERNATIVES])):
        detail = f"The {role} column is {names[0]!r}. Also plausible: {others}. {fix}"
        upload.source.add_warning(f"other_{role}_columns", detail)


def _infer_text_column(upload: ParsedUpload, columns: dict[str, _ColumnProfile], label_column: str | None) -> str:
    profiles = {name: column.text for name, column in columns.items()}
    named = [name for name, profile in profiles.items() if profile.is_default_text and name != label_column]
    prose = [name for name, profile in profiles.items() if profile.prose_bytes]
    # If only the label column has text, the job's validation reports that conflict.
    candidates = named or [name for name in prose if name != label_column] or prose
    if not candidates:
        detail = f"No column contains free text. Name one with text_column; the columns are {list(profiles)}."
        raise upload.build_no_text_error(detail)
    text_column, *others = sorted(candidates, key=lambda name: -profiles[name].compute_score())
    if profiles[text_column].distinct_fraction < 0.5:
        detail = f"Most values of {text_column!r} repeat. If it is not the text, name the right one with text_column."
        upload.source.add_warning("text_repeats", detail)
    alternatives = [name for name in others if profiles[name].is_alternative_to(profiles[text_column])]
    fix = "Name another with text_column, or repeat that option to join several."
    _warn_about_alternatives(upload, "text", [text_column, *alternatives], fix)
    return text_column


def _collect_id_candidates(
    upload: ParsedUpload, profiles: dict[str, _ColumnProfile], label_column: str | None
) -> dict[str, pa.Array]:
    record_count = upload.batches.record_count
    if requested := upload.source.options.id_column:
        name = resolve_name(requested, profiles, "id_column")
        return {name: profiles[name].collect_ids(record_count)}
    names = sorted(list_id_candidates(profiles), key=lambda name: bool(_FOREIGN_KEY_NAME.search(split_name(name))))
    candidates = {name: profiles[name].collect_ids(record_count) for name in names if name != label_column}
    return {name: ids for name, ids in candidates.items() if not _contains_lists(ids)}


def _contains_lists(ids: pa.Array) -> bool:
    """Return whether over a quarter of the values have several items, such as the ids of a paper's authors."""
    return bool(match_pattern(ids, _LIST_PATTERN).true_count * 4 > len(ids) - ids.null_count)


def _choose_id_column(
    upload: ParsedUpload, candidates: dict[str, pa.Array], columns: list[str]
) -> tuple[str | None, pa.Array]:
    record_count, requested = upload.batches.record_count, upload.source.options.id_column
    record_numbers = pa.array(np.arange(1, record_count + 1)).cast(pa.string())
    for name, column_ids in candidates.items():
        is_named_id = normalize_name(name) == "id"
        # A column with blanks, such as `parent_id`, is a reference to other records.
        if not requested and column_ids.null_count > (record_count - 1 if is_named_id else 0):
            continue
        ids = pc.coalesce(column_ids, record_numbers)
        values, counts = pc.value_counts(ids).flatten()
        if len(values) == record_count:
            if not is_named_id:
                unique = [other for other, cells in candidates.items() if pc.count_distinct(cells).as_py() == len(ids)]
                _warn_about_alternatives(upload, "id", unique, "Name another with id_column.")
            return name, ids
        mode = int(np.argmax(counts))
        cause = f"The id {values[mode].as_py()!r} occurs {counts[mode].as_py()} times in column {name!r}"
        if requested:
            detail = f"{cause}. Make the ids unique, or name another of the columns {columns}."
            raise InvalidInputError("duplicate_id", detail)
        if is_named_id or _is_nearly_unique(column_ids):
            upload.source.add_warning("duplicate_id", f"{cause}, so that column is not used for ids.")
    return None, record_numbers


def list_id_candidates(names: Iterable[str]) -> list[str]:
    """Return the names that look like id columns, in order of preference."""
    return sorted(filter(ID_NAME.fullmatch, names), key=lambda name: normalize_name(name) != "id")


def _is_nearly_unique(values: pa.Array) -> bool:
    return bool(pc.count_distinct(values).as_py() >= MIN_DISTINCT_FRACTION * len(values))


def find_ambiguous_id_columns(candidates: Mapping[str, pa.Array], id_column: str | None) -> list[str]:
    """Return the columns that a user may mistake for the ids. `candidates` is in order of preference; null is blank."""
    if id_column is None:
        return list(candidates)
    rejected = takewhile(lambda name: name != id_column, candidates)
    has_record_numbers = candidates[id_column].null_count > 0
    return [name for name in rejected if _is_nearly_unique(candidates[name])] + [id_column] * has_record_numbers
