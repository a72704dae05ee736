"""Going on with a run that an earlier release began. Its rows are computed again, whether or not they are listed."""

import ast
import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sklearn.base import clone

from jaxufl.data import Dataset
from jaxufl.estimators.storage import load
from jaxufl.estimators.svm_settings import SVMSettings
from jaxufl.sweeps.candidates import Candidate
from jaxufl.sweeps.folder import STATE
from jaxufl.sweeps.plan import Plan
from jaxufl.sweeps.store import RUN_VERSION, State, older_run_folder, read_state, row_path

DATA_KEYS = ("data set", "naming of columns and categories")


def identity_as_older_run(dataset: Dataset, is_metric_given: bool, older: State) -> dict[str, Any]:
    """Format 1 took no id for a group, kept row numbers as features, and let stray labels pick the metric."""
    then = older.context.get("data", {})
    fingerprints = dataset.fingerprint, dataclasses.replace(dataset, groups=None).fingerprint
    lost_columns = (
        dataset.recipe.layout is not None
        and (then.get("name"), then.get("classes")) == (dataset.name, dataset.classes.tolist())
        and then["n_learn"] + then["n_test"] == len(dataset.x)
        and then["shape"][0] > dataset.x.shape[1]
    )
    keys = [*DATA_KEYS] if older.identity["data set"] in fingerprints or lost_columns else []
    return {key: older.identity.get(key) for key in keys + ["metric"] * (not is_metric_given)}


def read_older_run(out: Path | None, state: State) -> tuple[Path, State] | None:
    """The folder and the state of the run that `state` computes again, if there is one."""
    if out is None or state.upgraded_from is None:
        return None
    folder = out if state.version < RUN_VERSION else older_run_folder(out, state)
    return (folder, read_state(folder)) if (folder / STATE).exists() else None


def with_older_rows(plan: Plan, state: State, folder: Path, older: State, metric: str) -> Plan:
    """`plan`, with the older run's candidates that it does not list and that still lack rows."""
    planned = {(each.label, each.k) for each in plan.candidates}
    settings = state.methods | {each.label: each.describe() for each in plan.candidates}
    missing = {row.key[:2] for row in older.listed_rows if row.key not in state.rows} - planned
    carried = [
        candidate
        for candidate in _saved_candidates(folder, older, missing, metric)
        if settings.get(candidate.label) in (None, candidate.describe())
    ]
    baseline = () if any(each.label == "raw" for each in carried) else plan.baseline
    return dataclasses.replace(plan, carried=carried, baseline=baseline)


def _saved_candidates(folder: Path, older: State, keys: set[tuple[str, int]], metric: str) -> Iterator[Candidate]:
    for label, k in sorted(keys, key=lambda key: (older.listed.index(key[0]), key[1])):
        # A row with no model, or whose optimizer was an object, is computed again only if the command lists it.
        with contextlib.suppress(FileNotFoundError, ValueError):
            steps = tuple(map(clone, load(row_path(folder, label, k)).steps))
            for step in steps:
                step.to_model().check()
            recorded = older.methods[label]
            svm = SVMSettings(recorded["kind"], recorded["scaling"], balanced=metric != "accuracy")
            yield Candidate(label, k, steps, svm, ast.literal_eval(recorded["c"]))
