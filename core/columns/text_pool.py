"""The distinct texts of many columns in one array, since each Arrow call recompiles its regex."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topicd.core.columns.cells import BLANK_PATTERN, match_pattern, to_text
from topicd.core.columns.types import to_normalized_text
from topicd.models.arrays import Array


@dataclass(frozen=True)
class PooledCells:
    """One column's cells that are not blank, as indices into the shared `texts`."""

    texts: pa.Array
    cache: dict[Hashable, Array]
    indices: Array

    def apply(self, function: Callable[..., Array | pa.Array], *arguments: Hashable) -> Array:
        """Return `function(texts, *arguments)` for each cell. It is computed once for the whole pool."""
        key = function, arguments
        if key not in self.cache:
            self.cache[key] = np.asarray(function(self.texts, *arguments))
        return np.take(self.cache[key], self.indices, axis=-1)

    def matches_any(self, pattern: str) -> bool:
        return bool(self.apply(match_pattern, pattern).any())

    def find_first(self, mask: Array) -> str | None:
        return str(self.texts[self.indices[mask.argmax()]].as_py()) if mask.any() else None


def pool_columns(columns: Sequence[pa.Array]) -> list[PooledCells]:
    cells = pa.chunked_array(map(to_text, columns), pa.string()).fill_null("")
    distinct = pc.unique(cells)
    texts, indices = to_normalized_text(distinct), pc.index_in(cells, distinct).to_numpy()
    is_nonblank = ~np.asarray(match_pattern(texts, BLANK_PATTERN))
    cache: dict[Hashable, Array] = {}
    by_column = np.split(indices, np.cumsum([len(column) for column in columns]))[:-1]
    return [PooledCells(texts, cache, column_indices[is_nonblank[column_indices]]) for column_indices in by_column]
