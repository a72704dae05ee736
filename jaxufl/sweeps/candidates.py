"""From a method and its K to the candidates that the engine runs, and their description in a run's folder."""

import copy
import re
import uuid
from collections.abc import Sequence
from typing import Any

from jaxufl.engine.candidate import Candidate
from jaxufl.engine.costs import step_cost
from jaxufl.estimators.learner import step_of
from jaxufl.probes.base import Probe
from jaxufl.steps import Chain
from jaxufl.steps.base import Step
from jaxufl.sweeps.methods import Method, settings_of
from jaxufl.sweeps.variants import owners_of
from jaxufl.tasks.trial import Sizes


def at_each_k(
    label: str, method: Method, ks: Sequence[int], sizes: Sizes, probe: Probe
) -> tuple[list[Candidate], list[str]]:
    """The method at each K that this data allows, and a note if some were lowered."""
    first, *later = method.steps
    open_step, later_steps = step_of(first, is_open=True), list(map(step_of, later))
    if not sizes.n_labeled and any(step.reads_labels for step in (open_step, *later_steps)):
        raise ValueError(f"{label} needs labels, and this data has none.")
    if not sizes.n_classes and any(step.needs_classes for step in (open_step, *later_steps)):
        raise ValueError(f"{label} needs classes, and this is a regression. Try pls, or pass --task=classification.")
    limit = step_cost(open_step, sizes).most_k
    asked = sorted({int(k) for k in ks}) if method.has_k else [limit or 1]
    allowed = sorted({min(k, limit or k) for k in asked})

    def candidate(k: int) -> Candidate:
        steps: Sequence[Step] = open_step.with_k(k), *later_steps
        transformers = copy.copy(first).set_params(n_components=k), *later
        return Candidate(label, k, Chain(*steps), probe, transformers, is_largest=k == limit)

    notes = [f"{label} has at most {limit} features on this data, so larger K are run once, as K = {limit}."]
    return list(map(candidate, allowed)), notes if allowed != asked else []


def describe(candidate: Candidate) -> dict[str, str]:
    """Everything but K that decides the row, as text that is the same in every process."""
    settings = {"kind": candidate.probe.name, **vars(candidate.probe), "learns_from_all": candidate.learns_from_all}
    settings["c"] = settings.pop("cs")
    for step in owners_of(candidate.transformers):
        settings |= {f"{type(step).__name__}.{name}": value for name, value in settings_of(step).items()}
    return {name: _stable_text(value) for name, value in settings.items()}


def _stable_text(value: Any) -> str:
    """The text of a closure or a bare object says nothing of what it does, so it matches no other run's."""
    # scikit-learn shortens long descriptions.
    text = value.__repr__(N_CHAR_MAX=1 << 30) if hasattr(value, "get_params") else str(value)
    text = re.sub(r" at 0x\w+", "", text)
    return f"unnamed object {uuid.uuid4().hex[:8]}" if re.search("<locals>|<lambda>| object>", text) else text
