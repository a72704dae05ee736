"""Finding rows that are one observation recorded twice. A split between them would reward memorising."""

from typing import NamedTuple

import numpy as np

from jaxufl.data.dataset import Dataset
from jaxufl.data.near_copies import find_near_copies

# With fewer different rows than this, keeping equal ones together would leave nothing to learn from.
_LEAST_DISTINCT_ROWS = 10
_LEAST_SETS_A_CLASS = 3
# Chance explains a repeated row if independent columns would give it this often, and this share of the times seen.
_LEAST_EXPECTED, _LEAST_EXPECTED_SHARE = 0.5, 0.05
_MANY_TIMES = 10


class Copies(NamedTuple):
    """For each row, the index of the first row that it is a copy of, which may be its own, and notes on them."""

    original: np.ndarray
    notes: tuple[str, ...] = ()


def find_copies(dataset: Dataset) -> Copies:
    """Equal rows, unless chance explains them, and rows that differ far less than any others do."""
    x, y, own = dataset.x, dataset.y, np.arange(len(dataset.x))
    equal, notes = _first_equal_rows(x), []
    distinct = np.flatnonzero(equal == own)
    if len(distinct) < min(_LEAST_DISTINCT_ROWS, len(x) / 3):
        return Copies(
            own, (f"There are only {len(distinct)} different rows, so equal rows lie on both sides of splits.",)
        )

    is_chance = _repeats_by_chance(x, y, equal) if x.ndim == 2 and len(distinct) < len(x) else np.zeros(len(x), bool)
    original = np.where(is_chance, own, equal)
    if is_chance.any():
        notes.append(f"{is_chance.sum():,} rows equal others by chance, and are split like any other rows.")
    if n_copies := np.count_nonzero(original != own):
        notes.append(f"{n_copies:,} rows are copies of others; no split separates them.")

    distinct = distinct[~is_chance[distinct]]
    merged = own.copy()
    merged[distinct] = find_near_copies(x, distinct, dataset.is_test)
    merged = merged[original]
    if (n_near := np.count_nonzero(merged != original)) and not _are_the_classes(merged, y):
        notes.append(f"{n_near:,} rows are near copies of others; no split separates them, unless --split=rows.")
        original = merged
    return Copies(original, tuple(notes))


def _first_equal_rows(x: np.ndarray) -> np.ndarray:
    rows = x.reshape(len(x), -1)
    # Adding zero turns -0.0 into 0.0. Hashes vary between processes, but which of them agree does not.
    contents = ((row + 0.0).tobytes() for row in rows) if x.dtype.kind == "f" else map(np.ndarray.tobytes, rows)
    hashes = np.fromiter(map(hash, contents), np.int64, len(rows))
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return first[inverse]


def _repeats_by_chance(table: np.ndarray, y: np.ndarray, equal: np.ndarray) -> np.ndarray:
    """Which rows repeat because few rows are possible, as yes-or-no answers do, and not because they were copied."""
    times = np.bincount(equal)[equal]
    labeled = np.flatnonzero(y >= 0)
    pairs, times_with_label = np.unique(equal[labeled] * (y.max() + 1) + y[labeled], return_counts=True)
    n_labels = np.bincount(pairs // max(y.max() + 1, 1), minlength=len(y))[equal]
    # Copies would agree on the label, and would not be of one row alone.
    is_common = times >= max(len(table) / 20, _MANY_TIMES * np.median(times[np.unique(equal)]))
    is_natural = (times >= _MANY_TIMES) & ((n_labels > 1) | is_common)
    if _was_multiplied(times_with_label if len(labeled) else times[np.unique(equal)]):
        return is_natural

    repeated = np.flatnonzero(times > 1)
    expected = np.full(len(repeated), float(len(table)))
    needed = np.maximum(_LEAST_EXPECTED, _LEAST_EXPECTED_SHARE * times[repeated])
    for column in table.T:
        if not (expected >= needed).any():  # Measurements get here after a column or two.
            break
        _, value, counts = np.unique(column, return_inverse=True, return_counts=True)
        expected *= counts[value[repeated]] / len(table)
    is_natural[repeated] |= expected >= needed
    return is_natural


def _was_multiplied(times: np.ndarray) -> bool:
    """Whether far more rows come some number of times than one time more or less. Chance gives smooth counts."""
    n_rows = np.bincount(times, minlength=times.max() + 2)
    smooth = np.sqrt((n_rows[1:-2] + 1) * (n_rows[3:] + 1))
    return bool((n_rows[2:-1] > 2 * smooth + 3 * np.sqrt(n_rows[2:-1])).any())


def _are_the_classes(original: np.ndarray, y: np.ndarray) -> bool:
    """Whether the sets of near copies are so few that they are just classes which lie far apart."""
    sets = np.unique(original[y >= 0] if (y >= 0).any() else original)
    sets_a_class = np.unique(y[sets], return_counts=True)[1]
    return len(sets) < _LEAST_DISTINCT_ROWS or bool(np.median(sets_a_class) < _LEAST_SETS_A_CLASS)
