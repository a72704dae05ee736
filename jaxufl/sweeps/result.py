"""What a sweep returns, and the page drawn from a run's folder."""

import base64
import dataclasses
import html
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxufl.report.sentences import METRIC_NAMES, answer
from jaxufl.sweeps.folder import SUMMARY, VIEWS, reading_run_file
from jaxufl.sweeps.store import read_state
from jaxufl.sweeps.summary import summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from jaxufl.estimators.pipeline import Pipeline


@dataclasses.dataclass(frozen=True, repr=False)
class SweepResult:
    """The curve and the chosen model.

    Attributes:
        table: a row for each method, K and repeat, as in results.csv.
        summary: the choice and everything behind it, as in summary.json.
        best: the chosen pipeline, from raw input to label.
    """

    table: pd.DataFrame
    summary: dict[str, Any]
    best: "Pipeline"

    def plot(self) -> "Figure":
        """The test score against K or, with no labels, each method's own objective."""
        from jaxufl.report import figures, tables  # Matplotlib takes half a second to import.

        table = tables.in_every_repeat(self.table)
        if self.summary["best"]["test_score"] is None:
            return figures.curves(table, y="objective")
        return figures.curves(table, y="test_score", ylabel=f"Test {METRIC_NAMES[self.summary['metric']]}")

    def __repr__(self) -> str:
        return "\n".join([*self.summary["data"]["description"], *answer(self.summary), *self.summary["notes"]])

    def _repr_html_(self) -> str:
        from jaxufl.report import figures, tables

        image = base64.b64encode(figures.to_png(self.plot())).decode()
        text = "".join(f"<p>{html.escape(line)}</p>" for line in repr(self).splitlines())
        table = tables.readable(self.table, self.summary).to_html(index=False)
        return f'{text}<img alt="The score against K" src="data:image/png;base64,{image}">{table}'


def draw_report(out: Path) -> Path:
    """Writes report.html and its figures from whatever the folder holds, finished or not."""
    from jaxufl.report.page import write_report

    state, views = read_state(out), {}
    if not state.context:
        raise ValueError(f"{out} holds a study, whose script draws its own figures.")
    with reading_run_file(out / SUMMARY):
        summary = json.loads((out / SUMMARY).read_bytes()) if (out / SUMMARY).exists() else {}
        is_complete = summary.get("complete")
    if not is_complete:
        summary = summarise(state, complete=False)
    elif (out / VIEWS).exists():
        with reading_run_file(out / VIEWS), np.load(out / VIEWS) as archive:
            views = dict(archive)
    return write_report(out, state.table, summary, views)
