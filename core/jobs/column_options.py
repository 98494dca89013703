"""Validating the training options that name a column, before the job is queued."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from topicd.core.columns.cells import combine_chunks, to_trimmed_text
from topicd.core.columns.names import find_name, resolve_name
from topicd.core.db.tables import CorpusRow
from topicd.core.storage.corpus_file import CorpusDocuments, CorpusFile
from topicd.models.codebook import MAX_LIST_CHARACTERS
from topicd.models.errors import InvalidInputError
from topicd.models.groups import MIN_GROUP_SIZE
from topicd.models.options import TrainingOptions


def resolve_column_option(corpus: CorpusRow, option: str, name: str) -> str:
    """Return the stored name of the column `name`, which must not be a text column."""
    column = resolve_name(name, corpus.columns, option)
    if column in corpus.text_columns:
        raise InvalidInputError(
            "invalid_option",
            f"{option} is {name!r}, which is the text column. Name another column, or set text_column.",
        )
    return column


def check_ignored_columns(file: CorpusFile, corpus: CorpusRow, names: Sequence[str]) -> None:
    for name in names:
        if not _has_group(file, resolve_column_option(corpus, "ignore_column", name)):
            raise InvalidInputError(
                "invalid_option",
                f"ignore_column is {name!r}, whose values are blank or nearly unique: none occurs in {MIN_GROUP_SIZE} "
                "records. Name a column that groups the documents, such as the brand or the channel.",
            )


class LabelCheck(NamedTuple):
    options: TrainingOptions
    """With the values that an update inherits."""
    is_update: bool
    is_inherited: bool
    """Then the corpus may lack the column."""

    def validate_labels(self, documents: CorpusDocuments, corpus: CorpusRow) -> None:
        name = self.options.label_column
        assert name
        other_columns = [column for column in corpus.columns if column not in corpus.text_columns]
        if self.is_inherited and not find_name(name, other_columns):
            return
        column = resolve_column_option(corpus, "label_column", name)
        cells = documents.read_columns([column], np.ones(corpus.documents, bool), MAX_LIST_CHARACTERS + 1)[column]
        encoded = combine_chunks(cells.cast(pa.large_string())).dictionary_encode()  # Equal cells share one string.
        values = encoded.dictionary.to_pylist()
        self.options.parse_label_column([values[i] for i in encoded.indices.to_pylist()], is_update=self.is_update)


def _has_group(file: CorpusFile, column: str) -> bool:
    counts = Counter[int]()  # by hash, which bounds the memory for long cells
    for index in range(len(file.group_sizes)):
        keys = [hash(cell) for cell in to_trimmed_text(file.read_cells(index, [column])[column]).to_pylist() if cell]
        counts.update(keys)
        if any(counts[key] >= MIN_GROUP_SIZE for key in keys):
            return True
    return False
