"""The stacked autoencoder: layers learned one at a time, then optionally fine-tuned with labels."""

import dataclasses
import functools
import itertools
import numbers
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import devices, noise
from jaxufl.compute.blocks import Rows, mapped, sample_rows
from jaxufl.compute.cost import Cost
from jaxufl.compute.precision import rounding
from jaxufl.models.autoencoder import Activation, Autoencoder, moved
from jaxufl.models.base import Count, Fit, NonNegative, Params, check_below_one, split_at, static
from jaxufl.models.criteria import fisher_loss, softmax_loss, squared_hinge_loss
from jaxufl.models.half_whitening import HalfWhitening, half_whitening, half_whitening_cost

_HEAD_LOSSES = {"softmax": softmax_loss, "squared_hinge": squared_hinge_loss}
_FINE_TUNING = ("fine_tune", "tune_rate", "tune_epochs", "dropout")
# The Fisher criterion estimates a covariance from each batch, so its batches must be large.
_FISHER_BATCH = 512
_ORIGIN_ROWS = 2048
# With fewer, rectified units fit the training rows and lose on others, as on faces.
_LEAST_ROWS_A_COLUMN = 10


class _Below(NamedTuple):
    """What every K shares: the lower layers, and the features that the top layer learns from."""

    whitening: HalfWhitening | None
    layers: list[Params]
    features: jax.Array


