"""The baseline that learns nothing."""

import math
from typing import ClassVar

import jax
import numpy as np

from jaxufl.compute.blocks import Rows
from jaxufl.models.base import Fit, Model, Params


class Raw(Model):
    """The scaled input itself, so K is the number of columns."""

    objective_name: ClassVar[str] = "none"

    @property
    def factorises(self) -> bool:
        return False

    def max_components(self, shape: tuple[int, ...], n_classes: int) -> int:
        return math.prod(shape[1:])

    def default_components(self, limit: int | None) -> int:
        return limit or 1

    def prepare(self, key: jax.Array, x: Rows, targets: np.ndarray | None = None) -> None:
        return None

    def fit(self, key: jax.Array, data: None, mask: jax.Array) -> Fit:
        return Fit({})

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return x

    def trim(self, features: np.ndarray, k: int) -> np.ndarray:
        return features[:, :k]

    def encode_flops(self, row_shape: tuple[int, ...], k: int) -> float:
        return float(k)

    def fit_flops(self, shape: tuple[int, ...], k: int) -> float:
        return 0.0

    def fit_bytes(self, shape: tuple[int, ...], k: int) -> float:
        return 0.0

    def training_floats(self, shape: tuple[int, ...]) -> int:
        return 0
