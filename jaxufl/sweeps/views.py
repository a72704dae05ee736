"""The arrays behind the report's pictures of the chosen model."""

import numpy as np

from jaxufl.estimators.learner import Learner
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.models.spectrum import principal_axes
from jaxufl.tasks.trial import Trial

_POINTS, _IMAGES, _FILTERS = 512, 16, 64


def make_views(pipeline: Pipeline, trial: Trial) -> dict[str, np.ndarray]:
    x, y = (trial.x_test, trial.y_test) if len(trial.x_test) else (trial.x_learn, trial.dataset.y[trial.split.learn])
    shown = np.random.default_rng(0).permutation(len(x))[:_POINTS]
    x, first = x[shown], pipeline.steps[0]
    features = pipeline.features(x)
    mean, axes, _ = principal_axes(features)
    embedding = (features - mean) @ axes[:2].T
    views = {
        "embedding": np.pad(embedding, [(0, 0), (0, 2 - embedding.shape[1])]),
        "embedding_labels": y[shown],
    }
    filters = getattr(first, "components_", None)
    if filters is not None and (filters.ndim > 2 or filters.shape[1] == x[0].size):
        filters = filters[:_FILTERS]
        views["filters"] = filters if filters.ndim > 2 else filters.reshape(-1, *x.shape[1:])
    if x.ndim == 2:
        return views | {"columns": np.array(pipeline.recipe.feature_names)}
    views["inputs"] = x[:_IMAGES]
    if isinstance(first, Learner) and first.has_decoder:
        views["reconstructions"] = first.reconstruct(x[:_IMAGES])
    return views