class StackedAutoencoder(Autoencoder):
    """Autoencoders of widths `hidden` and then K, each trained on the features of the one below.

    Attributes:
        hidden: the widths of the lower layers, which are trained once for all K.
        whiten: whether the first layer learns from half-whitened principal components, which end up folded into its
            weights. By default it does where there are under 10 rows a column.
        activation: "auto" takes "sigmoid" with `sparsity`, else "tanh" on whitened input, and else "relu".
        fine_tune: the loss through which labels train the whole encoder: a "softmax" or "squared_hinge"
            head, or the "fisher" criterion of the top layer.
        tune_rate, tune_epochs: the learning rate and epochs of fine-tuning.
        dropout: the share of each layer's inputs dropped during fine-tuning.
        layer: whose features `encode` gives, counted from 1; by default the top layer's.
    """

    hidden: tuple[int, ...] | int = static((256,))
    whiten: bool | None = static(None)
    activation: Literal["auto", Activation] = static("auto")  # type: ignore[assignment]
    tied: bool = static(True)
    noise: Literal["none", "masking", "gaussian"] = static("masking")
    noise_level: NonNegative = 0.1
    fine_tune: Literal["none", "softmax", "squared_hinge", "fisher"] = static("none")
    tune_rate: NonNegative | None = None
    tune_epochs: Count | None = static(None)
    dropout: NonNegative = 0.1
    layer: Count | None = static(None)

    prepares_with_rates: ClassVar[bool] = True

    @property
    def refines(self) -> bool:
        return self.fine_tune != "none"

    @property
    def lower_widths(self) -> tuple[int, ...]:
        return self.hidden if isinstance(self.hidden, tuple) else (self.hidden,)

    @property
    def factorises(self) -> bool:
        return self.fine_tune == "fisher"

    def check(self) -> None:
        Autoencoder.check(self.replace(activation=self._activation))
        check_below_one(self, "dropout")
        if self.whiten and self._needs_unit_range:
            raise ValueError("Whitened input is not in [0, 1], as a sigmoid output and cross-entropy need.")
        if self.encoder or self.decoder:
            raise ValueError("A stack builds its own layers: give encoder and decoder to an Autoencoder.")
        if not all(isinstance(width, numbers.Integral) and width > 0 for width in self.lower_widths):
            raise ValueError(f"hidden must be widths such as (512, 256), not {self.hidden!r}.")
        if (self.layer or 0) > len(self.lower_widths) + 1:
            raise ValueError(f"layer must be at most {len(self.lower_widths) + 1}, the stack's depth.")

    def resolve(self, x: Rows) -> Self:
        model = self.replace(whiten=self._whitens(x.shape))
        model = model.replace(activation=model._activation)
        return model.replace(output="linear") if model.whiten else Autoencoder.resolve(model, x)  # type: ignore[return-value]

    def before_labels(self) -> Self:
        """This model without the settings that only `refine` reads."""
        return self.replace(**{name: getattr(StackedAutoencoder, name) for name in _FINE_TUNING})

    def autoencoder(self, depth: int) -> Autoencoder:
        """The layer at `depth`, counted from 0. Above the first, the output unit suits the activation."""
        layer = Autoencoder(**{field.name: getattr(self, field.name) for field in dataclasses.fields(Autoencoder)})
        layer = layer.replace(activation=self._activation)
        if depth == 0:
            return layer
        if layer.activation == "sigmoid":
            return layer.replace(output="sigmoid")
        return layer.replace(output="linear", loss="squared")

    def prepare(self, key: jax.Array, x: Rows, targets: np.ndarray | None = None) -> _Below:
        whitening = half_whitening(x) if self.whiten else None
        lower, features = [], super().prepare(key, x if whitening is None else mapped(whitening.apply, x))
        for depth, width in enumerate(self.lower_widths):
            mask = np.ones(width, "float32")
            params, features = _fit_layer(self.autoencoder(depth), key, depth, features, mask, devices.profile())
            lower.append(params)
        return _Below(whitening, lower, features)

    def fit(self, key: jax.Array, data: Any, mask: jax.Array) -> Fit:
        whitening, lower, features = data
        top = self.autoencoder(len(lower)).fit(key, features, mask)
        layers = [*lower, top.params]
        if whitening is not None:
            layers[0] = whitening.folded_into(layers[0])
        return Fit({"layers": layers}, top.losses)

    def refine(self, key: jax.Array, params: Params, x: jax.Array, targets: jax.Array, mask: jax.Array) -> Fit:
        pretrained, sample = params["layers"], x[sample_rows(len(x), _ORIGIN_ROWS)]
        origins = [self.origin(self._climb(pretrained[:depth], sample, mask)) for depth in range(len(pretrained) + 1)]

        def layers_of(trained: Params) -> list[Params]:
            return [layer | encoder for layer, encoder in zip(pretrained, trained["encoders"], strict=True)]

        def loss(trained: Params, state: None, key: jax.Array, batch: tuple) -> tuple[jax.Array, None]:
            features, targets = batch
            for depth, (layer, drop_key) in enumerate(
                zip(layers_of(trained), noise.split(key, len(pretrained)), strict=True)
            ):
                kept = noise.uniform(drop_key, features.shape) >= self.dropout
                features = jnp.where(kept, (features - origins[depth]) / (1 - self.dropout), 0)
                features = self._encode_layer(depth, layer, features, mask)
            if self.fine_tune == "fisher":
                return fisher_loss(features, targets, mask.sum()), state
            scores = (features - origins[-1]) @ trained["head"] + trained["head_bias"][None]
            return _HEAD_LOSSES[self.fine_tune](scores, targets), state

        encoders = [{name: layer[name] for name in ("weights", "bias")} for layer in map(moved, pretrained, origins)]
        head = {"head": jnp.zeros((len(mask), targets.shape[1])), "head_bias": jnp.zeros(targets.shape[1])}
        batch_size = max(self.batch_size, _FISHER_BATCH) if self.fine_tune == "fisher" else self.batch_size
        tuner = self.replace(learning_rate=self.tune_rate, epochs=self.tune_epochs, batch_size=batch_size)
        trained, losses = tuner.descend(key, loss, {"encoders": encoders} | head, None, (x, targets))
        layers = [moved(layer, -origin) for layer, origin in zip(layers_of(trained), origins, strict=False)]
        return Fit({"layers": layers}, losses)

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return self._climb(params["layers"][: self.layer], x, mask)

    def split_first_product(self, params: Params) -> tuple[np.ndarray, Params]:
        weights, first = split_at(params["layers"][0])
        return weights, {"layers": [first, *params["layers"][1:]]}

    def trim(self, features: np.ndarray, k: int) -> np.ndarray:
        below_top = self.layer is not None and self.layer <= len(self.lower_widths)
        return features if below_top else super().trim(features, k)

    def reconstruct(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array | None:
        if self.refines:  # Fine-tuning leaves the decoders behind.
            return None
        x = self._climb(params["layers"], x, mask)
        for depth, layer in reversed(list(enumerate(params["layers"]))):
            x = self.autoencoder(depth).replace(tied="decoder" not in layer).decode(layer, x)
        return x

    def filters(self, params: Params) -> np.ndarray:
        return params["layers"][0]["weights"]

    def cost(self, shape: tuple[int, ...], k: int) -> Cost:
        cost = self._cost_of_layers(shape, k)
        if not self._whitens(shape):
            return cost
        whitening = half_whitening_cost(shape)
        training = self._cost_of_layers((shape[0], *whitening.output), k)
        return cost._replace(
            fit_flops=whitening.fit_flops + training.fit_flops, fit_bytes=whitening.fit_bytes + cost.fit_bytes
        )

    @property
    def _activation(self) -> str:
        if self.activation != "auto":
            return self.activation
        return "sigmoid" if self.sparsity is not None else "tanh" if self.whiten else "relu"

    @property
    def _needs_unit_range(self) -> bool:
        return self.output == "sigmoid" or self.loss == "cross_entropy"

    def _whitens(self, shape: tuple[int, ...]) -> bool:
        has_few_rows = shape[0] < _LEAST_ROWS_A_COLUMN * shape[1]
        return has_few_rows and not self._needs_unit_range if self.whiten is None else self.whiten

    def _cost_of_layers(self, shape: tuple[int, ...], k: int) -> Cost:
        widths = (shape[1], *self.lower_widths, k)
        n_weights = sum(below * above for below, above in itertools.pairwise(widths))
        return super().cost(shape, k).times(n_weights / (shape[1] * k))._replace(output=(widths[self.layer or -1],))

    def _climb(self, layers: list[Params], x: jax.Array, mask: jax.Array) -> jax.Array:
        for depth, layer in enumerate(layers):
            x = self._encode_layer(depth, layer, x, mask)
        return x

    def _encode_layer(self, depth: int, layer: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        is_top = depth == len(self.lower_widths)
        return self.autoencoder(depth).encode(layer, x, mask if is_top else jnp.ones_like(layer["bias"]))


@functools.partial(jax.jit, static_argnames="profile")
def _fit_layer(
    layer: Autoencoder, key: jax.Array, depth: int, x: jax.Array, mask: jax.Array, profile: devices.Profile
) -> tuple[Params, jax.Array]:
    with rounding(layer.trains_rounded):
        params, losses = layer.fit(jax.random.fold_in(key, depth), x, mask)
    assert losses is not None
    # A diverged layer passes its failure up the stack.
    return params, jnp.where(jnp.isfinite(losses[-1]), layer.encode(params, x, mask), jnp.nan)
