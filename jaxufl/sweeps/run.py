"""Carrying a plan out over repeats, computing only the rows that its folder lacks."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxufl.compute import devices
from jaxufl.compute.threads import thread_map
from jaxufl.data import atomic_path
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.estimators.storage import Unsavable, load, save
from jaxufl.sweeps.candidates import Candidate
from jaxufl.sweeps.folder import reading_run_file
from jaxufl.sweeps.plan import Plan
from jaxufl.sweeps.process import ONE_BLAS_THREAD, QUIET_SOLVERS
from jaxufl.sweeps.result import SweepResult
from jaxufl.sweeps.rows import Row
from jaxufl.sweeps.runner import run_candidates
from jaxufl.sweeps.scoring import Outcome
from jaxufl.sweeps.store import State, Store, check_same, row_path
from jaxufl.sweeps.summary import choose
from jaxufl.sweeps.trial import Trial


class Observer:
    """Hears how a run goes. This one stays silent."""

    def read(self, description: Sequence[str]) -> None: ...

    def planned(self, plan: Plan, repeats: int, notes: Sequence[str]) -> None: ...

    def started(self, candidates: Sequence[Candidate]) -> None: ...

    def finished(self, row: Row) -> None: ...


class Run:
    def __init__(self, out: Path | None, state: State, plan: Plan, metric: str) -> None:
        """Raises `ValueError`, and changes nothing, if `state` has rows of these methods with other settings."""
        self.store, self.state, self.plan, self.metric = Store(out, state), state, plan, metric
        self._kept: dict[tuple[str, int], Outcome] = {}
        scored = {row.method for row in state.rows.values() if row.status != "failed"}
        for label, candidate in {each.label: each for each in [*plan.candidates, *plan.baseline]}.items():
            settings = candidate.describe()
            if label in scored and label in state.listed:
                check_same(state.methods[label], settings, out, f" for {label}")
            elif state.methods.get(label) != settings:
                state.rows = {key: row for key, row in state.rows.items() if row.method != label}
            state.methods[label] = settings
        planned = {(each.label, each.k) for each in plan.candidates}
        for row in state.listed_rows:
            if (row.method, row.k) not in planned and row.status != "failed" and not self._is_done(row):
                raise ValueError(f"{out} has no saved model of {row.method} at K = {row.k}: list it again.")
        state.listed = list(dict.fromkeys([*state.listed, *(each.label for each in plan.candidates)]))

    def complete(self, trial_of: Callable[[int], Trial], repeats: int, observer: Observer) -> None:
        """Runs what is missing, with the repeats dealt among the devices. The store must have been entered."""
        groups = devices.dealt(self._device_groups(repeats))

        def run_on(group: int) -> None:
            with devices.using(groups[group]):
                for repeat in range(group, repeats, len(groups)):
                    self._complete_repeat(trial_of(repeat), observer)

        with ONE_BLAS_THREAD, QUIET_SOLVERS:
            thread_map(run_on, range(len(groups)))

    def share_result(self, conclude: Callable[[], SweepResult]) -> SweepResult:
        return conclude()

    def check_some_row_succeeded(self) -> None:
        rows = self.state.listed_rows
        if not choose(rows):
            failed = next(row for row in rows if row.status == "failed")
            raise ValueError(f"Every method failed. {failed.method} at K = {failed.k}: {failed.note}")

    def pipeline(self, method: str, k: int) -> Pipeline:
        """The first repeat's fitted pipeline."""
        return self._recall(method, k, "pipeline", ".npz", load)

    def predictions(self, method: str, k: int) -> np.ndarray:
        """The first repeat's class codes for the test rows."""
        return self._recall(method, k, "predictions", ".npy", np.load)

    def _complete_repeat(self, trial: Trial, observer: Observer) -> None:
        rows = {(row.method, row.k): row for row in self.state.rows.copy().values() if row.repeat == trial.repeat}

        def record(outcome: Outcome) -> None:
            self.store.add(outcome.row, lambda: self._keep(outcome))
            rows[outcome.row.method, outcome.row.k] = outcome.row
            observer.finished(outcome.row)

        for candidates in self.plan.rounds(rows):
            missing = self._missing(candidates, rows)
            observer.started(missing)
            self._compute(trial, missing, candidates, record)

    def _device_groups(self, repeats: int) -> int:
        return repeats if self.plan.overlap else 1

    def _missing(self, candidates: Sequence[Candidate], rows: dict[tuple[str, int], Row]) -> list[Candidate]:
        return [each for each in candidates if not self._is_done(rows.get((each.label, each.k)))]

    def _compute(
        self, trial: Trial, missing: Sequence[Candidate], among: Sequence[Candidate], record: Callable[[Outcome], None]
    ) -> None:
        run_candidates(trial, missing, among, self.metric, record, self.plan.overlap)

    def _recall(self, method: str, k: int, part: str, suffix: str, read: Callable) -> Any:
        if (method, k) in self._kept:
            return getattr(self._kept[method, k], part)
        assert self.store.out is not None
        path = row_path(self.store.out, method, k).with_suffix(suffix)
        with reading_run_file(path):
            return read(path)

    def _keep(self, outcome: Outcome) -> None:
        """Saves a first repeat's pipeline and test predictions, or holds them if they cannot be saved."""
        row, pipeline, predictions = outcome
        if row.repeat > 0 or pipeline is None:
            return
        if self.store.out is not None:
            path = row_path(self.store.out, row.method, row.k)
            with contextlib.suppress(Unsavable):
                save(pipeline, path)
                if predictions is not None:
                    with atomic_path(path.with_suffix(".npy")) as temporary:
                        np.save(temporary, predictions)
                return
            path.unlink(missing_ok=True)  # It would pass for this row's.
        self._kept[row.method, row.k] = outcome

    def _is_done(self, row: Row | None) -> bool:
        """A failed row is tried again. A first repeat's row needs its files, since any row may yet be chosen."""
        if row is None or row.status == "failed":
            return False
        if row.repeat > 0 or (row.method, row.k) in self._kept:
            return True
        path = self.store.out and row_path(self.store.out, row.method, row.k)
        return path is not None and path.exists() and (row.test_score is None or path.with_suffix(".npy").exists())
