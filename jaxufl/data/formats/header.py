"""Finding where a table starts among the first rows of a text file or a sheet."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jaxufl.data import numbers
from jaxufl.data.formats import IMAGE_SUFFIXES
from jaxufl.data.options import LABEL_NAMES, NO_LABEL
from jaxufl.data.request import Request
from jaxufl.data.text import fold, listing, tidy

Row = Sequence[str]

HEAD_ROWS = 100
_SAMPLE_CELLS = 2_000
_AXIS_LENGTH = 10


@dataclass(frozen=True)
class Start:
    """Positions among the rows given: of the header, if there is one, and of the first row of data."""

    header: int | None
    data: int
    notes: tuple[str, ...]


def find_start(rows: Sequence[Row], request: Request) -> Start:
    """The table starts at its header, or at its first row of numbers if no row above could be one."""
    filled = {position: count for position, row in enumerate(rows) if (count := sum(map(bool, map(tidy, row))))}
    if not filled:
        raise ValueError("it is empty")
    if (known := _start_as_in_training(rows, request)) is not None:
        return known
    body = [rows[position] for position in list(filled)[len(filled) // 2 :]]
    numeric = _numeric_columns(body)
    typical = sorted(filled.values())[len(filled) // 2]
    widest = max(filled.values())

    def is_data(position: int) -> bool:
        cells = [cell for column, cell in enumerate(rows[position]) if column in numeric]
        has_numbers = any(map(numbers.is_number, cells)) and filled[position] > min(1, typical - 1)
        is_clean = all(numbers.is_number(cell) or _is_missing(cell, request) for cell in cells)
        return has_numbers and is_clean and not _names_columns(rows[position], body, request)

    first_numbers = next(filter(is_data, filled), None)
    above = [position for position in filled if first_numbers is None or position < first_numbers]
    # An unnamed index column leaves the header one cell short of the data.
    full = [position for position in above if filled[position] >= max(typical - 1, min(widest, 2))]
    header = next((position for position in full if filled[position] >= typical), full[-1] if full else None)
    if header is None:
        top, has_header = min(filled) if first_numbers is None else first_numbers, False
    else:
        top = header
        has_header = first_numbers is not None or not _is_text_data(rows[top], rows[top + 1 :], request)

    titles = [" ".join(filter(None, map(tidy, rows[position]))) for position in filled if position < top]
    notes = [f"Skipped above the table: {listing(title[:40] for title in titles)}."] if titles else []
    if not has_header and request.is_training:
        notes.append("The table has no header, so its columns are called column1, column2 and so on.")
    return Start(top if has_header else None, top + has_header, tuple(notes))


def _start_as_in_training(rows: Sequence[Row], request: Request) -> Start | None:
    """A later table starts at the training table's names or, if neither has any, at once, however empty that row is."""
    if layout := request.layout:
        wanted = {fold(column.name) for column in layout.features}
        for position, row in enumerate(rows if layout.has_names else ()):
            if wanted <= set(map(fold, row)):
                return Start(position, position + 1, ())
    first = next(position for position, row in enumerate(rows) if row)
    is_gappy = any(map(numbers.is_blank, rows[first])) and len(rows[first]) > 1
    has_text = any(not numbers.is_number(cell) and not _is_missing(cell, request) for cell in rows[first])
    is_data = request.keeps_rows and is_gappy and not has_text and not _is_axis(rows[first])
    later_text = any(
        not numbers.is_number(cell) and not _is_missing(cell, request)
        for cell in rows[min(first + 1, len(rows) - 1)][:-1]
    )
    return Start(None, first, ()) if is_data and not later_text else None


def sample(rows: Sequence[Row]) -> Sequence[Row]:
    """The last rows: enough to show how numbers are written, and fewer where they are long."""
    return rows[-max(3, _SAMPLE_CELLS // max([1, *map(len, rows)])) :]


def _numeric_columns(rows: Sequence[Row]) -> set[int]:
    leads = [0] * max(map(len, rows))
    for row in sample(rows):
        for column, cell in enumerate(row):
            leads[column] += 1 if numbers.is_number(cell) else 0 if numbers.is_blank(cell) else -1
    return {column for column, lead in enumerate(leads) if lead > 0}


def _is_missing(cell: str, request: Request) -> bool:
    return numbers.is_blank(cell) or tidy(cell) in request.options.missing_values


def _names_columns(row: Row, body: Sequence[Row], request: Request) -> bool:
    """Whether a row of numbers is a header all the same: 0, 1, 2 as pandas writes, or a spectrum's axis."""
    names, layout = set(map(fold, row)), request.layout
    if layout and layout.has_names and all(fold(column.name) in names for column in layout.features):
        return True
    if _known_names(request) & (names - set(map(fold, body[-1]))):
        return True
    return _is_axis(row) and not any(map(_is_axis, body))


def _known_names(request: Request) -> set[str]:
    """Names that mark a header. "y" does not: it is as often a cell that means yes."""
    names = {*LABEL_NAMES, "id", request.options.label, request.options.group} - {"y", NO_LABEL, None}
    return set(map(fold, names))


def _is_axis(row: Row) -> bool:
    cells = [tidy(cell) for cell in row if numbers.is_number(cell)]
    if len(cells) >= 3 and cells == [str(number) for number in range(len(cells))]:
        return True
    values = [numbers.parse(cell.replace(",", "."), ".") or 0 for cell in cells]
    return len(values) >= _AXIS_LENGTH and set(np.sign(np.diff(values))) in ({1}, {-1})


def _is_text_data(row: Row, later: Sequence[Row], request: Request) -> bool:
    """Whether a row of text is data, because it names an image or most of its cells come again below."""
    if any(fold(cell).endswith(IMAGE_SUFFIXES) for cell in row):
        return True
    if request.layout:
        return not request.layout.has_names
    repeats = sum(any(other[column : column + 1] == [cell] for other in later) for column, cell in enumerate(row))
    return repeats > len(row) / 2 and not _known_names(request) & set(map(fold, row))
