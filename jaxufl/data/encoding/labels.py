"""Deciding which label values are classes, and of what type."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from jaxufl.data import limits
from jaxufl.data.coded import Coded
from jaxufl.data.encoding import quantities
from jaxufl.data.numbers import is_number
from jaxufl.data.options import TRANSPOSE_HINT, ReadOptions
from jaxufl.data.text import MISSING_MARKS, alike, flag, fold, listing, spelling, tidy

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")
_MOST_LONE = 100
_UNLABELED_MARKS = MISSING_MARKS | {"unlabeled", "unlabelled"}


def without_marks(labels: Coded, options: ReadOptions) -> tuple[Coded, tuple[str, ...], list[str]]:
    """The labels without the values that mean "no label", those values, and notes that say so."""
    counts = dict(zip(map(spelling, labels.values), labels.counts(), strict=True))
    declared = [name for name in map(spelling, options.missing_values) if name in counts]
    undecided = sorted(counts.keys() - {*declared, *map(spelling, options.classes)})
    guessed = [name for name in undecided if fold(name) in _UNLABELED_MARKS]
    others = counts.keys() - {"-1", *declared, *guessed}
    doubtful = [name for name in guessed if _is_spelled_like_a_class(name, others)]
    notes = []
    # -1 is a class beside just one other, on a scale such as -2..2, and as a fair part of -1, 0, 1.
    if "-1" in undecided and len(others) > 1 and not any(name.startswith("-") for name in others):
        is_most = counts["-1"] > sum(counts[name] for name in others)
        if others == {"0", "1"} and not is_most:
            notes.append("The label -1 is a class; pass --missing_values=-1 if it means unlabelled.")
        else:
            guessed.append("-1")
            if not is_most and all(map(is_number, others)):
                doubtful.append("-1")
    if doubtful and not options.classes:
        raise ValueError(
            f"The label {listing(doubtful)}, beside {listing(sorted(others))}, could be a class or mean 'no label'. "
            f"If it is a class, pass {flag('classes', sorted({*doubtful, *others}))}; "
            f"if not, pass {flag('missing_values', doubtful)}."
        )
    if guessed:
        notes.append(
            f"{sum(counts[name] for name in guessed):,} rows labelled {listing(guessed)} are taken as "
            "unlabelled; if that is a class, list all the classes in --classes."
        )
    marks = (*declared, *guessed)
    return labels.mapped(lambda value: None if spelling(value) in marks else value), marks, notes


def as_classes(labels: Coded | None, options: ReadOptions) -> Coded | None:
    """For judging other columns by: the labels without their marks, or None if they are a quantity."""
    return None if labels is None or quantities.is_quantity(labels, options) else without_marks(labels, options)[0]


def _is_spelled_like_a_class(mark: str, classes: Collection[str]) -> bool:
    """NA among EU and AS may be North America, and Na among K and Ca sodium. Among cat and dog it is a gap."""
    words = [name for name in classes if name[0].isalpha() and name not in ("True", "False")]
    if mark == "NA":
        return any(name.isupper() for name in words)
    if mark == "na":
        return any(len(name) <= 2 for name in words)
    return mark in ("Na", "Nan", "Null") and bool(words)


def find_unwanted(labels: Coded, wanted: Sequence[str]) -> tuple[str, ...]:
    """The label values outside `--classes`."""
    present, wanted = [spelling(value) for value in labels.values], [spelling(name) for name in wanted]
    if absent := [name for name in wanted if name not in present]:
        raise ValueError(f"--classes names {listing(absent)}, but the labels are {listing(present, 20) or 'none'}.")
    return tuple(name for name in present if wanted and name not in wanted)


def encode(labels: Coded, *, parse_text: bool) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's index into them or -1.

    `parse_text` is for files, in which a number cannot be told from its digits.
    """
    values = _typed(labels.values) if parse_text or not labels.values else np.array(labels.values)
    classes, recode = np.unique(values, return_inverse=True)
    return classes, np.append(recode, -1).astype(np.int64)[labels.codes]


def check_classes(labels: Coded, column: str | None, options: ReadOptions) -> list[str]:
    """Refuse labels that no classifier could learn, and note those that look mistyped."""
    subject = f"The label column '{column}'" if column else "The label array"
    remedy = "Name the classes' column with --label, or pass --label=none; for a quantity, pass --task=regression."
    counts = labels.counts()
    if len(counts) == 1:
        raise ValueError(f"{subject} holds only one class, {listing(labels.values)}. {remedy}")
    hint = f" {TRANSPOSE_HINT}" if column and not options.transpose else ""
    is_mostly_unlabeled = counts.sum() < len(labels.codes) / 2  # Then one label a class is a start.
    if np.sum(counts == 1) > max(counts.sum() / 2, 5) and not (is_mostly_unlabeled and len(counts) <= _MOST_LONE):
        raise ValueError(
            f"{subject} has {len(counts):,} different values in {counts.sum():,} rows, "
            f"so it does not hold classes. {remedy}{hint}"
        )
    if len(counts) > limits.MAX_CLASSES:
        raise ValueError(f"{subject} has {len(counts):,} classes; the limit is {limits.MAX_CLASSES:,}. {remedy}")
    if similar := alike(labels.values):
        return [
            f"The labels {listing(similar)} differ only in letter case or the like, and count as different classes."
        ]
    return []


def match(labels: Coded, classes: Sequence[Any], unscored: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """New rows' labels in the type of `classes`, and which rows have one.

    A row without a label holds an arbitrary value.
    """
    known = {spelling(value): value for value in classes}

    def as_class(value: Any) -> Any:
        name = spelling(value)
        is_blank = name in unscored or fold(name) in _UNLABELED_MARKS
        return known.get(name, None if is_blank else _typed([value]).item())

    labels = labels.mapped(as_class)
    values = [*labels.values, *classes[:1]] or [""]
    if classes and isinstance(classes[0], str):
        values = [str(value) for value in values]
    is_mixed = len({isinstance(value, str) for value in values}) > 1
    return np.array(values, dtype=object if is_mixed else None)[labels.codes], labels.codes >= 0


def _typed(values: Sequence[Any]) -> np.ndarray:
    """Numbers where writing them again gives the user's text back, so that "007" stays text."""
    if values and not any(isinstance(value, str) for value in values):
        return np.array(values)
    if all(_INTEGER.fullmatch(spelling(value)) for value in values):
        return np.array([int(spelling(value)) for value in values], dtype=np.int64)
    texts = [tidy(value) for value in values]
    if all(_DECIMAL.fullmatch(text) and repr(float(text)) == text for text in texts):
        return np.array(texts, dtype=np.float64)
    return np.array(texts)
