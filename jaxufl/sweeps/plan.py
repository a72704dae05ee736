"""Which candidates to run, and in what order: the full grid that was asked for, or a race under a budget."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from jaxufl.estimators.patch_features import PatchFeatures
from jaxufl.estimators.svm_training import Kind, SVMSettings
from jaxufl.sweeps import costs
from jaxufl.sweeps.candidates import Candidate, at_each_k, named_methods, variants
from jaxufl.sweeps.defaults import GRID_KS, GRID_METHODS, default_entries
from jaxufl.sweeps.options import SweepOptions
from jaxufl.sweeps.rows import Row
from jaxufl.sweeps.trial import Sizes

Rung = Sequence[Candidate]
Ladder = Sequence[Rung]

# libsvm's time grows with the square of the rows, and its model with the square of the classes.
LIBSVM_MOST_ROWS = 10_000
LIBSVM_MOST_VALUES = 10_000_000
LIBSVM_MOST_CLASSES = 100
_RACE_BYTES_A_SECOND = 10_000_000
_HOPELESS_ERROR_RATIO = 1.5


@dataclasses.dataclass(frozen=True)
class Plan:
    """A ladder for each method, whose rungs hold ever larger K.

    Attributes:
        budget: the estimated seconds that a repeat may take. Without one, every rung is run.
        baseline: the raw features, for comparison, where they are not among the ladders.
        overlap: whether learning and SVMs may run side by side, at the price of blurring their times.
    """

    ladders: Sequence[Ladder]
    sizes: Sizes
    budget: float | None = None
    baseline: Sequence[Candidate] = ()
    notes: Sequence[str] = ()
    overlap: bool = True

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for ladder in self.ladders for rung in ladder for candidate in rung]

    def cost(self, candidates: Sequence[Candidate]) -> float:
        return sum(costs.seconds(candidate, self.sizes) for candidate in candidates)

    def rounds(self, rows: Mapping[tuple[str, int], Row]) -> Iterator[list[Candidate]]:
        """Yields the candidates to run next. `rows` must hold their results before the next round is asked for."""
        if self.budget is None:
            yield [*self.candidates, *self.baseline]
            return
        climbed, left, live = (
            dict.fromkeys(range(len(self.ladders)), 0),
            self.budget,
            list(range(len(self.ladders))),
        )
        while live:
            chosen = self._affordable(
                [self.ladders[index][climbed[index] :] for index in live], left, any(climbed.values())
            )
            live = [index for index, rung in zip(live, chosen, strict=True) if rung]
            candidates = [candidate for rung in chosen for candidate in rung]
            yield candidates
            left -= self.cost(candidates)
            climbed |= {index: climbed[index] + 1 for index in live}
            results = {
                index: [rows[each.label, each.k] for rung in self.ladders[index][:height] for each in rung]
                for index, height in climbed.items()
            }
            live = [index for index in _promising(results) if index in live]

    def _affordable(self, remaining: Sequence[Ladder], left: float, is_ranked: bool) -> list[Rung]:
        """Each ladder's next rung, or none. Ladders come best first, and each reserves its whole climb."""
        chosen: list[Rung] = []
        for ladder in remaining:
            # The very first rung runs whatever it costs, so that there is always a result.
            fits = bool(ladder) and (self.cost(ladder[0]) <= left or not (is_ranked or chosen))
            chosen.append(ladder[0] if fits else ())
            for rung in ladder if is_ranked else ladder[:1]:
                if self.cost(rung) > left:
                    break
                left -= self.cost(rung)
        return chosen


def make_plan(options: SweepOptions, sizes: Sizes, metric: str, earlier_kind: str | None = None) -> Plan:
    """`earlier_kind` is the linear SVM of the rows that this sweep adds to, if there are any."""

    def with_svm(candidate: Candidate, kind: str) -> Candidate:
        scaling = "columns" if isinstance(candidate.steps[0], PatchFeatures) else "shared"
        svm = SVMSettings(kind, scaling, balanced=metric != "accuracy")  # type: ignore[arg-type]
        return dataclasses.replace(candidate, svm=svm, cs=None if options.c is None else tuple(options.c))

    if options.methods is None and options.ks is None and options.patch is None and not options.settings:
        ladders = []
        for entry in default_entries(sizes, options.classifier):
            for label, method in variants(named_methods([entry.method]), entry.settings, entry.patch):
                label = entry.label(label)
                plain = {
                    each.k: each for each in at_each_k(label, method, [k for ks in entry.rungs for k in ks], sizes)[0]
                }
                kind = entry.classifier or linear_kind(list(plain.values()), sizes)
                ladder: list[Rung] = []
                for ks in entry.rungs:
                    rung = [with_svm(plain.pop(k), kind) for k in list(plain) if k <= max(ks) or not method.has_k]
                    if rung and (
                        not ladder or costs.peak_bytes(rung[-1], sizes) <= _RACE_BYTES_A_SECOND * options.time_budget
                    ):
                        ladder.append(rung)
                ladders.append(ladder)
        return Plan(ladders, sizes, options.time_budget)

    grid, notes = [], []
    for label, method in variants(named_methods(options.methods or GRID_METHODS), options.settings, options.patch):
        candidates, lowered = at_each_k(label, method, options.ks or GRID_KS, sizes)
        grid.append(candidates)
        notes += lowered
    kind = options.classifier or earlier_kind or linear_kind([each for rung in grid for each in rung], sizes)
    baseline = []
    if sizes.n_labeled and all(rung[0].label != "raw" for rung in grid):
        baseline = at_each_k("raw", named_methods(["raw"])["raw"], [], sizes)[0]
    ladders = [[[with_svm(each, kind) for each in rung]] for rung in grid]
    return Plan(ladders, sizes, None, [with_svm(each, kind) for each in baseline], notes)


def linear_kind(candidates: Sequence[Candidate], sizes: Sizes) -> Kind:
    values = sizes.n_labeled * max(map(costs.dimension, candidates))
    small = sizes.n_labeled <= LIBSVM_MOST_ROWS and values <= LIBSVM_MOST_VALUES
    return "svc" if small and sizes.n_classes <= LIBSVM_MOST_CLASSES else "linear_svm"


def _promising(results: Mapping[int, Sequence[Row]]) -> list[int]:
    """The ladders worth climbing further, best first. Without labels, all are."""
    scored = {index: [row for row in rows if row.val_score is not None] for index, rows in results.items()}
    if not any(scored.values()):
        return list(results)
    bests = {index: max(rows, key=lambda row: row.val_score or 0) for index, rows in scored.items() if rows}
    errors = {index: 1 - (row.val_score or 0) for index, row in bests.items()}
    least = min(errors.values())
    ranked = sorted(bests, key=lambda index: (errors[index], bests[index].val_log_loss))
    return [
        index for index in ranked if errors[index] <= _HOPELESS_ERROR_RATIO * least + (bests[index].val_stderr or 0)
    ]
