"""summary.json: what was chosen, and everything behind it."""

from collections.abc import Sequence
from typing import Any

from jaxufl.storage.runs import State
from jaxufl.tasks import TASKS, heats
from jaxufl.tasks.base import Point, mean_of
from jaxufl.tasks.errors import ERRORS
from jaxufl.tasks.rows import Row

_SCORES = ("val_accuracy", "test_accuracy", "val_score", "test_score", "test_interval", "smallest_k", "level_with")

_STOPPED = "The time ran out before the whole plan had run. To go on, repeat the command with a larger --time_budget."


def summarise(state: State, complete: bool) -> dict[str, Any]:
    """The summary, but for what needs the chosen model itself."""
    task, rows, context = TASKS[state.context["task"]], state.listed_rows, state.context
    best = None
    if chosen := task.choose(rows):
        best = _place_in_grid(chosen, rows, context) | dict.fromkeys(_SCORES) | task.best_scores(rows, context)
    baseline = [row for row in state.rows.values() if row.method == task.baseline and row.test_score is not None]
    return {"complete": complete, "best": best, **context} | {
        "baselines": context["baselines"] | _raw_scores(baseline),
        "repeats": len({row.repeat for row in rows}),
        "methods": {label: state.methods[label] for label in state.listed},
        "test": None,
        "by_labels": _by_labels(state),
        "ran": list(dict.fromkeys(row.method for row in rows)),
        "heats": heats.describe(list(state.rows.values())),
        "stopped_by_clock": bool(state.stops),
        "notes": [*context["notes"], *[_STOPPED] * bool(state.stops)],
    }


def _by_labels(state: State) -> list[dict[str, Any]]:
    """Where several numbers of labels were swept, each method's test score at each, at the K that validation chose."""
    task = TASKS[state.context["task"]]
    return [
        {"n_labeled": count, "method": point[0].method, "k": point[0].k, "test_score": mean_of(point, "test_score")}
        for count, rows in (state.rows_by_labels if state.fewer_labels else {}).items()
        for point in task.choose_for_each_method(rows)
    ]


def _raw_scores(rows: Sequence[Row]) -> dict[str, Any]:
    if not rows:
        return {"raw": None}
    errors = {f"raw_{name}": value for name in ERRORS if (value := mean_of(rows, f"test_{name}")) is not None}
    return {"raw": mean_of(rows, "test_score")} | errors


def _place_in_grid(chosen: Point, rows: Sequence[Row], context: dict[str, Any]) -> dict[str, Any]:
    first = chosen[0]
    ks = {row.k for row in rows if row.method == first.method}
    # The sweep's own plan begins as low as is of use.
    edges = {max(ks), min(ks) if first.prior is None else 1} - {1, context["largest_ks"].get(first.method)}
    named = {name: getattr(first, name) for name in ("method", "k", "classifier", "c", "dimension", "objective")}
    return named | {"n_ks": len(ks), "at_edge": len(ks) > 1 and first.k in edges}
