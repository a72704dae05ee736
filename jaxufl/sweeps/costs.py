"""Estimates of time and memory, from sizes alone. They never read a clock, so a plan is the same everywhere."""

import math
from collections.abc import Sequence

from jaxufl.compute.memory import available_bytes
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
    else:
        width = min(width, KERNEL_COLUMNS) if sizes.n_labeled <= KERNEL_ROWS else width
        classify = fits * sizes.n_labeled**2 * (width + 20) / _LIBSVM_TERMS_A_SECOND / 2
    return _COMPILE_SECONDS + flops / _FLOPS_A_SECOND + classify


def peak_bytes(candidate: Candidate, sizes: Sizes) -> int:
    """The features, libsvm's float64 copies of them, and what the learner holds while it trains."""
    first, training = candidate.steps[0], 8.0 * math.prod(sizes.fit_shape(False))
    if isinstance(first, Learner):
        model = first.to_model()
        training = model.fit_bytes(first.model_shape(sizes.fit_shape(model.needs_labels)), padded_width(candidate.k))
    features = 4 * (sizes.n_labeled + sizes.n_test) * dimension(candidate)
    return features * (1 if candidate.svm.kind == "linear_svm" else 5) + int(training)


def check_memory(candidates: Sequence[Candidate], sizes: Sizes) -> None:
    largest = max(candidates, key=lambda candidate: peak_bytes(candidate, sizes))
    needed, free = peak_bytes(largest, sizes), available_bytes()
    if needed > free:
        raise ValueError(
            f"{largest.label} at K = {largest.k} needs about {needed / 1e9:,.1f} GB and {free / 1e9:.1f} GB "
            "are free. Lower --ks or --n_labeled, or for images --image_size."
        )
