"""A trained probe as plain arrays: it predicts with matrix products, and is saved without pickle."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy  # It imports each of its parts when that is first used.

from jaxufl.compute.blocks import blocks
from jaxufl.compute.matrix import Matrix
from jaxufl.compute.scaling import Scaling

if TYPE_CHECKING:
    from jaxufl.probes.base import Probe

_BLOCK_VALUES = 1 << 21
_NEVER = -1e6


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rule:
    """What a probe learns. A subclass whose fields are arrays and numbers can be saved."""

    converged: bool = True

    @property
    def holds_rows(self) -> bool:
        """Whether it keeps the features of training rows, which a saved model then gives away."""
        return False

    @property
    def floats_a_row(self) -> int:
        """The working space that `scores` takes beyond the features, for sizing blocks."""
        return 0

    def scores(self, z: np.ndarray) -> np.ndarray:
        """(rows, classes trained on), from scaled features. Each row's highest score is its predicted class."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class Linear(Rule):
    """The scores weights @ z + intercepts."""

    weights: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def against_the_rest(cls, weights: np.ndarray, intercepts: np.ndarray, converged: bool = True) -> Self:
        """A lone row of weights stands for two classes, and is positive for the second."""
        if len(weights) == 1:
            weights, intercepts = np.concatenate([-weights, weights]), np.concatenate([-intercepts, intercepts])
        return cls(weights, intercepts, converged=converged)

    def scores(self, z: np.ndarray) -> np.ndarray:
        return (self.weights @ z.T + self.intercepts[:, None]).T


@dataclasses.dataclass(frozen=True)
class Classifier:
    """A rule, with the scaling before it and the classes after it.

    Attributes:
        codes: the classes that it was trained on, out of `n_classes`.
        probe, setting: how it was trained, so that it can be trained again.
        sharpness: multiplies the class scores before the softmax that gives probabilities.
    """

    scaling: Scaling
    rule: Rule
    codes: np.ndarray
    n_classes: int
    probe: "Probe"
    setting: Mapping[str, Any]
    sharpness: float = 1.0

    def scores(self, features: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """(rows, n_classes), by default for all rows; each row's highest score is its predicted class."""
        scores = np.full((len(features if rows is None else rows), self.n_classes), _NEVER)
        for part, known in scores_in_blocks(self.rule, self.scaling, features, rows):
            scores[part, self.codes] = known
        return scores

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.scores(features).argmax(1)

    def calibrated(self, features: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The scores whose softmax is the probabilities."""
        return self.sharpness * self.scores(features, rows)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return scipy.special.softmax(self.calibrated(features), axis=1)

    def with_rule_of(self, refitted: Self) -> Self:
        """`refitted`, with what validation found for this one."""
        return dataclasses.replace(refitted, sharpness=self.sharpness)


def scores_in_blocks(
    rule: Rule, scaling: Scaling, features: np.ndarray, rows: np.ndarray | None
) -> Iterator[tuple[slice, np.ndarray]]:
    """The rule's scores for these rows or for all, a block at a time, and where each block belongs among them."""
    if isinstance(features, Matrix) and isinstance(rule, Linear) and scaling.tails is None:
        coefficients = rule.weights / scaling.scale
        scores = features.times(coefficients).T + rule.intercepts - coefficients @ scaling.offset
        yield slice(None), scores if rows is None else scores[rows]
        return
    shape = len(features if rows is None else rows), max(features.shape[1], rule.floats_a_row)
    for part in blocks(shape, _BLOCK_VALUES):
        block = features[part if rows is None else rows[part]]
        block = block if scaling.tails is None else scaling.tails.apply(block)
        yield part, rule.scores((block - scaling.offset) / scaling.scale)


def calibrate(scores: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The sharpness that best explains held-out labels, and the log loss that it leaves.

    One imagined mistake is counted, so that a perfect validation score does not claim certainty.
    """
    known = scores[np.arange(len(y)), y] > _NEVER
    scores, y = scores[known], y[known]
    if not len(y):
        return 1.0, np.inf
    # Each row's best score becomes 0, and rows run along the last axis, where NumPy sums over few classes fastest.
    gaps = np.ascontiguousarray((scores - scores.max(1, keepdims=True)).T)
    of_labels, of_runners_up = gaps[y, np.arange(len(y))].sum(), np.partition(gaps, -2, axis=0)[-2].mean()

    def log_loss(log_sharpness: float) -> float:
        sharpness = np.exp(log_sharpness)
        normalisers = np.log(np.exp(np.maximum(sharpness * gaps, -100)).sum(0))
        return normalisers.mean() - sharpness * (of_labels + of_runners_up) / (len(y) + 1)

    best = scipy.optimize.minimize_scalar(log_loss, bounds=(-4, 6), method="bounded", options={"xatol": 0.02})
    return float(np.exp(best.x)), float(best.fun)


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    squares = a @ (-2.0 * b.T)
    squares += np.einsum("ij,ij->i", a, a)[:, None]
    squares += np.einsum("ij,ij->i", b, b)
    return np.maximum(squares, 0, out=squares)


def rbf_kernel(a: np.ndarray, b: np.ndarray, gamma: float) -> np.ndarray:
    exponents = squared_distances(a, b)
    exponents *= -gamma
    return np.exp(exponents, out=exponents)


def lifted(scores: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """`scores`, changed in place so that each row's winner has the highest."""
    scores[np.arange(len(winners)), winners] = scores.max(1) + 1e-6
    return scores
