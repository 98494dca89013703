"""The t-SNE projection that the map of topics and the map of documents share."""

import numpy as np
from threadpoolctl import threadpool_limits

from topicd.models.arrays import Array


def project_to_plane(points: Array, max_perplexity: int, **tsne_options: float) -> Array:
    """Return coordinates from 0 to 1, shape (point_count, 2). `tsne_options` are arguments of scikit-learn's TSNE."""
    if len(points) < 4:
        return np.linspace([0, 0.5], [1, 0.5], len(points))
    from sklearn.manifold import TSNE  # slow to import

    tsne = TSNE(perplexity=min(max_perplexity, (len(points) - 1) / 3), random_state=0, **tsne_options)
    # The result depends on the thread count, and every API process must compute the same one.
    with threadpool_limits(1, "openmp"):
        layout = tsne.fit_transform(points)
    scaled: Array = (layout - layout.min(axis=0)) / np.maximum(np.ptp(layout, axis=0), 1e-9)
    return scaled
