"""scikit-learn's `SVC`: hinge loss, one class against one, with a linear or an RBF kernel."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.svm import SVC

from jaxufl.probes.base import Probe, ProbeCost, Problem, Setting, Subset
from jaxufl.probes.classifier import Rule, lifted, rbf_kernel, squared_distances

# One product gives a whole kernel faster than libsvm computes its entries, if it fits and rows are wide.
_KERNEL_ROWS, _KERNEL_COLUMNS = 5000, 160
_TERMS_A_SECOND = 1.5e9
# In units of the margin. Going on to libsvm's usual 0.001 triples the steps and changes 1 prediction in 500.
TOLERANCE = 0.03


@dataclasses.dataclass(frozen=True)
class Duels(Rule):
    """A decision weights @ basis(z) + intercepts for each pair of classes, positive for the first, as in libsvm.

    Attributes:
        support: the support vectors of an RBF kernel exp(-gamma |z - s|^2). Without them, the basis is z itself.
    """

    weights: np.ndarray
    intercepts: np.ndarray
    support: np.ndarray | None = None
    gamma: float = 0.0

    @property
    def holds_rows(self) -> bool:
        return self.support is not None

    @property
    def floats_a_row(self) -> int:
        return max(self.weights.shape[1], 3 * len(self.weights))

    def scores(self, z: np.ndarray) -> np.ndarray:
        """Each class's worst margin against another, with the winner of libsvm's vote lifted to the top."""
        basis = z if self.support is None else rbf_kernel(z, self.support, self.gamma)
        # Rows run along the last axis, where NumPy reduces over the few classes fastest.
        decisions = self.weights @ basis.T + self.intercepts[:, None]
        n_classes = round((1 + np.sqrt(1 + 8 * len(decisions))) / 2)
        first, second = np.triu_indices(n_classes, 1)
        margins = np.full((n_classes, n_classes, len(z)), np.inf)
        margins[first, second], margins[second, first] = decisions, -decisions
        return lifted(margins.min(1).T, (margins > 0).sum(1, dtype=np.int16).argmax(0))


class _Shared(NamedTuple):
    scaled: np.ndarray
    pairwise: np.ndarray | None


class LinearSVC(Probe):
    name = "svc"
    default_cs: ClassVar[tuple[float, ...]] = (1.0, 10.0, 100.0, 1000.0)
    # libsvm's time grows with the square of the rows, and its model with the square of the classes.
    most_rows: ClassVar[float] = 10_000
    most_classes = 100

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
        duals, intercepts = _pair_coefficients(machine)
        support, converged = shared.scaled[rows[machine.support_]], machine.fit_status_ == 0
        if gamma:
            return Duels(duals, intercepts, support, gamma, converged=converged)
        return Duels(duals @ support, intercepts, converged=converged)

    def cost(self, n_rows: int, width: int, n_classes: int, n_fits: float) -> ProbeCost:
        terms = min(width, _KERNEL_COLUMNS) if n_rows <= _KERNEL_ROWS else width
        return ProbeCost(n_fits * n_rows**2 * (terms + 20) / _TERMS_A_SECOND / 2, 16 * n_rows * width)

    def _pairwise(self, z: np.ndarray) -> np.ndarray:
        return z @ z.T


class RBFSVC(LinearSVC):
    name = "rbf"
    default_cs = (1.0, 10.0, 100.0)
    gammas = (0.25, 1.0)
    most_rows = 20_000

    def _pairwise(self, z: np.ndarray) -> np.ndarray:
        return squared_distances(z, z)


def _pair_coefficients(machine: SVC) -> tuple[np.ndarray, np.ndarray]:
    """libsvm's packed dual coefficients as one row for each pair of classes, and the pairs' intercepts."""
    n_classes = len(machine.classes_)
    if n_classes == 2:  # scikit-learn turns the sign round for two classes.
        return -machine.dual_coef_, -machine.intercept_
    owners = np.repeat(np.arange(n_classes), machine.n_support_)
    first, second = np.triu_indices(n_classes, 1)
    duals = machine.dual_coef_[second - 1] * (owners == first[:, None])
    return duals + machine.dual_coef_[first] * (owners == second[:, None]), machine.intercept_
