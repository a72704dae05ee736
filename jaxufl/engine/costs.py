"""Estimates of time and memory, from sizes alone. They never read a clock, so a plan is the same everywhere."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from jaxufl.compute import devices, memory
from jaxufl.compute.cost import Cost
from jaxufl.engine.candidate import Candidate
from jaxufl.probes.base import FLOPS_A_SECOND
from jaxufl.steps.base import Labels, Step
from jaxufl.steps.frozen import networks
from jaxufl.tasks.trial import Sizes

_COMPILE_SECONDS = 0.5
# Working space up to this size is counted with the runtime's own memory, and not against the limit.
_RUNTIME_BYTES = 1 << 28


class Estimate(NamedTuple):
    """What a candidate takes.

    Attributes:
        seconds: on two ordinary CPU cores.
        working_bytes: what cannot go to disk, such as weights, decompositions and Gram matrices.
        device_bytes: the training rows, which must fit on the device.
        peak_bytes: the memory taken when nothing goes to disk.
    """

    seconds: float
    working_bytes: float
    device_bytes: float
    peak_bytes: float


def step_cost(step: Step, sizes: Sizes) -> Cost:
    shape = sizes.seen_by(step).n_learn, *sizes.row_shape
    return step.cost(shape, Labels(sizes.n_labeled, sizes.n_classes, 1 + sizes.n_folds))


def estimate(candidate: Candidate, sizes: Sizes) -> Estimate:
    """It leaves out the time of a pretrained network, which candidates share."""
    cost, sizes = step_cost(candidate.step, sizes), sizes.seen_by(candidate.step)
    width, n_versions = math.prod(cost.output), 1 + sizes.n_folds * candidate.step.reads_labels
    n_trained = sizes.n_labeled + min(sizes.n_unlabeled, candidate.probe.most_unlabeled(width))
    probe = candidate.probe.cost(n_trained, width, sizes.n_classes, max(1.0, 0.8 * sizes.n_folds))
    n_encoded = n_trained + sizes.n_test
    flops = cost.fit_flops + n_versions * n_encoded * cost.row_flops
    working, on_device = cost.fit_bytes + probe.n_bytes, 4 * cost.training_floats
    seconds = _COMPILE_SECONDS + flops / FLOPS_A_SECOND + probe.seconds
    return Estimate(seconds, working, on_device, working + on_device + 4 * n_encoded * width)


def total_seconds(candidates: Sequence[Candidate], sizes: Sizes) -> float:
    """Of all these candidates, with each pretrained network counted once."""
    n_rows = {network: sizes.seen_by(each.step).n_learn for each in candidates for network in networks(each.step)}
    shared = sum((count + sizes.n_test) * network.image_flops for network, count in n_rows.items())
    return shared / FLOPS_A_SECOND + sum(estimate(candidate, sizes).seconds for candidate in candidates)


def check_memory(candidates: Sequence[Candidate], sizes: Sizes) -> None:
    limit = max(memory.limit(), _RUNTIME_BYTES)
    for candidate in candidates:
        taken = estimate(candidate, sizes)
        needs = {"memory": (taken.working_bytes, limit)}
        if devices.profile().has_own_memory:
            needs["the device's memory"] = taken.device_bytes, devices.capacity_bytes()
        for place, (needed, most) in needs.items():
            if needed > most:
                raise ValueError(
                    f"{candidate.label} at K = {candidate.k} needs about {needed / 1e9:,.1f} GB of {place} at once, "
                    f"and the limit is {most / 1e9:.1f} GB. Lower --ks or --n_labeled, or for images --image_size."
                )
