"""The model file: an .npz of arrays beside one versioned JSON description. Nothing in it is executed."""

import importlib
import json
import os
import pkgutil
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxufl import models
from jaxufl.data import Recipe, atomic_path
from jaxufl.estimators import named, patch_features  # noqa: F401 (importing them registers their models)
from jaxufl.estimators.classifier import Classifier
from jaxufl.estimators.learner import Learner, estimator_for
from jaxufl.estimators.linear_svm import LinearSVM
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.estimators.scaling import Scaling
from jaxufl.models.base import Model

FORMAT_VERSION = 1

_RECORDS = {record.__name__: record for record in (Pipeline, Classifier)}


def save(model: Pipeline | Learner | LinearSVM, path: str | os.PathLike) -> None:
    """Writes a sweep's pipeline, or one of jaxufl's fitted estimators, to `path`, atomically."""
    if not isinstance(model, Pipeline | Learner | LinearSVM):
        raise ValueError(f"save takes result.best or one of jaxufl's estimators, not {type(model).__name__}.")
    if not isinstance(model, Pipeline):
        check_is_fitted(model)
    with atomic_path(Path(path)) as temporary, temporary.open("wb") as file:
        write(model, file)


def write(value: Any, file: IO[bytes]) -> None:
    arrays: dict[str, Any] = {}
    description = json.dumps({"format": "jaxufl", "version": FORMAT_VERSION, "model": _pack(value, arrays)})
    np.savez(file, description=np.frombuffer(description.encode(), np.uint8), **arrays)


def can_save(pipeline: Pipeline) -> bool:
    """False if a step is another library's, which only pickle could store."""
    return all(isinstance(step, Learner) for step in pipeline.steps)


def load(path: str | os.PathLike) -> Any:
    """Reads what `save` wrote."""
    with Path(path).open("rb") as file:
        return read(file, path)


def read(file: IO[bytes], name: object) -> Any:
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        description = json.loads(arrays["description"].tobytes())
        version = description["version"]
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{name} is not a jaxufl model file, or it is damaged: {error}") from error
    if version != FORMAT_VERSION:
        raise ValueError(f"{name} has format {version}; this jaxufl reads format {FORMAT_VERSION}. Upgrade jaxufl.")
    try:
        return _unpack(description["model"], arrays)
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
        case np.ndarray():
            arrays[name := f"array_{len(arrays)}"] = value
            return {"array": name}
        case Scaling():
            return {"scaling": fields(value._asdict())}
        case _ if callable(value) or hasattr(value, "_fields") or isinstance(value, np.random.RandomState):
            return f"<{type(value).__name__}>"  # An optimizer or a generator: only training needs it.
        case list():
            return [_pack(item, arrays) for item in value]
        case tuple():
            return {"tuple": [_pack(item, arrays) for item in value]}
        case dict():
            return {"dict": [[_pack(key, arrays), _pack(item, arrays)] for key, item in value.items()]}
        case Recipe():
            return {"recipe": value.to_json()}
        case Model():
            return {"model": [type(value).__name__, fields(vars(value))]}
        case Pipeline() | Classifier():
            return {"record": [type(value).__name__, fields(vars(value))]}
        case Learner() | LinearSVM():
            fitted = {name: item for name, item in vars(value).items() if name.endswith("_")}
            name = value.model_class.__name__ if isinstance(value, Learner) else "LinearSVM"
            return {"estimator": [name, fields(value.get_params(deep=False)), fields(fitted)]}
    raise ValueError(f"{type(value).__name__} is not jaxufl's, and could only be saved with pickle.")


def _unpack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    def fields(items: dict[str, Any]) -> dict[str, Any]:
        return {name: _unpack(item, arrays) for name, item in items.items()}

    match value:
        case list():
            return [_unpack(item, arrays) for item in value]
        case {"objects": items}:
            return np.array(items, object)
        case {"array": name}:
            return arrays[name]
        case {"scaling": items}:
            return Scaling(**fields(items))
        case {"tuple": items}:
            return tuple(_unpack(items, arrays))
        case {"dict": pairs}:
            return dict(_unpack(pairs, arrays))
        case {"recipe": items}:
            return Recipe.from_json(items)
        case {"model": [name, items]}:
            return _model_class(name)(**fields(items))
        case {"record": [name, items]}:
            return _RECORDS[name](**fields(items))
        case {"estimator": [name, settings, fitted]}:
            estimator = (LinearSVM if name == "LinearSVM" else estimator_for(_model_class(name)))(**fields(settings))
            estimator.__dict__.update({key: item for key, item in fields(fitted).items() if key.endswith("_")})
            return estimator
        case dict():
            raise KeyError(*value)
    return value


def _model_class(name: str) -> type[Model]:
    for module in pkgutil.iter_modules(models.__path__):  # So that a new model's file needs no registering.
        importlib.import_module(f"{models.__name__}.{module.name}")
    pending = [Model]
    for candidate in pending:
        if candidate.__name__ == name:
            return candidate
        pending += candidate.__subclasses__()
    raise ValueError(f"The file holds a model called {name}. Import the module that defines it before loading.")
