import os
from pathlib import Path

import pytest


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def real():
    """The path of a real data file; the test is skipped without it."""

    def real(name):
        root = os.environ.get("JAXUFL_DATA")
        if not root or not (Path(root) / name).exists():
            pytest.skip(f"$JAXUFL_DATA has no {name}")
        return Path(root) / name

    return real


@pytest.fixture
def said():
    """Whether exactly one note of a data set, split or batch has all these words."""
    return lambda result, *words: sum(all(word in note for word in words) for note in result.notes) == 1
