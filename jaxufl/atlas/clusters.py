"""Clusters of any shape: cells are merged along the graph of neighbours.

Two clusters are as close as the edges between them, relative to the product of their sizes (Bonald et al., 2018). After
each round of merges, rows follow their neighbours, which mends the cells that straddled a border.
"""

from __future__ import annotations

import numpy as np
import scipy  # It imports each of its parts when that is first used.

from jaxufl.models.neighbors import weighted_graph

_NEIGHBORS = 10
_ROUNDS = (100, 50, 30, 20, 15)
_MOST_CHOSEN = 15
# The last merges lean towards even sizes: two halves of one kind are often no closer than two whole kinds.
_LAST_POWER = 1.5
_UNCONNECTED = 0.01  # A closeness below this is as good as none.


def find_clusters(points: np.ndarray, cells: np.ndarray, n_clusters: int | None) -> np.ndarray:
    """Each row's cluster. Without `n_clusters`, merging stops where it would next join the least close pair by far."""
    from sklearn.neighbors import NearestNeighbors  # On so few rows, it is done before JAX's search has compiled.

    search = NearestNeighbors(n_neighbors=min(_NEIGHBORS + 1, len(points)), algorithm="brute").fit(points)
    distances, found = search.kneighbors(points)
    neighbors, weights = weighted_graph(found, np.square(distances, dtype=np.float32))
    starts = np.arange(len(points) + 1) * neighbors.shape[1]
    edges = scipy.sparse.csr_array((weights.ravel(), neighbors.ravel(), starts), (len(points),) * 2)
    edges, clusters = edges + edges.T, cells
    for count in (count for count in _ROUNDS if (n_clusters or _MOST_CHOSEN - 1) < count <= cells.max()):
        clusters = _following_neighbors(edges, _merged(edges, clusters, count)[0], n_clusters or 2)
    if n_clusters is None:
        closeness = np.log(_merged(edges, clusters, 1)[1][::-1] + _UNCONNECTED)  # Of the merges to 1, 2, ... clusters.
        n_clusters = 2 + int(np.diff(closeness).argmax()) if len(closeness) > 1 else 2
    return _following_neighbors(edges, _merged(edges, clusters, n_clusters, _LAST_POWER)[0], n_clusters)


def _merged(
    edges: scipy.sparse.csr_array, clusters: np.ndarray, count: int, power: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The clusters once only `count` are left, and each merged pair's closeness, with sizes to this `power`."""
    members = _indicators(clusters)
    between, owner, closeness = (members.T @ edges @ members).toarray().astype(float), np.arange(members.shape[1]), []
    while len(between) > count:
        shares = between.sum(1) / between.sum()
        # Among clusters that no edge joins, the smallest go first.
        pairs = np.triu((between / between.sum() + 1e-14) / np.outer(shares, shares) ** power, 1)
        kept, lost = np.unravel_index(pairs.argmax(), pairs.shape)
        closeness.append(pairs[kept, lost])
        between[kept] += between[lost]
        between[:, kept] += between[:, lost]
        between = np.delete(np.delete(between, lost, 0), lost, 1)
        owner = np.where(owner == lost, kept, owner - (owner > lost))
    return owner[clusters], np.array(closeness)


def _following_neighbors(edges: scipy.sparse.csr_array, clusters: np.ndarray, least: int) -> np.ndarray:
    """Each row joins the cluster where short walks from it end, for as long as `least` clusters are left."""
    for _ in range(3):
        walks = edges @ (edges @ (edges @ _indicators(clusters).toarray()))
        used, moved = np.unique(walks.argmax(1), return_inverse=True)
        if len(used) < least:
            break
        clusters = moved
    return clusters


def _indicators(clusters: np.ndarray) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((np.ones(len(clusters), "f4"), clusters, np.arange(len(clusters) + 1)))
