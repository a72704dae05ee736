import dataclasses
import json

import numpy as np
import optax
import pandas as pd
import pytest
from sklearn import decomposition

import jaxufl
from jaxufl.sweeps import run
from jaxufl.sweeps.methods import METHODS
from jaxufl.sweeps.options import SweepOptions
from jaxufl.sweeps.plan import make_plan
from jaxufl.sweeps.search import total_seconds
from jaxufl.tasks.classification import Classification
from jaxufl.tasks.metrics import ACCURACY
from jaxufl.tasks.rows import Row
from jaxufl.tasks.trial import Sizes

SCORES = ["method", "k", "repeat", "val_accuracy", "test_accuracy", "c"]
SMALL = {"methods": ["pca"], "ks": [1, 2], "repeats": 1}


@pytest.fixture
def computed(monkeypatch):
    """The (method, K, repeat) of each row that is computed from here on."""
    seen, evaluate = [], run.evaluate

    def spy(works, *rest):
        seen.extend((*each.key, work.trial.repeat) for work in works for each in work.candidates)
        return evaluate(works, *rest)

    monkeypatch.setattr(run, "evaluate", spy)
    return seen


def test_every_method_learns_saves_and_predicts(blobs, tmp_path):
    x, y = blobs
    settings = {"hidden": 16, "epochs": 60, "tune_epochs": 30}
    methods = [name for name in METHODS if name not in ("textures", "dinov2", "spectra")]  # Not for such rows.
    result = jaxufl.sweep(x, y, methods=methods, ks=[8], repeats=1, c=10, settings=settings, out=tmp_path)
    table = result.table.set_index("method")
    assert table.index.tolist() == methods and (table["test_accuracy"] > 0.6).all()
    assert table.loc["fda_sae", ["k", "dimension"]].tolist() == [8, 2]
    for name, row in table.iterrows():
        assert jaxufl.load(tmp_path / "models" / f"{name}-{row.k}.npz").score(x, y) > 0.6
    np.testing.assert_array_equal(jaxufl.load(tmp_path / "model.npz").predict(x), result.best.predict(x))


