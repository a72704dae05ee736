"""Estimators that are neural networks."""

from typing import Literal

import flax.linen as nn
import jax
import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxufl.compute import noise
from jaxufl.estimators.learner import Learner, RandomState
from jaxufl.models import autoencoder, elm, rbm, stacked
from jaxufl.models.autoencoder import Activation
from jaxufl.models.base import ScalingKind
from jaxufl.models.training import Optimizer


class Autoencoder(Learner):
    """Features h = f(Wx + b), trained so that g(W'h + b') reproduces x: plain, denoising, sparse or contractive.

    Args:
        n_components: K, the number of hidden units; by default 64.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        optimizer: the name of an Optax optimizer, a function from a learning rate to one, or a finished one, which then
            ignores the rate and the schedule.
        learning_rate: the rate at the start; by default 0.01, or 3 / d for d over 300 columns.
        schedule: "cosine" lowers the rate to zero over the run.
        momentum: for the optimizers that have an argument of this name.
        epochs: passes over the rows; by default enough for 1,500 steps, but from 4 to 150.
        batch_size: rows a step.
        activation: f: "sigmoid", "tanh", "relu", "softplus", "gelu" or "linear".
        output: g. "auto" takes "sigmoid" for data in [0, 1], and "linear" otherwise.
        loss: "auto" takes "cross_entropy" for a sigmoid output, and "squared" otherwise.
        tied: whether W' is W transposed.
        noise: how the input is corrupted in training. "masking" sets inputs to their mean; "gaussian" adds noise.
        noise_level: the share of inputs that are masked, or the deviation of the noise.
        sparsity: the weight of sum_j KL(sparsity_target || mean h_j).
        sparsity_target: the mean activation that the sparsity penalty aims at.
        sparsity_memory: how much of the mean activation carries over from earlier batches.
        contraction: the weight of |dh/dx|^2.
        weight_decay: the weight of |W|^2 / 2.
        top_k: keeps only this many of a row's units, the most driven, and sets the others to 0.
        init_gain: weights start uniform on +-init_gain * sqrt(6 / (d + K)).
        random_bias: whether biases start like the weights, and not at zero.
        center: whether the encoder trains on x - mean. Otherwise what all rows share saturates the units.
            With `sparsity`, it also starts the units at their target.
        encoder: a Flax Linen module of your own, through which flat rows pass before W. Its output may have any size:
            the layer of K units on top of it stays jaxufl's, so that K can be swept.
        decoder: a Linen module through which h passes before W'.
        random_state: seeds the fit. None takes NumPy's global generator.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> deep = nn.Sequential([nn.Dense(16), nn.relu])
        >>> Autoencoder(2, encoder=deep, decoder=deep, noise="gaussian", epochs=5).fit_transform(X).shape
        (150, 2)

    Source:
        Vincent, Larochelle, Bengio and Manzagol, Extracting and Composing Robust Features with Denoising Autoencoders,
        2008.
    """

    model_class = autoencoder.Autoencoder

    def __init__(
        self,
        n_components: int | None = None,
        *,
        scaling: ScalingKind = "auto",
        optimizer: Optimizer = "adam",
        learning_rate: float | None = None,
        schedule: Literal["cosine", "constant"] = "cosine",
        momentum: float = 0.9,
        epochs: int | None = None,
        batch_size: int = 128,
        activation: Activation = "sigmoid",
        output: Literal["auto", "sigmoid", "linear"] = "auto",
        loss: Literal["auto", "squared", "cross_entropy"] = "auto",
        tied: bool = False,
        noise: Literal["none", "masking", "gaussian"] = "none",
        noise_level: float = 0.3,
        sparsity: float | None = None,
        sparsity_target: float = 0.05,
        sparsity_memory: float = 0.0,
        contraction: float | None = None,
        weight_decay: float | None = None,
        top_k: int | None = None,
        init_gain: float = 1.0,
        random_bias: bool = False,
        center: bool = True,
        encoder: nn.Module | None = None,
        decoder: nn.Module | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())


