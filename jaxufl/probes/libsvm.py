"""scikit-learn's `SVC`: hinge loss, one class against one, with a linear or an RBF kernel."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.svm import SVC

from jaxufl.probes.base import Probe, ProbeCost, Problem, ProblemSize, Setting, Subset
from jaxufl.probes.classifier import squared_distances
from jaxufl.probes.duels import Duels, by_pair

# One product gives a whole kernel faster than libsvm computes its entries, if it fits and rows are wide.
_KERNEL_ROWS, _KERNEL_COLUMNS = 5000, 160
_TERMS_A_SECOND, _CACHE_BYTES = 7e8, 2e8
# In units of the margin. Going on to libsvm's usual 0.001 triples the steps and changes 1 prediction in 500.
TOLERANCE = 0.03


class _Shared(NamedTuple):
    scaled: np.ndarray
    pairwise: np.ndarray | None


class LinearSVC(Probe):
    name = "svc"
    default_cs: ClassVar[tuple[float, ...]] = (1.0, 10.0, 100.0, 1000.0)
    # libsvm's time grows with the square of the rows, and its model with the square of the classes.
    most_rows: ClassVar[float] = 10_000
    most_classes = 100
    slows_with_c = True

    def prepare(self, problem: Problem) -> _Shared:
        z = problem.scaled()
        return _Shared(z, self._pairwise(z) if len(z) <= _KERNEL_ROWS and z.shape[1] >= _KERNEL_COLUMNS else None)

    def fit(self, problem: Problem, shared: _Shared, subset: Subset, setting: Setting, start: Any) -> Duels:
        rows, gamma = subset.rows, setting.get("gamma")
        machine = SVC(C=setting["c"], tol=TOLERANCE, max_iter=max(100_000, 100 * len(rows)))
        if shared.pairwise is None:
            inputs = shared.scaled[rows]
            machine.set_params(kernel="rbf" if gamma else "linear", gamma=gamma or 1.0)
        else:
            inputs = shared.pairwise[np.ix_(rows, rows)]
            inputs = np.exp(-gamma * inputs) if gamma else inputs
            machine.set_params(kernel="precomputed")
        machine.fit(inputs, problem.y[rows], sample_weight=subset.weights)
        sign = -1 if len(machine.classes_) == 2 else 1  # scikit-learn turns the sign round for two classes.
        duals, intercepts, counts = sign * machine.dual_coef_, sign * machine.intercept_, machine.n_support_
        support, converged = shared.scaled[rows[machine.support_]], machine.fit_status_ == 0
        if gamma:
            return Duels(duals, intercepts, support, gamma, counts, converged=converged)
        return Duels(by_pair(duals, counts, support), intercepts, converged=converged)

    def cost(self, size: ProblemSize) -> ProbeCost:
        """libsvm computes a column of the kernel for each support vector, and overlapping classes have many."""
        n_rows, is_precomputed = size.n_rows, size.n_rows <= _KERNEL_ROWS and size.width >= _KERNEL_COLUMNS
        n_supports = n_rows * min(1.0, 0.15 + 2 * size.overlap)
        terms = size.n_fits * n_rows * n_supports * (20 + (60 if is_precomputed else size.width))
        pairs = 10 * size.n_fits * n_rows * size.n_classes**2  # Of scoring the validation rows.
        kernels = (
            16 * n_rows**2 if is_precomputed else min(_CACHE_BYTES, 4 * n_rows * n_supports / (size.n_classes or 1))
        )
        return ProbeCost((terms + pairs) / _TERMS_A_SECOND, 16 * n_rows * size.width + kernels)

    def _pairwise(self, z: np.ndarray) -> np.ndarray:
        return z @ z.T


class RBFSVC(LinearSVC):
    name = "rbf"
    default_cs = (1.0, 10.0, 100.0)
    gammas = (1.0, 0.25)
    most_rows = 20_000

    def _pairwise(self, z: np.ndarray) -> np.ndarray:
        return squared_distances(z, z)