def test_the_folder_describes_the_run(blobs, tmp_path):
    result = jaxufl.sweep(*blobs, **SMALL, out=tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    header = "method,k,repeat,val_accuracy,test_accuracy,feature_seconds,classify_seconds,status,"
    assert (tmp_path / "results.csv").read_text().startswith(header)
    assert summary["best"] == result.summary["best"] and summary["baselines"]["raw"] > 0.8
    predictions, split = pd.read_csv(tmp_path / "test_predictions.csv"), pd.read_csv(tmp_path / "split.csv")
    assert (predictions["label"] == predictions["prediction"]).mean() == summary["best"]["test_accuracy"]
    assert split.query("part == 'test'")["row"].tolist() == predictions["row"].tolist()
    assert "every label" in (tmp_path / "report.html").read_text() and "<img" in result._repr_html_()


def test_a_frame_with_gaps_categories_and_unlabelled_rows(blobs, tmp_path):
    x, y = blobs
    frame = pd.DataFrame(x[:, :2], columns=["a", "b"]).assign(kind=np.array(["p", "q", "r"])[y])
    frame.loc[::7, "a"] = np.nan
    labels = np.where(np.arange(120) < 90, np.array(["None", "007", "=1+1"], object)[y], None)
    result = jaxufl.sweep(frame, labels, keep_columns="kind", methods="pca", ks=[4], out=tmp_path)
    assert result.summary["data"]["n_learn"] - result.summary["data"]["n_labeled"] == 30
    predictions = jaxufl.load(tmp_path / "model.npz").predict(frame[["kind", "b", "a"]])
    assert predictions.tolist() == ["None", "007", "=1+1"] * 40


def test_lists_of_settings_become_rows_that_equal_lone_sweeps(blobs):
    options = {"methods": ["dae", "pca"], "ks": [3], "repeats": 1}
    both = jaxufl.sweep(*blobs, settings={"noise_level": np.array([0.1, 0.5]), "dae.epochs": 20}, **options).table
    assert both["method"].tolist() == ["dae[noise_level=0.1]", "dae[noise_level=0.5]", "pca"]
    lone = jaxufl.sweep(*blobs, settings={"noise_level": 0.5, "epochs": 20}, **options).table
    assert both["val_log_loss"][1] == pytest.approx(lone["val_log_loss"][0], rel=1e-2)


def test_other_libraries_transformers_sweep_too(blobs, tmp_path):
    methods = {"theirs": decomposition.PCA(), "ours": jaxufl.PCA()}
    table = jaxufl.sweep(*blobs, **SMALL | {"methods": methods}).table
    assert table["val_accuracy"][:2].tolist() == table["val_accuracy"][2:].tolist()
    result = jaxufl.sweep(*blobs, **SMALL | {"methods": [decomposition.PCA()]}, out=tmp_path)
    assert "No model.npz was written" in repr(result) and result.best.score(*blobs) > 0.8


def test_patch_makes_methods_convolutional(digits):
    options = {"ks": [16], "patch": 4, "repeats": 1, "c": 10, "settings": {"n_patches": 4000, "epochs": 20}}
    table = jaxufl.sweep(
        digits[0].reshape(-1, 8, 8), digits[1], methods=["kmeans", "sparse_ae", "pca"], **options
    ).table
    assert (table["dimension"] == 64).all() and (table["test_accuracy"] > 0.85).all()


def test_with_no_labels_it_draws_the_objective_and_saves_a_transformer(digits, tmp_path):
    result = jaxufl.sweep(digits[0], methods=["pca", "gmm"], ks=[2, 8, 32], out=tmp_path)
    assert result.table.query("method == 'pca'")["objective"].is_monotonic_decreasing
    assert (tmp_path / "objective.png").exists()
    model = jaxufl.load(tmp_path / "model.npz")
    assert model.transform(digits[0]).shape == (600, result.summary["best"]["k"])
    with pytest.raises(ValueError, match="without labels"):
        model.predict(digits[0])


def test_an_extended_run_computes_only_what_is_missing(blobs, tmp_path, computed):
    jaxufl.sweep(*blobs, **SMALL, out=tmp_path)
    computed.clear()
    wider = {"methods": ["pca", "raw"], "ks": [1, 2, 3], "repeats": 2}
    extended = jaxufl.sweep(*blobs, **wider, out=tmp_path)
    assert sorted(computed) == [("pca", 1, 1), ("pca", 2, 1), ("pca", 3, 0), ("pca", 3, 1), ("raw", 6, 1)]
    fresh = jaxufl.sweep(*blobs, **wider)
    assert extended.table[SCORES].equals(fresh.table[SCORES]) and extended.summary["best"] == fresh.summary["best"]


def test_a_lost_row_is_learned_again_beside_its_batch_and_so_to_the_last_bit(blobs, tmp_path, computed):
    options = {"methods": "rbm", "ks": [2, 4, 6], "repeats": 1, "settings": {"epochs": 20}, "out": tmp_path}
    jaxufl.sweep(*blobs, **options)
    path = tmp_path / "models/rbm-4.npz"
    before = jaxufl.load(path).transform(blobs[0])
    path.unlink(), computed.clear()
    jaxufl.sweep(*blobs, **options)
    assert computed == [("rbm", 4, 0)]
    np.testing.assert_array_equal(jaxufl.load(path).transform(blobs[0]), before)


def test_a_method_added_later_gets_every_repeat_and_can_win(blobs, tmp_path):
    jaxufl.sweep(*blobs, methods="pca", ks=[1], repeats=4, out=tmp_path)
    result = jaxufl.sweep(*blobs, methods="fda", ks=[2], out=tmp_path)
    assert result.summary["best"]["method"] == "fda" and len(result.table) == 8


def test_renamed_columns_and_unnamed_optimizers_are_another_run(blobs, tmp_path):
    def sweep(columns, rate):
        learner = jaxufl.Autoencoder(optimizer=optax.adam(rate), epochs=1)
        jaxufl.sweep(
            pd.DataFrame(blobs[0], columns=list(columns)), blobs[1], **SMALL | {"methods": learner}, out=tmp_path
        )

    sweep("abcdef", 0.1)
    with pytest.raises(ValueError, match="another naming of columns"):
        sweep("abcdeg", 0.1)
    with pytest.raises(ValueError, match=r"another Autoencoder\.optimizer"):
        sweep("abcdef", 0.001)


def test_rows_whose_model_is_gone_must_be_listed_again(blobs, tmp_path):
    jaxufl.sweep(*blobs, **SMALL | {"methods": {"theirs": decomposition.PCA()}}, out=tmp_path)
    with pytest.raises(ValueError, match=r"no saved model of theirs.*list it again"):
        jaxufl.sweep(*blobs, **SMALL, out=tmp_path)


def test_n_labeled_also_limits_the_saved_model(blobs):
    assert not jaxufl.sweep(*blobs, **SMALL, n_labeled=30).summary["refit_on_all_labels"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "seed"),
        ({"settings": {"whiten": True}}, "PCA.whiten for pca"),
        ({"classes": [0, 1]}, "data set"),
    ],
)
def test_another_run_is_never_mixed_in(blobs, tmp_path, change, cause):
    jaxufl.sweep(*blobs, **SMALL, out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(ValueError, match=f"another {cause}.*another --out"):
        jaxufl.sweep(*blobs, **SMALL, **change, out=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_someone_elses_results_are_left_alone(blobs, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(ValueError, match="from something else"):
        jaxufl.sweep(*blobs, **SMALL, out=tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["pac"]}, "no method 'pac'"),
        ({"ks": [0]}, "ks takes whole numbers"),
        ({"methods": "dae", "settings": {"noise_levl": 0.1}}, "Did you mean noise_level"),
        ({"methods": "kmeans", "patch": 2}, "needs images"),
        ({"methods": "fda", "patch": 2}, "learn without labels"),
    ],
)
def test_mistakes_are_named(blobs, options, message):
    with pytest.raises(ValueError, match=message):
        jaxufl.sweep(*blobs, **options)