class StackedAutoencoder(Learner):
    """Autoencoders of the widths `hidden` and then K, each trained on the features of the one below.

    Every layer has features h = f(Wx + b) and reproduces its input as g(W'h + b'). Labels can then fine-tune them all.

    Args:
        n_components: K, the number of units in the top layer; by default 64.
        hidden: the widths of the lower layers, which a sweep trains once for all K.
        whiten: whether the first layer learns from half-whitened principal components, which end up folded into its
            weights. By default it does where there are under 10 rows a column.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        optimizer: the name of an Optax optimizer, a function from a learning rate to one, or a finished one, which then
            ignores the rate and the schedule.
        learning_rate: the rate at the start; by default 0.01, or 3 / d for d over 300 columns.
        schedule: "cosine" lowers the rate to zero over the run.
        momentum: for the optimizers that have an argument of this name.
        epochs: passes over the rows; by default enough for 1,500 steps, but from 4 to 150.
        batch_size: rows a step.
        activation: f: "sigmoid", "tanh", "relu", "softplus", "gelu" or "linear". "auto" takes "sigmoid" with
            `sparsity`, else "tanh" on whitened input, and else "relu".
        output: g. "auto" takes "sigmoid" for data in [0, 1], and "linear" otherwise.
        loss: "auto" takes "cross_entropy" for a sigmoid output, and "squared" otherwise.
        tied: whether W' is W transposed.
        noise: how the input is corrupted in training. "masking" sets inputs to their mean; "gaussian" adds noise.
        noise_level: the share of inputs that are masked, or the deviation of the noise.
        sparsity: the weight of sum_j KL(sparsity_target || mean h_j).
        sparsity_target: the mean activation that the sparsity penalty aims at.
        sparsity_memory: how much of the mean activation carries over from earlier batches.
        contraction: the weight of |dh/dx|^2.
        weight_decay: the weight of |W|^2 / 2.
        top_k: keeps only this many of a row's units, the most driven, and sets the others to 0.
        init_gain: weights start uniform on +-init_gain * sqrt(6 / (d + K)).
        random_bias: whether biases start like the weights, and not at zero.
        center: whether the encoder trains on x - mean. Otherwise what all rows share saturates the units.
        fine_tune: the loss through which labels train the whole encoder: a "softmax" or "squared_hinge" head, or the
            "fisher" criterion of the top layer.
        tune_rate: the learning rate of fine-tuning, with the default of `learning_rate`.
        tune_epochs: the epochs of fine-tuning, with the default of `epochs`.
        dropout: the share of each layer's inputs that fine-tuning drops.
        layer: whose features come out, counted from 1; by default the top layer's.
        random_state: seeds the fit. None takes NumPy's global generator.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> StackedAutoencoder(3, hidden=(8,), epochs=5).fit_transform(X).shape
        (150, 3)

    Source:
        Chen, Wu and Fan, Fisher Discriminant Analysis Based on Stacked AutoEncoders, 2017.
    """

    model_class = stacked.StackedAutoencoder

    def __init__(
        self,
        n_components: int | None = None,
        *,
        hidden: tuple[int, ...] | int = (256,),
        whiten: bool | None = None,
        scaling: ScalingKind = "auto",
        optimizer: Optimizer = "adam",
        learning_rate: float | None = None,
        schedule: Literal["cosine", "constant"] = "cosine",
        momentum: float = 0.9,
        epochs: int | None = None,
        batch_size: int = 128,
        activation: Literal["auto", Activation] = "auto",
        output: Literal["auto", "sigmoid", "linear"] = "auto",
        loss: Literal["auto", "squared", "cross_entropy"] = "auto",
        tied: bool = True,
        noise: Literal["none", "masking", "gaussian"] = "masking",
        noise_level: float = 0.1,
        sparsity: float | None = None,
        sparsity_target: float = 0.05,
        sparsity_memory: float = 0.0,
        contraction: float | None = None,
        weight_decay: float | None = None,
        top_k: int | None = None,
        init_gain: float = 1.0,
        random_bias: bool = False,
        center: bool = True,
        fine_tune: Literal["none", "softmax", "squared_hinge", "fisher"] = "none",
        tune_rate: float | None = None,
        tune_epochs: int | None = None,
        dropout: float = 0.1,
        layer: int | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())


