"""What the user can ask to be done to the rows of a text file or a sheet: skipping some, and transposing."""

import hashlib
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from jaxufl.data import limits, numbers
from jaxufl.data.formats.header import HEAD_ROWS, Row, count_filled, refuse_skipped_header, row_text
from jaxufl.data.request import Request
from jaxufl.data.table import numbered
from jaxufl.data.text import listing

_SAMPLE_CELLS = 200


def as_text(row: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row]


def find_skipped(rows: Mapping[int, Row], request: Request) -> tuple[dict[int, str], tuple[str, ...]]:
    """The digest of each row to skip, by its number, and notes. `rows` holds the first rows and those asked for."""
    asked = request.options.skip_rows
    if request.skipped is None and (absent := [number for number in asked if number not in rows]):
        raise ValueError(f"--skip_rows names row {absent[0]}, which it does not have")
    digests = {at: hashlib.sha256(row_text(rows[at]).encode()).hexdigest()[:12] for at in asked if at in rows}
    skipped = {at: digest for at, digest in digests.items() if request.skipped is None or digest in request.skipped}
    if not skipped:
        return {}, ()
    if request.is_training and not request.options.transpose and len(skipped) < HEAD_ROWS / 2:
        before = [rows.get(number, []) for number in range(1, HEAD_ROWS + 1)]
        refuse_skipped_header(before, emptied(before, skipped), request)
    which = ", ".join(map(str, list(skipped)[:10])) + (" and more" if len(skipped) > 10 else "")
    return skipped, (f"Skipped by number, row {which}: {listing(row_text(rows[at]) for at in skipped)}.",)


def emptied(rows: Sequence[Sequence[Any]], skipped: Mapping[int, str]) -> Sequence[Sequence[Any]]:
    """The rows with nothing in place of the skipped ones, so that the others keep their numbers."""
    return [[] if number in skipped else row for number, row in enumerate(rows, 1)]


def transposed(rows: Sequence[Sequence[Any]]) -> tuple[list[list[Any]], tuple[str, ...]]:
    """A row for each column that holds a sample, under a header of the features' names; and notes."""
    counts = [count_filled(as_text(row)) for row in rows]
    if not any(counts):
        raise ValueError("it is empty")
    top = next(position for position, count in enumerate(counts) if count > max(counts) / 2)
    grid = [list(row) for row, count in zip(rows[top:], counts[top:], strict=True) if count]
    if len(grid) > 1 and len(grid[0]) == len(grid[-1]) - 1:
        grid[0].insert(0, "")  # R writes no name for the column of row names.
    limits.check_bytes(8 * len(grid) * max(map(len, grid)), "It")
    columns = [list(column) for column in zip_longest(*grid, fillvalue="")]
    columns = [column for column in columns if count_filled(as_text(column))]
    is_sample = [_is_mostly_numbers(as_text(column[1:][-_SAMPLE_CELLS:])) for column in columns]
    if not any(is_sample):
        return columns, ()
    # Beside the samples there may be descriptions and quality flags. Those before them can name the features.
    leading = columns[: is_sample.index(True)]
    names = max(leading, key=lambda column: len(set(column)), default=None)
    others = [column[0] for column, holds in zip(columns, is_sample, strict=True) if not holds and column is not names]
    samples = [column for column, holds in zip(columns, is_sample, strict=True) if holds]
    notes = (f"Skipped columns of text among the samples: {listing(others)}.",) if others else ()
    # Several rows may measure one gene.
    return [numbered(as_text(names)), *samples] if names else samples, notes


def _is_mostly_numbers(cells: Row) -> bool:
    cells = [cell for cell in cells if not numbers.is_blank(cell)]
    return sum(map(numbers.is_number, cells)) >= len(cells) / 2
