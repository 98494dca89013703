"""Groups of documents that have the same value in a column."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from topicd.models.arrays import Array

MIN_GROUP_SIZE = 5


class DocumentGroups(NamedTuple):
    values: list[str]
    """Each group's cell."""
    ids: Array
    """Each document's group, or -1 if its cell is blank or occurs in fewer than MIN_GROUP_SIZE documents."""

    @classmethod
    def from_cells(cls, cells: Sequence[str], parents: Array | None = None) -> Self:
        """Blank cells are unknown values. Beside only one value, as in a flag, all the other cells are a group.

        If `cells` are those of clauses, `parents` has each one's document.
        """
        parents = np.arange(len(cells)) if parents is None else parents
        document_counts = Counter(dict(zip(parents.tolist(), cells, strict=True)).values())
        values = [cell for cell, count in document_counts.items() if cell and count >= MIN_GROUP_SIZE]
        id_by_value = {value: group for group, value in enumerate(values)}
        ids = np.array([id_by_value.get(cell, -1) for cell in cells], dtype=np.int64)
        if len(values) == 1 and len(np.unique(parents[ids != 0])) >= MIN_GROUP_SIZE:
            return cls([*values, ""], np.abs(ids))
        return cls(values, ids)

    @property
    def sizes(self) -> Array:
        return np.bincount(self.ids[self.ids >= 0], minlength=len(self.values))

    @property
    def membership(self) -> csr_array:
        """Binary, shape (group_count, document_count)."""
        rows = np.flatnonzero(self.ids >= 0)
        return csr_array((np.ones(len(rows)), (self.ids[rows], rows)), shape=(len(self.values), len(self.ids)))
