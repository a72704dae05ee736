"""Going on with a run that an earlier release began. Its rows are computed again, whether or not they are listed."""

import ast
import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sklearn.base import clone

from jaxufl.data import Dataset
from jaxufl.engine.candidate import Candidate
from jaxufl.probes import probe_class
from jaxufl.storage.folder import STATE
from jaxufl.storage.models import load
from jaxufl.storage.runs import RUN_VERSION, State, older_run_folder, read_state, row_path
from jaxufl.sweeps.candidates import at_each_k, describe
from jaxufl.sweeps.methods import Method
from jaxufl.sweeps.plan import Plan
from jaxufl.tasks.base import Task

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
    return {
        key: older.identity.get(key) for key in keys + ["metric"] * (not is_metric_given or not len(dataset.classes))
    }


def read_older_run(out: Path | None, state: State) -> tuple[Path, State] | None:
    """The folder and the state of the run that `state` computes again, if there is one."""
    if out is None or state.upgraded_from is None:
        return None
    folder = out if state.version < RUN_VERSION else older_run_folder(out, state)
    return (folder, read_state(folder)) if (folder / STATE).exists() else None


def with_older_rows(plan: Plan, state: State, folder: Path, older: State, task: Task) -> Plan:
    """`plan`, with the older run's candidates that it does not list and that still lack rows."""
    missing = {row.key[:2] for row in older.listed_rows if row.key not in state.rows}
    missing -= {each.key for each in plan.candidates}
    listed = {each.label: each for each in plan.candidates}
    carried = [
        candidate
        for candidate in _saved_candidates(folder, older, {key for key in missing if key[0] not in listed}, plan, task)
        if state.methods.get(candidate.label) in (None, describe(candidate))
    ]
    # A method's defaults may have changed since, and its curve must be of one model: the one that is listed now.
    for label, k in sorted(key for key in missing if key[0] in listed):
        carried += at_each_k(label, Method(label, listed[label].transformers), [k], plan.sizes, listed[label].probe)[0]
    baseline = () if any(each.label == task.baseline for each in carried) else plan.baseline
    return dataclasses.replace(plan, carried=carried, baseline=baseline)


def _saved_candidates(
    folder: Path, older: State, keys: set[tuple[str, int]], plan: Plan, task: Task
) -> Iterator[Candidate]:
    for label, k in sorted(keys, key=lambda key: (older.listed.index(key[0]), key[1])):
        # A row with no model, or whose optimizer was an object, is computed again only if the command lists it.
        with contextlib.suppress(FileNotFoundError, ValueError):
            method = Method(label, tuple(map(clone, load(row_path(folder, label, k)).steps)))
            recorded: Any = older.methods[label]
            probe = probe_class(recorded["kind"])(
                recorded["scaling"], task.weighs_classes, ast.literal_eval(recorded["c"])
            )
            yield from at_each_k(label, method, [k], plan.sizes, probe)[0]
