"""Estimators for photographs."""

import os
from typing import Any

import numpy as np

from jaxufl.compute.precision import Precision
from jaxufl.estimators.learner import Learner, OnImages, RandomState
from jaxufl.estimators.linear import PCA
from jaxufl.models.base import Count, check_setting
from jaxufl.models.dictionary import Dictionary
from jaxufl.models.kmeans import KMeans
from jaxufl.steps import Chain, Concat, Contrast, Dinov2, Learn, Mirror, OnWindows, Pool, Scale, Shrink, Step, Whiten
from jaxufl.steps.frozen import caching_features


class DINOv2(OnImages):
    """The features of a pretrained, self-supervised vision transformer, reduced to K by a learner.

    Args:
        n_components: K; by default the learner's.
        learner: one of jaxufl's estimators, which is fitted to the network's features; by default standardised PCA.
        weights: "small", "base" or "large", which are downloaded once from Hugging Face; or a folder with a
            model.safetensors and its config.json.
        image_size: the side, a multiple of 14, of the square that each image is resized to.
        precision: "auto" rounds the inputs of products to bfloat16 where the device is faster so; "float32" never does.
        image_shape: (height, width[, channels]), for images that come as flat rows.
        random_state: seeds the learner. None takes NumPy's global generator.

    Example:
        >>> from sklearn.datasets import load_sample_images
        >>> DINOv2(2).fit_transform(np.stack(load_sample_images().images)).shape  # doctest: +SKIP
        (2, 2)

    Source:
        Oquab et al., DINOv2: Learning Robust Visual Features without Supervision, 2023.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        learner: Learner | None = None,
        weights: str | os.PathLike = "small",
        image_size: int = 224,
        precision: Precision = "auto",
        image_shape: tuple[int, ...] | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())

    def to_step(self) -> Step:
        own = self._settings
        network = Dinov2(image_size=own.image_size, weights=str(own.weights), precision=own.precision)
        return Chain(network, (self._given_learner or PCA(scaling="standard")).to_step())

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` on the images `X` and any classes `y`, and then `transform`, with one pass of the network."""
        with caching_features():
            return self.fit(X, y).transform(X)

    def _reads_labels(self) -> bool:
        return self.to_step().reads_labels


class Textures(OnImages):
    """What a photograph is made of, wherever in it that lies: its colours, its textures, and its edges at two scales.

    The features are the roots of a histogram of K colours and of one of K 3x3 textons, beside the mean response of OMP
    atoms to the image and to its mirror image, in 3x3 patches and in 5x5 patches at half the size. Large images are
    first shrunk to about 64 pixels.

    Args:
        n_components: K, the bins of each histogram.
        n_atoms: the atoms at each scale.
        image_shape: (height, width[, channels]), for images that come as flat rows.
        random_state: seeds the fit. None takes NumPy's global generator.

    Example:
        >>> from sklearn.datasets import load_sample_images
        >>> photos = np.stack(load_sample_images().images)[:, ::16, ::16]
        >>> Textures(8, n_atoms=4).fit_transform(photos).shape
        (2, 32)
    """

    feature_scaling = "columns"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_atoms: int = 128,
        image_shape: tuple[int, ...] | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())

    def to_step(self) -> Step:
        check_setting("n_atoms", self._settings.n_atoms, Count)
        bins, atoms = KMeans(code="hard"), Learn(Dictionary(max_passes=1, threshold=0.5), k=self._settings.n_atoms)

        def pooled(side: int, *steps: Any) -> Step:
            return OnWindows((side, side), Chain(*steps), Pool(1, "mean", root=True), n_windows=50_000)

        colours = pooled(1, Whiten(floor=1e-4), bins)
        textons = pooled(3, Contrast(100 / 255**2), Whiten(floor=0.01), bins)
        fine, coarse = pooled(3, Contrast(), Whiten(floor=0.01), atoms), pooled(5, Contrast(), Whiten(), atoms)
        parts = Concat(colours, textons, Mirror(fine), Mirror(Chain(Shrink(2), coarse)))
        return Chain(Scale(), Shrink(least_side=64), parts)

    @property
    def _learn(self) -> Any:
        return self.step_.learners[0]
