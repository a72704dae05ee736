"""The SVM with squared hinge loss, one class against the rest, which reads large features where they lie."""

import math
from typing import NamedTuple

import numpy as np

from jaxufl.models import svm
from jaxufl.models.spectrum import principal_axes
from jaxufl.probes.base import Probe, ProbeCost, Problem, Setting, Subset
from jaxufl.probes.classifier import Linear

_SPAN_ROWS = 1500
_VALUES_A_SECOND = 4e6


class _Shared(NamedTuple):
    design: svm.Design
    basis: np.ndarray | None


class SquaredHinge(Probe):
    name = "linear_svm"
    default_cs = (0.3, 1.5, 7.5, 40.0, 200.0)

    def prepare(self, problem: Problem) -> _Shared:
        """The weights lie in the span of the rows, so few wide rows are solved in a basis of that span."""
        n_rows, n_columns = problem.features.shape
        if n_rows > _SPAN_ROWS or n_columns < 2 * n_rows or self.scaling == "none":
            return _Shared(svm.Design(problem.features, problem.scaling.offset, problem.scaling.scale), None)
        z = problem.scaled()
        basis = principal_axes(z).axes
        design = svm.Design((z @ basis.T).astype(np.float32), np.zeros(n_rows), np.ones(n_rows))
        return _Shared(design, basis.astype(np.float32))

    def fit(self, problem: Problem, shared: _Shared, subset: Subset, setting: Setting, start: Linear | None) -> Linear:
        (design, basis), begin = shared, None
        signs, costs = svm.one_against_rest(problem.y, subset.codes), np.zeros(len(problem.y))
        costs[subset.rows] = setting["c"] * subset.weights
        if start is not None:
            coordinates = start.weights if basis is None else start.weights @ basis.T
            begin = np.column_stack([coordinates, start.intercepts])[-len(signs) :]
        solution = svm.solve(design, signs, costs, begin)
        weights, intercepts = solution.weights[:, :-1], solution.weights[:, -1]
        return Linear.against_the_rest(weights if basis is None else weights @ basis, intercepts, solution.converged)

    def cost(self, n_rows: int, width: int, n_classes: int, n_fits: float) -> ProbeCost:
        return ProbeCost(n_fits * n_rows * width * math.ceil(n_classes / 16) / _VALUES_A_SECOND, 0)
