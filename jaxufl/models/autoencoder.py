"""The autoencoder with one hidden layer: plain, denoising, sparse, k-sparse or contractive."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import noise
from jaxufl.compute.blocks import Rows, sample_rows
from jaxufl.compute.precision import product, rounding
from jaxufl.models.base import (
    Count,
    Fit,
    NonNegative,
    Params,
    check_below_one,
    safe_logit,
    split_at,
    static,
    within_unit_range,
)
from jaxufl.models.sparsity import sparsity_penalty
from jaxufl.models.top_k import is_among_top, is_best_row, reviving_bias
from jaxufl.models.training import Trained

Activation = Literal["sigmoid", "tanh", "relu", "softplus", "gelu", "linear"]
ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "sigmoid": nn.sigmoid,
    "tanh": nn.tanh,
    "relu": nn.relu,
    "softplus": nn.softplus,
    "gelu": nn.gelu,
    "linear": lambda x: x,
}
_REVIVING_ROWS = 2048


class Network(nn.Module):
    """The code's two affine maps, and any networks of the user's before the first and before the second.

    Weights are unit-major, so row j of each belongs to hidden unit j, and the first units start the same at any width.

    Attributes:
        bound: the weights start uniform on +-bound. It depends on K, and so may be traced.
    """

    n_features: int
    width: int
    tied: bool
    encoder_network: nn.Module | None = None
    decoder_network: nn.Module | None = None
    bound: Any = 0.0
    random_bias: bool = False

    @nn.compact
    def __call__(self, x: jax.Array | None = None, hidden: jax.Array | None = None) -> jax.Array:
        """The drive of the hidden units given `x`, or of the output units given `hidden`."""
        if hidden is None:
            assert x is not None
            x = x if self.encoder_network is None else self.encoder_network(x).reshape(len(x), -1)
            return product(x, self._weights("weights", self.width, x.shape[1])) + self._bias("bias", self.width)
        if self.decoder_network is not None:
            hidden = self.decoder_network(hidden).reshape(len(hidden), -1)
        weights = self._weights("weights" if self.tied else "decoder", hidden.shape[1], self.n_features)
        return product(hidden, weights.T) + self._bias("decoder_bias", self.n_features)

    def _weights(self, name: str, *shape: int) -> jax.Array:
        if self.has_variable("params", name):  # `param` would trace the initialiser again, only to check the shape.
            return self.get_variable("params", name)
        return self.param(name, lambda key: self.bound * (2 * noise.uniform(key, shape) - 1))

    def _bias(self, name: str, size: int) -> jax.Array:
        starts_at_zero = self.is_initializing() and not self.random_bias
        return (self.param(name, nn.initializers.zeros, (size,)) if starts_at_zero else self._weights(name, size))[None]


def moved(params: Params, origin: jax.Array) -> Params:
    """The same encoder, for inputs from which `origin` has been subtracted."""
    if "encoder_network" in params:  # There is no first bias to fold it into.
        return params | {"origin": -origin}
    return params | {"bias": params["bias"] + params["weights"] @ origin[0]}


class Autoencoder(Trained):
    """Features h = f(Wx + b), trained so that g(W'h + b') reproduces x.

    A row's loss is its reconstruction error from a corrupted copy, plus
    sparsity * sum_j KL(sparsity_target || mean h_j) + contraction * |dh/dx|^2 + weight_decay * |W|^2 / 2.

    A penalty that is None is left out of the program.

    Attributes:
        activation: f.
        output: g. "auto" takes "sigmoid" for data in [0, 1] and "linear" otherwise.
        loss: "auto" takes "cross_entropy" for a sigmoid output and "squared" otherwise.
        tied: whether W' is W transposed.
        noise: "masking" zeroes each input with probability `noise_level`; "gaussian" adds noise of that
            standard deviation.
        sparsity_memory: how much of the mean activation carries over from earlier batches.
        top_k: keeps only this many of a row's units, the most driven, and sets the others to 0.
        init_gain: weights start uniform on +-init_gain * sqrt(6 / (d + K)).
        random_bias: whether biases start like the weights, and not at zero.
        center: trains the encoder on x - mean, so masking sets an input to its mean, and starts the decoder
            at the mean. Otherwise what all rows share drives the first steps, and saturates the units. With
            `sparsity`, it also starts the units at their target.
        encoder: a Linen module through which x passes before W. The layer of K units stays the library's.
        decoder: a Linen module through which h passes before W'.
    """

    activation: Activation = static("sigmoid")
    output: Literal["auto", "sigmoid", "linear"] = static("auto")
    loss: Literal["auto", "squared", "cross_entropy"] = static("auto")
    tied: bool = static(False)
    noise: Literal["none", "masking", "gaussian"] = static("none")
    noise_level: NonNegative = 0.3
    sparsity: NonNegative | None = None
    sparsity_target: NonNegative = 0.05
    sparsity_memory: NonNegative = 0.0
    contraction: NonNegative | None = None
    weight_decay: NonNegative | None = None
    top_k: Count | None = static(None)
    init_gain: NonNegative = 1.0
    random_bias: bool = static(False)
    center: bool = static(True)
    encoder: nn.Module | None = static(None)
    decoder: nn.Module | None = static(None)

    def __post_init__(self) -> None:
        for name in ("encoder", "decoder"):  # A static setting must be hashable.
            object.__setattr__(self, name, _without_lists(getattr(self, name)))

    @property
    def factorises(self) -> bool:
        return False

    def check(self) -> None:
        super().check()
        check_below_one(self, "sparsity_target", "sparsity_memory")
        if self.noise == "masking":
            check_below_one(self, "noise_level")
        if self.sparsity and self.activation != "sigmoid":
            raise ValueError("sparsity compares activations with a probability: use activation='sigmoid'.")
        for name, network in {"encoder": self.encoder, "decoder": self.decoder}.items():
            if not isinstance(network, nn.Module | None):
                raise ValueError(f"{name} must be an instance of a flax.linen.Module, not {network!r}.")
            if network is not None and (self.tied or self.contraction):
                raise ValueError(f"With your own {name}, tied must be False and contraction None.")
        if self.loss == "cross_entropy" and self.output == "linear":
            raise ValueError("loss='cross_entropy' needs output='sigmoid'.")

    def resolve(self, x: Rows) -> Self:
        bounded = within_unit_range(x)
        output = self.output if self.output != "auto" else "sigmoid" if bounded else "linear"
        if not bounded and (output == "sigmoid" or self.loss == "cross_entropy"):
            raise ValueError("A sigmoid output and cross-entropy need data in [0, 1]: use scaling='range'.")
        return self.replace(output=output)

    def init(self, key: jax.Array, n_features: int, mask: jax.Array) -> Params:
        bound = self.init_gain * jnp.sqrt(6 / (n_features + mask.sum()))
        network = self._network(n_features, len(mask), bound=bound, random_bias=self.random_bias)

        def both_ways(network: Network) -> jax.Array:
            return network(hidden=network(jnp.zeros((1, n_features))))

        return network.init(key, method=both_ways)["params"]

    def batch_loss(
        self,
        params: Params,
        mean_activation: jax.Array,
        key: jax.Array,
        x: jax.Array,
        mask: jax.Array,
        origin: jax.Array | float = 0.0,
    ) -> tuple[jax.Array, jax.Array]:
        """The loss on a batch, and the running mean activation after it. The encoder is given x - origin."""
        drive = self._apply(params, x=self._corrupt(key, x - origin))
        hidden, slope = jax.jvp(ACTIVATIONS[self.activation], (drive,), (jnp.ones_like(drive),))
        if self.top_k is not None:
            hidden *= is_among_top(drive, mask, self.top_k) | is_best_row(drive)
        loss = self._error(self._apply(params, hidden=hidden * mask[None]), x)
        norms = jnp.square(params["weights"]).sum(1) * mask
        if self.sparsity is not None:
            divergence, mean_activation = sparsity_penalty(
                hidden, mask, self.sparsity_target, mean_activation, self.sparsity_memory
            )
            loss += self.sparsity * divergence
        if self.contraction is not None:
            loss += self.contraction * jnp.square(slope).mean(0) @ norms
        if self.weight_decay is not None:
            rows = 0.0 if self.tied else jnp.square(params["decoder"]).sum(1)
            decoder = jnp.sum(rows * mask if self.decoder is None else rows)
            loss += self.weight_decay / 2 * (norms.sum() + decoder)
        return loss, mean_activation

    def fit(self, key: jax.Array, data: jax.Array, mask: jax.Array) -> Fit:
        init_key, train_key = noise.split(key)
        params = self.init(init_key, data.shape[1], mask)
        origin = self.origin(data)
        if self.center:
            params["decoder_bias"] += safe_logit(origin[0]) if self.output == "sigmoid" else origin[0]
        if self.center and self.sparsity is not None:
            # From a half, the penalty's first steps are so steep that Adam's later ones are too short to learn with.
            params["bias"] += (self.sparsity > 0) * safe_logit(jnp.asarray(self.sparsity_target))
        loss = functools.partial(self.batch_loss, mask=mask, origin=origin)
        params, losses = self.descend(train_key, loss, params, jnp.zeros_like(mask), data)
        if self.top_k is not None:
            with rounding(False):
                drive = self._apply(params, x=data[sample_rows(len(data), _REVIVING_ROWS)] - origin)
            params = params | {"bias": params["bias"] + reviving_bias(drive, mask, self.top_k)}
        return Fit(moved(params, -origin), losses)

    def origin(self, x: jax.Array) -> jax.Array:
        """What is subtracted from the encoder's input while it trains, as one row."""
        return x.mean(0, keepdims=True) if self.center else jnp.zeros_like(x[:1])

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        x = x - params["origin"] if "origin" in params else x
        drive = self._apply(params, x=x)
        is_on = mask[None] if self.top_k is None else is_among_top(drive, mask, self.top_k)
        return ACTIVATIONS[self.activation](drive) * is_on

    def split_first_product(self, params: Params) -> tuple[np.ndarray, Params] | None:
        return split_at(params) if self.encoder is None else None

    def decode(self, params: Params, hidden: jax.Array) -> jax.Array:
        drive = self._apply(params, hidden=hidden)
        return nn.sigmoid(drive) if self.output == "sigmoid" else drive

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array | None:
        return self.decode(params, self.encode(params, x, mask))

    def _network(self, n_features: int, width: int, **start: Any) -> Network:
        return Network(n_features, width, self.tied, self.encoder, self.decoder, **start)

    def _apply(self, params: Params, **given: Any) -> jax.Array:
        network = self._network(len(params["decoder_bias"]), len(params["bias"]))
        return jnp.asarray(network.apply({"params": params}, **given))

    def _corrupt(self, key: jax.Array, x: jax.Array) -> jax.Array:
        if self.noise == "masking":
            return jnp.where(noise.uniform(key, x.shape) < self.noise_level, 0, x)
        if self.noise == "gaussian":
            return x + self.noise_level * noise.normal(key, x.shape)
        return x

    def _error(self, drive: jax.Array, x: jax.Array) -> jax.Array:
        if self.output != "sigmoid":
            return jnp.square(drive - x).sum() / (2 * len(x))
        if self.loss == "squared":
            return jnp.square(nn.sigmoid(drive) - x).sum() / (2 * len(x))
        return (nn.softplus(drive) - x * drive).sum() / len(x)


def _without_lists(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_without_lists, value))
    if not isinstance(value, nn.Module):
        return value
    fields = (field.name for field in dataclasses.fields(value) if field.name not in ("parent", "name"))
    return value.clone(**{name: _without_lists(getattr(value, name)) for name in fields})
