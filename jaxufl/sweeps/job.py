"""A sweep of a loaded data set: its split, task and plan, and the folder that it goes on in."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxufl import __version__, data
from jaxufl.compute.precision import using_precision
from jaxufl.data.copies import Copies, find_copies
from jaxufl.data.wild_values import wild_value_notes
from jaxufl.engine import costs
from jaxufl.engine.evaluate import Elsewhere
from jaxufl.engine.graph import Graph
from jaxufl.steps.frozen import Unavailable, caching_features
from jaxufl.storage.features import StoredFeatures
from jaxufl.storage.folder import SUMMARY, check_folder, locked
from jaxufl.storage.runs import State, digest, open_state, upgrade_notes, write_json
from jaxufl.sweeps import relabelling, upgrade
from jaxufl.sweeps.conclusion import conclude
from jaxufl.sweeps.methods import describe_methods
from jaxufl.sweeps.options import SweepOptions
from jaxufl.sweeps.plan import make_plan
from jaxufl.sweeps.process import QUIET_SOLVERS
from jaxufl.sweeps.result import SweepResult
from jaxufl.sweeps.run import Observer, Run
from jaxufl.sweeps.summary import summarise
from jaxufl.tasks import task_for
from jaxufl.tasks.trial import Trial

_FEW_TEST_ROWS = 200
_REPEATS_WITH_FEW = 3
_MOST_CLUSTERS = 200
_LIBRARIES = ("jax", "flax", "optax", "numpy", "scikit-learn")


class Sweep:
    """A sweep that is planned and checked, but has run and written nothing yet."""

    def __init__(
        self, dataset: data.Dataset, options: SweepOptions, out: Path | None, command: str | None = None
    ) -> None:
        *fewer, self._n_labeled = sorted(set(options.label_counts))
        self._with_fewer_labels = [
            Sweep(dataset, dataclasses.replace(options, n_labeled=count), out and out / f"labels_{count}")
            for count in fewer
        ]
        options = dataclasses.replace(options, n_labeled=self._n_labeled)
        self.dataset, self.options, self.out, self.command = dataset, options, out, command
        self._copies = Copies(np.arange(len(dataset.x))) if options.split == "rows" else find_copies(dataset)
        self.first = self._trial(0)
        self.task = task_for(self.first, options.metric)
        if (options.n_clusters or 0) > (most := min(len(self.first.split.learn) // 2, _MOST_CLUSTERS)):
            raise ValueError(f"--n_clusters can be at most {most} for this data.")
        self._data_notes = [*dataset.notes, *wild_value_notes(dataset), *self.first.split.notes, *self.task.notes]
        self._marks = relabelling.marks_of(self.first) if self.out else {}
        with using_precision(options.precision):
            self._plan()

    def execute(self, observer: Observer) -> SweepResult:
        features = caching_features(StoredFeatures(self.out) if self.out else None)
        with (
            self._cluster() as cluster,
            locked(self.out),
            QUIET_SOLVERS,
            features,
            using_precision(self.options.precision),
        ):
            # Sweeps with different numbers of labels share each repeat's graph, and so its features.
            graph_for = functools.cache(Graph) if self._with_fewer_labels else Graph
            self._complete(observer, cluster, graph_for)
            for sweep in self._with_fewer_labels:
                with locked(sweep.out):
                    sweep._complete(observer, cluster, graph_for)
                self.run.store.add_fewer_labels(sweep._n_labeled, sweep.run.state.listed_rows)
            return conclude(self.run, self.first, self.options.n_clusters)

    def _complete(self, observer: Observer, cluster: Elsewhere | None, graph_for: Callable[[int], Graph]) -> None:
        if self.out is not None:
            self._plan()  # Another sweep may have written to the folder since.
        observer.planned(self.plan, self.repeats, self.notes)
        self._fetch_networks(observer)
        self.run.store.begin()
        self._write_summary(complete=False)
        self.run.complete(
            lambda repeat: self._trial(repeat) if repeat else self.first, self.repeats, observer, cluster, graph_for
        )
        if not self.task.choose(self.run.state.listed_rows):
            self._write_summary(complete=True)
        self.run.check_some_row_succeeded()

    def _cluster(self) -> contextlib.AbstractContextManager[Elsewhere | None]:
        if self.options.scheduler is None:
            return contextlib.nullcontext()
        from jaxufl.sweeps.cluster import joined  # Dask is an extra.

        return joined(self.options.scheduler, self.dataset, self.options.precision)

    def _fetch_networks(self, observer: Observer) -> None:
        """Where the plan is the sweep's own, it goes on without a network that it cannot get."""
        try:
            for network in self.plan.networks:
                network.with_weights()
        except Unavailable as error:
            if self.plan.search.budget is None:
                raise
            self.options = dataclasses.replace(self.options, pretrained=False)
            self._data_notes.append(str(error))
            self._plan()
            observer.planned(self.plan, self.repeats, self.notes)

    def _write_summary(self, complete: bool) -> None:
        if self.out is not None:
            write_json(self.out / SUMMARY, summarise(self.run.state, complete))

    def _plan(self) -> None:
        """Reads the folder, and settles what is left to do."""
        options, split, state = self.options, self.first.split, self._open_state()
        older = upgrade.read_older_run(self.out, state)
        states = [state, older[1]] if older else [state]
        # Rows are compared over the same repeats, so new ones get as many as the folder's have.
        few = split.held_out and self.task.uses_probe and 0 < len(split.test) < _FEW_TEST_ROWS
        self.repeats = max(options.repeats or (_REPEATS_WITH_FEW if few else 1), *(each.n_repeats for each in states))
        probes = {label: each.methods[label]["kind"] for each in reversed(states) for label in each.listed}
        self.plan = make_plan(options, self.first.sizes, self.task, probes)
        if older:
            self.plan = upgrade.with_older_rows(self.plan, state, *older, self.task)
        if self.task.baseline in state.listed:
            self.plan = dataclasses.replace(self.plan, baseline=())
        costs.check_memory([*self.plan.candidates, *self.plan.baseline], self.plan.sizes)

        self.notes = [*self._data_notes, *self.plan.notes, *upgrade_notes(self.out, state)]
        self.notes += filter(None, (network.download_note for network in self.plan.networks))
        planned = {candidate.key for candidate in self.plan.candidates}
        if self.repeats > state.n_repeats and any((row.method, row.k) not in planned for row in state.listed_rows):
            self.notes.append("Earlier rows that this command does not list have fewer repeats, and cannot be chosen.")
        self.run = Run(self.out, state, self.plan, self.task)
        state.context = self._context()

    def _open_state(self) -> State:
        dataset, options = self.dataset, self.options
        check_folder(self.out, dataset.sources)
        # Renaming a column changes no number, but a saved model would still ask for the old name.
        naming = digest(json.dumps(dataset.recipe.to_json()))
        identity = dict(zip(upgrade.DATA_KEYS, (dataset.fingerprint, naming), strict=True))
        identity["metric"] = self.task.metric_name
        identity |= {name: getattr(options, name) for name in ("seed", "n_labeled", "test_fraction", "split")}
        as_older_run = functools.partial(upgrade.identity_as_older_run, dataset, options.metric is not None)
        has_fewer_labels = functools.partial(relabelling.has_fewer_labels, self._marks)
        return open_state(self.out, identity, as_older_run, has_fewer_labels)

    def _trial(self, repeat: int) -> Trial:
        options, seed = self.options, self.options.seed_of(repeat)
        split = data.make_split(
            self.dataset,
            seed=seed,
            test_fraction=options.test_fraction,
            n_labeled=self._n_labeled,
            blocks={"blocks": True, "rows": False}.get(options.split),
            copies=self._copies,
        )
        return Trial(self.dataset, split, repeat, seed)

    def _context(self) -> dict[str, Any]:
        dataset, sizes, described = self.dataset, self.first.sizes, self.task.describe(self.first)
        counts = {name: getattr(sizes, name) for name in ("n_learn", "n_labeled", "n_test")}
        return {
            "task": self.task.name,
            "metric": self.task.metric_name,
            "baselines": described["baselines"],
            "seed": self.options.seed,
            "data": {
                "name": dataset.name,
                "fingerprint": dataset.fingerprint,
                "description": list(dataset.description),
                "shape": list(sizes.row_shape),
                **counts,
                "classes": dataset.classes.tolist(),
                "effective_test_rows": described["effective_test_rows"],
            },
            "marks": self._marks,
            "descriptions": describe_methods(self.run.state.listed),
            "largest_ks": {each.label: each.k for each in self.plan.candidates if each.is_largest},
            "refit_on_all_labels": False,
            "notes": self.notes,
            "command": self.command,
            "settings": vars(self.options)
            | {"methods": self.run.state.listed, "repeats": self.repeats, "scheduler": None},
            "versions": {"jaxufl": __version__} | {name: importlib.metadata.version(name) for name in _LIBRARIES},
            "device": jax.devices()[0].device_kind,
            "n_devices": jax.device_count(),
        }
