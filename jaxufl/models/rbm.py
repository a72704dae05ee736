"""The restricted Boltzmann machine, by contrastive divergence."""

import functools
from typing import Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import noise
from jaxufl.compute.blocks import Rows
from jaxufl.compute.precision import product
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
from jaxufl.models.training import Trained


class Network(nn.Module):
    """The two layers of units, and the one matrix that joins them in both directions."""

    n_features: int
    width: int

    def setup(self) -> None:
        self.weights = self.param("weights", lambda key: 0.01 * noise.normal(key, (self.width, self.n_features)))
        self.bias = self.param("bias", nn.initializers.zeros, (self.width,))
        self.visible_bias = self.param("visible_bias", nn.initializers.zeros, (self.n_features,))

    def up(self, v: jax.Array) -> jax.Array:
        return product(v, self.weights) + self.bias[None]

    def down(self, h: jax.Array) -> jax.Array:
        return product(h, self.weights.T) + self.visible_bias[None]


class RBM(Trained):
    """Features p(h_j = 1 | v) of binary hidden units, under p(v, h) proportional to exp(-E(v, h)).

    Binary visible units have E = -b.v - c.h - h.Wv; Gaussian ones E = |v - b|^2 / 2s^2 - c.h - h.Wv / s^2.

    Attributes:
        visible: "auto" takes "binary" for data in [0, 1] and "gaussian" otherwise.
        sigma: s.
        gibbs_steps: the k of CD-k.
        persistent: whether the chains go on from the last batch (PCD) or start at the data.
        sparsity: the weight of sum_j KL(sparsity_target || mean h_j).
    """

    visible: Literal["auto", "binary", "gaussian"] = static("auto")
    sigma: NonNegative = 1.0
    gibbs_steps: Count = static(1)
    persistent: bool = static(False)
    sparsity: NonNegative = 0.0
    sparsity_target: NonNegative = 0.05
    weight_decay: NonNegative = 1e-4

    @property
    def factorises(self) -> bool:
        return False

    def check(self) -> None:
        super().check()
        check_below_one(self, "sparsity_target")
        if self.sigma == 0:
            raise ValueError("sigma must be above 0.")

    def resolve(self, x: Rows) -> Self:
        bounded = within_unit_range(x)
        if self.visible == "binary" and not bounded:
            raise ValueError("Binary visible units need data in [0, 1]: use scaling='range'.")
        return self.replace(visible="binary" if bounded else "gaussian") if self.visible == "auto" else self

    def init(self, key: jax.Array, x: jax.Array, mask: jax.Array) -> Params:
        """Small weights, and biases that already match the data's mean and the sparsity target."""
        mean = x.mean(0)
        resting = jnp.where(self.sparsity > 0, safe_logit(jnp.asarray(self.sparsity_target)), 0)
        return Network(x.shape[1], len(mask)).init(key, x[:1], method="up")["params"] | {
            "bias": jnp.full_like(mask, resting),
            "visible_bias": safe_logit(mean) if self.visible == "binary" else mean,
        }

    def energy(self, params: Params, v: jax.Array, h: jax.Array) -> jax.Array:
        return self._visible_energy(params, v) - (h * self._hidden_drive(params, v)).sum(1)

    def free_energy(self, params: Params, v: jax.Array, mask: jax.Array) -> jax.Array:
        """-log sum_h exp(-E(v, h)), over the real units."""
        return self._visible_energy(params, v) - jax.nn.softplus(self._hidden_drive(params, v)) @ mask

    def gibbs(self, key: jax.Array, params: Params, v: jax.Array, mask: jax.Array) -> jax.Array:
        """One sweep of the Markov chain whose stationary distribution is the model's."""
        hidden_key, visible_key = noise.split(key)
        on = self.encode(params, v, mask) > noise.uniform(hidden_key, (len(mask), len(v))).T
        mean = self._visible_mean(params, on.astype(v.dtype))
        if self.visible == "binary":
            return (noise.uniform(visible_key, v.shape) < mean).astype(v.dtype)
        return mean + self.sigma * noise.normal(visible_key, v.shape)

    def batch_loss(
        self, params: Params, chains: jax.Array, key: jax.Array, x: jax.Array, mask: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """A loss whose gradient is contrastive divergence's, and the chains after this batch."""
        chains = chains if self.persistent else x
        for step_key in noise.split(key, self.gibbs_steps):
            chains = self.gibbs(step_key, params, chains, mask)
        chains = jax.lax.stop_gradient(chains)

        def expected_energy(v: jax.Array) -> jax.Array:
            # With h held at its mean, the energy has the free energy's gradient and needs no softplus.
            return self.energy(params, v, jax.lax.stop_gradient(self.encode(params, v, mask))).mean()

        divergence, _ = sparsity_penalty(self.encode(params, x, mask), mask, self.sparsity_target, mask, 0.0)
        decay = self.weight_decay / 2 * jnp.square(params["weights"]).sum(1) @ mask
        contrast = expected_energy(x) - expected_energy(chains)
        # The contrast itself says little about progress, so the value shown is the data's distance from the chains.
        shown = contrast + jax.lax.stop_gradient(jnp.square(x - chains).sum(1).mean() / 2 - contrast)
        return shown + self.sparsity * divergence + decay, chains

    def fit(self, key: jax.Array, data: jax.Array, mask: jax.Array) -> Fit:
        init_key, train_key = noise.split(key)
        loss = functools.partial(self.batch_loss, mask=mask)
        return self.descend(train_key, loss, self.init(init_key, data, mask), data[: self.batch_size], data)

    def sample(self, key: jax.Array, params: Params, mask: jax.Array, n_samples: int, n_steps: int) -> jax.Array:
        """Visible units after `n_steps` Gibbs sweeps, each chain starting from random hidden units."""
        keys = noise.split(key, n_steps + 1)
        start = self._visible_mean(params, (noise.uniform(keys[0], (n_samples, len(mask))) < 0.5) * mask[None])
        return jax.lax.scan(lambda v, key: (self.gibbs(key, params, v, mask), None), start, keys[1:])[0]

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return jax.nn.sigmoid(self._hidden_drive(params, x)) * mask[None]

    def split_first_product(self, params: Params) -> tuple[np.ndarray, Params] | None:
        weights, rest = split_at(params)
        return weights, rest | {"visible_bias": np.zeros_like(params["bias"])}

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return self._visible_mean(params, self.encode(params, x, mask))

    def _hidden_drive(self, params: Params, v: jax.Array) -> jax.Array:
        scaled = v if self.visible == "binary" else v / self.sigma**2
        return _drive(params, scaled, "up")

    def _visible_mean(self, params: Params, h: jax.Array) -> jax.Array:
        drive = _drive(params, h, "down")
        return jax.nn.sigmoid(drive) if self.visible == "binary" else drive

    def _visible_energy(self, params: Params, v: jax.Array) -> jax.Array:
        if self.visible == "binary":
            return -v @ params["visible_bias"]
        return jnp.square(v - params["visible_bias"][None]).sum(1) / (2 * self.sigma**2)


def _drive(params: Params, units: jax.Array, direction: str) -> jax.Array:
    width, n_features = params["weights"].shape
    return jnp.asarray(Network(n_features, width).apply({"params": params}, units, method=direction))
