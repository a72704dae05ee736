"""What the studies share: candidates with a fixed SVM, run on splits of the study's own."""

import dataclasses
import importlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxufl.compute.executor import shared_executor
from jaxufl.data import Dataset, Split, make_split, write_csv
from jaxufl.engine import costs
from jaxufl.engine.candidate import Candidate
from jaxufl.storage.folder import STATE, check_folder, locked
from jaxufl.storage.runs import open_state, upgrade_notes
from jaxufl.sweeps.options import SweepOptions
from jaxufl.sweeps.plan import Plan
from jaxufl.sweeps.run import Observer, Run
from jaxufl.sweeps.search import Grid
from jaxufl.tasks import task_for
from jaxufl.tasks.trial import Sizes, Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# From the sizes of the data to the candidates.
Design = Callable[[Sizes], Sequence[Candidate]]


@dataclasses.dataclass(frozen=True)
class Findings:
    """A study's rows, as in results.csv, and the tables and figures made from them, by file name."""

    rows: pd.DataFrame
    tables: Mapping[str, pd.DataFrame]
    figures: Mapping[str, "Figure"]

    def save(self, out: Path, formats: Sequence[str] = ()) -> None:
        """Writes CSV and PNG files and, under `exports`, any of the formats "md", "tex", "pdf" and "svg"."""
        from jaxufl.report import EXPORTS, exports
        from jaxufl.report.figures import save

        for name, table in self.tables.items():
            write_csv(table.reset_index(), out / f"{name}.csv")
        for name, figure in self.figures.items():
            save(figure, out / f"{name}.png")
        if formats:
            cells = {name: table.reset_index().astype(object) for name, table in self.tables.items()}
            exports.write(
                out / EXPORTS, {name: each.map(str, "ignore") for name, each in cells.items()}, self.figures, formats
            )

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}\n{table.to_string(na_rep='')}" for name, table in self.tables.items())


def check_study_folder(out: Path) -> None:
    """Raises `ValueError` if `out` holds tables or figures that no study wrote, whose names a study might take."""
    if not (out / STATE).exists() and not any(out.glob(f"*/*/{STATE}")):
        for path in (*out.glob("*.csv"), *out.glob("*.png")):
            raise ValueError(f"{out} holds a {path.name} from something else. Choose another --out.")


def run_protocol(
    dataset: Dataset,
    split_for: Callable[[int, int], Split],
    design: Design,
    *,
    identity: Mapping[str, Any],
    repeats: int,
    seed: int,
    out: Path | None,
    observer: Observer | None,
    overlap: bool = True,
) -> Run:
    """Runs, or resumes, a study.

    Args:
        split_for: gives the split of a repeat, from its number and its seed.
        identity: whatever else decides the rows, so that `out` never mixes two protocols.
    """
    options, observer = SweepOptions(seed=seed, repeats=repeats), observer or Observer()

    def trial_of(repeat: int) -> Trial:
        return Trial(dataset, split_for(repeat, options.seed_of(repeat)), repeat, options.seed_of(repeat))

    first = trial_of(0)
    plan = Plan(Grid(design(first.sizes)), first.sizes, overlap=overlap)
    costs.check_memory(plan.candidates, plan.sizes)
    check_folder(out, dataset.sources)
    with locked(out), shared_executor() as background:
        state = open_state(out, {"data set": dataset.fingerprint, "seed": seed, **identity})
        run = Run(out, state, plan, task_for(first, "accuracy"))
        observer.planned(plan, repeats, upgrade_notes(out, state))
        # Matplotlib takes half a second to import, which is better spent while the rows are computed.
        background.submit(importlib.import_module, "jaxufl.report.figures")
        run.store.begin()
        run.complete(lambda repeat: trial_of(repeat) if repeat else first, repeats, observer)
    run.check_some_row_succeeded()
    return run


def first_rows(dataset: Dataset, n_train: int | None, validate: bool, repeat: int, seed: int) -> Split:
    """The data's own split, cut to its first rows. Where it has published folds, each repeat takes the next."""
    if n_train is not None and n_train < 10:
        raise ValueError(f"n_train must be at least 10, not {n_train}.")
    if dataset.is_test is None:
        return make_split(dataset, seed=seed, n_labeled=n_train, validate=validate)
    learn, test = np.flatnonzero(~dataset.is_test)[:n_train], np.flatnonzero(dataset.is_test)
    labeled = learn[dataset.y[learn] >= 0]
    if dataset.folds:
        labeled = np.intersect1d(labeled, dataset.folds[repeat % len(dataset.folds)])
    validation, train = np.split(np.random.default_rng(seed).permutation(len(labeled)), [len(labeled) // 5])
    folds = ((np.sort(train), np.sort(validation)),) if validate else ()
    return Split(learn, labeled, test[: n_train and n_train // 5], folds, held_out=False)


def percentages(rows: pd.DataFrame, index: Any, columns: Any) -> pd.DataFrame:
    """Mean test accuracy in percent, with its standard deviation where there are repeats."""

    def cell(values: pd.Series) -> str:
        spread = f" ± {100 * values.std():.1f}" if values.count() > 1 else ""
        return f"{100 * values.mean():.{1 if spread else 2}f}{spread}" if values.count() else "fails"

    return rows.pivot_table("test_accuracy", index, columns, cell, sort=False, dropna=False)
