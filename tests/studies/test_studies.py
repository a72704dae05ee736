import dataclasses
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxufl import data
from jaxufl.compute import precision
from jaxufl.studies import best_shallow, fda_sae, single_layer
from jaxufl.studies.single_layer_published import published

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.usefixtures("optimised")


def experiment(name, *flags, out):
    command = [sys.executable, "-m", f"experiments.{name}", *flags, f"--out={out}"]
    return subprocess.check_output(command, cwd=ROOT, text=True), pd.read_csv(out / "results.csv")


def test_autoencoder_against_pca(tmp_path):
    _, rows = experiment("ae_vs_pca", "--data=digits", "--ks=10,30", "--repeats=2", "--fair_pca", out=tmp_path)
    assert len(rows) == 8 and rows["val_accuracy"].isna().all() and (rows["c"] == 1).all()
    assert (rows.query("method == 'pca'")["test_accuracy"] > 0.9).all()
    assert (tmp_path / "accuracy.png").exists() and (tmp_path / "filters.png").exists()


def test_single_layer_headline(tmp_path):
    _, rows = experiment("single_layer", "--data=digits", "--ks=32", out=tmp_path)
    assert rows[["method", "dimension", "classifier"]].to_numpy().tolist() == [["kmeans", 128, "linear_svm"]]
    assert rows["test_accuracy"][0] > 0.93


def test_single_layer_studies_share_their_rows(tmp_path):
    options = {"methods": ["kmeans"], "ks": [16], "out": tmp_path}
    whitening = single_layer.run(data.load("digits"), "whitening", **options)
    assert whitening.rows["curve"].tolist() == ["kmeans", "kmeans, not whitened"]
    stride = single_layer.run(data.load("digits"), "stride", **options)
    assert stride.rows["stride"].tolist() == [1, 2, 4, 8]
    assert stride.rows["feature_seconds"].iloc[0] == whitening.rows["feature_seconds"].iloc[0]


def test_single_layer_sets_its_scores_against_the_published_ones():
    renamed = dataclasses.replace(data.load("digits"), name="cifar10")
    found = single_layer.run(renamed, "whitening", methods=["kmeans_hard"], ks=[100], n_train=300)
    expected = 100 * found.rows["test_accuracy"] - [57.7, 52.8]
    np.testing.assert_allclose(found.tables["whitening_minus_published"][100], expected, atol=0.05)
    (panel,) = found.figures["whitening"].axes
    assert [line.get_linestyle() for line in panel.lines] == ["-", "-", "--", "--"]


@pytest.mark.parametrize("learner", single_layer.LEARNERS)
def test_a_curve_over_k_has_the_papers_points(learner):
    assert single_layer.STUDIES["whitening"].ks_of(learner) == list(published("cifar10", "whitening")[learner])
    assert list(single_layer.STUDIES["stride"].ks_of(learner)) == [1600]


def test_single_layer_chooses_a_listed_setting_on_validation_rows():
    found = single_layer.run(data.load("digits"), ks=[16], settings={"grid": [1, 2]})
    assert found.rows["method"].tolist() == ["kmeans[grid=2]"] and found.rows["val_accuracy"].notna().all()


def test_best_shallow_draws_every_recipe_in_its_folder(tmp_path, monkeypatch):
    for name, hidden in {"a": None, "b": 8}.items():
        method = best_shallow.mirrored_omp(patch=3, hidden=hidden, n_patches=2000)
        monkeypatch.setitem(best_shallow.RECIPES, name, best_shallow.Recipe(method, 16))
        found = best_shallow.run(data.load("digits"), [name], out=tmp_path)
    assert found.rows["method"].tolist() == ["a", "b"] and (found.rows["val_accuracy"] > 0.7).all()
    assert list(found.figures) == ["accuracy_against_time"]
    with pytest.raises(ValueError, match="no recipe 'huge'"):
        best_shallow.run(data.load("digits"), ["huge"])


def test_four_networks_features_of_cifar_10_leave_room_in_16_gb():
    method, k, _ = best_shallow.RECIPES["four_networks"]
    (width,) = method.steps[0].step.with_k(k).cost((50_000, 32, 32, 3)).output
    assert width > 100_000 and 60_000 * width * np.dtype(precision.pooled_type(width)).itemsize < 12.5e9


def test_fda_sae_tables_and_a_missing_set(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXUFL_DATA", str(tmp_path / "empty"))
    text, rows = experiment("fda_sae", "--datasets=digits3,D", "--repeats=1", out=tmp_path)
    assert "Skipping D" in text and (tmp_path / "scatter_digits3.png").exists()
    rows = rows.set_index("method")
    assert (rows.loc[list(fda_sae.METHODS), "test_accuracy"] > 0.95).all()
    assert "singular" in rows.loc["fda[shrinkage=0]", "note"]  # Some pixels never change.


def test_unknown_studies_are_refused():
    with pytest.raises(ValueError, match="study must be"):
        single_layer.run(data.load("digits"), "colour")
