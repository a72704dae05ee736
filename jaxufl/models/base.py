"""What every model is: settings as a frozen pytree, and pure verbs over parameters."""

import dataclasses
import functools
import math
import numbers
import typing
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxufl.compute.blocks import Rows, sample_rows
from jaxufl.compute.widths import first_units, padded_width

Params = dict[str, Any]
ScalingKind = Literal["auto", "standard", "range", "center", "none"]

# Accelerators round the inputs of a product unless asked not to.
exact_matmul = functools.partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


def static(default: Any) -> Any:
    """A setting that fixes shapes or control flow. All others are traced, and so can be vmapped."""
    return struct.field(pytree_node=False, default=default)


class Fit(NamedTuple):
    """Learned parameters, and the loss after each epoch or pass where there are any."""

    params: Params
    losses: jax.Array | None = None


class Model(struct.PyTreeNode):
    """A feature learner.

    A subclass declares its settings as fields and defines `fit` and `encode`; the rest has defaults.
    `mask` has one entry a unit of the padded width, 1 for the K real units and 0 for the others, which
    must have no effect. Methods marked "host" see concrete values, and may refuse the data by raising
    `ValueError`. The others are traced, and report failure as non-finite numbers.
    """

    scaling: ScalingKind = static("auto")

    objective_name: ClassVar[str] = "reconstruction error"
    takes_images: ClassVar[bool] = False
    # Whether `prepare` reads traced settings, so that models that differ in them cannot share it.
    prepares_with_rates: ClassVar[bool] = False

    @property
    def needs_labels(self) -> bool:
        """Whether `prepare` must be given labels."""
        return False

    @property
    def refines(self) -> bool:
        """Whether `refine` follows `fit` where there are labels."""
        return False

    @property
    def nested(self) -> bool:
        """Whether the features at a smaller K are the first units of those at a larger one."""
        return False

    @property
    def factorises(self) -> bool:
        """Whether `fit` or `refine` may factorise a matrix, as `solve`, `cholesky` and `eigh` do.

        On a CPU such fits take turns in their program, because two batched LAPACK calls at once can wait for each
        other for ever. That is the safe default. A model that never factorises returns False, and is vmapped.
        """
        return True

    def check(self) -> None:
        """Host: raises `ValueError` for a setting that its annotation rules out."""
        hints = typing.get_type_hints(type(self))
        for field in dataclasses.fields(self):
            _check_setting(field.name, getattr(self, field.name), hints[field.name])

    def resolve(self, x: Rows) -> Self:
        """Host: settles the settings that depend on the data."""
        return self

    def max_components(self, shape: tuple[int, ...], n_classes: int) -> int | None:
        """Host: the largest K for data of this shape, if there is a limit."""
        return None

    def default_components(self, limit: int | None) -> int:
        return min(64, limit or 64)

    def prepare(self, key: jax.Array, x: Rows, targets: np.ndarray | None = None) -> Any:
        """Host: the work that does not depend on K. `targets` are one-hot labels."""
        return jax.device_put(x[:])

    def fit(self, key: jax.Array, data: Any, mask: jax.Array) -> Fit:
        """Learns from what `prepare` returned, which by default is the rows themselves."""
        raise NotImplementedError

    def before_labels(self) -> Self:
        """This model without the settings that only `refine` reads, so that equal fits are shared."""
        return self

    def refine(self, key: jax.Array, params: Params, x: jax.Array, targets: jax.Array, mask: jax.Array) -> Fit:
        """Improves fitted parameters with one-hot labels."""
        raise NotImplementedError

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        """Features of shape (rows, runs * width); most models have one run."""
        raise NotImplementedError

    def trim(self, features: np.ndarray, k: int) -> np.ndarray:
        """Host: drops the padded units from what `encode` returned."""
        return first_units(features, k, padded_width(k))

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array | None:
        """The model's version of `x`, if it has a decoder."""
        return None

    def objective(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        """How badly each row is modelled: by default its mean squared reconstruction error."""
        reconstruction = self.reconstruct(params, x, mask)
        if reconstruction is None:
            return jnp.full(len(x), jnp.nan)
        return jnp.square(reconstruction - x).mean(1)

    def filters(self, params: Params) -> np.ndarray | None:
        """Host: what each unit responds to, as (width, ...) in the input's coordinates."""
        return params.get("weights")

    def n_outputs(self, k: int) -> int:
        """Host: the number of features at `k`, for planning."""
        return k

    def encode_flops(self, row_shape: tuple[int, ...], k: int) -> float:
        """Host: the rough cost of encoding one row, for planning and for sizing chunks."""
        return 2.0 * math.prod(row_shape) * k

    def fit_flops(self, shape: tuple[int, ...], k: int) -> float:
        """Host: the rough cost of a fit, for planning."""
        return 20 * shape[0] * self.encode_flops(shape[1:], k)

    def fit_bytes(self, shape: tuple[int, ...], k: int) -> float:
        """Host: the rough memory of a fit beside its rows: the weights, with their gradients and moments."""
        return 16 * self.encode_flops(shape[1:], k)

    def training_floats(self, shape: tuple[int, ...]) -> int:
        """Host: the size of the rows that `prepare` hands to the device, for planning."""
        return math.prod(shape)


def _check_setting(name: str, value: Any, hint: Any) -> None:
    if typing.get_origin(hint) is Literal:
        if value not in typing.get_args(hint):
            raise ValueError(f"{name} must be one of {typing.get_args(hint)}, not {value!r}.")
    elif hint is bool:
        if not isinstance(value, bool | np.bool_):
            raise ValueError(f"{name} must be True or False, not {value!r}.")
    elif hint is int or (hint == int | None and value is not None):
        if not isinstance(value, numbers.Integral) or value < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
    elif (hint is float or (hint == float | None and value is not None)) and not (
        isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
    ):
        raise ValueError(f"{name} must be a number of at least 0, not {value!r}.")


def check_below_one(model: Model, *names: str) -> None:
    for name in names:
        if getattr(model, name) >= 1:
            raise ValueError(f"{name} must be below 1, not {getattr(model, name)!r}.")


def within_unit_range(x: Rows) -> bool:
    """Whether a sample of `x` lies in [0, 1], so that sigmoid units can reproduce them."""
    sample = np.asarray(x[sample_rows(len(x), 2048)])
    return bool(sample.min() >= 0 and sample.max() <= 1)


def safe_logit(p: jax.Array) -> jax.Array:
    """The bias at which a sigmoid unit rests at `p`, kept finite."""
    return jax.scipy.special.logit(jnp.clip(p, 1e-3, 1 - 1e-3))
