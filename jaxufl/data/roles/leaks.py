"""Finding features that give the label away: the label under other codes, and the row's own number."""

import math
from collections.abc import Sequence

import numpy as np

from jaxufl.compute.blocks import sample_rows
from jaxufl.data.coded import Coded
from jaxufl.data.layout import Column
from jaxufl.data.text import find_name, flag, listing

SCREENED_ROWS = 200
_MIN_COUNTED_ROWS = 8
_LEAST_STEPS, _MOST_COPIES = 20, 3
_UNIX_TIME = 10**9
# Logarithms of chances. Honest columns do what these findings rest on less often than that.
_UNLIKELY, _UNLIKELY_IN_ORDER = math.log(1e-4), math.log(1e-2)


def counts_rows(values: np.ndarray, labels: Coded | None) -> bool:
    """Whether these are serial numbers: whole, and too close together to be all different by chance."""
    present = values[~np.isnan(values)]
    n_rows = len(present)
    if n_rows < max(_MIN_COUNTED_ROWS, 0.9 * len(values)) or not may_count_rows(present[:, None])[0]:
        return False
    if not np.all((present == np.round(present)) & (np.abs(present) < 2**53)):
        return False
    if labels is None and present.min() >= _UNIX_TIME:  # A clock is a measurement, and has no label to give away.
        return False
    steps = np.diff(np.sort(present)).astype(np.int64)
    if not steps.all():
        return False
    is_in_order = len(np.unique(np.sign(np.diff(present)))) == 1
    if (unit := np.gcd.reduce(steps)) > 1 and not (is_in_order and labels and _comes_in_runs(labels)):
        return False  # 10, 20, 30 is as likely a dose, and harmless unless the rows are sorted by class.
    span = steps.sum() // unit + 1
    chance = np.log1p(-np.arange(n_rows) / span).sum()
    return bool(chance < (_UNLIKELY_IN_ORDER if is_in_order else _UNLIKELY))


def may_count_rows(x: np.ndarray) -> np.ndarray:
    """For each column, whether its first values are whole and all different. This is quick for any size."""
    head = np.sort(x[:SCREENED_ROWS].astype(np.float64), axis=0)
    return ~np.any(head > np.floor(head), axis=0) & np.all(head[1:] != head[:-1], axis=0)


def may_leak(x: np.ndarray, labels: Coded | None) -> bool:
    """Whether some columns of an array, but not all, count its rows or recode its labels."""
    if labels is None:
        return False
    candidates = np.flatnonzero(may_count_rows(x))
    n_counters = sum(counts_rows(x[:, column].astype(np.float64), labels) for column in candidates)
    return 0 < (n_counters or len(find_recodings(x, labels.codes, [Column("a")] * x.shape[1]))) < x.shape[1]


def is_beyond_chance(y: np.ndarray, n_columns: int) -> bool:
    """Whether none of so many unrelated columns would part the rows exactly as the classes `y` do."""
    counts = np.bincount(y)
    counts = counts[counts > 0]
    alike = np.unique(counts, return_counts=True)[1]  # Classes of one size can swap their codes.
    arrangements = math.lgamma(len(y) + 1) - sum(math.lgamma(count + 1) for count in (*counts, *alike))
    return math.log(n_columns) - arrangements < _UNLIKELY


def refuse_recodings(x: np.ndarray, y: np.ndarray, features: Sequence[Column], kept: Sequence[str]) -> None:
    """Stop if some of the `features`, which `x` encodes, are the class codes or the quantity `y` in another form."""
    find = _in_the_same_order if y.dtype.kind == "f" else find_recodings
    found = [name for name in find(x, y, features) if not find_name(name, kept)]
    if 0 < len(found) < len(features):  # With no other feature, they are what the user came to learn from.
        raise ValueError(
            f"The label can be read off {listing(found)}, so any score would be perfect. "
            f"If that is the label in another form, pass {flag('ignore_columns', found)}; "
            f"if it is measured and will be known for new rows, pass {flag('keep_columns', found)}."
        )


