"""Samples from wherever the user has them: a name, a path or memory."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from jaxufl.data import formats, named
from jaxufl.data.numbers import as_numbers
from jaxufl.data.request import Request
from jaxufl.data.samples import Samples


def read(source: str | Path, request: Request) -> Samples:
    """Read a named data set, a file or a folder. A folder called `mnist` is given as `./mnist`."""
    if source in named.NAMES:
        return named.read(str(source), request.options.image_size if request.is_training else _side(request))
    path = Path(source).expanduser()
    if source == "" or not path.exists():
        raise FileNotFoundError(f"'{source}' is not a file, a folder or one of {', '.join(named.NAMES)}.")
    return formats.read(path, request)


def from_memory(values: Any, request: Request) -> Samples:
    """Take a DataFrame, a table of numbers or an array of images."""
    if not hasattr(values, "columns"):
        if _needs_columns(values, request):
            import pandas as pd

            return from_memory(pd.DataFrame(values), request)
        if request.is_training and request.options.ignore_columns:
            raise ValueError("ignore_columns was given, but an array has no named columns.")
        x = as_numbers(values)
        return Samples(x[None] if _is_one_row(x, request) else x)

    from jaxufl.data import tables

    return tables.to_samples(tables.Table.of(values), request)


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
    return any(x.shape in (shape, shape[:2], (math.prod(shape),)) for shape in shapes)
