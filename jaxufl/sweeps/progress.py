"""The plan and a progress bar, in a terminal or a notebook."""

from collections.abc import Sequence
from typing import Self

import rich.progress
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxufl.compute.groups import grouped
from jaxufl.engine import costs
from jaxufl.engine.candidate import Candidate
from jaxufl.engine.costs import total_seconds
from jaxufl.sweeps.plan import Plan
from jaxufl.sweeps.run import Observer
from jaxufl.sweeps.search import Race
from jaxufl.tasks.rows import Row

_START_SECONDS, _LATER_REPEAT = 1.5, 0.5


class Progress(Observer):
    def __init__(self) -> None:
        self.console = Console(markup=False, emoji=False, highlight=False)
        columns = (
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeElapsedColumn(),
        )
        self._bar = rich.progress.Progress(
            *columns, console=self.console, transient=True, auto_refresh=False, disable=not self._is_live
        )
        self._task, self._total = self._bar.add_task("", total=None), 0

    @property
    def _is_live(self) -> bool:
        return self.console.is_terminal or self.console.is_jupyter

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_live:
            self._bar.stop()

    def say(self, line: str) -> None:
        self.console.print(self._printable(line), soft_wrap=True)

    def _printable(self, text: str) -> str:
        """A user's name that the output's encoding lacks must not end the sweep."""
        return text.encode(self.console.encoding, "backslashreplace").decode(self.console.encoding)

    def read(self, description: Sequence[str]) -> None:
        for line in description:
            self.say(line)

    def planned(self, plan: Plan, repeats: int, notes: Sequence[str]) -> None:
        sizes = plan.sizes
        self.console.print(
            f"{sizes.n_learn:,} training rows of {'x'.join(map(str, sizes.row_shape))}, {sizes.n_labeled:,} of them "
            f"labelled; {sizes.n_test:,} test rows; {repeats} repeat{'s' * (repeats > 1)}."
        )
        for note in notes:
            self.say(note)
        table = Table("Plan", "K", "Classifier", "Seconds", "Memory, GB", box=box.SIMPLE_HEAD, pad_edge=False)
        for rows in grouped(plan.candidates, lambda candidate: candidate.label):
            memory = max(costs.estimate(candidate, sizes).peak_bytes for candidate in rows) / 1e9
            ks, kind = ", ".join(str(row.k) for row in rows), rows[0].probe.name if sizes.n_labeled else ""
            table.add_row(
                Text(self._printable(rows[0].label)),
                ks,
                kind,
                f"{repeats * total_seconds(rows, sizes):,.0f}",
                f"{memory:.2f}",
            )
        self.console.print(table)
        search = plan.search
        if isinstance(search, Race):
            trying = "Each method is first tried on a sample of the labels. " * bool(search.heats)
            self.say(f"{trying}Methods that fall behind are dropped.")
            seconds = search.expected_seconds()
        else:
            seconds = total_seconds([*plan.candidates, *plan.baseline], sizes)
            seconds += costs.closing_seconds(plan.candidates[-1], sizes)
        # Later repeats find their programs compiled.
        seconds = _START_SECONDS + seconds * (1 + _LATER_REPEAT * (repeats - 1))
        self.say(f"Estimated time: about {seconds:,.0f} s.")

    def started(self, candidates: Sequence[Candidate]) -> None:
        self._total += len(candidates)
        self._bar.update(self._task, total=self._total)
        self._bar.start()

    def finished(self, row: Row) -> None:
        self._bar.update(self._task, advance=1, refresh=True)
        if row.status == "failed":
            self.say(f"{row.method} failed at K = {row.k}: {row.note}")
        elif not self._is_live:  # A log has no bar, so it gets a line a row.
            self.say(f"Finished {row.method}, K = {row.k}, repeat {row.repeat}.")
