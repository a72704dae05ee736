"""A reader for each publisher's layout. Each takes the paths in the catalog's order."""

import hashlib
import struct
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from isal import igzip

from jaxufl.compute.executor import parallel_map, shared_executor
from jaxufl.data.coded import Coded
from jaxufl.data.encoding import images
from jaxufl.data.formats.idx import read_idx
from jaxufl.data.named import catalog
from jaxufl.data.samples import Samples, with_test_part

_BUFFER_BYTES = 2**20
_CIFAR10_BATCH_ROWS = 10_000
_PENDIGITS_ROWS = (7_494, 3_498)
_STL10_SIDE = 96
_STL10_DEFAULT_SIDE = 32
_NORB_TYPES = {0x1E3D4C55: "u1", 0x1E3D4C54: "<i4"}


def digits() -> Samples:
    from sklearn.datasets import load_digits

    bunch = load_digits()
    return Samples(bunch.images, Coded.of(bunch.target))


def mnist(*paths: Path) -> Samples:
    x, x_test, y, y_test = parallel_map(read_idx, paths)
    if x.shape[1:] != (28, 28):
        raise ValueError(f"the images have the shape {x.shape[1:]}")
    return _two_parts(x, x_test, y, y_test)


def cifar10(path: Path) -> Samples:
    names = list(catalog.CIFAR10_BATCH_MD5)
    x = np.empty((len(names), _CIFAR10_BATCH_ROWS, 32, 32, 3), np.uint8)
    y = np.empty(x.shape[:2], np.uint8)

    def unpack(name: str, content: bytes) -> None:
        if hashlib.md5(content, usedforsecurity=False).hexdigest() != catalog.CIFAR10_BATCH_MD5[name]:
            raise ValueError(f"{name} has the wrong checksum")
        records, batch = np.frombuffer(content, np.uint8).reshape(_CIFAR10_BATCH_ROWS, -1), names.index(name)
        y[batch] = records[:, 0]
        for channel, plane in enumerate(np.split(records[:, 1:], 3, axis=1)):
            x[batch, ..., channel] = plane.reshape(-1, 32, 32)

    # One batch is checked and rearranged while the next is inflated.
    with shared_executor() as pool:
        jobs = {name: pool.submit(unpack, name, file.read()) for name, file in _members(path) if name in names}
        for name in names:
            jobs[name].result()
    is_test = np.repeat([name.startswith("test") for name in names], _CIFAR10_BATCH_ROWS)
    return Samples(x.reshape(-1, 32, 32, 3), Coded.of(y.ravel()), is_test=is_test)


def stl10(path: Path, *, side: int | None) -> Samples:
    side = side or _STL10_DEFAULT_SIDE
    pictures, contents = {}, {}
    for name, file in _members(path):
        if name.endswith("_X.bin"):
            pictures[name] = list(_stl10_chunks(file, side))
        else:
            contents[name] = file.read()
    parts = [pictures[f"{part}_X.bin"] for part in ("train", "unlabeled", "test")]
    sizes = [sum(map(len, chunks)) for chunks in parts]
    y, y_test = (Coded.of(np.frombuffer(contents[f"{part}_y.bin"], np.uint8)) for part in ("train", "test"))
    return Samples(
        np.concatenate([chunk for chunks in parts for chunk in chunks]),
        Coded.joined([y, Coded.blank(sizes[1]), y_test]),
        is_test=np.repeat([False, False, True], sizes),
        folds=tuple(np.array(line.split(), np.int64) for line in contents["fold_indices.txt"].splitlines()),
        notes=(f"Images are read at {side}x{side} pixels; --image_size changes that.",),
    )


def norb(*paths: Path) -> Samples:
    x, x_test, y, y_test = map(_norb_matrix, paths)
    return _two_parts(np.moveaxis(x, 1, 3), np.moveaxis(x_test, 1, 3), y, y_test)


def pendigits(*paths: Path) -> Samples:
    train, test = (np.loadtxt(path, delimiter=",", dtype=np.int64, ndmin=2) for path in paths)
    if (train.shape, test.shape) != tuple((n_rows, 17) for n_rows in _PENDIGITS_ROWS):
        raise ValueError(f"the tables have the shapes {train.shape} and {test.shape}")
    return _two_parts(train[:, :-1].astype(float), test[:, :-1].astype(float), train[:, -1], test[:, -1])


def orl(path: Path) -> Samples:
    from scipy.io import loadmat

    faces = images.as_images(loadmat(path)["faces"].T, (64, 64), column_major=True)
    return Samples(faces, Coded.of(np.repeat(np.arange(1, 41), 10)))


def ar(path: Path) -> Samples:
    from scipy.io import loadmat

    variables = loadmat(path)
    x, x_test = (
        images.as_images(variables[name].T, (60, 43), column_major=True) for name in ("NewTrain_DAT", "NewTest_DAT")
    )
    y, y_test = (variables[name].ravel().astype(np.int64) for name in ("trainlabels", "testlabels"))
    return _two_parts(x, x_test, y, y_test)


def _two_parts(x: np.ndarray, x_test: np.ndarray, y: np.ndarray, y_test: np.ndarray) -> Samples:
    return with_test_part(Samples(x, Coded.of(y)), Samples(x_test, Coded.of(y_test)))


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """The files of a .tar.gz by base name, in one pass and without writing any to disk."""
    with igzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield PurePosixPath(member.name).name, file
        while stream.read(_BUFFER_BYTES):  # gzip verifies its checksum only at the end.
            pass


def _stl10_chunks(file: IO[bytes], side: int) -> Iterator[np.ndarray]:
    """Shrinking a thousand images at a time spares holding all 3 GB."""
    while content := file.read(1_000 * 3 * _STL10_SIDE**2):
        planes = np.frombuffer(content, np.uint8).reshape(-1, 3, _STL10_SIDE, _STL10_SIDE)
        yield images.conform(planes.transpose(0, 3, 2, 1), (side, side, 3))


def _norb_matrix(path: Path) -> np.ndarray:
    content = igzip.decompress(path.read_bytes())
    magic, n_dims = struct.unpack_from("<2i", content)
    shape = struct.unpack_from(f"<{n_dims}i", content, 8)
    # The header has room for three sizes even where there are fewer.
    return np.frombuffer(content, _NORB_TYPES[magic], offset=8 + 4 * max(n_dims, 3)).reshape(shape)
