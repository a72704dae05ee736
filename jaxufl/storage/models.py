"""The model file: an .npz of arrays beside one versioned JSON description. Nothing in it is executed."""

import functools
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxufl.data import atomic_path
from jaxufl.data.text import expanded
from jaxufl.estimators import LinearSVM
from jaxufl.estimators.learner import Learner
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.storage import format_1
from jaxufl.storage.packing import Packer
from jaxufl.storage.parts import FORMAT_VERSION, read_file
from jaxufl.storage.unpacking import unpack


def save(model: Pipeline | Learner | LinearSVM, path: str | os.PathLike) -> None:
    """Writes a model to one file, atomically. If any part of it would be lost, raises `ValueError` instead.

    Args:
        model: a sweep's pipeline, or one of jaxufl's fitted estimators.
        path: the file to write.
    """
    if not isinstance(model, Pipeline | Learner | LinearSVM):
        raise ValueError(f"save takes result.best or one of jaxufl's estimators, not {type(model).__name__}.")
    check_is_fitted(model)
    write_file(model, expanded(path))


def write_file(model: Any, path: Path, holds_networks: bool = True) -> None:
    packer = Packer(holds_networks)
    description = json.dumps({"format": "jaxufl", "version": FORMAT_VERSION, "model": packer.pack(model)})
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        np.savez(file, description=np.frombuffer(description.encode(), np.uint8), **packer.arrays)


def load(path: str | os.PathLike) -> Any:
    """Reads what `save` wrote, in this release or any earlier one.

    Args:
        path: the model's file, or a run's folder. A class of your own in the model must be defined or imported first.
    """
    version, packed, arrays = read_file(expanded(path))
    unpacked = functools.partial(unpack, arrays=arrays)
    try:
        return format_1.model(packed, unpacked) if version == 1 else unpacked(packed)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged, or was written by a newer jaxufl: {error!r}") from error
