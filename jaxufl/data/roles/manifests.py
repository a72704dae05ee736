"""Tables that list images, with their labels and groups."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from jaxufl.data.coded import Coded
from jaxufl.data.encoding.labels import as_classes
from jaxufl.data.formats import IMAGE_SUFFIXES
from jaxufl.data.formats.files import is_clutter
from jaxufl.data.layout import is_made_up
from jaxufl.data.options import LABEL_NAMES, NO_LABEL, ReadOptions
from jaxufl.data.request import Request
from jaxufl.data.roles import groups
from jaxufl.data.roles.columns import free_columns
from jaxufl.data.roles.label import by_name, find_label
from jaxufl.data.samples import Origin
from jaxufl.data.table import Table
from jaxufl.data.text import expanded, find_name, flag, fold, listing, spelling

# The images below a folder, by their names without a suffix.
Index = Mapping[str, Sequence[PurePosixPath]]

_MANIFEST_COLUMNS = 3
_SCREENED_ROWS, _SCREENED_COLUMNS = 20, 20
_MANY_MEASUREMENTS = 10
# A table may lie in the home folder, which is too large to search to the end.
_DEEPEST, _MOST_FOLDERS_WITHOUT_IMAGES = 4, 300


@dataclass(frozen=True)
class Manifest:
    """The image that each row names, and what the other columns say of it."""

    names: Sequence[str]
    files: Sequence[Path]
    labels: Coded | None
    groups: Coded | None
    origin: Origin


def find_manifest(table: Table, path: Path, request: Request) -> Manifest | None:
    """The table at `path` as a list of images, if a column holds their paths, names or ids."""
    options = request.options
    if request.layout or not len(table.rows) or (request.shape and len(request.shape) == 1):
        return None
    taken = (*options.ignore_columns, *options.keep_columns, options.label, *LABEL_NAMES)
    index = None
    for name in _naming_columns(table, taken):
        head = _cells(table, name, _SCREENED_ROWS)
        has_suffix = any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in head[:1])
        if has_suffix and (path.parent / expanded(head[0])).is_file():
            return _manifest(table, name, path, None, request)
        if not has_suffix and options.image_shape:
            continue
        index = _index(path.parent) if index is None else index
        share = np.mean([bool(_matches(cell, index)) for cell in head])
        is_counted = all(map(str.isdigit, head))
        if share >= (0.9 if is_counted else 0.5) or (has_suffix and len(table.names) <= _MANIFEST_COLUMNS):
            if is_counted and request.is_training:
                _refuse_measurements(table, name, options)
            return _manifest(table, name, path, index, request)
    return None


def _naming_columns(table: Table, taken: Sequence[str | None]) -> list[str]:
    """The columns that could name files, with those that end in an image's suffix first."""
    found = []
    for name in table.names:
        if groups.has_id_name(name) or re.search("image|file|photo|picture", name, re.I) or table.is_text(name):
            counts = table.counts(name, _SCREENED_ROWS)
            is_index = table.has_names and is_made_up(name) and not table.is_text(name)
            if len(counts) > counts.sum() / 2 and not is_index and not find_name(name, filter(None, taken)):
                found.append(name)
        if len(found) == _SCREENED_COLUMNS:
            break
    return sorted(found, key=lambda name: not fold(table.columns[name][0]).endswith(IMAGE_SUFFIXES))


def _cells(table: Table, name: str, n_rows: int | None = None) -> list[str]:
    cells = table.columns[name][:n_rows]
    return [(cell.strip() if isinstance(cell, str) else spelling(cell)).replace("\\", "/") for cell in cells]


def _index(root: Path) -> Index:
    index, waiting, n_without = defaultdict(list), deque([PurePosixPath()]), 0
    while waiting and n_without < _MOST_FOLDERS_WITHOUT_IMAGES:
        folder, has_images = waiting.popleft(), False
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.name.lower().endswith(IMAGE_SUFFIXES):
                    index[_stem(entry.name)].append(folder / entry.name)
                    has_images = True
                elif len(folder.parts) < _DEEPEST and entry.is_dir() and not is_clutter(entry.name):
                    waiting.append(folder / entry.name)
        n_without += not has_images
    return index


def _stem(name: str) -> str:
    return fold(name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name)


def _matches(cell: str, index: Index) -> list[PurePosixPath]:
    """The images whose paths end as the cell does, with or without their suffix."""
    *folders, name = [part for part in cell.split("/") if part not in ("", ".")] or [""]
    found = [
        path
        for path in index.get(_stem(name), ())
        if not folders or path.parent.parts[-len(folders) :] == tuple(folders)
    ]
    return [path for path in found if path.name == name] or found


