"""Comparing a new model's topics with its corpus's columns, on a sample of bounded size."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc
from pydantic import JsonValue

from topicd.core.storage.artifacts import ArtifactStore
from topicd.core.storage.corpus_file import CorpusDocuments
from topicd.core.storage.scores_file import read_scores
from topicd.models.arrays import Array
from topicd.models.topics.mirroring import find_mirror_warnings

# The sample is evenly spaced runs of consecutive documents, so that few row groups are decoded.
RUN_COUNT, RUN_LENGTH = 50, 400
MAX_CELL_LENGTH = 1000
MAX_DISTINCT_VALUES = 1000


def find_column_warnings(
    documents: CorpusDocuments, topics: Array, columns: Collection[str], text_columns: Sequence[str]
) -> Iterator[dict[str, JsonValue]]:
    """Yield a warning for each of `columns` that some topics mirror. `topics` is each document's topic, or -1."""
    if not columns:
        return
    is_selected = np.arange(len(topics)) % max(len(topics) // RUN_COUNT, 1) < RUN_LENGTH
    cells = documents.read_columns([*text_columns, *columns], is_selected, MAX_CELL_LENGTH)
    texts = list(map("\n".join, zip(*(cells[name].to_pylist() for name in text_columns), strict=True)))
    for name in columns:
        if 1 < pc.count_distinct(cells[name]).as_py() <= MAX_DISTINCT_VALUES:
            yield from find_mirror_warnings(name, cells[name].to_pylist(), topics[is_selected], texts)


def read_topics(artifacts: ArtifactStore, scores_prefix: str) -> Array:
    """Return each scored document's topic, or -1."""
    tables = read_scores(artifacts, scores_prefix, ["topic"])
    return np.concatenate([table["topic"].fill_null(-1).to_numpy() for table in tables], dtype=np.int64)
