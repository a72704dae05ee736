"""Ridge regression with an RBF kernel. With few labels it is usually a point or two ahead of an SVM."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import numpy as np

from jaxufl.probes.base import FLOPS_A_SECOND, Probe, ProbeCost, Problem, ProblemSize, Setting, Subset
from jaxufl.probes.classifier import Linear, Rule, rbf_kernel, squared_distances
from jaxufl.probes.least_squares import solve_upper


@dataclasses.dataclass(frozen=True)
class KernelExpansion(Rule):
    """Scores that are `linear` in exp(-gamma |z - s|^2), for each row s of `support`."""

    support: np.ndarray
    gamma: float
    linear: Linear

    @property
    def holds_rows(self) -> bool:
        return True

    @property
    def floats_a_row(self) -> int:
        return len(self.support)

    def scores(self, z: np.ndarray) -> np.ndarray:
        return self.linear.scores(rbf_kernel(z, self.support, self.gamma))


class _Shared(NamedTuple):
    scaled: np.ndarray
    squared_distances: np.ndarray


class KernelRidge(Probe):
    name = "kernel_ridge"
    default_cs: ClassVar[tuple[float, ...]] = (15.0, 150.0)
    gammas: ClassVar[tuple[float, ...]] = (0.5, 0.125)
    most_rows = 3000

    def prepare(self, problem: Problem) -> _Shared:
        z = problem.scaled()
        return _Shared(z, squared_distances(z, z))

    def fit(self, problem: Problem, shared: _Shared, subset: Subset, setting: Setting, start: Any) -> KernelExpansion:
        rows, gamma = subset.rows, setting["gamma"]
        kernel = np.exp(-gamma * shared.squared_distances[np.ix_(rows, rows)]) + 1  # The 1 gives an intercept.
        duals = solve_upper(kernel, 1 / (2 * setting["c"] * subset.weights), problem.targets(subset).T).T
        return KernelExpansion(shared.scaled[rows], gamma, Linear.against_the_rest(duals, duals.sum(1)))

    def cost(self, size: ProblemSize) -> ProbeCost:
        n_settings = sum(map(len, self.grid()))
        flops = size.n_rows**2 * (4 * size.width + n_settings * size.n_fits * (size.n_rows + 2000))
        return ProbeCost(flops / FLOPS_A_SECOND, 16 * size.n_rows * size.width + 40 * size.n_rows**2)
