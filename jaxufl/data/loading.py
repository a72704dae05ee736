"""Putting training, unlabelled and test samples together as one data set."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxufl.compute import blocks
from jaxufl.data import limits, sources
from jaxufl.data.coded import Coded
from jaxufl.data.dataset import Dataset
from jaxufl.data.description import describe
from jaxufl.data.encoding import images, labels, quantities, signals
from jaxufl.data.layout import Column
from jaxufl.data.numbers import with_gaps
from jaxufl.data.options import DEFAULT_OPTIONS, NO_GROUP, NO_LABEL, ReadOptions
from jaxufl.data.ranges import missing_code_notes
from jaxufl.data.recipe import FILE_OPTIONS, Recipe
from jaxufl.data.request import Request
from jaxufl.data.roles import leaks
from jaxufl.data.samples import Samples, joined
from jaxufl.data.text import expanded, flag, listing, spelling

_NO_TEST_LABELS = "The test rows have no labels. Pass them as --unlabeled, or predict them afterwards."


def load(
    data: str | Path,
    test: str | Path | None = None,
    unlabeled: str | Path | Sequence[str | Path] | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Dataset:
    """Read a data set. Each source is one of `NAMES`, a file, or a folder of images.

    Args:
        data: The training rows, and the test rows if the source has its own.
        test: Test rows, in place of any in `data`.
        unlabeled: More rows to learn features from, in one source or several. Their labels are not used.
        options: How to read them.
    """
    train = sources.read(data, Request(options))
    recipe = _recipe_for(train, options)
    request = recipe.request(replace(options, label=recipe.label, group=options.group or train.origin.group))
    test_part = None if test is None else sources.read(test, request).part(test=True)
    more = [unlabeled] if isinstance(unlabeled, str | os.PathLike) else unlabeled or []
    extra = [sources.read(source, request).part(test=False) for source in more]
    return _assemble(expanded(data).name or expanded(data).resolve().name, recipe, options, train, extra, test_part)


def from_arrays(
    X: Any,
    y: Any = None,
    *,
    X_test: Any = None,
    y_test: Any = None,
    X_unlabeled: Any = None,
    groups: Any = None,
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Dataset:
    """Make a data set of DataFrames, tables of numbers (n, d), or images (n, h, w) or (n, h, w, c).

    Args:
        X: The training rows.
        y: Their labels. Without it, a DataFrame's labels are the column that `options.label` names, if it names one.
        X_test: Test rows.
        y_test: Their labels.
        X_unlabeled: More rows to learn features from.
        groups: A value for each row of `X`, in place of any group column.
        options: How to read them.
    """
    if y_test is not None and X_test is None:
        raise ValueError("y_test was given without X_test.")
    group = options.group or (None if groups is None else NO_GROUP)
    train = sources.from_memory(X, Request(replace(options, label=options.label or NO_LABEL, group=group)), y)
    if groups is not None:
        train = replace(train, groups=Coded.of(groups)).described(group=None)
    recipe = _recipe_for(train, options)
    request = recipe.request(options)
    test = None if X_test is None else sources.from_memory(X_test, request, y_test)
    extra = [] if X_unlabeled is None else [sources.from_memory(X_unlabeled, request)]
    return _assemble(None, recipe, options, train, extra, test)


def _recipe_for(train: Samples, options: ReadOptions) -> Recipe:
    x = train.x
    if x.ndim not in (2, 3, 4):
        raise ValueError(
            f"The data must be rows (n, d), signals (n, channels, length) or images (n, h, w[, c]), not {x.shape}."
        )
    if options.named_group and train.groups is None:
        raise ValueError(f"--group names '{options.group}', but this data has no named columns.")
    if options.label not in (None, NO_LABEL) and train.labels is None:
        raise ValueError(f"--label names '{options.label}', but this data has no named columns.")
    recipe = Recipe(
        x.shape[1:],
        train.layout,
        column_major=train.column_major,
        label=options.label or train.origin.unusual_label,
        missing_values=options.missing_values,
        skipped=train.origin.skipped,
        gain=train.origin.gain,
        **{name: getattr(options, name) for name in FILE_OPTIONS},
    )
    kind = options.input or train.origin.input or _guessed_input(train, options)
    if kind != "image" and (train.pictures is not None or (kind == "signal" and x.ndim == 4)):
        raise ValueError(f"These are images, so --input cannot be {kind}.")
    if kind == "table":
        if options.image_size:
            raise ValueError("--image_size needs images; make the rows images with --image_shape.")
        return replace(recipe, shape=(x[0].size,))
    if kind == "signal":
        if train.layout and train.layout.categorical:
            names = train.layout.categorical
            raise ValueError(f"A signal holds only numbers. Pass {flag('ignore_columns', names)}.")
        any_length = signals.has_unequal_lengths(with_gaps(x, options.missing_values))
        return replace(recipe, shape=(x.shape[-1], x[0].size // x.shape[-1]), any_length=any_length)
    if x.ndim == 2 and options.image_shape is None:
        raise ValueError("--input=image needs --image_shape, since the rows are flat.")
    source_shape = images.as_images(x[:1], options.image_shape).shape[1:]
    shape = images.scaled_shape(source_shape, options.image_size)
    limits.check_bytes(len(x) * int(np.prod(shape)), "The images", "Pass a smaller --image_size.")
    return replace(recipe, shape=shape, source_shape=source_shape)


def _assemble(
    name: str | None,
    recipe: Recipe,
    options: ReadOptions,
    train: Samples,
    extra: Sequence[Samples],
    test: Samples | None,
) -> Dataset:
    """One data set of the parts. Data from memory has no `name`."""
    parts = [train.part(test=False) if test else train]
    parts += [replace(part, labels=None) for part in extra]
    if test:
        parts.append(test.as_test())
    rows = joined([replace(part, x=recipe.conform(part)) for part in parts])

    given = rows.labels if rows.labels and options.label != NO_LABEL else Coded.blank(len(rows.x))
    options = replace(options, task=options.task or train.origin.task)
    is_test = np.zeros(len(rows.x), bool) if rows.is_test is None else rows.is_test
    if quantities.is_quantity(given.take(~is_test), options):
        found = _as_quantity(given, is_test, options)
    else:
        found = _as_classes(given, is_test, recipe, options, is_file=name is not None)

    notes = [*rows.notes, *found.notes, *_value_notes(rows.x, recipe)]
    if rows.x.ndim == 2:
        features = recipe.layout.features if recipe.layout else tuple(map(Column, recipe.feature_names))
        leaks.refuse_recodings(
            rows.x, found.y if found.targets is None else found.targets, features, options.keep_columns
        )
    task = None if found.targets is None else "regression"
    dataset = Dataset(
        name=name or "data",
        x=blocks.contiguous(rows.x),
        y=found.y,
        classes=found.classes,
        is_test=rows.is_test,
        groups=None if rows.groups is None else _group_codes(rows.groups),
        ids=rows.ids,
        recipe=replace(recipe, classes=tuple(found.classes.tolist()), unscored=found.unscored, task=task),
        notes=tuple(dict.fromkeys(notes)),
        folds=train.folds,
        sources=tuple(dict.fromkeys(rows.origin.paths)),
        group_is_guess=train.origin.group_is_guess,
        pictures=rows.pictures,
        targets=found.targets,
    )
    dataset = dataset.take(~found.is_unwanted) if found.is_unwanted.any() else dataset
    if dataset.group_is_guess:
        _check_groups_differ(dataset, str(train.origin.group))
    return replace(dataset, description=describe(dataset, replace(train.origin, task=options.task)))


class _Labels(NamedTuple):
    """`Dataset`'s fields of these names, the values that are not scored, and the rows outside `--classes`."""

    y: np.ndarray
    classes: np.ndarray
    is_unwanted: np.ndarray
    targets: np.ndarray | None = None
    unscored: tuple[str, ...] = ()
    notes: Sequence[str] = ()


