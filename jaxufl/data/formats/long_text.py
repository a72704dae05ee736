"""Reading a long text table in pieces, so that its numbers are held only once."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from jaxufl.compute import memory
from jaxufl.compute.executor import shared_executor
from jaxufl.data import limits, numbers

MIN_LINES = 50_000
_PIECE_CELLS, _MIN_PIECE_ROWS = 2**19, 2_000
_SHARED_TEXTS = 2**12
_COMMON_MARKS = ("", "NA", "N/A", "NaN", "nan", "null", "NULL", "None", "?")


def read_columns(
    parse: Callable[..., Any],
    head: Mapping[str, Sequence[str]],
    as_text: Collection[str],
    spare: Sequence[int],
    n_lines: int,
) -> tuple[dict[Any, np.ndarray], np.ndarray]:
    """The columns, and the array in which the numeric ones lie row by row.

    Args:
        parse: Calls `pandas.read_csv` on the rows of data, with these changes to its settings.
        head: Each column's first cells.
        as_text: The columns whose spelling may matter.
        spare: The names of the columns beyond the header's. Only those that hold something are returned.
        n_lines: At least the number of rows.
    """
    numeric = [name for name, cells in head.items() if _holds_measurements(cells, name in as_text)]
    texts: dict[Any, list[np.ndarray]] = {name: [] for name in head if name not in numeric}
    # Encoding writes over this array, so it gets room for the indicators of a few categories too.
    sizes = [len(set(head[name])) for name in texts if len(set(head[name])) < len(head[name]) / 2]
    width = len(numeric) + min(sum(sizes), len(head) // 3)
    limits.check_bytes(8 * n_lines * width, "It")
    room = memory.empty((n_lines, width), np.float64)
    # Whole numbers, such as long ids, are kept exactly, as integers in the same array.
    whole, bits = set(numeric), room.view(np.int64)
    extra: dict[Any, np.ndarray] = {}
    mixed: list[str] = []
    n_rows = 0
    pieces = parse(
        chunksize=max(_MIN_PIECE_ROWS, _PIECE_CELLS // len(head)),
        **_as_text(texts),
        na_values={name: _COMMON_MARKS if name in whole else [""] for name in (*head, *spare)},
    )

    def store(cells: Mapping[Any, np.ndarray], rows: slice) -> None:
        block = np.zeros((len(numeric), rows.stop - rows.start), np.int64)
        for at, name in enumerate(numeric):
            if cells[name].dtype.kind not in "if":
                mixed.append(name)
                continue
            if cells[name].dtype.kind == "f" and name in whole:
                whole.remove(name)
                room[: rows.start, at] = bits[: rows.start, at].copy()
            block[at].view(np.int64 if name in whole else np.float64)[:] = cells[name]
        bits[rows, : len(numeric)] = block.T

    # One piece is stored while the next is parsed. pandas stays on this thread: it swaps the warning filters.
    with shared_executor() as pool:
        storing = pool.submit(lambda: None)
        for piece in pieces:
            cells = {name: series.to_numpy() for name, series in piece.items()}
            extra |= {name: cells[name] for name in spare if not pd.isna(cells[name]).all()}
            for name, parts in texts.items():
                parts.append(cells[name].copy())
            storing.result()
            storing = pool.submit(store, cells, slice(n_rows, n_rows := n_rows + len(piece)))
        storing.result()
    columns: dict[Any, np.ndarray] = {
        name: (bits if name in whole else room)[:n_rows, at] for at, name in enumerate(numeric)
    }
    columns |= {name: np.concatenate(parts) for name, parts in texts.items()}
    if mixed:  # Text came after the first rows, so these columns are read again as text.
        pieces = parse(chunksize=_MIN_PIECE_ROWS * 10, **_as_text(mixed))
        again = pd.concat([piece[list(dict.fromkeys(mixed))].copy() for piece in pieces])
        columns |= {name: series.to_numpy() for name, series in again.items()}
    return columns | extra, room


def _as_text(names: Iterable[str]) -> dict[str, Any]:
    """The settings that keep these columns as text. Given types by column, pandas 2 takes half as long again."""
    if not pd.__version__.startswith("2."):
        return {"dtype": dict.fromkeys(names, object)}
    # The cache makes equal cells share one string.
    return {"dtype": None, "converters": {name: lru_cache(_SHARED_TEXTS)(lambda cell: cell or None) for name in names}}


def _holds_measurements(cells: Sequence[str], may_be_spelled: bool) -> bool:
    """A column of numbers; but where the spelling may matter, only one that is too varied to be classes or codes."""
    filled = [cell.strip() for cell in cells if cell.strip() not in _COMMON_MARKS]
    if not all(cell[-1].isdigit() and numbers.is_number(cell) for cell in filled):
        return False
    return not may_be_spelled or (len(set(filled)) > 0.9 * len(cells) and not any(map(numbers.is_spelled, filled)))
