"""Files that hold a table: delimited text, Excel workbooks and Parquet."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from jaxufl.data import limits, numbers, tables
from jaxufl.data.errors import import_extra, reading
from jaxufl.data.formats import manifests
from jaxufl.data.formats.delimited import read_delimited
from jaxufl.data.formats.header import HEAD_ROWS, find_start
from jaxufl.data.layout import made_up_name
from jaxufl.data.request import Request
from jaxufl.data.samples import Samples
from jaxufl.data.tables.table import Table, column_names
from jaxufl.data.text import find_name, fold, listing

_TOTAL = re.compile(r"(grand )?(totals?|sum):?")


def read_table_file(path: Path, request: Request) -> Samples:
    """The rows of a table, or the images that it lists."""
    with reading(path):
        table = _READERS.get(path.suffix.lower(), read_delimited)(path, request)
    table = _without_total(_without_blanks(table, request), request)
    if column := manifests.find_path_column(table, path.parent, request):
        return manifests.read_manifest(table, column, path.parent, request)
    samples = tables.to_samples(table, request)
    return _without_remarks(samples, table) if request.is_training else samples


def _read_workbook(path: Path, request: Request) -> Table:
    import_extra("openpyxl")
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()), "It")
    with pd.ExcelFile(path, engine="openpyxl") as workbook:
        visible = [sheet.title for sheet in workbook.book.worksheets if sheet.sheet_state == "visible"]
        sheets = pd.read_excel(workbook, visible, header=None, dtype=object, keep_default_na=False, na_values=[""])
    name = max(sheets, key=lambda name: sheets[name].size)
    cells = sheets[name]
    head = cells.head(HEAD_ROWS).map(lambda cell: "" if pd.isna(cell) else str(cell)).to_numpy().tolist()
    start = find_start(head, request)
    names = column_names([""] * cells.shape[1] if start.header is None else head[start.header])
    frame = cells.set_axis(names, axis=1).set_axis(cells.index + 1).iloc[start.data :].infer_objects()
    notes = (f"Read the workbook's largest sheet, '{name}'.",) if len(sheets) > 1 else ()
    decimal = numbers.decimal_mark(cell for cell in frame.head(20).to_numpy().flat if isinstance(cell, str))
    return Table(frame, start.header is not None, decimal, notes + start.notes)


def _read_parquet(path: Path, request: Request) -> Table:
    metadata = import_extra("pyarrow.parquet").read_metadata(path)
    limits.check_bytes(8 * metadata.num_rows * metadata.num_columns, "It")
    frame = pd.read_parquet(path)
    return Table.of(frame.reset_index(drop=frame.index.name is None))


def _without_blanks(table: Table, request: Request) -> Table:
    """Drop the empty rows and the empty unnamed columns that spreadsheets leave around a table."""
    is_filled = table.frame.notna()
    is_unnamed = [name == made_up_name(position) for position, name in enumerate(table.names)]
    is_padding = ~is_filled.any() & np.array(is_unnamed, bool)
    if not table.has_names:  # There, columns are matched by position, so only those at the end can go.
        is_padding = is_padding[::-1].cummin()[::-1]
    return replace(table, frame=table.frame.loc[is_filled.any(axis=1) | request.keeps_rows, ~is_padding])


def _without_total(table: Table, request: Request) -> Table:
    """Drop a last row that calls itself a total."""
    last = table.frame.iloc[-1].dropna() if len(table.frame) > 2 else {}
    for name, cell in last.items():
        if request.keeps_rows and not (request.layout and find_name(name, request.layout.feature_names)):
            continue
        if _TOTAL.fullmatch(fold(cell)) and (table.frame[name] == cell).sum() == 1:
            return replace(table, frame=table.frame.iloc[:-1], notes=(*table.notes, f"Skipped the last row, '{cell}'."))
    return table


def _without_remarks(samples: Samples, table: Table) -> Samples:
    """Drop rows with neither a feature nor a label, such as a footnote in the id column."""
    is_remark = np.isnan(samples.x).all(axis=1) & (samples.labels is None or samples.labels.codes < 0)
    if not is_remark.any():
        return samples
    note = f"Skipped rows with no features and no label: {listing(table.frame.index[is_remark])}."
    return replace(samples.take(~is_remark), notes=(*samples.notes, note))


_READERS = {".xlsx": _read_workbook, ".xlsm": _read_workbook, ".parquet": _read_parquet, ".pq": _read_parquet}