def _as_classes(given: Coded, is_test: np.ndarray, recipe: Recipe, options: ReadOptions, is_file: bool) -> _Labels:
    given, marks, notes = labels.without_marks(given, options)
    unwanted = labels.find_unwanted(given, options.classes)
    is_unwanted = given.holds(unwanted)
    given = given.mapped(lambda value: None if spelling(value) in unwanted else value)
    notes += labels.check_classes(given, recipe.layout.label if recipe.layout else None, options)
    classes, y = labels.encode(given, parse_text=is_file)
    if is_test.any() and len(classes):
        _check_parts_agree(classes, y[~is_test], y[is_test])
    return _Labels(y, classes, is_unwanted, None, marks + unwanted, notes)


def _as_quantity(given: Coded, is_test: np.ndarray, options: ReadOptions) -> _Labels:
    targets = quantities.to_numbers(given, options)
    quantities.check_targets(targets[~is_test])
    if is_test.any() and np.isnan(targets[is_test]).all():
        raise ValueError(_NO_TEST_LABELS)
    bands = np.where(is_test, np.where(np.isnan(targets), -1, 0), quantities.strata(np.where(is_test, np.nan, targets)))
    return _Labels(bands, np.zeros(0), np.zeros(len(bands), bool), targets)


def _guessed_input(train: Samples, options: ReadOptions) -> str:
    is_plain = train.pictures is None and not (train.layout and train.layout.categorical) and not options.image_size
    if options.image_shape is None and is_plain and signals.are_signals(train.x):
        return "signal"
    return "table" if train.x.ndim == 2 and options.image_shape is None else "image"


def _check_groups_differ(dataset: Dataset, column: str) -> None:
    """Rows of a test group are not learned from, and a guess must not cost the user most of their rows."""
    if dataset.groups is None or dataset.is_test is None:
        return
    is_shared = np.isin(dataset.groups[~dataset.is_test], dataset.groups[dataset.is_test])
    if is_shared.mean() > 0.5:
        raise ValueError(
            f"{is_shared.sum():,} of {len(is_shared):,} training rows share their '{column}' with a test row. "
            f"To score on ids seen in training, pass --group=none; to drop those rows, {flag('group', [column])}."
        )


def _check_parts_agree(classes: np.ndarray, y_train: np.ndarray, y_test: np.ndarray) -> None:
    train, test = (classes[np.unique(y[y >= 0])] for y in (y_train, y_test))
    if not len(test):
        raise ValueError(_NO_TEST_LABELS)
    if not np.isin(test, train).any():
        raise ValueError(f"No test label ({listing(test)}) is among the training labels ({listing(train) or 'none'}).")


def _group_codes(groups: Coded) -> np.ndarray:
    """A row without a group is a group of its own."""
    is_alone = groups.codes < 0
    return np.where(is_alone, len(groups.values) + np.cumsum(is_alone) - 1, groups.codes)


def _value_notes(x: np.ndarray, recipe: Recipe) -> list[str]:
    if x.ndim == 3:
        return ["Signals that end early hold their last value."] if recipe.any_length else []
    if x.ndim > 3:
        is_resized = recipe.shape != recipe.source_shape
        return [f"Images are resized to {x.shape[2]}x{x.shape[1]} pixels."] if is_resized else []
    notes = missing_code_notes(x, recipe.feature_names)
    if x.dtype.kind == "f" and np.isnan(x.min()):
        incomplete = recipe.columns_where(np.isnan(np.einsum("ij->j", x)))
        notes.append(f"Missing cells in {listing(incomplete)} are filled with the training rows' means.")
    return notes
