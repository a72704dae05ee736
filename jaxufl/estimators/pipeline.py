"""What a sweep chooses: everything from the user's input to the user's labels."""

import dataclasses
import os
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted

from jaxufl.compute.blocks import concatenate, flat, sample_rows, take
from jaxufl.data import Batch, Recipe
from jaxufl.data.text import expanded
from jaxufl.engine.graph import fit_alone
from jaxufl.estimators.learner import fitted_step, fitted_transformers, step_of
from jaxufl.probes.base import Trainer
from jaxufl.probes.classifier import Classifier
from jaxufl.steps import Chain
from jaxufl.steps.frozen import caching_features


class Pipeline(ClassifierMixin, BaseEstimator):
    """The model that a sweep chose, as a scikit-learn classifier. It takes input in the form that the sweep was given.

    Wherever a method takes `X`, that is a DataFrame or one of its rows, an array, the path of a file or a folder, or a
    list of such paths.

    Args:
        recipe: what is done to the input: columns, filling, categories, image size.
        steps: the transformers, in order.
        classifier: the probe on their features, with its chosen setting; None if the sweep had no labels.
        classes: the user's label values, in the order of `predict_proba`'s columns.

    Example:
        >>> import jaxufl
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.model_selection import cross_val_score
        >>> X, y = load_iris(return_X_y=True)
        >>> best = jaxufl.sweep(X, y, methods=["fda"], ks=[2], repeats=1).best
        >>> bool(cross_val_score(best, X, y).mean() > 0.9)
        True
    """

    def __init__(
        self, recipe: Recipe, steps: Sequence[Any], classifier: Classifier | None, classes: np.ndarray
    ) -> None:
        self.recipe, self.steps, self.classifier, self.classes = recipe, steps, classifier, classes

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns everything again, with the method, K and settings that the sweep chose.

        Args:
            X: the training rows, with the columns of the sweep's.
            y: their labels. A row without one trains only the features.
        """
        x = self.recipe.unfilled(X)
        recipe, codes, classes = self.recipe.fitted(x), None, self.classes
        x, seed = recipe.fill(x), getattr(self.steps[0], "random_state", None) or 0
        if self.classifier is not None:
            labels, is_labeled = self._labels(y, len(x))
            classes, codes = np.unique(labels[is_labeled]), np.full(len(x), -1)
            codes[is_labeled] = np.searchsorted(classes, labels[is_labeled])
        with caching_features():
            ((chain, _),) = fit_alone([Chain(*map(step_of, self.steps))], x, codes, seed)
            assert isinstance(chain, Chain)
            if self.classifier is not None and codes is not None:
                self.classifier = _trained_again(self.classifier, chain, x, codes)
        self.recipe, self.classes = dataclasses.replace(recipe, classes=tuple(classes.tolist())), classes
        self.steps = fitted_transformers(self.steps, chain, x.shape[1:], seed)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The learned features of each row of `X`. Anything doubtful about the input is a warning."""
        check_is_fitted(self)
        batches = self._batches(X)
        x = batches[0].x if len(batches) == 1 else np.concatenate([batch.x for batch in batches])
        for note in dict.fromkeys([*(note for batch in batches for note in batch.notes), *self.recipe.range_notes(x)]):
            warnings.warn(note, stacklevel=2)
        return self.features(x)

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row of `X`, in the user's own values."""
        return self.classes_[self.trained_classifier().predict(self.transform(X))]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities for `X`, calibrated on validation rows. The largest is always `predict`'s class."""
        return self.trained_classifier().probabilities(self.transform(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`.

        Args:
            X: the rows.
            y: their labels, which are read as the sweep read them. Rows without one do not count.
            sample_weight: each row's weight.
        """
        predictions = self.predict(X)
        labels, is_labeled = self._labels(y, len(predictions))
        weights = is_labeled * (1 if sample_weight is None else np.asarray(sample_weight))
        return float(np.average(predictions == labels, weights=weights))

    def features(self, x: np.ndarray) -> np.ndarray:
        """`transform` for rows `x` that have been through the recipe."""
        return flat(Chain(*map(fitted_step, self.steps)).transform(x)[:])[:]

    def trained_classifier(self) -> Classifier:
        if self.classifier is None:
            raise ValueError("This model was learned without labels, so it can transform but not predict.")
        return self.classifier

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    def _batches(self, X: Any) -> list[Batch]:
        if isinstance(X, str | os.PathLike):
            return [self.recipe.read(os.fspath(X))]
        if isinstance(X, list | tuple) and X and all(isinstance(each, str | os.PathLike) for each in X):
            is_one_row = self.recipe.layout is not None and not expanded(X[0]).exists()  # Of categories.
            if not is_one_row:
                return [self.recipe.read(os.fspath(path)) for path in X]
        return [self.recipe.batch(X)]

    def _labels(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        labels, is_labeled = self.recipe.labels_of([] if y is None else y)
        if len(labels) != n_rows or not is_labeled.any():
            raise ValueError(f"X has {n_rows:,} rows, but y has {is_labeled.sum():,} labels in {len(labels):,} rows.")
        return labels, is_labeled

    def __sklearn_is_fitted__(self) -> bool:
        """A clone keeps the settings, and its transformers are not fitted."""
        return all(step.__sklearn_is_fitted__() for step in self.steps if hasattr(step, "__sklearn_is_fitted__"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags, tags.input_tags.allow_nan = TransformerTags(preserves_dtype=["float32"]), True
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        ending = "" if self.classifier is None else f" -> {self.classifier.probe.name} over {len(self.classes)} classes"
        return f"Pipeline({' -> '.join(map(repr, self.steps))}{ending})"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """scikit-learn's diagram would print every array."""
        return {"text/plain": repr(self)}


def _trained_again(old: Classifier, chain: Chain, x: np.ndarray, codes: np.ndarray) -> Classifier:
    """`codes` is -1 for a row without a label."""
    features, others = flat(chain.transform(take(x, codes >= 0))[:])[:], np.flatnonzero(codes < 0)
    if len(others := others[sample_rows(len(others), old.probe.most_unlabeled(features.shape[1]))]):
        features = concatenate([features, flat(chain.transform(x[others])[:])[:]])
    y = codes[codes >= 0]
    trained = Trainer(old.probe, features, y, y.max() + 1).fit(np.arange(len(y)), old.setting)
    return dataclasses.replace(trained, sharpness=old.sharpness)
