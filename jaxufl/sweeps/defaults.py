"""What a sweep tries when it is not told. It follows from the data's shape, and from how smooth its rows are."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

from jaxufl.compute.devices import profile
from jaxufl.data.encoding import signals
from jaxufl.engine.costs import probe_cost
from jaxufl.probes.base import Probe
from jaxufl.probes.kernel_ridge import KernelRidge
from jaxufl.probes.libsvm import RBFSVC, LinearSVC
from jaxufl.probes.regression import RBFSVR
from jaxufl.tasks import heats
from jaxufl.tasks.trial import Sizes

GRID_METHODS = ("pca", "dae", "kmeans")
GRID_KS = (8, 16, 32, 64, 128, 256)
TWO_LAYERS = {"hidden": 128, "grid": 3, "threshold": 0.25, "whitening_floor": 0.01}

_LIBSVM_MOST_VALUES = 10_000_000
_QUICK_SECONDS = 3.5
_HEAT_CLASSES, _RIDGE_WIDTH = 30, 256
_SMALL_KS = (2, 4, 8, 16, 32, 64)
_PLS_KS = (1, 2, 3, 4, 6, 8, 12, 16, 24)
_SIGNAL_ATOMS = 32
_LEAST_IMAGE_SIDE = 8
_WINDOWS_A_SIDE = 32
_CHEAP_PIXELS = 200_000
_MANY_LABELS = 10_000
_TWO_LAYERS_LEAST_SIDE = 25
_FEW_LABELS, _FEW_PHOTOGRAPHS = 200, 1000
_LEAST_COLOUR_PHOTOGRAPH, _LEAST_GREY_PHOTOGRAPH = 32, 48


@dataclasses.dataclass(frozen=True)
class Entry:
    """A method in the race.

    Attributes:
        stages: its K, in the groups that are run together.
        then: an entry with the same variants, with which those that are still in the race go on.
        prior: how far ahead of the others it usually is, in standard errors of validation. Each variant after the first
            loses one, so a setting lists its usual winner first.
        usual_k: the K from which on it has its whole `prior`.
        is_rotation: whether, with as many features as columns, it is the columns turned round.
    """

    method: str
    stages: Sequence[Sequence[int]] = ((1,),)
    probe: str | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    patch: int | None = None
    tag: str = ""
    then: "Entry | None" = None
    prior: float = 0.0
    usual_k: int = 1
    is_rotation: bool = False

    def prior_of(self, variant: int, k: int) -> float:
        return self.prior - variant - max(0.0, math.log2(self.usual_k / k)) / 2


def default_entries(task_name: str, sizes: Sizes, may_choose_probe: bool) -> list[Entry]:
    """The methods of the race, the cheap and broad ones first."""
    return _PLANS[task_name](sizes, may_choose_probe)


def linear_probe(sizes: Sizes, width: int, if_small: Any = "svc") -> Any:
    """libsvm's, or `if_small`, while it is quick on features of this width; beyond that, the squared hinge.

    A regression gets ridge.
    """
    if sizes.n_labeled and not sizes.n_classes:
        return "ridge"
    is_small = sizes.n_labeled <= LinearSVC.most_rows and sizes.n_labeled * width <= _LIBSVM_MOST_VALUES
    return if_small if is_small and sizes.n_classes <= LinearSVC.most_classes else "linear_svm"


def quick_linear_probe(sizes: Sizes, width: int) -> Any:
    """`linear_probe`, but not libsvm where overlapping classes would make it slow."""
    return linear_probe(sizes, width, "svc" if _is_quick(LinearSVC(), sizes, width) else "linear_svm")


def heat_probe(name: str, sizes: Sizes, width: int) -> str:
    """What stands in for this probe on a heat's few rows, where compiling or a basis would cost more than libsvm."""
    suits_libsvm = sizes.n_classes <= _HEAT_CLASSES
    if name == "linear_svm":
        return "svc" if suits_libsvm and width < _RIDGE_WIDTH else "ridge"
    return "rbf" if name == "nystroem" and suits_libsvm else name


def _is_quick(probe: Probe, sizes: Sizes, width: int) -> bool:
    return sizes.n_labeled <= heats.LEAST_LABELS or probe_cost(probe, sizes, width).seconds <= _QUICK_SECONDS


