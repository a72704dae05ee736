"""Choosing the rows to learn from, to validate on and to test on."""

from dataclasses import dataclass, field

import numpy as np

from jaxufl.data.copies import Copies, find_copies
from jaxufl.data.dataset import Dataset
from jaxufl.data.text import listing
from jaxufl.data.time_order import is_in_time_order
from jaxufl.data.units import Units, ranks_within

# A stray class has at most this many rows, and this share of a typical class's.
_STRAY_ROWS, _STRAY_SHARE = 5, 0.1
_MIN_NEW_TEST_ROWS, _MIN_TARGETS = 10, 10
_MAX_LABELS_FOR_REPEATED_FOLDS, _FOLD_REPEATS = 60, 3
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
        test: The rows to score on. They have labels unless no row has. There are none if each class has one label.
        folds: (training, validation) pairs, as positions in `labeled`. With few labels, a row is validated several
            times; with one label a class, never.
        held_out: Whether the test rows were drawn here, the data having none of its own.
        units: For each row of the data set, a number that the rows related to it share. None if all are independent.
        strays: The classes that are too small to score. They are learned from, but neither validated nor tested.
    """

    learn: np.ndarray
    labeled: np.ndarray
    test: np.ndarray
    folds: tuple[tuple[np.ndarray, np.ndarray], ...]
    held_out: bool
    notes: tuple[str, ...] = ()
    units: np.ndarray | None = None
    strays: np.ndarray = field(default_factory=lambda: np.zeros(0, int))


def make_split(
    dataset: Dataset,
    *,
    seed: int,
    test_fraction: float = 0.3,
    n_labeled: int | None = None,
    blocks: bool | None = None,
    validate: bool = True,
    copies: Copies | None = None,
) -> Split:
    """Split by class in proportion, keeping copies, groups and neighbours in time on one side.

    Args:
        dataset: The rows to split.
        seed: Seeds every draw.
        test_fraction: The share to hold out where the data has no test part.
        n_labeled: How many training labels to use, those for validation included.
        blocks: Whether the rows are in time order; by default, whether they look it.
        validate: Whether to draw validation folds.
        copies: The rows that repeat others; by default they are searched for.
    """
    if not 0 < test_fraction < 1:
        raise ValueError(f"--test_fraction must lie between 0 and 1, not {test_fraction}.")
    rng, y = np.random.default_rng(seed), dataset.y
    has_labels = bool(np.any(y >= 0))
    strays = _stray_classes(y) if dataset.targets is None else np.zeros(0, int)
    is_scorable = (y >= 0) & ~np.isin(y, strays) if has_labels else np.ones(len(y), bool)
    is_test = np.zeros(len(y), bool) if dataset.is_test is None else dataset.is_test
    candidates = np.flatnonzero(is_scorable & ~is_test)
    if len(candidates) < 2:
        raise ValueError("There are too few training rows: at least two are needed.")
    units, notes = _find_units(dataset, candidates, blocks, copies or find_copies(dataset))

    held_out = not is_test.any()
    if held_out:
        test = candidates[units.hold_out(candidates, test_fraction, rng)]
        is_barred = units.touching(test)
    else:
        test, is_barred, overlap_notes = _given_test_part(dataset, is_test, is_scorable, units.copy)
        notes += overlap_notes
    learn = np.flatnonzero(~is_barred)
    labeled = learn[y[learn] >= 0]
    has_no_spare_label = has_labels and held_out and np.bincount(y[y >= 0]).max() == 1 and (y < 0).any()
    if not (len(test) or has_no_spare_label) or not len(learn) or (has_labels and len(np.unique(y[labeled])) < 2):
        raise ValueError(
            "There are too few independent rows to train on some and test on others: "
            "two classes need at least two different rows each, or two groups outside the test rows."
            + _group_remedy(dataset)
        )

    if n_labeled is not None and has_labels:
        if dataset.targets is not None and n_labeled < _MIN_TARGETS:
            raise ValueError(f"In a regression, --n_labeled must be at least {_MIN_TARGETS}.")
        if n_labeled > len(labeled):
            notes.append(f"--n_labeled is {n_labeled:,}, but there are only {len(labeled):,} training labels.")
        labeled = labeled[_stratified_sample(y[labeled], n_labeled, rng)]
    folds = _validation_folds(labeled, is_scorable, y, units, rng) if validate and has_labels else ()
    if len(dataset.classes):
        notes += _coverage_notes(dataset, labeled, test, strays)
    is_related = len(np.unique(units.unit)) < len(y)
    return Split(learn, labeled, test, folds, held_out, tuple(notes), units.unit if is_related else None, strays)


def _stray_classes(y: np.ndarray) -> np.ndarray:
    """Classes of a few rows beside far larger ones, such as mistyped labels. The two largest are never among them."""
    counts = np.bincount(y[y >= 0])
    if len(counts) < 3:
        return np.zeros(0, int)
    most = min(_STRAY_ROWS, _STRAY_SHARE * np.median(counts[y[y >= 0]]), np.sort(counts)[-2] - 1)
    return np.flatnonzero((counts > 0) & (counts <= most))


def _find_units(dataset: Dataset, rows: np.ndarray, blocks: bool | None, copies: Copies) -> tuple[Units, list[str]]:
    copy, notes = copies.original, list(copies.notes)
    if blocks and dataset.group_is_guess:
        notes.append("The rows are split in blocks, as asked, and not by their ids.")
    elif dataset.groups is not None:
        if blocks:
            raise ValueError("Groups and --split=blocks cannot be combined; pass --group=none to split in blocks.")
        return Units(dataset.groups, dataset.y, copy), notes
    if blocks is None and is_in_time_order(dataset.x, dataset.y, rows):
        notes.append("The rows seem to be in time order, so they are split in blocks; pass --split=rows if not.")
        blocks = True
    return Units.in_time(dataset.y, rows, copy) if blocks else Units(copy, dataset.y, copy), notes


def _given_test_part(
    dataset: Dataset, is_test: np.ndarray, is_scorable: np.ndarray, copy: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The rows to score, the rows not to learn from, and notes.

    A test row that repeats a labelled training row is not scored. If that would leave hardly any, the training row
    gives way instead.
    """
    notes, is_scored = [], is_test & is_scorable
    in_test_group = is_test if dataset.groups is None else np.isin(dataset.groups, dataset.groups[is_test])
    is_new = is_scored & ~np.isin(copy, copy[~in_test_group & (dataset.y >= 0)])
    if is_new.sum() >= min(_MIN_NEW_TEST_ROWS, is_scored.sum() / 2):
        if n_repeats := np.sum(is_scored & ~is_new):
            notes.append(
                f"{n_repeats:,} test rows repeat training rows, so the score is on the other {is_new.sum():,}."
            )
        is_scored = is_new
    is_barred = in_test_group | np.isin(copy, copy[is_scored])
    if is_barred.all():
        raise ValueError(
            "Every training row repeats a test row or shares its group, so no score would be honest. "
            "Pass other test rows, or none." + _group_remedy(dataset)
        )
    if n_barred := np.sum(is_barred & ~is_test):
        notes.append(f"{n_barred:,} rows repeat a test row or share its group, and are not learned from.")
    return np.flatnonzero(is_scored), is_barred, notes


