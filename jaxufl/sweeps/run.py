"""Carrying a plan out over repeats, computing only the rows that its folder lacks."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxufl.compute import devices, memory
from jaxufl.compute.blocks import row_slices
from jaxufl.compute.executor import shared_executor
from jaxufl.data import atomic_path
from jaxufl.engine.candidate import Candidate, Outcome
from jaxufl.engine.evaluate import Elsewhere, Work, evaluate
from jaxufl.engine.graph import Graph
from jaxufl.estimators.learner import fitted_transformers
from jaxufl.estimators.pipeline import Pipeline, pipeline_of
from jaxufl.storage.folder import reading_run_file
from jaxufl.storage.models import load, write_file
from jaxufl.storage.packing import Unsavable
from jaxufl.storage.runs import State, Store, check_same, row_path
from jaxufl.sweeps import relabelling
from jaxufl.sweeps.candidates import describe
from jaxufl.sweeps.clock import Clock
from jaxufl.sweeps.plan import Plan
from jaxufl.sweeps.process import ONE_BLAS_THREAD, QUIET_SOLVERS
from jaxufl.tasks import heats
from jaxufl.tasks.base import Task, comparable_points
from jaxufl.tasks.rows import Key, Row
from jaxufl.tasks.trial import Trial

_ARRAYS = ".npy", ".validated.npy"
_KEPT_BYTES = 1 << 31


class Observer:
    """Hears how a run goes, always on the thread that started it. This one stays silent."""

    def read(self, description: Sequence[str]) -> None: ...

    def planned(self, plan: Plan, repeats: int, notes: Sequence[str]) -> None: ...

    def started(self, candidates: Sequence[Candidate]) -> None: ...

    def finished(self, row: Row) -> None: ...


class Run:
    def __init__(self, out: Path | None, state: State, plan: Plan, task: Task) -> None:
        """Raises `ValueError`, and changes nothing, if `state` has rows of these methods with other settings."""
        self.store, self.state, self.plan, self.task = Store(out, state), state, plan, task
        self._candidates = {each.key: each for each in [*plan.candidates, *plan.unlisted]}
        self.features: dict[tuple[str, int], tuple[Any, ...]] = {}  # The first repeat's leader's, as in `Outcome`.
        self._unsaved: dict[tuple[str, int], tuple[Pipeline, tuple[Any, Any]]] = {}
        scored = {row.method for row in state.rows.values() if row.status != "failed"}
        for label, candidate in {each.label: each for each in self._candidates.values()}.items():
            settings = describe(candidate)
            if label in scored and label in state.listed:
                check_same(state.methods[label], settings, out, f" for {label}")
            elif state.methods.get(label) != settings:
                state.rows = {key: row for key, row in state.rows.items() if row.method != label}
            state.methods[label] = settings
        self._finished: set[Key] = {row.key for row in state.rows.values() if self._is_done(row)}
        for row in state.listed_rows:
            if row.key[:2] not in self._candidates and row.status != "failed" and row.key not in self._finished:
                raise ValueError(f"{out} has no saved model of {row.method} at K = {row.k}: list it again.")
        state.listed = list(dict.fromkeys([*state.listed, *(each.label for each in plan.candidates)]))

    def complete(
        self,
        trial_of: Callable[[int], Trial],
        repeats: int,
        observer: Observer,
        elsewhere: Elsewhere | None = None,
        graph_for: Callable[[int], Graph] = Graph,
    ) -> None:
        """Runs what is missing. Repeats run side by side if there are devices to deal among them.

        The store must have begun. `graph_for` gives a seed's graph.
        """
        groups = devices.dealt(repeats if self.plan.overlap else 1)
        with ONE_BLAS_THREAD, QUIET_SOLVERS, shared_executor() as executor:
            for part in row_slices(repeats, len(groups)):
                trials = {repeat: trial_of(repeat) for repeat in range(repeats)[part]}
                clocks = {
                    repeat: Clock(self.plan.search.deadline, has_result=self._has_result(repeat)) for repeat in trials
                }
                works = [
                    Work(each, graph_for(each.seed), (), (), on, is_late=clocks[each.repeat].is_late)
                    for each, on in zip(trials.values(), groups, strict=False)
                ]
                while works := [work for work in map(self._next_round, works) if self._goes_on(work)]:
                    observer.started([candidate for work in works for candidate in work.candidates])
                    for outcome in evaluate(works, self.task, executor, self.plan.overlap, elsewhere):
                        self._record(outcome, trials[outcome.row.repeat])
                        clocks[outcome.row.repeat].has_result = self._has_result(outcome.row.repeat)
                        observer.finished(outcome.row)
                        del outcome  # Or its features would stay beside the next candidate's.

    def check_some_row_succeeded(self) -> None:
        rows = self.state.listed_rows
        if not comparable_points(rows):
            failed = next(row for row in rows if row.status == "failed")
            raise ValueError(f"Every method failed. {failed.method} at K = {failed.k}: {failed.note}")

    def pipeline(self, method: str, k: int) -> Pipeline:
        """The first repeat's fitted pipeline."""
        return self._unsaved[method, k][0] if (method, k) in self._unsaved else self._read(method, k, ".npz", load)

    def predictions(self, method: str, k: int) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The first repeat's predictions for the test rows and its verdicts on the validation rows, if it made any."""
        if (method, k) in self._unsaved:
            return self._unsaved[method, k][1]
        test, validated = (self._read(method, k, end, np.load) if self.task.uses_probe else None for end in _ARRAYS)
        return test, validated

    def _next_round(self, work: Work) -> Work:
        rows = {key[:2]: self.state.rows[key] for key in self._finished if key[2] == work.trial.repeat}
        among = self.plan.next(rows)
        if not among and work.trial.repeat and self.plan.search.heats:
            # Only a point that ran in every repeat can win, and these heats may have let others through.
            first = self.task.choose([row for row in self.state.listed_rows if row.repeat == 0])
            among = [each for each in self.plan.candidates if first and each.key == first[0].key[:2]]
        if work.trial.repeat == 0:
            work = work._replace(fitted_before=functools.partial(relabelling.fitted_before, self.store.out, self.state))
        return work._replace(candidates=[each for each in among if each.key not in rows], among=among)

    def _goes_on(self, work: Work) -> bool:
        """A repeat that the clock stopped stays stopped, unless it is given a larger budget."""
        repeat, budget = work.trial.repeat, self.plan.search.budget
        if budget is None or not self._has_result(repeat):
            return bool(work.candidates)
        if self.state.stops.get(str(repeat), 0) >= budget:
            return False
        self.store.set_stop(repeat, budget if work.candidates and work.is_late() else None)
        return bool(work.candidates) and str(repeat) not in self.state.stops

    def _has_result(self, repeat: int) -> bool:
        """Whether a point can be chosen: one that has run in this repeat and in all before it."""
        succeeded = {key for key in self._finished if self.state.rows[key].status != "failed"}
        points = (each.key for each in self.plan.candidates)
        return any(all((*point, each) in succeeded for each in range(repeat + 1)) for point in points)

    def _record(self, outcome: Outcome, trial: Trial) -> None:
        """The model is written before its row, so that a row in the folder always has one."""
        row = outcome.row
        if row.repeat == 0 and outcome.step is not None:
            transformers, trial = self._candidates[row.key[:2]].transformers, trial.seen_by(outcome.step)
            steps = fitted_transformers(transformers, outcome.step, trial.sizes.row_shape, trial.seed)
            pipeline = pipeline_of(trial.recipe, steps, outcome.classifier, trial.dataset.classes)
            self._keep(row, pipeline, (outcome.predictions, outcome.validated))
        self.store.add(row)
        self._finished.add(row.key)
        self._keep_leaders_features(outcome)

    def _keep_leaders_features(self, outcome: Outcome) -> None:
        """The winner's are needed again at the end. They are let go where they could crowd out a later candidate's."""
        if outcome.row.repeat or not outcome.features:
            return
        leader = self.task.choose([row for row in self.state.listed_rows if row.repeat == 0])
        if leader and leader[0].key == outcome.row.key:
            n_bytes = 4 * sum(math.prod(each.shape) for each in outcome.features)
            is_small = n_bytes <= min(_KEPT_BYTES, memory.limit() / 8)
            self.features = {leader[0].key[:2]: outcome.features} if is_small else {}

    def _keep(self, row: Row, pipeline: Pipeline, predictions: tuple[Any, Any]) -> None:
        if self.store.out is not None:
            path = row_path(self.store.out, row.method, row.k)
            with contextlib.suppress(Unsavable):
                write_file(pipeline, path, holds_networks=False)
                for ending, array in zip(_ARRAYS, predictions, strict=True) if self.task.uses_probe else ():
                    with atomic_path(path.with_suffix(ending)) as temporary:
                        np.save(temporary, array)
                return
            path.unlink(missing_ok=True)  # It would pass for this row's.
        self._unsaved[row.method, row.k] = pipeline, predictions

    def _read(self, method: str, k: int, suffix: str, read: Callable) -> Any:
        assert self.store.out is not None
        with reading_run_file(path := row_path(self.store.out, method, k).with_suffix(suffix)):
            return read(path)

    def _is_done(self, row: Row) -> bool:
        """A failed row is tried again. A first repeat's row needs its files, since any row may yet be chosen."""
        if row.status == "failed" or row.repeat > 0 or row.method.endswith(heats.SUFFIX):
            return row.status != "failed"
        path = self.store.out and row_path(self.store.out, row.method, row.k)
        endings = ".npz", *(_ARRAYS if self.task.uses_probe else ())
        return path is not None and all(path.with_suffix(ending).exists() for ending in endings)