def race(sizes, score_of, **options):
    """The candidates that the default plan runs, if each scores `score_of(label)`, and a little more at larger K."""
    plan, rows, ran = make_plan(SweepOptions(**options), sizes, Classification(ACCURACY)), {}, []
    template = Row("", 0, 0, val_stderr=0.0001, val_log_loss=1.0)
    while candidates := plan.next(rows):
        ran += candidates
        rows |= {
            (each.label, each.k): dataclasses.replace(template, k=each.k, val_score=score_of(each.label) + each.k / 1e5)
            for each in candidates
        }
    return plan, ran


def test_the_default_plan_drops_what_falls_behind_and_keeps_to_its_budget():
    sizes = Sizes((32, 32, 3), 50_000, 50_000, 10_000, 10, 1)
    largest = []
    for budget in (150, 420, 2000):
        _, ran = race(sizes, lambda label: 0.8 if "mirror=True" in label else 0.5, time_budget=budget)
        assert total_seconds(ran, sizes) <= budget and all(each.is_heat for each in ran if "False" in each.label)
        largest.append(max(each.k for each in ran if "mirror=True" in each.label))
    assert largest[0] < largest[1] < largest[2]


def test_the_default_plan_reaches_two_layers_on_photographs_alone():
    for channels in (1, 3):
        sizes = Sizes((32, 32, channels), 50_000, 50_000, 10_000, 10, 1)
        _, ran = race(sizes, lambda label: 0.1 + 0.6 * ("omp" in label) + 0.03 * ("mirror=True" in label))
        assert ("omp[mirror=True][two layers]" in [each.label for each in ran]) == (channels == 3)


def test_the_default_plan_on_a_table_is_reproducible(blobs):
    first, second = (jaxufl.sweep(*blobs, repeats=1) for _ in range(2))
    assert first.table[SCORES].equals(second.table[SCORES]) and first.best.score(*blobs) > 0.85
