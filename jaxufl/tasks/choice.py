"""Choosing among candidates by their validation scores, and saying how sure that choice is."""

import math
from collections.abc import Sequence
from typing import Any

from jaxufl.compute.groups import grouped
from jaxufl.tasks.base import Point, comparable_points, mean_of
from jaxufl.tasks.rows import Row

_HOPELESS_ERROR_RATIO = 1.5
_LEAST_GAIN = 1.5  # In standard errors, for each doubling of K.


def best_point(points: Sequence[Point]) -> Point:
    """The best validation score, after the head start that the sweep's own plan gives to usual winners.

    Within a method, a tie goes to the smaller K. Between methods, it goes to the lower validation log loss.
    """
    if points[0][0].val_score is None:
        return max(points, key=lambda point: (point[0].prior or 0, point[0].method != "raw", point[0].k))
    noise = _noise(points)

    def merit(point: Point) -> float:
        return round(_validated(point) + noise * (point[0].prior or 0), 9)

    leaders = [
        max(of_method, key=lambda point: (merit(point), -point[0].k))
        for of_method in grouped(points, lambda point: point[0].method)
    ]
    return max(leaders, key=lambda point: (merit(point), -(mean_of(point, "val_log_loss") or 0), -point[0].k))


def describe_winner(rows: Sequence[Row], columns: Sequence[str] = ()) -> dict[str, Any]:
    """Its scores and other `columns`, the smallest K that is level with it, and the other methods that are."""
    points = comparable_points(rows)
    chosen, methods = best_point(points), {point[0].method for point in points}
    # The overall winner was chosen with every repeat's validation rows, some of which are other repeats' test rows.
    by_repeat = grouped((row for row in rows if row.method in methods), lambda row: row.repeat)
    own_choices = [row for repeat in by_repeat for row in best_point(comparable_points(repeat))]
    names = ("val_score", "test_score", "test_stderr", *columns)
    best = {name: mean_of(own_choices if name.startswith("test_") else chosen, name) for name in names}
    if best["val_score"] is None:
        return best | {"level_with": []}
    good_enough = round(best["val_score"] - mean_of(chosen, "val_stderr"), 9)
    level = [point[0] for point in sorted(points, key=_validated, reverse=True) if _validated(point) >= good_enough]
    return best | {
        "smallest_k": min(row.k for row in level if row.method == chosen[0].method),
        "level_with": list(dict.fromkeys(row.method for row in level if row.method != chosen[0].method)),
    }


def still_in_race(histories: Sequence[Sequence[Sequence[Row]]], every_row: Sequence[Row]) -> list[int]:
    """The methods whose last stage improved on their earlier ones, and whose error is not far above the leader's."""
    bests = [list(map(_best, history)) for history in histories]

    def is_promising(*earlier_and_last: Row) -> bool:
        *earlier, last = (_validated([row]) for row in earlier_and_last)
        return is_near(earlier_and_last[-1], every_row) and last > max(earlier, default=-math.inf)

    promising = [index for index, best in enumerate(bests) if is_promising(*best)]
    return sorted(promising, key=lambda index: -_validated(bests[index][-1:]))


def is_near(row: Row, every_row: Sequence[Row], error_ratio: float = _HOPELESS_ERROR_RATIO) -> bool:
    """Whether the row's error is at most this many times the leader's, plus a standard error."""
    leader = _validated([_best(every_row)])
    perfect = 1 if leader > 0 else 0  # A scorer that is a loss is negative.
    return perfect - _validated([row]) <= error_ratio * (perfect - leader) + (row.val_stderr or 0)


def has_levelled_off(history: Sequence[Sequence[Row]]) -> bool:
    """Whether the last doublings of K gained so little that a further stage would gain under a standard error."""
    if len(history) < 2:
        return False
    before, last = map(_best, history[-2:])
    return _validated([last]) - _validated([before]) < _LEAST_GAIN * math.log2(last.k / before.k) * (
        last.val_stderr or 0
    )


def _best(rows: Sequence[Row]) -> Row:
    return max(rows, key=lambda row: _validated([row]))


def _noise(points: Sequence[Point]) -> float:
    return mean_of(max(points, key=_validated), "val_stderr") or 0


def _validated(point: Point) -> float:
    score = mean_of(point, "val_score")
    return -math.inf if score is None else round(score, 9)
