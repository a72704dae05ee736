"""Scores of predicted class codes, and their uncertainty."""

import math

import numpy as np

_UNEVEN = 3
_Z_95 = 1.96


def default_metric(y: np.ndarray) -> str:
    """Balanced accuracy where the commonest class has over three times the rows of the rarest."""
    counts = np.unique(y, return_counts=True)[1]
    return "balanced_accuracy" if len(counts) and counts.max() > _UNEVEN * counts.min() else "accuracy"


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
    weights = np.ones(len(y)) if metric == "accuracy" else 1 / counts[classes]
    return float(weights.sum() ** 2 / np.square(weights if units is None else np.bincount(units, weights)).sum())


def standard_error(value: float, n_rows: float) -> float:
    """Of a proportion, with half a row added on each side so that a perfect score has one too."""
    smoothed = (value * n_rows + 0.5) / (n_rows + 1)
    return math.sqrt(smoothed * (1 - smoothed) / n_rows)


def interval(value: float, n_rows: float) -> list[float]:
    """Wilson's 95% interval."""
    pull = _Z_95**2 / n_rows
    half_width = math.sqrt(pull * value * (1 - value) + pull**2 / 4)
    return [min(1.0, max(0.0, (value + pull / 2 + sign * half_width) / (1 + pull))) for sign in (-1, 1)]
