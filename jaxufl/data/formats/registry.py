"""The formats that are read. A new one is a reader and a row of `FORMATS`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from jaxufl.data.errors import reading
from jaxufl.data.formats import arrays, delimited, idx, series, typed_tables, workbooks
from jaxufl.data.formats.files import File, plain_name
from jaxufl.data.request import Request
from jaxufl.data.samples import Samples, Variables
from jaxufl.data.table import Table


@dataclass(frozen=True)
class Format:
    """A kind of file.

    Attributes:
        kind: What the description calls it.
        names: A pattern for the end of its files' names, without any suffix of a compression.
        read: The reader.
        options: The `ReadOptions` about a file's layout that the reader obeys.
    """

    kind: str
    names: str
    read: Callable[[File, Request], Table | Variables | Samples]
    options: tuple[str, ...] = ()


TEXT = Format("a text table", r"\.(csv|tsv|tab|data)", delimited.read, ("skip_rows", "transpose"))
LIBSVM = Format("a LIBSVM file", r"\.(libsvm|svm|svmlight)", arrays.read_libsvm)
PARQUET = Format("a Parquet table", r"\.(parquet|pq)", typed_tables.read_parquet)
FORMATS = (
    TEXT,
    LIBSVM,
    PARQUET,
    Format("a workbook", r"\.xls[xm]", workbooks.read, ("skip_rows", "transpose", "sheet")),
    Format("an ARFF table", r"\.arff", typed_tables.read_arff),
    Format("a file of series", r"\.ts", series.read),
    Format("a NumPy file", r"\.npy", arrays.read_npy, ("transpose",)),
    Format("a NumPy file", r"\.npz", arrays.read_npz, ("transpose",)),
    Format("a MATLAB file", r"\.mat", arrays.read_matlab, ("transpose",)),
    Format("an idx file", r"(idx\d-\w+|\.idx\d?|-ubyte)", idx.read_idx_pair),
)
_UNSUPPORTED = re.compile(r"\.(xls|xlsb|ods|numbers|json|jsonl|pkl|pickle|h5|tar|tgz|7z|rar|zip|zst)$")


def by_name(name: str) -> Format | None:
    return next((each for each in FORMATS if re.search(f"{each.names}$", plain_name(name))), None)


def format_of(file: File, request: Request) -> Format:
    """A file with an unknown suffix is text: LIBSVM, whose files often have none, or else a table."""
    if unsupported := _UNSUPPORTED.search(plain_name(file.name)):
        raise ValueError(f"{file.name}: {unsupported[0]} files are not read. Unpack it, or save it as .csv or .xlsx.")
    if (found := by_name(file.name)) not in (None, TEXT):
        return found or TEXT
    with reading(file):
        return LIBSVM if arrays.is_libsvm(file, request) else TEXT
