"""Where the files of named data sets are kept, and how they get there."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxufl.data.text import expanded


@dataclass(frozen=True)
class Published:
    """A data set's files.

    Attributes:
        files: Each file's name and the SHA-256 of the publisher's copy.
        mirrors: Addresses to try in turn, with `{}` for the file's name. None if it may not be shared.
    """

    files: Mapping[str, str]
    mirrors: tuple[str, ...] = ()


def folder_of(name: str) -> Path:
    if root := os.environ.get("JAXUFL_DATA"):
        return expanded(root) / name
    import platformdirs

    return platformdirs.user_cache_path("jaxufl") / name


def fetch(name: str, published: Published) -> list[Path]:
    """The paths of a data set's files, downloading those that are absent.

    A file already in place is left for its reader to check, so that a repacked copy loads.
    """
    paths = [folder_of(name) / file for file in published.files]
    for path in paths:
        if not path.exists():
            _download(path, [mirror.format(path.name) for mirror in published.mirrors], published.files[path.name])
    return paths


def _download(path: Path, urls: list[str], sha256: str) -> None:
    if not urls:
        raise FileNotFoundError(f"{path.name} may not be redistributed. Put your own copy at {path}.")
    import pooch

    print(f"Downloading {path.name}. To skip this, put a copy at {path}", file=sys.stderr, flush=True)
    failures, downloader = [], pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16)
    for url in urls:
        try:
            pooch.retrieve(url, f"sha256:{sha256}", fname=path.name, path=path.parent, downloader=downloader)
        except (OSError, ValueError) as error:
            reason = "wrong checksum" if "hash" in str(error) else type(error).__name__
            failures.append(f"{url} ({reason})")
        else:
            return
    raise FileNotFoundError(f"Could not download {' or '.join(failures)}. Put a copy by hand at {path}.")
