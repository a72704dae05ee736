"""Searches: pure functions from the rows so far to the candidates to run next."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence

from jaxufl.engine.candidate import Candidate
from jaxufl.engine.costs import total_seconds
from jaxufl.tasks.base import Task
from jaxufl.tasks.rows import Row
from jaxufl.tasks.trial import Sizes

# One repeat's finished rows, by method and K.
Finished = Mapping[tuple[str, int], Row]
# One method's candidates, in stages of ever larger K.
Stages = Sequence[Sequence[Candidate]]


@dataclasses.dataclass(frozen=True)
class Grid:
    """Runs every candidate, in one round."""

    candidates: Sequence[Candidate]
    budget = None

    def next(self, rows: Finished) -> Sequence[Candidate]:
        """The round that is not finished yet, whole; nothing once the search is over."""
        return self.candidates if _is_unfinished(self.candidates, rows) else ()


@dataclasses.dataclass(frozen=True)
class Race:
    """Runs each method's first stage, and then the next stages of those that keep up, while the budget lasts.

    Attributes:
        budget: the estimated seconds that a repeat may take.
    """

    methods: Sequence[Stages]
    sizes: Sizes
    task: Task
    budget: float

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for stages in self.methods for stage in stages for candidate in stage]

    def next(self, rows: Finished) -> Sequence[Candidate]:
        """The first round that is not finished yet, whole; nothing once the search is over."""
        return next((each for each in self._rounds(rows) if _is_unfinished(each, rows)), ())

    def _rounds(self, rows: Finished) -> Iterator[list[Candidate]]:
        """Replays the race. A round's rows must be there before the next round is asked for."""
        live, spent = self.methods, list[Candidate]()
        for number in itertools.count():
            if not (live := self._affordable(live, number, spent)):
                return
            yield (candidates := [candidate for stages in live for candidate in stages[number]])
            spent += candidates
            histories = [[[rows[each.key] for each in stage] for stage in stages[: number + 1]] for stages in live]
            live = [live[index] for index in self.task.still_in_race(histories, [rows[each.key] for each in spent])]

    def _affordable(self, methods: Sequence[Stages], number: int, spent: Sequence[Candidate]) -> list[Stages]:
        """The methods that may run this stage. After the first round, better ones reserve all their stages."""
        chosen: list[Stages] = []
        for stages in methods:
            for index, stage in enumerate(stages[number:] if number else stages[:1]):
                # The very first stage runs whatever it costs, so that there is always a result.
                if spent and total_seconds([*spent, *stage], self.sizes) > self.budget:
                    break
                spent = [*spent, *stage]
                chosen += [stages] if index == 0 else []
        return chosen


def _is_unfinished(candidates: Sequence[Candidate], rows: Finished) -> bool:
    return any(candidate.key not in rows for candidate in candidates)
