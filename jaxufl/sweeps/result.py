"""What a sweep returns, and the page drawn from a run's folder."""

import base64
import dataclasses
import html
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxufl.data.text import expanded
from jaxufl.data.writing import inert
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.report import EXPORTS
from jaxufl.report.sentences import answer, is_raw
from jaxufl.storage.folder import ROWS, VIEWS, reading_run_file
from jaxufl.storage.models import load
from jaxufl.storage.runs import read_state, read_summary
from jaxufl.sweeps.summary import summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, repr=False)
class SweepResult:
    """The curve and the chosen model.

    Attributes:
        table: a row for each method, K and repeat, as in results.csv.
        summary: the choice and everything behind it, as in summary.json.
        best: the chosen pipeline, from raw input to label.
        rows: an answer for each row of the input, as in rows.csv. Runs of version 0.1.0 have none.
    """

    table: pd.DataFrame
    summary: dict[str, Any]
    best: Pipeline
    rows: pd.DataFrame | None = None

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draws the test score against K or, with no labels, how good the neighbours are, and returns the figure.

        Where no learned method got past its heat, it draws the heats.

        Args:
            ax: Matplotlib axes to draw on; by default those of a new figure.
        """
        from jaxufl.report.plots import heat_curves, result_curves  # Matplotlib takes half a second to import.

        if self.summary.get("heats") and all(map(is_raw, self.table["method"])):
            return heat_curves(self.summary, ax)
        return result_curves(self.table, self.summary, ax)

    def __repr__(self) -> str:
        return "\n".join([*self.summary["data"]["description"], *answer(self.summary), *self.summary["notes"]])

    def _repr_html_(self) -> str:
        from jaxufl.report import figures, tables

        image = base64.b64encode(figures.to_png(self.plot())).decode()
        text = "".join(f"<p>{html.escape(line)}</p>" for line in repr(self).splitlines())
        table = tables.readable(self.table, self.summary).to_html(index=False)
        return f'{text}<img alt="The score against K" src="data:image/png;base64,{image}">{table}'


def load_result(folder: str | os.PathLike) -> SweepResult:
    """Reads a finished run as the result that its sweep returned.

    Args:
        folder: the run's folder, as given to `out`.
    """
    out = expanded(folder)
    state, summary = read_state(out), read_summary(out)
    if summary is None:
        raise ValueError(f"The run in {out} is unfinished. Run its sweep again to finish it.")
    model = load(out)
    return SweepResult(state.table, summary, model, _read_rows(out / ROWS, model) if (out / ROWS).exists() else None)


def _read_rows(path: Path, model: Pipeline) -> pd.DataFrame:
    """Labels come back as the model's own values, which the file can only spell."""
    with reading_run_file(path):
        types = dict.fromkeys(["id", "label", "prediction"], str) | dict.fromkeys(["label_next", "cluster"], "Int64")
        rows = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    known = {str(inert(value)): value for value in model.classes.tolist()}
    labels = {name: rows[name].map(known or float, "ignore") for name in ("label", "prediction")}
    return rows.assign(
        **{name: each.convert_dtypes() if known else each.astype(float) for name, each in labels.items()}
    )


def draw_report(out: Path) -> Path:
    """Writes report.html and its figures from whatever the folder holds, finished or not."""
    from jaxufl.report.page import write_report

    return write_report(out, *_contents(out))


def export_report(out: Path, formats: Sequence[str]) -> list[Path]:
    from jaxufl.report.page import export

    return export(out / EXPORTS, *_contents(out), formats)


def _contents(out: Path) -> tuple[pd.DataFrame, dict[str, Any], dict[str, np.ndarray]]:
    state, views = read_state(out), {}
    if not state.context:
        raise ValueError(f"{out} holds a study, whose script draws its own figures.")
    summary = read_summary(out)
    if summary is not None and (out / VIEWS).exists():
        with reading_run_file(out / VIEWS), np.load(out / VIEWS) as archive:
            views = dict(archive)
    return state.table, summary or summarise(state, complete=False), views
