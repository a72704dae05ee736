import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat

from jaxufl.cli.main import main
from jaxufl.data.named import NAMES

pytestmark = pytest.mark.usefixtures("optimised")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CHECKS = {"walk-throughs.md": "assert result.table.query('method != \"pca\"')['test_score'].max() > 0.88"}


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_python_examples_run_in_order(page, tmp_path):
    program = examples(page) + CHECKS.get(page.name, "")
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def commands(page):
    """Those that need neither a download nor another host."""
    downloads = "|".join(name for name in NAMES if name != "digits")
    lines = re.findall(r"^    jaxufl (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines if not re.search(f"=({downloads})|--scheduler", line)]


@pytest.fixture
def users_files(blobs, rng, tmp_path, monkeypatch):
    """A small file of each name that the pages use."""
    monkeypatch.chdir(tmp_path)
    (x, y), pictures = blobs, rng.integers(128, size=(20, 64, 64), dtype="u1")
    table = pd.DataFrame(x, columns=list("abcdef")).assign(species=y)
    table.to_csv("train.csv", index=False)
    for name in ("test.csv", "new.csv"):
        table[:30].assign(a=table["a"] + 0.1).to_csv(name, index=False)
    table.assign(date="2020-01-01", plot=np.arange(len(y)) // 6).to_excel("plants.xlsx", index=False)
    spectra = pd.DataFrame(rng.normal(size=(40, 24)).cumsum(1)).add_prefix("t")
    spectra.assign(fat=spectra["t20"] + rng.normal(size=40)).to_csv("spectra.csv", index=False)
    spectra[:5].to_csv("new_spectra.csv", index=False)
    for name in ("rows.npz", "embeddings.npz"):
        np.savez(name, X=x, y=y)
    pictures[::2, :32] += 127
    savemat("faces.mat", {"fea": pictures.reshape(20, -1), "gnd": np.arange(20) % 2})
    for index, picture in enumerate(pictures):
        folder = Path("more_photos" if index < 4 else f"photos/{index % 2}")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture[:40, :40]).save(folder / f"{index}.png")  # Too small to call for a download.


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_a_pages_commands_run_in_order(page, users_files, capsys):
    for words in commands(page):
        main([*words, "--repeats=1"] if words[0] == "sweep" else words)
        ending = "Estimated time" if "--dry_run" in words else "Best: "
        assert words[0] != "sweep" or ending in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
