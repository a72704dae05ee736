"""`jaxufl.sweep`, and the same for a loaded data set."""

import dataclasses
import importlib.metadata
import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxufl import __version__, data
from jaxufl.compute import hosts, memory
from jaxufl.sweeps import costs, metrics, team
from jaxufl.sweeps.conclusion import conclude
from jaxufl.sweeps.options import SweepOptions
from jaxufl.sweeps.plan import make_plan
from jaxufl.sweeps.result import SweepResult
from jaxufl.sweeps.run import Observer, Run
from jaxufl.sweeps.store import SUMMARY, digest, open_state, write_json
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
    with memory.limited(sweep_options.memory_bytes):
        if isinstance(X, str | os.PathLike):
            if not (y is None and y_test is None and groups is None):
                raise ValueError("A file brings its own labels and groups: name their columns with label= and group=.")
            dataset = data.load(os.fspath(X), X_test, X_unlabeled, read_options)
        else:
            dataset = data.from_arrays(
                X, y, X_test=X_test, y_test=y_test, X_unlabeled=X_unlabeled, groups=groups, options=read_options
            )
        job = Sweep(dataset, sweep_options, None if out is None else Path(out))
        if not progress:
            return job.execute(Observer())
        from jaxufl.sweeps.progress import Progress

        with Progress() as observer:
            return job.execute(observer)


class Sweep:
    """A sweep that is planned and checked, but has run and written nothing yet."""

    def __init__(
        self, dataset: data.Dataset, options: SweepOptions, out: Path | None, command: str | None = None
    ) -> None:
        self.dataset, self.options = dataset, options
        self.first = self._trial(0)
        split = self.first.split
        metric = options.metric or metrics.default_metric(self.first.y_labeled)
        few = split.held_out and len(split.labeled) and len(split.test) < _FEW_TEST_ROWS
        shared = {name: getattr(options, name) for name in ("seed", "n_labeled", "test_fraction", "split")}
        # Renaming a column changes no number, but a saved model would still ask for the old name.
        naming = digest(json.dumps(dataset.recipe.to_json()))
        identity = {"data set": dataset.fingerprint, "naming of columns and categories": naming, "metric": metric}
        out = None if hosts.index() else out
        state = open_state(out, identity | shared)
        if hosts.count() > 1:
            state = team.first_hosts_state(state, options.repeats)
        # Rows are compared over the same repeats, so new ones get as many as the folder's have.
        stored = max((row.repeat + 1 for row in state.listed_rows), default=0)
        self.repeats = max(options.repeats or (_REPEATS_WITH_FEW if few else 1), stored)
        earlier_kind = state.methods[state.listed[0]]["kind"] if state.listed else None
        self.plan = make_plan(options, self.first.sizes, metric, earlier_kind)
        if "raw" in state.listed:
            self.plan = dataclasses.replace(self.plan, baseline=())
        costs.check_memory([*self.plan.candidates, *self.plan.baseline], self.plan.sizes)
        self.notes = [*dataset.notes, *split.notes, *self.plan.notes]
        if metric != "accuracy" and options.metric is None:
            self.notes.append("The classes are uneven, so they are weighted and scored by balanced accuracy.")
        planned = {(candidate.label, candidate.k) for candidate in self.plan.candidates}
        if self.repeats > stored and any((row.method, row.k) not in planned for row in state.listed_rows):
            self.notes.append("Earlier rows that this command does not list have fewer repeats, and cannot be chosen.")
        self.run = (team.TeamRun if hosts.count() > 1 else Run)(out, state, self.plan, metric)
        state.context = self._context(metric, command)

    def execute(self, observer: Observer) -> SweepResult:
        observer.planned(self.plan, self.repeats, self.notes)
        with self.run.store as store:
            if store.out is not None:
                write_json(store.out / SUMMARY, summarise(store.state, complete=False))
            self.run.complete(lambda repeat: self._trial(repeat) if repeat else self.first, self.repeats, observer)
            return self.run.share_result(lambda: conclude(self.run, self.first))

    def _trial(self, repeat: int) -> Trial:
        options, seed = self.options, self.options.seed_of(repeat)
        split = data.make_split(
            self.dataset,
            seed=seed,
            test_fraction=options.test_fraction,
            n_labeled=options.n_labeled,
            blocks=options.split == "blocks",
        )
        return Trial(self.dataset, split, repeat, seed)

    def _context(self, metric: str, command: str | None) -> dict[str, Any]:
        trial, sizes, majority = self.first, self.first.sizes, None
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
            | {"classes": self.dataset.classes.tolist()}
            | {"effective_test_rows": metrics.effective_rows(metric, trial.y_test)},
            "largest_ks": {each.label: each.k for each in self.plan.candidates if each.is_largest},
            "refit_on_all_labels": False,
            "notes": self.notes,
            "command": command,
            "settings": vars(self.options) | {"methods": self.run.state.listed, "repeats": self.repeats},
            "versions": {"jaxufl": __version__} | {name: importlib.metadata.version(name) for name in _LIBRARIES},
            "device": jax.devices()[0].device_kind,
            "n_devices": jax.device_count(),
            "n_hosts": hosts.count(),
        }
