"""Large products in bfloat16, where the device has units for it."""

import functools
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp

Precision = Literal["auto", "float32"]

_CPU_INFO = Path("/proc/cpuinfo")


def product_type(precision: Precision) -> Any:
    """The type that the inputs of a large product are rounded to."""
    is_faster = jax.default_backend() != "cpu" or _cpu_has_bfloat16()
    return jnp.bfloat16 if precision == "auto" and is_faster else jnp.float32


def product(x: jax.Array, weights: jax.Array) -> jax.Array:
    """x @ weights.T, with x rounded to the weights' type and the sums in float32."""
    exactness = jax.lax.Precision.HIGHEST if weights.dtype == jnp.float32 else None
    return jnp.einsum("ri,oi->ro", x.astype(weights.dtype), weights, precision=exactness, preferred_element_type="f4")


@functools.cache
def _cpu_has_bfloat16() -> bool:
    """Without the units, bfloat16 is converted back, and is slower than float32."""
    return _CPU_INFO.exists() and "avx512_bf16" in _CPU_INFO.read_text()
