"""Deciding whether labels are classes or a quantity, and reading them as numbers."""

import math
from typing import Any

import numpy as np

from jaxufl.data import limits, numbers
from jaxufl.data.coded import Coded
from jaxufl.data.options import ReadOptions
from jaxufl.data.text import listing, spelling

_FEW_VALUES, _MANY_VALUES = 10, 20
_LEAST_LABELS = 6
_MOST_STRATA, _ROWS_A_STRATUM = 5, 10


def is_quantity(labels: Coded, options: ReadOptions) -> bool:
    """Whether the user said so, or else whether the values look measured and not like the codes of classes."""
    if options.task is not None or options.classes:
        return options.task == "regression"
    if len(labels.values) <= 2 or any(isinstance(value, str) and numbers.is_spelled(value) for value in labels.values):
        return False
    values, is_text = _parsed(labels, options)
    counts, is_number = labels.counts(), np.isfinite(values)
    if counts[is_text].sum() > 0.1 * counts.sum() or is_number.sum() <= 2:  # A little text is a mistake, found later.
        return False
    values, counts = values[is_number], counts[is_number]
    are_often_single = np.sum(counts == 1) > counts.sum() / 5
    # Where many values have a few rows each, a measurement leaves a third of them with one.
    are_often_single |= len(values) > max(_MANY_VALUES, counts.sum() / 3) and np.mean(counts == 1) > 1 / 3
    if np.any(values != np.round(values)):
        return len(values) > _FEW_VALUES or are_often_single
    if values.min() in (-1, 0, 1) and np.ptp(values) < 1.5 * len(values):  # Numbered in turn, as classes are.
        return False
    if len(values) > limits.MAX_CLASSES or (are_often_single and len(values) > _FEW_VALUES / 2):
        return True
    # The counts of a measurement rise and fall smoothly with its value, and those of classes do not.
    centred = counts[np.argsort(values)] - counts.mean()
    return len(values) > _MANY_VALUES and bool(centred[1:] @ centred[:-1] > 0.5 * (centred @ centred))


def to_numbers(labels: Coded, options: ReadOptions) -> np.ndarray:
    """Each row's number, or NaN if it has none."""
    values, is_text = _parsed(labels, options)
    if (is_bad := is_text | np.isinf(values)).any():
        raise ValueError(
            f"The target must hold numbers, but it has {listing(labels.values[at] for at in np.flatnonzero(is_bad))}. "
            "Correct that, or pass it in --missing_values; if these are classes, pass --task=classification."
        )
    return np.append(values, np.nan)[labels.codes]


def check_targets(targets: np.ndarray) -> None:
    """Of the training rows."""
    known = targets[~np.isnan(targets)]
    if len(known) < _LEAST_LABELS or not np.ptp(known):
        raise ValueError(
            f"A regression needs at least {_LEAST_LABELS} training targets that are not all equal; there are "
            f"{len(known):,}. Name the target's column with --label."
        )


def strata(targets: np.ndarray) -> np.ndarray:
    """Each row's band of the sorted targets, or -1 without one. Splits keep the bands in proportion, like classes."""
    known, bands = np.flatnonzero(~np.isnan(targets)), np.full(len(targets), -1)
    n_bands = np.clip(len(known) // _ROWS_A_STRATUM, 2, _MOST_STRATA)
    bands[known[np.argsort(targets[known], kind="stable")]] = np.arange(len(known)) * n_bands // max(len(known), 1)
    return bands


def _parsed(labels: Coded, options: ReadOptions) -> tuple[np.ndarray, np.ndarray]:
    """Each value as a number or NaN, and which values are text that does not stand for a gap."""
    texts = [value for value in labels.values if isinstance(value, str)]
    decimal, missing = numbers.decimal_mark(texts), set(map(spelling, options.missing_values))
    if decimal is None and options.task == "regression":
        numbers.refuse_ambiguous((text for text in texts if "," in text), options.label or "label")

    def parse(value: Any) -> float | None:
        if missing and spelling(value) in missing:
            return math.nan
        return numbers.parse(value, decimal or ".") if isinstance(value, str) else float(value)

    parsed = list(map(parse, labels.values))
    return np.array(parsed, float), np.array([value is None for value in parsed], bool)