def find_recodings(x: np.ndarray, y: np.ndarray, features: Sequence[Column]) -> list[str]:
    """The features with a value for each class, and those that spell the classes out in 0/1 columns."""
    rows = np.flatnonzero(y >= 0)
    if not len(rows) or not is_beyond_chance(y[rows], len(features)):
        return []
    examples = np.full(y.max() + 1, -1)
    examples[y[rows]] = rows
    examples = examples[examples >= 0]
    screened = np.union1d(examples, rows[:: max(1, len(rows) // SCREENED_ROWS)])
    is_candidate = _value_of_each_class(x[screened], y[screened])[1]

    found, indicators, start = [], {}, 0
    for column in features:
        part = slice(start, start := start + max(1, len(column.categories)))
        if not is_candidate[part].all():
            continue
        cells = x[rows, part]
        values, is_fixed = _value_of_each_class(cells, y[rows])
        values = values[~np.isnan(values[:, 0])]
        if not is_fixed.all() or np.isnan(cells[:, 0]).mean() > 0.5 or len(values) < max(2, len(examples) - 1):
            continue
        kinds, counts = np.unique(values, axis=0, return_counts=True)
        if len(kinds) == len(values):
            found.append(column.name)
        elif len(kinds) == 2 and counts.min() == 1 and not column.categories:
            indicators[column.name] = int(np.argmax(values[:, 0] == kinds[counts.argmin(), 0]))
    # One column that marks one class among several, as feathers mark birds, is a measurement.
    if len(set(indicators.values())) >= len(examples) - 1:
        found += indicators
    return found or (_siblings(x, y, rows, screened, features) if len(examples) == 2 else [])


def _in_the_same_order(x: np.ndarray, targets: np.ndarray, features: Sequence[Column]) -> list[str]:
    """The features that only ever rise, or only fall, with the target: its logarithm, say, or it in other units."""
    rows = np.flatnonzero(~np.isnan(targets))
    rows = rows[sample_rows(len(rows), SCREENED_ROWS)]
    rows = rows[np.argsort(targets[rows])]
    steps = np.diff(x[rows].astype(np.float64), axis=0)[np.diff(targets[rows]) > 0]
    n_up, n_down = (steps > 0).sum(0), (steps < 0).sum(0)
    is_copy = (np.minimum(n_up, n_down) == 0) & (n_up + n_down >= max(_LEAST_STEPS, len(steps) / 2))
    names = [column.name for column in features for _ in column.categories or [None]]
    # Where many columns do, they are a clean measurement of it, such as the channels of a dilution series.
    return [names[index] for index in np.flatnonzero(is_copy)] if is_copy.sum() <= _MOST_COPIES else []


def _value_of_each_class(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's value in each class, and which columns vary between the classes but never within one."""
    order = np.argsort(y, kind="stable")
    starts = np.unique(y[order], return_index=True)[1]
    low, high = (pick.reduceat(x[order], starts).astype(np.float64) for pick in (np.fmin, np.fmax))
    return low, ~np.any(low < high, axis=0) & (np.fmin.reduce(low) < np.fmax.reduce(low))


def _siblings(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, screened: np.ndarray, features: Sequence[Column]
) -> list[str]:
    """The 0/1 columns of which each row sets exactly one, unless it has the label's second class."""
    names = [None if column.categories else column.name for column in features for _ in column.categories or [None]]
    is_second, head = y == y[rows].max(), x[screened]
    may_be = np.isin(head, (0, 1)).all(axis=0) & ~head[is_second[screened]].any(axis=0) & head.any(axis=0)
    columns = {index: x[rows, index] for index in np.flatnonzero(may_be) if names[index]}
    is_set, found = is_second[rows], []
    for index in sorted(columns, key=lambda index: -np.count_nonzero(columns[index])):
        if np.isin(columns[index], (0, 1)).all() and not columns[index][is_set].any():
            is_set = is_set | (columns[index] == 1)
            found.append(index)
    # In a wide, sparse table some columns would fill the rows by chance, but not neighbouring ones.
    is_block = bool(found) and max(found) - min(found) < 2 * len(found)
    return [str(names[index]) for index in sorted(found)] if is_set.all() and is_block else []


def _comes_in_runs(labels: Coded) -> bool:
    return int(np.count_nonzero(np.diff(labels.codes))) < 2 * len(labels.values) < len(labels.codes) / 2
