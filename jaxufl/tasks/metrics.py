"""Scores of predicted class codes, and their uncertainty."""

import dataclasses
import math

import numpy as np

from jaxufl.probes.classifier import calibrate

SHARES = ("accuracy", "balanced_accuracy", "f1_macro")
_UNEVEN = 3
_Z_95 = 1.96


@dataclasses.dataclass(frozen=True)
class Metric:
    """One of `SHARES`. Its methods take each row's class, its scores for every class, and its unit."""

    name: str

    @property
    def weighs_classes(self) -> bool:
        """Whether every class counts equally in it, so that a probe should weight them so too."""
        return self.name in ("balanced_accuracy", "f1_macro")

    def score(self, y: np.ndarray, scores: np.ndarray) -> float:
        return score(self.name, y, scores.argmax(1))

    def standard_error(self, y: np.ndarray, scores: np.ndarray, units: np.ndarray) -> float:
        """Of a proportion, with half a row added on each side so that a perfect score has one too."""
        n_rows = effective_rows(self.name, y, units)
        smoothed = (self.score(y, scores) * n_rows + 0.5) / (n_rows + 1)
        return math.sqrt(smoothed * (1 - smoothed) / n_rows)

    def resampled_error(self, y: np.ndarray, scores: np.ndarray, units: np.ndarray) -> float | None:
        """The bootstrap's standard error, for a metric that is not a share and so has no Wilson interval."""
        return None

    def calibrate(self, y: np.ndarray, scores: np.ndarray) -> tuple[float, float | None]:
        """The factor that held-out scores are best multiplied by, and the log loss that it leaves."""
        return calibrate(scores, y)


ACCURACY = Metric("accuracy")


def are_uneven(y: np.ndarray) -> bool:
    """Whether the commonest class has over three times the rows of the rarest."""
    counts = np.unique(y, return_counts=True)[1]
    return bool(counts.max() > _UNEVEN * counts.min())


def confusion(y: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    return np.bincount(y * n_classes + predicted, minlength=n_classes**2).reshape(n_classes, n_classes)


def per_class(counts: np.ndarray) -> dict[str, np.ndarray]:
    hits, support, claimed = np.diag(counts), counts.sum(1), counts.sum(0)
    return {
        "precision": hits / np.maximum(claimed, 1),
        "recall": hits / np.maximum(support, 1),
        "f1": 2 * hits / np.maximum(support + claimed, 1),
        "support": support,
    }


def score(metric: str, y: np.ndarray, predicted: np.ndarray) -> float:
    """Classes without a row in `y` do not enter a mean over classes."""
    if metric == "accuracy":
        return float(np.mean(y == predicted))
    classes = per_class(confusion(y, predicted, max(y.max(), predicted.max()) + 1))
    return float(classes["recall" if metric == "balanced_accuracy" else "f1"][classes["support"] > 0].mean())


def effective_rows(metric: str, y: np.ndarray, units: np.ndarray | None = None) -> float:
    """How many independent rows the score is as certain as.

    A mean over classes is as uncertain as its small classes. Rows of one of the `units` may all be right or wrong
    together, so they count as one heavier row.
    """
    _, classes, counts = np.unique(y, return_inverse=True, return_counts=True)
    weights = 1 / counts[classes] if Metric(metric).weighs_classes else np.ones(len(y))
    return float(weights.sum() ** 2 / np.square(weights if units is None else np.bincount(units, weights)).sum())


def interval(value: float, n_rows: float, standard_error: float | None = None) -> list[float]:
    """A 95% interval: the normal one if there is a `standard_error` to go by, and otherwise Wilson's."""
    if standard_error or not 0 <= value <= 1:
        return normal_interval(value, standard_error or 0)
    pull = _Z_95**2 / n_rows
    half_width = math.sqrt(pull * value * (1 - value) + pull**2 / 4)
    return [min(1.0, max(0.0, (value + pull / 2 + sign * half_width) / (1 + pull))) for sign in (-1, 1)]


def normal_interval(value: float, standard_error: float) -> list[float]:
    return [value + sign * _Z_95 * standard_error for sign in (-1, 1)]
