"""Cursor pagination of documents. A cursor contains no id, no text and no row index, which an erasure shifts."""

import base64
import struct
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from topicd.core.errors import ConflictError
from topicd.core.query.selection import CorpusSelection, Hit
from topicd.models.arrays import Array
from topicd.models.errors import InvalidInputError

ANCHOR_COUNT = 4  # The rows on each side of a cursor whose id digests it stores, to locate it after an erasure.
_SCORE_CURSOR = struct.Struct("<dIq")
"""The last document's negated score, selection index and id digest."""
_POSITION_CURSOR = struct.Struct(f"<IQ{2 * ANCHOR_COUNT}q")
"""The last document's selection index and record number, then the id digests of the rows around it."""


class ResultPage(NamedTuple):
    hits: list[Hit]
    next_cursor: str | None
    total_count: int


def paginate_by_position(selections: Sequence[CorpusSelection], after: str | None, limit: int) -> ResultPage:
    first_index = first_row = 0
    if after is not None:
        first_index, record_number, *anchors = _decode_cursor(_POSITION_CURSOR, after)
        if first_index >= len(selections):
            raise build_cursor_error()
        first_row = _find_resume_row(selections[first_index], record_number, np.array(anchors))
    hits: list[Hit] = []
    for index, selection in list(enumerate(selections))[first_index:]:
        start = np.searchsorted(selection.rows, first_row if index == first_index else 0)
        hits += [Hit(index, row) for row in selection.rows[start : start + limit + 1 - len(hits)].tolist()]
    cursor = _encode_position_cursor(selections, hits[limit - 1]) if len(hits) > limit else None
    return ResultPage(hits[:limit], cursor, sum(len(selection.rows) for selection in selections))


def _encode_position_cursor(selections: Sequence[CorpusSelection], last: Hit) -> str:
    selection = selections[last.selection_index]
    rows = np.arange(last.row - ANCHOR_COUNT, last.row + ANCHOR_COUNT) + 1
    digests = selection.index.id_digests
    anchors = np.where((rows >= 0) & (rows < len(digests)), digests.take(rows, mode="clip"), 0).tolist()
    return _encode_cursor(_POSITION_CURSOR, last.selection_index, _get_record_number(selection, last.row), *anchors)


def _get_record_number(selection: CorpusSelection, row: int) -> int:
    """Return the record number that serves as the row's id, or 0 if the ids come from a column."""
    document_id = selection.index.get_document_id(row)
    has_record_numbers = selection.corpus.id_column is None and not selection.corpus.parts
    is_record_number = has_record_numbers and document_id.isdecimal() and len(document_id) < 16
    return int(document_id) if is_record_number else 0


def _find_resume_row(selection: CorpusSelection, record_number: int, anchors: Array) -> int:
    """Return the first row after a cursor, located by the nearest anchor that was not erased."""
    rows = selection.index.find_rows(anchors)
    before, after = rows[:ANCHOR_COUNT], rows[ANCHOR_COUNT:]
    if before.max() >= 0:
        return int(before.max()) + 1
    if after.max() >= 0:
        return int(after[after >= 0].min())
    if record_number:
        return bisect_right(range(len(selection.index.rows)), record_number, key=partial(_get_record_number, selection))
    if not anchors[0]:  # The anchors extended before the first row, so every earlier row was erased.
        return 0
    if not anchors[-1]:
        return len(selection.index.rows)
    raise ConflictError("cursor_expired", "The documents around this cursor were erased. Start again without after.")


def paginate_by_theta(selections: Sequence[CorpusSelection], after: str | None, limit: int) -> ResultPage:
    return paginate_by_score(selections, [selection.topic_weights for selection in selections], after, limit)


def paginate_by_score(
    selections: Sequence[CorpusSelection], scores: Sequence[Array], after: str | None, limit: int
) -> ResultPage:
    """Return a page in descending order of score. `scores` aligns with each selection's `rows`; NaN excludes a row."""
    sort_keys = []  # Ties are broken by the id digest, which is stable across erasures, unlike the row index.
    for index, (selection, score) in enumerate(zip(selections, scores, strict=True)):
        rows, keys, ids = selection.rows, -score.astype(np.float64), selection.index.id_digests[selection.rows]
        is_remaining = ~np.isnan(keys)
        if after is not None:
            key, last_index, last_id = _decode_cursor(_SCORE_CURSOR, after)
            follows_on_tie = ids > last_id if index == last_index else index > last_index
            is_remaining &= (keys > key) | ((keys == key) & follows_on_tie)
        if np.count_nonzero(is_remaining) > limit:
            is_remaining &= keys <= np.partition(keys[is_remaining], limit)[limit]
        positions = np.flatnonzero(is_remaining)[np.lexsort((ids[is_remaining], keys[is_remaining]))[: limit + 1]]
        sort_keys += [(float(keys[position]), index, int(ids[position]), int(rows[position])) for position in positions]
    return _build_ranked_page(sort_keys, limit, sum(int(np.count_nonzero(~np.isnan(score))) for score in scores))


def _build_ranked_page(sort_keys: list[tuple[float, int, int, int]], limit: int, total_count: int) -> ResultPage:
    sort_keys.sort()
    cursor = _encode_cursor(_SCORE_CURSOR, *sort_keys[limit - 1][:3]) if len(sort_keys) > limit else None
    return ResultPage([Hit(index, row, -key) for key, index, _, row in sort_keys[:limit]], cursor, total_count)


def _encode_cursor(cursor_format: struct.Struct, *fields: float) -> str:
    return base64.urlsafe_b64encode(cursor_format.pack(*fields)).decode().rstrip("=")


def _decode_cursor(cursor_format: struct.Struct, cursor: str) -> tuple[Any, ...]:
    with suppress(ValueError, struct.error):
        return cursor_format.unpack(base64.urlsafe_b64decode(cursor + "=="))
    raise build_cursor_error()


def build_cursor_error() -> InvalidInputError:
    return InvalidInputError("invalid_cursor", "after is not a cursor of this list. Pass the last page's next.")
