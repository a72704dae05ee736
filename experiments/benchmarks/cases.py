"""What `interfaces` times: the inputs, each model through jaxufl's interfaces, and how features are judged."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier

import jaxufl
from jaxufl.compute.widths import unit_mask
from jaxufl.engine.graph import fit_alone, one_hot
from jaxufl.estimators.learner import Composite, OnImages, step_of

# Rows and columns, and the K of a sweep. A single fit takes the middle one.
INPUTS = {
    "small": ((500, 30), (4, 8, 12, 16, 20)),
    "large": ((60_000, 784), (32, 48, 64, 96, 128)),
    "wide": ((400, 10_000), (32, 48, 64, 96, 128)),
}
_CLASSES, _CLUSTERS, _FACTORS = 10, 100, 100
_JUDGED_ROWS = 4000


def make_input(n_rows: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping clusters along smooth factors. Each column spans [0, 1], so scaling changes no side's problem."""
    generator = np.random.default_rng(0)
    clusters = generator.integers(_CLUSTERS, size=n_rows)
    factors = generator.standard_normal((_CLUSTERS, _FACTORS), "f4")[clusters]
    factors += generator.standard_normal(factors.shape, "f4")
    waves = np.cos(np.outer(generator.exponential(0.5, _FACTORS), np.arange(n_columns)), dtype="f4")
    x = factors @ (waves / np.sqrt(np.arange(1, _FACTORS + 1, dtype="f4"))[:, None])
    x = 1 / (1 + np.exp(-x - 0.3 * generator.standard_normal(x.shape, "f4")))
    return (x - x.min(0)) / np.ptp(x, axis=0), clusters % _CLASSES


def unexplained(features: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """The share of the rows' variance that no linear map of the features recovers."""
    features, x = (each - each.mean(0, dtype=np.float64) for each in (features, x.reshape(len(x), -1)))
    axes, spreads, _ = np.linalg.svd(features, full_matrices=False)
    return 1 - np.square(axes[:, spreads > 1e-5 * spreads[0]].T @ x).sum() / np.square(x).sum()


def inertia(distances: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    return float(np.square(distances.min(1)).mean() / x.var(0).sum())


def error_rate(features: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """Of ridge regression on the rows that the features were fitted to."""
    features = (features - features.mean(0, dtype=np.float64)) / (features.std(0) + 1e-9)
    return 1 - RidgeClassifier().fit(features, y).score(features, y)


@dataclasses.dataclass(frozen=True)
class Case:
    """`flags` make `jaxufl sweep` fit this estimator, where it can. A costly one is given `most_rows` of an input."""

    estimator: Any
    flags: str | None
    misfit: Callable[[np.ndarray, np.ndarray, np.ndarray], float] = unexplained
    most_rows: int | None = None

    @property
    def is_learner(self) -> bool:
        return not isinstance(self.estimator, jaxufl.LinearSVM)

    def shaped(self, x: np.ndarray) -> np.ndarray:
        """Square grey images for a model that takes images, of at least 7x7 pixels, or 16x16 for a photograph's."""
        x = x[: self.most_rows]
        if not isinstance(self.estimator, OnImages):
            return x
        side = max(7 if isinstance(self.estimator, jaxufl.PatchFeatures) else 16, math.isqrt(x.shape[1]))
        return np.ascontiguousarray(x[:, np.arange(side**2) % x.shape[1]]).reshape(-1, side, side, 1)

    def ks(self, name: str) -> Sequence[int]:
        return (5, 6, 7, 8, 9) if isinstance(self.estimator, jaxufl.FDA | jaxufl.PLS) else INPUTS[name][1]

    def judge(self, features: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
        return self.misfit(*(each[:_JUDGED_ROWS] for each in (features, x, y)))

    def by_estimator(self, x: np.ndarray, y: np.ndarray, k: int) -> Callable:
        if not self.is_learner:
            return clone(self.estimator).fit(x, y).decision_function
        return clone(self.estimator).set_params(n_components=k).fit(x, self._labels(y)).transform

    def _labels(self, y: np.ndarray) -> np.ndarray:
        """PLS would take numbers for a quantity."""
        return y.astype(str) if isinstance(self.estimator, jaxufl.PLS) else y

    def by_function(self, x: np.ndarray, y: np.ndarray, k: int) -> Callable:
        if isinstance(self.estimator, Composite):  # It is a chain of steps, and not one model.
            ((step, _),) = fit_alone([step_of(self.estimator).with_k(k)], np.asarray(x))
            return lambda rows: step.transform(np.asarray(rows))[:]
        x, key, mask = np.asarray(x), jax.random.key(0), unit_mask(k)
        model = self.estimator.to_model().resolve(x)
        params = jax.block_until_ready(_jitted(type(model).fit)(model, key, model.prepare(key, x, one_hot(y)), mask))[0]
        return lambda rows: model.trim(np.asarray(_jitted(type(model).encode)(model, params, rows, mask)), k)

    def by_sweep(self, x: np.ndarray, y: np.ndarray, ks: Sequence[int]) -> None:
        """The learning and encoding of `jaxufl.sweep`, without its SVMs."""
        for _, node in fit_alone([step_of(self.estimator).with_k(k) for k in ks], x, y):
            node.features("learn")[:]


_jitted = functools.cache(jax.jit)

CASES = {
    "pca": Case(jaxufl.PCA(), "--methods=pca"),
    "zca": Case(jaxufl.ZCA(), None),
    "kmeans": Case(jaxufl.KMeans(code="distance"), "--methods=kmeans", inertia),
    "gmm": Case(jaxufl.GaussianMixture(), "--methods=gmm"),
    "omp": Case(jaxufl.Dictionary(), "--methods=omp"),
    "elm": Case(jaxufl.ELM(), "--methods=elm"),
    "ae": Case(jaxufl.Autoencoder(), "--methods=ae"),
    "sae": Case(jaxufl.StackedAutoencoder(), "--methods=sae"),
    "rbm": Case(jaxufl.RBM(), "--methods=rbm"),
    "fda": Case(jaxufl.FDA(), "--methods=fda", error_rate),
    "patches": Case(jaxufl.PatchFeatures(), "--methods=kmeans --patch=6", error_rate),
    "pls": Case(jaxufl.PLS(), "--methods=pls", error_rate),
    "topk_ae": Case(jaxufl.Autoencoder(activation="linear", top_k=8), "--methods=topk_ae"),
    "spectra": Case(jaxufl.Spectra(learner=jaxufl.PCA()), None, error_rate),
    "signals": Case(jaxufl.SignalFeatures(), "--methods=omp --patch=15 --input=signal", error_rate, 2000),
    "textures": Case(jaxufl.Textures(), "--methods=textures", error_rate, 2000),
    "linear_svm": Case(jaxufl.LinearSVM(C=0.01), None, error_rate),
}
