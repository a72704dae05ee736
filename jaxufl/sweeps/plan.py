"""From the user's options to a search: the full grid that was asked for, or a race under a budget."""

import bisect
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sklearn.base import is_regressor

from jaxufl.compute.groups import grouped
from jaxufl.engine import costs
from jaxufl.engine.candidate import Candidate
from jaxufl.probes import NAMES, probe_class
from jaxufl.probes.base import Probe
from jaxufl.probes.foreign import ForeignProbe
from jaxufl.steps.frozen import Frozen, networks
from jaxufl.sweeps.candidates import at_each_k
from jaxufl.sweeps.defaults import (
    GRID_KS,
    GRID_METHODS,
    Entry,
    default_entries,
    heat_probe,
    linear_probe,
    quick_linear_probe,
)
from jaxufl.sweeps.methods import METHODS, Method
from jaxufl.sweeps.names import parse_name
from jaxufl.sweeps.options import SweepOptions
from jaxufl.sweeps.search import Finished, Grid, Race, Stages
from jaxufl.sweeps.variants import named_methods, variants
from jaxufl.tasks import heats
from jaxufl.tasks.base import Task
from jaxufl.tasks.trial import Sizes

_RACE_BYTES_A_SECOND = 10_000_000
_NETWORKS_SHARE = 0.75  # Of the budget.


@dataclasses.dataclass(frozen=True)
class Plan:
    """What a sweep will run on each repeat.

    Attributes:
        baseline: candidates that are run for comparison, but are not listed and cannot win.
        carried: the candidates of an older run in the same folder, which are run whatever the budget.
        overlap: whether learning and probes may run side by side, at the price of blurring their times.
    """

    search: Grid | Race
    sizes: Sizes
    baseline: Sequence[Candidate] = ()
    carried: Sequence[Candidate] = ()
    notes: Sequence[str] = ()
    overlap: bool = True

    @property
    def candidates(self) -> list[Candidate]:
        return [*self.carried, *self.search.candidates]

    @property
    def unlisted(self) -> list[Candidate]:
        return [*self.baseline, *self.search.heats.values()]

    @property
    def networks(self) -> list[Frozen]:
        return list(dict.fromkeys(network for each in self.candidates for network in networks(each.step)))

    def next(self, rows: Finished) -> list[Candidate]:
        """The candidates of the next round, finished ones included; none once there is nothing left to run."""
        return [*Grid(self.carried).next(rows), *self.search.next(rows), *Grid(self.baseline).next(rows)]


def make_plan(options: SweepOptions, sizes: Sizes, task: Task, earlier_probes: Mapping[str, str] | None = None) -> Plan:
    """`earlier_probes` names the probe of each method in the run that this sweep adds to, in the order listed."""
    planner = _Planner(options, sizes, task)
    if options.methods is None and options.ks is None and options.patch is None and not options.settings:
        return planner.race()
    return planner.grid({label: name for label, name in (earlier_probes or {}).items() if name in NAMES})


