"""The autoencoder with one hidden layer: plain, denoising, sparse or contractive."""

import functools
from collections.abc import Callable
from typing import Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxufl.compute import noise
from jaxufl.compute.blocks import Rows
from jaxufl.models.base import Fit, Params, check_below_one, safe_logit, static, within_unit_range
from jaxufl.models.sparsity import sparsity_penalty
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


class Network(nn.Module):
    """The two affine maps, with unit-major weights: row j of each belongs to hidden unit j."""

    n_features: int
    width: int
    tied: bool

    def setup(self) -> None:
        zeros, shape = nn.initializers.zeros, (self.width, self.n_features)
        self.weights = self.param("weights", zeros, shape)
        self.bias = self.param("bias", zeros, (self.width,))
        self.decoder = self.weights if self.tied else self.param("decoder", zeros, shape)
        self.decoder_bias = self.param("decoder_bias", zeros, (self.n_features,))

    def up(self, x: jax.Array) -> jax.Array:
        return x @ self.weights.T + self.bias[None]

    def down(self, hidden: jax.Array) -> jax.Array:
        return hidden @ self.decoder + self.decoder_bias[None]


def moved(params: Params, origin: jax.Array) -> Params:
    """The same encoder, for inputs from which `origin` has been subtracted."""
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
        init_gain: weights start uniform on +-init_gain * sqrt(6 / (d + K)).
        random_bias: whether biases start like the weights, and not at zero.
        center: trains the encoder on x - mean, so masking sets an input to its mean, and starts the decoder
            at the mean. Otherwise what all rows share drives the first steps, and saturates the units.
    """

    activation: Activation = static("sigmoid")
    output: Literal["auto", "sigmoid", "linear"] = static("auto")
    loss: Literal["auto", "squared", "cross_entropy"] = static("auto")
    tied: bool = static(False)
    noise: Literal["none", "masking", "gaussian"] = static("none")
    noise_level: float = 0.3
    sparsity: float | None = None
    sparsity_target: float = 0.05
    sparsity_memory: float = 0.0
    contraction: float | None = None
    weight_decay: float | None = None
    init_gain: float = 1.0
    random_bias: bool = static(False)
    center: bool = static(True)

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
        if self.loss == "cross_entropy" and self.output == "linear":
            raise ValueError("loss='cross_entropy' needs output='sigmoid'.")

    def resolve(self, x: Rows) -> Self:
        bounded = within_unit_range(x)
        output = self.output if self.output != "auto" else "sigmoid" if bounded else "linear"
        if not bounded and (output == "sigmoid" or self.loss == "cross_entropy"):
            raise ValueError("A sigmoid output and cross-entropy need data in [0, 1]: use scaling='range'.")
        return self.replace(output=output)

    def init(self, key: jax.Array, n_features: int, mask: jax.Array) -> Params:
        network = Network(n_features, len(mask), self.tied)
        shapes = jax.eval_shape(
            functools.partial(network.init, method="up"),
            key,
            jax.ShapeDtypeStruct((1, n_features), "float32"),
        )["params"]
        # The bound depends on K, which is traced, so it cannot live in a Flax initialiser.
        bound = self.init_gain * jnp.sqrt(6 / (n_features + mask.sum()))
        return {
            name: bound * (2 * noise.uniform(key, leaf.shape) - 1) * (leaf.ndim == 2 or self.random_bias)
            for key, (name, leaf) in zip(noise.split(key, len(shapes)), shapes.items(), strict=True)
        }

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
        drive = self._apply(params, self._corrupt(key, x - origin), "up")
        hidden, slope = jax.jvp(ACTIVATIONS[self.activation], (drive,), (jnp.ones_like(drive),))
        loss = self._error(self._apply(params, hidden * mask[None], "down"), x)
        norms = jnp.square(params["weights"]).sum(1) * mask
        if self.sparsity is not None:
            divergence, mean_activation = sparsity_penalty(
                hidden, mask, self.sparsity_target, mean_activation, self.sparsity_memory
            )
            loss += self.sparsity * divergence
        if self.contraction is not None:
            loss += self.contraction * jnp.square(slope).mean(0) @ norms
        if self.weight_decay is not None:
            decoder = 0 if self.tied else jnp.square(params["decoder"]).sum(1) @ mask
            loss += self.weight_decay / 2 * (norms.sum() + decoder)
        return loss, mean_activation

    def fit(self, key: jax.Array, data: jax.Array, mask: jax.Array) -> Fit:
        init_key, train_key = noise.split(key)
        params = self.init(init_key, data.shape[1], mask)
        origin = self.origin(data)
        if self.center:
            params["decoder_bias"] += safe_logit(origin[0]) if self.output == "sigmoid" else origin[0]
        loss = functools.partial(self.batch_loss, mask=mask, origin=origin)
        params, losses = self.descend(train_key, loss, params, jnp.zeros_like(mask), data)
        return Fit(moved(params, -origin), losses)

    def origin(self, x: jax.Array) -> jax.Array:
        """What is subtracted from the encoder's input while it trains, as one row."""
        return x.mean(0, keepdims=True) if self.center else jnp.zeros_like(x[:1])

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return ACTIVATIONS[self.activation](self._apply(params, x, "up")) * mask[None]

    def decode(self, params: Params, hidden: jax.Array) -> jax.Array:
        drive = self._apply(params, hidden, "down")
        return nn.sigmoid(drive) if self.output == "sigmoid" else drive

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array | None:
        return self.decode(params, self.encode(params, x, mask))

    def _apply(self, params: Params, x: jax.Array, direction: str) -> jax.Array:
        width, n_features = params["weights"].shape
        return jnp.asarray(Network(n_features, width, self.tied).apply({"params": params}, x, method=direction))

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