def _resolve(cells: Sequence[str], table_path: Path, index: Index) -> list[PurePosixPath | None]:
    """One image for each cell. Where several have its name, the folder that best fits the table decides."""
    matches = [_matches(cell, index) for cell in cells]
    if not (doubtful := next((paths for paths in matches if len(paths) > 1), None)):
        return [paths[0] if paths else None for paths in matches]
    words = set(re.findall("[a-z]+", table_path.stem.lower()))
    choices: dict[tuple[PurePosixPath | None, ...], tuple[bool, int, bool]] = {}
    for folder in {parent for path in doubtful for parent in path.parents}:
        inside = ([path for path in paths if path.is_relative_to(folder)] for paths in matches)
        choice = tuple(paths[0] if len(paths) == 1 else None for paths in inside)
        named = set(re.findall("[a-z]+", folder.as_posix().lower()))
        rank = (bool(named & words), sum(map(bool, choice)), bool(named & {"images", "image", "img", "imgs"}))
        choices[choice] = max(rank, choices.get(choice, rank))
    best, *others = sorted(choices, key=choices.__getitem__, reverse=True)
    if not any(best) or (others and choices[others[0]] == choices[best]):
        raise ValueError(f"{table_path.name} could mean any of {listing(doubtful)}. Write the folder in its cells.")
    return list(best)


def _refuse_measurements(table: Table, name: str, options: ReadOptions) -> None:
    if options.image_size is None and sum(not table.is_text(other) for other in table.names) > _MANY_MEASUREMENTS:
        raise ValueError(
            f"The table has many columns of numbers, and its column '{name}' also names images below it. "
            f"To learn from the images, pass --image_size=64; from the numbers, {flag('ignore_columns', [name])}."
        )


def _manifest(table: Table, column: str, path: Path, index: Index | None, request: Request) -> Manifest:
    cells = _cells(table, column)
    found = [expanded(cell) for cell in cells] if index is None else _resolve(cells, path, index)
    files = [path.parent / (file or "") for file in found]
    if absent := [cell for cell, file in zip(cells, files, strict=True) if not file.is_file()]:
        raise FileNotFoundError(f"These images are listed but are not below {path.parent}: {listing(absent)}.")

    rest = table.without([column])
    options = replace(request.options, group=request.options.group or find_name("group", rest.names))
    if not table.has_names and len(rest.names) == 2:
        options = replace(options, label=options.label or rest.names[0], group=options.group or rest.names[1])
    if not request.is_training:  # Later manifests need not have the columns that the training one had.
        label = NO_LABEL if options.label == NO_LABEL else find_name(options.label, rest.names)
        options = replace(options, label=label, group=find_name(options.group, rest.names), ignore_columns=())
    group, names = free_columns(rest, options)
    labels, used, origin = _labels(rest, names, options, request.is_training)
    unused = [name for name in names if name not in used]
    if options.group is None and request.is_training:
        y = as_classes(labels, options)
        ids = [name for name in unused if groups.is_id(rest, name) or groups.is_unnamed_id(rest, name, y)]
        group = groups.find_group(rest, ids, y)
        origin = replace(origin, group_is_guess=bool(group))
    reason = f"extra to the images ({flag('ignore_columns', [column])} reads the columns instead)"
    origin = replace(origin, group=group, left_out={reason: [name for name in unused if name != group]})
    names = [str(cell).strip() for cell in table.columns[column]] if table.is_text(column) else cells
    return Manifest(names, files, labels, table.coded(group) if group else None, origin)


def _labels(
    table: Table, names: Sequence[str], options: ReadOptions, is_training: bool
) -> tuple[Coded | None, list[str], Origin]:
    """The labels, the columns that they come from, and how to say and remember that."""
    origin = Origin("a list of images")
    if options.label is None and not by_name(names) and (one_hot := _one_hot_columns(table, names)):
        is_set = np.array([table.numbers(name)[0] == 1 for name in one_hot])
        labels = Coded(tuple(one_hot), np.where(is_set.any(axis=0), is_set.argmax(axis=0), -1)).mapped(str)
        return labels, one_hot, replace(origin, label=f"the 0/1 columns {listing(one_hot)}")
    usual = by_name(names) or (names[-1] if names else None)
    label = find_label(table, names, options) if is_training or options.label else usual
    if label is None:
        return None, [], origin
    origin = replace(origin, label=f"the column '{label}'", unusual_label=None if label == usual else label)
    return table.coded(label, options.missing_values), [label], origin


def _one_hot_columns(table: Table, names: Sequence[str]) -> list[str]:
    """The longest stretch of 0/1 columns of which no row sets two, if most rows set one or it is all of them."""
    flags = {name: values for name in names if _is_flag(*(values := table.numbers(name)))}
    best: list[str] = []
    for start in range(min(len(flags), _SCREENED_COLUMNS)):
        stretch, total = [], np.zeros(len(table.rows))
        for name in list(flags)[start:]:
            if ((total + (flags[name][0] == 1)) > 1).any():
                break
            stretch.append(name)
            total += flags[name][0] == 1
        if len(stretch) > max(1, len(best)) and (total.all() or len(stretch) == len(flags)):
            best = stretch
    return best


def _is_flag(values: np.ndarray, is_text: np.ndarray) -> bool:
    present = values[~np.isnan(values)]
    return bool(len(present) and not is_text.any() and np.isin(present, (0, 1)).all())
