"""Estimators that learn centres or atoms by whole passes over the rows."""

from typing import Any, Literal

import numpy as np

from jaxufl.compute.blocks import flat
from jaxufl.estimators.learner import Learner, RandomState
from jaxufl.models import dictionary, gmm, kmeans
from jaxufl.models.base import ScalingKind
from jaxufl.steps import misfit


class KMeans(Learner):
    """k-means, with features from the distances z_k = |x - c_k| to K centres.

    Args:
        n_components: K, the number of centres; by default 64.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        max_passes: the most passes over all rows.
        tolerance: passes stop once the loss falls by less than this share of itself.
        code: "triangle" is max(0, mean(z) - z_k), "hard" is 1 for the nearest centre, and "distance" is z_k.
        init: "kmeans++" spreads the centres over the rows. "gaussian" draws them from N(0, 0.1^2), which suits whitened
            data.
        random_state: seeds the fit. None takes NumPy's global generator.

    Attributes:
        labels_: the nearest centre of each row that `fit` was given.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> clusters = KMeans(2).fit(X)
        >>> sorted(np.bincount(clusters.labels_).tolist()), clusters.cluster_centers_.shape
        ([50, 100], (2, 4))

    Source:
        Coates, Lee and Ng, An Analysis of Single-Layer Networks in Unsupervised Feature Learning, 2011.
    """

    model_class = kmeans.KMeans

    def __init__(
        self,
        n_components: int | None = None,
        *,
        scaling: ScalingKind = "auto",
        max_passes: int = 50,
        tolerance: float = 1e-3,
        code: Literal["triangle", "hard", "distance"] = "triangle",
        init: Literal["kmeans++", "gaussian"] = "kmeans++",
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())

    @property
    def cluster_centers_(self) -> np.ndarray:
        """The centres, in the input's units and flattened."""
        return self.scaling_.invert(self.components_)

    def predict(self, X: Any) -> np.ndarray:
        """The number of the centre that is nearest to each row of `X`, once it is scaled."""
        return self._assign(self._validated(X))

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fits the centres to `X`, and returns `labels_`. `y` is ignored."""
        return self.fit(X).labels_

    def _after_fit(self, x: np.ndarray) -> None:
        self.labels_ = self._assign(x)

    def _assign(self, x: np.ndarray) -> np.ndarray:
        return self.step_.map_learners(lambda step: step.replace(verb="assign")).transform(x)[:][:, 0].astype(np.intp)


class GaussianMixture(Learner):
    """A Gaussian mixture with diagonal covariances, fitted by EM from k-means. The features are p(component | x).

    Args:
        n_components: K, the number of components; by default 64.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        max_passes: the most passes over all rows.
        tolerance: passes stop once the loss falls by less than this share of itself, or of half the columns.
        variance_floor: added to every variance, as a share of the data's mean variance.
        init: how k-means, which starts EM, is itself started.
        random_state: seeds the fit. None takes NumPy's global generator.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> mixture = GaussianMixture(3).fit(X)
        >>> mixture.score(X) > mixture.score(X + 1)
        True

    Source:
        Dempster, Laird and Rubin, Maximum Likelihood from Incomplete Data via the EM Algorithm, 1977.
    """

    model_class = gmm.GaussianMixture

    def __init__(
        self,
        n_components: int | None = None,
        *,
        scaling: ScalingKind = "auto",
        max_passes: int = 50,
        tolerance: float = 1e-3,
        variance_floor: float = 0.01,
        init: Literal["kmeans++", "gaussian"] = "kmeans++",
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> np.ndarray:
        """The most probable component for each row of `X`."""
        x = self._validated(X)
        return self.step_.transform(x)[:].argmax(1)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density of each row of `X`, in the input's own units."""
        x = self._validated(X)
        return self.scaling_.log_slope(flat(x)[:]) - misfit.objective(self.step_, x)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples(X)`. `y` is ignored."""
        return float(self.score_samples(X).mean())


class Dictionary(Learner):
    """K unit atoms d, each with the two features max(0, d.x - threshold) and max(0, -d.x - threshold).

    Args:
        n_components: K, the number of atoms; by default 64.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        max_passes: the most passes over all rows.
        tolerance: passes stop once the loss falls by less than this share of itself.
        atoms: "random" takes K rows as they are. "omp" improves them: each row picks the atom with the largest |d.x|,
            and an atom becomes the normalised sum of (d.x) x over its rows.
        threshold: the response below which a feature is zero.
        random_state: seeds the fit. None takes NumPy's global generator.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> Dictionary(5).fit_transform(X).shape
        (150, 10)

    Source:
        Coates and Ng, The Importance of Encoding Versus Training with Sparse Coding and Vector Quantization, 2011.
    """

    model_class = dictionary.Dictionary

    def __init__(
        self,
        n_components: int | None = None,
        *,
        scaling: ScalingKind = "auto",
        max_passes: int = 10,
        tolerance: float = 1e-3,
        atoms: Literal["omp", "random"] = "omp",
        threshold: float = 0.25,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())
