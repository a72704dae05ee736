"""Tables whose files declare the names and types of their columns: Parquet and ARFF."""

import html
import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from jaxufl.data import limits
from jaxufl.data.errors import import_extra
from jaxufl.data.formats.files import File, open_bytes, open_text
from jaxufl.data.request import Request
from jaxufl.data.table import Table


def read_parquet(file: File, request: Request) -> Table:
    with open_bytes(file) as stream:
        parquet = import_extra("pyarrow.parquet").ParquetFile(stream)
        limits.check_bytes(8 * parquet.metadata.num_rows * parquet.metadata.num_columns, "It")
        return _with_index(parquet.read(use_pandas_metadata=True).to_pandas(), request)


def read_parquet_folder(folder: Path, files: Sequence[str], request: Request) -> Table:
    """The parts of one table. A folder called `species=oak` gives a column."""
    paths = [(folder / name).as_posix() for name in files]
    parts = import_extra("pyarrow.dataset").dataset(paths, partitioning="hive", partition_base_dir=folder.as_posix())
    limits.check_bytes(8 * parts.count_rows() * len(parts.schema), "It")
    return _with_index(parts.to_table().to_pandas(), request)


def read_arff(file: File, request: Request) -> Table:
    from scipy.io import arff

    with open_text(file, request.options.encoding) as text:  # SciPy takes only ASCII for categories.
        escaped = text.read().replace("&", "&#38;").encode("ascii", "xmlcharrefreplace").decode()
    try:
        rows, attributes = arff.loadarff(io.StringIO(escaped))
    except (NotImplementedError, StopIteration, ValueError) as error:
        cause = str(error) or "it has no @data line"
        raise ValueError(f"{cause}. Sparse rows and string attributes are not read; save those as CSV") from error
    frame = pd.DataFrame(rows)
    for name in (name for name in attributes if attributes[name][0] == "nominal"):
        values = {value.encode(): html.unescape(value) for value in attributes[name][1]}
        frame[name] = frame[name].map(values).astype("category")
    table = Table.of(frame.rename(columns=html.unescape))
    return replace(table, usual_label=table.names[-1] if table.names[-1] in table.declared else None)


def with_joined_names(frame: Any, request: Request) -> Any:
    """Join the levels of a frame's column names, unless the model knows them as tuples, as the first release's do."""
    if getattr(getattr(frame, "columns", None), "nlevels", 1) == 1:
        return frame
    if request.layout and request.layout.header[0].startswith("("):
        return frame
    return frame.set_axis([" ".join(map(str, levels)) for levels in frame.columns], axis=1)


def _with_index(frame: pd.DataFrame, request: Request) -> Table:
    """An index with names or several levels is data."""
    if frame.index.nlevels > 1 or frame.index.name is not None:
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
    return Table.of(with_joined_names(frame, request))
