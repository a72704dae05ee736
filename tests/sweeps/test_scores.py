"""The reported score is the one that the saved model gets on new rows."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import decomposition
from sklearn.datasets import make_blobs, make_moons

import jaxufl
from experiments.benchmarks import coverage
from jaxufl.probes.base import Trainer


def sweep(x, y=None, **options):
    return jaxufl.sweep(x, y, **{"methods": "raw", "classifier": "rbf", "c": 10} | options)


def score(x, y, **options):
    return sweep(x, y, **options).summary["best"]["test_score"]


def said(result, words):
    return any(words in note for note in result.summary["notes"])


@pytest.fixture
def near_copies(rng):
    source = np.arange(60).repeat(8)
    return rng.normal(size=(60, 15))[source] + 0.002 * rng.normal(size=(480, 15)), (rng.permutation(60) % 2)[source]


def test_a_repeating_id_is_the_group(rng):
    subject = np.arange(60).repeat(8)
    frame = pd.DataFrame(rng.normal(size=(60, 20))[subject] + 0.4 * rng.normal(size=(480, 20))).add_prefix("m")
    frame, y = frame.assign(patient_id=subject), (rng.permutation(60) % 2)[subject]
    assert score(frame, y, repeats=4) < 0.68 and score(frame, y, group="none") > 0.9


def test_near_copies_stay_on_one_side(near_copies):
    result = sweep(*near_copies, repeats=4)
    assert result.summary["best"]["test_score"] < 0.68 and said(result, "420 rows are near copies")
    assert score(*near_copies, split="rows") > 0.95


def test_a_photograph_saved_six_times_stays_on_one_side(rng):
    def saved(photograph, quality):
        photograph.save(file := io.BytesIO(), "JPEG", quality=quality)
        return np.asarray(Image.open(file))

    photographs = [Image.fromarray(each).resize((24, 24)) for each in rng.integers(256, size=(50, 5, 5, 3), dtype="u1")]
    x = np.stack([saved(each, quality) for each in photographs for quality in (30, 45, 60, 75, 85, 95)])
    assert score(x, (rng.permutation(50) % 2).repeat(6), repeats=4) < 0.68


@pytest.mark.parametrize("kind", ["line", "moons", "tight classes", "digits"])
def test_dense_and_distinct_rows_are_split_one_by_one(rng, digits, kind):
    x, y = {
        "line": (rng.normal(size=(400, 1)), np.arange(400) % 2),
        "moons": make_moons(400, noise=0.01, random_state=0),
        "tight classes": make_blobs(240, 5, centers=12, cluster_std=0.02, random_state=0),
        "digits": digits,
    }[kind]
    default, by_rows = (sweep(x, y, split=split, repeats=1).summary for split in ("random", "rows"))
    assert default["best"] == by_rows["best"]


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_are_equal_by_chance_are_independent(rng, seed):
    x = (rng.random((7000, 5)) < [0.5, 0.25, 0.15, 0.1, 0.1]) * 1
    y = (rng.random(7000) < 1 / (1 + np.exp(1.5 - x @ [3, -2, 2, 2, -2]))) * 1
    result = sweep(x[:2000], y[:2000], seed=seed, classifier="linear_svm")
    assert result.summary["best"]["test_score"] == pytest.approx(result.best.score(x[2000:], y[2000:]), abs=0.05)


@pytest.mark.parametrize("n_answers", [9, 12, 30])
def test_random_answers_that_were_each_entered_twice_score_at_chance(rng, n_answers):
    x, y = rng.integers(2, size=(300, n_answers)), rng.integers(2, size=300)
    assert score(np.tile(x, (2, 1)), np.tile(y, 2), repeats=3, c=100) < 0.6


def test_the_interval_counts_groups(rng):
    groups, misses = np.arange(30).repeat(25), 0
    for seed in range(30):
        x = rng.normal(size=(30, 10))[groups] + 0.3 * rng.normal(size=(750, 10))
        y = (rng.permutation(30) % 2)[groups]
        low, high = sweep(x, y, groups=groups, seed=seed, classifier="ridge").summary["best"]["test_interval"]
        misses += not low <= 0.5 <= high
    assert misses <= 4


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_test_rows_that_were_trained_on_are_not_scored(rng, jitter):
    x, y = rng.normal(size=(400, 20)), rng.integers(2, size=400)
    x_test = x[100:] + jitter * rng.normal(size=(300, 20))
    summary = sweep(x[:300], y[:300], X_test=x_test, y_test=y[100:], c=100).summary
    assert summary["data"]["n_test"] == 100 and summary["best"]["test_score"] < 0.63


def test_a_test_part_that_is_the_training_part_is_refused(blobs):
    with pytest.raises(ValueError, match="Every training row repeats a test row"):
        sweep(*blobs, X_test=blobs[0], y_test=blobs[1])


@pytest.fixture(scope="module")
def spoiled():
    """A table whose first column decides the class, as it is and in two forms that ruin plain standardising."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1200, 8))
    wild = x.copy()
    wild[:2, 0] = 100_000
    return {"control": x, "wild": wild, "skewed": np.exp(3 * x)}, (x[:, 0] + 0.2 * rng.normal(size=1200) > 0) * 1


