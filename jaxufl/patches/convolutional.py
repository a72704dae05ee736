"""The network of Coates, Lee and Ng (2011), of one layer or two, around any model that needs no labels."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxufl.compute import noise
from jaxufl.compute.blocks import Rows, take
from jaxufl.compute.chunks import map_rows
from jaxufl.compute.devices import on_cpu, working_floats
from jaxufl.compute.widths import unit_mask
from jaxufl.models.base import Fit, Model, Params, static
from jaxufl.models.batched import fit_many
from jaxufl.models.kmeans import KMeans
from jaxufl.models.spectrum import decomposition_bytes
from jaxufl.patches import whitener
from jaxufl.patches.pooling import Pooling, pool, signed_root
from jaxufl.patches.windows import dense_patches, normalise_contrast, sample_patches, window_count

_MOST_PATCHES = 400_000
_WHITENING_PATCHES = 100_000
# A second layer sees the first one's codes pooled to half the resolution, in windows of 2x2.
_SHRINK, _UPPER_PATCH = 2, 2
_UPPER_WHITENING_PATCHES = 20_000
_UPPER_PATCHES_AN_IMAGE = 32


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
        hidden: the units of a first layer, which is trained once for all K. With it, K is the second layer's.
        upper_inputs: how many principal directions of the first layer's codes the second layer sees.
    """

    scaling: Literal["auto", "range", "none"] = static("auto")
    learner: Model = KMeans(init="gaussian")
    patch: int = static(6)
    stride: int = static(1)
    n_patches: int | None = static(None)
    contrast_floor: float = static(10 / 255**2)
    whitening: whitener.Whitening = static("pca")
    whitening_floor: float = static(0.1)
    kept_variance: float = static(0.98)
    pooling: Pooling = static("sum")
    grid: int | tuple[int, int] = static(2)
    root: bool = static(False)
    mirror: bool = static(False)
    hidden: int | None = static(None)
    upper_inputs: int = static(96)

    takes_images: ClassVar[bool] = True

    @property
    def nested(self) -> bool:
        return self.learner.nested

    @property
    def objective_name(self) -> str:  # type: ignore[override]
        return f"{self.learner.objective_name} of patches"

    @property
    def prepares_with_rates(self) -> bool:  # type: ignore[override]
        return self.hidden is not None or self.learner.prepares_with_rates

    @property
    def cells(self) -> tuple[int, int]:
        return self.grid if isinstance(self.grid, tuple) else (self.grid, self.grid)

    @property
    def factorises(self) -> bool:
        return self.learner.factorises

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
        if self.hidden and self.hidden > (self.learner.max_components(self._sample_shape(shape), 0) or self.hidden):
            raise ValueError(f"hidden={self.hidden} is more units than this learner can find in these patches.")
        return self.learner.max_components(self._top_sample_shape(shape), n_classes)

    def prepare(self, key: jax.Array, x: Rows, targets: np.ndarray | None = None) -> tuple[Params, Any]:
        """All that lies below the top learner, and that learner's patches."""
        generator, count = noise.host_generator(key), self._sample_shape(x.shape)[0]
        patches = sample_patches(generator, x, self.patch, count)
        patches = map_rows(lambda rows: np.asarray(_normalise(rows, self.contrast_floor)), patches)
        white = whitener.fit_to_pixels(
            patches[:_WHITENING_PATCHES], self.whitening, self.whitening_floor, self.kept_variance
        )
        below: Params = {"whitener": white}
        patches = map_rows(lambda rows: np.asarray(whitener.whiten(white, rows)), patches)
        if self.hidden:
            (first,) = fit_many(key, [(self.learner, self.hidden)], patches)
            below |= {"first": first.params, "first_losses": first.losses}  # The losses show divergence.
            patches = self._sample_upper(generator, below, x, min(count, _UPPER_WHITENING_PATCHES))
            below["upper_whitener"] = whitener.fit_to_codes(patches, self.upper_inputs)
            patches = self._sample_upper(generator, below, x, count)
        return below, self.learner.prepare(key, patches)

    def fit(self, key: jax.Array, data: tuple[Params, Any], mask: jax.Array) -> Fit:
        below, patches = data
        params, losses = self.learner.fit(key, patches, mask)
        return Fit(below | {"learner": params}, losses)

    def encode(self, params: Params, x: jax.Array, mask: jax.Array) -> jax.Array:
        def features(image: jax.Array) -> jax.Array:
            codes = self.learner.encode(params["learner"], self._patches(params, image), mask)
            pooled = pool(codes.reshape(*self._windows(image.shape), -1), self.cells, self.pooling).ravel()
            return signed_root(pooled) if self.root else pooled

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
        """The first layer's filters as patches, in ZCA's coordinates, where they look like what they detect."""
        filters = self.learner.filters(params["first" if self.hidden else "learner"])
        if filters is None:
            return None
        patches = filters[: self.hidden] @ params["whitener"]["axes"]
        return patches.reshape(len(patches), self.patch, self.patch, -1)

    def n_outputs(self, k: int) -> int:
        return math.prod(self.cells) * self.learner.n_outputs(k)

    def encode_flops(self, row_shape: tuple[int, ...], k: int) -> float:
        def layer(windows: tuple[int, int], size: int, white: int, units: int) -> float:
            # The constants stand for the element-wise work of normalising, coding and pooling.
            coding = self.learner.encode_flops((white,), units) + 30 * self.learner.n_outputs(units)
            return math.prod(windows) * (2 * size * (white + 100) + coding)

        size = self.patch**2 * row_shape[2]
        flops = layer(self._pixel_windows(row_shape), size, size, self.hidden or k)
        if self.hidden:
            flops += layer(self._windows(row_shape), self._upper_size(), self.upper_inputs, k)
        return (1 + self.mirror) * flops

    def fit_flops(self, shape: tuple[int, ...], k: int) -> float:
        first = self.learner.fit_flops(self._sample_shape(shape), self.hidden) if self.hidden else 0
        return first + self.learner.fit_flops(self._top_sample_shape(shape), k)

    def fit_bytes(self, shape: tuple[int, ...], k: int) -> float:
        count, size = self._sample_shape(shape)
        whitening = decomposition_bytes((count, max(size, self._upper_size())))
        return whitening + self.learner.fit_bytes(self._top_sample_shape(shape), k)

    def training_floats(self, shape: tuple[int, ...]) -> int:
        return math.prod(self._sample_shape(shape))

    def _pixel_windows(self, image_shape: tuple[int, ...]) -> tuple[int, int]:
        height, width = image_shape[:2]
        if self.patch > min(height, width):
            raise ValueError(f"patch={self.patch} is larger than the images, which are {height}x{width}.")
        return window_count(height, self.patch, self.stride), window_count(width, self.patch, self.stride)

    def _windows(self, image_shape: tuple[int, ...]) -> tuple[int, int]:
        """The top layer's windows, down and across."""
        down, across = self._pixel_windows(image_shape)
        if not self.hidden:
            return down, across
        if min(down, across) < _SHRINK * _UPPER_PATCH:
            raise ValueError(f"A second layer needs 4x4 windows or more, not {down}x{across}: lower patch or stride.")
        return window_count(down // _SHRINK, _UPPER_PATCH, 1), window_count(across // _SHRINK, _UPPER_PATCH, 1)

    def _upper_size(self) -> int:
        return _UPPER_PATCH**2 * self.learner.n_outputs(self.hidden or 0)

    def _sample_shape(self, shape: tuple[int, ...]) -> tuple[int, int]:
        return self.n_patches or min(max(8 * shape[0], 50_000), _MOST_PATCHES), self.patch**2 * shape[3]

    def _top_sample_shape(self, shape: tuple[int, ...]) -> tuple[int, int]:
        count, size = self._sample_shape(shape)
        return count, min(self.upper_inputs, self._upper_size()) if self.hidden else size

    def _patches(self, params: Params, image: jax.Array) -> jax.Array:
        """The top learner's input at each of its windows; plain codes until there is a whitener for them."""
        patches = dense_patches(image, self.patch, self.stride)
        (down, across), patches = patches.shape[:2], patches.reshape(-1, patches.shape[2])
        patches = whitener.whiten(params["whitener"], _normalise(patches, self.contrast_floor))
        if not self.hidden:
            return patches
        codes = self.learner.encode(params["first"], patches, jnp.asarray(unit_mask(self.hidden)))
        cells = (down // _SHRINK, across // _SHRINK)
        pooled = signed_root(pool(codes.reshape(down, across, -1), cells, "triangular"))
        patches = dense_patches(pooled.reshape(*cells, -1), _UPPER_PATCH, 1)
        patches = patches.reshape(-1, patches.shape[2])
        if "upper_whitener" not in params:
            return patches
        return whitener.equalise(whitener.whiten(params["upper_whitener"], patches))

    def _sample_upper(self, generator: np.random.Generator, params: Params, x: Rows, count: int) -> np.ndarray:
        """`count` patches for the second layer, in random order, from random windows of random images."""
        n_windows = math.prod(self._windows(x.shape[1:]))
        each = min(n_windows, max(_UPPER_PATCHES_AN_IMAGE, -(-count // len(x))))
        images = np.resize(generator.permutation(len(x)), -(-count // each))
        windows = generator.random((len(images), n_windows)).argsort(1)[:, :each]

        def sample(rows: np.ndarray) -> np.ndarray:
            return np.asarray(_patches_at(self, params, x[images[rows]], windows[rows]))

        patches = map_rows(sample, np.arange(len(images)), n_windows * self._upper_size() // 8)
        return take(patches.reshape(-1, patches.shape[2]), generator.permutation(count))

    def _map_images(self, function: Callable, images: jax.Array, width: int, *extras: jax.Array) -> jax.Array:
        """One image at a time on a CPU, where its codes then stay in the cache; many on an accelerator."""
        batch = working_floats() // (math.prod(self._pixel_windows(images.shape[1:])) * max(width, self.hidden or 0))
        batch_size = None if on_cpu() or batch < 2 else batch
        return jax.lax.map(lambda row: function(*row), (images, *extras), batch_size=batch_size)


_normalise = jax.jit(normalise_contrast)


@jax.jit
def _patches_at(model: Convolutional, params: Params, images: jax.Array, windows: jax.Array) -> jax.Array:
    return model._map_images(lambda image, chosen: model._patches(params, image)[chosen], images, 1, windows)
