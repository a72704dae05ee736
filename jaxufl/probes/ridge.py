"""Ridge regression on signs, in closed form: `LinearSVM`'s objective with the square in place of the squared hinge."""

from typing import Any, ClassVar

from jaxufl.probes.base import FLOPS_A_SECOND, Probe, ProbeCost, Problem, ProblemSize, Setting, Subset
from jaxufl.probes.classifier import Linear
from jaxufl.probes.least_squares import LeastSquares


class Ridge(Probe):
    name = "ridge"
    default_cs: ClassVar[tuple[float, ...]] = (1.5, 7.5, 40.0, 200.0)
    # Noisy rows want a smaller C. It has a path of its own, where a poor score cannot end the search of the others.
    smaller_cs: ClassVar[tuple[float, ...]] = (0.2,)

    def grid(self) -> list[list[Setting]]:
        smaller: list[list[Setting]] = [[{"c": c}] for c in self.smaller_cs if self.cs is None]
        return super().grid() + smaller

    def prepare(self, problem: Problem) -> LeastSquares:
        return LeastSquares(problem.features, problem.scaling)

    def fit(self, problem: Problem, shared: LeastSquares, subset: Subset, setting: Setting, start: Any) -> Linear:
        weights = shared.solve(subset.rows, problem.targets(subset), subset.weights, setting["c"])
        return Linear.against_the_rest(weights[:, :-1], weights[:, -1])

    def cost(self, size: ProblemSize) -> ProbeCost:
        small, large = sorted((size.n_rows, size.width))
        seconds = (1 + size.n_fits) * small**2 * (large + 2 * small) / FLOPS_A_SECOND
        return ProbeCost(seconds, 32 * small**2 + 8 * size.n_rows * size.width * (size.n_rows <= size.width))
