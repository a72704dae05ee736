"""Large products in bfloat16, where the device has units for it. Sums, decompositions and solves are never rounded."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any, Literal

import jax
import jax.numpy as jnp

from jaxufl.compute import devices

Precision = Literal["auto", "float32"]

# With fewer weights than this, rounding the inputs takes as long as it saves.
_LEAST_WEIGHTS = 1 << 13
# From this width on, 60,000 rows take 8 GB in float32, and memory bounds K before time does.
_WIDE_FEATURES = 1 << 15

_is_rounding = contextvars.ContextVar("is_rounding", default=False)


@contextlib.contextmanager
def using_precision(precision: Precision) -> Iterator[None]:
    """Sets the precision of the fits and transforms within the block, as `--precision` does for a sweep.

    Args:
        precision: "auto" lets training and the encoding of patches round the inputs of large products to bfloat16, on a
            device where that is faster, and holds very wide patch features in it on any device. "float32" does neither.
    """
    if precision not in ("auto", "float32"):
        raise ValueError(f"precision must be auto or float32, not {precision!r}.")
    profile = devices.profile()
    with devices.using_profile(profile if precision == "auto" else profile._replace(rounds=False, halves=False)):
        yield


def product_type(precision: Precision = "auto") -> Any:
    """The type that the inputs of a large product may be rounded to."""
    return jnp.bfloat16 if precision == "auto" and devices.profile().rounds else jnp.float32


def pooled_type(width: int) -> Any:
    """The type in which a large matrix of pooled codes is held."""
    return jnp.bfloat16 if devices.profile().halves and width >= _WIDE_FEATURES else product_type()


@contextlib.contextmanager
def rounding(is_wanted: bool) -> Iterator[None]:
    """Says whether the products that are traced within the block may round, if the profile lets them.

    An accelerator rounds a plain `@` too, unless it is told not to.
    """
    token = _is_rounding.set(is_wanted and devices.profile().rounds)
    try:
        with jax.default_matmul_precision("default" if _is_rounding.get() else "highest"):
            yield
    finally:
        _is_rounding.reset(token)


def rounds(weights: jax.Array) -> bool:
    """Whether `product` rounds with these weights. The rows play no part, so a row's features are its own."""
    return _is_rounding.get() and weights.size >= _LEAST_WEIGHTS


def product(x: jax.Array, weights: jax.Array) -> jax.Array:
    """x @ weights.T, summed in float32. The inputs are rounded if the weights are bfloat16, or where `rounds` says."""
    if weights.dtype == jnp.bfloat16 or rounds(weights):
        return _rounded_product(x, weights)
    return jnp.einsum("ri,oi->ro", x, weights, precision=jax.lax.Precision.HIGHEST)


def _rounded(spec: str, a: jax.Array, b: jax.Array) -> jax.Array:
    a, b = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
    return jnp.einsum(spec, a, b, precision=jax.lax.Precision.DEFAULT, preferred_element_type=jnp.float32)


@jax.custom_vjp
def _rounded_product(x: jax.Array, weights: jax.Array) -> jax.Array:
    return _rounded("ri,oi->ro", x, weights)


def _gradients(inputs: tuple[jax.Array, jax.Array], slopes: jax.Array) -> tuple[jax.Array, jax.Array]:
    """JAX's own rule would multiply in float32, and then round the gradients."""
    x, weights = inputs
    return _rounded("ro,oi->ri", slopes, weights), _rounded("or,ri->oi", slopes.T, x)


_rounded_product.defvjp(lambda x, weights: (_rounded_product(x, weights), (x, weights)), _gradients)
