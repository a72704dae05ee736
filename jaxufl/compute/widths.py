"""K as a mask over a padded width.

The width depends on K alone, so a fit is the same whichever other K share its program.
"""

import numpy as np

from jaxufl.compute.blocks import contiguous

_STEPS_PER_DOUBLING = 16


def padded_width(k: int) -> int:
    """The width at which `k` units are computed.

    Small K are padded generously, since compiling costs more than the padding does. Large K waste
    at most a sixteenth.

    >>> [padded_width(k) for k in (10, 64, 150, 400, 1000)]
    [64, 64, 160, 400, 1024]
    """
    doubling = 1 << (int(k).bit_length() - 1)
    step = 64 if k <= 128 else 32 if k <= 256 else doubling // _STEPS_PER_DOUBLING
    return -(-k // step) * step


def unit_mask(k: int) -> np.ndarray:
    """One for each of the `k` real units, then zeros up to the padded width."""
    return (np.arange(padded_width(k)) < k).astype(np.float32)


def first_units(features: np.ndarray, k: int, width: int) -> np.ndarray:
    """Keeps `k` columns of each run of `width`. A code has one run for each sign or pooling cell."""
    if k == width:
        return features
    runs = features.shape[1] // width
    return contiguous(features.reshape(len(features), runs, width)[:, :, :k]).reshape(len(features), runs * k)
