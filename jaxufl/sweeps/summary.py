"""Choosing among rows, on validation scores alone, and saying what was chosen."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from jaxufl.compute.groups import grouped
from jaxufl.sweeps import metrics
from jaxufl.sweeps.rows import Row
from jaxufl.sweeps.store import State

# With no labels the objective falls with K for ever; the choice is the first K to make this share of the fall.
_ELBOW = 0.9


def choose(rows: Sequence[Row]) -> list[Row]:
    """The repeats of the best method and K; none if every row failed.

    Within a method, a tie goes to the smaller K. Between methods, it goes to the lower validation log loss.
    """
    groups = _comparable(rows)
    if not groups:
        return []
    if groups[0][0].val_score is None:
        return _elbow(groups)
    leaders = [
        max(points, key=lambda group: (_score(group), -group[0].k))
        for points in grouped(groups, lambda group: group[0].method)
    ]
    return max(leaders, key=lambda group: (_score(group), -_mean(group, "val_log_loss"), -group[0].k))


def summarise(state: State, complete: bool) -> dict[str, Any]:
    """summary.json, but for what needs the chosen model itself."""
    rows = state.listed_rows
    raw = [row for row in state.rows.values() if row.method == "raw" and row.test_score is not None]
    summary = {
        "complete": complete,
        "best": _best(rows, state.context) if choose(rows) else None,
        **state.context,
    }
    summary["baselines"] = summary["baselines"] | {"raw": _mean(raw, "test_score") if raw else None}
    summary["repeats"] = len({row.repeat for row in rows})
    return summary | {"methods": {label: state.methods[label] for label in state.listed}, "test": None}


def _best(rows: Sequence[Row], context: dict[str, Any]) -> dict[str, Any]:
    chosen = choose(rows)
    first = chosen[0]
    best: dict[str, Any] = {name: getattr(first, name) for name in ("method", "k", "classifier", "c", "dimension")}
    best |= dict.fromkeys(["val_accuracy", "test_accuracy", "val_score", "test_score", "test_interval", "smallest_k"])
    siblings = [group for group in _comparable(rows) if group[0].method == first.method]
    ks = {row.k for row in rows if row.method == first.method}
    edges = {min(ks), max(ks)} - {1, context["largest_ks"].get(first.method)}
    best |= {"objective": first.objective, "at_edge": len(ks) > 1 and first.k in edges}
    if first.val_score is None:
        return best
    # The overall winner was chosen with every repeat's validation rows, some of which are other repeats' test rows.
    methods = {group[0].method for group in _comparable(rows)}
    by_repeat = grouped((row for row in rows if row.method in methods), lambda row: row.repeat)
    own_choices = [row for repeat in by_repeat for row in choose(repeat)]
    best |= {name: _mean(chosen, name) for name in ("val_accuracy", "val_score")}
    best |= {name: _mean(own_choices, name) for name in ("test_accuracy", "test_score")}
    good_enough = best["val_score"] - _mean(chosen, "val_stderr")
    return best | {
        "test_interval": metrics.interval(best["test_score"], context["data"]["effective_test_rows"]),
        "smallest_k": min(group[0].k for group in siblings if _score(group) >= good_enough),
    }


def _comparable(rows: Sequence[Row]) -> list[list[Row]]:
    """Rows by method and K, keeping those that never failed and were run in the most repeats."""
    points = grouped(sorted(rows, key=lambda row: row.repeat), lambda row: (row.method, row.k))
    first_repeat = min((row.repeat for row in rows), default=0)
    groups = [
        group for group in points if group[0].repeat == first_repeat and all(row.status != "failed" for row in group)
    ]
    most = max(map(len, groups), default=0)
    return [group for group in groups if len(group) == most]


def _elbow(groups: list[list[Row]]) -> list[Row]:
    measured = [group for group in groups if group[0].objective is not None]
    if not measured:
        return groups[-1]
    rivals = [group for group in measured if group[0].objective_name == measured[0][0].objective_name]
    values = [_mean(group, "objective") for group in rivals]
    enough = min(values) + (1 - _ELBOW) * (max(values) - min(values))
    return min(
        (group for group, value in zip(rivals, values, strict=True) if value <= enough),
        key=lambda group: (group[0].k, _mean(group, "objective")),
    )


def _score(group: Sequence[Row]) -> float:
    return round(_mean(group, "val_score"), 9)


def _mean(rows: Sequence[Row], column: str) -> float:
    return fmean(getattr(row, column) for row in rows)
