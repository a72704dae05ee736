"""What every probe is, and the training that they all share."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxufl.compute.blocks import mapped
from jaxufl.compute.executor import parallel_map
from jaxufl.compute.scaling import Scaling, column_moments, feature_tails, scaled
from jaxufl.models.failures import Refused
from jaxufl.models.svm import one_against_rest
from jaxufl.probes.classifier import Classifier, Rule
from jaxufl.probes.regressor import Regressor

Setting = Mapping[str, Any]
Predictor = Classifier | Regressor
FeatureScaling = Literal["shared", "columns", "coates", "none"]

FLOPS_A_SECOND = 1.2e11  # Of two ordinary CPU cores.


class Problem(NamedTuple):
    """Features, and a class code or a target for each of the first `len(y)` rows. Any further rows have no label.

    `scaling` is not yet applied, so that large features need no copy.
    """

    features: np.ndarray
    y: np.ndarray
    scaling: Scaling

    def scaled(self) -> np.ndarray:
        return (self.features[:] - self.scaling.offset) / self.scaling.scale

    def targets(self, subset: "Subset") -> np.ndarray:
        """What least squares aims at, as (outputs, rows): a sign for each class, or the standardised quantity."""
        y = self.y[subset.rows]
        return one_against_rest(y, subset.codes) if len(subset.codes) else (y[None] - y.mean()) / (y.std() or 1)


class Subset(NamedTuple):
    """The rows of one fit, sorted by class, with their weights and the classes among them, if there are classes."""

    rows: np.ndarray
    weights: np.ndarray
    codes: np.ndarray


class ProblemSize(NamedTuple):
    """What a probe's cost depends on.

    Attributes:
        n_fits: the folds and the last fit, as a number of fits on all rows.
        overlap: the share of rows whose nearest neighbour is of another class.
    """

    n_rows: int
    width: int
    n_classes: int
    n_fits: float
    overlap: float = 0.1


class ProbeCost(NamedTuple):
    """An estimate for all folds and settings. Seconds are those of two ordinary cores.

    Attributes:
        seconds: of work on the host.
        n_bytes: the memory that cannot go to disk.
        compile_seconds, device_seconds: of compiling programs, and of running them.
    """

    seconds: float
    n_bytes: float
    compile_seconds: float = 0.0
    device_seconds: float = 0.0


@dataclasses.dataclass(frozen=True)
class Probe:
    """A kind of classifier, with the settings that are not searched.

    Attributes:
        scaling: "shared" divides all centred features by one number and "columns" each by its own deviation. Both
            leave a total variance of 1, so that one range of C suits every K. "coates" is
            (f - mean) / sqrt(variance + 0.01).
        balanced: whether each class counts equally, whatever its size.
        cs: the values of C to try, all of them. By default the probe's own are tried for as long as they help.
    """

    scaling: FeatureScaling = "shared"
    balanced: bool = False
    cs: tuple[float, ...] | None = None

    name: ClassVar[str]
    default_cs: ClassVar[tuple[float, ...]]
    gammas: ClassVar[tuple[float, ...]] = ()  # Of an RBF kernel, if it has one.
    # Beyond these sizes the probe is too slow to be a default.
    most_rows: ClassVar[float] = math.inf
    most_classes: ClassVar[float] = math.inf
    takes_matrix: ClassVar[bool] = False  # Whether large features may come as a `Matrix`.
    slows_with_c: ClassVar[bool] = False  # Whether a fit on many rows can take far longer at a larger C.

    def grid(self) -> list[list[Setting]]:
        """Paths of settings, each from the cheapest on. A fit may start from the one before it on its path."""
        path = [{"c": c} for c in sorted(self.cs or self.default_cs)]
        return [[setting | {"gamma": gamma} for setting in path] for gamma in self.gammas] or [[*path]]

    def most_unlabeled(self, width: int) -> int:
        """How many rows without a label it learns from, where there are that many with features of this width."""
        return 0

    def prepare(self, problem: Problem) -> Any:
        """The work that every fold and setting shares."""
        return problem.scaled()

    def fit(self, problem: Problem, shared: Any, subset: Subset, setting: Setting, start: Any) -> Rule:
        """A rule over the scaled features. `start` is an earlier rule for the same classes, or None."""
        raise NotImplementedError

    def fit_folds(
        self, problem: Problem, shared: Any, subsets: Sequence[Subset], setting: Setting, starts: Sequence[Any]
    ) -> list[Rule]:
        """`fit` for each subset. A probe overrides this where it can fit them in one program."""
        jobs = zip(subsets, starts, strict=True)
        return parallel_map(lambda job: self.fit(problem, shared, job[0], setting, job[1]), jobs)

    def cost(self, size: ProblemSize) -> ProbeCost:
        """By default, that of a few hundred passes over a float64 copy of the features."""
        return ProbeCost(
            size.n_fits * 2000 * size.n_rows * size.width * (4 + size.n_classes) / FLOPS_A_SECOND,
            16 * size.n_rows * size.width,
        )


class Trainer:
    """Trains a probe on subsets of one set of features.

    Args:
        y: the class of each labelled row, out of `n_classes`. They come first among the features.
        strays: classes too small to score, which class weights must not blow up.
        scaling: a scaling to keep; by default it is learned from the features.
    """

    def __init__(
        self,
        probe: Probe,
        features: np.ndarray,
        y: np.ndarray,
        n_classes: int,
        strays: ArrayLike = (),
        scaling: Scaling | None = None,
    ) -> None:
        self.probe, self.features, self.n_classes, self.strays = probe, features, n_classes, strays
        self.scaling = scaling or feature_scaling(features, probe.scaling)
        if (tails := self.scaling.tails) is not None:
            features = mapped(lambda rows: tails.apply(rows).astype(np.float32), features)
        self.problem = Problem(features, y, self.scaling._replace(tails=None))
        self._shared = probe.prepare(self.problem)

    def fit(self, rows: np.ndarray, setting: Setting, start: Classifier | None = None) -> Classifier:
        """Trains on `rows`. `start` must not have seen rows that are held out now."""
        return self.fit_folds([rows], setting, [start])[0]

    def fit_folds(
        self, folds: Sequence[np.ndarray], setting: Setting, starts: Sequence[Classifier | None]
    ) -> list[Classifier]:
        """`fit` for the rows of each fold."""
        subsets = list(map(self._subset, folds))
        earlier = [
            start.rule if start is not None and np.array_equal(start.codes, subset.codes) else None
            for subset, start in zip(subsets, starts, strict=True)
        ]
        rules = self.probe.fit_folds(self.problem, self._shared, subsets, setting, earlier)
        return [
            Classifier(self.scaling, rule, subset.codes, self.n_classes, self.probe, setting)
            for rule, subset in zip(rules, subsets, strict=True)
        ]

    def _subset(self, rows: np.ndarray) -> Subset:
        y, codes = self.problem.y, np.unique(self.problem.y[rows])
        if len(codes) < 2:
            raise Refused("The labelled training rows hold only one class.")
        rows = rows[np.argsort(y[rows], kind="stable")]  # libsvm is a third faster with classes contiguous.
        weights = np.ones(len(rows))
        if self.probe.balanced:
            is_scored = ~np.isin(y[rows], self.strays)
            _, place, counts = np.unique(y[rows[is_scored]], return_inverse=True, return_counts=True)
            weights[is_scored] = counts.mean() / counts[place]
            weights[~is_scored] = weights.min()
        return Subset(rows, weights, codes)


class RegressionTrainer(Trainer):
    """A `Trainer` whose `y` is a quantity. Its fits are `Regressor`s, and start from nothing."""

    def __init__(self, probe: Probe, features: np.ndarray, y: np.ndarray, scaling: Scaling | None = None) -> None:
        super().__init__(probe, features, y, 0, (), scaling)

    def fit_folds(self, folds: Sequence[np.ndarray], setting: Setting, starts: Sequence[Any]) -> list[Any]:
        y, subsets = self.problem.y, [Subset(rows, np.ones(len(rows)), np.zeros(0, int)) for rows in folds]
        rules = self.probe.fit_folds(self.problem, self._shared, subsets, setting, [None] * len(folds))
        return [
            Regressor(self.scaling, rule, y[rows].mean(), y[rows].std(), self.probe, setting)
            for rule, rows in zip(rules, folds, strict=True)
        ]


def feature_scaling(features: np.ndarray, kind: str) -> Scaling:
    if kind == "none":
        return Scaling(np.zeros(features.shape[1]), np.ones(features.shape[1]))
    mean, variance = column_moments(features)
    if kind == "coates":
        return Scaling(mean, np.sqrt(variance + 0.01))
    if (tails := feature_tails(features, variance.sum())) is not None:
        mean, variance = column_moments(scaled(features, tails))
    # The floor keeps a feature that almost never fires from being blown up.
    squares = variance + 0.01 * variance.mean() if kind == "columns" else np.ones_like(variance)
    scale = np.sqrt(squares * (variance / squares).sum()) if variance.any() else np.ones_like(mean)
    return Scaling(mean, scale, tails)
