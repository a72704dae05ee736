"""Any scikit-learn scorer as the metric."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from jaxufl.tasks.errors import R2
from jaxufl.tasks.metrics import SHARES, Metric

_RESAMPLES = 50
_FOR_QUANTITIES = re.compile("error|deviance|variance")


def metric_for(given: str | Callable, classes: np.ndarray) -> Metric:
    """The metric of a name, or of a scorer such as `make_scorer` returns."""
    if given in SHARES:
        return Metric(str(given))
    if isinstance(given, str) and given not in get_scorer_names():
        raise ValueError(f"--metric must be {', '.join(SHARES)} or a scikit-learn scorer's name, not {given!r}.")
    return Scorer(getattr(given, "__name__", str(given)), get_scorer(given), classes)


def regression_metric_for(given: str | Callable) -> Metric:
    if given == R2.name:
        return R2
    if isinstance(given, str) and not (given in get_scorer_names() and _FOR_QUANTITIES.search(given)):
        raise ValueError("This is a regression, so --metric must be r2 or the like, such as neg_mean_absolute_error.")
    return RegressionScorer(getattr(given, "__name__", str(given)), get_scorer(given), np.zeros(0))


@dataclasses.dataclass(frozen=True)
class Scorer(Metric):
    """Calls `scorer(estimator, X, y)` with the user's own label values. Its error comes from the bootstrap."""

    scorer: Callable
    classes: np.ndarray

    def score(self, y: np.ndarray, scores: np.ndarray) -> float:
        value = float(self._asked(y, scores))
        if not np.isfinite(value):
            raise ValueError(f"The metric {self.name} gave {value} on these labels. Choose another --metric.")
        return value

    def standard_error(self, y: np.ndarray, scores: np.ndarray, units: np.ndarray) -> float:
        """Units are drawn again within their classes, so that no class goes missing."""
        generator = np.random.default_rng(0)
        _, first, unit = np.unique(units, return_index=True, return_inverse=True)
        bands = y[first] if len(self.classes) else np.zeros(len(first))
        strata = [np.flatnonzero(bands == code) for code in np.unique(bands)]

        def resampled() -> float:
            times = np.bincount(
                np.concatenate([generator.choice(each, len(each)) for each in strata]), None, len(first)
            )
            rows = np.arange(len(y)).repeat(times[unit])
            return self.score(y[rows], scores[rows])

        return float(np.std([resampled() for _ in range(_RESAMPLES)], ddof=1))

    def resampled_error(self, y: np.ndarray, scores: np.ndarray, units: np.ndarray) -> float:
        return self.standard_error(y, scores, units)

    def _asked(self, y: np.ndarray, scores: np.ndarray) -> float:
        present = np.union1d(y, scores.argmax(1))
        return self.scorer(_Decided(self.classes[present]), scores[:, present], self.classes[y])


class RegressionScorer(Scorer):
    def calibrate(self, y: np.ndarray, scores: np.ndarray) -> tuple[float, None]:
        return R2.calibrate(y, scores)

    def _asked(self, y: np.ndarray, scores: np.ndarray) -> float:
        return self.scorer(_Predicted(), scores[:, None], y)


class _Predicted(RegressorMixin, BaseEstimator):
    """A regressor whose input is its own predictions."""

    def predict(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, 0]


class _Decided(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its own scores, so that a scorer can ask it for whatever it needs."""

    def __init__(self, classes_: np.ndarray) -> None:
        self.classes_ = classes_

    def predict(self, scores: np.ndarray) -> Any:
        return self.classes_[scores.argmax(1)]

    def predict_proba(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=1)
