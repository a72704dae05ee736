"""Tables and figures in the formats that papers take."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from jaxufl.data.writing import atomic_path, write_bytes
from jaxufl.report.tables import TEXT_HEADINGS


def write(
    out: Path, tables: Mapping[str, pd.DataFrame], figures: Mapping[str, Figure], formats: Sequence[str]
) -> list[Path]:
    """Writes each table and figure, under its name, in each of the `formats` that suits it."""
    out.mkdir(exist_ok=True)
    paths = []
    for ending in formats:
        as_text = {"md": as_markdown, "tex": as_latex}.get(ending)
        for name in tables if as_text else figures:
            paths.append(path := out / f"{name}.{ending}")
            if as_text:
                write_bytes(as_text(tables[name]).encode(errors="replace"), path)
            else:
                with atomic_path(path) as temporary:
                    figures[name].savefig(temporary, format=ending)
    return paths


def as_markdown(cells: pd.DataFrame) -> str:
    rows = [
        [re.sub(r"([\\|*_<>\[\]`&$])", r"\\\1", " ".join(str(cell).split())) for cell in row] for row in _lines(cells)
    ]
    rows.insert(1, ["---" if str(heading).capitalize() in TEXT_HEADINGS else "---:" for heading in cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(cells: pd.DataFrame) -> str:
    """A `tabular`, which needs the package booktabs."""
    styled = cells.style.hide(axis="index").format(escape="latex", na_rep="").format_index(escape="latex", axis=1)
    columns = "".join("l" if str(heading).capitalize() in TEXT_HEADINGS else "r" for heading in cells)
    return styled.to_latex(column_format=columns, hrules=True).replace("±", r"$\pm$")


def _lines(cells: pd.DataFrame) -> list[list[Any]]:
    return [list(cells), *cells.fillna("").to_numpy().tolist()]
