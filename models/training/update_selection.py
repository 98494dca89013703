"""The documents that an update reads, if its corpus includes some that the base model has learned.

New topics are detected by contrast with the old ones. New documents from the base model's distribution provide that
contrast themselves. The more novel they are, the more of the learned documents are added to them.
"""

from collections.abc import Iterable

import numpy as np

from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.fitted.model import TopicModel
from topicd.models.options import TrainingOptions
from topicd.models.training.sampling import TrainingSample

MIN_DOCUMENTS, MIN_LEARNED_DOCUMENTS = 1000, 100
NOVELTY_SAMPLE_SIZE = 200
# The mean novelty at which none and all of the learned documents are added. It is 0.5 for the same distribution.
MEAN_NOVELTY_RANGE = 0.56, 0.7
# If one of these differs from the base model's, it must apply to the learned documents too.
_CORPUS_OPTIONS = {"topics", "phrases", "boilerplate", "min_df", "max_df", "max_vocabulary", "ignore_column"}


def select_update_documents(
    base: TopicModel, documents: Iterable[Document], is_learned: Array, options: TrainingOptions
) -> Array:
    """Return a mask of the new documents and of a sample of those in `is_learned`. `options` has inherited values."""
    learned_rows, new_count = np.flatnonzero(is_learned), int(np.count_nonzero(~is_learned))
    count = max(MIN_DOCUMENTS - new_count, MIN_LEARNED_DOCUMENTS)
    if len(learned_rows) <= count or not new_count or _requires_all_documents(options, base.manifest.options):
        return np.ones(len(is_learned), bool)
    sample_options = options.model_copy(update={"sample": NOVELTY_SAMPLE_SIZE})
    novelty = base.infer(list(TrainingSample.draw(documents, sample_options, is_eligible=~is_learned))).novelty
    count = max(count, round(np.interp(novelty.mean(), MEAN_NOVELTY_RANGE, (0, len(learned_rows)))))
    is_selected = ~is_learned
    is_selected[np.random.default_rng(options.seed).permutation(learned_rows)[:count]] = True
    return is_selected


def _requires_all_documents(options: TrainingOptions, base: TrainingOptions) -> bool:
    """A learned document's label may have changed, so a supervised update reads them all."""
    values = options.model_dump(include=_CORPUS_OPTIONS)
    has_changes = any(value not in (None, "auto", getattr(base, name)) for name, value in values.items())
    return options.is_supervised or has_changes
