"""Samples from wherever the user has them: a name, a path or memory.

Files and DataFrames go through `stages`, which is imported on first use, since pandas and Pillow are slow to import.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxufl.data import named
from jaxufl.data.coded import Coded
from jaxufl.data.encoding import signals
from jaxufl.data.layout import is_made_up
from jaxufl.data.numbers import as_numbers
from jaxufl.data.options import NO_GROUP, NO_LABEL
from jaxufl.data.request import Request
from jaxufl.data.roles import leaks
from jaxufl.data.samples import Samples
from jaxufl.data.text import expanded, fold, tidy


def read(source: str | Path, request: Request) -> Samples:
    """Read a named data set, a file or a folder. A folder called `mnist` is given as `./mnist`."""
    if source in named.NAMES:
        request.refuse_options(f"the data set {source}")
        side = request.options.image_size if request.is_training else _side(request)
        return named.read(str(source), side).described(task="classification")
    path = expanded(source)
    if source == "" or not path.exists():
        raise FileNotFoundError(f"'{source}' is not a file, a folder or one of {', '.join(named.NAMES)}.")
    from jaxufl.data import stages

    samples = _by_column(stages.from_path(path, request), request)
    return samples.described(paths=(path, *samples.origin.paths))


def from_memory(values: Any, request: Request, y: Any = None) -> Samples:
    """Take a DataFrame, one of its rows, a table of numbers or an array of images, and its labels if it has any."""
    request.refuse_options("data in memory", obeyed=("transpose",))
    labels = None if y is None else Coded.of(y)
    if _is_ragged(values):
        return Samples(signals.padded(list(map(as_numbers, values))), labels).described(input="signal")
    if _is_named_row(values, request):
        values = values.to_frame().T.infer_objects()
    elif request.options.transpose:
        values = _transposed(values, request)
    if hasattr(values, "columns") or _needs_columns(values, request):
        return _from_frame(values, request, labels, y.columns[0] if hasattr(y, "columns") else getattr(y, "name", None))
    if request.is_training and not all(map(is_made_up, request.options.ignore_columns)):
        raise ValueError("An array has no named columns: --ignore_columns takes column1, column2 and so on.")
    x = as_numbers(values)
    return _by_column(Samples(x[None] if _is_one_row(x, request) else x, labels), request)


def _from_frame(values: Any, request: Request, labels: Coded | None, name: object = None) -> Samples:
    from jaxufl.data import stages

    return stages.from_frame(values, request, labels, None if name is None else tidy(name))


def _by_column(samples: Samples, request: Request) -> Samples:
    """Give an array's columns roles, like a table's, if some are not plain features. Most arrays stay as they are."""
    x, options = samples.x, request.options
    if samples.layout or x.ndim != 2 or options.image_shape:
        return samples
    ignored = tuple(filter(is_made_up, options.ignore_columns))
    is_asked = bool(options.categorical or ignored)
    if not (is_asked or leaks.may_leak(x, samples.labels) if request.is_training else _needs_columns(x, request)):
        return samples
    unnamed = replace(options, label=NO_LABEL, group=NO_GROUP, ignore_columns=ignored)
    table = _from_frame(x, replace(request, options=unnamed), samples.labels)
    if table.x.shape == x.shape and not (is_asked or request.layout):
        return samples
    left_out = {**table.origin.left_out, **samples.origin.left_out}
    return replace(samples, x=table.x, layout=table.layout, ids=table.ids).described(left_out=left_out)


def _transposed(values: Any, request: Request) -> Any:
    """Samples in columns as samples in rows. Later input that already has its features in columns stays so."""
    if not hasattr(values, "columns"):
        x = values if hasattr(values, "shape") else np.asarray(values)
        is_ready = x.ndim != 2 or x.shape[0] != request.n_values == x.shape[1]
        return values if is_ready else x.T
    if request.layout and request.layout.has_names and _has_first_feature(values.columns, request):
        return values
    has_names = not values.empty and values.index.dtype.kind != "O" and values.dtypes.iloc[0].kind == "O"
    return (values.set_index(values.columns[0]) if has_names else values).T.infer_objects()


def _is_ragged(values: Any) -> bool:
    """Whether this is a list of series that differ in length."""
    are_arrays = isinstance(values, list) and all(
        isinstance(each, np.ndarray) and each.ndim in (1, 2) for each in values
    )
    return are_arrays and len({each.shape[:-1] for each in values}) == 1 < len({each.shape for each in values})


def _is_named_row(values: Any, request: Request) -> bool:
    """Whether this is one row of a DataFrame, such as `frame.iloc[0]`, whose index holds the columns' names."""
    if not (request.layout and request.layout.has_names and hasattr(values, "to_frame")):
        return False
    names = getattr(values, "index", None)
    return names is not None and (all(isinstance(name, str) for name in names) or _has_first_feature(names, request))


def _has_first_feature(names: Any, request: Request) -> bool:
    return request.layout is not None and fold(request.layout.features[0].name) in map(fold, names)


def _side(request: Request) -> int | None:
    return max(request.shape[:2]) if request.shape and len(request.shape) == 3 else None


def _needs_columns(values: Any, request: Request) -> bool:
    """Whether rows without names have categories to encode or other columns to drop."""
    if request.layout is None or (cells := np.asarray(values)).ndim != 2:
        return False
    if cells.shape[1] == request.n_values and cells.dtype.kind in "biuf":
        return False
    return bool(request.layout.categorical) or cells.shape[1] == len(request.layout.header)


def _is_one_row(x: np.ndarray, request: Request) -> bool:
    shapes = [shape for shape in (request.shape, request.source_shape) if shape]
    if not shapes or x.shape[1:] == (request.n_values,):
        return False
    if len(shapes[0]) == 2:  # A signal comes as (length,) or (channels, length).
        return x.ndim == 1 or (x.ndim == 2 and len(x) == shapes[0][1] > 1)
    return any(x.shape in (shape, shape[:2], (math.prod(shape),)) for shape in shapes)
