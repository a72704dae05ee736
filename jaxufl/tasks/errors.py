"""Scores of a predicted quantity, and their uncertainty."""

import dataclasses
import math

import numpy as np

from jaxufl.tasks.metrics import Metric

ERRORS = ("rmse", "mae")


@dataclasses.dataclass(frozen=True)
class Explained(Metric):
    """R², the share of the targets' variance that is explained. A row's score is its prediction."""

    def score(self, y: np.ndarray, scores: np.ndarray) -> float:
        return float(1 - np.square(y - scores).mean() / y.var()) if np.ptp(y) else 0.0

    def standard_error(self, y: np.ndarray, scores: np.ndarray, units: np.ndarray) -> float:
        """That of a ratio of two means, to first order."""
        influence = np.square(y - scores) - (1 - self.score(y, scores)) * np.square(y - y.mean())
        return _error_of_mean(influence, units) / float(y.var()) if np.ptp(y) else 0.0

    def resampled_error(self, y: np.ndarray, scores: np.ndarray, units: np.ndarray) -> float:
        return self.standard_error(y, scores, units)

    def calibrate(self, y: np.ndarray, scores: np.ndarray) -> tuple[float, None]:
        return 1.0, None


R2 = Explained("r2")


def error_columns(y: np.ndarray, predictions: np.ndarray, units: np.ndarray) -> dict[str, float]:
    """A row's RMSE and MAE, with their standard errors."""
    misses = np.abs(y - predictions)
    rmse = math.sqrt(np.square(misses).mean())
    return {
        "test_rmse": rmse,
        "test_rmse_stderr": _error_of_mean(np.square(misses), units) / (2 * rmse or 1),
        "test_mae": float(misses.mean()),
        "test_mae_stderr": _error_of_mean(misses, units),
    }


def _error_of_mean(values: np.ndarray, units: np.ndarray) -> float:
    """Rows of one unit may all err together, so their deviations are summed before they are squared."""
    sums = np.bincount(np.unique(units, return_inverse=True)[1], values - values.mean())
    return math.sqrt(sums @ sums * len(sums) / max(len(sums) - 1, 1)) / len(values)
