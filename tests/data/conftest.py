import os
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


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
def draw(write):
    """Save an image, or an 8x6 one of a single grey."""

    def draw(name, image=0, **settings):
        image = np.full((6, 8), image, np.uint8) if isinstance(image, int) else image
        content = BytesIO()
        image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        image.save(content, Image.registered_extensions()["." + name.split(".")[-1].lower()], **settings)
        return write(content.getvalue(), name)

    return draw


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
    """Whether exactly one line of the notes and description of a data set, split or batch has all these words."""

    def said(result, *words):
        lines = [*result.notes, *getattr(result, "description", ())]
        return sum(all(word in line for word in words) for line in lines) == 1

    return said
