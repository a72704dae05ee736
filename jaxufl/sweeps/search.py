"""Searches: pure functions from the rows so far to the candidates to run next."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from jaxufl.compute.groups import grouped
from jaxufl.engine.candidate import Candidate
from jaxufl.engine.costs import closing_seconds, total_seconds
from jaxufl.tasks import choice
from jaxufl.tasks.base import Task
from jaxufl.tasks.rows import Row
from jaxufl.tasks.trial import Sizes

# One repeat's finished rows, by method and K.
Finished = Mapping[tuple[str, int], Row]
# One method's candidates, in stages of ever larger K.
Stages = Sequence[Sequence[Candidate]]

_HEATS_SHARE, _COSTLY_SHARE = 0.4, 1 / 60  # Of the budget.
_FINALISTS, _FINAL_ERROR_RATIO = 4, 1.15


@dataclasses.dataclass(frozen=True)
class Grid:
    """Runs every candidate, in one round."""

    candidates: Sequence[Candidate]
    budget = deadline = None
    heats: ClassVar[Mapping[Candidate, Candidate]] = {}

    def next(self, rows: Finished) -> Sequence[Candidate]:
        """The round that is not finished yet, whole; nothing once the search is over."""
        return self.candidates if _is_unfinished(self.candidates, rows) else ()


@dataclasses.dataclass(frozen=True)
class Race:
    """Runs each method's first stage, and then the next stages of those that keep up, while the budget lasts.

    Attributes:
        budget: the seconds that a repeat may take, by the estimates.
        deadline: the seconds that it may take by the clock.
        heats: the heat of each candidate of a first stage that must qualify in one.
    """

    methods: Sequence[Stages]
    sizes: Sizes
    task: Task
    budget: float
    deadline: float
    heats: Mapping[Candidate, Candidate] = dataclasses.field(default_factory=dict)

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for stages in self.methods for stage in stages for candidate in stage]

    def next(self, rows: Finished) -> Sequence[Candidate]:
        """The first round that is not finished yet, whole; nothing once the search is over."""
        return next((each for each in self._rounds(rows) if _is_unfinished(each, rows)), ())

    def expected_seconds(self) -> float:
        """If the usual winner wins, and its third stage is not needed."""
        favourite = max(reversed(self.methods), key=lambda stages: stages[0][-1].prior or 0)
        others = [
            each for stages in self.methods for each in stages[0] if each not in self.heats or self._is_baseline(each)
        ]
        likely = [*self.heats.values(), *others, *favourite[0][-_FINALISTS:], *itertools.chain(*favourite[1:2])]
        seconds = total_seconds(list(dict.fromkeys(likely)), self.sizes) + closing_seconds(likely[-1], self.sizes)
        return min(seconds, max(self.budget, total_seconds(self.methods[0][0], self.sizes)))

    def _rounds(self, rows: Finished) -> Iterator[list[Candidate]]:
        """Replays the race. A round's rows must be there before the next round is asked for."""
        live, spent = self.methods, list[Candidate]()
        for heat in self.heats.values():
            spent += [heat] * (total_seconds([*spent, heat], self.sizes) <= _HEATS_SHARE * self.budget)
        if spent:
            yield list(spent)
            live = self._qualified(rows, spent)
        for number in itertools.count():
            if not (live := self._affordable(live, number, spent)):
                return
            yield (candidates := [candidate for stages in live for candidate in stages[number]])
            spent += candidates
            histories = [[[rows[each.key] for each in stage] for stage in stages[: number + 1]] for stages in live]
            promising = self.task.still_in_race(histories, [rows[each.key] for each in spent if not each.is_heat])
            live = [live[at] for at in promising if not self._is_not_worth_it(live[at][number + 1 :], histories[at])]

    def _qualified(self, rows: Finished, heats: Sequence[Candidate]) -> list[Stages]:
        """The methods that go on from the heats, each with its finalists alone: the best, the baseline, and the rest.

        More labels can change the order of classifiers, so each kind's best qualifies unless it is hopeless. A method
        that is not hopeless also goes on to its larger K. A candidate that the budget rules out sets no standard.
        """
        tried = {each: rows[heat.key] for each, heat in self.heats.items() if heat in heats}
        results = {each: row for each, row in tried.items() if self._fits([each], heats)}
        ranked = sorted(results, key=lambda each: -(results[each].val_score or -math.inf))
        is_near = functools.partial(choice.is_near, every_row=list(results.values()))
        hopeful = [each for each in ranked if is_near(results[each])]
        finalists = {each for each in hopeful[:_FINALISTS] if is_near(results[each], error_ratio=_FINAL_ERROR_RATIO)}
        finalists |= {kind[0] for kind in grouped(hopeful, lambda each: each.probe.name)}

        def place(stages: Stages) -> float:
            best = min((ranked.index(each) for each in stages[0] if each in results), default=len(ranked))
            return 0.5 if self._is_baseline(stages[0][0]) else best if stages[0][0] in self.heats else 0

        methods = []
        for first, *later in sorted(self.methods, key=place):
            kept = [each for each in first if each in finalists or each not in tried or self._is_baseline(each)]
            goes_on = any(each in hopeful or each not in tried for each in first)
            methods.append([stage for stage in (kept, *later * goes_on) if stage])
        return [stages for stages in methods if stages]

    def _fits(self, stage: Sequence[Candidate], spent: Sequence[Candidate]) -> bool:
        return total_seconds([*spent, *stage], self.sizes) + closing_seconds(stage[-1], self.sizes) <= self.budget

    def _is_baseline(self, candidate: Candidate) -> bool:
        return candidate.label == self.task.baseline

    def _is_not_worth_it(self, remaining: Stages, history: Sequence[Sequence[Row]]) -> bool:
        """Where labels are many, validation can tell that a costly stage would gain nothing."""
        is_costly = (
            bool(self.heats and remaining) and total_seconds(remaining[0], self.sizes) > _COSTLY_SHARE * self.budget
        )
        return is_costly and choice.has_levelled_off(history)

    def _affordable(self, methods: Sequence[Stages], number: int, spent: Sequence[Candidate]) -> list[Stages]:
        """The methods that may run this stage. After the first round, better ones reserve all their stages."""
        chosen: list[Stages] = []
        for stages in methods:
            for index, stage in enumerate(stages[number:] if number else stages[:1]):
                if not number and self.heats:  # Fewer finalists are better than none.
                    while len(stage) > 1 and not self._fits(stage, spent):
                        stages = [stage := stage[:-1], *stages[1:]]
                if not self._fits(stage, spent):
                    break
                spent = [*spent, *stage]
                chosen += [stages] if index == 0 else []
        # If nothing fits, the plan's first stage runs whatever it costs, so that there is always a result.
        return chosen or ([] if number else [self.methods[0]])


def _is_unfinished(candidates: Sequence[Candidate], rows: Finished) -> bool:
    return any(candidate.key not in rows for candidate in candidates)
