"""What a sweep tries when it is not told. It follows from the data's shape alone."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from jaxufl.estimators.svm_settings import LIBSVM_MOST_CLASSES, Kind
from jaxufl.sweeps.trial import Sizes

GRID_METHODS = ("pca", "dae", "kmeans")
GRID_KS = (8, 16, 32, 64, 128, 256)
TWO_LAYERS = {"hidden": 128, "grid": 3, "threshold": 0.25, "whitening_floor": 0.01}

_RBF_MOST_ROWS = 20_000
_LEAST_IMAGE_SIDE = 8
_WINDOWS_A_SIDE = 32
_CHEAP_PIXELS = 200_000
_MANY_LABELS = 10_000
_TWO_LAYERS_LEAST_SIDE = 25


@dataclasses.dataclass(frozen=True)
class Entry:
    """A method in the race.

    Attributes:
        rungs: its K, in the groups that are run together.
        then: an entry with the same variants, to which those that are still in the race climb on.
    """

    method: str
    rungs: Sequence[Sequence[int]] = ((1,),)
    classifier: Kind | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    patch: int | None = None
    tag: str = ""
    then: "Entry | None" = None

    def label(self, variant: str) -> str:
        return f"{variant}[{self.tag}]" if self.tag else variant


def default_entries(sizes: Sizes, may_choose_classifier: bool) -> list[Entry]:
    """Cheap and broad first."""
    small = ((2, 4, 8, 16, 32, 64),)
    if not sizes.n_labeled:
        return [Entry(method, (*small, (128,))) for method in GRID_METHODS]
    entries = [Entry("raw")]
    if len(sizes.row_shape) == 3 and min(sizes.row_shape[:2]) >= _LEAST_IMAGE_SIDE:
        entries += [_convolutional(sizes), Entry("pca", ((8, 16, 32, 64),))]
    else:
        entries += [Entry("fda", ((sizes.n_classes,),)), Entry("pca", small), Entry("dae", ((16, 64), (256,)))]
        entries += [Entry("kmeans", ((16, 64), (256,), (1024,)))]
    if may_choose_classifier and sizes.n_labeled <= _RBF_MOST_ROWS and sizes.n_classes <= LIBSVM_MOST_CLASSES:
        entries.append(Entry("raw", classifier="rbf", tag="rbf"))
        entries = [
            dataclasses.replace(entry, classifier="rbf", tag="rbf") if entry.method == "pca" else entry
            for entry in entries
        ]
    return entries


def _convolutional(sizes: Sizes) -> Entry:
    side, is_colour = min(sizes.row_shape[:2]), sizes.row_shape[2] >= 3
    patch = min(max(3, side // 4), 6 if is_colour else 7) if side <= 2 * _WINDOWS_A_SIDE else side // 10
    settings = {"mirror": [False, True], "stride": max(1, round(side / _WINDOWS_A_SIDE))}
    first = (8, 16, 32) if sizes.n_learn * side**2 <= _CHEAP_PIXELS else (32,)
    is_few = sizes.n_labeled < _MANY_LABELS
    # Each atom gives 32 features, and many more features than labels cost time and gain nothing.
    most = min(side**2, max(128, sizes.n_labeled // 10))
    later = [(k,) for k in sorted({min(k, most) for k in (128, 512, 2048)})]
    # With few labels the features outnumber them, and ridge is then both faster and better than a hinge.
    entry = Entry("omp", [first, *later], "ridge" if is_few else None, settings, patch)
    if is_few or not is_colour or side < _TWO_LAYERS_LEAST_SIDE:
        return entry
    deeper = Entry("omp", ((512,), (1024,), (2048,)), None, settings | TWO_LAYERS, 2 * patch // 3, "two layers")
    return dataclasses.replace(entry, rungs=entry.rungs[:2], then=deeper)
