"""What a sweep tries when it is not told. It follows from the data's shape alone."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from jaxufl.estimators.svm_training import Kind
from jaxufl.sweeps.trial import Sizes

GRID_METHODS = ("pca", "dae", "kmeans")
GRID_KS = (8, 16, 32, 64, 128, 256)

_RBF_MOST_ROWS = 20_000
_RBF_MOST_CLASSES = 100
_LEAST_IMAGE_SIDE = 8
_WINDOWS_A_SIDE = 32
_CHEAP_PIXELS = 200_000


@dataclasses.dataclass(frozen=True)
class Entry:
    """A method in the race. `rungs` are its K, in the groups that are run together."""

    method: str
    rungs: Sequence[Sequence[int]] = ((1,),)
    classifier: Kind | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    patch: int | None = None
    tag: str = ""

    def label(self, variant: str) -> str:
        return f"{variant}[{self.tag}]" if self.tag else variant


def default_entries(sizes: Sizes, classifier: Kind | None) -> list[Entry]:
    """Cheap and broad first. A `classifier` that the user named serves every method."""
    small = ((2, 4, 8, 16, 32, 64),)
    if not sizes.n_labeled:
        return [Entry(method, (*small, (128,))) for method in GRID_METHODS]
    entries = [Entry("raw")]
    if len(sizes.row_shape) == 3 and min(sizes.row_shape[:2]) >= _LEAST_IMAGE_SIDE:
        entries += [_convolutional(sizes), Entry("pca", ((8, 16, 32, 64),))]
    else:
        entries += [
            Entry("fda", ((sizes.n_classes,),)),
            Entry("pca", small),
            Entry("dae", ((16, 64), (256,))),
        ]
        entries += [Entry("kmeans", ((16, 64), (256,), (1024,)))]
    if classifier is not None:
        return [dataclasses.replace(entry, classifier=classifier) for entry in entries]
    if sizes.n_labeled <= _RBF_MOST_ROWS and sizes.n_classes <= _RBF_MOST_CLASSES:
        entries.append(Entry("raw", classifier="rbf", tag="rbf"))
        entries = [
            dataclasses.replace(entry, classifier="rbf", tag="rbf") if entry.method == "pca" else entry
            for entry in entries
        ]
    return entries


def _convolutional(sizes: Sizes) -> Entry:
    side = min(sizes.row_shape[:2])
    patch = min(max(3, side // 5), 6) if side <= 2 * _WINDOWS_A_SIDE else side // 10
    settings = {"mirror": [False, True], "stride": max(1, round(side / _WINDOWS_A_SIDE))}
    # Each atom gives 32 features, and many more features than labels cost time and gain nothing.
    most = min(side**2, max(128, sizes.n_labeled // 32))
    first = (8, 16, 32) if sizes.n_learn * side**2 <= _CHEAP_PIXELS else (32,)
    rungs = [first, *((k,) for k in sorted({min(k, most) for k in (256, 1024)}))]
    return Entry("omp", rungs, settings=settings, patch=patch)
