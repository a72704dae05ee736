"""Finding the class of a saved object from its name. Nothing that a file names is imported."""

import importlib
import pkgutil
import sys

import flax.linen as nn

USERS = "user:"  # Before the name of a class that is neither this package's nor Flax's.
_PACKAGES = ("jaxufl.models", "jaxufl.steps")
_PROBES = ("jaxufl.probes",)


def key_of(kind: type) -> str:
    """What a file calls the class."""
    return kind.__name__ if _is_built_in(kind) else USERS + kind.__name__


def classes_for(key: str, base: type) -> list[type]:
    """The subclasses of `base` that `key` can mean: a built-in one, or else the user's, from the latest defined."""
    name = key.removeprefix(USERS)
    every = [
        f"{package}.{module.name}"
        for package in (_PROBES if base.__module__.startswith(_PROBES) else _PACKAGES)
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
        if module.name != "foreign"  # Nothing of it can be saved.
    ]
    modules = iter(sorted(every, key=lambda module: not module.endswith(f".{name.lower()}")))  # The likeliest first.
    while name == key:  # Importing each file in turn spares a new model or probe from being registered.
        if found := [each for each in _called(name, base) if _is_built_in(each)]:
            return found
        if (module := next(modules, None)) is None:
            break  # Format 1 did not mark a user's classes.
        importlib.import_module(module)
    if found := [each for each in _called(name, base) if not _is_built_in(each)]:
        return found
    raise ValueError(
        f"The file holds a class called {name}. Import the module that defines it before loading, "
        "or give the command --import=MODULE."
    )


def _called(name: str, base: type) -> list[type]:
    every = [base]
    for each in every:
        every += each.__subclasses__()
    return [each for each in reversed(every) if each.__name__ == name]


def _is_built_in(kind: type) -> bool:
    home = sys.modules.get(kind.__module__) if kind.__module__.startswith("jaxufl.") else nn
    return getattr(home, kind.__name__, None) is kind
