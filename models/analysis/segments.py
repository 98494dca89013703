"""The cells of a topic-by-group table that stand out."""

import numpy as np
from scipy.sparse import csr_array

from topicd.models.analysis.cells import Cell, CellTable
from topicd.models.arrays import Array

SIGNIFICANCE_LEVEL = 0.025


def find_segments(indicators: csr_array, text_ids: Array, group_ids: Array, group_count: int) -> list[Cell]:
    """Compare each group with all other documents. A document in no listed group has `group_count` as its group."""
    table = CellTable.from_documents(indicators, text_ids, group_ids, group_count + 1)
    return table.find_cells(np.arange(group_count + 1) < group_count, SIGNIFICANCE_LEVEL)
