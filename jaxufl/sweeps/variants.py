"""From methods and settings to variants: each method at each combination of the settings that concern it."""

import dataclasses
import difflib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from jaxufl.estimators import PatchFeatures, SignalFeatures
from jaxufl.estimators.learner import Composite, Learner, step_of
from jaxufl.sweeps.methods import METHODS, Method, settings_of
from jaxufl.sweeps.names import setting_text

# A setting: the position of its transformer among `owners_of` a method's, and its name.
Address = tuple[int, str]
_PATCH_SCOPE = "patch"
_LAYERS = (PatchFeatures, SignalFeatures)


def named_methods(methods: Sequence[Any]) -> dict[str, Method]:
    """Looks names up in the table, and makes a method of anything else, which may come as (name, method)."""
    found = {}
    for entry in methods:
        if isinstance(entry, str):
            found[entry] = _from_table(entry)
            continue
        name, method = entry if isinstance(entry, tuple) else (getattr(entry, "__name__", type(entry).__name__), entry)
        method = _from_table(method) if isinstance(method, str) else method
        if name in found:
            raise ValueError(f"Two methods are called {name!r}: give them as (name, transformer) pairs.")
        found[name] = method = method if isinstance(method, Method) else Method(name, (method,))
        if not (hasattr(method.steps[0], "transform") and "n_components" in method.steps[0].get_params()):
            raise ValueError(f"{name} must be a jaxufl model, or a scikit-learn transformer with n_components.")
    return found


def _from_table(name: str) -> Method:
    if name not in METHODS:
        raise ValueError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def variants(
    methods: Mapping[str, Method],
    settings: Mapping[str, Any],
    patch: int | Sequence[int] | None = None,
    on_signals: bool = False,
) -> Iterator[tuple[str, Method]]:
    """Each variant, with its label. With `on_signals`, a patch is a window of a signal."""
    unused = set(settings)
    known: set[str] = set()
    labels: set[str] = set()
    for name, method in methods.items():
        chosen: dict[Address, Any] = {}
        if patch is not None and method.has_k:
            method, chosen = _convolutional(name, method, on_signals), {(0, "patch"): patch}
        owners = list(owners_of(method.steps))
        known |= {setting for step in owners for setting in settings_of(step)}
        for key in sorted(settings, key=lambda key: "." in key):  # "method.name" overrides "name".
            if (address := _address(key, name, owners)) is not None:
                chosen[address] = settings[key]
                unused.discard(key)
        choices = {key: _choices(value) for key, value in chosen.items()}
        if not all(choices.values()):
            raise ValueError(f"A setting of {name} has an empty list of values.")
        for values in itertools.product(*choices.values()):
            by_address = dict(zip(choices, values, strict=True))
            varied = ", ".join(
                f"{_spelled(key, owners)}={setting_text(value)}"
                for key, value in by_address.items()
                if len(choices[key]) > 1
            )
            label = f"{name}[{varied}]" if varied else name
            if label in labels:
                raise ValueError(f"Two variants would be called {label}: give them as (name, transformer) pairs.")
            labels.add(label)
            yield label, _configured(method, by_address)
    for key in sorted(unused):
        close = difflib.get_close_matches(key.rpartition(".")[2], known - {key}, 1)
        hint = f"Did you mean {close[0]}?" if close else "`jaxufl methods` lists the settings."
        raise ValueError(f"No method in this sweep has the setting {key!r}. {hint}")


def _convolutional(name: str, method: Method, on_signals: bool) -> Method:
    first, *rest = method.steps
    if isinstance(first, _LAYERS):
        return method
    if isinstance(first, Composite):
        raise ValueError(f"{name} sees whole rows, so it takes no --patch. Sweep it in a command of its own.")
    if not isinstance(first, Learner) or step_of(first).reads_labels:
        raise ValueError(f"--patch works with jaxufl's methods that learn without labels, and {name} is not one.")
    layer = (SignalFeatures if on_signals else PatchFeatures)(learner=first)
    changes = {(int(key not in settings_of(PatchFeatures())), key): value for key, value in method.on_patches.items()}
    if on_signals:  # Its layer's settings are the same for every learner.
        changes = {address: value for address, value in changes.items() if address[0]}
    return _configured(dataclasses.replace(method, steps=(layer, *rest)), changes)


def _address(key: str, method_name: str, owners: Sequence[Any]) -> Address | None:
    """The setting of this method that a key such as "hidden", "sae.hidden" or "patch.hidden" means, if any."""
    scope, _, name = key.rpartition(".")
    found = [index for index, step in enumerate(owners) if name in settings_of(step)]
    layers = [index for index in found if isinstance(owners[index], _LAYERS)]
    if scope not in ("", method_name, method_name.partition("[")[0]):
        found = layers if scope == _PATCH_SCOPE else []
    elif name == "scaling":  # It is the scaling of the method's input.
        found = found[:1]
    elif scope:
        found = [index for index in found if index not in layers] or layers
    if len(found) > 1:
        steps = " and ".join(type(owners[index]).__name__ for index in found)
        remedy = f"Write {method_name}.{name} or {_PATCH_SCOPE}.{name}" if found[0] in layers else "Set it on the step"
        raise ValueError(f"In {method_name}, {steps} both have the setting {name!r}. {remedy}.")
    return (found[0], name) if found else None


def _spelled(address: Address, owners: Sequence[Any]) -> str:
    index, name = address
    is_shared = name != "scaling" and sum(name in settings_of(step) for step in owners) > 1
    return f"{_PATCH_SCOPE}.{name}" if is_shared and isinstance(owners[index], _LAYERS) else name


def _configured(method: Method, settings: Mapping[Address, Any]) -> Method:
    steps = tuple(map(clone, method.steps)) if settings else method.steps
    owners = list(owners_of(steps))
    for (index, name), value in settings.items():
        owners[index].set_params(**{name: value})
    return dataclasses.replace(method, steps=steps)


def owners_of(steps: Sequence[Any]) -> Iterator[Any]:
    """Every transformer that has settings, those inside others included."""
    for step in steps:
        yield step
        if isinstance(step, Composite) and (learner := step.get_params(deep=False).get("learner")) is not None:
            yield learner


def _choices(value: Any) -> list:
    values = value.tolist() if isinstance(value, np.ndarray) else value
    listed = values if isinstance(values, list | range) else [values]
    return list(dict.fromkeys(tuple(each) if isinstance(each, list) else each for each in listed))
