"""Carrying a plan out over repeats, computing only the rows that its folder lacks."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from jaxufl.compute import devices
from jaxufl.compute.threads import thread_map
from jaxufl.data import atomic_path
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.estimators.storage import can_save, load, save
from jaxufl.sweeps.candidates import Candidate
from jaxufl.sweeps.plan import Plan
from jaxufl.sweeps.result import SweepResult
from jaxufl.sweeps.rows import Row
from jaxufl.sweeps.runner import run_candidates
from jaxufl.sweeps.scoring import Outcome
from jaxufl.sweeps.store import State, Store, check_same
from jaxufl.sweeps.summary import choose
from jaxufl.sweeps.trial import Trial


class Observer:
    """Hears how a run goes. This one stays silent."""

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
            if (row.method, row.k) not in planned and not self._is_done(row):
                raise ValueError(f"{out} has no saved model of {row.method} at K = {row.k}: list it again.")
        state.listed = list(dict.fromkeys([*state.listed, *(each.label for each in plan.candidates)]))

    def complete(self, trial_of: Callable[[int], Trial], repeats: int, observer: Observer) -> None:
        """Runs what is missing, with the repeats dealt among the devices. The store must have been entered."""
        groups = devices.dealt(self._device_groups(repeats))

        def run_on(group: int) -> None:
            with devices.using(groups[group]):
                for repeat in range(group, repeats, len(groups)):
                    self._complete_repeat(trial_of(repeat), observer)

        # The work is spread over the cores already; BLAS's own threads would only spin beside it.
        # A row records whether its SVM converged.
        with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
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
        return self._recall(method, k, "pipeline", load)

    def predictions(self, method: str, k: int) -> np.ndarray:
        """The first repeat's class codes for the test rows."""
        return self._recall(method, k, "predictions", lambda path: np.load(path.with_suffix(".npy")))

    def _complete_repeat(self, trial: Trial, observer: Observer) -> None:
        rows = {(row.method, row.k): row for row in self.state.rows.copy().values() if row.repeat == trial.repeat}

        def record(outcome: Outcome) -> None:
            if trial.repeat == 0 and outcome.pipeline is not None:
                self._keep(outcome)
            rows[outcome.row.method, outcome.row.k] = outcome.row
            self.store.add(outcome.row)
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

    def _recall(self, method: str, k: int, part: str, read: Callable) -> Any:
        if (method, k) in self._kept:
            return getattr(self._kept[method, k], part)
        return read(self.store.row_path(method, k))

    def _keep(self, outcome: Outcome) -> None:
        path = self.store.row_path(outcome.row.method, outcome.row.k)
        assert outcome.pipeline is not None
        if path is None or not can_save(outcome.pipeline):
            self._kept[outcome.row.method, outcome.row.k] = outcome
            return
        if outcome.predictions is not None:
            with atomic_path(path.with_suffix(".npy")) as temporary:
                np.save(temporary, outcome.predictions)
        save(outcome.pipeline, path)

    def _is_done(self, row: Row | None) -> bool:
        """A first repeat's row also needs its pipeline, which any row may yet be chosen for."""
        if row is None:
            return False
        path = self.store.row_path(row.method, row.k)
        has_pipeline = (row.method, row.k) in self._kept or (path is not None and path.exists())
        return row.repeat > 0 or row.status == "failed" or has_pipeline
