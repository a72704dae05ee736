"""A reader for each kind of file, chosen by the file's name and imported on first use."""

import re
from pathlib import Path

from jaxufl.data.request import Request
from jaxufl.data.samples import Samples

IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_ARRAY_SUFFIXES = (".npy", ".npz", ".mat")
_IDX_NAME = re.compile(r"(idx\d-\w+|\.idx\d?|-ubyte)(\.gz)?$")
_UNSUPPORTED = (
    ".xls",
    ".ods",
    ".numbers",
    ".json",
    ".jsonl",
    ".pkl",
    ".pickle",
    ".h5",
    ".tar",
    ".tgz",
    ".gz",
)


def read(path: Path, request: Request) -> Samples:
    """Read a file or folder. A file with an unknown suffix is taken for delimited text."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".zip", *IMAGE_SUFFIXES):
        from jaxufl.data.formats.folders import read_images

        return read_images(path, request)
    if suffix in _ARRAY_SUFFIXES:
        from jaxufl.data.formats.arrays import read_arrays

        return read_arrays(path, request)
    if _IDX_NAME.search(path.name.lower()):
        from jaxufl.data.formats.idx import read_idx_pair

        return read_idx_pair(path)
    if suffix in _UNSUPPORTED:
        raise ValueError(f"{path.name}: {suffix} files are not read. Unpack it, or save it as .csv, .xlsx or .npz.")

    from jaxufl.data.formats.table_files import read_table_file

    return read_table_file(path, request)
