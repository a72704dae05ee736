"""Any learner as a convolutional layer."""

from typing import Any, Literal, get_type_hints

import jax
import numpy as np

from jaxufl.estimators.learner import Learner, OnImages, RandomState
from jaxufl.models.base import Count, Model, NonNegative, Params, check_setting
from jaxufl.models.kmeans import KMeans
from jaxufl.steps import Chain, Contrast, Downsample, Learn, Mirror, Pool, Scale, Step, Whiten, WhitenCodes
from jaxufl.steps.layers import code_layer, pixel_layer
from jaxufl.steps.pooling import Pooling
from jaxufl.steps.whitening import Whitening

# The keys of `params_`, by how many steps have parameters.
PARAMETER_NAMES = {2: ("whitener", "learner"), 4: ("whitener", "first", "upper_whitener", "learner")}
_BOUNDS = {
    **dict.fromkeys(["patch", "stride", "upper_inputs"], Count),
    **dict.fromkeys(["n_patches", "hidden"], Count | None),
    **dict.fromkeys(["contrast_floor", "whitening_floor"], NonNegative),
}


class PatchFeatures(OnImages):
    """Learns from random patches, and then encodes every window of an image and pools the codes.

    Args:
        n_components: K, the number of units in the top layer; by default the learner's.
        learner: one of jaxufl's estimators that needs no labels; by default triangle k-means. It sees normalised,
            whitened patches, so its own `scaling` is not used.
        patch: the side of a window.
        stride: the step between windows.
        scaling: how the images are scaled. "auto" and "range" map them to [0, 1].
        n_patches: how many patches to learn from; by default 8 an image, at least 50,000 and at most 400,000.
        contrast_floor: added to a patch's variance before dividing by its root.
        whitening: "zca" keeps the pixels' coordinates. "pca" differs from it by a rotation, and drops the weakest
            directions, which makes every later product cheaper. "none" only centres.
        whitening_floor: added to each eigenvalue before dividing by its root.
        kept_variance: the share of the whitened variance that "pca" keeps.
        pooling: "sum", "mean", "max", or overlapping "triangular" weights.
        grid: the pooling cells along each side, or (down, across).
        root: whether to take the signed square root of the pooled codes.
        mirror: whether to add the features of the mirror image, so that a flip changes nothing.
        hidden: the units of a first layer, which a sweep trains once for all K. With it, K is the second layer's.
        upper_inputs: how many principal directions of the first layer's codes the second layer sees.
        image_shape: (height, width[, channels]), for images that come as flat rows.
        random_state: seeds the fit. None takes NumPy's global generator.

    Example:
        >>> from sklearn.datasets import load_digits
        >>> PatchFeatures(16, patch=4, n_patches=2000).fit_transform(load_digits().images[:100]).shape
        (100, 64)

    Source:
        Coates, Lee and Ng, An Analysis of Single-Layer Networks in Unsupervised Feature Learning, 2011.
    """

    feature_scaling = "columns"

    def __init__(
        self,
        n_components: int | None = None,
        *,
        learner: Learner | None = None,
        patch: int = 6,
        stride: int = 1,
        scaling: Literal["auto", "range", "none"] = "auto",
        n_patches: int | None = None,
        contrast_floor: float = 10 / 255**2,
        whitening: Whitening = "pca",
        whitening_floor: float = 0.1,
        kept_variance: float = 0.98,
        pooling: Pooling = "sum",
        grid: int | tuple[int, int] = 2,
        root: bool = False,
        mirror: bool = False,
        hidden: int | None = None,
        upper_inputs: int = 96,
        image_shape: tuple[int, ...] | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())

    def to_model(self) -> Model:
        """The pure model that encodes a patch."""
        learner = self._given_learner
        return KMeans(init="gaussian") if learner is None else learner.to_model()

    def to_step(self) -> Step:
        own, model = self._settings, self.to_model()
        model.check()
        for name, hint in (get_type_hints(PatchFeatures.__init__) | _BOUNDS).items():
            if name not in ("n_components", "return"):
                check_setting(name, getattr(own, name), hint)
        if not 0 < own.kept_variance <= 1:
            raise ValueError(f"kept_variance must lie in (0, 1], not {own.kept_variance!r}.")

        whiten = Whiten(own.whitening, own.whitening_floor, own.kept_variance)
        pool = Pool(tuple(own.grid) if isinstance(own.grid, list) else own.grid, own.pooling, own.root)
        first, first_pool = Learn(model, k=own.hidden), Downsample(2) if own.hidden else pool
        layer = pixel_layer(
            own.patch, Contrast(own.contrast_floor), whiten, first, first_pool, own.n_patches, own.stride
        )
        upper = code_layer(2, own.upper_inputs, Learn(model), pool, own.n_patches)
        network = Chain(layer, upper) if own.hidden else layer
        return Chain(Scale(own.scaling), Mirror(network) if own.mirror else network)

    @property
    def params_(self) -> Params:
        """The `whitener` and the top `learner`; with two layers, also the `first` learner and the `upper_whitener`."""
        leaves = jax.tree.leaves(self.step_, is_leaf=lambda node: isinstance(node, Whiten | WhitenCodes | Learn))
        learned = [leaf.params for leaf in leaves if isinstance(leaf, Step)]  # type: ignore[attr-defined]
        return dict(zip(PARAMETER_NAMES[len(learned)], learned, strict=True))

    @property
    def components_(self) -> np.ndarray:
        """The first layer's filters as patches, in ZCA's coordinates, where they look like what they detect."""
        first: Any = self.step_.learners[0]
        filters = first.model.filters(first.params)
        if filters is None:
            raise AttributeError("This learner has no components_.")
        side = self._settings.patch
        return (filters[: first.k] @ self.params_["whitener"]["axes"]).reshape(first.k, side, side, -1)
