"""What a sweep chooses: everything from the user's input to the user's labels."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from jaxufl.data import Recipe
from jaxufl.estimators.classifier import Classifier
from jaxufl.estimators.together import Transformer, transform


@dataclasses.dataclass(frozen=True, repr=False)
class Pipeline:
    """A fitted pipeline. It takes input in the form that the sweep was given.

    Attributes:
        recipe: what is done to the input: columns, filling, categories, image size.
        steps: the fitted transformers, in order.
        classifier: the SVM on their features; None if the sweep had no labels.
        classes_: the user's label values, in the order of `predict_proba`'s columns.
    """

    recipe: Recipe
    steps: tuple[Transformer, ...]
    classifier: Classifier | None
    classes_: np.ndarray

    def transform(self, X: Any) -> np.ndarray:
        """The learned features of each row."""
        batch = self.recipe.batch(X)
        for note in [*batch.notes, *self.recipe.range_notes(batch.x)]:
            warnings.warn(note, stacklevel=2)
        return self.features(batch.x)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.trained_classifier().predict(self.transform(X))]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities, calibrated on validation rows. The largest is always `predict`'s class."""
        return self.trained_classifier().probabilities(self.transform(X))

    def score(self, X: Any, y: Any) -> float:
        """The accuracy of `predict` on the rows of X that have a label in `y`, which is read as the sweep read it."""
        predictions, (labels, is_labeled) = self.predict(X), self.recipe.labels_of(y)
        if len(labels) != len(predictions) or not is_labeled.any():
            raise ValueError(
                f"X has {len(predictions):,} rows, but y has {is_labeled.sum():,} labels in {len(labels):,}."
            )
        return float(np.mean((predictions == labels)[is_labeled]))

    def features(self, x: np.ndarray) -> np.ndarray:
        """`transform` for rows that have been through the recipe."""
        for step in self.steps:
            x = transform(step, x)
        return x

    def trained_classifier(self) -> Classifier:
        if self.classifier is None:
            raise ValueError("This model was learned without labels, so it can transform but not predict.")
        return self.classifier

    def __repr__(self) -> str:
        ending = "" if self.classifier is None else f" -> SVM over {len(self.classes_)} classes"
        return f"Pipeline({' -> '.join(map(repr, self.steps))}{ending})"
