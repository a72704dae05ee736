"""Training SVMs on subsets of one set of features, sharing what does not depend on the subset or on C."""

import functools

import numpy as np
from numpy.typing import ArrayLike
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from jaxufl.compute.blocks import mapped
from jaxufl.compute.scaling import Scaled, Scaling, column_moments, feature_tails
from jaxufl.estimators.classifier import Classifier, squared_distances
from jaxufl.estimators.ridge import Ridge
from jaxufl.estimators.svm_settings import SVMSettings
from jaxufl.models import svm
from jaxufl.models.spectrum import principal_axes

# One product gives a whole kernel faster than libsvm computes its entries, if it fits and rows are wide.
KERNEL_ROWS = 5000
KERNEL_COLUMNS = 160
_SPAN_ROWS = 1500
# In units of the margin. Going on to libsvm's usual 0.001 triples the steps and changes 1 prediction in 500.
LIBSVM_TOLERANCE = 0.03


class SVMTrainer:
    """Trains on `features` and their class codes `y`.

    Args:
        strays: classes too small to score, which class weights must not blow up.
        scaling: a scaling to keep; by default it is learned from the features.
    """

    def __init__(
        self,
        settings: SVMSettings,
        features: np.ndarray,
        y: np.ndarray,
        n_classes: int,
        strays: ArrayLike = (),
        scaling: Scaling | None = None,
    ) -> None:
        self.settings, self.features, self.y, self.n_classes, self.strays = settings, features, y, n_classes, strays
        self.scaling = scaling or _feature_scaling(features, settings.scaling)
        tails = self.scaling.tails
        self._tamed = features if tails is None else mapped(lambda rows: tails.apply(rows).astype(np.float32), features)

    def fit(self, rows: np.ndarray, c: float, gamma: float = 1.0, start: Classifier | None = None) -> Classifier:
        """Trains on `rows`. `LinearSVM` goes on from `start`, which must not have seen rows held out now."""
        codes = np.unique(self.y[rows])
        if len(codes) < 2:
            raise ValueError("The labelled training rows hold only one class.")
        rows = rows[np.argsort(self.y[rows], kind="stable")]  # libsvm is a third faster with classes contiguous.
        weights = np.ones(len(rows))
        if self.settings.balanced:
            is_scored = ~np.isin(self.y[rows], self.strays)
            weights[is_scored] = compute_sample_weight("balanced", self.y[rows[is_scored]])
            weights[~is_scored] = weights.min()
        build = functools.partial(Classifier, self.scaling, codes=codes, n_classes=self.n_classes)
        if self.settings.kind == "linear_svm":
            return build(**self._fit_squared_hinge(rows, c * weights, codes, start))
        if self.settings.kind == "ridge":
            signs = svm.one_against_rest(self.y[rows], codes)
            return build(**_against_the_rest(self._ridge.solve(rows, signs, weights, c)), converged=True)
        return build(**self._fit_libsvm(rows, c, weights, gamma))

    def _fit_squared_hinge(
        self, rows: np.ndarray, row_costs: np.ndarray, codes: np.ndarray, start: Classifier | None
    ) -> dict:
        signs, costs = svm.one_against_rest(self.y, codes), np.zeros(len(self.y))
        costs[rows] = row_costs
        design, basis = self._design
        begin = None
        if start is not None and np.array_equal(start.codes, codes):
            coordinates = start.weights if basis is None else start.weights @ basis.T
            begin = np.column_stack([coordinates, start.intercepts])[-len(signs) :]
        solution = svm.solve(design, signs, costs, begin)
        return _against_the_rest(solution.weights, basis) | {"converged": solution.converged}

    def _fit_libsvm(self, rows: np.ndarray, c: float, row_weights: np.ndarray, gamma: float) -> dict:
        rbf = self.settings.kind == "rbf"
        machine = SVC(
            C=c,
            kernel="rbf" if rbf else "linear",
            gamma=gamma,
            tol=LIBSVM_TOLERANCE,
            max_iter=max(100_000, 100 * len(rows)),
        )
        inputs = self._scaled[rows]
        if len(self.y) <= KERNEL_ROWS and inputs.shape[1] >= KERNEL_COLUMNS:
            kernel = self._pairwise[np.ix_(rows, rows)]
            inputs = np.exp(-gamma * kernel) if rbf else kernel
            machine.set_params(kernel="precomputed")
        machine.fit(inputs, self.y[rows], sample_weight=row_weights)
        duals, intercepts = _pair_coefficients(machine)
        support = self._scaled[rows[machine.support_]]
        fields = {"intercepts": intercepts, "pairwise": True, "converged": machine.fit_status_ == 0}
        return fields | (
            {"weights": duals, "support": support, "gamma": gamma} if rbf else {"weights": duals @ support}
        )

    @functools.cached_property
    def _design(self) -> tuple[svm.Design, np.ndarray | None]:
        """The weights lie in the span of the rows, so few wide rows are solved in a basis of that span."""
        n_rows, n_columns = self.features.shape
        if n_rows > _SPAN_ROWS or n_columns < 2 * n_rows or self.settings.scaling == "none":
            return svm.Design(self._tamed, self.scaling.offset, self.scaling.scale), None
        basis = principal_axes(self._scaled).axes
        coordinates = (self._scaled @ basis.T).astype(np.float32)
        return svm.Design(coordinates, np.zeros(n_rows), np.ones(n_rows)), basis.astype(np.float32)

    @functools.cached_property
    def _ridge(self) -> Ridge:
        return Ridge(self._tamed, self.scaling._replace(tails=None))

    @functools.cached_property
    def _scaled(self) -> np.ndarray:
        return (self._tamed - self.scaling.offset) / self.scaling.scale

    @functools.cached_property
    def _pairwise(self) -> np.ndarray:
        rows = self._scaled
        return squared_distances(rows, rows) if self.settings.kind == "rbf" else rows @ rows.T