def _under_kernels(libsvm: Probe, sizes: Sizes, ks: Sequence[int]) -> tuple[Entry, Entry]:
    """`pca` and `raw` under an RBF kernel. Where libsvm is slow, it follows Nyström's kernel only if that does well."""
    may_run = sizes.n_labeled <= libsvm.most_rows and sizes.n_classes <= libsvm.most_classes

    def entry(method: str, width: int, **fields: Any) -> Entry:
        exact = Entry(method, **fields, **_under("rbf"))
        if may_run and _is_quick(libsvm, sizes, width):
            return exact
        return Entry(method, **fields, **_under("nystroem"), then=exact if may_run and method == "raw" else None)

    width = math.prod(sizes.row_shape)
    return entry("pca", min(width, max(ks)), stages=(ks,), is_rotation=True), entry("raw", width)


def _without_labels(sizes: Sizes, may_choose_probe: bool) -> list[Entry]:
    if sizes.is_table:  # As many features as columns are only the columns again.
        fewer = [k for k in (1, 2, 3, 4, 6, 8, 16, 32, 64) if k < max(2, sizes.row_shape[0])]
        return [Entry("pca", (fewer,), prior=1), *(Entry(name, (_SMALL_KS, (128,))) for name in ("dae", "kmeans"))]
    entries = [Entry("pca", ((8, 16, 32, 64),))]
    if not _are_images(sizes):
        windows = [Entry("omp", ((_SIGNAL_ATOMS,),), patch=_window(sizes), tag="signal", prior=3)]
        return [*entries, *windows * sizes.is_ordered, Entry("kmeans", ((16, 64),))]
    if _are_photographs(sizes):
        entries += [_dinov2(sizes), Entry("textures", ((256,),))]
    patches = _convolutional(sizes)
    usual = {**patches.settings, "mirror": _are_photographs(sizes)}
    return [*entries, Entry("omp", ((32,), (128,)), settings=usual, patch=patches.patch, tag="patches", prior=3)]


def _for_classes(sizes: Sizes, may_choose_probe: bool) -> list[Entry]:
    ks = (8, 16, 32, 64) if _are_images(sizes) else _SMALL_KS
    pca, *raw = _under_kernels(RBFSVC(), sizes, ks) if may_choose_probe else [Entry("pca", (ks,))]
    has_pool = may_choose_probe and sizes.n_unlabeled > sizes.n_labeled
    entries = [Entry("raw")]
    if _are_images(sizes):
        patches = _convolutional(sizes)
        entries += _for_photographs(sizes, may_choose_probe, has_pool) if _are_photographs(sizes) else []
        entries += [patches, pca]
        usual = {**patches.settings, "mirror": _are_photographs(sizes)}
        spreading = Entry("omp", ((32,),), settings=usual, patch=patches.patch, prior=3, **_under("propagation"))
    else:
        entries += _for_ordered_columns(sizes, may_choose_probe, has_pool)
        # FDA needs two rows of a class in every fold.
        entries += [Entry("fda", ((sizes.n_classes,),))] * (sizes.n_labeled > 2 * sizes.n_classes)
        entries += [pca, *raw, Entry("dae", ((16, 64), (256,))), Entry("kmeans", ((16, 64), (256,), (1024,)))]
        if may_choose_probe and sizes.n_labeled <= _FEW_LABELS:
            entries += [Entry("raw", prior=1, **_under("kernel_ridge"))]
        spreading = Entry("raw", prior=2, **_under("propagation"))
    return entries + raw * _are_images(sizes) + [spreading] * has_pool


def _for_quantities(sizes: Sizes, may_choose_probe: bool) -> list[Entry]:
    has_kernel = may_choose_probe and sizes.n_labeled <= KernelRidge.most_rows
    pca, raw = _under_kernels(RBFSVR(), sizes, _SMALL_KS)
    entries = [Entry("raw", prior=0.5)]
    if _are_images(sizes):
        entries += _for_photographs(sizes, may_choose_probe, has_pool=False) if _are_photographs(sizes) else []
        entries += [_convolutional(sizes)]
    else:
        entries += [*_for_ordered_columns(sizes, may_choose_probe, has_pool=False), Entry("pls", (_PLS_KS,))]
        entries += [Entry("dae", ((16, 64), (256,))), Entry("kmeans", ((16, 64), (256,), (1024,)))]
    entries += [
        pca
        if may_choose_probe and not has_kernel
        else Entry("pca", (_SMALL_KS,), **(_under("kernel_ridge") if has_kernel else {}))
    ]
    entries += [Entry("raw", prior=0.5, **_under("kernel_ridge"))] * has_kernel
    return entries + [raw] * may_choose_probe


