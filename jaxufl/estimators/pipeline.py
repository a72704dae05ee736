"""What a sweep chooses: everything from the user's input to the user's labels."""

import dataclasses
import math
import os
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import r2_score
from sklearn.utils import RegressorTags, Tags, TransformerTags
from sklearn.utils.validation import check_is_fitted

from jaxufl.atlas.survey import Atlas, Surveyor
from jaxufl.compute.blocks import concatenate, flat, sample_rows, take
from jaxufl.data import Batch, Recipe
from jaxufl.data.text import expanded
from jaxufl.engine.graph import fit_alone, is_labeled
from jaxufl.estimators.learner import fitted_step, fitted_transformers, step_of
from jaxufl.probes.base import Predictor, RegressionTrainer, Trainer
from jaxufl.probes.regressor import Regressor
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
        atlas: where the training rows lie, which gives new rows a cluster and an outlier score.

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
        self,
        recipe: Recipe,
        steps: Sequence[Any],
        classifier: Predictor | None,
        classes: np.ndarray,
        atlas: Atlas | None = None,
    ) -> None:
        self.recipe, self.steps, self.classifier, self.classes, self.atlas = recipe, steps, classifier, classes, atlas

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns everything again, with the method, K and settings that the sweep chose.

        Args:
            X: the training rows, with the columns of the sweep's.
            y: their labels. A row without one trains only the features.
        """
        x = self.recipe.unfilled(X)
        recipe, seed = self.recipe.fitted(x), getattr(self.steps[0], "random_state", None) or 0
        x, (classes, y) = recipe.fill(x), (self.classes, None) if self.classifier is None else self._coded(y, len(x))
        with caching_features():
            ((chain, _),) = fit_alone([Chain(*map(step_of, self.steps))], x, y, seed)
            assert isinstance(chain, Chain)
            if self.classifier is not None and y is not None:
                self.classifier = _trained_again(self.classifier, chain, x, y)
            self.recipe, self.classes = dataclasses.replace(recipe, classes=tuple(classes.tolist())), classes
            self.steps = fitted_transformers(self.steps, chain, x.shape[1:], seed)
            if (old := self.atlas) is not None:
                surveyor = self.surveyor(old.columns is not None, int(old.clusters.max()) + 1)
                self.atlas = surveyor.survey(x, lambda rows: self.features(x[rows]), np.arange(len(x))).atlas
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The learned features of each row of `X`. Anything doubtful about the input is a warning."""
        return self.features(self._rows(X))

    def cluster(self, X: Any) -> np.ndarray:
        """The cluster of each row of `X`, numbered as in rows.csv."""
        atlas = self.surveyed_atlas()
        return atlas.cluster_of(atlas.view.points(self.transform(X)))

    def outlier_score(self, X: Any) -> np.ndarray:
        """How unusual each row of `X` is, as in rows.csv. Typical rows score about 0 to 2, and odd ones over 4."""
        x = self._rows(X)
        return self.surveyed_atlas().outlier_scores(x, self.features(x))

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row of `X`, in the user's own values."""
        return self.classes_[self.trained_classifier().predict(self.transform(X))]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities for `X`, calibrated on validation rows. The largest is always `predict`'s class."""
        return self.trained_classifier().probabilities(self.transform(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` or, in a regression, its R².

        Args:
            X: the rows.
            y: their labels, which are read as the sweep read them. Rows without one do not count.
            sample_weight: each row's weight.
        """
        predictions = self.predict(X)
        labels, has_label = self._labels(y, len(predictions))
        weights = np.broadcast_to(1 if sample_weight is None else np.asarray(sample_weight), len(labels))
        return self._measured(labels[has_label], predictions[has_label], weights[has_label])

    def features(self, x: np.ndarray) -> np.ndarray:
        """`transform` for rows `x` that have been through the recipe."""
        return flat(Chain(*map(fitted_step, self.steps)).transform(x)[:])[:]

    def surveyor(self, on_columns: bool, n_clusters: int | None) -> Surveyor:
        width = math.prod(Chain(*map(fitted_step, self.steps)).cost((1, *self.recipe.shape)).output)
        scaling = getattr(self.steps[0], "feature_scaling", "shared")
        return Surveyor(width, scaling, on_columns, n_clusters)

    def surveyed_atlas(self) -> Atlas:
        if self.atlas is None:
            raise ValueError("Only the model that a sweep chose, in version 0.2.0 or later, has clusters and outliers.")
        return self.atlas

    def trained_classifier(self) -> Any:
        if self.classifier is None:
            raise ValueError(
                "This model was learned without labels, so it can transform but not predict. It has clusters, though."
            )
        return self.classifier

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    def _measured(self, labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> float:
        return float(np.average(predictions == labels, weights=weights))

    def _coded(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The classes among the labels `y`, and those labels as `fit_alone` takes them."""
        labels, has_label = self._labels(y, n_rows)
        classes, codes = np.unique(labels[has_label]), np.full(n_rows, -1)
        codes[has_label] = np.searchsorted(classes, labels[has_label])
        return classes, codes

    def _rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        batches = self._batches(X)
        x = batches[0].x if len(batches) == 1 else np.concatenate([batch.x for batch in batches])
        for note in dict.fromkeys([*(note for batch in batches for note in batch.notes), *self.recipe.range_notes(x)]):
            warnings.warn(note, stacklevel=3)
        return x

    def _batches(self, X: Any) -> list[Batch]:
        if isinstance(X, str | os.PathLike):
            return [self.recipe.read(os.fspath(X))]
        if isinstance(X, list | tuple) and X and all(isinstance(each, str | os.PathLike) for each in X):
            is_one_row = self.recipe.layout is not None and not expanded(X[0]).exists()  # Of categories.
            if not is_one_row:
                return [self.recipe.read(os.fspath(path)) for path in X]
        return [self.recipe.batch(X)]

    def _labels(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        labels, has_label = self.recipe.labels_of([] if y is None else y)
        if len(labels) != n_rows or not has_label.any():
            raise ValueError(f"X has {n_rows:,} rows, but y has {has_label.sum():,} labels in {len(labels):,} rows.")
        return labels, has_label

    def __sklearn_is_fitted__(self) -> bool:
        """A clone keeps the settings, and its transformers are not fitted."""
        return all(step.__sklearn_is_fitted__() for step in self.steps if hasattr(step, "__sklearn_is_fitted__"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags, tags.input_tags.allow_nan = TransformerTags(preserves_dtype=["float32"]), True
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        ending = "" if self.classifier is None else f" -> {self.classifier.probe.name}"
        ending += f" over {len(self.classes)} classes" if len(self.classes) else ""
        return f"Pipeline({' -> '.join(map(repr, self.steps))}{ending})"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """scikit-learn's diagram would print every array."""
        return {"text/plain": repr(self)}


class RegressionPipeline(Pipeline):
    """The model that a sweep chose for a quantity, as a scikit-learn regressor. Its `classifier` is a `Regressor`."""

    def predict(self, X: Any) -> np.ndarray:
        """The predicted target of each row of `X`."""
        return self.trained_classifier().predict(self.transform(X))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """A conformal interval for each row's target, from the errors on validation rows, as (rows, 2).

        Args:
            X: the rows.
            coverage: the share of new rows, drawn like the training rows, whose target it is to hold.
        """
        return self.predict(X)[:, None] + self.trained_classifier().half_width(coverage) * np.array([[-1, 1]])

    @property
    def predict_proba(self) -> Any:
        raise AttributeError("A regression has no probabilities. Use predict_interval.")

    @property
    def classes_(self) -> np.ndarray:
        raise AttributeError("A regression has no classes.")

    def _measured(self, labels: np.ndarray, predictions: np.ndarray, weights: np.ndarray) -> float:
        return float(r2_score(labels, predictions, sample_weight=weights))

    def _coded(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        return self.classes, self._labels(y, n_rows)[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags, tags.regressor_tags = "regressor", None, RegressorTags()
        return tags


def pipeline_of(
    recipe: Recipe, steps: Sequence[Any], classifier: Predictor | None, classes: np.ndarray, atlas: Atlas | None = None
) -> Pipeline:
    """A `Pipeline` of the kind that suits the trained probe."""
    kind = RegressionPipeline if isinstance(classifier, Regressor) else Pipeline
    return kind(recipe, steps, classifier, classes, atlas)


def _trained_again(old: Any, chain: Chain, x: np.ndarray, y: np.ndarray) -> Predictor:
    """`y` is as `fit_alone` takes it."""
    has_label = is_labeled(y)
    features, others, y = flat(chain.transform(take(x, has_label))[:])[:], np.flatnonzero(~has_label), y[has_label]
    if len(others := others[sample_rows(len(others), old.probe.most_unlabeled(features.shape[1]))]):
        features = concatenate([features, flat(chain.transform(x[others])[:])[:]])
    is_quantity = isinstance(old, Regressor)
    trainer = RegressionTrainer(old.probe, features, y) if is_quantity else Trainer(old.probe, features, y, y.max() + 1)
    return old.with_rule_of(trainer.fit(np.arange(len(y)), old.setting))
