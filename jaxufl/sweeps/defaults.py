"""What a sweep tries when it is not told. It follows from the data's shape alone."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from jaxufl.probes.libsvm import RBFSVC, LinearSVC
from jaxufl.tasks.trial import Sizes

GRID_METHODS = ("pca", "dae", "kmeans")
GRID_KS = (8, 16, 32, 64, 128, 256)
TWO_LAYERS = {"hidden": 128, "grid": 3, "threshold": 0.25, "whitening_floor": 0.01}

_LIBSVM_MOST_VALUES = 10_000_000
_SMALL_KS = (2, 4, 8, 16, 32, 64)
_LEAST_IMAGE_SIDE = 8
_WINDOWS_A_SIDE = 32
_CHEAP_PIXELS = 200_000
_MANY_LABELS = 10_000
_TWO_LAYERS_LEAST_SIDE = 25


@dataclasses.dataclass(frozen=True)
class Entry:
    """A method in the race.

    Attributes:
        stages: its K, in the groups that are run together.
        then: an entry with the same variants, with which those that are still in the race go on.
    """

    method: str
    stages: Sequence[Sequence[int]] = ((1,),)
    probe: str | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    patch: int | None = None
    tag: str = ""
    then: "Entry | None" = None


def default_entries(task_name: str, sizes: Sizes, may_choose_probe: bool) -> list[Entry]:
    """The methods of the race, the cheap and broad ones first."""
    return _PLANS[task_name](sizes, may_choose_probe)


def linear_probe(sizes: Sizes, width: int, if_small: Any = "svc") -> Any:
    """libsvm's, or `if_small`, while it is quick on features of this width; beyond that, the squared hinge."""
    is_small = sizes.n_labeled <= LinearSVC.most_rows and sizes.n_labeled * width <= _LIBSVM_MOST_VALUES
    return if_small if is_small and sizes.n_classes <= LinearSVC.most_classes else "linear_svm"


def _without_labels(sizes: Sizes, may_choose_probe: bool) -> list[Entry]:
    return [Entry(method, (_SMALL_KS, (128,))) for method in GRID_METHODS]


def _for_classes(sizes: Sizes, may_choose_probe: bool) -> list[Entry]:
    has_rbf = may_choose_probe and sizes.n_labeled <= RBFSVC.most_rows and sizes.n_classes <= RBFSVC.most_classes
    rbf: dict[str, Any] = {"probe": "rbf", "tag": "rbf"} if has_rbf else {}
    entries = [Entry("raw")]
    if len(sizes.row_shape) == 3 and min(sizes.row_shape[:2]) >= _LEAST_IMAGE_SIDE:
        entries += [_convolutional(sizes), Entry("pca", ((8, 16, 32, 64),), **rbf)]
    else:
        entries += [Entry("fda", ((sizes.n_classes,),)), Entry("pca", (_SMALL_KS,), **rbf)]
        entries += [Entry("dae", ((16, 64), (256,))), Entry("kmeans", ((16, 64), (256,), (1024,)))]
    return entries + [Entry("raw", **rbf)] * has_rbf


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
    return dataclasses.replace(entry, stages=entry.stages[:2], then=deeper)


_PLANS = {"classification": _for_classes, "no_labels": _without_labels}
