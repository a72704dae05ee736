"""Choosing the rows to learn from, to validate on and to test on."""

from dataclasses import dataclass

import numpy as np

from jaxufl.data.dataset import Dataset
from jaxufl.data.dependence import find_copies, is_in_time_order
from jaxufl.data.text import listing
from jaxufl.data.units import Units, ranks_within

_MIN_DISTINCT_ROWS = 10
_MAX_LABELS_FOR_FIVE_FOLDS = 2_000
_MAX_LABELS_FOR_THREE_FOLDS = 10_000
_VALIDATION_FRACTION = 0.2
_MAX_VALIDATION_ROWS = 10_000


@dataclass(frozen=True)
class Split:
    """Sorted indices into `Dataset.x`.

    Attributes:
        learn: The rows that features may be learned from, labelled or not.
        labeled: The rows of `learn` whose labels may be used.
        test: The rows to score on. They have labels unless no row has.
        folds: (training, validation) pairs, as positions in `labeled`.
        held_out: Whether the test rows were drawn here, the data having none of its own.
    """

    learn: np.ndarray
    labeled: np.ndarray
    test: np.ndarray
    folds: tuple[tuple[np.ndarray, np.ndarray], ...]
    held_out: bool
    notes: tuple[str, ...] = ()


def make_split(
    dataset: Dataset,
    *,
    seed: int,
    test_fraction: float = 0.3,
    n_labeled: int | None = None,
    blocks: bool = False,
    validate: bool = True,
) -> Split:
    """Split by class in proportion, keeping copies, groups and neighbours in time on one side.

    Args:
        test_fraction: The share to hold out where the data has no test part.
        n_labeled: How many training labels to use, those for validation included.
        blocks: Treat the rows as being in time order, even if they do not look it.
        validate: Whether to draw validation folds.
    """
    if not 0 < test_fraction < 1:
        raise ValueError(f"--test_fraction must lie between 0 and 1, not {test_fraction}.")
    rng, y = np.random.default_rng(seed), dataset.y
    has_labels = bool(np.any(y >= 0))
    is_scorable = y >= 0 if has_labels else np.ones(len(y), bool)
    is_test = np.zeros(len(y), bool) if dataset.is_test is None else dataset.is_test
    candidates = np.flatnonzero(is_scorable & ~is_test)
    if len(candidates) < 2:
        raise ValueError("There are too few training rows: at least two are needed.")
    units, notes = _find_units(dataset, candidates, blocks)

    held_out = not is_test.any()
    if held_out:
        test = candidates[units.hold_out(candidates, test_fraction, rng)]
        is_barred = units.touching(test)
    else:
        test = np.flatnonzero(is_test & is_scorable)
        is_barred, overlap_notes = _barred_by_test_part(dataset, is_test, units.copy)
        notes += overlap_notes
    learn = np.flatnonzero(~is_barred)
    labeled = learn[y[learn] >= 0]
    if not len(test) or not len(learn) or (has_labels and len(np.unique(y[labeled])) < 2):
        raise ValueError(
            "There are too few independent rows to train on some and test on others: "
            "two classes need at least two different rows each, or two groups with --group."
        )

    if n_labeled is not None and has_labels:
        if n_labeled > len(labeled):
            notes.append(f"--n_labeled is {n_labeled:,}, but there are only {len(labeled):,} training labels.")
        labeled = labeled[_stratified_sample(y[labeled], n_labeled, rng)]
    folds = _validation_folds(labeled, y, units, rng) if validate and has_labels else ()
    if has_labels:
        notes += _coverage_notes(dataset, labeled, test)
    return Split(learn, labeled, test, folds, held_out, tuple(notes))


