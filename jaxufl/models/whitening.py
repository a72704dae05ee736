"""ZCA whitening: whitened PCA, rotated back to the input's coordinates."""

import jax
import numpy as np

from jaxufl.compute.cost import Cost
from jaxufl.models.base import NonNegative, Params, exact_matmul, split_centred, static
from jaxufl.models.pca import PCA


class ZCA(PCA):
    """Features V' diag((variance + epsilon)^-1/2) V (x - mean), one for each input column.

    K is the number of directions kept, by default all. The d-by-d matrix is never formed.
    """

    whiten: bool = static(True)
    epsilon: NonNegative = 1e-5

    @property
    def nested(self) -> bool:
        return False

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return exact_matmul(super().encode(params, x, mask), params["axes" if "axes" in params else "weights"])

    def split_first_product(self, params: Params) -> tuple[np.ndarray, Params]:
        """The weights are used a second time, to rotate back."""
        weights, rest = split_centred(params)
        return weights, rest | {"axes": weights}

    def trim(self, features: np.ndarray, k: int) -> np.ndarray:
        return features

    def cost(self, shape: tuple[int, ...], k: int) -> Cost:
        return super().cost(shape, k)._replace(output=shape[1:])
