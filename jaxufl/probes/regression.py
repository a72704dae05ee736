"""The probes for a quantity. A smooth target rewards a far larger C than classes do."""

import dataclasses
from typing import Any

import numpy as np
from sklearn import svm

from jaxufl.probes.base import Probe, ProbeCost, Problem, ProblemSize, Setting, Subset
from jaxufl.probes.classifier import Linear
from jaxufl.probes.kernel_ridge import KernelExpansion, KernelRidge
from jaxufl.probes.libsvm import RBFSVC, TOLERANCE
from jaxufl.probes.nystroem import Nystroem
from jaxufl.probes.ridge import Ridge

_EPSILON = 0.05  # Of the target's deviation. Smaller errors cost nothing.


@dataclasses.dataclass(frozen=True)
class RidgeRegression(Ridge):
    default_cs = tuple(10.0**power for power in range(-2, 9))
    smaller_cs = ()


@dataclasses.dataclass(frozen=True)
class KernelRidgeRegression(KernelRidge):
    default_cs = tuple(10.0**power for power in range(-1, 7))
    gammas = (0.5, 0.05, 2.0)


@dataclasses.dataclass(frozen=True)
class NystroemRegression(Nystroem):
    default_cs = tuple(10.0**power for power in range(-1, 5))
    gammas = (0.5, 0.05, 2.0)


@dataclasses.dataclass(frozen=True)
class LinearSVR(Probe):
    """scikit-learn's `LinearSVR`, with the squared loss, whose primal solver converges on collinear features too."""

    name = "svr"
    default_cs = tuple(10.0**power for power in range(-2, 6))

    def fit(self, problem: Problem, shared: np.ndarray, subset: Subset, setting: Setting, start: Any) -> Linear:
        machine = svm.LinearSVR(C=setting["c"], epsilon=_EPSILON, loss="squared_epsilon_insensitive", dual=False)
        machine.fit(shared[subset.rows], problem.targets(subset)[0])
        return Linear(machine.coef_[None], machine.intercept_, converged=bool(machine.n_iter_ < machine.max_iter))


@dataclasses.dataclass(frozen=True)
class RBFSVR(Probe):
    """scikit-learn's `SVR`."""

    name = "rbf"
    default_cs = (0.3, 3.0, 30.0)
    gammas = (0.25, 1.0)
    most_rows = 10_000
    slows_with_c = True

    def fit(
        self, problem: Problem, shared: np.ndarray, subset: Subset, setting: Setting, start: Any
    ) -> KernelExpansion:
        rows, gamma = subset.rows, setting["gamma"]
        machine = svm.SVR(C=setting["c"], gamma=gamma, epsilon=_EPSILON, tol=TOLERANCE)
        machine.set_params(max_iter=max(100_000, 100 * len(rows))).fit(shared[rows], problem.targets(subset)[0])
        linear = Linear(machine.dual_coef_, machine.intercept_)
        return KernelExpansion(shared[rows[machine.support_]], gamma, linear, converged=machine.fit_status_ == 0)

    def cost(self, size: ProblemSize) -> ProbeCost:
        """Nearly every row is a support vector."""
        return RBFSVC().cost(size._replace(n_classes=2, overlap=1.0, n_fits=2 * size.n_fits))
