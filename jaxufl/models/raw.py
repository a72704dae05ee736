"""The baseline that learns nothing."""

import math
from typing import ClassVar

import jax
import numpy as np

from jaxufl.compute.blocks import Rows
from jaxufl.compute.cost import Cost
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

    def cost(self, shape: tuple[int, ...], k: int) -> Cost:
        return Cost((k,), row_flops=k)
