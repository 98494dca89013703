"""Validation of a model's arrays. Checksums are not enough: whoever edits a file can recompute them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from topicd.models.arrays import Array

MAX_ABSOLUTE_VALUE = 1e9
"""Far above any trained weight, yet too small for inference to overflow float32."""
MAX_DIMENSION = 4096
"""The maximum size of a dimension that does not depend on the vocabulary."""


class InvalidModelError(ValueError):
    """A model's files are invalid. The message is a clause that gives the cause."""


class ArraySpec(NamedTuple):
    shape: str
    """Dimension names. The first array with a name defines its size, unless the caller provides it."""
    variant: str | None = None
    """The `method` or optional component of the models that have this array. None means every model."""
    optional: bool = False
    dtype: str = "float32"
    low: float = -MAX_ABSOLUTE_VALUE
    high: float = MAX_ABSOLUTE_VALUE
    indexes: str | None = None
    """The dimension that its values are indices into."""


ARRAY_SPECS = {
    "model.idf": ArraySpec("words", low=0),
    "model.boilerplate": ArraySpec("any", optional=True, dtype="int64", low=-np.inf, high=np.inf),
    "model.word_counts": ArraySpec("topics words", low=0),
    "model.vectors": ArraySpec("terms_and_topics vector"),
    "ranking.words": ArraySpec("topics ranks", dtype="int32", low=0, indexes="terms"),
    "ranking.weights": ArraySpec("topics ranks"),
    "novelty.groups": ArraySpec("centroids context", low=-2, high=2),
    "novelty.weights": ArraySpec("features", low=0),
    "novelty.quantiles": ArraySpec("levels"),
    "novelty.segment_quantiles": ArraySpec("levels", optional=True),
    "inference.shown": ArraySpec("latent topics", low=0, high=1),
    "inference.context.table": ArraySpec("words context"),
    "inference.context.centre": ArraySpec("context"),
    "inference.context.sentence_weights": ArraySpec("sentence context", variant="sentences"),
    "inference.student.hashes": ArraySpec("student_rows", variant="student", dtype="int64", low=-np.inf, high=np.inf),
    "inference.student.table": ArraySpec("student_rows sentence", variant="student", dtype="int8"),
    "inference.student.scales": ArraySpec("student_rows", variant="student"),
    "inference.student.bias": ArraySpec("sentence", variant="student"),
    "inference.gctm.word_weights": ArraySpec("words hidden", variant="gctm"),
    "inference.gctm.context_weights": ArraySpec("context hidden", variant="gctm"),
    "inference.gctm.hidden_bias": ArraySpec("hidden", variant="gctm"),
    "inference.gctm.topic_weights": ArraySpec("hidden method_topics", variant="gctm"),
    "inference.gctm.topic_bias": ArraySpec("method_topics", variant="gctm"),
    # Inference divides by the product of these two.
    "inference.lda.word_probabilities": ArraySpec("words method_topics", variant="lda", low=1e-20, high=1),
    "inference.lda.prior": ArraySpec("method_topics", variant="lda", low=1e-10),
    "inference.head.context_weights": ArraySpec("context outputs", variant="head"),
    "inference.head.word_weights": ArraySpec("words outputs", variant="head"),
    "inference.head.wording_weights": ArraySpec("any outputs", variant="head"),
    "inference.head.bias": ArraySpec("outputs", variant="head"),
    "inference.head.wording_hashes": ArraySpec("any", variant="head", dtype="int64", low=-np.inf, high=np.inf),
    "inference.head.is_multilabel": ArraySpec("flag", variant="head", dtype="int8", low=0, high=1),
    "segmenter.topic_scores": ArraySpec("segmenter_words latent", variant="segmenter", dtype="int8"),
    "segmenter.boundary_scores": ArraySpec("segmenter_words boundaries", variant="segmenter", dtype="int8"),
    "trainable.beta": ArraySpec("latent core", variant="gctm"),
    "trainable.document_shares": ArraySpec("words", optional=True, low=0, high=1),
}


def is_obsolete_key(key: str) -> bool:
    """Return whether `key` is one of the training weights that format 1 stored and nothing reads."""
    return key.startswith("trainable.") and key not in ARRAY_SPECS


def require(condition: object, cause: str) -> None:
    if not condition:
        raise InvalidModelError(cause)


def check_arrays(arrays: Mapping[str, Array], variants: set[str], known_sizes: Mapping[str, int]) -> dict[str, int]:
    """Return the dimensions' sizes, or raise InvalidModelError unless `arrays` match the specs of `variants`."""
    sizes = dict(known_sizes)
    specs = {key: spec for key, spec in ARRAY_SPECS.items() if spec.variant in (None, *variants)}
    for key, spec in specs.items():
        require(key in arrays or spec.optional, f"the array {key} is missing")
        if key in arrays:
            _check_array(key, arrays[key], spec, sizes)
    for key in arrays:
        require(key in specs, f"the array {key[:80]!r} does not belong to this kind of model")
    merge_matrix = arrays["inference.shown"]
    require(
        np.allclose(merge_matrix.sum(axis=1), 1, atol=1e-5) and (merge_matrix.sum(axis=0) > 1e-6).all(),
        "inference.shown has a row that does not sum to 1, or a column of zeros",
    )
    return sizes


def _check_array(key: str, array: Array, spec: ArraySpec, sizes: dict[str, int]) -> None:
    """Check one array, and add the dimensions that it defines to `sizes`."""
    require(array.dtype == spec.dtype, f"{key} has dtype {array.dtype}, not {spec.dtype}")
    dimensions, subject = spec.shape.split(), f"{key} has the shape {array.shape}"
    require(array.ndim == len(dimensions), f"{subject}, not {' × '.join(dimensions)}")
    for dimension, size in zip(dimensions, array.shape, strict=True):
        if dimension in sizes:
            require(size == sizes[dimension], f"{subject}, but the size of `{dimension}` is {sizes[dimension]}")
        elif dimension != "any":
            require(1 <= size <= MAX_DIMENSION, f"{subject}, but the range of `{dimension}` is 1 to {MAX_DIMENSION}")
            sizes[dimension] = size
    high = sizes[spec.indexes] - 1 if spec.indexes else spec.high
    require(  # NaN fails both comparisons.
        not array.size or (array.min() >= spec.low and array.max() <= high),
        f"{key} has a value that is not a number from {spec.low:g} to {high:g}",
    )
