"""Random sampling of a large corpus, which bounds the memory of training."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.options import TrainingOptions

MAX_DOCUMENTS = 200_000
MAX_CHARACTERS = 400_000_000


@dataclass(frozen=True)
class TrainingSample:
    documents: Iterable[Document]
    is_selected: Array

    @classmethod
    def draw(
        cls,
        documents: Iterable[Document],
        options: TrainingOptions,
        is_labelled: Array | None = None,
        is_eligible: Array | None = None,
    ) -> TrainingSample:
        """The documents in the mask `is_labelled` are drawn first, and those outside `is_eligible` never."""
        sizes = np.fromiter((document.character_count for document in documents), np.int64)
        order = np.random.default_rng(options.seed).permutation(len(sizes))
        if is_eligible is not None:
            order = order[is_eligible[order]]
        if is_labelled is not None:
            order = order[np.argsort(~is_labelled[order], kind="stable")]
        order = order[: options.sample or MAX_DOCUMENTS]
        if options.sample is None:
            order = order[sizes[order].cumsum() <= MAX_CHARACTERS]
        return cls(documents, np.isin(np.arange(len(sizes)), order))

    @property
    def is_complete(self) -> bool:
        return bool(self.is_selected.all())

    def __iter__(self) -> Iterator[Document]:
        return compress(self.documents, self.is_selected)
