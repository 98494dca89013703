"""The order in which to review documents."""

import tempfile
from collections.abc import Sequence
from functools import partial

import numpy as np

from topicd.core.query.cursors import ResultPage, build_cursor_error, paginate_by_score
from topicd.core.query.document_index import DocumentIndex
from topicd.core.query.selection import CorpusSelection
from topicd.core.storage.errors import translate_disk_full_errors
from topicd.models.analysis.uncertainty import compute_uncertainty
from topicd.models.arrays import Array

CORRECTED_PENALTY = 2.0  # More than the range of uncertainties.
MAX_VERSION_DIGITS = 9


def paginate_by_uncertainty(selections: Sequence[CorpusSelection], after: str | None, limit: int) -> ResultPage:
    """Return a page by descending uncertainty, with the corrected documents last.

    The cursor has the first page's version of the corrections, so that later ones move no document to another page.
    """
    version = selections[0].corrections_version
    if after is not None:
        digits, _, after = after.partition(".")
        if not (digits.isdecimal() and len(digits) <= MAX_VERSION_DIGITS):
            raise build_cursor_error()
        version = int(digits)
    scores = []
    for selection in selections:
        uncertainty = selection.index.get_or_compute("uncertainty", partial(_read_uncertainty, selection.index))
        scores.append((uncertainty - CORRECTED_PENALTY * selection.compute_corrected_mask(version))[selection.rows])
    page = paginate_by_score(selections, scores, after, limit)
    return page._replace(next_cursor=page.next_cursor and f"{version}.{page.next_cursor}")


def _read_uncertainty(index: DocumentIndex) -> Array:
    if not len(index.rows):
        return np.zeros(0)
    with translate_disk_full_errors(), tempfile.TemporaryFile() as file:  # All of θ may not fit in memory.
        for block in index.iter_matrix_blocks("theta", index.rows):
            file.write(block.tobytes())
        file.flush()
        return compute_uncertainty(np.memmap(file, np.float32, "r").reshape(len(index.rows), -1), index.novelty)
