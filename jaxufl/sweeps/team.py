"""One sweep on many hosts. Each runs its share of the candidates and hears the others' rows; the first writes."""

import io
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxufl.compute import hosts
from jaxufl.compute.blocks import row_slices
from jaxufl.estimators import storage
from jaxufl.estimators.together import is_plain
from jaxufl.sweeps.candidates import Candidate
from jaxufl.sweeps.plan import Plan
from jaxufl.sweeps.result import SweepResult
from jaxufl.sweeps.rows import Row
from jaxufl.sweeps.run import Run
from jaxufl.sweeps.scoring import Outcome
from jaxufl.sweeps.store import State, digest, to_json
from jaxufl.sweeps.trial import Trial

# The hosts meet after this many candidates each. More would share more work, and lose more when killed.
_CANDIDATES_A_TURN = 4


class TeamRun(Run):
    def __init__(self, out: Path | None, state: State, plan: Plan, metric: str) -> None:
        candidates = [*plan.candidates, *plan.baseline]
        if not all(is_plain(step) for each in candidates for step in each.steps):
            raise ValueError("Only jaxufl's own estimators can be swept on many hosts: others would need pickle.")
        check_alike("methods, K or settings", [plan.budget, [(each.k, each.describe()) for each in candidates]])
        super().__init__(out, state, plan, metric)

    def share_result(self, conclude: Callable[[], SweepResult]) -> SweepResult:
        """The first host concludes, and sends the others what it found."""
        self.check_some_row_succeeded()
        found = None if hosts.index() else conclude()
        summary, best = _unpack(hosts.from_first(_pack(found and (json.loads(to_json(found.summary)), found.best))))
        return SweepResult(self.state.table, summary, best)

    def _device_groups(self, repeats: int) -> int:
        return 1  # The hosts' messages must keep one order, so repeats take turns.

    def _missing(self, candidates: Sequence[Candidate], rows: dict[tuple[str, int], Row]) -> list[Candidate]:
        """Only the first host can see which rows still have their models."""
        missing = set(map(id, super()._missing(candidates, rows)))
        flags = hosts.from_first(bytes(id(each) in missing for each in candidates))
        return [each for each, is_missing in zip(candidates, flags, strict=True) if is_missing]

    def _is_done(self, row: Row | None) -> bool:
        return hosts.index() > 0 or super()._is_done(row)

    def _compute(
        self, trial: Trial, missing: Sequence[Candidate], among: Sequence[Candidate], record: Callable[[Outcome], None]
    ) -> None:
        wanted = set(map(id, missing))
        for turn in row_slices(len(among), _CANDIDATES_A_TURN * hosts.count()):
            mine = deal(among[turn], self.plan, hosts.count())[hosts.index()]
            outcomes: list[Outcome] = []
            super()._compute(trial, [each for each in mine if id(each) in wanted], mine, outcomes.append)
            # Only the first repeat's models are kept.
            news = [[vars(row), None if trial.repeat else model, predictions] for row, model, predictions in outcomes]
            for message in hosts.exchange(_pack(news)):
                for row, model, predictions in _unpack(message):
                    record(Outcome(Row(**row), None if hosts.index() else model, predictions))


def deal(candidates: Sequence[Candidate], plan: Plan, n_hands: int) -> list[list[Candidate]]:
    """Hands of about equal estimated cost: the dearest candidate first, each to the lightest hand."""
    hands: list[list[Candidate]] = [[] for _ in range(n_hands)]
    for candidate in sorted(candidates, key=lambda each: -plan.cost([each])):
        hands[np.argmin([plan.cost(hand) for hand in hands])].append(candidate)
    return hands


def first_hosts_state(state: State, repeats: int | None) -> State:
    check_alike("data or options", [state.identity, repeats])
    return State.from_fields(json.loads(hosts.from_first(state.to_json().encode())))


def check_alike(subject: str, value: Any) -> None:
    if len(set(hosts.exchange(digest(to_json(value)).encode()))) > 1:
        raise ValueError(f"The hosts were given different {subject}. Run the same command on the same data on each.")


def _pack(value: Any) -> bytes:
    with io.BytesIO() as file:
        storage.write(value, file)
        return file.getvalue()


def _unpack(message: bytes) -> Any:
    return storage.read(io.BytesIO(message), "Another host's message")