def _find_units(dataset: Dataset, rows: np.ndarray, blocks: bool) -> tuple[Units, list[str]]:
    notes = []
    copy = find_copies(dataset.x)
    n_distinct = len(np.unique(copy[rows]))
    if n_distinct < min(_MIN_DISTINCT_ROWS, len(rows) / 3):
        # Rows of a few categories repeat by nature; keeping them apart would leave nothing to learn from.
        notes.append(f"There are only {n_distinct} different rows, so equal rows lie on both sides of splits.")
        copy = np.arange(len(copy))
    elif n_distinct < len(rows):
        notes.append(f"{len(rows) - n_distinct:,} rows are copies of others; no split separates them.")

    if dataset.groups is not None:
        if blocks:
            raise ValueError("--group and --split=blocks cannot be combined; pass one of them.")
        return Units(dataset.groups, dataset.y, copy), notes
    if not blocks and is_in_time_order(dataset.x, dataset.y, rows):
        notes.append("The rows seem to be in time order, so they are split in blocks; shuffle them if not.")
        blocks = True
    return Units.in_time(dataset.y, rows, copy) if blocks else Units(copy, dataset.y, copy), notes


def _barred_by_test_part(dataset: Dataset, is_test: np.ndarray, copy: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """A given split stands, but for the test rows' groups and their unlabelled copies."""
    notes = []
    is_copy = np.isin(copy, copy[is_test]) & ~is_test
    if n_copies := np.sum(is_copy & (dataset.y >= 0)):
        notes.append(f"{n_copies:,} training rows are also test rows, which flatters the test score.")
    is_barred = is_test | (is_copy & (dataset.y < 0))
    if dataset.groups is not None:
        is_barred |= np.isin(dataset.groups, dataset.groups[is_test])
    if n_barred := np.sum(is_barred & ~is_test):
        notes.append(f"{n_barred:,} rows repeat a test row or share its group, and are not learned from.")
    return is_barred, notes


def _stratified_sample(y: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Positions of `size` rows: first two of each class, then the classes in proportion."""
    if size < (n_classes := len(np.unique(y))):
        raise ValueError(f"--n_labeled must be at least the number of classes, {n_classes}.")
    rank, count = ranks_within(y, rng)
    priority = np.where(rank < 2, rank - 2, (rank + 0.5) / count)
    return np.sort(np.argsort(priority, kind="stable")[:size])


def _validation_folds(
    labeled: np.ndarray, y: np.ndarray, units: Units, rng: np.random.Generator
) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    if len(labeled) > _MAX_LABELS_FOR_THREE_FOLDS:
        masks = [units.hold_out(labeled, min(_VALIDATION_FRACTION, _MAX_VALIDATION_ROWS / len(labeled)), rng)]
    else:
        masks = units.folds(labeled, 5 if len(labeled) <= _MAX_LABELS_FOR_FIVE_FOLDS else 3, rng)
    folds = [
        (np.flatnonzero(~units.touching(labeled[mask])[labeled]), np.flatnonzero(mask)[:_MAX_VALIDATION_ROWS])
        for mask in masks
    ]
    usable = tuple((train, val) for train, val in folds if len(val) and len(np.unique(y[labeled[train]])) > 1)
    if not usable:
        raise ValueError(
            f"{len(labeled):,} training labels are too few to validate on: a class needs two different rows, "
            "or two groups with --group. Label more rows, or raise --n_labeled."
        )
    return usable


def _coverage_notes(dataset: Dataset, labeled: np.ndarray, test: np.ndarray) -> list[str]:
    trained, tested = dataset.y[labeled], dataset.y[test]
    notes = []
    if len(untested := np.setdiff1d(trained, tested)):
        notes.append(f"These classes have no test rows and are not scored: {listing(dataset.classes[untested])}.")
    if len(untrained := np.setdiff1d(tested, trained)):
        notes.append(f"These classes have test rows but no training rows: {listing(dataset.classes[untrained])}.")
    if len(lone := np.intersect1d(np.flatnonzero(np.bincount(trained) == 1), tested)):
        notes.append(f"These classes have one training row and are not validated: {listing(dataset.classes[lone])}.")
    return notes
