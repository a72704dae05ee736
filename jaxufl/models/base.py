"""What every model is: settings as a frozen pytree, and pure verbs over parameters."""

import dataclasses
import functools
import math
import numbers
import types
import typing
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxufl.compute.blocks import Rows, sample_rows
from jaxufl.compute.cost import Cost
from jaxufl.compute.widths import first_units, padded_width

Params = dict[str, Any]
ScalingKind = Literal["auto", "standard", "range", "center", "none"]
# Settings with a least value, which `check` enforces. A plain `int` or `float` may have any sign.
Count = Annotated[int, 1]
NonNegative = Annotated[float, 0]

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
    docs/walk-throughs.md has an example. `scaling` says how an estimator or a sweep scales the model's input.

    `mask` has one entry a unit of the padded width, 1 for the K real units and 0 for the others, which
    must have no effect. Methods marked "host" see concrete values, and may refuse the data by raising
    `ValueError`. The others are traced, and report failure as non-finite numbers.
    """

    scaling: ScalingKind = static("auto")

    objective_name: ClassVar[str] = "reconstruction error"
    # Whether `prepare` reads traced settings, so that models that differ in them cannot share it.
    prepares_with_rates: ClassVar[bool] = False

    @property
    def needs_labels(self) -> bool:
        """Whether `prepare` must be given labels."""
        return False

    @property
    def refines(self) -> bool:
        """Whether the model is `Refinable`, so that `refine` follows `fit` where there are labels."""
        return False

    @property
    def needs_classes(self) -> bool:
        """Whether the labels that it reads must be classes. If not, `targets` may be a quantity, in one column."""
        return self.needs_labels or self.refines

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

    @property
    def trains_rounded(self) -> bool:
        """Whether `fit` and `refine` bear the rounding of `precision.product`, which is 1 part in 500 of each input."""
        return False

    @property
    def has_own_encode(self) -> bool:
        """Whether `encode` is a user's, which no test of this package vouches for."""
        return not type(self).encode.__module__.startswith("jaxufl.")

    def check(self) -> None:
        """Host: raises `ValueError` for a setting that its annotation rules out."""
        hints = _hints_of(type(self))  # type: ignore[arg-type]
        for field in dataclasses.fields(self):
            check_setting(field.name, getattr(self, field.name), hints[field.name])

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

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        """Features of shape (rows, runs * width); most models have one run."""
        raise NotImplementedError

    def split_first_product(self, params: Params) -> tuple[np.ndarray, Params] | None:
        """Host: if `encode` sees x only as x @ W.T, gives W and the parameters that encode that product instead."""
        return None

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

    def cost(self, shape: tuple[int, ...], k: int) -> Cost:
        """Host: what a fit to data of this shape takes, for planning and for sizing chunks."""
        row_flops = 2.0 * shape[1] * k
        return Cost((k,), row_flops, 20 * shape[0] * row_flops, 16 * row_flops, math.prod(shape))


class Refinable(Protocol):
    """What a model adds if its `refines` is true."""

    def before_labels(self) -> Model:
        """This model without the settings that only `refine` reads, so that equal fits are shared."""

    def refine(self, key: jax.Array, params: Params, x: jax.Array, targets: jax.Array, mask: jax.Array) -> Fit:
        """Improves fitted parameters with one-hot labels."""


@functools.lru_cache(256)
def _hints_of(model_class: type) -> dict[str, Any]:
    return typing.get_type_hints(model_class, include_extras=True)


def check_setting(name: str, value: Any, hint: Any) -> None:
    """Raises `ValueError` if the annotation `hint` rules the value out. Only simple annotations are checked."""
    options = typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else (hint,)
    if value is None and type(None) in options:
        return
    kind, *others = (option for option in options if option is not type(None))
    kind, least = typing.get_args(kind) if kind in (Count, NonNegative) else (kind, -math.inf)
    bound = f" of at least {least}" if least > -math.inf else ""
    if others:
        return
    if typing.get_origin(kind) is Literal and value not in typing.get_args(kind):
        raise ValueError(f"{name} must be one of {typing.get_args(kind)}, not {value!r}.")
    if kind is bool and not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    if kind is int and not (isinstance(value, numbers.Integral) and int(value) >= least):
        raise ValueError(f"{name} must be a whole number{bound}, not {value!r}.")
    if kind is float and not (isinstance(value, numbers.Real) and math.isfinite(value) and float(value) >= least):
        raise ValueError(f"{name} must be a number{bound}, not {value!r}.")


def split_at(params: Params, name: str = "weights") -> tuple[np.ndarray, Params]:
    """`Model.split_first_product`, where the product is with the parameter of this name."""
    return params[name], params | {name: np.eye(len(params[name]), dtype=np.float32)}


def split_centred(params: Params) -> tuple[np.ndarray, Params]:
    """`split_at`, where x is first centred on the parameter `mean`."""
    weights, rest = split_at(params)
    return weights, rest | {"mean": weights @ params["mean"]}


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
