"""`jaxufl.sweep`, and the same for a loaded data set."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxufl import __version__, data
from jaxufl.compute import hosts, memory
from jaxufl.data.copies import Copies, find_copies
from jaxufl.data.wild_values import wild_value_notes
from jaxufl.sweeps import costs, metrics, team, upgrade
from jaxufl.sweeps.conclusion import conclude
from jaxufl.sweeps.folder import SUMMARY, check_folder, locked
from jaxufl.sweeps.options import SweepOptions
from jaxufl.sweeps.plan import make_plan
from jaxufl.sweeps.process import QUIET_SOLVERS
from jaxufl.sweeps.result import SweepResult
from jaxufl.sweeps.run import Observer, Run
from jaxufl.sweeps.store import State, digest, open_state, upgrade_notes, write_json
from jaxufl.sweeps.summary import summarise
from jaxufl.sweeps.trial import Trial

_FEW_TEST_ROWS = 200
_REPEATS_WITH_FEW = 3
_LIBRARIES = ("jax", "flax", "optax", "numpy", "scikit-learn")


def sweep(
    X: Any,
    y: Any = None,
    *,
    X_test: Any = None,
    y_test: Any = None,
    X_unlabeled: Any = None,
    groups: Any = None,
    out: str | os.PathLike | None = None,
    progress: bool = False,
    **options: Any,
) -> SweepResult:
    """Learns each method at each K, scores each with an SVM, and returns the curve and the best pipeline.

    Args:
        X: a DataFrame, a table, images of shape (n, height, width[, channels]), a path, or a data set's name.
        y: labels. None or NaN marks a row that trains the features but not the classifier.
        X_test, y_test: the test rows; by default 30% are held out. With a path for X, X_test is one too.
        X_unlabeled: more rows to learn features from.
        groups: a value for each row; rows with one value stay on one side of every split.
        out: a folder for results, the model and the report. A run in it is resumed or extended.
        progress: whether to show the plan and a progress bar.
        **options: the fields of `SweepOptions` (methods, ks, ...) and of `ReadOptions` (label, ...).

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> result = sweep(X, y, methods=["pca"], ks=[1, 2], repeats=1)
    >>> result.table["k"].tolist(), result.best.predict(X[:2]).tolist()
    ([1, 2], [0, 0])
    """
    reading = {
        field.name: options.pop(field.name) for field in dataclasses.fields(data.ReadOptions) if field.name in options
    }
    sweep_options, read_options = SweepOptions(**options), data.ReadOptions(**reading)
    with memory.limited(sweep_options.memory_bytes), QUIET_SOLVERS, contextlib.ExitStack() as stack:
        if isinstance(X, str | os.PathLike):
            if not (y is None and y_test is None and groups is None):
                raise ValueError("A file brings its own labels and groups: name their columns with label= and group=.")
            dataset = data.load(os.fspath(X), X_test, X_unlabeled, read_options)
        else:
            dataset = data.from_arrays(
                X, y, X_test=X_test, y_test=y_test, X_unlabeled=X_unlabeled, groups=groups, options=read_options
            )
        observer = Observer()
        if progress:
            from jaxufl.sweeps.progress import Progress

            observer = stack.enter_context(Progress())
        observer.read(dataset.description)
        return Sweep(dataset, sweep_options, None if out is None else Path(out).expanduser()).execute(observer)


class Sweep:
    """A sweep that is planned and checked, but has run and written nothing yet."""

    def __init__(
        self, dataset: data.Dataset, options: SweepOptions, out: Path | None, command: str | None = None
    ) -> None:
        self.dataset, self.options, self.command = dataset, options, command
        self.out = None if hosts.index() else out
        self._copies = Copies(np.arange(len(dataset.x))) if options.split == "rows" else find_copies(dataset)
        self.first = self._trial(0)
        scored = self.first.y_labeled[~np.isin(self.first.y_labeled, self.first.split.strays)]
        self.metric = options.metric or metrics.default_metric(scored)
        self._data_notes = [*dataset.notes, *wild_value_notes(dataset), *self.first.split.notes]
        if self.metric != "accuracy" and options.metric is None:
            self._data_notes.append("The classes are uneven, so they are weighted and scored by balanced accuracy.")
        self._plan()

    def execute(self, observer: Observer) -> SweepResult:
        with locked(self.out), QUIET_SOLVERS:
            if self.out is not None or hosts.count() > 1:
                self._plan()  # Another sweep may have written to the folder since.
            observer.planned(self.plan, self.repeats, self.notes)
            with self.run.store as store:
                if self.out is not None:
                    write_json(self.out / SUMMARY, summarise(store.state, complete=False))
                self.run.complete(lambda repeat: self._trial(repeat) if repeat else self.first, self.repeats, observer)
                return self.run.share_result(lambda: conclude(self.run, self.first))

    def _plan(self) -> None:
        """Reads the folder, and settles what is left to do."""
        options, split, state = self.options, self.first.split, self._open_state()
        older = upgrade.read_older_run(self.out, state) if hosts.count() == 1 else None
        states = [state, older[1]] if older else [state]
        # Rows are compared over the same repeats, so new ones get as many as the folder's have.
        few = split.held_out and len(split.labeled) and len(split.test) < _FEW_TEST_ROWS
        self.repeats = max(options.repeats or (_REPEATS_WITH_FEW if few else 1), *(each.n_repeats for each in states))
        earlier_kind = next((each.methods[each.listed[0]]["kind"] for each in states if each.listed), None)
        self.plan = make_plan(options, self.first.sizes, self.metric, earlier_kind)
        if older:
            self.plan = upgrade.with_older_rows(self.plan, state, *older, self.metric)
        if "raw" in state.listed:
            self.plan = dataclasses.replace(self.plan, baseline=())
        costs.check_memory([*self.plan.candidates, *self.plan.baseline], self.plan.sizes)

        self.notes = [*self._data_notes, *self.plan.notes, *upgrade_notes(self.out, state)]
        planned = {(candidate.label, candidate.k) for candidate in self.plan.candidates}
        if self.repeats > state.n_repeats and any((row.method, row.k) not in planned for row in state.listed_rows):
            self.notes.append("Earlier rows that this command does not list have fewer repeats, and cannot be chosen.")
        self.run = (team.TeamRun if hosts.count() > 1 else Run)(self.out, state, self.plan, self.metric)
        state.context = self._context()

    def _open_state(self) -> State:
        dataset, options = self.dataset, self.options
        check_folder(self.out, dataset.sources)
        # Renaming a column changes no number, but a saved model would still ask for the old name.
        naming = digest(json.dumps(dataset.recipe.to_json()))
        identity = dict(zip(upgrade.DATA_KEYS, (dataset.fingerprint, naming), strict=True)) | {"metric": self.metric}
        identity |= {name: getattr(options, name) for name in ("seed", "n_labeled", "test_fraction", "split")}
        as_older_run = functools.partial(upgrade.identity_as_older_run, dataset, options.metric is not None)
        state = open_state(self.out, identity, as_older_run)
        return team.first_hosts_state(state, options.repeats) if hosts.count() > 1 else state

    def _trial(self, repeat: int) -> Trial:
        options, seed = self.options, self.options.seed_of(repeat)
        split = data.make_split(
            self.dataset,
            seed=seed,
            test_fraction=options.test_fraction,
            n_labeled=options.n_labeled,
            blocks={"blocks": True, "rows": False}.get(options.split),
            copies=self._copies,
        )
        return Trial(self.dataset, split, repeat, seed)

    def _context(self) -> dict[str, Any]:
        trial, sizes, metric, majority = self.first, self.first.sizes, self.metric, None
        if sizes.n_labeled:
            commonest = np.full(sizes.n_test, np.bincount(trial.y_labeled).argmax())
            majority = metrics.score(metric, trial.y_test, commonest)
        counts = {name: getattr(sizes, name) for name in ("n_learn", "n_labeled", "n_test")}
        return {
            "metric": metric,
            "baselines": {"majority": majority},
            "seed": self.options.seed,
            "data": {"name": self.dataset.name, "fingerprint": self.dataset.fingerprint, "shape": list(sizes.row_shape)}
            | counts
            | {"classes": self.dataset.classes.tolist(), "description": list(self.dataset.description)}
            | {"effective_test_rows": metrics.effective_rows(metric, trial.y_test, trial.units_of(trial.split.test))},
            "largest_ks": {each.label: each.k for each in self.plan.candidates if each.is_largest},
            "refit_on_all_labels": False,
            "notes": self.notes,
            "command": self.command,
            "settings": vars(self.options) | {"methods": self.run.state.listed, "repeats": self.repeats},
            "versions": {"jaxufl": __version__} | {name: importlib.metadata.version(name) for name in _LIBRARIES},
            "device": jax.devices()[0].device_kind,
            "n_devices": jax.device_count(),
            "n_hosts": hosts.count(),
        }
