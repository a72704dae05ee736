import importlib.metadata
import subprocess
import sys
import tomllib
from pathlib import Path

import nbclient
import nbformat
import pytest
from packaging.requirements import Requirement

pytestmark = pytest.mark.usefixtures("optimised")

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "colab").glob("*.ipynb"))
COLAB = dict(line.split("==") for line in (ROOT / "colab/stack.txt").read_text().splitlines() if "==" in line)


def assert_runs_and_shows_a_picture(notebook, folder):
    nbclient.NotebookClient(notebook, timeout=600, resources={"metadata": {"path": str(folder)}}).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in each for each in shown)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_runs_at_quick_size_and_shows_a_picture(path, tmp_path):
    assert_runs_and_shows_a_picture(nbformat.read(path, as_version=4), tmp_path)


def test_every_bound_admits_colabs_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    bounds = [each for each in map(Requirement, project["dependencies"]) if each.name in COLAB]
    assert len(bounds) >= 6 and all(COLAB[each.name] in each.specifier for each in bounds)


@pytest.mark.skipif(
    any(importlib.metadata.version(name) != version for name, version in COLAB.items()),
    reason="It needs Colab's versions: run `make test-colab`.",
)
def test_the_install_cell_changes_nothing_under_a_live_kernel(tmp_path):
    def installed():
        listing = subprocess.check_output([sys.executable, "-m", "pip", "freeze"], text=True)
        return {line for line in listing.splitlines() if "jaxufl" not in line}

    notebook, before = nbformat.read(ROOT / "colab/tour.ipynb", as_version=4), installed()
    (set_up,) = (cell for cell in notebook.cells if 'SOURCE = ""' in cell.source)
    set_up.source = set_up.source.replace('SOURCE = ""', f"SOURCE = {str(ROOT)!r}")
    notebook.cells.insert(0, nbformat.v4.new_code_cell("import numpy"))  # Colab has it loaded before the first cell.
    assert_runs_and_shows_a_picture(notebook, tmp_path)
    assert before <= installed()
