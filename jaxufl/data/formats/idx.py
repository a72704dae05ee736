"""The idx format of MNIST and its relatives."""

import math
import re
import struct
from pathlib import Path

import numpy as np

from jaxufl.data import limits
from jaxufl.data.coded import Coded
from jaxufl.data.formats.files import File, open_bytes
from jaxufl.data.numbers import as_numbers
from jaxufl.data.request import Request
from jaxufl.data.samples import Samples

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: File) -> np.ndarray:
    with open_bytes(path) as file:
        zero, type_code, n_dims = struct.unpack(">HBB", file.read(4))
        if zero or type_code not in _TYPES:
            raise ValueError(f"{path.name} is not an idx file")
        shape, dtype = struct.unpack(f">{n_dims}I", file.read(4 * n_dims)), np.dtype(_TYPES[type_code])
        limits.check_bytes(math.prod(shape) * dtype.itemsize, path.name)
        array = np.empty(shape, dtype)
        if file.readinto(array.data) != array.nbytes or file.read(1):
            raise ValueError(f"{path.name} is not as long as its header says")
    return as_numbers(array)


def read_idx_pair(path: File, request: Request) -> Samples:
    """Images, with the labels from the file named like theirs: `x-images-idx3` and `x-labels-idx1`."""
    x, name = read_idx(path), re.sub(r"idx\d", "idx1", path.name.replace("images", "labels"))
    if isinstance(path, Path) and name != path.name and (label_path := path.with_name(name)).exists():
        return Samples(x, Coded.of(read_idx(label_path))).described(paths=(label_path,), label=f"the file '{name}'")
    return Samples(x, notes=(f"{path.name} has no labels file beside it.",))
