"""Telling whether rows are in time order, so that neighbours are not independent."""

import numpy as np

_SAMPLE_PAIRS = 300
_MIN_RUN_LENGTH = 3


def is_sorted_by_class(y: np.ndarray) -> bool:
    return np.count_nonzero(np.diff(y)) + 1 == len(np.unique(y))


def is_in_time_order(x: np.ndarray, y: np.ndarray, rows: np.ndarray) -> bool:
    """Whether the labels of `rows` come in recurring runs while the features drift on through each change.

    Rows that are only sorted by class or by subject differ: their features jump where the label changes.
    """
    changes = np.flatnonzero(np.diff(y[rows]))
    if not len(changes) or is_sorted_by_class(y[rows]) or len(rows) < _MIN_RUN_LENGTH * (len(changes) + 1):
        return False
    rng = np.random.default_rng(0)
    anywhere, elsewhere = rng.integers(len(rows) - 1, size=(2, _SAMPLE_PAIRS))
    at_changes = rng.choice(changes, _SAMPLE_PAIRS)

    def gaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        differences = np.subtract(x[rows[first]], x[rows[second]], dtype=np.float64)
        return np.square(np.nan_to_num(differences)).reshape(len(first), -1).mean(axis=0)

    typical = gaps(anywhere, elsewhere)
    varies = typical > 0
    return bool(varies.any()) and all(
        np.mean(gaps(start, start + 1)[varies] / typical[varies]) < 0.6 for start in (at_changes, anywhere)
    )
