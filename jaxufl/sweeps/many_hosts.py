"""One sweep on many hosts. Each runs its share of the candidates and hears the others' rows; the first writes.

On one host, the checks here do nothing and values come back as they are.
"""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from jaxufl.compute import hosts
from jaxufl.compute.blocks import row_slices
from jaxufl.engine.candidate import Candidate, Outcome
from jaxufl.engine.costs import total_seconds
from jaxufl.engine.evaluate import Work, evaluate
from jaxufl.estimators.learner import is_plain
from jaxufl.probes.foreign import ForeignProbe
from jaxufl.storage import models
from jaxufl.storage.runs import State, digest, to_json
from jaxufl.sweeps.candidates import describe
from jaxufl.sweeps.plan import Plan
from jaxufl.sweeps.result import SweepResult
from jaxufl.tasks.base import Task
from jaxufl.tasks.rows import Key, Row
from jaxufl.tasks.trial import Sizes

# The hosts meet after this many candidates each. More would share more work, and lose more when killed.
_CANDIDATES_A_TURN = 4


def evaluate_together(work: Work, task: Task, executor: Executor, overlap: bool) -> Iterator[Outcome]:
    """Every host's outcomes, on every host."""
    for turn in row_slices(len(work.among), _CANDIDATES_A_TURN * hosts.count()):
        mine = _deal(work.among[turn], work.trial.sizes, hosts.count())[hosts.index()]
        share = work._replace(candidates=[each for each in mine if each in work.candidates], among=mine)
        # Only the first repeat's models are kept.
        news = [
            [vars(row), *([] if row.repeat else fitted)] for row, *fitted in evaluate([share], task, executor, overlap)
        ]
        for message in hosts.exchange(_pack(news)):
            yield from (Outcome(Row(**row), *([] if hosts.index() else fitted)) for row, *fitted in _unpack(message))


def check_plan(plan: Plan) -> None:
    if hosts.count() == 1:
        return
    candidates = [*plan.candidates, *plan.baseline]
    if any(isinstance(each.probe, ForeignProbe) or not all(map(is_plain, each.transformers)) for each in candidates):
        raise ValueError("Only jaxufl's own estimators can be swept on many hosts: others would need pickle.")
    _check_alike("methods, K or settings", [plan.search.budget, [(each.k, describe(each)) for each in candidates]])


def first_hosts_state(state: State, repeats: int | None) -> State:
    if hosts.count() == 1:
        return state
    _check_alike("data or options", [state.identity, repeats])
    return State.from_fields(json.loads(hosts.from_first(state.to_json().encode())))


def as_on_first(keys: set[Key]) -> set[Key]:
    """Only the first host can see which rows still have their models."""
    return keys if hosts.count() == 1 else set(_unpack(hosts.from_first(_pack(list(keys)))))


def first_hosts_result(conclude: Callable[[], SweepResult], state: State) -> SweepResult:
    """The first host concludes, and sends the others what it found, but for the answers about rows."""
    if hosts.count() == 1:
        return conclude()
    found = None if hosts.index() else conclude()
    summary, best = _unpack(hosts.from_first(_pack(found and (json.loads(to_json(found.summary)), found.best))))
    return SweepResult(state.table, summary, best)


def _deal(candidates: Sequence[Candidate], sizes: Sizes, n_hosts: int) -> list[list[Candidate]]:
    """Shares of about equal estimated cost: the dearest candidate first, each to the lightest share."""
    shares: list[list[Candidate]] = [[] for _ in range(n_hosts)]
    for candidate in sorted(candidates, key=lambda each: -total_seconds([each], sizes)):
        shares[np.argmin([total_seconds(share, sizes) for share in shares])].append(candidate)
    return shares


def _check_alike(subject: str, value: Any) -> None:
    if len(set(hosts.exchange(digest(to_json(value)).encode()))) > 1:
        raise ValueError(f"The hosts were given different {subject}. Run the same command on the same data on each.")


def _pack(value: Any) -> bytes:
    with io.BytesIO() as file:
        models.write(value, file)
        return file.getvalue()


def _unpack(message: bytes) -> Any:
    return models.read(io.BytesIO(message), "Another host's message")
