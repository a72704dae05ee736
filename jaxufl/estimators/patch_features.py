"""Any learner as a convolutional layer."""

from typing import Any

import numpy as np

from jaxufl.estimators.learner import Learner
from jaxufl.patches.convolutional import Convolutional


class PatchFeatures(Learner, model=Convolutional, extra={"learner": None, "image_shape": None}):
    """Pooled codes of every window of an image; `Convolutional` lists the settings.

    `learner` is one of jaxufl's estimators that needs no labels, by default triangle k-means. K is
    `n_components`, or else the learner's. `image_shape` is for images that come as flat rows.
    """

    learner: Learner | None
    image_shape: tuple[int, ...] | None

    def components_for(self, shape: tuple[int, ...], n_classes: int) -> int:
        inherited = None if self.n_components or self.learner is None else self.learner.n_components
        return inherited or super().components_for(shape, n_classes)

    def _setting(self, name: str, value: Any) -> Any:
        if name != "learner":
            return super()._setting(name, value)
        if value is not None and not isinstance(value, Learner):
            raise ValueError(f"learner must be one of jaxufl's estimators, such as KMeans(), not {value!r}.")
        return Convolutional.learner if value is None else value.to_model()

    def _shaped(self, table: np.ndarray, image_shape: tuple[int, ...] | None) -> np.ndarray:
        shape = image_shape or self.image_shape
        if shape is None:
            raise ValueError("PatchFeatures needs images: pass (n, height, width[, channels]), or image_shape.")
        return table.reshape(len(table), *(*shape, 1)[:3])
