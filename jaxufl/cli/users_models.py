"""`--import`: the user's own models, for a sweep and for the model file that it saves."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from absl import flags

from jaxufl.cli import parsing


def define_flag(values: flags.FlagValues) -> None:
    parsing.define_list("import", None, "Python files or modules that define models of your own.", values)


def import_modules(values: flags.FlagValues) -> list[ModuleType]:
    """A module is looked for in the working folder first, as `python -m` would."""
    from jaxufl.data.text import expanded

    modules = []
    for name in values["import"].value or ():
        path = expanded(name).absolute()
        folder, module = (path.parent, path.stem) if path.suffix == ".py" else (Path.cwd(), name)
        sys.path.insert(0, str(folder))
        modules.append(importlib.import_module(module))
    return modules


def add_methods(values: flags.FlagValues) -> None:
    """Adds each module's `METHODS`, and each of its models under its class's name, to the table of methods."""
    from jaxufl.models.base import Model
    from jaxufl.sweeps.methods import METHODS
    from jaxufl.sweeps.variants import named_methods

    added: dict[str, Any] = {}
    for module in import_modules(values):
        own = (each for each in vars(module).values() if getattr(each, "__module__", None) == module.__name__)
        added |= {each.__name__: each for each in own if isinstance(each, type) and issubclass(each, Model)}
        added |= getattr(module, "METHODS", {})
    METHODS.update(named_methods(list(added.items())))
