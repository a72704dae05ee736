"""Paired differences between methods, from their predictions for the same test rows."""

from collections.abc import Sequence

import numpy as np

from jaxufl.tasks import metrics
from jaxufl.tasks.errors import R2

_RESAMPLES = 100
METRICS = (*metrics.SHARES, R2.name)  # Those that need no probabilities.


def paired_differences(
    metric: str, y: np.ndarray, units: np.ndarray, winner: np.ndarray, others: Sequence[np.ndarray]
) -> list[tuple[float, list[float]]]:
    """Each other prediction's score minus the winner's, with a 95% interval.

    Its width is the bootstrap's. Related rows are drawn together, and all predictions are scored on the same draws.
    """

    def gaps(rows: np.ndarray) -> np.ndarray:
        first, *rest = (
            R2.score(y[rows], each[rows]) if metric == R2.name else metrics.score(metric, y[rows], each[rows])
            for each in (winner, *others)
        )
        return np.array(rest) - first

    generator, unit_of, every_row = (
        np.random.default_rng(0),
        np.unique(units, return_inverse=True)[1],
        np.arange(len(y)),
    )
    n_units = unit_of.max() + 1
    draws = (np.bincount(generator.integers(n_units, size=n_units), minlength=n_units) for _ in range(_RESAMPLES))
    errors = np.std([gaps(every_row.repeat(times[unit_of])) for times in draws], axis=0, ddof=1)
    return [
        (gap, metrics.normal_interval(gap, error))
        for gap, error in zip(gaps(every_row).tolist(), errors.tolist(), strict=True)
    ]
