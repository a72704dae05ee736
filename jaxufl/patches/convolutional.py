"""The single-layer network of Coates, Lee and Ng (2011), around any model that needs no labels."""

import math
from typing import Any, ClassVar, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import noise
from jaxufl.compute.chunks import Rows, map_rows, on_cpu, working_floats
from jaxufl.models.base import Fit, Model, Params, exact_matmul, static
from jaxufl.models.kmeans import KMeans
from jaxufl.models.spectrum import decomposition_bytes, principal_axes
from jaxufl.patches.pooling import Pooling, pool
from jaxufl.patches.windows import dense_patches, normalise_contrast, sample_patches, window_count

_MOST_PATCHES = 400_000
_WHITENING_PATCHES = 100_000


class Convolutional(Model):
    """Learns from random patches, then encodes every window of an image and pools the codes.

    Attributes:
        learner: the model that encodes a patch. It sees normalised, whitened patches, not scaled again.
        patch, stride: the side of a window, and the step between windows.
        n_patches: how many patches to learn from; by default 8 an image, at least 50,000 and at most 400,000.
        contrast_floor: added to a patch's variance before dividing by its root; pixels run from 0 to 1.
        whitening: "zca" keeps the pixels' coordinates. "pca" differs from it by a rotation, and drops the
            weakest directions, which makes every later product cheaper.
        whitening_floor: added to each eigenvalue before dividing by its root.
        kept_variance: the share of the whitened variance that "pca" keeps.
        pooling, grid: how codes are pooled, and over how many cells: one number, or (down, across).
        root: takes the signed square root of the pooled codes.
        mirror: adds the features of the image's mirror image, so that flipping it changes nothing.
    """

    scaling: Literal["auto", "range", "none"] = static("auto")
    learner: Model = KMeans(init="gaussian")
    patch: int = static(6)
    stride: int = static(1)
    n_patches: int | None = static(None)
    contrast_floor: float = static(10 / 255**2)
    whitening: Literal["pca", "zca", "none"] = static("pca")
    whitening_floor: float = static(0.1)
    kept_variance: float = static(0.98)
    pooling: Pooling = static("sum")
    grid: int | tuple[int, int] = static(2)
    root: bool = static(False)
    mirror: bool = static(False)

    takes_images: ClassVar[bool] = True

    @property
    def nested(self) -> bool:
        return self.learner.nested

    @property
    def objective_name(self) -> str:  # type: ignore[override]
        return f"{self.learner.objective_name} of patches"

    @property
    def prepares_with_rates(self) -> bool:  # type: ignore[override]
        return self.learner.prepares_with_rates

    @property
    def cells(self) -> tuple[int, int]:
        return self.grid if isinstance(self.grid, tuple) else (self.grid, self.grid)

    def check(self) -> None:
        super().check()
        self.learner.check()
        if self.learner.needs_labels or self.learner.refines:
            raise ValueError("Patches have no labels, so patch works only with methods that need none.")
        if len(self.cells) != 2 or not all(isinstance(cells, int | np.integer) and cells > 0 for cells in self.cells):
            raise ValueError(f"grid must be a number of cells or a pair of them, not {self.grid!r}.")
        if not 0 < self.kept_variance <= 1:
            raise ValueError(f"kept_variance must lie in (0, 1], not {self.kept_variance!r}.")

    def resolve(self, x: Rows) -> Self:
        """Shrinks the grid to the number of windows. Whitened patches are never within [0, 1]."""
        down, across = (min(pair) for pair in zip(self.cells, self._windows(x.shape[1:]), strict=True))
        return self.replace(grid=(down, across), learner=self.learner.resolve(np.array([[-1.0]])))

    def max_components(self, shape: tuple[int, ...], n_classes: int) -> int | None:
        self._windows(shape[1:])
        return self.learner.max_components(self._sample_shape(shape), n_classes)

    def prepare(self, key: jax.Array, x: Rows, targets: np.ndarray | None = None) -> tuple[Params, Any]:
        raw = sample_patches(noise.host_generator(key), x, self.patch, self._sample_shape(x.shape)[0])
        normalised = map_rows(lambda rows: np.asarray(_normalise(rows, self.contrast_floor)), raw)
        del raw
        whitener = self._fit_whitener(normalised[:_WHITENING_PATCHES])
        return whitener, self.learner.prepare(
            key, map_rows(lambda rows: np.asarray(_whiten(whitener, rows)), normalised)
        )

    def fit(self, key: jax.Array, data: tuple[Params, Any], mask: jax.Array) -> Fit:
        whitener, patches = data
        params, losses = self.learner.fit(key, patches, mask)
        return Fit({"whitener": whitener, "learner": params}, losses)

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        def features(image: jax.Array) -> jax.Array:
            patches = self._patches(params, image)
            codes = self.learner.encode(params["learner"], patches, mask)
            pooled = pool(codes.reshape(*self._windows(image.shape), -1), self.cells, self.pooling).ravel()
            return jnp.sign(pooled) * jnp.sqrt(jnp.abs(pooled)) if self.root else pooled

        if not self.mirror:
            return self._map_images(features, x, len(mask))
        both = self._map_images(features, jnp.concatenate([x, x[:, :, ::-1]]), len(mask))
        return both[: len(x)] + both[len(x) :]

    def trim(self, features: np.ndarray, k: int) -> np.ndarray:
        return self.learner.trim(features, k)

    def objective(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        return self._map_images(
            lambda image: self.learner.objective(params["learner"], self._patches(params, image), mask).mean(),
            x,
            len(mask),
        )

    def filters(self, params: Params) -> np.ndarray | None:
        """The learner's filters as patches, in ZCA's coordinates, where they look like what they detect."""
        filters = self.learner.filters(params["learner"])
        if filters is None:
            return None
        return (filters @ params["whitener"]["axes"]).reshape(len(filters), self.patch, self.patch, -1)

    def n_outputs(self, k: int) -> int:
        return math.prod(self.cells) * self.learner.n_outputs(k)

    def encode_flops(self, row_shape: tuple[int, ...], k: int) -> float:
        size = self.patch**2 * row_shape[2]
        # The constants stand for the element-wise work of normalising, coding and pooling.
        per_patch = 2 * size * (size + 100) + self.learner.encode_flops((size,), k) + 30 * self.learner.n_outputs(k)
        return (1 + self.mirror) * math.prod(self._windows(row_shape)) * per_patch

    def fit_flops(self, shape: tuple[int, ...], k: int) -> float:
        return self.learner.fit_flops(self._sample_shape(shape), k)

    def fit_bytes(self, shape: tuple[int, ...], k: int) -> float:
        count, size = self._sample_shape(shape)
        return 4.0 * count * size + decomposition_bytes((count, size)) + self.learner.fit_bytes((count, size), k)

    def _windows(self, image_shape: tuple[int, ...]) -> tuple[int, int]:
        height, width = image_shape[:2]
        if self.patch > min(height, width):
            raise ValueError(f"patch={self.patch} is larger than the images, which are {height}x{width}.")
        return window_count(height, self.patch, self.stride), window_count(width, self.patch, self.stride)

    def _sample_shape(self, shape: tuple[int, ...]) -> tuple[int, int]:
        return self.n_patches or min(max(8 * shape[0], 50_000), _MOST_PATCHES), self.patch**2 * shape[3]

    def _fit_whitener(self, patches: np.ndarray) -> Params:
        """`matrix` whitens a centred patch; `axes` rotates the result to ZCA's coordinates."""
        mean, axes, variances = principal_axes(patches)
        identity = np.eye(len(mean))
        matrix = axes.T / np.sqrt(variances + self.whitening_floor + 1e-12)
        if self.whitening == "pca":
            explained = np.cumsum(variances / (variances + self.whitening_floor + 1e-12))
            needed = int(np.searchsorted(explained, self.kept_variance * explained[-1])) + 1
            kept = -(-needed // 8) * 8  # Whole vector registers are free.
            matrix, axes = matrix[:, :kept], axes[:kept]
        else:
            matrix, axes = matrix @ axes if self.whitening == "zca" else identity, identity
        return jax.tree.map(np.float32, {"mean": mean, "matrix": matrix, "axes": axes})

    def _patches(self, params: Params, image: jax.Array) -> jax.Array:
        patches = dense_patches(image, self.patch, self.stride)
        return _whiten(params["whitener"], _normalise(patches.reshape(-1, patches.shape[2]), self.contrast_floor))

    def _map_images(self, function: Any, images: jax.Array, width: int) -> jax.Array:
        """One image at a time on a CPU, where its codes then stay in the cache; many on an accelerator."""
        batch = working_floats() // (math.prod(self._windows(images.shape[1:])) * width)
        return jax.lax.map(function, images, batch_size=None if on_cpu() or batch < 2 else batch)


_normalise = jax.jit(normalise_contrast)


@jax.jit
def _whiten(whitener: Params, patches: jax.Array) -> jax.Array:
    return exact_matmul(patches - whitener["mean"][None], whitener["matrix"])
