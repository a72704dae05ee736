"""Folders and zip files of images, with a sub-folder for each class."""

import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from jaxufl.data import limits
from jaxufl.data.coded import Coded
from jaxufl.data.errors import reading
from jaxufl.data.formats import IMAGE_SUFFIXES
from jaxufl.data.formats.pictures import Picture, read_pictures
from jaxufl.data.request import Request
from jaxufl.data.samples import Origin, Samples
from jaxufl.data.text import fold, listing

_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")
_PART_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}


def read_images(path: Path, request: Request) -> Samples:
    """Read a folder, a zip file or a single image."""
    if path.is_dir():
        return _read_tree(_walk(path), path, request)
    if path.suffix.lower() != ".zip":
        return read_pictures([Picture(path.name, path)], request)
    with reading(path):
        archive = zipfile.ZipFile(path)
    with archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        limits.check_bytes(sum(member.file_size for member in members), path.name)
        root = zipfile.Path(archive)
        files = {member.filename.replace("\\", "/"): root / member.filename for member in members}
        return _read_tree(files, path, request)


def _walk(root: Path) -> dict[str, Path]:
    """Every file below `root`, through links, except links back to a folder that holds them."""
    files: dict[str, Path] = {}
    for name, children, file_names in os.walk(root, followlinks=True):
        folder = Path(name)
        above = {parent.resolve() for parent in (folder, *folder.parents)}
        children[:] = [
            child for child in children if not _is_clutter(child) and (folder / child).resolve() not in above
        ]
        files |= {(folder / file).relative_to(root).as_posix(): folder / file for file in file_names}
    return files


def _read_tree(files: Mapping[str, Path | zipfile.Path], source: Path, request: Request) -> Samples:
    visible = _without_runs([name for name in files if not any(map(_is_clutter, PurePosixPath(name).parts))])
    names = sorted((name for name in visible if name.lower().endswith(IMAGE_SUFFIXES)), key=_natural_order)
    others = sorted(set(visible) - set(names))
    if not names:
        raise ValueError(f"{source} holds no images ({' '.join(IMAGE_SUFFIXES)}), only {listing(others) or 'folders'}.")
    classes = _classes(names, source, request)
    samples = read_pictures([Picture(name, files[name]) for name in names], request)
    notes = (f"Skipped files that are not images: {listing(others)}.",) if others else ()
    origin = Origin("a folder of images" if source.is_dir() else "a zip of images", label="the folders' names")
    return replace(samples, labels=classes, notes=samples.notes + notes, origin=origin)


def _without_runs(names: Sequence[str]) -> list[str]:
    """Leave out what jaxufl wrote: a run's folder, and a study's, which has its runs below it."""
    paths = {PurePosixPath(name): name for name in names}
    runs = {path.parent for path in paths if path.name == "run.json"}
    above = {folder for run in runs for folder in run.parents}
    runs |= {folder for folder in above if folder / "results.csv" in paths or folder.parent.name == "runs"}
    if not runs:
        return list(names)
    top = PurePosixPath()
    kept = {path: name for path, name in paths.items() if (runs - {top}).isdisjoint(path.parents)}
    # A run that was written into the data's own folder has put its figures beside the class folders.
    is_run = top / "run.json" in paths
    return [name for path, name in kept.items() if not (is_run and path.parent == top and path.suffix == ".png")]


def _classes(names: Sequence[str], source: Path, request: Request) -> Coded | None:
    """Each image's class: its first folder below any that wrap the whole tree."""
    folders = [PurePosixPath(name.lstrip("/")).parent.parts for name in names]
    depth = len(Path(os.path.commonpath([PurePosixPath(*parts) for parts in folders])).parts)
    if all(len(parts) == depth for parts in folders):
        # A lone folder may be one class of the test images, but cannot be the classes to learn.
        return Coded.of([folders[0][-1]] * len(names)) if depth and not request.is_training else None
    classes = Coded.of([parts[depth] if len(parts) > depth else None for parts in folders])
    if len(parts := _PART_NAMES & set(map(fold, classes.values))) > 1:
        raise ValueError(
            f"{source} holds the folders {listing(sorted(parts))}, which are not classes. "
            "Pass one as --data and another as --test."
        )
    return classes


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or fold(name) in _CLUTTER


def _natural_order(name: str) -> list[str | int]:
    """Sorts 2.png before 10.png."""
    return [int(piece) if position % 2 else piece for position, piece in enumerate(re.split(r"(\d+)", name))]
