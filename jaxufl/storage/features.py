"""Pretrained networks' features in a run's folder, so that a resumed run does not compute them again."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jaxufl.data import atomic_path
from jaxufl.steps.frozen import FeatureCache
from jaxufl.storage.folder import MODELS, reading_run_file


class StoredFeatures(FeatureCache):
    """Each batch of new features is a file of its own, so that an interrupted run keeps those that it has."""

    def __init__(self, out: Path) -> None:
        super().__init__()
        self._folder = out / MODELS / "features"
        for path in sorted(self._folder.glob("[0-9a-f]*.npz")):
            with reading_run_file(path), np.load(path) as archive:
                super().add(dict(zip(map(bytes, archive["keys"]), archive["features"], strict=True)))

    def add(self, features: Mapping[bytes, np.ndarray]) -> None:
        super().add(features)
        keys = np.frombuffer(b"".join(features), np.uint8).reshape(len(features), -1)
        with atomic_path(self._folder / f"{bytes(keys[0]).hex()[:16]}.npz") as temporary:
            np.savez(temporary, keys=keys, features=np.stack(list(features.values())))
