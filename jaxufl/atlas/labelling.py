"""Which rows to label next."""

import heapq

import numpy as np

from jaxufl.atlas.cells import distance_to
from jaxufl.compute.blocks import sample_rows
from jaxufl.probes.classifier import squared_distances

_MOST_RANKED, _MOST_CANDIDATES, _MOST_LABELED = 200, 2000, 5000


def rows_to_label(points: np.ndarray, labeled: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    """Positions among `points`, the most useful first.

    Each is the row that most shortens the way from the others to their nearest label, with those others weighted by
    their `doubts`. With few labels every row is doubtful, so these are typical rows of uncovered regions. With many,
    they are doubtful rows that are unlike each other.
    """
    # Drawn in proportion to their doubts, so that the few doubtful rows of a large pool are among them.
    draws = np.random.default_rng(0).exponential(size=len(points)) / (doubts + 1e-6)
    candidates = np.sort(np.argsort(draws)[:_MOST_CANDIDATES])
    weights = np.maximum(doubts[candidates], 1 / draws[candidates].max() if len(points) > len(candidates) else 1e-6)
    distances = np.sqrt(squared_distances(points[candidates], points[candidates]))
    if len(labeled):
        ways = distance_to(points[candidates], labeled[sample_rows(len(labeled), _MOST_LABELED)])
    else:
        ways = np.full(len(candidates), distances.mean())

    # A row's gain only falls as others are chosen, so most gains need not be computed again.
    heap = list(zip(-(np.maximum(ways - distances, 0) @ weights), range(len(candidates)), strict=True))
    heapq.heapify(heap)
    chosen: list[int] = []
    while heap and len(chosen) < _MOST_RANKED:
        _, row = heapq.heappop(heap)
        loss = -(np.maximum(ways - distances[row], 0) @ weights)
        if heap and loss > heap[0][0]:
            heapq.heappush(heap, (loss, row))
        else:
            chosen.append(row)
            ways = np.minimum(ways, distances[row])
    return candidates[chosen]
