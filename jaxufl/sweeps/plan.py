"""Which candidates to run, and in what order: the full grid that was asked for, or a race under a budget."""

import bisect
import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jaxufl.compute.groups import grouped
from jaxufl.estimators.patch_features import PatchFeatures
from jaxufl.estimators.svm_settings import LIBSVM_MOST_CLASSES, Kind, SVMSettings
from jaxufl.sweeps import costs
from jaxufl.sweeps.candidates import Candidate, at_each_k, named_methods, variants
from jaxufl.sweeps.defaults import GRID_KS, GRID_METHODS, Entry, default_entries
from jaxufl.sweeps.methods import METHODS
from jaxufl.sweeps.options import SweepOptions
from jaxufl.sweeps.rows import Row
from jaxufl.sweeps.trial import Sizes

Rung = Sequence[Candidate]
Ladder = Sequence[Rung]

# libsvm's time grows with the square of the rows.
LIBSVM_MOST_ROWS = 10_000
LIBSVM_MOST_VALUES = 10_000_000
_RACE_BYTES_A_SECOND = 10_000_000
_HOPELESS_ERROR_RATIO = 1.5


@dataclasses.dataclass(frozen=True)
class Plan:
    """A ladder for each method, whose rungs hold ever larger K.

    Attributes:
        budget: the estimated seconds that a repeat may take. Without one, every rung is run.
        baseline: the raw features, for comparison, where they are not among the ladders.
        overlap: whether learning and SVMs may run side by side, at the price of blurring their times.
        carried: the candidates of an older run in the same folder, which are run whatever the budget.
    """

    ladders: Sequence[Ladder]
    sizes: Sizes
    budget: float | None = None
    baseline: Sequence[Candidate] = ()
    notes: Sequence[str] = ()
    overlap: bool = True
    carried: Sequence[Candidate] = ()

    @property
    def candidates(self) -> list[Candidate]:
        return [*self.carried, *(candidate for ladder in self.ladders for rung in ladder for candidate in rung)]

    def cost(self, candidates: Sequence[Candidate]) -> float:
        return sum(costs.seconds(candidate, self.sizes) for candidate in candidates)

    def rounds(self, rows: Mapping[tuple[str, int], Row]) -> Iterator[list[Candidate]]:
        """Yields the candidates to run next. `rows` must hold their results before the next round is asked for."""
        if self.budget is None:
            yield [*self.candidates, *self.baseline]
            return
        if self.carried:
            yield list(self.carried)
        left, live, leader = self.budget, list(self.ladders), 0.0
        for height in itertools.count():
            live = self._affordable(live, height, left)
            if not live:
                return
            candidates = [candidate for ladder in live for candidate in ladder[height]]
            yield candidates
            left -= self.cost(candidates)
            climbs = [[_best_of(rung, rows) for rung in ladder[: height + 1]] for ladder in live]
            leader = max(leader, *(climb[-1].val_score or 0 for climb in climbs))
            if self.sizes.n_labeled:
                ranked = sorted(zip(live, climbs, strict=True), key=lambda pair: -(pair[1][-1].val_score or 0))
                live = [ladder for ladder, climb in ranked if _is_promising(climb, leader)]

    def _affordable(self, ladders: Sequence[Ladder], height: int, left: float) -> list[Ladder]:
        """The ladders that may take their next rung. After the first round, better ones reserve their whole climb."""
        chosen: list[Ladder] = []
        for ladder in ladders:
            for index, rung in enumerate(ladder[height:] if height else ladder[:1]):
                # The very first rung runs whatever it costs, so that there is always a result.
                if self.cost(rung) > left and (height or chosen):
                    break
                left -= self.cost(rung)
                chosen += [ladder] if index == 0 else []
        return chosen


def make_plan(options: SweepOptions, sizes: Sizes, metric: str, earlier_kind: Kind | None = None) -> Plan:
    """`earlier_kind` is the SVM of the rows that this sweep adds to, if there are any."""

    def with_svm(candidates: Sequence[Candidate], kind: Kind) -> list[Candidate]:
        scaling: Any = "columns" if isinstance(candidates[0].steps[0], PatchFeatures) else "shared"
        svm, cs = SVMSettings(kind, scaling, balanced=metric != "accuracy"), tuple(options.c or ())
        return [dataclasses.replace(candidate, svm=svm, cs=cs or None) for candidate in candidates]

    def ladders_of(entry: Entry) -> list[Ladder]:
        ladders, tops = [], [max(ks) for ks in entry.rungs]
        for label, method in variants(named_methods([entry.method]), entry.settings, entry.patch):
            candidates, _ = at_each_k(entry.label(label), method, list(itertools.chain(*entry.rungs)), sizes)
            candidates = with_svm(candidates, options.classifier or entry.classifier or linear_kind(candidates, sizes))
            ladders.append(grouped(candidates, lambda candidate: bisect.bisect_left(tops, candidate.k)))
        if entry.then is None:
            return list(ladders)
        return [[*lower, *upper] for lower, upper in zip(ladders, ladders_of(entry.then), strict=True)]

    if options.methods is None and options.ks is None and options.patch is None and not options.settings:
        ladders = itertools.chain(*map(ladders_of, default_entries(sizes, options.classifier is None)))
        return Plan([_within_memory(each, sizes, options.time_budget) for each in ladders], sizes, options.time_budget)

    methods = variants(named_methods(options.methods or GRID_METHODS), options.settings, options.patch)
    grid, notes = zip(
        *(at_each_k(label, method, options.ks or GRID_KS, sizes) for label, method in methods), strict=True
    )
    kind = options.classifier or earlier_kind or linear_kind(list(itertools.chain(*grid)), sizes)
    baseline = []
    if sizes.n_labeled and all(rung[0].label != "raw" for rung in grid):
        baseline = at_each_k("raw", METHODS["raw"], [], sizes)[0]
        baseline = with_svm(baseline, kind if linear_kind(baseline, sizes) == "svc" else "linear_svm")
    return Plan([[with_svm(rung, kind)] for rung in grid], sizes, None, baseline, list(itertools.chain(*notes)))


def linear_kind(candidates: Sequence[Candidate], sizes: Sizes) -> Kind:
    values = sizes.n_labeled * max(map(costs.dimension, candidates))
    small = sizes.n_labeled <= LIBSVM_MOST_ROWS and values <= LIBSVM_MOST_VALUES
    return "svc" if small and sizes.n_classes <= LIBSVM_MOST_CLASSES else "linear_svm"


def _within_memory(ladder: Ladder, sizes: Sizes, budget: float) -> Ladder:
    """Leaves out the later rungs whose features are too large for the budget."""
    first, *later = ladder
    return [first, *(rung for rung in later if costs.peak_bytes(rung[-1], sizes) <= _RACE_BYTES_A_SECOND * budget)]


def _best_of(rung: Rung, rows: Mapping[tuple[str, int], Row]) -> Row:
    return max((rows[candidate.label, candidate.k] for candidate in rung), key=lambda row: row.val_score or 0)


def _is_promising(climb: Sequence[Row], leader: float) -> bool:
    """Whether a method's last rung improved on those below, and its error is not far above the leader's."""
    *earlier, score = (row.val_score or 0 for row in climb)
    near = 1 - score <= _HOPELESS_ERROR_RATIO * (1 - leader) + (climb[-1].val_stderr or 0)
    return near and score > max(earlier, default=0)
