"""The idx format of MNIST and its relatives."""

import math
import re
import struct
from pathlib import Path

import numpy as np
from isal import igzip

from jaxufl.data import limits
from jaxufl.data.coded import Coded
from jaxufl.data.errors import reading
from jaxufl.data.numbers import as_numbers
from jaxufl.data.samples import Samples

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: Path) -> np.ndarray:
    with igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        zero, type_code, n_dims = struct.unpack(">HBB", file.read(4))
        if zero or type_code not in _TYPES:
            raise ValueError(f"{path.name} is not an idx file")
        shape, dtype = struct.unpack(f">{n_dims}I", file.read(4 * n_dims)), np.dtype(_TYPES[type_code])
        limits.check_bytes(math.prod(shape) * dtype.itemsize, path.name)
        array = np.empty(shape, dtype)
        if file.readinto(array.data) != array.nbytes or file.read(1):
            raise ValueError(f"{path.name} is not as long as its header says")
    return as_numbers(array)


def read_idx_pair(path: Path) -> Samples:
    """Images, with the labels from the file named like theirs: `x-images-idx3` and `x-labels-idx1`."""
    label_path = path.with_name(re.sub(r"idx\d", "idx1", path.name.replace("images", "labels")))
    with reading(path):
        x = read_idx(path)
        if label_path != path and label_path.exists():
            return Samples(x, Coded.of(read_idx(label_path))).described(paths=(label_path,), label=label_path.name)
    return Samples(x, notes=(f"{path.name} has no labels file beside it.",))
