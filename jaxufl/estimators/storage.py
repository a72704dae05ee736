"""The model file: an .npz of arrays beside one versioned JSON description. Nothing in it is executed."""

import collections
import dataclasses
import inspect
import itertools
import json
import os
from pathlib import Path
from typing import IO, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxufl.compute.scaling import Scaling
from jaxufl.compute.tails import Tails
from jaxufl.data import Recipe, atomic_path
from jaxufl.estimators import named, patch_features  # noqa: F401 (importing them registers their models)
from jaxufl.estimators.classifier import Classifier
from jaxufl.estimators.learner import Learner, estimator_for
from jaxufl.estimators.linear_svm import LinearSVM
from jaxufl.estimators.model_classes import classes_called, is_built_in
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.models.base import Model

FORMAT_VERSION = 2

_RECORDS = {record.__name__: record for record in (Pipeline, Classifier)}
# Objects that only training needs. They are saved as a placeholder.
_TRAINING_ONLY = ("optimizer", "random_state")
_USERS = "user:"  # Before the name of a model class that is not this package's.


class Unsavable(ValueError):
    """Part of a model could only be saved with pickle."""


def save(model: Pipeline | Learner | LinearSVM, path: str | os.PathLike) -> None:
    """Writes a model to one file, atomically. If any part of it would be lost, raises `ValueError` instead.

    Args:
        model: a sweep's pipeline, or one of jaxufl's fitted estimators.
        path: the file to write.
    """
    if not isinstance(model, Pipeline | Learner | LinearSVM):
        raise ValueError(f"save takes result.best or one of jaxufl's estimators, not {type(model).__name__}.")
    if not isinstance(model, Pipeline):
        check_is_fitted(model)
    with atomic_path(Path(path).expanduser()) as temporary, temporary.open("wb") as file:
        write(model, file)


def write(value: Any, file: IO[bytes]) -> None:
    arrays: dict[str, Any] = {}
    description = json.dumps({"format": "jaxufl", "version": FORMAT_VERSION, "model": _pack(value, arrays)})
    np.savez(file, description=np.frombuffer(description.encode(), np.uint8), **arrays)


def load(path: str | os.PathLike) -> Any:
    """Reads what `save` wrote, in this release or any earlier one.

    Args:
        path: the model's file. A model class of your own must be defined or imported first.
    """
    with Path(path).expanduser().open("rb") as file:
        return read(file, path)


def read(file: IO[bytes], name: object) -> Any:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        description = json.loads(arrays["description"].tobytes())
        version = int(description["version"])
    except Exception as error:  # Decoders raise nearly every kind of exception on damaged bytes.
        raise ValueError(f"{name} is not a jaxufl model file, or it is damaged: {error}") from error
    if version > FORMAT_VERSION:
        raise ValueError(f"{name} has format {version}; this jaxufl reads up to {FORMAT_VERSION}. Upgrade jaxufl.")
    try:
        return _unpack(description["model"], arrays, {})
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{name} is damaged, or was written by a newer jaxufl: {error!r}") from error


def _pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """JSON for `value`. Anything but a scalar or a list is an object with one key, which names its kind."""

    def fields(items: dict[str, Any]) -> dict[str, Any]:
        return {name: _pack(item, arrays) for name, item in items.items()}

    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.generic():
            return value.item()
        case np.ndarray() if value.dtype == object:
            return {"objects": value.tolist()}
        case np.ndarray() if value.dtype.kind != "V":  # NumPy's files would forget a type such as bfloat16.
            arrays[name := f"array_{len(arrays)}"] = value
            return {"array": name}
        case Scaling():
            return {"scaling": fields(value._asdict())}
        case Tails():
            return {"tails": fields(value._asdict())}
        case tuple() if _is_plain_named_tuple(value):
            return {"named_tuple": [type(value).__name__, fields(value._asdict())]}  # type: ignore[attr-defined]
        case list():
            return [_pack(item, arrays) for item in value]
        case tuple() if type(value) is tuple:
            return {"tuple": [_pack(item, arrays) for item in value]}
        case dict():
            return {"dict": [[_pack(key, arrays), _pack(item, arrays)] for key, item in value.items()]}
        case Recipe():
            return {"recipe": value.to_json()}
        case Model():
            return {"model": [_class_key(type(value)), fields(_savable_settings(vars(value), type(value)))]}
        case Pipeline() | Classifier():
            return {"record": [type(value).__name__, fields(vars(value))]}
        case LinearSVM():
            return {"estimator": ["LinearSVM", fields(value.get_params()), fields(_fitted_attributes(value))]}
        case Learner() if _adds_no_code(type(value)):
            settings = _savable_settings(value.get_params(deep=False), value.model_class)
            packed = {"estimator": [_class_key(value.model_class), fields(settings), fields(_fitted_attributes(value))]}
            if not (hasattr(value, "model_") and (names := _users_classes(value.model_))):
                return packed
            return {"checked": [names, packed, _pack(_sample_features(value), arrays)]}
    raise Unsavable(f"{type(value).__name__} is not jaxufl's, and could only be saved with pickle.")


