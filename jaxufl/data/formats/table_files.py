"""Files that hold a table: delimited text, Excel workbooks and Parquet."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from jaxufl.data import limits, tables
from jaxufl.data.errors import import_extra, reading
from jaxufl.data.formats import manifests
from jaxufl.data.formats.delimited import read_delimited
from jaxufl.data.formats.header import HEAD_ROWS, find_start
from jaxufl.data.request import Request
from jaxufl.data.samples import Samples
from jaxufl.data.tables.table import Table, column_names, made_up_name


def read_table_file(path: Path, request: Request) -> Samples:
    """The rows of a table, or the images that it lists."""
    with reading(path):
        table = _without_blanks(_READERS.get(path.suffix.lower(), read_delimited)(path, request))
    if column := manifests.find_path_column(table, path.parent, request):
        return manifests.read_manifest(table, column, path.parent, request)
    return tables.to_samples(table, request)


def _read_workbook(path: Path, request: Request) -> Table:
    import_extra("openpyxl")
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()), "It")
    with pd.ExcelFile(path, engine="openpyxl") as workbook:
        visible = [sheet.title for sheet in workbook.book.worksheets if sheet.sheet_state == "visible"]
        sheets = workbook.parse(visible, header=None, dtype=object, keep_default_na=False, na_values=[""])
    name = max(sheets, key=lambda name: sheets[name].size)
    cells = sheets[name]
    head = cells.head(HEAD_ROWS).map(lambda cell: "" if pd.isna(cell) else str(cell)).to_numpy().tolist()
    start = find_start(head, request)
    names = column_names([""] * cells.shape[1] if start.header is None else head[start.header])
    frame = cells.set_axis(names, axis=1).set_axis(cells.index + 1).iloc[start.data :].infer_objects()
    notes = (f"Read the workbook's largest sheet, '{name}'.",) if len(sheets) > 1 else ()
    return Table(frame, start.header is not None, notes=notes + start.notes)


def _read_parquet(path: Path, request: Request) -> Table:
    metadata = import_extra("pyarrow.parquet").read_metadata(path)
    limits.check_bytes(8 * metadata.num_rows * metadata.num_columns, "It")
    frame = pd.read_parquet(path)
    return Table.of(frame.reset_index(drop=frame.index.name is None))


def _without_blanks(table: Table) -> Table:
    """Drop the empty rows and the empty unnamed columns that spreadsheets leave around a table."""
    is_filled = table.frame.notna()
    is_unnamed = [name == made_up_name(position) for position, name in enumerate(table.names)]
    is_padding = ~is_filled.any() & np.array(is_unnamed, bool)
    if not table.has_names:  # There, columns are matched by position, so only those at the end can go.
        is_padding = is_padding[::-1].cummin()[::-1]
    return replace(table, frame=table.frame.loc[is_filled.any(axis=1), ~is_padding])


_READERS = {".xlsx": _read_workbook, ".xlsm": _read_workbook, ".parquet": _read_parquet, ".pq": _read_parquet}
