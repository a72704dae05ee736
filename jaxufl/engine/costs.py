"""Estimates of time and memory, from sizes, cores and the kind of device. They never read a clock."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxufl.compute import devices, memory
from jaxufl.compute.allowance import core_count
from jaxufl.compute.cost import Cost
from jaxufl.compute.precision import pooled_type
from jaxufl.compute.widths import padded_width
from jaxufl.engine.candidate import Candidate
from jaxufl.engine.graph import is_matrix, is_nested
from jaxufl.probes.base import FLOPS_A_SECOND, Probe, ProbeCost, ProblemSize
from jaxufl.steps.base import Labels, Step
from jaxufl.steps.frozen import networks
from jaxufl.tasks.trial import Sizes

_COMPILE_SECONDS = 0.6
_FLOPS_A_VALUE = 300  # Of scaling, copying and checking one value of the input or of the features.
_ACCELERATOR_SPEED = 40
_CLOSING_SECONDS, _CLOSING_ROWS_A_SECOND = 1.8, 50_000  # Of the rows' answers and the report.
# Working space up to this size is counted with the runtime's own memory, and not against the limit.
_RUNTIME_BYTES = 1 << 28


class Estimate(NamedTuple):
    """What a candidate takes on this machine.

    Attributes:
        compile_seconds: shared by the K of one padded width.
        fit_seconds: shared with its heat, and by every K if they are nested.
        seconds: of encoding and of the probe.
        working_bytes: what cannot go to disk, such as weights, decompositions and Gram matrices.
        device_bytes: the training rows, which must fit on the device.
        peak_bytes: the memory taken when nothing goes to disk.
    """

    compile_seconds: float
    fit_seconds: float
    seconds: float
    working_bytes: float
    device_bytes: float
    peak_bytes: float


def host_speed() -> float:
    """As a multiple of two cores'. Not all of a sweep spreads over more."""
    return min(core_count() / 2, (core_count() / 2) ** 0.6)


def device_speed() -> float:
    return _ACCELERATOR_SPEED if devices.profile().has_own_memory else host_speed()


def step_cost(step: Step, sizes: Sizes) -> Cost:
    shape = sizes.seen_by(step).n_learn, *sizes.row_shape
    return step.cost(shape, Labels(sizes.n_labeled, sizes.n_classes, 1 + sizes.n_folds))


def probe_cost(probe: Probe, sizes: Sizes, width: int) -> ProbeCost:
    n_rows = sizes.n_labeled + min(sizes.n_unlabeled, probe.most_unlabeled(width))
    return probe.cost(ProblemSize(n_rows, width, sizes.n_classes, max(1.5, 0.9 * sizes.n_folds), sizes.overlap))


def estimate(candidate: Candidate, sizes: Sizes) -> Estimate:
    """It leaves out the time of a pretrained network, which candidates share."""
    sizes = sizes.in_heat() if candidate.is_heat else sizes
    cost, sizes = step_cost(candidate.step, sizes), sizes.seen_by(candidate.step)
    width, n_versions = math.prod(cost.output), 1 + sizes.n_folds * candidate.step.reads_labels
    probe = probe_cost(candidate.probe, sizes, width)
    n_encoded = sizes.n_labeled + min(sizes.n_unlabeled, candidate.probe.most_unlabeled(width)) + sizes.n_test
    working, on_device = cost.fit_bytes + probe.n_bytes, 4 * cost.training_floats
    is_pooled_matrix = cost.window_floats and candidate.probe.takes_matrix and is_matrix(sizes.n_labeled * width)
    held = np.dtype(pooled_type(width) if is_pooled_matrix else np.float32).itemsize * n_encoded * width

    compiling = _COMPILE_SECONDS * (0.2 if is_nested(candidate.step) else 1)
    fitting = cost.fit_flops / FLOPS_A_SECOND / (device_speed() if cost.training_floats else host_speed())
    handling = _FLOPS_A_VALUE * n_encoded * (math.prod(sizes.row_shape) + width) / FLOPS_A_SECOND
    seconds = (probe.seconds + probe.compile_seconds + handling) / host_speed()
    seconds += (n_versions * n_encoded * cost.row_flops / FLOPS_A_SECOND + probe.device_seconds) / device_speed()
    return Estimate(compiling, fitting, seconds, working, on_device, working + on_device + held)


def total_seconds(candidates: Sequence[Candidate], sizes: Sizes) -> float:
    """Of all these candidates, with each program, fit and pretrained network counted once."""
    n_rows = {network: sizes.seen_by(each.step).n_learn for each in candidates for network in networks(each.step)}
    shared = sum((count + sizes.n_test) * network.image_flops for network, count in n_rows.items())
    programs, fits, seconds = {}, {}, shared / FLOPS_A_SECOND / device_speed()
    for each in candidates:
        taken = estimate(each, sizes)
        programs[each.name, padded_width(each.k)] = taken.compile_seconds
        fits[each.name, 0 if is_nested(each.step) else each.k] = taken.fit_seconds
        seconds += taken.seconds
    return seconds + sum(programs.values()) + sum(fits.values())


def closing_seconds(winner: Candidate, sizes: Sizes) -> float:
    """Of what follows the last row if this candidate wins: a last fit, and the answers about every row."""
    cost, sizes = step_cost(winner.step, sizes), sizes.seen_by(winner.step)
    n_rows, width = sizes.n_learn + sizes.n_test, math.prod(cost.output)
    encoding = sizes.n_unlabeled * cost.row_flops / FLOPS_A_SECOND / device_speed()
    on_host = n_rows / _CLOSING_ROWS_A_SECOND + 3 * _FLOPS_A_VALUE * n_rows * width / FLOPS_A_SECOND
    refit = probe_cost(winner.probe, sizes, width).seconds / 4
    return _CLOSING_SECONDS + encoding + (on_host + refit) / host_speed()


def fits_memory(candidate: Candidate, sizes: Sizes) -> bool:
    return estimate(candidate, sizes).working_bytes <= max(memory.limit(), _RUNTIME_BYTES)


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
