"""Decoding image files into one array: upright, opaque, of one size, on the scale 0..255."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from jaxufl.compute import blocks, memory
from jaxufl.compute.executor import parallel_map
from jaxufl.data import limits
from jaxufl.data.encoding import images
from jaxufl.data.errors import reading
from jaxufl.data.formats.files import File
from jaxufl.data.request import Request
from jaxufl.data.samples import Origin, Samples

_LARGEST_KEPT_SIDE = 128
_WORKING_SIDE = 64
_AT_ONCE = 256
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)


@dataclass(frozen=True)
class Picture:
    """An image file, under the name by which the user knows it."""

    name: str
    file: File


def read_pictures(pictures: Sequence[Picture], request: Request) -> Samples:
    """Each image is shrunk as it is decoded, so only a few are ever in memory at full size."""
    shapes = list(_for_each(_shape_of, pictures))
    shape = request.shape
    notes: list[str] = []
    if shape is None:
        shape, notes = _working_shape(shapes, request.options.image_size)
    elif len(shape) != 3:
        raise ValueError("These are images, but the training data was a table. Train with --image_shape.")
    limits.check_bytes(len(pictures) * math.prod(shape), "The images", "Pass a smaller --image_size.")
    x = memory.empty((len(pictures), *shape), np.uint8)
    unbounded = []
    for index, (image, has_scale) in enumerate(_for_each(partial(_decode, shape=shape), pictures)):
        x = blocks.contiguous(x, np.result_type(x, image))  # One deep image makes floats of them all.
        x[index] = image[0]
        unbounded += [] if has_scale else [index]
    gain = request.gain
    if unbounded and request.is_training:
        gain = 255 / _brightest([x[index] for index in unbounded])
        notes.append(f"32-bit images have no fixed scale, so they are multiplied by {gain:.4g} to lie within 0..255.")
    for index in unbounded if gain else ():
        x[index] *= gain
    ids = np.array([picture.name for picture in pictures])
    return Samples(x, ids=ids, notes=tuple(notes), origin=Origin(gain=gain), pictures=np.array(pictures, object))


def _brightest(planes: Sequence[np.ndarray]) -> float:
    """The value that stands for white: 1 if they all lie within 0..1, as is usual, and otherwise the greatest."""
    return max(1.0, *(float(np.abs(plane).max()) for plane in planes))


def _for_each(read: Callable[[Picture], Any], pictures: Sequence[Picture]) -> Iterator[Any]:
    """Read every picture, and report the unreadable ones together."""

    def attempt(picture: Picture) -> Any:
        try:
            with reading(picture.name):
                return read(picture)
        except ValueError as error:
            return error

    errors = []
    for part in blocks.row_slices(len(pictures), _AT_ONCE):
        results = parallel_map(attempt, pictures[part])
        errors += [str(result) for result in results if isinstance(result, ValueError)]
        yield from () if errors else results
    if errors:
        raise ValueError(f"{' '.join(errors[:3])} Remove or replace unreadable images ({len(errors):,} in all).")


@contextmanager
def _opened(picture: Picture) -> Iterator[Any]:
    # Decoders seek, which in a zip member means inflating it again. A file is opened here because
    # Pillow, given a path, maps a TIFF into memory and then garbles it if it has an orientation tag.
    source = picture.file.open("rb") if isinstance(picture.file, Path) else BytesIO(picture.file.read_bytes())
    try:
        with source, Image.open(source) as image:
            yield image
    except UnidentifiedImageError as error:
        raise ValueError("it is not an image") from error


def _shape_of(picture: Picture) -> tuple[int, int, int]:
    with _opened(picture) as image:
        if image.width * image.height > limits.MAX_PIXELS:
            raise ValueError(f"it has {image.width}x{image.height} pixels, and the limit is {limits.MAX_PIXELS:,}")
        if image.format == "TIFF" and getattr(image, "is_animated", False):
            raise ValueError("it is a stack of pages, and each needs a file of its own")
        # Asking a PNG for tags that it has not shown yet would decode it.
        tags = image.getexif() if image.format != "PNG" or "exif" in image.info else Image.Exif()
        # Pillow gives a TIFF's upright size already.
        is_sideways = image.format != "TIFF" and tags.get(ExifTags.Base.Orientation) in _SIDEWAYS_ORIENTATIONS
        height, width = image.size if is_sideways else image.size[::-1]
        return height, width, 1 if _is_grey(image) else 3


def _is_grey(image: Image.Image) -> bool:
    return image.mode != "P" and Image.getmodebase(image.mode) == "L"


def _working_shape(shapes: Sequence[tuple[int, int, int]], side: int | None) -> tuple[tuple[int, ...], list[str]]:
    """The commonest size, shrunk if it is large; in colour if any image is."""
    sizes = Counter(shape[:2] for shape in shapes)
    height, width = sizes.most_common(1)[0][0]
    if side is None and max(height, width) > _LARGEST_KEPT_SIDE:
        side = _WORKING_SIDE
    shape = images.scaled_shape((height, width, max(shape[2] for shape in shapes)), side)
    if set(sizes) == {shape[:2]}:
        return shape, []
    original = f"{width}x{height} pixels" if len(sizes) == 1 else f"{len(sizes):,} different sizes"
    return shape, [f"Images of {original} are resized to {shape[1]}x{shape[0]}; --image_size changes that."]


def _decode(picture: Picture, shape: tuple[int, ...]) -> tuple[np.ndarray, bool]:
    """The image, and whether its format says which value is white."""
    with _opened(picture) as image:
        image.draft(None, (2 * max(shape[:2]),) * 2)  # A JPEG can skip the detail that shrinking would lose.
        bits = _bits(image)
        if bits == 16 and image.mode in ("RGB", "RGBA"):
            pixels = _deep_colour(picture, image)
        else:
            ImageOps.exif_transpose(image, in_place=True)
            pixels = np.atleast_3d(_pixels(image, bits))
    return images.conform(images.as_images(pixels[None], pixels.shape), shape), bits <= 16


def _bits(image: Any) -> int:
    """The bits of one channel in the file."""
    if image.format == "TIFF":
        return image.tag_v2.get(ExifTags.Base.BitsPerSample, (1,))[0]
    is_deep = image.mode.startswith("I") or (image.format == "PNG" and ";16" in image.tile[0].args)
    return 32 if image.mode == "F" else 16 if is_deep else 8


def _pixels(image: Any, bits: int) -> np.ndarray:
    if image.mode == "F":
        return np.asarray(image)
    if image.mode.startswith("I"):
        values = np.asarray(image)
        if bits == 32 and image.tag_v2.get(ExifTags.Base.SampleFormat, (1,))[0] == 1:
            values = values.view(np.uint32)  # Pillow has only signed numbers of this size.
        return values.astype(np.float32) / np.float32((2 ** min(bits, 16) - 1) / 255)
    mode = "L" if _is_grey(image) else "RGB"
    return np.asarray((_opaque(image) if image.has_transparency_data else image).convert(mode))


def _deep_colour(picture: Picture, image: Any) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour, so it is asked again with the bytes in the other order."""
    with _opened(picture) as again:
        again.tile = [tile._replace(args=_with_bytes_swapped(tile.args)) for tile in again.tile]
        high, low = (np.asarray(ImageOps.exif_transpose(each), np.float32) for each in (image, again))
    pixels = (256 * high + low) / np.float32(257)
    if image.mode == "RGB":
        return pixels
    opacity = pixels[..., 3:] / 255
    on_white = pixels[..., :3] * opacity + 255 * (1 - opacity)
    return on_white if on_white.min() < 254.99 else pixels[..., :3] * opacity


def _with_bytes_swapped(arguments: Any) -> Any:
    """A decoder's arguments, of which the first or only one is a layout such as RGB;16B."""
    layout = arguments if isinstance(arguments, str) else arguments[0]
    channels, _, order = layout.replace("N", sys.byteorder[0].upper()).partition(";16")
    if channels not in ("RGB", "RGBA", "RGBX") or not order:
        raise ValueError("its 16-bit channels would be cut to 8 bits. Save it as plain grey or RGB")
    swapped = f"{channels};16{'L' if order == 'B' else 'B'}"
    return swapped if isinstance(arguments, str) else (swapped, *arguments[1:])


def _opaque(image: Image.Image) -> Image.Image:
    """The image on white, or on black if all that it shows is white."""
    image = image.convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    if np.asarray(on_white).min() < 255:
        return on_white
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)
