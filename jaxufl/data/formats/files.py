"""Opening files, compressed or not, and listing those in a folder or a zip."""

import bz2
import io
import lzma
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from isal import igzip

from jaxufl.data import limits
from jaxufl.data.text import fold

File = Path | zipfile.Path

_DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": igzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")
_UTF8_FLAG = 0x800


def plain_name(name: str) -> str:
    """A file's name in lower case, without the suffix of its compression."""
    path = PurePosixPath(name.lower())
    return path.stem if path.suffix in _DECOMPRESSORS else path.name


@contextmanager
def open_bytes(file: File) -> Iterator[Any]:
    decompress = _DECOMPRESSORS.get(PurePosixPath(file.name.lower()).suffix, nullcontext)
    with file.open("rb") as packed, decompress(packed) as stream:
        yield stream


@contextmanager
def open_text(file: File, encoding: str | None) -> Iterator[IO[str]]:
    """The file's text, with any kind of line end as a newline."""
    try:
        with open_bytes(file) as stream:
            yield io.TextIOWrapper(stream, "utf-8-sig" if fold(encoding) in ("none", "utf-8", "utf8") else encoding)
    except UnicodeError as error:
        raise wrong_encoding(encoding) from error


def wrong_encoding(encoding: str | None) -> ValueError:
    return ValueError(
        f"it is not {encoding or 'UTF-8'} text. Pass its --encoding, such as cp1252, gbk or utf-16, "
        'or save it as "CSV UTF-8"'
    )


def check_archive(archive: zipfile.ZipFile) -> None:
    limits.check_bytes(sum(member.file_size for member in archive.infolist()), "It")


def in_folder(root: Path) -> dict[str, File]:
    """The user's files below `root`, through links, except links back to a folder that holds them."""
    files: dict[str, File] = {}
    for name, children, file_names in os.walk(root, followlinks=True):
        folder = Path(name)
        above = {parent.resolve() for parent in (folder, *folder.parents)}
        children[:] = [child for child in children if not is_clutter(child) and (folder / child).resolve() not in above]
        files |= {(folder / file).relative_to(root).as_posix(): folder / file for file in file_names}
    return _users_own(files)


def in_archive(archive: zipfile.ZipFile, encoding: str | None) -> dict[str, File]:
    """The user's files in a zip. macOS writes their names in UTF-8 without saying so."""
    check_archive(archive)
    root, files = zipfile.Path(archive), {}
    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & _UTF8_FLAG and not name.isascii():
            with suppress(UnicodeError):  # Then the name is in the zip format's own code page.
                name = name.encode("cp437").decode(encoding or "utf-8")
        if not member.is_dir():
            files[name.replace("\\", "/")] = root / member.filename
    return _users_own(files)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or fold(name) in _CLUTTER


def _users_own(files: Mapping[str, File]) -> dict[str, File]:
    """Leave out clutter and what jaxufl wrote: a run's folder, and a study's, which has its runs below it."""
    paths = {path: name for name in files if not any(map(is_clutter, (path := PurePosixPath(name)).parts))}
    runs = {path.parent for path in paths if path.name == "run.json"}
    above = {folder for run in runs for folder in run.parents}
    runs |= {folder for folder in above if folder / "results.csv" in paths or folder.parent.name == "runs"}
    top = PurePosixPath()
    runs.discard(top)
    if top / "run.json" in paths:  # A run in the data's own folder has put its figures beside the class folders.
        paths = {path: name for path, name in paths.items() if path.parent != top or path.suffix != ".png"}
    return {name: files[name] for path, name in paths.items() if not runs or runs.isdisjoint(path.parents)}
