"""Removing the differences between the groups of `ignore_column` from the context space."""

from collections.abc import Sequence

import numpy as np

from topicd.models.arrays import Array
from topicd.models.groups import DocumentGroups

# Below this fraction of a direction's variance, the groups overlap too much for a cluster to follow them. They then
# differ only in their mix of subjects, and removing the direction would merge those subjects.
MIN_EXPLAINED_VARIANCE = 0.3
MAX_REMOVED_FRACTION = 0.5  # of the dimensions


def fit_group_projection(points: Array, cells: Sequence[str], parents: Array | None = None) -> Array:
    """Return a projection that equalizes the groups' means where they separate, shape (dimension, dimension)."""
    groups, identity = DocumentGroups.from_cells(cells, parents), np.eye(points.shape[1], dtype=np.float32)
    if len(groups.values) < 2:
        return identity
    points, ids = points[groups.ids >= 0], groups.ids[groups.ids >= 0]
    points = points - points.mean(axis=0)
    variances, axes = _decompose_group_means(points, groups._replace(ids=ids))
    # Random groups have different means too, along the axes of the subjects.
    noise = _decompose_group_means(points, groups._replace(ids=np.random.default_rng(0).permutation(ids)))[0].max()
    is_separating = variances - noise > MIN_EXPLAINED_VARIANCE * (points @ axes).var(axis=0)
    removed = axes[:, is_separating][:, : int(MAX_REMOVED_FRACTION * len(identity))].astype(np.float32)
    projection: Array = identity - removed @ removed.T
    return projection


def _decompose_group_means(points: Array, groups: DocumentGroups) -> tuple[Array, Array]:
    """Return the between-group variances of centered `points` in descending order, and their axes as columns."""
    weighted_means = groups.membership @ points / np.sqrt(groups.sizes * len(points))[:, None]
    _, singular_values, axes = np.linalg.svd(weighted_means, full_matrices=False)
    return singular_values**2, axes.T