def _for_ordered_columns(sizes: Sizes, may_choose_probe: bool, has_pool: bool) -> list[Entry]:
    if not sizes.is_ordered:
        return []
    has_kernel = may_choose_probe and sizes.n_labeled <= KernelRidge.most_rows
    windows: dict[str, Any] = {"stages": ((_SIGNAL_ATOMS,),), "patch": _window(sizes)}
    # Spectra are told apart by where their bands lie, which pooling forgets, and they are mostly given a quantity.
    prior = 2.0 if sizes.n_classes else 0.0
    probe = "ridge" if sizes.n_labeled < _MANY_LABELS else None
    entries = [Entry("omp", probe=probe, tag="signal", prior=prior, **windows)]
    for name in ["kernel_ridge"] * has_kernel + ["propagation"] * has_pool:
        entries += [Entry("omp", probe=name, tag=f"signal, {name}", prior=prior - 0.5, **windows)]
    if sizes.roughness < signals.SMOOTH:
        entries += [Entry("pls", (_PLS_KS,), "ridge")] * bool(sizes.n_classes)  # A regression has it anyway.
        corrections = {"derivative": [1, 2]}
        entries += [Entry("spectra", probe="ridge", settings=corrections, prior=0.5)]
        entries += [Entry("spectra", settings=corrections, prior=0.5, **_under("kernel_ridge"))] * has_kernel
    return entries


def _window(sizes: Sizes) -> int:
    return min(15, sizes.row_shape[0])


def _are_images(sizes: Sizes) -> bool:
    return len(sizes.row_shape) == 3 and min(sizes.row_shape[:2]) >= _LEAST_IMAGE_SIDE


def _under(probe: str) -> dict[str, Any]:
    """The fields of an entry whose name says which probe it has."""
    return {"probe": probe, "tag": probe}


def _are_photographs(sizes: Sizes) -> bool:
    side, n_channels = min(sizes.row_shape[:2]), sizes.row_shape[2]
    if n_channels == 1:
        return sizes.is_from_files and side >= _LEAST_GREY_PHOTOGRAPH
    return n_channels == 3 and side >= _LEAST_COLOUR_PHOTOGRAPH


def _for_photographs(sizes: Sizes, may_choose_probe: bool, has_pool: bool) -> list[Entry]:
    has_kernel = may_choose_probe and sizes.n_labeled <= KernelRidge.most_rows
    probe = "kernel_ridge" if has_kernel else None
    entries = [_dinov2(sizes, probe=probe, usual_k=256)]
    entries += [_dinov2(sizes, (256,), **_under("propagation"))] * has_pool
    return entries + [Entry("textures", ((256,), (1024,)), probe, prior=3, usual_k=1024)] * has_kernel


def _dinov2(sizes: Sizes, ks: Sequence[int] = (16, 64, 256), tag: str = "", **fields: Any) -> Entry:
    """A few files are worth seeing larger, if products are rounded. It gains a point, for 1.8 times the work."""
    if profile().rounds and sizes.is_from_files and sizes.n_learn + sizes.n_test <= _FEW_PHOTOGRAPHS:
        fields["settings"], tag = {"image_size": 280}, ", ".join(filter(None, ["image_size=280", tag]))
    return Entry("dinov2", (ks,), tag=tag, prior=5, **fields)


def _convolutional(sizes: Sizes) -> Entry:
    side, is_colour, is_photograph = min(sizes.row_shape[:2]), sizes.row_shape[2] >= 3, _are_photographs(sizes)
    patch = min(max(3, side // 4), 6 if is_colour else 7) if side <= 2 * _WINDOWS_A_SIDE else side // 10
    settings = {"mirror": [is_photograph, not is_photograph], "stride": max(1, round(side / _WINDOWS_A_SIDE))}
    first = (8, 16, 32) if sizes.n_learn * side**2 <= _CHEAP_PIXELS else (32,)
    is_few = sizes.n_labeled < _MANY_LABELS
    # Each atom gives 32 features. In simpler images than photographs, many more features than labels gain nothing.
    most = min(side**2, math.inf if is_photograph else max(128, sizes.n_labeled // 10))
    later = [(int(k),) for k in sorted({min(k, most) for k in (128, 512, 2048)})]
    # With few labels the features outnumber them, and ridge is then both faster and better than a hinge.
    entry = Entry("omp", [first, *later], "ridge" if is_few else None, settings, patch, prior=2, usual_k=32)
    if is_few or not is_colour or side < _TWO_LAYERS_LEAST_SIDE:
        return entry
    ks = (512,), (1024,), (2048,)
    deeper = Entry("omp", ks, None, settings | TWO_LAYERS, 2 * patch // 3, "two layers", prior=entry.prior)
    return dataclasses.replace(entry, stages=entry.stages[:2], then=deeper)


_PLANS = {"classification": _for_classes, "regression": _for_quantities, "no_labels": _without_labels}
