"""Any scikit-learn scorer as the metric."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from jaxufl.tasks.metrics import SHARES, Metric

_RESAMPLES = 50


def metric_for(given: str | Callable, classes: np.ndarray) -> Metric:
    """The metric of a name, or of a scorer such as `make_scorer` returns."""
    if given in SHARES:
        return Metric(str(given))
    if isinstance(given, str) and given not in get_scorer_names():
        raise ValueError(f"--metric must be {', '.join(SHARES)} or a scikit-learn scorer's name, not {given!r}.")
    return Scorer(getattr(given, "__name__", str(given)), get_scorer(given), classes)


@dataclasses.dataclass(frozen=True)
class Scorer(Metric):
    """Calls `scorer(estimator, X, y)` with the user's own label values. Its error comes from the bootstrap."""

    scorer: Callable
    classes: np.ndarray

    def score(self, y: np.ndarray, scores: np.ndarray) -> float:
        present = np.union1d(y, scores.argmax(1))
        value = float(self.scorer(_Decided(self.classes[present]), scores[:, present], self.classes[y]))
        if not np.isfinite(value):
            raise ValueError(f"The metric {self.name} gave {value} on these labels. Choose another --metric.")
        return value

    def standard_error(self, y: np.ndarray, scores: np.ndarray, units: np.ndarray) -> float:
        """Units are drawn again within their classes, so that no class goes missing."""
        generator = np.random.default_rng(0)
        _, first, unit = np.unique(units, return_index=True, return_inverse=True)
        strata = [np.flatnonzero(y[first] == code) for code in np.unique(y[first])]

        def resampled() -> float:
            times = np.bincount(
                np.concatenate([generator.choice(each, len(each)) for each in strata]), None, len(first)
            )
            rows = np.arange(len(y)).repeat(times[unit])
            return self.score(y[rows], scores[rows])

        return float(np.std([resampled() for _ in range(_RESAMPLES)], ddof=1))

    def resampled_error(self, y: np.ndarray, scores: np.ndarray, units: np.ndarray) -> float:
        return self.standard_error(y, scores, units)


class _Decided(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its own scores, so that a scorer can ask it for whatever it needs."""

    def __init__(self, classes_: np.ndarray) -> None:
        self.classes_ = classes_

    def predict(self, scores: np.ndarray) -> Any:
        return self.classes_[scores.argmax(1)]

    def predict_proba(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1)
