"""A trained SVM as plain arrays: it predicts with matrix products, and is saved without pickle."""

import dataclasses

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from jaxufl.compute.blocks import blocks
from jaxufl.compute.scaling import Scaling

_BLOCK_VALUES = 1 << 21
_NEVER = -1e6


@dataclasses.dataclass(frozen=True)
class Classifier:
    """Decisions weights @ basis(x) + intercepts, where the basis is the scaled row or its RBF kernel.

    Attributes:
        codes: the classes that it was trained on, out of `n_classes`.
        pairwise: whether there is a decision for each pair of classes, positive for the first, as in
            libsvm. Otherwise there is one for each class.
        support: the scaled support vectors of an RBF kernel exp(-gamma |z - s|^2), if there is one.
        sharpness: multiplies the class scores before the softmax that gives probabilities.
    """

    scaling: Scaling
    weights: np.ndarray
    intercepts: np.ndarray
    codes: np.ndarray
    n_classes: int
    pairwise: bool
    converged: bool
    support: np.ndarray | None = None
    gamma: float = 0.0
    sharpness: float = 1.0

    def scores(self, features: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """(rows, n_classes), by default for all rows; each row's highest score is its predicted class."""
        scores = np.full((len(features if rows is None else rows), self.n_classes), _NEVER)
        widest = max(features.shape[1], *self.weights.shape, len(self.codes) ** 2)
        offset, scale, tails = self.scaling
        for part in blocks((len(scores), widest), _BLOCK_VALUES):
            block = features[part if rows is None else rows[part]]
            basis = ((block if tails is None else tails.apply(block)) - offset) / scale
            if self.support is not None:
                basis = np.exp(-self.gamma * squared_distances(basis, self.support))
            decisions = self.weights @ basis.T + self.intercepts[:, None]
            scores[part, self.codes] = (_duel_scores(decisions, len(self.codes)) if self.pairwise else decisions).T
        return scores

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.scores(features).argmax(1)

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * self.scores(features), axis=1)


def calibrate(scores: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The sharpness that best explains held-out labels, and the log loss that it leaves.

    One imagined mistake is counted, so that a perfect validation score does not claim certainty.
    """
    known = scores[np.arange(len(y)), y] > _NEVER
    scores, y = scores[known], y[known]
    if not len(y):
        return 1.0, np.inf
    runner_up = np.argsort(scores, axis=1)[:, -2]

    def log_loss(log_sharpness: float) -> float:
        logs = log_softmax(np.exp(log_sharpness) * scores, axis=1)
        rows = np.arange(len(y))
        return -(logs[rows, y].sum() + logs[rows, runner_up].mean()) / (len(y) + 1)

    best = minimize_scalar(log_loss, bounds=(-4, 6), method="bounded", options={"xatol": 0.02})
    return float(np.exp(best.x)), float(best.fun)


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(np.square(a).sum(1)[:, None] + np.square(b).sum(1) - 2 * (a @ b.T), 0)


def _duel_scores(decisions: np.ndarray, n_classes: int) -> np.ndarray:
    """Each class's worst margin against another, with the winner of libsvm's vote lifted to the top.

    Rows run along the last axis, where NumPy reduces over the few classes fastest.
    """
    first, second = np.triu_indices(n_classes, 1)
    margins = np.full((n_classes, n_classes, decisions.shape[1]), np.inf)
    margins[first, second], margins[second, first] = decisions, -decisions
    winners = (margins > 0).sum(1, dtype=np.int16).argmax(0)
    scores = margins.min(1)
    scores[winners, np.arange(len(winners))] = scores.max(0) + 1e-6
    return scores
