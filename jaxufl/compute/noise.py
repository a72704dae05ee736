"""Random numbers for corruption, dropout, sampling and initial weights.

On a CPU, Threefry costs more than the matrix products that these numbers feed, and is slow to
compile. Hashing each element's index with the key is as good for noise and fuses into its consumer.
An element depends only on its flat index, so the first rows of a draw are the same at any height.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def _scramble(bits: jax.Array) -> jax.Array:
    """MurmurHash3's finaliser: a bijection in which each input bit flips half the output bits."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def _bits(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    words = jax.random.key_data(key)
    index = jax.lax.iota(np.uint32, math.prod(shape)).reshape(shape)
    return _scramble(_scramble(index ^ words[0] ^ np.uint32(0x9E3779B9)) + _scramble(words[-1]))


def split(key: jax.Array, count: int = 2) -> jax.Array:
    """`count` new keys, like `jax.random.split`."""
    words = _bits(key, (count, *jax.random.key_data(key).shape))
    return jax.random.wrap_key_data(words, impl=jax.random.key_impl(key))


def uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Uniform float32 on the open interval (0, 1)."""
    return ((_bits(key, shape) >> 9).astype(np.int32).astype(np.float32) + 0.5) * 2.0**-23


def normal(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    return math.sqrt(2) * jax.lax.erf_inv(2 * uniform(key, shape) - 1)


def integers(key: jax.Array, shape: tuple[int, ...], stop: int) -> jax.Array:
    """Uniform on 0, ..., stop - 1."""
    return (_bits(key, shape) % np.uint32(stop)).astype(np.int32)


def permutation(key: jax.Array, n: int) -> jax.Array:
    return jnp.argsort(_bits(key, (n,)))


@functools.lru_cache(64)
def key_from_seed(seed: int) -> jax.Array:
    """A key that takes no compiling to make, and is the same under any of JAX's settings."""
    words: Any = np.random.RandomState(seed).randint(2**32, size=2, dtype=np.uint32)
    return jax.random.wrap_key_data(words, impl="threefry2x32")
