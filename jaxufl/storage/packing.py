"""Models as JSON and arrays. Anything but a scalar or a list is an object with one key, which names its kind."""

import dataclasses
import inspect
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxufl import estimators
from jaxufl.compute.scaling import Scaling
from jaxufl.compute.tails import Tails
from jaxufl.data import Recipe
from jaxufl.estimators.learner import Learner, estimator_for
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.steps import Foreign
from jaxufl.steps.frozen import Frozen
from jaxufl.storage.classes import USERS, key_of
from jaxufl.storage.unpacking import BASES, FUNCTION_HOMES, sample_features

# Objects that only training needs. They are saved as a placeholder.
_TRAINING_ONLY = ("optimizer", "random_state")


class Unsavable(ValueError):
    """Part of a model could only be saved with pickle."""


class Packer:
    """Gives a value's JSON, and collects the arrays that it refers to.

    Without `holds_networks`, a pretrained network is saved as its name, and its weights are fetched again when needed.
    """

    def __init__(self, holds_networks: bool = True) -> None:
        self._holds_networks = holds_networks
        self.arrays: dict[str, Any] = {}
        self._users_classes: list[tuple[str, str]] = []

    def pack(self, value: Any) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case os.PathLike():
                return os.fspath(value)
            case np.generic():
                return value.item()
            case np.ndarray() if value.dtype == object:
                return {"objects": value.tolist()}
            case np.ndarray() if value.dtype.kind != "V":  # NumPy's files would forget a type such as bfloat16.
                self.arrays[name := f"array_{len(self.arrays)}"] = value
                return {"array": name}
            case Scaling() | Tails():
                return {type(value).__name__.lower(): self._fields(value._asdict())}
            case tuple() if _is_plain_named_tuple(value):
                return {"named_tuple": [type(value).__name__, self._fields(value._asdict())]}  # type: ignore[attr-defined]
            case list():
                return list(map(self.pack, value))
            case tuple() if type(value) is tuple:
                return {"tuple": list(map(self.pack, value))}
            case dict():
                return {"dict": [[self.pack(key), self.pack(item)] for key, item in value.items()]}
            case Recipe():
                return {"recipe": value.to_json()}
            case Pipeline():
                return {"pipeline": self._fields(value.get_params(deep=False))}
            case Learner() | estimators.LinearSVM():
                return self._estimator(value)
            case Foreign():
                value = value.template.estimator
            case Frozen():
                value = value.with_weights() if self._holds_networks else value.replace(params=None)
        for kind, base in BASES.items():
            if isinstance(value, base):
                names = (field.name for field in dataclasses.fields(value) if field.name != "parent")  # type: ignore[arg-type]
                settings = _savable({name: getattr(value, name) for name in names}, type(value))
                return {kind: [self._key(kind, type(value)), self._fields(settings)]}
        if getattr(value, "__module__", "").startswith("jax."):
            for home, module in FUNCTION_HOMES.items():
                if hasattr(module, name := getattr(value, "__name__", "")):
                    return {"function": [home, name]}
        raise Unsavable(f"{type(value).__name__} is not jaxufl's, and could only be saved with pickle.")

    def _estimator(self, estimator: Any) -> Any:
        kind, n_known = type(estimator), len(self._users_classes)
        model_class = getattr(kind, "model_class", None)
        named = next((each for each in kind.__mro__ if getattr(estimators, each.__name__, None) is each), None)
        loads_as = named or estimator_for(model_class)  # type: ignore[arg-type]
        if _adds_code(kind, loads_as):
            raise Unsavable(f"{kind.__name__} has code of its own, and could only be saved with pickle.")
        key = named.__name__ if named else self._key("model", loads_as.model_class)
        settings = _savable(estimator.get_params(deep=False), model_class)
        fitted = {name: item for name, item in vars(estimator).items() if name.endswith("_")}
        packed = {"estimator": [key, self._fields(settings), self._fields(fitted)]}
        if not (fitted and (users := sorted(set(self._users_classes[n_known:])))):
            return packed
        return {"checked": [users, packed, self.pack(sample_features(estimator))]}

    def _fields(self, items: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.pack(item) for name, item in items.items()}

    def _key(self, kind: str, value_class: type) -> str:
        if (key := key_of(value_class)).startswith(USERS):
            self._users_classes.append((kind, key))
        return key


def _savable(settings: Mapping[str, Any], owner: Any) -> dict[str, Any]:
    """Without the functions that `owner` has as its defaults, and with placeholders for what only training needs."""
    defaults = {field.name: field.default for field in dataclasses.fields(owner)} if owner else {}
    return {
        name: f"<{type(value).__name__}>" if name in _TRAINING_ONLY and not np.isscalar(value or 0) else value
        for name, value in settings.items()
        if not (callable(value) and value is defaults.get(name))
    }


def _is_plain_named_tuple(value: tuple) -> bool:
    """Whether it can be built again from its fields' names, having no methods of its own."""
    names = getattr(value, "_fields", None)
    return names is not None and all(name.startswith("_") or name in ("count", "index", *names) for name in dir(value))


def _adds_code(subclass: type, base: type) -> bool:
    added = (vars(each) for each in subclass.__mro__ if each not in base.__mro__)
    return any(inspect.isfunction(member) for members in added for member in members.values())
