"""Ridge regression with an RBF kernel that is known only at some rows (Williams and Seeger, 2001).

Its time grows with the rows and not with their square, however much the classes overlap.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from jaxufl.compute.blocks import mapped, sample_rows
from jaxufl.compute.scaling import Scaling
from jaxufl.probes.base import FLOPS_A_SECOND, Probe, ProbeCost, Problem, ProblemSize, Setting, Subset
from jaxufl.probes.classifier import Linear, rbf_kernel
from jaxufl.probes.kernel_ridge import KernelExpansion
from jaxufl.probes.landmarks import mixing_for
from jaxufl.probes.least_squares import LeastSquares

_N_LANDMARKS = 1024


class _Basis(NamedTuple):
    mixing: np.ndarray
    solver: LeastSquares


class _Shared(NamedTuple):
    support: np.ndarray
    bases: dict[float, _Basis]  # By gamma.


@dataclasses.dataclass(frozen=True)
class Nystroem(Probe):
    name = "nystroem"
    default_cs: ClassVar[tuple[float, ...]] = (0.2, 1.5, 10.0, 100.0, 1000.0)
    gammas: ClassVar[tuple[float, ...]] = (1.0, 0.25)

    def prepare(self, problem: Problem) -> _Shared:
        return _Shared(problem.scaling.apply(problem.features[sample_rows(len(problem.y), _N_LANDMARKS)]), {})

    def fit_folds(
        self, problem: Problem, shared: _Shared, subsets: Sequence[Subset], setting: Setting, starts: Sequence[Any]
    ) -> list[Any]:
        if (gamma := setting["gamma"]) not in shared.bases:
            mixing = mixing_for(shared.support, gamma)
            basis = mapped(
                lambda x: rbf_kernel(problem.scaling.apply(x), shared.support, gamma) @ mixing, problem.features
            )
            shared.bases[gamma] = _Basis(mixing, LeastSquares(basis, Scaling(np.zeros(()), np.ones(()))))
        return super().fit_folds(problem, shared, subsets, setting, starts)

    def fit(self, problem: Problem, shared: _Shared, subset: Subset, setting: Setting, start: Any) -> KernelExpansion:
        mixing, solver = shared.bases[setting["gamma"]]
        weights = solver.solve(subset.rows, problem.targets(subset), subset.weights, setting["c"])
        linear = Linear.against_the_rest(weights[:, :-1] @ mixing.T, weights[:, -1])
        return KernelExpansion(shared.support, setting["gamma"], linear)

    def cost(self, size: ProblemSize) -> ProbeCost:
        n_rows, rank, n_settings = size.n_rows, min(size.n_rows, _N_LANDMARKS), sum(map(len, self.grid()))
        kernels = n_rows * rank * (2 * size.width + 2 * size.n_classes + 300) * (2 + n_settings / 2)
        solving = 8 * n_rows * rank**2 + n_settings * size.n_fits * rank**3
        return ProbeCost((kernels + solving) / FLOPS_A_SECOND, 64 * rank**2 + 32 * n_rows * size.n_classes)
