"""Small cells of nearby rows. A saved model keeps their centres, and not the rows."""

import numpy as np

from jaxufl.compute.blocks import mapped
from jaxufl.probes.classifier import squared_distances


def find_cells(points: np.ndarray, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """The centres of at most `n_cells` cells, and each row's cell. They need only be small, so a few passes do."""
    from sklearn.cluster import KMeans  # It is slow to import, and a saved model does without it.

    starts = np.unique(points[np.random.default_rng(0).permutation(len(points))[: max(1, n_cells)]], axis=0)
    fitted = KMeans(len(starts), init=starts, n_init=1, max_iter=10).fit(points)
    used, cells = np.unique(fitted.labels_, return_inverse=True)
    return fitted.cluster_centers_[used], cells


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return mapped(lambda rows: squared_distances(rows, centres).argmin(1), points)


def distance_to(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """To the nearest of them."""
    return np.sqrt(mapped(lambda rows: squared_distances(rows, centres).min(1), points))
