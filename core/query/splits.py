"""The columns that can split documents into segments, or adjust a trend."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.conditions import Column
from topicd.core.columns.names import find_name, split_name
from topicd.core.columns.numbers import DecimalMark
from topicd.core.columns.time_columns import is_time_column
from topicd.core.query.filters import get_column
from topicd.core.query.grouping import MAX_DISCRETE_NUMBERS, OMITTED, group_values
from topicd.core.query.selection import CorpusSelection
from topicd.models.arrays import Array
from topicd.models.errors import InvalidInputError

MAX_CATEGORIES = 200
MIN_CATEGORY_SIZE = 5
MIN_CATEGORY_COVERAGE = 0.5
MAX_MEAN_CHARACTERS = 80
MAX_DISTINCT_INTEGER_FRACTION = 0.9
_ID_NAME = re.compile(r"\b(id|ids|uuid|guid|key|number|no|nr|zip|postcode|phone)( code)?$|^id\b")


class Split(NamedTuple):
    name: str
    kind: Literal["number", "text"]
    strata: Array
    """Each document's group index. Blanks are one group, and so are the categories beyond MAX_CATEGORIES."""


def list_splits(
    selections: Sequence[CorpusSelection],
    label_column: str | None,
    decimal: DecimalMark | None = None,
) -> list[Split]:
    """Return the columns usable as a split or an adjustment, with `strata` for the selected rows.

    Ids, free text, times, constants, and `label_column` and its duplicates are excluded. The whole corpora are
    judged, so the list is the same for every slice.
    """
    key = "splits", label_column, decimal, *(selection.index.key for selection in selections)
    splits = selections[-1].index.get_or_compute(key, lambda: _find_splits(selections, label_column, decimal))
    offsets = np.cumsum([0, *(len(selection.index.rows) for selection in selections[:-1])])
    rows = np.concatenate([selection.rows + offset for selection, offset in zip(selections, offsets, strict=True)])
    return [split._replace(strata=split.strata[rows].astype(np.int64)) for split in splits]


def _find_splits(
    selections: Sequence[CorpusSelection], label_column: str | None, decimal: DecimalMark | None
) -> list[Split]:
    label_column = label_column and find_name(label_column, selections[0].corpus.columns)
    splits, labels = [], None
    for columns in _iter_shared_columns(selections, decimal):
        name, kind = columns[0].name, columns[0].kind
        arrays = [each.index.read_column_values(column) for each, column in zip(selections, columns, strict=True)]
        values = pa.chunked_array([chunk for array in arrays for chunk in array.chunks], arrays[0].type)
        if name != label_column and not _is_groupable(name, values.drop_null()):
            continue
        exact_spelling = any(column.kind.exact_spelling for column in columns)
        groups = group_values(values, None, MAX_CATEGORIES, exact_spelling=exact_spelling)
        strata = np.where(groups.group_indices == OMITTED, len(groups.values), groups.group_indices).astype(np.int16)
        if name == label_column:
            labels = strata, values.is_valid().to_numpy()
        elif np.ptp(strata):
            splits.append(Split(name, "number" if kind.kind == "number" else "text", strata))
    return [split for split in splits if labels is None or not _is_duplicate(split.strata, *labels)]


def _iter_shared_columns(selections: Sequence[CorpusSelection], decimal: DecimalMark | None) -> Iterator[list[Column]]:
    """Yield each metadata column, other than times, that all of the corpora have with one unambiguous kind."""
    corpora = [selection.corpus for selection in selections]
    reserved = {name for corpus in corpora for name in (corpus.id_column, *corpus.text_columns)}
    for name in corpora[0].columns:
        try:
            columns = [get_column(corpus, name, "column", None, decimal) for corpus in corpora]
        except InvalidInputError:
            continue
        is_one_kind = len({column.kind.kind for column in columns}) == 1
        if name not in reserved and is_one_kind and not is_time_column(name, columns[0].kind):
            yield columns


def _is_groupable(name: str, nonblank: pa.ChunkedArray) -> bool:
    """Return whether the values are categories or quantities, rather than ids or free text."""
    if not len(nonblank):
        return False
    is_number = pa.types.is_struct(nonblank.type)
    values = pc.struct_field(nonblank, "nearest") if is_number else nonblank
    counts = np.sort(pc.value_counts(values).field("counts").to_numpy())[::-1]
    has_many_values = len(counts) > MAX_DISCRETE_NUMBERS
    if has_many_values and _ID_NAME.search(split_name(name)):
        return False
    if has_many_values and is_number:
        return len(counts) <= MAX_DISTINCT_INTEGER_FRACTION * len(values) or bool((values.to_numpy() % 1).any())
    if not is_number and pc.mean(pc.utf8_length(values)).as_py() > MAX_MEAN_CHARACTERS:
        return False
    largest = counts[:MAX_CATEGORIES]
    return bool(largest[largest >= MIN_CATEGORY_SIZE].sum() >= MIN_CATEGORY_COVERAGE * len(values))


def _is_duplicate(strata: Array, labels: Array, is_labeled: Array) -> bool:
    """Return whether `strata` and `labels` map one to one over the labelled rows."""
    strata, labels = strata[is_labeled].astype(np.int64), labels[is_labeled]
    pair_count = len(np.unique(strata * (labels.max(initial=0) + 1) + labels))
    return 1 < pair_count == len(np.unique(strata)) == len(np.unique(labels))
