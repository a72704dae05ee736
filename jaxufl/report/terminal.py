"""A sweep's results for the terminal. Matplotlib is slow to import, and nothing here needs it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from rich import box
from rich.table import Table
from rich.text import Text

from jaxufl.report.sentences import answer, metric_name, rows_in_model
from jaxufl.report.tables import TEXT_HEADINGS, by_labels, readable

__all__ = ["answer", "labels_table", "results_table", "rows_in_model"]


def results_table(table: pd.DataFrame, summary: Mapping[str, Any]) -> Table:
    """A row for each method and K, with the mean and standard deviation over repeats."""
    cells = readable(table, summary)
    scores = list(cells.filter(regex="^(Validation|Test)")) or ["Objective", "Objective kind"]
    cells = cells.filter(["Method", "K", *scores, "Seconds", "Status"])

    return _view(cells, "* chosen" if cells.index.any() else None)


def labels_table(summary: Mapping[str, Any]) -> Table:
    cells = by_labels(summary)
    return _view(cells.set_axis([False] * len(cells)), f"Test {metric_name(summary)}")


def _view(cells: pd.DataFrame, caption: str | None) -> Table:
    view = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True, caption=caption)
    view.add_column(width=1, no_wrap=True)
    for heading in cells:
        if heading in TEXT_HEADINGS:  # Where room is short, words wrap and numbers stay whole.
            view.add_column(heading, overflow="fold")
        else:
            view.add_column(heading, justify="right", no_wrap=True)
    for chosen, *row in cells.itertuples():
        view.add_row("*" if chosen else "", *map(Text, row), style="bold" if chosen else None)
    return view
