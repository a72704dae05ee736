"""Large features that are only multiplied. They may be held at half size, and may stay on an accelerator."""

import functools
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import devices
from jaxufl.compute.blocks import row_slices
from jaxufl.compute.executor import parallel_map

_MATRICES_AT_ONCE = 4
_RUNNING_TOTALS = 16  # A block's sums can be larger than the block, so they are added up as they come.
_LEAST_HALF_ROWS = 256  # A product with bfloat16 splits its other factor again for each block.


def fits_on_devices(n_bytes: int) -> bool:
    return n_bytes < len(devices.current()) * devices.capacity_bytes() / _MATRICES_AT_ONCE


def may_stay_on_device(n_bytes: int) -> bool:
    """Whether there is one accelerator, and it has room for a matrix of this size."""
    return devices.profile().has_own_memory and len(devices.current()) == 1 and fits_on_devices(n_bytes)


class Matrix:
    """Rows in float32 or bfloat16, on the host or on a device. Indexing gives NumPy's float32 in any case.

    Args:
        least_rows: how many rows a block on the host has at least. Products with many outputs need many.
    """

    def __init__(self, values: Any, least_rows: int = 16) -> None:
        is_moved = isinstance(values, np.ndarray) and may_stay_on_device(values.nbytes)
        self.values = jax.device_put(values, devices.current()[0]) if is_moved else values
        self.shape: tuple[int, ...] = values.shape
        if self.is_on_device:
            self._slices, self._blocks = [slice(None)], [self.values]
            return
        cached_rows = 4 * devices.profile().working_floats // self.shape[1] // 16 * 16
        least_rows = max(least_rows, _LEAST_HALF_ROWS) if values.dtype == jnp.bfloat16 else least_rows
        self._slices = row_slices(len(self), max(cached_rows, least_rows))
        self._blocks = [values[rows] for rows in self._slices]
        # A lone CPU reads the host's array in place. Several devices keep their blocks if those fit, or stream them.
        if jax.local_device_count() > 1 and fits_on_devices(values.nbytes):
            self._blocks = list(map(jax.device_put, self._blocks, itertools.cycle(devices.current())))

    @property
    def is_on_device(self) -> bool:
        return isinstance(self.values, jax.Array)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        return np.asarray(self.values[index]).astype(np.float32, copy=False)

    def times(self, coefficients: Any) -> np.ndarray:
        """coefficients @ values.T, of shape (outputs, rows)."""
        shared = jax.device_put(np.asarray(coefficients, np.float32))
        return np.concatenate(parallel_map(lambda block: np.asarray(times(block, shared)), self._blocks), axis=1)

    def weighted_sums(self, weights: Any) -> np.ndarray:
        """weights @ values, of shape (outputs, columns)."""
        weights, indices = np.asarray(weights), np.arange(len(self._blocks))

        def total(run: np.ndarray) -> np.ndarray:
            parts = (np.asarray(weighted_sums(self._blocks[at], weights[:, self._slices[at]])) for at in run)
            return functools.reduce(np.add, parts)

        return functools.reduce(
            np.add, parallel_map(total, np.array_split(indices, min(len(indices), _RUNNING_TOTALS)))
        )

    @functools.cached_property
    def column_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean and variance, in one pass."""
        parts = parallel_map(lambda block: np.array(_moments(block), np.float64), self._blocks)
        (means, variances), sizes = np.stack(parts, 1), [len(block) for block in self._blocks]
        mean = np.average(means, 0, sizes)
        return mean, np.average(variances + np.square(means - mean), 0, sizes)


@jax.jit
def times(block: jax.Array, coefficients: jax.Array) -> jax.Array:
    return _exact_product("rd,od->ro", block, coefficients, 1).T


@jax.jit
def weighted_sums(block: jax.Array, weights: jax.Array) -> jax.Array:
    return _exact_product("rd,or->od", block, weights, 0)


def _exact_product(spec: str, block: jax.Array, factors: jax.Array, output_axis: int) -> jax.Array:
    """Against bfloat16, the factors go as their rounded values and the rest, so that the block is not converted."""
    if block.dtype != jnp.bfloat16:
        return jnp.einsum(spec, block, factors, precision=jax.lax.Precision.HIGHEST)
    coarse = jax.lax.reduce_precision(factors, exponent_bits=8, mantissa_bits=7)
    terms = jnp.concatenate([coarse, factors - coarse]).astype(jnp.bfloat16)
    return jnp.add(*jnp.split(jnp.einsum(spec, block, terms, preferred_element_type=jnp.float32), 2, output_axis))


@jax.jit
def _moments(block: jax.Array) -> jax.Array:
    values = block.astype(jnp.float32)
    return jnp.stack([values.mean(0), values.var(0)])
