"""Rows in chunks for a device: few compiled shapes, and bounded memory."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import memory
from jaxufl.compute.blocks import Rows, row_slices
from jaxufl.compute.devices import profile
from jaxufl.compute.executor import parallel_map

_SIZES = (1, 8, 64, 512, 4096)
_SMALL_FLOATS = 1 << 17
_ARGMAX_GROUP = 16


def pad_rows(x: np.ndarray, n_rows: int) -> np.ndarray:
    """Appends rows of zeros until there are `n_rows`."""
    return x if len(x) == n_rows else np.concatenate([x, np.zeros((n_rows - len(x), *x.shape[1:]), x.dtype)])


def map_rows(
    function: Callable[[np.ndarray], Any], x: Rows, floats_per_row: int = 1, n_devices: int = 1, dtype: Any = np.float32
) -> np.ndarray:
    """Applies a row-wise function to chunks of one of five sizes a device, so that it compiles five times at most."""
    size = chunk_size(len(x), floats_per_row, n_devices)

    def apply(rows: slice) -> np.ndarray:
        return function(pad_rows(np.asarray(x[rows]), size))[: rows.stop - rows.start]

    # The first chunk runs alone: it compiles the function and reveals the shape of the result.
    first, *rest = row_slices(len(x), size)
    head = apply(first)
    result = memory.empty((len(x), *head.shape[1:]), dtype)
    result[first] = head
    parallel_map(lambda rows: np.copyto(result[rows], apply(rows), "unsafe"), rest)
    return result


def map_rows_on_device(function: Callable[[np.ndarray], jax.Array], x: Rows, floats_per_row: int, dtype: Any) -> Any:
    """`map_rows` on one device, where the result stays."""
    size, result = min(len(x), chunk_size(len(x), floats_per_row, 1)), None
    for rows in row_slices(len(x), size):
        start = min(rows.start, len(x) - size)  # The last chunk overlaps the one before it, and needs no padding.
        chunk = function(np.asarray(x[start : start + size]))
        result = jnp.zeros((len(x), *chunk.shape[1:]), dtype, device=chunk.sharding) if result is None else result
        result = _with_rows(result, chunk, start)
    return result


@functools.partial(jax.jit, donate_argnums=0)
def _with_rows(whole: jax.Array, rows: jax.Array, start: int) -> jax.Array:
    return jax.lax.dynamic_update_slice_in_dim(whole, rows.astype(whole.dtype), start, 0)


def chunk_size(n_rows: int, floats_per_row: int, n_devices: int) -> int:
    share = n_rows // n_devices
    whole = min((size for size in _SIZES if size >= max(share, 64)), default=math.inf)
    if n_devices == 1 and whole * floats_per_row <= _SMALL_FLOATS:  # Its padding costs less than threads would.
        return int(whole)
    # At least four chunks, unless they are small, so that the padding of the last one is a small share.
    most = min(max(share // 4, min(share, 64)), 4 * profile().working_floats // floats_per_row)
    return n_devices * max(size for size in _SIZES if size <= max(most, 1))


def sum_over_chunks[Tree](function: Callable[[jax.Array, jax.Array], Tree], x: jax.Array, width: int) -> Tree:
    """Inside jit, sums `function(chunk, weights)` over cache-sized chunks of `x`, whose rows each give `width` floats.

    The last chunk overlaps the one before it; its repeated rows have weight zero.
    """
    size = min(len(x), max(256, profile().working_floats // max(width, x.shape[1])))

    def term(index: jax.Array | int) -> Tree:
        start = jnp.minimum(index * size, len(x) - size)
        weights = (start + jnp.arange(size) >= index * size).astype(x.dtype)
        return function(jax.lax.dynamic_slice_in_dim(x, start, size), weights)

    if size == len(x):
        return term(0)
    zero = jax.tree.map(jnp.zeros_like, jax.eval_shape(term, 0))
    return jax.lax.fori_loop(
        0, -(-len(x) // size), lambda index, total: jax.tree.map(jnp.add, total, term(index)), zero
    )


def sum_into_bins(values: jax.Array, bins: jax.Array, n_bins: int) -> jax.Array:
    """`jax.ops.segment_sum`, or the same as a product where the device scatters badly."""
    if profile().scatters:
        return jax.ops.segment_sum(values, bins, n_bins)
    return jnp.matmul(jax.nn.one_hot(bins, n_bins, axis=0), values, precision=jax.lax.Precision.HIGHEST)


def row_argmax(scores: jax.Array) -> jax.Array:
    """`scores.argmax(1)`, several times as fast on a CPU, where XLA vectorises a maximum but not its position."""
    if scores.shape[1] % _ARGMAX_GROUP:
        return scores.argmax(1)
    groups = scores.reshape(len(scores), -1, _ARGMAX_GROUP)
    best = groups.max(2).argmax(1)
    return _ARGMAX_GROUP * best + jnp.take_along_axis(groups, best[:, None, None], 1)[:, 0].argmax(1)
