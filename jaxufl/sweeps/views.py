"""The arrays behind the report's pictures of the chosen model."""

import re

import numpy as np
import pandas as pd

from jaxufl.compute.blocks import sample_rows
from jaxufl.data import Recipe
from jaxufl.estimators import SignalFeatures
from jaxufl.estimators.learner import Learner
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.tasks.trial import Trial

_IMAGES, _FILTERS, _CURVES, _PREDICTIONS = 16, 64, 8, 2000


def make_views(pipeline: Pipeline, trial: Trial, test_table: pd.DataFrame | None) -> dict[str, np.ndarray]:
    x = trial.x_test if len(trial.x_test) else trial.x_learn
    x, first, views = x[np.random.default_rng(0).permutation(len(x))[:_IMAGES]], pipeline.steps[0], {}
    if trial.dataset.targets is not None and test_table is not None:
        views["predicted"] = test_table.to_numpy(float)[sample_rows(len(test_table), _PREDICTIONS)]
    if trial.sizes.is_table:
        return views
    filters = getattr(first, "components_", None)
    if trial.sizes.is_ordered:
        return views | _curves(x, filters, isinstance(first, SignalFeatures), pipeline.recipe)
    if filters is not None and (filters.ndim > 2 or filters.shape[1] == x[0].size):
        filters = filters[:_FILTERS]
        views["filters"] = filters if filters.ndim > 2 else filters.reshape(-1, *x.shape[1:])
    views["inputs"] = x
    if isinstance(first, Learner) and first.has_decoder:
        views["reconstructions"] = first.reconstruct(x)
    return views


def _curves(x: np.ndarray, filters: np.ndarray | None, are_windows: bool, recipe: Recipe) -> dict[str, np.ndarray]:
    """Each is (curves, length, channels)."""
    x = x.reshape(*x.shape[:2], -1)
    views = {"signals": x[:_CURVES], "axis": _axis(recipe, x.shape[1])}
    if filters is not None and are_windows:
        views["windows"] = filters[:_CURVES]
    elif filters is not None and filters[0].size == x[0].size:
        views["loadings"] = filters[:_CURVES].reshape(-1, *x.shape[1:])
    return views


def _axis(recipe: Recipe, length: int) -> np.ndarray:
    """The numbers in the columns' names, such as 850 in "850 nm", if they run one way; or else 0, 1, 2 and so on."""
    names = recipe.layout.feature_names if recipe.layout and recipe.layout.has_names else ()
    found = [re.search(r"(?:^-)?\d+(?:[.,]\d+)?", name) for name in names]
    values = np.array([float(each[0].replace(",", ".")) for each in found if each])
    return values if len(values) == length and abs(np.sign(np.diff(values)).mean()) > 0.9 else np.arange(length)
