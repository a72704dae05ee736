"""Telling which of a file's named arrays are the data, the labels and the groups."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from jaxufl.data.coded import Coded
from jaxufl.data.layout import is_made_up
from jaxufl.data.numbers import as_numbers
from jaxufl.data.options import LABEL_NAMES, NO_GROUP, NO_LABEL
from jaxufl.data.request import Request
from jaxufl.data.samples import Origin, Samples, with_test_part
from jaxufl.data.text import find_name, fold, require_name

Variables = Mapping[str, np.ndarray]

_DATA_NAMES = ("x", "fea", "data", "features", "images")
_LABEL_NAMES = (*LABEL_NAMES, "gnd", "targets")


def to_samples(variables: Variables, request: Request, *, is_matlab: bool) -> Samples:
    """The samples in a file. A matrix with "test" in its name, beside another, is the test part."""
    options = request.options
    if request.is_training:
        for name in options.ignore_columns:
            if not is_made_up(name):
                require_name(name, variables, "--ignore_columns")
    variables = {name: array for name, array in variables.items() if not find_name(name, options.ignore_columns)}
    test = {name: array for name, array in variables.items() if "test" in fold(name)}
    train = {name: array for name, array in variables.items() if name not in test}

    if all(any(map(_is_matrix, part.values())) for part in (train, test)):
        first, used = _pick(train, request, is_matlab)
        later = Request(replace(options, label=None), shape=first.x.shape[1:])
        second, used_for_test = _pick(test, later, is_matlab)
        samples, used = with_test_part(first, second), used + used_for_test
    else:
        samples, used = _pick(variables, request, is_matlab)
    unused = [name for name in variables if name not in used]
    samples = samples.described(left_out={"unused variables": unused})
    return replace(samples, column_major=is_matlab and samples.x.ndim == 2)


def _pick(variables: Variables, request: Request, is_matlab: bool) -> tuple[Samples, list[str]]:
    def given(name: str | None, flag: str) -> str | None:
        if name in (None, NO_LABEL):
            return None
        return require_name(name, variables, flag) if request.is_training else find_name(name, variables)

    group = given(request.options.named_group, "--group") or find_name("groups", variables)
    label = given(request.options.label, "--label") or _usual(_LABEL_NAMES, variables)
    rest = {name: array for name, array in variables.items() if name not in (label, group)}
    matrices = [name for name, array in rest.items() if _is_matrix(array) and not _is_one_hot(array)]
    data = _usual(_DATA_NAMES, rest) or _only(matrices or list(rest), "the data", variables)
    x = as_numbers(rest.pop(data))

    if request.options.label == NO_LABEL:
        label = None
    elif label is None:
        counts = {x.shape[0], x.shape[-1]} if is_matlab else {len(x)}
        fitting = [name for name, array in rest.items() if _could_label(array, counts)]
        label = _only(fitting, "the labels", variables) if fitting else None
    labels = None if label is None else _as_labels(variables[label], x.shape, is_matlab)
    group = None if request.options.group == NO_GROUP else group
    groups = None if group is None else Coded.of(variables[group].ravel())

    notes: tuple[str, ...] = ()
    if is_matlab:
        x = np.moveaxis(x, _sample_axis(x.shape, labels, request, variables), 0)
        if labels is None and request.is_training:
            notes = (f"'{data}' is read as {len(x):,} samples of {x[0].size:,} values; no labels confirm that.",)
    origin = Origin(f"the variable '{data}'", label=label and f"the variable '{label}'", group=group)
    return Samples(x, labels, groups, notes=notes, origin=origin), [name for name in (data, label, group) if name]


def _usual(names: Sequence[str], variables: Variables) -> str | None:
    """The variable with the first of these names, such as `y`, `y_train` or `testY` for "y"."""
    stems = {fold(name).replace("train", "").replace("test", "").strip("_"): name for name in variables}
    return next((stems[name] for name in names if name in stems), None)


def _only(candidates: Sequence[str], role: str, variables: Variables) -> str:
    if len(candidates) != 1:
        raise ValueError(
            f"Cannot tell which variable holds {role}: the file has {_describe(variables)}. "
            "Call them X and y, or pass --label and --ignore_columns."
        )
    return candidates[0]


def _describe(variables: Variables) -> str:
    return ", ".join(f"{name} {array.shape}" for name, array in variables.items()) or "no arrays"


def _is_matrix(array: np.ndarray) -> bool:
    return array.dtype.kind in "biuf" and array.squeeze().ndim > 1


def _is_one_hot(array: np.ndarray) -> bool:
    if array.ndim != 2 or not _is_matrix(array) or array.max(initial=0) != 1:
        return False
    return any(np.all(array.sum(axis) == 1) for axis in (0, 1)) and bool(np.isin(array, (0, 1)).all())


def _could_label(array: np.ndarray, counts: set[int]) -> bool:
    if array.squeeze().ndim == 1:
        return array.size in counts and len(Coded.of(array.ravel()).values) < array.size
    return _is_one_hot(array) and bool(counts & set(array.shape))


def _as_labels(array: np.ndarray, data_shape: tuple[int, ...], is_matlab: bool) -> Coded:
    """One-hot labels are numbered as their language numbers columns."""
    if _is_one_hot(array):
        by_row = np.all(array.sum(axis=1) == 1) and len(array) in data_shape
        return Coded.of(array.argmax(axis=1 if by_row else 0) + is_matlab)
    labels = Coded.of(np.atleast_1d(array.squeeze()))
    if is_matlab:  # There, whole numbers are doubles too.
        return labels.mapped(lambda value: int(value) if isinstance(value, float) and value.is_integer() else value)
    return labels


def _sample_axis(shape: tuple[int, ...], labels: Coded | None, request: Request, variables: Variables) -> int:
    """MATLAB users put samples along the first axis or the last."""
    if labels is None:
        n_values = request.n_values
        is_first = math.prod(shape[1:]) == n_values or (len(shape) == 2 and shape[0] != n_values)
        return 0 if is_first else -1
    axes = [axis for axis in (0, -1) if shape[axis] == len(labels.codes)]
    if len(axes) != 1:
        raise ValueError(
            f"Cannot tell along which axis the {len(labels.codes):,} labelled samples lie: the file has "
            f"{_describe(variables)}. Check --label, or save an .npz with a sample in each row."
        )
    return axes[0]
