"""scikit-learn's `SVC`: hinge loss, one class against one, with a linear or an RBF kernel."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.svm import SVC

from jaxufl.probes.base import Probe, ProbeCost, Problem, ProblemSize, Setting, Subset
from jaxufl.probes.classifier import Rule, lifted, rbf_kernel, squared_distances

# One product gives a whole kernel faster than libsvm computes its entries, if it fits and rows are wide.
_KERNEL_ROWS, _KERNEL_COLUMNS = 5000, 160
_TERMS_A_SECOND, _CACHE_BYTES = 5e8, 2e8
# In units of the margin. Going on to libsvm's usual 0.001 triples the steps and changes 1 prediction in 500.
TOLERANCE = 0.03


@dataclasses.dataclass(frozen=True)
class Duels(Rule):
    """A decision weights @ basis(z) + intercepts for each pair of classes, positive for the first, as in libsvm.

    Attributes:
        support: the support vectors of an RBF kernel exp(-gamma |z - s|^2). Without them, the basis is z itself.
        counts: how many of the support vectors each class has. With these, `weights` are packed as libsvm packs them,
            in a row for each other class, since a row for each pair would be nearly all zeros.
    """

    weights: np.ndarray
    intercepts: np.ndarray
    support: np.ndarray | None = None
    gamma: float = 0.0
    counts: np.ndarray | None = None

    @property
    def holds_rows(self) -> bool:
        return self.support is not None

    @property
    def floats_a_row(self) -> int:
        return max(self.weights.shape[1], 5 * len(self.intercepts))

    def scores(self, z: np.ndarray) -> np.ndarray:
        """Each class's worst margin against another, with the winner of libsvm's vote lifted to the top."""
        basis = z if self.support is None else rbf_kernel(z, self.support, self.gamma)
        # Rows run along the last axis, where NumPy reduces over the few classes fastest.
        sums = self.weights @ basis.T if self.counts is None else _by_pair(self.weights, self.counts, basis.T)
        decisions = sums + self.intercepts[:, None]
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
        return Duels(_by_pair(duals, counts, support), intercepts, converged=converged)

    def cost(self, size: ProblemSize) -> ProbeCost:
        """libsvm computes a column of the kernel for each support vector, and overlapping classes have many."""
        n_rows, is_precomputed = size.n_rows, size.n_rows <= _KERNEL_ROWS and size.width >= _KERNEL_COLUMNS
        n_supports = n_rows * min(1.0, 0.15 + 2 * size.overlap)
        terms = size.n_fits * n_rows * n_supports * (20 + (60 if is_precomputed else size.width))
        pairs = 10 * size.n_fits * n_rows * size.n_classes**2  # Of scoring the validation rows.
        kernels = 16 * n_rows**2 if is_precomputed else min(_CACHE_BYTES, 4 * n_rows * n_supports / size.n_classes)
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


def _by_pair(duals: np.ndarray, counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each pair of classes, the sum of their support vectors' rows of `values`, weighted by libsvm's duals."""
    ends = np.cumsum(counts)
    by_class = np.stack([duals[:, own] @ values[own] for own in map(slice, ends - counts, ends)])
    first, second = np.triu_indices(len(counts), 1)
    return by_class[first, second - 1] + by_class[second, first]
