"""The folders under format_1 were written by release 0.1.0, and must never be written again: they stand for users'."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxufl
from jaxufl.cli.main import main

RELEASED = Path(__file__).parent / "format_1"
FINISHED = {"table": "table.csv", "subjects": "subjects.csv", "images": "images.npz", "unlabeled": "table.csv"}
SCORES = ["method", "k", "repeat", "val_score", "test_score", "objective"]


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "copies"))


def command(run):
    return shlex.split(json.loads((RELEASED / run / "summary.json").read_text())["command"])[1:]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.*") if path.name != ".lock"}


@pytest.mark.parametrize("run", [*FINISHED, "interrupted"])
def test_it_redraws(run):
    Path(run, "report.html").unlink(missing_ok=True)
    main(["report", run])
    best = json.loads(Path(run, "summary.json").read_text())["best"]
    assert (f"Best: {best['method']}" if best else "unfinished") in Path(run, "report.html").read_text()


@pytest.mark.parametrize(("run", "source"), FINISHED.items())
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_predicts_as_it_did(run, source):
    model, x = jaxufl.load(f"{run}/model.npz"), np.load(source)["X"] if run == "images" else pd.read_csv(source)
    found = model.transform(x) if run == "unlabeled" else model.predict_proba(x)
    np.testing.assert_allclose(found, np.load("expected.npz")[run], atol=2e-3)


@pytest.mark.parametrize("run", [*FINISHED, "interrupted"])
def test_it_resumes_to_what_a_new_run_gives_and_the_old_one_is_kept(run, capsys):
    main(command(run))
    assert "recomputed" in capsys.readouterr().out
    assert contents(f"{run}/format_1") == contents(RELEASED / run)
    main([*command(run), "--out=new"])
    pd.testing.assert_frame_equal(*(pd.read_csv(f"{folder}/results.csv")[SCORES] for folder in (run, "new")))


def test_extending_it_recomputes_the_rows_that_are_not_listed_too():
    extended = jaxufl.sweep("subjects.csv", methods="fda", ks=[1], repeats=1, out="subjects")
    rows = extended.table.set_index("method")["test_score"]
    fresh = jaxufl.sweep("subjects.csv", methods=["pca", "fda_elm", "fda"], ks=[4], repeats=1).table
    assert rows.to_dict() == fresh.set_index("method")["test_score"].to_dict()
    again = jaxufl.sweep("subjects.csv", methods="fda", ks=[1], repeats=1, out="subjects")
    assert again.table.equals(extended.table)


def test_an_older_k_is_recomputed_with_the_settings_that_its_method_has_now():
    options = {"methods": "kmeans", "patch": 3, "settings": {"n_patches": 600}, "repeats": 1}
    extended, fresh = (
        jaxufl.sweep("images.npz", ks=[5], out="images", **options),
        jaxufl.sweep("images.npz", ks=[4, 5], **options),
    )
    pd.testing.assert_frame_equal(extended.table[SCORES], fresh.table[SCORES])


def test_other_data_is_still_refused():
    with pytest.raises(ValueError, match="another data set"):
        jaxufl.sweep("subjects.csv", methods="pca", ks=[2], out="table")
    assert contents("table") == contents(RELEASED / "table")
