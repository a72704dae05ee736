"""Learning from unlabelled rows: labels spread over a graph of neighbours, and a classifier is fitted to the result."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxufl.compute.blocks import mapped
from jaxufl.compute.scaling import Scaling
from jaxufl.models.neighbors import Graph, cut_share, neighbor_graph, spread_labels
from jaxufl.models.svm import one_against_rest
from jaxufl.probes.base import FLOPS_A_SECOND, Probe, ProbeCost, Problem, ProblemSize, Setting, Subset
from jaxufl.probes.classifier import Linear
from jaxufl.probes.landmarks import N_LANDMARKS, Landmarks, OnLandmarks
from jaxufl.probes.least_squares import LeastSquares

_NEIGHBORS = 7
_MOST_ROWS, _MOST_VALUES = 100_000, 1 << 25
_C_FOR_SPREAD_LABELS = 50.0
# The share of cut edges at which the spread labels and the given ones alone count equally.
_EVEN_CUT = 0.08


class _Shared(NamedTuple):
    landmarks: Landmarks
    graph: Graph
    solver: LeastSquares
    spread: dict[bytes, tuple[np.ndarray, float]]  # By fold: the fit to its spread labels, and the share that it gets.


@dataclasses.dataclass(frozen=True)
class Propagation(Probe):
    """The mean of two ridge classifiers: one fitted to the spread labels of all rows, and one to the given labels.

    Spreading helps where classes are clusters, and then few edges join different classes. So the fewer edges the spread
    labels cut, the more they count; without clusters the given labels decide alone. C is that of their classifier.
    """

    name = "propagation"
    default_cs = (1.0, 10.0)

    def most_unlabeled(self, width: int) -> int:
        return min(_MOST_ROWS, _MOST_VALUES // width)

    def prepare(self, problem: Problem) -> _Shared:
        landmarks = Landmarks.among(problem.features, problem.scaling)
        points, basis = (
            mapped(lambda rows, view=view: view(problem.scaling.apply(rows)), problem.features)  # type: ignore[misc]
            for view in (landmarks.points, landmarks.basis)
        )
        solver = LeastSquares(basis, Scaling(np.zeros(()), np.ones(())))
        return _Shared(landmarks, neighbor_graph(points, _NEIGHBORS), solver, {})

    def fit_folds(
        self, problem: Problem, shared: _Shared, subsets: Sequence[Subset], setting: Setting, starts: Sequence[Any]
    ) -> list[Any]:
        if new := [subset for subset in subsets if subset.rows.tobytes() not in shared.spread]:
            shared.spread.update(_fit_to_spread_labels(problem.y, shared, new))
        return super().fit_folds(problem, shared, subsets, setting, starts)

    def fit(self, problem: Problem, shared: _Shared, subset: Subset, setting: Setting, start: Any) -> OnLandmarks:
        from_given = shared.solver.solve(subset.rows, problem.targets(subset), subset.weights, setting["c"])
        from_spread, share = shared.spread[subset.rows.tobytes()]
        weights = share * from_spread + (1 - share) * from_given
        return shared.landmarks.rule(Linear.against_the_rest(weights[:, :-1], weights[:, -1]))

    def cost(self, size: ProblemSize) -> ProbeCost:
        searching, fitting = size.n_rows * (2 * min(size.width, 128) + 30), 8 * N_LANDMARKS**2 + 1000 * size.width
        flops = size.n_rows * (searching + fitting + 300_000 * (1 + size.n_fits) * size.n_classes)
        return ProbeCost(1 + flops / FLOPS_A_SECOND, size.n_rows * (4 * N_LANDMARKS + 64 * size.n_classes))


def _fit_to_spread_labels(
    y: np.ndarray, shared: _Shared, subsets: Sequence[Subset]
) -> dict[bytes, tuple[np.ndarray, float]]:
    every_row = np.arange(len(shared.graph.neighbors))
    labels, weights = np.full((len(every_row), len(subsets)), -1), np.zeros((len(every_row), len(subsets)))
    for fold, subset in enumerate(subsets):
        labels[subset.rows, fold], weights[subset.rows, fold] = y[subset.rows], subset.weights
    by_fold = np.where(labels < 0, spread_labels(shared.graph, labels, weights, int(y.max()) + 1), labels).T

    signs = [one_against_rest(classes, subset.codes) for classes, subset in zip(by_fold, subsets, strict=True)]
    fits = shared.solver.solve(every_row, np.concatenate(signs), np.ones(len(every_row)), _C_FOR_SPREAD_LABELS)
    shares = (1 / (1 + (cut_share(shared.graph, classes) / _EVEN_CUT) ** 2) for classes in by_fold)
    results = zip(np.split(fits, np.cumsum([len(each) for each in signs[:-1]], dtype=int)), shares, strict=True)
    return dict(zip((subset.rows.tobytes() for subset in subsets), results, strict=True))
