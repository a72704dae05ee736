"""DINOv2 as a frozen step."""

import functools
import hashlib
import json
import math
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy

from jaxufl.compute import devices
from jaxufl.compute.blocks import row_slices, sample_rows
from jaxufl.compute.chunks import pad_rows
from jaxufl.compute.cost import Cost
from jaxufl.compute.executor import parallel_map
from jaxufl.compute.precision import Precision, product_type
from jaxufl.models import vision_transformer
from jaxufl.models.base import Params, check_setting, static
from jaxufl.models.vision_transformer import PATCH, VisionTransformer
from jaxufl.steps.base import NO_LABELS, Inputs, Labels
from jaxufl.steps.frozen import Frozen, Unavailable

_FILE = "model.safetensors"
# Every batch has this size, so that an image's rounding does not depend on how many come with it.
_BATCH = 8
# Products this large run faster than the work that costs are otherwise counted in, and more so in bfloat16.
_SPEED_UP, _ROUNDED_SPEED_UP = 1.3, 3


class Release(NamedTuple):
    """One of the published sizes, which are under the Apache 2.0 licence."""

    repository: str
    revision: str
    width: int
    depth: int
    megabytes: int


RELEASES = {
    "small": Release("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", 384, 12, 88),
    "base": Release("facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415", 768, 12, 346),
    "large": Release("facebook/dinov2-large", "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c", 1024, 24, 1218),
}