def _unpack(value: Any, arrays: dict[str, np.ndarray], users_classes: dict[str, type[Model]]) -> Any:
    def unpack(item: Any) -> Any:
        return _unpack(item, arrays, users_classes)

    def fields(items: dict[str, Any]) -> dict[str, Any]:
        return {name: unpack(item) for name, item in items.items()}

    def model_class(key: str) -> type[Model]:
        return users_classes.get(key) or _defined(key)[0]

    match value:
        case list():
            return list(map(unpack, value))
        case {"objects": items}:
            return np.array(items, object)
        case {"array": name}:
            return arrays[name]
        case {"scaling": items}:
            return Scaling(**fields(items))
        case {"tails": items}:
            return Tails(**fields(items))
        case {"named_tuple": [name, items]}:
            return collections.namedtuple(name, items)(**fields(items))
        case {"tuple": items}:
            return tuple(unpack(items))
        case {"dict": pairs}:
            return dict(unpack(pairs))
        case {"recipe": items}:
            return Recipe.from_json(items)
        case {"model": [key, items]}:
            return model_class(key)(**fields(items))
        case {"record": [name, items]}:
            return _RECORDS[name](**fields(items))
        case {"estimator": [key, settings, fitted]}:
            estimator = (LinearSVM if key == "LinearSVM" else estimator_for(model_class(key)))(**fields(settings))
            estimator.__dict__.update({name: item for name, item in fields(fitted).items() if name.endswith("_")})
            return estimator
        case {"checked": [keys, packed, expected]}:
            return _unpack_users_model(keys, packed, unpack(expected), arrays)
        case dict():
            raise KeyError(*value)
    return value


def _unpack_users_model(keys: list[str], packed: Any, expected: np.ndarray, arrays: dict[str, np.ndarray]) -> Learner:
    """A notebook can define a class many times. The right one is the latest that gives the features that were saved."""
    failure = None
    for classes in itertools.product(*map(_defined, keys)):
        try:
            learner = _unpack(packed, arrays, dict(zip(keys, classes, strict=True)))
            # The tolerance leaves room for an accelerator's rounding.
            if np.linalg.norm(_sample_features(learner) - expected) <= 0.01 * np.linalg.norm(expected):
                return learner
        except Exception as error:  # Another class can fail in any way on these parameters.
            failure = error
    names = " and ".join(key.removeprefix(_USERS) for key in keys)
    raise ValueError(
        f"The class {names} is not the one that this model was saved with: it gives other features. "
        "Define it as it was then."
    ) from failure


def _defined(key: str) -> list[type[Model]]:
    name = key.removeprefix(_USERS)
    found = [each for each in classes_called(name) if name == key or not is_built_in(each)]
    if not found:
        raise ValueError(f"The file holds a model called {name}. Import the module that defines it before loading.")
    return found


def _class_key(model_class: type[Model]) -> str:
    return model_class.__name__ if is_built_in(model_class) else _USERS + model_class.__name__


def _users_classes(model: Model) -> list[str]:
    inner = [key for value in vars(model).values() if isinstance(value, Model) for key in _users_classes(value)]
    return inner if is_built_in(type(model)) else [_class_key(type(model)), *inner]


def _sample_features(learner: Learner) -> np.ndarray:
    """The features of a few fixed rows. `RandomState` promises the same numbers in every NumPy."""
    rows = np.random.RandomState(0).random_sample(learner.model_shape((8, *learner.input_shape_)))
    return np.nan_to_num(learner.encode(rows.astype(np.float32)))


def _fitted_attributes(estimator: Learner | LinearSVM) -> dict[str, Any]:
    return {name: item for name, item in vars(estimator).items() if name.endswith("_")}


def _savable_settings(settings: dict[str, Any], model_class: type[Model]) -> dict[str, Any]:
    """Without the functions that the class has as its defaults, and with placeholders for what only training needs."""
    defaults = {field.name: field.default for field in dataclasses.fields(model_class)}
    return {
        name: f"<{type(value).__name__}>" if name in _TRAINING_ONLY and not np.isscalar(value or 0) else value
        for name, value in settings.items()
        if not (callable(value) and value is defaults.get(name))
    }


def _is_plain_named_tuple(value: tuple) -> bool:
    """Whether it can be built again from its fields' names, having no methods of its own."""
    names = getattr(value, "_fields", None)
    return names is not None and all(name.startswith("_") or name in ("count", "index", *names) for name in dir(value))


def _adds_no_code(estimator_class: type[Learner]) -> bool:
    """Whether the class that a file would load as does all that this one does."""
    loaded = estimator_for(estimator_class.model_class).__mro__
    added = (vars(kind) for kind in estimator_class.__mro__ if kind not in loaded)
    # A generated constructor has a signature of its own, and only stores the settings.
    return all(
        hasattr(each, "__signature__") for members in added for each in members.values() if inspect.isfunction(each)
    )
