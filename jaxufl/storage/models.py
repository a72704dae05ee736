"""The model file: an .npz of arrays beside one versioned JSON description. Nothing in it is executed."""

import functools
import json
import os
from pathlib import Path
from typing import IO, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jaxufl.data import atomic_path
from jaxufl.data.text import expanded
from jaxufl.estimators import LinearSVM
from jaxufl.estimators.learner import Learner
from jaxufl.estimators.pipeline import Pipeline
from jaxufl.storage import format_1
from jaxufl.storage.folder import MODEL
from jaxufl.storage.packing import Packer, unpack

FORMAT_VERSION = 2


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
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        write(model, file, holds_networks)


def load(path: str | os.PathLike) -> Any:
    """Reads what `save` wrote, in this release or any earlier one.

    Args:
        path: the model's file, or a run's folder. A class of your own in the model must be defined or imported first.
    """
    path = expanded(path)
    path = path / MODEL if path.is_dir() else path
    with path.open("rb") as file:
        return read(file, path)


def write(value: Any, file: IO[bytes], holds_networks: bool = True) -> None:
    packer = Packer(holds_networks)
    description = json.dumps({"format": "jaxufl", "version": FORMAT_VERSION, "model": packer.pack(value)})
    np.savez(file, description=np.frombuffer(description.encode(), np.uint8), **packer.arrays)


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
    unpacked = functools.partial(unpack, arrays=arrays)
    try:
        return format_1.model(description["model"], unpacked) if version == 1 else unpacked(description["model"])
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{name} is damaged, or was written by a newer jaxufl: {error!r}") from error
