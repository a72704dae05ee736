"""A scaling folded into the weights that follow it, so that a large table is read once, by one product."""

import numpy as np

from jaxufl.compute import devices, memory
from jaxufl.compute.scaling import Scaling
from jaxufl.steps.base import Step
from jaxufl.steps.combine import links
from jaxufl.steps.learn import Learn
from jaxufl.steps.scale import Scale

_LEAST_VALUES, _LEAST_COLUMNS_A_UNIT = 1 << 19, 3
# In units of a scaled value's usual size. A larger offset would cancel the digits that matter.
_MOST_OFFSET = 64


def folded_transform(step: Step, x: np.ndarray) -> np.ndarray | None:
    """`step.transform(x)[:]`; or None where folding is not possible or would not pay, or `x` is not all finite."""
    if x.size < _LEAST_VALUES or x.dtype != np.float32 or devices.profile().has_own_memory:
        return None
    match links(step)[0]:
        case [Scale(scaling=Scaling(tails=None) as scaling), Learn(verb="encode", params=dict() as params) as learn]:
            split = None if learn.model.has_own_encode else learn.model.split_first_product(params)
        case _:
            return None
    if split is None or x[0].size < _LEAST_COLUMNS_A_UNIT * len(split[0]):
        return None
    (weights, rest), x = split, x.reshape(len(x), -1)
    offset = np.broadcast_to(scaling.offset, x.shape[1:])
    with np.errstate(invalid="ignore", over="ignore"):
        spread = np.median(np.abs(x[:4] - offset) / scaling.scale)
        if not np.abs(offset / scaling.scale).max() <= _MOST_OFFSET * spread:
            return None
        weights = weights * (1 / scaling.scale).astype(np.float32)
        products = np.matmul(x, weights.T, out=memory.empty((len(x), len(weights))))
        products -= weights @ offset.astype(np.float32)
        # A cell that is not finite leaves its whole row so.
        return learn.replace(params=rest).transform(products)[:] if np.isfinite(products[:, 0]).all() else None
