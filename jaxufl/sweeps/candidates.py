"""From methods, settings and K to the pipelines that a sweep tries."""

import dataclasses
import difflib
import itertools
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from jaxufl.estimators.learner import Learner
from jaxufl.estimators.patch_features import PatchFeatures
from jaxufl.estimators.svm_settings import SVMSettings
from jaxufl.estimators.together import Transformer, uses_labels
from jaxufl.sweeps.methods import METHODS, Method, settings_of
from jaxufl.sweeps.trial import Sizes

# A setting: the position of its step among `_owners`, and its name.
Address = tuple[int, str]
_PATCH_SCOPE = "patch"


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One row of results, before it is run.

    Attributes:
        label: the method's name, and in brackets whatever sets this variant apart.
        cs: the values of C to choose among; by default the classifier's own range.
        learns_from_all: False where a study lets this method learn from the labelled rows only.
        is_largest: whether this data allows no larger K.
    """

    label: str
    k: int
    steps: tuple[Transformer, ...]
    svm: SVMSettings = dataclasses.field(default_factory=SVMSettings)
    cs: tuple[float, ...] | None = None
    learns_from_all: bool = True
    is_largest: bool = False

    def describe(self) -> dict[str, str]:
        """Everything but K that decides the row, as text that is the same in every process."""
        settings = dataclasses.asdict(self.svm) | {"c": self.cs, "learns_from_all": self.learns_from_all}
        for step in _owners(self.steps):
            settings |= {f"{type(step).__name__}.{name}": value for name, value in settings_of(step).items()}
        return {name: _stable_text(value) for name, value in settings.items()}


def named_methods(methods: Sequence[Any] | Mapping[str, Any]) -> dict[str, Method]:
    """Looks names up in the table, and makes a method of each (name, transformer)."""
    found = {}
    for entry in methods.items() if isinstance(methods, Mapping) else methods:
        if isinstance(entry, str):
            if entry not in METHODS:
                raise ValueError(f"There is no method {entry!r}. Choose from {', '.join(METHODS)}.")
            found[entry] = METHODS[entry]
            continue
        name, method = entry if isinstance(entry, tuple) else (type(entry).__name__, entry)
        if name in found:
            raise ValueError(f"Two methods are called {name!r}: give them as (name, transformer) pairs.")
        if not isinstance(method, Method):
            if not (hasattr(method, "transform") and "n_components" in method.get_params()):
                raise ValueError(f"{name} must be a scikit-learn transformer with n_components.")
            method = Method(name, (method,))
        found[name] = method
    return found


def variants(
    methods: Mapping[str, Method], settings: Mapping[str, Any], patch: int | Sequence[int] | None = None
) -> Iterator[tuple[str, Method]]:
    """Each method at each combination of the settings that concern it, with its label."""
    unused = set(settings)
    known: set[str] = set()
    labels: set[str] = set()
    for name, method in methods.items():
        chosen: dict[Address, Any] = {}
        if patch is not None and method.has_k:
            method, chosen = _convolutional(name, method), {(0, "patch"): patch}
        owners = list(_owners(method.steps))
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


def at_each_k(label: str, method: Method, ks: Sequence[int], sizes: Sizes) -> tuple[list[Candidate], list[str]]:
    """The method at each K that this data allows, and a note if some were lowered."""
    first = method.steps[0]
    if not sizes.n_labeled and any(map(uses_labels, method.steps)):
        raise ValueError(f"{label} needs labels, and this data has none.")
    for step in method.steps:
        if isinstance(step, Learner):
            step.to_model().check()
    limit = None
    if isinstance(first, Learner):
        if first.model_class.takes_images and len(sizes.row_shape) < 3:
            raise ValueError("--patch needs images: give --image_shape if each row is one.")
        limit = first.max_components(sizes.fit_shape(first.to_model().needs_labels), sizes.n_classes)
    asked = sorted({int(k) for k in ks}) if method.has_k else [limit or 1]
    allowed = sorted({min(k, limit or k) for k in asked})
    notes = [f"{label} has at most {limit} features on this data, so larger K are run once, as K = {limit}."]
    candidates = [
        Candidate(label, k, (clone(first).set_params(n_components=k), *method.steps[1:]), is_largest=k == limit)
        for k in allowed
    ]
    return candidates, notes if allowed != asked else []


def _convolutional(name: str, method: Method) -> Method:
    first, *rest = method.steps
    if isinstance(first, PatchFeatures):
        return method
    if not isinstance(first, Learner) or uses_labels(first):
        raise ValueError(f"--patch works with jaxufl's methods that learn without labels, and {name} is not one.")
    layer = PatchFeatures(learner=first)
    changes = {(0 if key in settings_of(layer) else 1, key): value for key, value in method.on_patches.items()}
    return _configured(dataclasses.replace(method, steps=(layer, *rest)), changes)


def _address(key: str, method_name: str, owners: Sequence[Transformer]) -> Address | None:
    """The setting of this method that a key such as "hidden", "sae.hidden" or "patch.hidden" means, if any."""
    scope, _, name = key.rpartition(".")
    found = [index for index, step in enumerate(owners) if name in settings_of(step)]
    layers = [index for index in found if isinstance(owners[index], PatchFeatures)]
    if scope not in ("", method_name):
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


def _spelled(address: Address, owners: Sequence[Transformer]) -> str:
    index, name = address
    is_shared = name != "scaling" and sum(name in settings_of(step) for step in owners) > 1
    return f"{_PATCH_SCOPE}.{name}" if is_shared and isinstance(owners[index], PatchFeatures) else name


def _configured(method: Method, settings: Mapping[Address, Any]) -> Method:
    steps = tuple(map(clone, method.steps))
    owners = list(_owners(steps))
    for (index, name), value in settings.items():
        owners[index].set_params(**{name: value})
    return dataclasses.replace(method, steps=steps)


def _owners(steps: Sequence[Transformer]) -> Iterator[Transformer]:
    for step in steps:
        yield step
        if isinstance(step, PatchFeatures) and step.learner is not None:
            yield step.learner


def _stable_text(value: Any) -> str:
    """The text of a closure or a bare object says nothing of what it does, so it matches no other run's."""
    text = re.sub(r" at 0x\w+", "", str(value))
    return f"unnamed object {uuid.uuid4().hex[:8]}" if re.search("<locals>|<lambda>| object>", text) else text


def _choices(value: Any) -> list:
    values = value.tolist() if isinstance(value, np.ndarray) else value
    listed = values if isinstance(values, list | range) else [values]
    return list(dict.fromkeys(tuple(each) if isinstance(each, list) else each for each in listed))


def setting_text(value: Any) -> str:
    """A value as `--set` spells it."""
    return ("x".join(map(str, value)) or "()") if isinstance(value, tuple) else getattr(value, "__name__", str(value))
