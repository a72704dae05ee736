"""Any step as an estimator."""

import dataclasses
from typing import Any

from jaxufl.estimators.learner import Learner, RandomState, estimator_for
from jaxufl.models.base import Model
from jaxufl.steps import Step


class Features(Learner):
    """The features of a step that you have put together from `jaxufl.steps`.

    Args:
        n_components: the K of every model in the step whose K is open; by default each model's own.
        step: the step. Unlike the other estimators, this one scales nothing itself, so begin with `Scale()`.
        random_state: seeds the fit. None takes NumPy's global generator.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> from jaxufl.models.kmeans import KMeans
        >>> from jaxufl.models.pca import PCA
        >>> from jaxufl.steps import Chain, Concat, Scale
        >>> Features(3, step=Chain(Scale(), Concat(PCA(), KMeans()))).fit_transform(load_iris().data).shape
        (150, 6)
    """

    def __init__(self, n_components: int | None = None, *, step: Step, random_state: RandomState = 0) -> None:
        self.n_components, self.step, self.random_state = n_components, step, random_state

    def to_step(self) -> Step:
        for learner in self.step.learners:
            if model := getattr(learner, "model", None):
                model.check()
        return self.step

    @property
    def components_(self) -> Any:
        raise AttributeError("Features has no components_.")

    def _reads_labels(self) -> bool:
        return self.step.reads_labels


def as_transformer(given: Any) -> Any:
    """A bare model, its class or a step as an estimator; anything else as it is."""
    if isinstance(given, type) and issubclass(given, Model):
        return estimator_for(given)()
    if isinstance(given, Model):
        estimator = estimator_for(type(given))()
        settings = {field.name: getattr(given, field.name) for field in dataclasses.fields(given)}
        return estimator.set_params(**{name: settings[name] for name in settings.keys() & estimator.get_params(False)})
    return Features(step=given) if isinstance(given, Step) else given
