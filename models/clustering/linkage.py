"""Agglomeration of clusters by the weight of the edges between them."""

import numpy as np

from topicd.models.arrays import Array

# A cluster below this fraction of the mean final size is usually one conversation, and is merged first,
# unless this fraction of its edge weight is internal.
MIN_RELATIVE_SIZE, MIN_INTERNAL_WEIGHT_FRACTION = 0.3, 0.9


def merge_by_linkage(links: Array, sizes: Array, group_count: int) -> Array:
    """Return each cluster's group, by average linkage on `links`, shape (cluster_count, cluster_count)."""
    links, sizes, groups = links.copy(), sizes.copy(), np.arange(len(links))
    volumes, min_size = links.sum(axis=1) + 1e-12, MIN_RELATIVE_SIZE * sizes.sum() / group_count
    affinity, is_active = links / np.outer(volumes, volumes), np.ones(len(links), dtype=bool)
    np.fill_diagonal(affinity, -np.inf)
    for _ in range(len(links) - group_count):
        is_fragment = is_active & (sizes < min_size) & (links.diagonal() <= MIN_INTERNAL_WEIGHT_FRACTION * volumes)
        candidates = np.flatnonzero(is_fragment if is_fragment.any() else is_active)
        priorities = np.where(sizes[candidates] == 0, np.inf, affinity[candidates].max(axis=1))
        source = candidates[priorities.argmax()]
        target = affinity[source].argmax()
        links[target] += links[source]
        links[:, target] += links[:, source]
        sizes[target] += sizes[source]
        volumes[target] += volumes[source]
        groups[groups == source], is_active[source] = target, False
        row = np.where(is_active, links[target] / volumes[target] / volumes, -np.inf)
        affinity[target] = affinity[:, target] = row
        affinity[:, source] = affinity[target, target] = -np.inf
    return np.unique(groups, return_inverse=True)[1]