@pytest.mark.parametrize(
    ("methods", "classifier"),
    [
        (["raw", "pca", "fda", "ae", "rbm", "kmeans", "omp", "elm"], "svc"),
        *(("raw", probe) for probe in ("rbf", "ridge", "linear_svm")),
    ],
)
def test_wild_cells_and_skew_ruin_no_learner_and_no_probe(spoiled, methods, classifier):
    forms, y = spoiled
    options = {"methods": methods, "ks": [48], "classifier": classifier}
    scores = {name: sweep(x, y, **options).table["test_score"] for name, x in forms.items()}
    assert (scores["wild"] > scores["control"] - 0.03).all() and (scores["skewed"] > scores["control"] - 0.03).all()


def test_a_wild_cell_is_named_and_spoils_neither_foreign_features_nor_filled_cells(spoiled):
    forms, y = spoiled
    result = sweep(forms["wild"], y, methods={"theirs": decomposition.PCA()}, ks=[8])
    assert result.summary["best"]["test_score"] > 0.88 and said(result, "100000 in column 'column1', data row 1")
    gappy = np.where(np.arange(1200)[:, None] % 4 == 1, [np.nan, *[0] * 7], 0) + forms["wild"]
    with pytest.warns(UserWarning, match="missing"):
        assert abs(sweep(gappy, y).best.transform(gappy[5])[0, 0]) < 0.2


def test_a_wild_pixel_does_not_darken_the_images(digits):
    images, y = digits[0].reshape(-1, 8, 8).copy(), digits[1]
    images[:3, 4, 4] = 1e7
    assert score(images, y, methods="rbm", ks=[24], classifier="svc") > 0.85


def test_a_saved_model_keeps_its_scaling(spoiled, tmp_path):
    x = spoiled[0]["skewed"]
    jaxufl.save(model := jaxufl.PCA(8, scaling="auto").fit(x), tmp_path / "model.npz")
    loaded = jaxufl.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.transform(x), model.transform(x))
    assert np.median(np.abs(loaded.reconstruct(x) / x - 1)) < 1e-4


@pytest.mark.parametrize("classifier", ["svc", "rbf", "ridge", "linear_svm"])
def test_a_wild_held_out_cell_leaves_the_saved_model_as_good_as_reported(digits, tmp_path, classifier):
    x, y = digits[0][:500].copy(), digits[1][:500]
    sweep(x, y, repeats=1, out=tmp_path / "clean")
    x[pd.read_csv(tmp_path / "clean/split.csv").query("part == 'test'")["row"].iloc[0], 20] = 20270104
    summary = sweep(x, y, repeats=1, classifier=classifier, out=tmp_path / "wild").summary
    fresh = jaxufl.load(tmp_path / "wild/model.npz").score(digits[0][500:], digits[1][500:])
    assert summary["refit_on_all_labels"] and fresh > summary["best"]["test_score"] - 0.06


def test_a_last_fit_that_is_worse_does_not_replace_the_scored_model(blobs, monkeypatch):
    fit = Trainer.fit

    def spoil_the_last(trainer, rows, *arguments, **named):
        if len(rows) == len(blobs[1]):
            trainer.problem = trainer.problem._replace(y=np.roll(trainer.problem.y, 1))
        return fit(trainer, rows, *arguments, **named)

    monkeypatch.setattr(Trainer, "fit", spoil_the_last)
    result = sweep(*blobs)
    assert not result.summary["refit_on_all_labels"] and result.best.score(*blobs) > 0.85


@pytest.mark.parametrize("strays", [["oka"] * 3, ["oka", "elm.", "Ash"]])
def test_stray_labels_neither_pick_the_metric_nor_enter_it(rng, strays):
    y = np.array(["ash", "oak"] * 300, object)
    x = rng.normal(size=(600, 4)) + 1.6 * (y == "oak")[:, None]
    y[:3] = strays
    result = sweep(x, y)
    assert result.summary["metric"] == "accuracy" and result.summary["best"]["test_score"] > 0.88
    assert said(result, "too few rows") and said(result, "'oka'")
    assert score(x, y, metric="balanced_accuracy", classifier="svc") > 0.88


def test_with_no_labels_the_winner_does_not_depend_on_the_units(rng):
    x = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 8)) * np.geomspace(0.001, 0.1, 8)
    methods = {"centred": jaxufl.PCA(), "standard": jaxufl.PCA(scaling="standard"), "theirs": decomposition.PCA()}
    small, large = (jaxufl.sweep(unit * x, methods=methods, ks=[1, 2]) for unit in (1, 100))
    assert small.summary["best"]["method"] == large.summary["best"]["method"] == "standard"
    np.testing.assert_allclose(small.table["objective"], large.table["objective"], rtol=1e-3)
    np.testing.assert_allclose(small.table["objective"][:2], small.table["objective"][4:], rtol=1e-3)


def test_a_row_that_ran_in_fewer_repeats_is_marked(blobs, tmp_path):
    sweep(*blobs, methods="fda", ks=[2], repeats=1, out=tmp_path)
    result = sweep(*blobs, methods="pca", ks=[1], repeats=3, out=tmp_path)
    assert "only 1 of 3 repeats" in (tmp_path / "report.html").read_text() and "only 1 of 3" in result._repr_html_()
    assert [line.get_label() for line in result.plot().axes[0].lines] == ["pca"]


def test_the_interval_holds_the_saved_models_score_on_awkward_tables(tmp_path):
    comparisons = []
    for seed in range(6):
        (folder := tmp_path / str(seed)).mkdir()
        comparisons.append(coverage.compare(seed, folder, methods=["raw", "pca", "fda"], ks=[2, 6], repeats=1))
    assert len({trait for each in comparisons for trait in each.traits}) == 5
    assert sum(each.is_held for each in comparisons) >= 5
