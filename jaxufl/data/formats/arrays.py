"""NumPy and MATLAB files, as arrays by name."""

import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from jaxufl.compute import memory
from jaxufl.compute.blocks import blocks
from jaxufl.data import limits
from jaxufl.data.errors import import_extra, reading
from jaxufl.data.formats.variables import to_samples
from jaxufl.data.numbers import as_numbers
from jaxufl.data.request import Request
from jaxufl.data.samples import Samples


def read_arrays(path: Path, request: Request) -> Samples:
    is_matlab = path.suffix.lower() == ".mat"
    with reading(path):
        content = _read_matlab(path) if is_matlab else _read_numpy(path)
    if isinstance(content, np.ndarray):
        return Samples(as_numbers(content))
    return to_samples(content, request, is_matlab=is_matlab)


def _read_numpy(path: Path) -> np.ndarray | dict[str, np.ndarray]:
    if path.suffix.lower() == ".npy":
        if not memory.fits(path.stat().st_size):
            return np.lib.format.open_memmap(path, "r")
        with path.open("rb") as file:
            return _read_npy(file)
    with zipfile.ZipFile(path) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()), "It")
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return {name.removesuffix(".npy"): _read_npy(archive.open(name)) for name in names}


def _read_npy(file: IO[bytes]) -> np.ndarray:
    """`np.load`, into an array under the memory limit."""
    if np.lib.format.read_magic(file) == (1, 0):
        shape, is_column_major, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.kind in "biuf" and shape:
            x = memory.empty(shape[::-1] if is_column_major else shape, dtype)
            flat = x.reshape(-1)
            for part in blocks(flat.shape):
                flat[part] = np.frombuffer(file.read(flat[part].nbytes), dtype, len(flat[part]))
            return x.T if is_column_major else x
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _read_matlab(path: Path) -> dict[str, np.ndarray]:
    from scipy.io import loadmat, matlab

    if matlab.matfile_version(path)[0] == 2:
        return _read_matlab_hdf5(path)
    return {
        name: _from_matlab(value) for name, value in loadmat(path, spmatrix=False).items() if not name.startswith("__")
    }


def _from_matlab(value: Any) -> np.ndarray:
    if hasattr(value, "toarray"):
        limits.check_bytes(value.shape[0] * value.shape[1] * value.dtype.itemsize, "A sparse matrix")
        return value.toarray()
    if value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):  # A cell array of labels.
        return np.array([cell.item() if cell.size else None for cell in value.flat], dtype=object)
    return value


def _read_matlab_hdf5(path: Path) -> dict[str, np.ndarray]:
    """Version 7.3 is HDF5, with the axes reversed and text as 16-bit codes."""
    h5py = import_extra("h5py")

    def text(codes: np.ndarray) -> str:
        return "".join(map(chr, codes.ravel())).strip("\0")

    def convert(item: Any) -> np.ndarray:
        values = item[()].T
        if values.dtype == object:
            cells = [convert(item.file[reference]) for reference in values.flat]
            return np.array([cell.item() if cell.size == 1 else None for cell in cells], dtype=object)
        return np.array([text(row) for row in values]) if item.attrs.get("MATLAB_class") == b"char" else values

    with h5py.File(path, "r") as file:
        items = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
        limits.check_bytes(sum(item.nbytes for item in items.values()), "It")
        return {name: convert(item) for name, item in items.items()}
