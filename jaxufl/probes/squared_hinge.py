"""The SVM with squared hinge loss, one class against the rest, which reads large features where they lie."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxufl.compute.blocks import blocks
from jaxufl.models import svm
from jaxufl.models.spectrum import principal_axes
from jaxufl.probes.base import Probe, ProbeCost, Problem, ProblemSize, Setting, Subset
from jaxufl.probes.classifier import Linear

_SPAN_ROWS = 1500
_VALUES_A_SECOND, _COMPILE_SECONDS = 8e6, 1.0
_VALUES_AT_ONCE = 1 << 25  # Of the weights and scores in one program, which holds about thirty such arrays.


class _Shared(NamedTuple):
    design: svm.Design
    basis: np.ndarray | None
    solved: dict[tuple[bytes, float], Linear]  # By rows and C.


class SquaredHinge(Probe):
    name = "linear_svm"
    default_cs = (0.3, 1.5, 7.5, 40.0, 200.0)
    takes_matrix = True

    def prepare(self, problem: Problem) -> _Shared:
        """The weights lie in the span of the rows, so few wide rows are solved in a basis of that span."""
        n_rows, n_columns = problem.features.shape
        if n_rows > _SPAN_ROWS or n_columns < 2 * n_rows or self.scaling == "none":
            return _Shared(svm.Design(problem.features, problem.scaling.offset, problem.scaling.scale), None, {})
        z = problem.scaled()
        basis = principal_axes(z).axes
        design = svm.Design((z @ basis.T).astype(np.float32), np.zeros(n_rows), np.ones(n_rows))
        return _Shared(design, basis.astype(np.float32), {})

    def fit_folds(
        self, problem: Problem, shared: _Shared, subsets: Sequence[Subset], setting: Setting, starts: Sequence[Any]
    ) -> list[Any]:
        """An accelerator reads the features once a step for all folds, and solves their other C along with this one."""
        if not shared.design.x.is_on_device or len({subset.codes.tobytes() for subset in subsets}) > 1:
            return super().fit_folds(problem, shared, subsets, setting, starts)
        keys = [(subset.rows.tobytes(), setting["c"]) for subset in subsets]
        if not shared.solved.keys() >= set(keys):
            is_validating = len(subsets[0].rows) < len(problem.y)
            cs = {setting["c"], *(each["c"] for each in self.grid()[0] if is_validating)}
            fits = [(subset, c, start) for subset, start in zip(subsets, starts, strict=True) for c in sorted(cs)]
            for part in blocks((len(fits), len(subsets[0].codes), sum(problem.features.shape)), _VALUES_AT_ONCE):
                for (subset, c, _), rule in zip(fits[part], _solved(problem, shared, fits[part]), strict=True):
                    shared.solved[subset.rows.tobytes(), c] = rule
        return [shared.solved[key] for key in keys]

    def fit(self, problem: Problem, shared: _Shared, subset: Subset, setting: Setting, start: Linear | None) -> Linear:
        return _solved(problem, shared, [(subset, setting["c"], start)])[0]

    def cost(self, size: ProblemSize) -> ProbeCost:
        """Each step passes over the features twice, and several times over the scores."""
        values = size.n_rows * (size.width * math.ceil(size.n_classes / 24) + 12 * size.n_classes)
        return ProbeCost(
            0.0, 32 * size.n_rows * size.n_classes, _COMPILE_SECONDS, size.n_fits * values / _VALUES_A_SECOND
        )


def _solved(problem: Problem, shared: _Shared, fits: Sequence[tuple[Subset, float, Linear | None]]) -> list[Linear]:
    """Each fit is a subset, a C and a start. The subsets have the same classes."""
    signs, basis = svm.one_against_rest(problem.y, fits[0][0].codes), shared.basis
    costs, starts = np.zeros((len(fits), len(problem.y))), list[np.ndarray | None]([None] * len(fits))
    for index, (subset, c, start) in enumerate(fits):
        costs[index, subset.rows] = c * subset.weights
        if start is not None:
            coordinates = start.weights if basis is None else start.weights @ basis.T
            starts[index] = np.column_stack([coordinates, start.intercepts])[-len(signs) :]
    return [
        Linear.against_the_rest(
            weights[:, :-1] if basis is None else weights[:, :-1] @ basis, weights[:, -1], converged
        )
        for weights, *_, converged in svm.solve_many(shared.design, signs, costs, starts)
    ]
