"""Estimators whose features are linear in the scaled input."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxufl.estimators.learner import Learner, RandomState
from jaxufl.models import fisher, pca, pls, raw, whitening
from jaxufl.models.base import ScalingKind


class Raw(Learner):
    """The scaled input itself: the baseline that learns nothing.

    Args:
        n_components: how many of the first columns to keep; by default all.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        random_state: unused, since the fit is exact. A sweep sets it on every estimator.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> Raw().fit_transform(X).std(axis=0).round(2).tolist()
        [1.0, 1.0, 1.0, 1.0]
    """

    model_class = raw.Raw

    def __init__(
        self,
        n_components: int | None = None,
        *,
        scaling: ScalingKind = "auto",
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())


class PCA(Learner):
    """Principal component analysis: V(x - mean), for the K directions V of greatest variance.

    Args:
        n_components: K; by default as many as the data has.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        whiten: whether each feature is divided by sqrt(its variance + epsilon). Empty directions stay zero.
        epsilon: added to each variance before whitening.
        random_state: unused, since the fit is exact. A sweep sets it on every estimator.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> [round(float(share), 2) for share in PCA(2).fit(X).explained_variance_ratio_]
        [0.92, 0.05]

    Source:
        Pearson, On Lines and Planes of Closest Fit to Systems of Points in Space, 1901.
    """

    model_class = pca.PCA

    def __init__(
        self,
        n_components: int | None = None,
        *,
        scaling: ScalingKind = "center",
        whiten: bool = False,
        epsilon: float = 0.0,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())

    @property
    def explained_variance_(self) -> np.ndarray:
        """The variance of the scaled input along each component."""
        return self.params_["variances"][: self.n_components_]

    @property
    def explained_variance_ratio_(self) -> np.ndarray:
        """Each component's share of the scaled input's variance."""
        if "total_variance" not in self.params_:
            raise AttributeError("A PCA saved by jaxufl 0.1.0 did not keep the total variance: fit it again.")
        return self.explained_variance_ / (self.params_["total_variance"] or 1)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows, in the input's units and flattened, whose features are `X`."""
        check_is_fitted(self)
        model: Any = self.model_
        gains = np.sqrt(self.explained_variance_ + model.epsilon) if model.whiten else 1
        return self.scaling_.invert(np.asarray(X) * gains @ self.components_ + self.params_["mean"])


class ZCA(Learner):
    """ZCA whitening: V' diag((variance + epsilon)^-1/2) V (x - mean), one feature for each input column.

    Args:
        n_components: how many principal directions are kept; by default all.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        whiten: False leaves only the projection on the kept directions.
        epsilon: added to each variance before whitening.
        random_state: unused, since the fit is exact. A sweep sets it on every estimator.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> np.allclose(np.cov(ZCA().fit_transform(X).T), np.eye(4), atol=1e-3)
        True

    Source:
        Bell and Sejnowski, The "Independent Components" of Natural Scenes are Edge Filters, 1997.
    """

    model_class = whitening.ZCA

    def __init__(
        self,
        n_components: int | None = None,
        *,
        scaling: ScalingKind = "center",
        whiten: bool = True,
        epsilon: float = 1e-5,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())


class FDA(Learner):
    """Fisher discriminant analysis: the directions w that maximise w'Sb w / w'Sw w. It needs labels.

    Args:
        n_components: K; by default one fewer than the classes, which is the most.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        shrinkage: Sw becomes (1 - shrinkage) Sw + shrinkage * (its mean eigenvalue) I; by default the Ledoit-Wolf
            estimate. With 0, a singular Sw is an error.
        orthogonal: finds orthonormal directions W that maximise tr(W Sb W') / tr(W Sw W') instead.
        random_state: unused, since the fit is exact. A sweep sets it on every estimator.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> FDA().fit_transform(X, y).shape
        (150, 2)

    Source:
        Fisher, The Use of Multiple Measurements in Taxonomic Problems, 1936.
    """

    model_class = fisher.FDA

    def __init__(
        self,
        n_components: int | None = None,
        *,
        scaling: ScalingKind = "auto",
        shrinkage: float | None = None,
        orthogonal: bool = False,
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())


class PLS(Learner):
    """Partial least squares: K uncorrelated directions, each of the greatest covariance with the target that is left.

    A `y` of numbers is a quantity, and any other is classes. `components_` holds the loadings.

    Args:
        n_components: K, at most 64; by default 2.
        scaling: how the input is scaled: "auto", "standard", "range", "center" or "none".
        random_state: unused, since the fit is exact. A sweep sets it on every estimator.

    Example:
        >>> from sklearn.datasets import load_diabetes
        >>> PLS(3).fit_transform(*load_diabetes(return_X_y=True)).shape
        (442, 3)

    Source:
        Wold, Sjöström and Eriksson, PLS-Regression: A Basic Tool of Chemometrics, 2001.
    """

    model_class = pls.PLS

    def __init__(
        self,
        n_components: int | None = None,
        *,
        scaling: ScalingKind = "auto",
        random_state: RandomState = 0,
    ) -> None:
        self._keep(locals())
