"""What the folders above an image say: its class, and whether it is for training or for testing."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jaxufl.data.coded import Coded
from jaxufl.data.request import Request
from jaxufl.data.text import fold, listing

Folders = tuple[str, ...]

_PARTS = {
    "train": "train|training",
    "test": "test|testing",
    "validation": "val|valid|validation|dev|eval|evaluation",
    "unlabelled": "pred|predict|predictions?|unlabell?ed",
}


@dataclass(frozen=True)
class Places:
    """Each image's class and part, where the folders give them, and notes."""

    classes: Coded | None
    is_test: np.ndarray | None = None
    notes: tuple[str, ...] = ()


def part_of(name: str) -> str | None:
    """The part of a split that a name such as `seg_train`, `TestImages` or `test1` stands for."""
    words = fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    patterns = {part: rf"(^|[^a-z])({names})(set|data|images|imgs)?($|[^a-z])" for part, names in _PARTS.items()}
    return next((part for part, pattern in patterns.items() if re.search(pattern, words)), None)


def natural_order(name: str) -> list[str | int]:
    """Sorts 2.png before 10.png."""
    return [int(piece) if position % 2 else piece for position, piece in enumerate(re.split(r"(\d+)", name))]


def find_places(names: Sequence[str], request: Request) -> Places:
    """The classes are the first folders below those that wrap the whole tree, or one part of its split."""
    paths = [tuple(name.lstrip("/").split("/")[:-1]) for name in names]
    depth = _shared_depth(paths)
    if all(len(path) == depth for path in paths):
        # A lone folder may be one class of the test images, but cannot be the classes to learn.
        return Places(Coded.of([paths[0][-1]] * len(paths)) if depth and not request.is_training else None)
    below = [path[depth:] for path in paths]
    if not _is_split(below):
        swapped = [(*path[1:2], *path[:1]) for path in below if len(path) > 1]
        if len(swapped) < len(below) or not all(part_of(path[0]) for path in set(swapped)) or not _is_split(swapped):
            return Places(Coded.of([path[0] if path else None for path in below]))
        below = swapped  # Each class has its own folders for training and testing.
    return _split(below, request)


def _shared_depth(paths: Sequence[Folders]) -> int:
    return len(os.path.commonprefix(list(set(paths))))  # noqa: RUF071 - these are tuples of names, not strings.


def _by_top(paths: Sequence[Folders]) -> dict[str, list[Folders]]:
    tops = defaultdict(list)
    for path in dict.fromkeys(filter(None, paths)):
        tops[path[0]].append(path[1:])
    return tops


def _is_split(paths: Sequence[Folders]) -> bool:
    """Whether the top folders are parts. Classes such as `train` beside `car`, or `test_tube`, are not."""
    tops = _by_top(paths)
    parts = {top: part_of(top) for top in tops}
    nested = [top for top in tops if len(set(tops[top])) > 1]
    if len(set(parts.values()) - {None}) < 2:
        return len(nested) == 1 and parts[nested[0]] == "train" and len(tops) == 2 and _is_plain_part(nested[0])
    others = [top for top in tops if not parts[top]]
    if "train" in parts.values() and (not others or (nested and not set(others) & set(nested))):
        return True
    if not nested and sum(map(_is_plain_part, tops)) < 2:
        return False
    raise ValueError(
        f"The folders {listing(tops, 8)} are not classes, and not plainly a split either. "
        "Pass one as --data and another as --test."
    )


def _is_plain_part(name: str) -> bool:
    return bool(re.fullmatch("|".join(_PARTS.values()), fold(name)))


def _split(paths: Sequence[Folders], request: Request) -> Places:
    """Validation images are the test images if there are no others, and otherwise join the training images."""
    tops = _by_top(paths)
    parts = {top: part_of(top) for top in tops}
    training = [inner for top in tops if parts[top] == "train" for inner in tops[top]]
    known = {_class_of(inner, _shared_depth(training)) for inner in training} - {None}
    classes: dict[Folders, str | None] = {(): None}
    for top, inners in tops.items():
        depth = _shared_depth(inners)
        for inner in inners:
            name = next((folder for folder in inner[max(0, depth - 1) :] if folder in known), _class_of(inner, depth))
            classes[(top, *inner)] = name if parts[top] not in (None, "unlabelled") else None
    labelled = {path[0] for path, name in classes.items() if name} if known else set(tops)
    tested = [top for top in labelled if parts[top] == "test"] or [
        top for top in labelled if parts[top] == "validation"
    ]
    uses: Mapping[str, list[str]] = {
        "training": [top for top in tops if top in labelled and top not in tested],
        "testing": sorted(tested),
        "unlabelled": [top for top in tops if top not in labelled],
    }
    note = f"The folders give the split: {'; '.join(f'{listing(of)} {use}' for use, of in uses.items() if of)}."
    labels = Coded.of([classes[path] for path in paths]) if known else None
    if request.keeps_rows:
        return Places(labels)
    return Places(labels, np.array([bool(path) and path[0] in tested for path in paths]) if tested else None, (note,))


def _class_of(inner: Folders, depth: int) -> str | None:
    return inner[depth] if len(inner) > depth else None
