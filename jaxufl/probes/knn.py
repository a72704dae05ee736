"""A vote among the nearest training rows, each weighted by the inverse of its distance."""

import dataclasses
from typing import Any

import numpy as np

from jaxufl.probes.base import FLOPS_A_SECOND, Probe, ProbeCost, Problem, ProblemSize, Setting, Subset
from jaxufl.probes.classifier import Rule, squared_distances

_NEIGHBORS = (3, 7, 15, 31)
_LEAST_SHARE = 1e-3  # No vote is certain.


@dataclasses.dataclass(frozen=True)
class Neighbors(Rule):
    """The training `rows`, the position of each one's class among those trained on, and each one's weight."""

    rows: np.ndarray
    classes: np.ndarray
    weights: np.ndarray
    n_neighbors: int

    @property
    def holds_rows(self) -> bool:
        return True

    @property
    def floats_a_row(self) -> int:
        return len(self.rows)

    def scores(self, z: np.ndarray) -> np.ndarray:
        squares = squared_distances(z, self.rows)
        nearest = np.argpartition(squares, self.n_neighbors - 1, axis=1)[:, : self.n_neighbors]
        strengths = self.weights[nearest] / np.sqrt(np.take_along_axis(squares, nearest, 1) + 1e-12)
        votes = np.zeros((len(z), self.classes.max() + 1))
        np.add.at(votes, (np.arange(len(z))[:, None], self.classes[nearest]), strengths)
        return np.log(votes / votes.sum(1, keepdims=True) + _LEAST_SHARE)


class NearestNeighbors(Probe):
    name = "knn"

    def grid(self) -> list[list[Setting]]:
        return [[{"n_neighbors": count} for count in _NEIGHBORS]]

    def fit(self, problem: Problem, shared: np.ndarray, subset: Subset, setting: Setting, start: Any) -> Neighbors:
        classes = np.searchsorted(subset.codes, problem.y[subset.rows])
        return Neighbors(shared[subset.rows], classes, subset.weights, min(setting["n_neighbors"], len(classes)))

    def cost(self, size: ProblemSize) -> ProbeCost:
        return ProbeCost(
            len(_NEIGHBORS) * size.n_rows**2 * (4 * size.width + 500) / FLOPS_A_SECOND, 48 * size.n_rows * size.width
        )