@dataclasses.dataclass(frozen=True)
class _Planner:
    options: SweepOptions
    sizes: Sizes
    task: Task

    def race(self) -> Plan:
        entries = default_entries(self.task.name, self.sizes, self.options.classifier is None)
        budget = self.options.budget

        def within_memory(stages: Stages) -> Stages:
            """Leaves out the stages that pass the limit, and the later ones that are too large for the budget."""
            most = _RACE_BYTES_A_SECOND * budget * costs.host_speed()
            later = [each for each in stages[1:] if costs.estimate(each[-1], self.sizes).peak_bytes <= most]
            return list(itertools.takewhile(lambda each: costs.fits_memory(each[-1], self.sizes), [stages[0], *later]))

        planned = [stages for entry in entries for stages in self._stages_of(entry)]
        methods, notes = self._with_networks_that_fit(list(filter(None, map(within_memory, planned))) or planned[:1])
        race = Race(methods, self.sizes, self.task, budget, self.options.deadline, self._heats(methods))
        return Plan(race, self.sizes, notes=notes)

    def _heats(self, methods: Sequence[Stages]) -> dict[Candidate, Candidate]:
        """A candidate whose cost lies in unlabelled rows or in a pretrained network would save nothing in one."""

        def heat(candidate: Candidate) -> Candidate:
            probe = self._asked_or(heat_probe(candidate.probe.name, self.sizes, self._width([candidate])))
            return dataclasses.replace(
                self._with_probe(candidate, probe), label=candidate.label + heats.SUFFIX, is_heat=True
            )

        if self.sizes.n_labeled <= heats.LEAST_LABELS or not self.sizes.n_folds:
            return {}
        first = (each for stages in methods for each in stages[0])
        return {each: heat(each) for each in first if not (networks(each.step) or each.probe.most_unlabeled(1))}

    def _with_networks_that_fit(self, methods: list[Stages]) -> tuple[list[Stages], list[str]]:
        """Pretrained networks are left out here, and not by the race, so that nothing is downloaded in vain."""
        own = [stages for stages in methods if not networks(stages[0][0].step)]
        pretrained = [each for stages in methods for each in stages[0] if networks(each.step)]
        needed = math.ceil(costs.total_seconds(pretrained, self.sizes) / _NETWORKS_SHARE)
        if not pretrained or (self.options.pretrained and needed <= self.options.budget):
            return methods, []
        remedy = f" It needs --time_budget={needed}." if self.options.pretrained else ""
        cost = "On photographs with few labels, that can cost 10 to 30 points of accuracy."
        return own, [f"The pretrained network is left out. {cost}{remedy}"]

    def grid(self, earlier_probes: Mapping[str, str]) -> Plan:
        options, (methods, own_probes) = self.options, self._named_methods()
        made = [
            self._at_each_k(label, method, options.ks or GRID_KS)
            for label, method in variants(methods, options.settings, options.patch, self.sizes.is_ordered)
        ]
        candidates, notes = (list(itertools.chain(*parts)) for parts in zip(*made, strict=True))
        # The probes are different models, so a grid keeps to one, unless a method's name says otherwise.
        common = next(iter(earlier_probes.values()), None) or self._linear_probe(candidates)
        chosen = {**own_probes, **earlier_probes}
        candidates = [self._with_probe(each, self._asked_or(chosen.get(each.label) or common)) for each in candidates]
        baseline: list[Candidate] = []
        if self.task.baseline and all(each.label != self.task.baseline for each in candidates):
            (raw,), _ = self._at_each_k(self.task.baseline, METHODS[self.task.baseline], [])
            name = linear_probe(self.sizes, self._width([raw]), if_small=self._asked_or(common))
            baseline = [self._with_probe(raw, name)]
        return Plan(Grid(candidates), self.sizes, baseline, notes=notes)

    def _stages_of(self, entry: Entry) -> list[Stages]:
        """One for each of the entry's variants."""
        found, tops = [], [max(ks) for ks in entry.stages]
        for variant, (label, method) in enumerate(self._variants_of(entry)):
            candidates, _ = self._at_each_k(label, method, list(itertools.chain(*entry.stages)))
            if entry.is_rotation and self.sizes.n_labeled > heats.LEAST_LABELS and len(candidates) > 1:
                # At its largest K it would only repeat `raw` under the same classifier.
                *candidates, top = (each for each in candidates if each.k < math.prod(self.sizes.row_shape))
                candidates.append(dataclasses.replace(top, is_largest=top.is_largest or top.k < tops[-1]))
            probe = self._asked_or(entry.probe or quick_linear_probe(self.sizes, self._width(candidates)))
            candidates = [
                dataclasses.replace(self._with_probe(each, probe), prior=entry.prior_of(variant, each.k))
                for each in candidates
            ]
            found.append(grouped(candidates, lambda candidate: bisect.bisect_left(tops, candidate.k)))
        if entry.then is None:
            return list(found)
        return [[*lower, *upper] for lower, upper in zip(found, self._stages_of(entry.then), strict=True)]

    def _named_methods(self) -> tuple[dict[str, Method], dict[str, str | None]]:
        """The methods that were asked for, and the probe of each whose name, as a report prints it, implies one."""
        given = self.options.methods or GRID_METHODS
        methods, probes = [], {}
        for entry in given.items() if isinstance(given, Mapping) else given:
            if isinstance(entry, str) and "[" in entry:
                method, probes[entry] = self._printed_method(entry)
                entry = entry, method
            methods.append(entry)
        return named_methods(methods), probes

    def _printed_method(self, label: str) -> tuple[Method, str | None]:
        entries = [] if self.options.patch else default_entries(self.task.name, self.sizes, True)
        for entry in (each for first in entries for each in (first, first.then) if each is not None):
            if method := dict(self._variants_of(entry)).get(
                label
            ):  # It has the settings that the default plan gives it.
                return method, entry.probe
        name = parse_name(label)
        if unknown := [tag for tag in name.tags if tag not in NAMES]:
            raise ValueError(f"In {label}, [{unknown[0]}] is not a setting, a classifier or part of this data's plan.")
        patch = name.settings.pop("patch", None) or self.options.patch
        _, method = next(variants(named_methods([name.method]), name.settings, patch, self.sizes.is_ordered))
        return method, next(iter(name.tags), None)

    def _at_each_k(self, label: str, method: Method, ks: Sequence[int]) -> tuple[list[Candidate], list[str]]:
        return at_each_k(label, method, ks, self.sizes, Probe())

    def _with_probe(self, candidate: Candidate, probe: Any) -> Candidate:
        """`probe` is a name or a scikit-learn classifier."""
        scaling: Any = getattr(candidate.transformers[0], "feature_scaling", "shared")
        settings = scaling, self.task.weighs_classes, tuple(self.options.c or ()) or None
        if not isinstance(probe, str) and self.task.uses_probe and is_regressor(probe) != (not self.sizes.n_classes):
            raise ValueError(f"{type(probe).__name__} does not suit this data's task, which is {self.task.name}.")
        made = (
            probe_class(probe, self.task.name)(*settings) if isinstance(probe, str) else ForeignProbe(*settings, probe)
        )
        return dataclasses.replace(candidate, probe=made)

    def _asked_or(self, name: str) -> Any:
        return name if self.options.classifier is None else self.options.classifier  # An unfitted forest has no truth.

    def _linear_probe(self, candidates: Sequence[Candidate]) -> str:
        return linear_probe(self.sizes, self._width(candidates))

    def _width(self, candidates: Sequence[Candidate]) -> int:
        return max(math.prod(costs.step_cost(each.step, self.sizes).output) for each in candidates)

    def _variants_of(self, entry: Entry) -> Iterator[tuple[str, Method]]:
        for label, method in variants(
            named_methods([entry.method]), entry.settings, entry.patch, self.sizes.is_ordered
        ):
            yield f"{label}[{entry.tag}]" if entry.tag else label, method
