"""NumPy, MATLAB and LIBSVM files, as arrays."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from jaxufl.compute import memory
from jaxufl.compute.blocks import blocks
from jaxufl.data import limits
from jaxufl.data.coded import Coded
from jaxufl.data.errors import import_extra
from jaxufl.data.formats.files import File, check_archive, open_bytes, open_text
from jaxufl.data.layout import Column, Layout
from jaxufl.data.numbers import dense
from jaxufl.data.request import Request
from jaxufl.data.samples import Samples, Variables

_LIBSVM_LINE = re.compile(r"\s*[-+]?[\d.,]+(\s+(qid|\d+):[-+\d.eE]+)*\s*")
_SPARSE_PARTS = {"format.npy", "shape.npy", "data.npy"}


def read_npy(file: File, request: Request) -> Variables:
    if isinstance(file, Path) and file.suffix.lower() == ".npy" and not memory.fits(file.stat().st_size):
        return Variables({"X": np.lib.format.open_memmap(file, "r")}, is_named=False)
    with open_bytes(file) as stream:
        return Variables({"X": _read_array(stream)}, is_named=False)


def read_npz(file: File, request: Request) -> Variables:
    with open_bytes(file) as stream, zipfile.ZipFile(stream) as archive:
        check_archive(archive)
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        if set(names) >= _SPARSE_PARTS:
            from scipy import sparse

            stream.seek(0)
            return Variables({"X": sparse.load_npz(stream)}, is_named=False)
        return Variables({name.removesuffix(".npy"): _read_array(archive.open(name)) for name in names})


def read_matlab(file: File, request: Request) -> Variables:
    """The variables, with a struct's fields under names such as `data.X`."""
    from scipy.io import loadmat, matlab

    with open_bytes(file) as stream:
        if matlab.matfile_version(stream)[0] == 2:
            with import_extra("h5py").File(stream, "r") as content:
                return Variables(_from_hdf5(content), is_matlab=True)
        items = [item for item in loadmat(stream, spmatrix=False).items() if not item[0].startswith("__")]
    return Variables(dict(pair for item in items for pair in _from_matlab(*item)), is_matlab=True)


def is_libsvm(file: File, request: Request) -> bool:
    with open_text(file, request.options.encoding) as text:
        lines = [kept for line in islice(text, 20) if (kept := line.partition("#")[0].strip())]
    return any(line.count(":") > 1 for line in lines) and all(map(_LIBSVM_LINE.fullmatch, lines))


def read_libsvm(file: File, request: Request) -> Samples:
    """The features are named by their indices, so that a later file lines up even if it never sets some."""
    from sklearn.datasets import load_svmlight_file

    if request.is_training and (request.options.ignore_columns or request.options.categorical):
        raise ValueError("--ignore_columns and --categorical do not apply to a LIBSVM file")
    with open_bytes(file) as stream:
        x, y, queries = load_svmlight_file(stream, zero_based=True, query_id=True)
    layout = request.layout
    first = int(0 not in x.indices and not (layout and layout.header[0] == "0"))
    end = first + (request.n_values or x.shape[1] - first)
    notes = (f"Features beyond index {end - 1} were not in the training data, and are ignored.",) * (x.shape[1] > end)
    if end > limits.MAX_LIBSVM_INDEX:
        raise ValueError(f"it has the index {end - 1:,}, and the limit is {limits.MAX_LIBSVM_INDEX:,}")
    x.resize(x.shape[0], end)
    x = dense(x[:, first:])
    if request.is_training:
        names = tuple(map(str, range(first, end)))
        layout = Layout(names, True, tuple(map(Column, names)))
    labels = Coded.of(y.astype(np.int64) if np.all(y % 1 == 0) else y)
    groups = Coded.of(queries) if len(queries) == len(y) and request.options.group is None else None
    samples = Samples(x, labels, groups, layout=layout, notes=notes)
    return samples.described(label="the first number of each line", group=groups and "qid")


def _read_array(file: IO[bytes]) -> np.ndarray:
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


def _from_matlab(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            if hasattr(content := value[field].item(), "dtype"):
                yield from _from_matlab(f"{name}.{field}", content)
    elif value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
        yield name, _cell_array(list(value.flat))
    else:
        yield name, value


def _from_hdf5(content: Any) -> dict[str, Any]:
    """Version 7.3 is HDF5, with the axes reversed, text as 16-bit codes, and groups for structs and sparse matrices."""
    from scipy import sparse

    def leaves(group: Any) -> Iterator[Any]:
        for item in (item for name, item in group.items() if not name.startswith("#")):
            yield from [item] if hasattr(item, "dtype") or "MATLAB_sparse" in item.attrs else leaves(item)

    def convert(item: Any) -> Any:
        if "MATLAB_sparse" in item.attrs:
            starts = item["jc"][()].ravel()
            values, rows = (item[name][()].ravel() if name in item else np.zeros(0, int) for name in ("data", "ir"))
            matrix = sparse.csc_array((values, rows, starts), (int(item.attrs["MATLAB_sparse"]), len(starts) - 1))
            matrix.check_format()
            return matrix
        if not hasattr(item, "dtype") or "MATLAB_object_decode" in item.attrs:  # Its numbers are not its content.
            return np.array(["a MATLAB object"], object)
        values = item[()].T
        if values.dtype == object:
            return _cell_array([convert(content[reference]) for reference in values.flat])
        if item.attrs.get("MATLAB_class") == b"char":
            return np.array(["".join(map(chr, row.ravel())).strip("\0") for row in values])
        return values

    items = {item.name[1:].replace("/", "."): item for item in leaves(content)}
    parts = [part for item in items.values() for part in ([item] if hasattr(item, "dtype") else item.values())]
    limits.check_bytes(sum(part.nbytes for part in parts), "It")
    return {name: convert(item) for name, item in items.items()}


def _cell_array(cells: list[Any]) -> np.ndarray:
    """A cell array of labels."""
    return np.array(
        [cell.item() if isinstance(cell, np.ndarray) and cell.size == 1 else None for cell in cells], dtype=object
    )