def _against_the_rest(weights: np.ndarray, basis: np.ndarray | None = None) -> dict:
    """A classifier's fields from weights that end in the intercept. A lone row stands for two classes."""
    weights = weights if len(weights) > 1 else np.concatenate([-weights, weights])
    coefficients = weights[:, :-1] if basis is None else weights[:, :-1] @ basis
    return {"weights": coefficients, "intercepts": weights[:, -1], "pairwise": False}


def _pair_coefficients(machine: SVC) -> tuple[np.ndarray, np.ndarray]:
    """libsvm's packed dual coefficients as one row for each pair of classes, and the pairs' intercepts."""
    n_classes = len(machine.classes_)
    if n_classes == 2:  # scikit-learn turns the sign round for two classes.
        return -machine.dual_coef_, -machine.intercept_
    owners = np.repeat(np.arange(n_classes), machine.n_support_)
    first, second = np.triu_indices(n_classes, 1)
    duals = machine.dual_coef_[second - 1] * (owners == first[:, None])
    return duals + machine.dual_coef_[first] * (owners == second[:, None]), machine.intercept_


def _feature_scaling(features: np.ndarray, kind: str) -> Scaling:
    if kind == "none":
        return Scaling(np.zeros(features.shape[1]), np.ones(features.shape[1]))
    mean, variance = column_moments(features)
    if kind == "coates":
        return Scaling(mean, np.sqrt(variance + 0.01))
    if (tails := feature_tails(features, variance.sum())) is not None:
        mean, variance = column_moments(Scaled(features, tails))
    # The floor keeps a feature that almost never fires from being blown up.
    squares = variance + 0.01 * variance.mean() if kind == "columns" else np.ones_like(variance)
    scale = np.sqrt(squares * (variance / squares).sum()) if variance.any() else np.ones_like(mean)
    return Scaling(mean, scale, tails)