class RBM(Learner):
    """The restricted Boltzmann machine: features p(h_j = 1 | v), trained by contrastive divergence.

    Args:
        n_components: K, the number of hidden units; by default 64.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        optimizer: the name of an Optax optimizer, a function from a learning rate to one, or a finished one, which then
            ignores the rate and the schedule.
        learning_rate: the rate at the start; by default 0.01, or 3 / d for d over 300 columns.
        schedule: "cosine" lowers the rate to zero over the run.
        momentum: for the optimizers that have an argument of this name.
        epochs: passes over the rows; by default enough for 1,500 steps, but from 4 to 150.
        batch_size: rows a step.
        visible: the kind of visible unit. "auto" takes "binary" for data in [0, 1], and "gaussian" otherwise.
        sigma: the deviation of Gaussian visible units.
        gibbs_steps: the k of CD-k.
        persistent: whether the chains go on from the last batch, or start at the data.
        sparsity: the weight of sum_j KL(sparsity_target || mean h_j).
        sparsity_target: the mean activation that the sparsity penalty aims at.
        weight_decay: the weight of |W|^2 / 2.
        random_state: seeds the fit. None takes NumPy's global generator.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> RBM(8, epochs=5).fit(X).sample(3).shape
        (3, 4)

    Source:
        Hinton, Training Products of Experts by Minimizing Contrastive Divergence, 2002.
    """

    model_class = rbm.RBM

    def __init__(
        self,
        n_components: int | None = None,
        *,
        scaling: ScalingKind = "auto",
        optimizer: Optimizer = "adam",
        learning_rate: float | None = None,
        schedule: Literal["cosine", "constant"] = "cosine",
        momentum: float = 0.9,
        epochs: int | None = None,
        batch_size: int = 128,
        visible: Literal["auto", "binary", "gaussian"] = "auto",
        sigma: float = 1.0,
        gibbs_steps: int = 1,
        persistent: bool = False,
        sparsity: float = 0.0,
        sparsity_target: float = 0.05,
        weight_decay: float = 1e-4,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())

    def sample(self, n_samples: int = 1, *, n_steps: int = 200, random_state: int = 0) -> np.ndarray:
        """Rows drawn from the model, in the input's units and shape.

        Args:
            n_samples: how many rows to draw, each from a chain of its own.
            n_steps: the Gibbs sweeps of each chain.
            random_state: seeds the chains.
        """
        check_is_fitted(self)
        key, learned = noise.key_from_seed(random_state), self._learn
        visible = _sample(learned.model, key, learned.params, learned.mask, n_samples, n_steps)
        return self.scaling_.invert(np.asarray(visible)).reshape(n_samples, *self.input_shape_)


_sample = jax.jit(rbm.RBM.sample, static_argnums=(4, 5))


class ELM(Learner):
    """The extreme learning machine: K random units H = f(Wx + b), and ridge weights B from them to a target.

    Args:
        n_components: K, the number of random units; by default 64.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        form: "autoencoder" fits B to the input, and gives Bx. "hidden" gives H itself. "supervised" fits B to one-hot
            labels, and gives HB.
        activation: f: "sigmoid", "tanh", "relu", "softplus", "gelu" or "linear".
        gain: the standard deviation of Wx over the rows.
        ridge: the penalty on B, in units of a hidden unit's mean square.
        random_state: seeds the fit. None takes NumPy's global generator.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> ELM(20, form="supervised").fit_transform(X, y).shape
        (150, 3)

    Source:
        Huang, Zhu and Siew, Extreme Learning Machine: Theory and Applications, 2006.
    """

    model_class = elm.ELM

    def __init__(
        self,
        n_components: int | None = None,
        *,
        scaling: ScalingKind = "auto",
        form: Literal["autoencoder", "hidden", "supervised"] = "autoencoder",
        activation: Activation = "sigmoid",
        gain: float = 2.0,
        ridge: float = 1.0,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())
