"""Named data sets, users' files and splits, as NumPy arrays."""

from jaxufl.data.dataset import Dataset
from jaxufl.data.loading import from_arrays, load
from jaxufl.data.named import NAMES
from jaxufl.data.options import ReadOptions
from jaxufl.data.recipe import Batch, Recipe
from jaxufl.data.splits import Split, make_split
from jaxufl.data.writing import atomic_path, write_csv

__all__ = [
    "NAMES",
    "Batch",
    "Dataset",
    "ReadOptions",
    "Recipe",
    "Split",
    "atomic_path",
    "from_arrays",
    "load",
    "make_split",
    "write_csv",
]
