"""Pretrained networks. Their features depend on no split or seed and are costly, so each image's are computed once."""

import contextlib
import contextvars
import hashlib
import threading
from collections.abc import Iterator, Mapping
from typing import ClassVar, Self

import jax
import numpy as np

from jaxufl.compute import memory
from jaxufl.compute.blocks import Rows, row_slices
from jaxufl.models.base import Params, static
from jaxufl.steps.base import Step
from jaxufl.steps.combine import links

_ROWS_AT_ONCE = 256


class Unavailable(OSError):
    """A network's weights could not be fetched."""


class FeatureCache:
    """Features by a digest of the network and the image. A subclass may keep them on disk too."""

    def __init__(self) -> None:
        self.features: dict[bytes, np.ndarray] = {}
        self.mutex = threading.Lock()

    def add(self, features: Mapping[bytes, np.ndarray]) -> None:
        self.features.update(features)


_cache: contextvars.ContextVar[FeatureCache | None] = contextvars.ContextVar("feature_cache", default=None)


@contextlib.contextmanager
def caching_features(cache: FeatureCache | None = None) -> Iterator[None]:
    """Within the block, networks use this cache; by default the one that they use already, or else a new one."""
    token = _cache.set(cache or _cache.get() or FeatureCache())
    try:
        yield
    finally:
        _cache.reset(token)


class Frozen(Step):
    """A network that was trained elsewhere. A subclass defines `with_weights`, `encode` and what describes them.

    Attributes:
        image_size: the side of the square that it sees an image as.
        params: the weights. Without them, they are fetched when they are needed.
    """

    image_size: int = static(224)
    params: Params | None = None

    # Unlabelled rows are encoded only until a sweep has this many training rows.
    most_rows: ClassVar[int] = 2000

    def with_weights(self) -> Self:
        """This step with `params`. Raises `Unavailable` if they cannot be fetched."""
        raise NotImplementedError

    def encode(self, images: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @property
    def identity(self) -> str:
        """Everything but the image that decides its features."""
        raise NotImplementedError

    @property
    def image_flops(self) -> float:
        """The work for one image. It is not part of `cost`, since all candidates share it."""
        raise NotImplementedError

    @property
    def download_note(self) -> str | None:
        """What fetching the weights would download, if anything."""
        return None

    def transform(self, x: Rows) -> np.ndarray:
        network, cache = self.with_weights(), _cache.get() or FeatureCache()
        features = memory.empty((len(x), *self.cost(x.shape).output))
        for rows in row_slices(len(x), _ROWS_AT_ONCE):
            images = np.ascontiguousarray(x[rows])
            prefix = f"{network.identity} {images.dtype} {images.shape[1:]}".encode()
            keys = [hashlib.sha256(prefix + image.tobytes()).digest() for image in images]
            with cache.mutex:
                if new := {key: index for index, key in enumerate(keys) if key not in cache.features}:
                    cache.add(dict(zip(new, network.encode(images[list(new.values())]), strict=True)))
            features[rows] = [cache.features[key] for key in keys]
        return features


def first_network(step: Step) -> Frozen | None:
    """The network that the step begins with, and that is therefore given the images themselves."""
    first = links(step)[0][0]
    return first if isinstance(first, Frozen) else None


def networks(step: Step) -> list[Frozen]:
    leaves = jax.tree.leaves(step, is_leaf=lambda node: isinstance(node, Frozen))
    return [leaf for leaf in leaves if isinstance(leaf, Frozen)]
