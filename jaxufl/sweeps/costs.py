"""Estimates of time and memory, from sizes alone. They never read a clock, so a plan is the same everywhere."""

import math
from collections.abc import Sequence

from jaxufl.compute import devices, memory
from jaxufl.compute.widths import padded_width
from jaxufl.estimators.learner import Learner
from jaxufl.estimators.svm_training import KERNEL_COLUMNS, KERNEL_ROWS
from jaxufl.estimators.together import uses_labels
from jaxufl.sweeps.candidates import Candidate
from jaxufl.sweeps.trial import Sizes

# Rates of two ordinary CPU cores.
_FLOPS_A_SECOND = 1.2e11
_LINEAR_SVM_VALUES_A_SECOND = 4e6
_LIBSVM_TERMS_A_SECOND = 1.5e9
_COMPILE_SECONDS = 0.5
# Working space up to this size is counted with the runtime's own memory, and not against the limit.
_RUNTIME_BYTES = 1 << 28


def dimension(candidate: Candidate) -> int:
    """The number of features that the first step gives."""
    first = candidate.steps[0]
    return first.to_model().n_outputs(candidate.k) if isinstance(first, Learner) else candidate.k


def seconds(candidate: Candidate, sizes: Sizes) -> float:
    first, flops = candidate.steps[0], 0.0
    if isinstance(first, Learner):
        model = first.to_model()
        shape = first.model_shape(sizes.fit_shape(model.needs_labels))
        flops = model.fit_flops(shape, candidate.k)
        flops += (sizes.n_labeled + sizes.n_test) * model.encode_flops(shape[1:], candidate.k)
        flops *= 1 + sizes.n_folds * uses_labels(first)
    width = sizes.n_classes if len(candidate.steps) > 1 else dimension(candidate)
    fits = max(1.0, 0.8 * sizes.n_folds)
    if candidate.svm.kind == "linear_svm":
        classify = fits * sizes.n_labeled * width * math.ceil(sizes.n_classes / 16) / _LINEAR_SVM_VALUES_A_SECOND
    elif candidate.svm.kind == "ridge":
        small, large = sorted((sizes.n_labeled, width))
        classify = (1 + fits) * small**2 * (large + 2 * small) / _FLOPS_A_SECOND
    else:
        width = min(width, KERNEL_COLUMNS) if sizes.n_labeled <= KERNEL_ROWS else width
        classify = fits * sizes.n_labeled**2 * (width + 20) / _LIBSVM_TERMS_A_SECOND / 2
    return _COMPILE_SECONDS + flops / _FLOPS_A_SECOND + classify


def working_bytes(candidate: Candidate, sizes: Sizes) -> int:
    """What cannot go to disk: weights, decompositions, Gram matrices, and libsvm's float64 copies of the features."""
    first, training = candidate.steps[0], 8.0 * math.prod(sizes.fit_shape(False))
    if isinstance(first, Learner):
        model = first.to_model()
        training = model.fit_bytes(first.model_shape(sizes.fit_shape(model.needs_labels)), padded_width(candidate.k))
    n_rows, width = sizes.n_labeled, dimension(candidate)
    classifying = {"linear_svm": 0, "ridge": 32 * min(n_rows, width) ** 2 + 8 * n_rows * width * (n_rows <= width)}
    return int(training) + classifying.get(candidate.svm.kind, 16 * n_rows * width)


def peak_bytes(candidate: Candidate, sizes: Sizes) -> int:
    """The memory taken when nothing goes to disk."""
    features = 4 * (sizes.n_labeled + sizes.n_test) * dimension(candidate)
    return working_bytes(candidate, sizes) + features + _training_row_bytes(candidate, sizes)


def check_memory(candidates: Sequence[Candidate], sizes: Sizes) -> None:
    for candidate in candidates:
        needs = {"memory": (working_bytes(candidate, sizes), max(memory.limit(), _RUNTIME_BYTES))}
        if not devices.on_cpu():
            needs["the device's memory"] = _training_row_bytes(candidate, sizes), devices.capacity_bytes()
        for place, (needed, most) in needs.items():
            if needed > most:
                raise ValueError(
                    f"{candidate.label} at K = {candidate.k} needs about {needed / 1e9:,.1f} GB of {place} at once, "
                    f"and the limit is {most / 1e9:.1f} GB. Lower --ks or --n_labeled, or for images --image_size."
                )


def _training_row_bytes(candidate: Candidate, sizes: Sizes) -> int:
    first = candidate.steps[0]
    if not isinstance(first, Learner):
        return 0
    model = first.to_model()
    return 4 * model.training_floats(first.model_shape(sizes.fit_shape(model.needs_labels)))
