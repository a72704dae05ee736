"""Finding the class of a saved model from its name. Nothing that a file names is imported."""

import importlib
import pkgutil
import sys

from jaxufl import models
from jaxufl.models.base import Model


def is_built_in(model_class: type[Model]) -> bool:
    """Whether the class lies in this package, where its name alone identifies it."""
    module = sys.modules.get(model_class.__module__)
    return model_class.__module__.startswith("jaxufl.") and getattr(module, model_class.__name__, None) is model_class


def classes_called(name: str) -> list[type[Model]]:
    """Every model class of this name: the package's own first, and then the user's, from the latest defined."""
    for module in pkgutil.iter_modules(models.__path__):  # So that a new model's file needs no registering.
        importlib.import_module(f"{models.__name__}.{module.name}")
    every = [Model]
    for each in every:
        every += each.__subclasses__()
    return sorted((each for each in reversed(every) if each.__name__ == name), key=is_built_in, reverse=True)
