"""Models from their JSON and arrays. The estimators bring in scikit-learn, and are imported only where one is read."""

import collections
import itertools
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxufl.atlas.outliers import Outliers
from jaxufl.atlas.survey import Atlas, View
from jaxufl.compute.scaling import Scaling
from jaxufl.compute.tails import Tails
from jaxufl.data import Recipe
from jaxufl.probes.base import Probe
from jaxufl.probes.classifier import Classifier, Rule
from jaxufl.probes.projection import Projection
from jaxufl.probes.regressor import Regressor
from jaxufl.steps.combine import links
from jaxufl.storage.classes import USERS, classes_for

# Dataclasses that are saved as their class's name and their fields. Models and steps are both `PyTreeNode`.
BASES: dict[str, type] = {
    "model": struct.PyTreeNode,
    "module": nn.Module,
    "probe": Probe,
    "rule": Rule,
    "classifier": Classifier,
    "regressor": Regressor,
    "projection": Projection,
    "atlas": Atlas,
    "view": View,
    "outliers": Outliers,
}
_RECORDS: dict[str, Any] = {"scaling": Scaling, "tails": Tails}
FUNCTION_HOMES = {"nn": jax.nn, "numpy": jnp}


def unpack(value: Any, arrays: Mapping[str, np.ndarray], users_classes: Mapping[str, type] | None = None) -> Any:
    """What `Packer.pack` was given. `users_classes` says which class to take for a key that could mean several."""

    def inner(item: Any) -> Any:
        return unpack(item, arrays, users_classes)

    def fields(items: Any) -> dict[str, Any]:
        return {name: inner(item) for name, item in items.items()}

    def class_for(kind: str, key: str) -> Any:
        return (users_classes or {}).get(key) or classes_for(key, BASES[kind])[0]

    if not isinstance(value, dict):
        return list(map(inner, value)) if isinstance(value, list) else value
    match next(iter(value.items()), ("", None)):
        case "objects", items:
            return np.array(items, object)
        case "array", name:
            return arrays[name]
        case "named_tuple", [name, items]:
            return collections.namedtuple(name, items)(**fields(items))
        case "tuple", items:
            return tuple(inner(items))
        case "dict", pairs:
            return dict(inner(pairs))
        case "recipe", items:
            return Recipe.from_json(items)
        case "pipeline", items:
            from jaxufl.estimators.pipeline import pipeline_of

            return pipeline_of(**fields(items))
        case "function", [home, name]:
            return getattr(FUNCTION_HOMES[home], name)
        case "estimator", [key, settings, fitted]:
            from jaxufl import estimators
            from jaxufl.estimators.learner import estimator_for

            kind = getattr(estimators, key) if key in estimators.__all__ else estimator_for(class_for("model", key))
            estimator = kind(**fields(settings))
            estimator.__dict__.update({name: item for name, item in fields(fitted).items() if name.endswith("_")})
            return estimator
        case "checked", [users, packed, expected]:
            return _users_estimator(users, packed, inner(expected), arrays)
        case kind, [key, items] if kind in BASES:
            return class_for(kind, key)(**fields(items))
        case kind, items:
            return _RECORDS[kind](**fields(items))


def _users_estimator(users: list, packed: Any, expected: np.ndarray, arrays: Mapping[str, np.ndarray]) -> Any:
    """A notebook can define a class many times. The right one is the latest that gives the features that were saved."""
    keys, failure = [key for _, key in users], None
    for classes in itertools.product(*(classes_for(key, BASES[kind]) for kind, key in users)):
        try:
            learner = unpack(packed, arrays, dict(zip(keys, classes, strict=True)))
            # The tolerance leaves room for an accelerator's rounding.
            if np.linalg.norm(sample_features(learner) - expected) <= 0.01 * np.linalg.norm(expected):
                return learner
        except Exception as error:  # Another class can fail in any way on these parameters.
            failure = error
    raise ValueError(
        f"The class {' or '.join(key.removeprefix(USERS) for key in keys)} is not the one that this model was saved "
        "with: it gives other features. Define it as it was then."
    ) from failure


def sample_features(learner: Any) -> np.ndarray:
    """The features of a few fixed rows, at the training rows' scale. `RandomState` is the same in every NumPy."""
    rows = np.random.RandomState(0).random_sample((8, *learner.input_shape_))
    first = links(learner.step_)[0][0]
    if scaling := getattr(first, "scaling", None):
        rows = scaling.invert(rows.reshape(8, -1)).reshape(rows.shape)
    return np.nan_to_num(learner.step_.transform(rows)[:])