class Dinov2(Frozen):
    """The class token and the mean patch token of grey or colour images of any size. It scales them itself.

    Attributes:
        weights: "small", "base" or "large", or a folder with a model.safetensors and its config.json.
        precision: "auto" rounds the inputs of products to bfloat16 where the device is faster so.
        levels: once fitted, the values of black and white.
        digest: once fitted, that of the weights' file.
    """

    weights: str = static("small")
    precision: Precision = static("auto")
    levels: tuple[float, float] = static((0.0, 255.0))
    digest: str | None = static(None)

    def fit(self, inputs: Inputs) -> Self:
        sample = np.asarray(inputs.x[sample_rows(len(inputs.x), 256)])
        low, high = float(sample.min()), float(sample.max())
        usual = [(0.0, white) for white in (1.0, 255.0) if low >= 0 and high <= white]
        return self.with_weights().replace(levels=next(iter(usual), (low, high)))

    def with_weights(self) -> Self:
        if self.params is not None:
            return self
        release = self._release
        path = _download(release) if release else Path(self.weights).expanduser() / _FILE
        digest, params = _read(path, path.stat().st_mtime_ns, self._width_and_depth[1], self.image_size)
        if self.digest not in (None, digest):
            raise ValueError(f"{path} no longer holds the weights that this model was fitted with.")
        return self.replace(params=params, digest=digest)

    def encode(self, images: np.ndarray) -> np.ndarray:
        dtype, network = product_type(self.precision), VisionTransformer(*self._width_and_depth)
        params = jax.tree.map_with_path(lambda at, x: x.astype(dtype) if at[-1].key == "kernel" else x, self.params)
        batches = row_slices(len(images), _BATCH)
        copies = [jax.device_put(params, device) for device in devices.current()[: len(batches)]]

        def encode_batch(rows: slice) -> np.ndarray:
            own, batch = copies[rows.start // _BATCH % len(copies)], pad_rows(images[rows], _BATCH)
            return np.asarray(_features(network, self.image_size, own, batch, self.levels))

        first, *rest = batches  # The first compiles the program, alone.
        return np.concatenate([encode_batch(first), *parallel_map(encode_batch, rest)])[: len(images)]

    def cost(self, shape: tuple[int, ...], labels: Labels = NO_LABELS) -> Cost:
        check_setting("precision", self.precision, Precision)
        if not (isinstance(self.image_size, int) and self.image_size > 0 and self.image_size % PATCH == 0):
            raise ValueError(f"dinov2's image_size must be a multiple of {PATCH}, not {self.image_size!r}.")
        if len(shape) != 4 or shape[3] not in (1, 3):
            raise ValueError("dinov2 needs grey or RGB images: give --image_shape if each row is one.")
        return Cost((2 * self._width_and_depth[0],))

    @property
    def identity(self) -> str:
        return f"{self.digest} {self.image_size} {self.levels} {product_type(self.precision).__name__}"

    @property
    def image_flops(self) -> float:
        speed_up = _SPEED_UP if product_type(self.precision) == np.float32 else _ROUNDED_SPEED_UP
        return vision_transformer.row_flops(*self._width_and_depth, self.image_size) / speed_up

    @property
    def download_note(self) -> str | None:
        if (release := self._release) is None or _cached(release):
            return None
        return (
            f"dinov2 downloads {release.repository} ({release.megabytes} MB, Apache 2.0) from Hugging Face, once. "
            "Your images stay on this machine."
        )

    @property
    def _release(self) -> Release | None:
        return RELEASES.get(self.weights.removeprefix("facebook/dinov2-"))

    @property
    def _width_and_depth(self) -> tuple[int, int]:
        if self.params is not None:
            depth, width = self.params["blocks"]["norm1"]["scale"].shape
            return width, depth
        return (release.width, release.depth) if (release := self._release) else _configured(self.weights)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _features(
    network: VisionTransformer, side: int, params: Params, images: jax.Array, levels: tuple[float, float]
) -> Any:
    images = (images.astype(jnp.float32) - levels[0]) / jnp.maximum(levels[1] - levels[0], math.ulp(1.0))
    images = jax.image.resize(images, (len(images), side, side, images.shape[3]), "cubic").clip(0, 1)
    return network.apply({"params": params}, jnp.broadcast_to(images, (*images.shape[:3], 3)))


def _cached(release: Release) -> Path | None:
    import huggingface_hub  # It is slow to import, and a saved model does without it.

    found = huggingface_hub.try_to_load_from_cache(release.repository, _FILE, revision=release.revision)
    return Path(found) if isinstance(found, str) else None


def _download(release: Release) -> Path:
    import huggingface_hub

    if (path := _cached(release)) is not None:
        return path
    try:
        # Offline, this fails at once, where the download would try again for half a minute.
        huggingface_hub.get_hf_file_metadata(
            huggingface_hub.hf_hub_url(release.repository, _FILE, revision=release.revision)
        )
        return Path(huggingface_hub.hf_hub_download(release.repository, _FILE, revision=release.revision))
    except Exception as error:  # Its HTTP library's errors share no base with its own.
        raise Unavailable(
            f"{release.repository} could not be downloaded ({type(error).__name__}). Go online once, or copy its "
            f"{_FILE} and config.json into a folder and pass --methods=dinov2 --set=weights=FOLDER."
        ) from error


def _configured(folder: str) -> tuple[int, int]:
    files = [Path(folder).expanduser() / name for name in ("config.json", _FILE)]
    if not all(file.is_file() for file in files):
        raise ValueError(
            f"weights must be {', '.join(RELEASES)}, or a folder with config.json and {_FILE}, not {folder!r}."
        )
    config = json.loads(files[0].read_bytes())
    needed = {"model_type": "dinov2", "patch_size": PATCH, "mlp_ratio": 4, "use_swiglu_ffn": False}
    needed["num_attention_heads"] = config.get("hidden_size", 0) / vision_transformer.HEAD_WIDTH
    for name, value in needed.items():
        if config.get(name) != value:
            raise ValueError(f"{files[0]} has {name} = {config.get(name)}, and only {value} is supported.")
    return config["hidden_size"], config["num_hidden_layers"]


@functools.lru_cache(maxsize=1)
def _read(path: Path, modified: int, depth: int, image_size: int) -> tuple[str, Params]:
    """The file's digest and parameters. `modified` only keys the cache."""
    content = path.read_bytes()
    try:
        params = vision_transformer.from_checkpoint(safetensors.numpy.load(content), depth, image_size)
    except (safetensors.SafetensorError, KeyError) as error:
        raise ValueError(f"{path} is damaged, or does not hold DINOv2's weights: {error}") from error
    return hashlib.sha256(content).hexdigest(), params
