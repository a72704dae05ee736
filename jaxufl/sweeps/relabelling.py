"""Going on in a run's folder after the user has labelled more of its rows."""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from jaxufl.compute.blocks import contiguous, mapped
from jaxufl.engine.candidate import Candidate
from jaxufl.estimators.learner import fitted_step
from jaxufl.steps import Chain
from jaxufl.storage.models import load
from jaxufl.storage.runs import State, read_state, row_path
from jaxufl.sweeps.candidates import describe
from jaxufl.tasks.trial import Trial


def marks_of(trial: Trial) -> dict[str, Any]:
    """What tells a later sweep that it has the same rows, in any order, and whether it learns from the same ones."""
    dataset = trial.dataset
    sums = mapped(lambda rows: np.nan_to_num(rows.reshape(len(rows), -1)).sum(1, np.float64), dataset.x)
    return {
        "rows": _digest(np.sort(sums)),
        "n_labels": int(np.count_nonzero(dataset.y >= 0)),
        "learned_from": _digest(contiguous(trial.x_learn)) + f" {trial.seed}",
    }


def has_fewer_labels(marks: dict[str, Any], earlier: State) -> bool:
    """Whether `earlier` is a run on the same rows, with fewer of them labelled."""
    then = earlier.context.get("marks", {})
    return then.get("rows") == marks["rows"] and then["n_labels"] < marks["n_labels"]


def fitted_before(out: Path | None, state: State, candidate: Candidate) -> Chain | None:
    """The candidate's steps as the run with fewer labels fitted them, if it did so on these very rows."""
    if out is None or state.earlier_labels is None:
        return None
    with contextlib.suppress(OSError, ValueError, KeyError):  # Then they are fitted again.
        earlier, now = read_state(folder := out / state.earlier_labels), describe(candidate)
        then = earlier.methods[candidate.label]
        same_rows = earlier.context["marks"]["learned_from"] == state.context["marks"]["learned_from"]
        if same_rows and all(then.get(name) == value for name, value in now.items() if "." in name):
            return Chain(*map(fitted_step, load(row_path(folder, candidate.name, candidate.k)).steps))
    return None


def _digest(array: np.ndarray) -> str:
    return hashlib.sha256(repr(array.shape).encode() + hashlib.sha256(array.data).digest()).hexdigest()[:16]
