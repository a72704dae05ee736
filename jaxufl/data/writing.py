"""Files that are whole or absent, and safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds.

    It has the same suffix, since NumPy and Matplotlib go by that.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(content: bytes, path: Path) -> Path:
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
    return path


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a table without its index, with an apostrophe before any text that would run as a formula."""
    safe = frame.rename(columns=inert)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        if changes := {cell: changed for cell in safe[name].unique() if (changed := inert(cell)) is not cell}:
            cells = safe[name].astype(object)
            safe[name] = cells.mask(cells.isin(changes), cells.map(changes))
    with atomic_path(path) as temporary:
        safe.to_csv(temporary, index=False)


def write_rows(header: Sequence[str], rows: Iterable[Sequence[object]], path: Path) -> None:
    """`write_csv` for a short table that is written often, where building a DataFrame would take most of the time."""
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator=os.linesep).writerows(map(inert, row) for row in (header, *rows))


def inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
