"""Excel workbooks. Only filled cells are held, since one stray cell can make a sheet's range enormous."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from jaxufl.data import limits, numbers
from jaxufl.data.errors import import_extra
from jaxufl.data.formats import grids
from jaxufl.data.formats.files import File, check_archive, open_bytes
from jaxufl.data.formats.header import HEAD_ROWS, find_start, sample
from jaxufl.data.request import Request
from jaxufl.data.table import UNSAVED_FORMULA, Table, column_names
from jaxufl.data.text import listing, require_name

# Each filled row's cells by column. Both are counted from 1.
Cells = dict[int, dict[int, Any]]
# The first column, the first row, the last column and the last row.
Range = tuple[int, int, int, int]

_SPECIAL_TAG = re.compile(rb"[<:](f[ >/]|mergeCell )")


def read(file: File, request: Request) -> Table:
    openpyxl = import_extra("openpyxl")
    with open_bytes(file) as stream:
        check_archive(zipfile.ZipFile(stream))
        with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as workbook:
            sheets = {sheet.title: _filled_cells(sheet) for sheet in _candidates(workbook.worksheets, request)}
            title = max(sheets, key=lambda title: sum(map(len, sheets[title].values())))
            cells, merged = sheets[title], []
            for tag, reference in _special_cells(workbook[title]):
                left, top, *_ = area = openpyxl.utils.range_boundaries(reference)
                if tag == "mergeCell":
                    merged.append(area)
                else:
                    cells.setdefault(top, {})[left] = UNSAVED_FORMULA
    if not cells:
        raise ValueError("it is empty")
    letters = openpyxl.utils.get_column_letter
    cells, remarks = _without_remarks(cells)
    notes = [f"Skipped beside the table: {listing(f'{letters(column)}{row}' for row, column in remarks)}."]
    table = _table(cells, merged, request)
    places = {} if request.options.transpose else {name: letters(at) for at, name in enumerate(table.names, 1)}
    return replace(table, letters=places, sheet=title, notes=(*notes * bool(remarks), *table.notes))


def _candidates(sheets: Sequence[Any], request: Request) -> list[Any]:
    """The sheet that the user named, or else the visible ones. A later workbook's only sheet may have any name."""
    titles, wanted = {" ".join(sheet.title.split()): sheet for sheet in sheets}, request.options.sheet
    if wanted is None or (len(sheets) == 1 and not request.is_training):
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    return [titles[require_name(wanted, titles, "--sheet")]]


def _filled_cells(sheet: Any) -> Cells:
    sheet.reset_dimensions()  # Otherwise every row is padded to the widest.
    cells: Cells = {}
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if row and (
            filled := {at: _plain(cell) for at, cell in enumerate(row, 1) if cell is not None and str(cell).strip()}
        ):
            cells[number] = filled
    return cells


def _plain(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _special_cells(sheet: Any) -> Iterator[tuple[str, str]]:
    """The references of merged ranges and of formulas without values, which openpyxl's quick mode does not give."""
    with sheet._get_source() as source:
        content = source.read()
    for _, element in ElementTree.iterparse(io.BytesIO(content)) if _SPECIAL_TAG.search(content) else ():
        space, _, tag = element.tag.rpartition("}")
        if tag == "mergeCell":
            yield tag, element.attrib["ref"]
        elif tag == "c" and element.find(f"{space}}}f") is not None:
            value = element.findtext(f"{space}}}v")
            is_saved = value or (value is not None and element.get("t") == "str")
            if not is_saved and "r" in element.attrib:
                yield tag, element.attrib["r"]
        elif tag == "row":
            element.clear()


def _without_remarks(cells: Cells) -> tuple[Cells, list[tuple[int, int]]]:
    """Drop the nearly empty columns that lie beyond a gap to the right of the table and are not under its header."""
    counts = Counter(column for row in cells.values() for column in row)
    edge, most = counts.most_common(1)[0]
    top = min(number for number, row in cells.items() if edge in row)
    headed = {column for number in range(top, top + 4) for column in cells.get(number, ())}
    for column in sorted(counts):
        is_table = counts[column] > max(1, most / 10) or (counts[column] > 1 and column in headed)
        if column > edge and (column == edge + 1 or is_table or most < 3):
            edge = column
    remarks = [(number, column) for number, row in cells.items() for column in row if column > edge]
    for number, column in remarks:
        del cells[number][column]
    return {number: row for number, row in cells.items() if row}, remarks


def _table(cells: Cells, merged: Sequence[Range], request: Request) -> Table:
    width, height = max(map(max, cells.values())), max(cells)
    limits.check_bytes(8 * width * (height if request.keeps_rows else len(cells)), "It")

    def row_at(number: int) -> list[Any]:
        return list(map(cells.get(number, {}).get, range(1, width + 1)))

    first = min(cells)
    asked = [number for number in request.options.skip_rows if number <= height]
    shown = (*range(1, min(height, HEAD_ROWS) + 1), *asked)
    skipped, notes = grids.find_skipped({at: grids.as_text(row_at(at)) for at in shown}, request)
    _fill(cells, merged, across_from=0 if request.options.transpose else height + 1)
    cells = {number: row for number, row in cells.items() if number not in skipped}
    if request.options.transpose:
        rows, remarks = grids.transposed([row_at(number) for number in sorted(cells)])
        cells = {
            number: {at: cell for at, cell in enumerate(row, 1) if cell != ""} for number, row in enumerate(rows, 1)
        }
        width, height, first, merged, notes = len(rows[0]), len(rows), 1, (), notes + remarks

    offset = max(0, first - HEAD_ROWS // 2)
    head = [
        grids.as_text(row_at(number)) if number in cells else [] for number in range(offset + 1, offset + HEAD_ROWS)
    ]
    start = find_start(head, request)
    names = column_names([""] * width if start.header is None else head[start.header])
    _fill(cells, merged, across_from=offset + start.data + 1)
    is_dropped = {} if request.options.transpose else skipped
    present = range(1, height + 1) if request.keeps_rows else sorted(cells)
    kept = [number for number in present if number > offset + start.data and number not in is_dropped]
    rows = list(map(row_at, kept))
    texts = {name: [row[at] for row in sample(rows) if isinstance(row[at], str)] for at, name in enumerate(names)}
    return replace(
        Table.of(pd.DataFrame(rows, columns=names, dtype=object).infer_objects()),
        rows=np.array(kept),
        has_names=start.header is not None,
        decimal=numbers.table_mark(texts),
        skipped=tuple(skipped.values()),
        notes=notes + start.notes,
    )


def _fill(cells: Cells, merged: Sequence[Range], across_from: int) -> None:
    """Copy each merged range's value to its filled rows. A title or heading, above `across_from`, is not spread out."""
    for left, top, right, bottom in merged:
        if (value := cells.get(top, {}).get(left)) is not None:
            columns = range(left, right + 1) if top >= across_from else [left]
            for number in range(top, bottom + 1) if bottom - top < len(cells) else cells:
                if top <= number <= bottom and number in cells:
                    cells[number] |= dict.fromkeys(columns, value)