def _stratified_sample(y: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Positions of `size` rows: first two of each class, then the classes in proportion."""
    if size < (n_classes := len(np.unique(y))):
        raise ValueError(f"--n_labeled must be at least the number of classes, {n_classes}.")
    rank, count = ranks_within(y, rng)
    priority = np.where(rank < 2, rank - 2, (rank + 0.5) / count)
    return np.sort(np.argsort(priority, kind="stable")[:size])


def _validation_folds(
    labeled: np.ndarray, is_scorable: np.ndarray, y: np.ndarray, units: Units, rng: np.random.Generator
) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    if len(labeled) > _MAX_LABELS_FOR_THREE_FOLDS:
        masks = [units.hold_out(labeled, min(_VALIDATION_FRACTION, _MAX_VALIDATION_ROWS / len(labeled)), rng)]
    else:
        n_folds = 5 if len(labeled) <= _MAX_LABELS_FOR_FIVE_FOLDS else 3
        n_repeats = _FOLD_REPEATS if len(labeled) <= _MAX_LABELS_FOR_REPEATED_FOLDS else 1
        masks = [mask for _ in range(n_repeats) for mask in units.folds(labeled, n_folds, rng)]
    masks = [mask & is_scorable[labeled] for mask in masks]
    folds = [
        (np.flatnonzero(~units.touching(labeled[mask])[labeled]), np.flatnonzero(mask)[:_MAX_VALIDATION_ROWS])
        for mask in masks
    ]
    usable = tuple((train, val) for train, val in folds if len(val) and len(np.unique(y[labeled[train]])) > 1)
    if not usable and np.bincount(y[labeled]).max() > 1:
        raise ValueError(
            f"{len(labeled):,} training labels are too few to validate on: a class needs two different rows, "
            "or two groups with --group. Label more rows, or raise --n_labeled."
        )
    return usable


def _coverage_notes(dataset: Dataset, labeled: np.ndarray, test: np.ndarray, strays: np.ndarray) -> list[str]:
    trained, tested = dataset.y[labeled], dataset.y[test]
    notes = []
    if not len(test):
        return ["Each class has one label, so none is held out and there is no score. Pass --test to get one."]
    if len(strays):
        notes.append(f"These classes have too few rows and are not scored: {listing(dataset.classes[strays])}.")
    if len(untested := np.setdiff1d(trained, [*np.unique(tested), *strays])):
        notes.append(f"These classes have no test rows and are not scored: {listing(dataset.classes[untested])}.")
    if len(untrained := np.setdiff1d(tested, trained)):
        notes.append(f"These classes have test rows but no training rows: {listing(dataset.classes[untrained])}.")
    counts = np.bincount(trained)
    if counts.max() > 1 and len(lone := np.intersect1d(np.flatnonzero(counts == 1), tested)):
        notes.append(f"These classes have one training row and are not validated: {listing(dataset.classes[lone])}.")
    return notes


def _group_remedy(dataset: Dataset) -> str:
    return "" if dataset.groups is None else " If rows of one group may lie on both sides, pass --group=none."
