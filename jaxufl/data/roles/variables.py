"""Telling which of a file's named arrays are the data, the labels and the groups."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxufl.data.coded import Coded
from jaxufl.data.layout import is_made_up
from jaxufl.data.numbers import as_numbers
from jaxufl.data.options import LABEL_NAMES, NO_GROUP, NO_LABEL
from jaxufl.data.request import Request
from jaxufl.data.samples import Origin, Samples, Variables, with_test_part
from jaxufl.data.text import find_name, fold, require_name

Arrays = Mapping[str, Any]

_SMALL_CELLS = 10**7
_DATA_NAMES = ("x", "fea", "data", "features", "images")
_LABEL_NAMES = (*LABEL_NAMES, "gnd", "targets")


def to_samples(content: Variables, request: Request) -> Samples:
    """The samples in a file. A matrix with "test" in its name, beside another, is the test part."""
    options, is_matlab = request.options, content.is_matlab
    # A large sparse matrix is made dense only if it turns out to be the data.
    variables = {
        name: as_numbers(array) if _is_small_sparse(array) else array for name, array in content.arrays.items()
    }
    if not content.is_named:
        return Samples(_dense(variables["X"], request))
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


def _pick(variables: Arrays, request: Request, is_matlab: bool) -> tuple[Samples, list[str]]:
    def given(name: str | None, flag: str) -> str | None:
        if name in (None, NO_LABEL):
            return None
        fields = [each for each in variables if fold(each).endswith(f".{fold(name)}")]
        if len(fields) == 1 and not find_name(name, variables):
            return fields[0]
        return require_name(name, variables, flag) if request.is_training else find_name(name, variables)

    group = given(request.options.named_group, "--group") or _usual(["groups"], variables)
    label = given(request.options.label, "--label") or _usual(_LABEL_NAMES, variables)
    rest = {name: array for name, array in variables.items() if name not in (label, group)}
    matrices = [name for name, array in rest.items() if _is_matrix(array) and not _is_one_hot(array)]
    data = _usual(_DATA_NAMES, rest) or _only(matrices or list(rest), "the data", variables)
    x = _dense(rest.pop(data), request)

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
        x = x if request.options.transpose else np.moveaxis(x, _sample_axis(x.shape, labels, request, variables), 0)
        if labels is None and request.is_training:
            notes = (f"'{data}' is read as {len(x):,} samples of {x[0].size:,} values; no labels confirm that.",)
    origin = Origin(label=label and f"the variable '{label}'", group=group)
    return Samples(x, labels, groups, notes=notes, origin=origin), [name for name in (data, label, group) if name]


def _dense(array: Any, request: Request) -> np.ndarray:
    x = as_numbers(array)
    return np.moveaxis(x, -1, 0) if request.options.transpose and x.ndim > 1 else x


def _is_small_sparse(array: Any) -> bool:
    return hasattr(array, "toarray") and math.prod(array.shape) <= _SMALL_CELLS


def _usual(names: Sequence[str], variables: Arrays) -> str | None:
    """The variable with the first of these names, such as `y`, `y_train` or `testY` for "y"."""
    fields_first = sorted(variables, key=lambda name: "." not in name)  # A plain variable wins over a struct's field.
    stems = {re.sub("train|test", "", fold(name).rpartition(".")[2]).strip("_"): name for name in fields_first}
    return next((stems[name] for name in names if name in stems), None)


def _only(candidates: Sequence[str], role: str, variables: Arrays) -> str:
    if len(candidates) != 1:
        raise ValueError(
            f"Cannot tell which variable holds {role}: the file has {_describe(variables)}. "
            "Call them X and y, or pass --label and --ignore_columns."
        )
    return candidates[0]


def _describe(variables: Arrays) -> str:
    return ", ".join(f"{name} {array.shape}" for name, array in variables.items()) or "no arrays"


def _is_matrix(array: np.ndarray) -> bool:
    return array.dtype.kind in "biuf" and sum(side != 1 for side in array.shape) > 1


def _is_one_hot(array: np.ndarray) -> bool:
    if not isinstance(array, np.ndarray) or array.ndim != 2 or not _is_matrix(array) or array.max(initial=0) != 1:
        return False
    return any(np.all(array.sum(axis) == 1) for axis in (0, 1)) and bool(np.isin(array, (0, 1)).all())


def _could_label(array: np.ndarray, counts: set[int]) -> bool:
    if isinstance(array, np.ndarray) and array.squeeze().ndim == 1 and array.dtype.kind != "V":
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


def _sample_axis(shape: tuple[int, ...], labels: Coded | None, request: Request, variables: Arrays) -> int:
    """MATLAB users put samples along the first axis or the last."""
    if labels is None:
        n_values = request.n_values
        is_first = math.prod(shape[1:]) == n_values or (len(shape) == 2 and shape[0] != n_values)
        return 0 if is_first else -1
    axes = [axis for axis in (0, -1) if shape[axis] == len(labels.codes)]
    if len(axes) != 1:
        raise ValueError(
            f"Cannot tell along which axis the {len(labels.codes):,} labelled samples lie: the file has "
            f"{_describe(variables)}. Check --label; pass --transpose if each column is a sample; or save an .npz."
        )
    return axes[0]
