"""The leading principal components, each divided by the root of its deviation, as a first layer's input.

Raw, a few directions such as a face's lighting saturate the units. Fully whitened, noise counts as much as the signal.
"""

from typing import NamedTuple

import numpy as np

from jaxufl.compute.blocks import Rows, sample_rows
from jaxufl.compute.cost import Cost
from jaxufl.models.base import Params, exact_matmul
from jaxufl.models.spectrum import decomposition_cost, principal_axes

_MOST_COMPONENTS, _MOST_ROWS = 300, 2048
# Of a component, on average. It starts the units near their linear range.
_DEVIATION = 0.3


class HalfWhitening(NamedTuple):
    mean: np.ndarray  # (d,)
    forward: np.ndarray  # (components, d)
    backward: np.ndarray  # (components, d)

    def apply(self, x: np.ndarray) -> np.ndarray:
        return (x - self.mean) @ self.forward.T

    def folded_into(self, layer: Params) -> Params:
        """An autoencoder of the components as one of the rows themselves. Its weights are no longer tied."""
        weights = exact_matmul(layer["weights"], self.forward)
        return {
            "weights": weights,
            "bias": layer["bias"] - exact_matmul(weights, self.mean),
            "decoder": exact_matmul(layer["decoder" if "decoder" in layer else "weights"], self.backward),
            "decoder_bias": exact_matmul(layer["decoder_bias"], self.backward) + self.mean,
        }


def half_whitening(x: Rows) -> HalfWhitening:
    mean, axes, variances = principal_axes(x[sample_rows(len(x), _MOST_ROWS)])
    # An empty direction has an axis of zeros, so any gain will do for it.
    axes, deviations = axes[:_MOST_COMPONENTS], np.sqrt(variances[:_MOST_COMPONENTS, None])
    gains = _DEVIATION / np.sqrt(np.where(deviations > 0, deviations * deviations.mean(), 1))
    return HalfWhitening(*(each.astype(np.float32) for each in (mean, axes * gains, axes / gains)))


def half_whitening_cost(shape: tuple[int, ...]) -> Cost:
    return decomposition_cost((min(shape[0], _MOST_ROWS), shape[1]), min(*shape, _MOST_COMPONENTS))
