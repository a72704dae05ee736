"""rows.csv, and what a sweep does without labels."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.special import rel_entr
from sklearn.datasets import load_digits, make_moons
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import adjusted_rand_score, recall_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import jaxufl
from jaxufl.atlas import tsne
from jaxufl.atlas.labelling import rows_to_label
from jaxufl.atlas.layout import lay_out
from jaxufl.atlas.survey import Surveyor
from jaxufl.cli.main import main
from jaxufl.data import splits
from jaxufl.models import batched

HEADER = "row,id,part,label,prediction,confidence,doubt,label_next,cluster,outlier,map_x,map_y"


def surveyed(x, n_clusters=None):
    return Surveyor(x.shape[1], "shared", True, n_clusters).survey(x, x.__getitem__, np.arange(len(x)))


def clumps(n_rows, seed=0):
    """Four clusters in two of eight columns' directions."""
    generator, y = np.random.default_rng(seed), np.arange(n_rows) % 4
    places = 8.0 * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[y] + generator.normal(size=(n_rows, 2))
    return places @ np.random.default_rng(0).normal(size=(2, 8)) + 0.5 * generator.normal(size=(n_rows, 8)), y


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Digits with ids, of which the first 30 have a wrong label and the last 300 none."""
    (x, y), folder = load_digits(return_X_y=True), tmp_path_factory.mktemp("rows")
    names = np.array([f"={digit}a" for digit in range(10)], object)
    given = names[(y + 3 * (np.arange(len(y)) < 30)) % 10]
    given[-300:] = None
    frame = pd.DataFrame(x).add_prefix("p").assign(id=[f"s{row}" for row in range(len(y))], label=given)
    frame.to_csv(folder / "train.csv", index=False)
    result = jaxufl.sweep(folder / "train.csv", methods="pca", ks=30, classifier="kernel_ridge", out=folder / "run")
    return folder, frame, names[y], result


def test_every_row_has_its_answers_in_order_and_they_load_again(run):
    folder, frame, truth, result = run
    rows, is_unlabeled = result.rows, frame["label"].isna()
    assert (folder / "run" / "rows.csv").read_text().splitlines()[0] == HEADER
    assert rows["id"].tolist() == frame["id"].tolist() and rows["label"].isna().equals(is_unlabeled)
    assert rows.drop(columns=["label", "doubt", "label_next"]).notna().all(axis=None)
    assert rows["doubt"].isna().equals(is_unlabeled) and (rows["prediction"] == truth).mean() > 0.95
    assert sorted(rows["label_next"].dropna()) == list(range(1, 201)) and rows["label_next"][~is_unlabeled].isna().all()
    assert rows["prediction"][is_unlabeled].tolist() == result.best.predict(frame[is_unlabeled]).tolist()
    pd.testing.assert_frame_equal(jaxufl.load_result(folder / "run").rows, rows, check_dtype=False, atol=1e-4)


def test_changed_labels_are_doubted_since_no_row_is_predicted_by_a_model_that_saw_its_label(run):
    *_, result = run
    assert (result.rows.nlargest(30, "doubt")["row"] < 30).mean() >= 0.9
    for part, score in (("train", "val_accuracy"), ("test", "test_accuracy")):
        rows = result.rows[result.rows["part"] == part]
        assert (rows["label"] == rows["prediction"]).mean() == pytest.approx(result.summary["best"][score])


def test_with_one_validation_fold_the_other_rows_are_still_out_of_fold(rng, monkeypatch):
    monkeypatch.setattr(splits, "_MAX_LABELS_FOR_THREE_FOLDS", 100)
    rows = jaxufl.sweep(rng.normal(size=(700, 5)), np.arange(700) % 2, methods="raw", classifier="knn").rows
    assert rows["doubt"].notna().all() and abs((rows["label"] == rows["prediction"]).mean() - 0.5) < 0.07


def test_the_saved_model_places_rows_as_the_table_does(run):
    folder, frame, _, result = run
    model = jaxufl.load(folder / "run")
    assert model.cluster(frame).tolist() == result.rows["cluster"].tolist() and result.summary["n_clusters"] == 10
    np.testing.assert_allclose(model.outlier_score(frame), result.rows["outlier"], atol=1e-2)


def test_predict_prints_a_few_answers_and_marks_the_strange_one(run, rng, capsys):
    folder, frame, *_ = run
    few = frame[100:103].drop(columns="label")
    few.iloc[2, :64] = rng.permutation(few.iloc[2, :64].to_numpy(float))
    few.to_csv(folder / "few.csv", index=False)
    main(["predict", f"--model={folder}/run", f"--data={folder}/few.csv", f"--out={folder}/p.csv"])
    lines = capsys.readouterr().out.splitlines()[1:4]
    assert ["unlike any training row" in line for line in lines] == [False, False, True] and "s100" in lines[0]


def test_in_a_regression_the_wrong_targets_are_doubted(rng):
    x = rng.normal(size=(300, 4))
    y = x @ [3, 2, 1, 0] + 0.2 * rng.normal(size=300) + 4 * (np.arange(300) < 6)
    rows = jaxufl.sweep(x, y, methods="raw", repeats=1).rows
    assert set(rows.nlargest(6, "doubt")["row"]) == set(range(6)) and np.array_equal(rows["label"], y)


def test_two_classes_get_their_auc_and_recalls_and_the_columns_are_ranked(rng, tmp_path):
    x = pd.DataFrame(rng.normal(size=(400, 4)), columns=["age", "dose", "height", "weight"])
    y = np.where(2 * x["dose"] + x["weight"] + rng.normal(size=400) > 0, "ill", "well")
    result = jaxufl.sweep(x[:300], y[:300], X_test=x[300:], y_test=y[300:], methods="raw", out=tmp_path)
    assert f"AUC is {roc_auc_score(y[300:], result.best.predict_proba(x[300:])[:, 1]):.3f}" in repr(result)
    assert f"{recall_score(y[300:], result.best.predict(x[300:]), pos_label='ill'):.1%} of the test" in repr(result)
    assert np.load(tmp_path / "views.npz")["important_columns"][:2].tolist() == ["dose", "weight"]


def test_without_labels_it_finds_the_few_features_and_the_clusters(tmp_path):
    (x, y), (fresh, fresh_y) = clumps(400), clumps(200, seed=1)
    result = jaxufl.sweep(x, methods="pca", ks=[1, 2, 4, 8], out=tmp_path / "run")
    assert result.summary["best"]["k"] == 2 and result.summary["n_clusters"] == 4
    assert set(y[result.rows.nsmallest(4, "label_next")["row"]]) == {0, 1, 2, 3}
    np.save(tmp_path / "new.npy", fresh)
    main(["predict", f"--model={tmp_path}/run", f"--data={tmp_path}/new.npy", f"--out={tmp_path}/p.csv"])
    written = pd.read_csv(tmp_path / "p.csv")
    assert adjusted_rand_score(fresh_y, written["cluster"]) > 0.95 and written["outlier"].quantile(0.95) < 4


def test_without_labels_patch_features_win_on_images(digits):
    images = np.kron(digits[0][:300].reshape(-1, 8, 8), np.ones((2, 2)))
    result = jaxufl.sweep(images, n_clusters=10)
    assert result.summary["best"]["method"] == "omp[patches]" and "keeps its nearest neighbours" in repr(result)


def test_clusters_may_have_any_shape():
    x, y = make_moons(1000, noise=0.06, random_state=0)
    atlas, points, _ = surveyed(x, 2)
    assert adjusted_rand_score(y, atlas.cluster_of(points)) > 0.95


@pytest.mark.parametrize("kind", ["uniform", "shuffled", "a tight group"])
def test_outliers_are_found_as_well_as_by_an_isolation_forest(rng, kind):
    x = clumps(1000)[0]
    odd = {
        "uniform": rng.uniform(x.min(0), x.max(0), (20, 8)),
        "shuffled": rng.permuted(x, axis=0)[:20],
        "a tight group": x.mean(0) + 4 * np.eye(8)[0] + 0.1 * rng.normal(size=(20, 8)),
    }
    x, is_odd = np.concatenate([x, odd[kind]]), np.arange(1020) >= 1000
    theirs = roc_auc_score(is_odd, -IsolationForest(n_estimators=30, random_state=0).fit(x).score_samples(x))
    assert roc_auc_score(is_odd, surveyed(x).outlier_scores) >= max(theirs, 0.95)


@pytest.mark.parametrize("x", [np.ones((9, 3)), np.eye(2), np.arange(5.0)[:, None], np.eye(3, 100)], ids=np.shape)
def test_tiny_and_constant_tables_are_surveyed(x):
    atlas, points, scores = surveyed(x)
    assert np.isfinite(scores).all() and len(atlas.cluster_of(points)) == len(x)


def test_uncovered_regions_come_first_and_then_doubtful_rows(rng):
    x, y = clumps(400)
    assert y[rows_to_label(x, x[y < 3][:30], np.ones(400))[0]] == 3
    chosen = rows_to_label(x, x[:40], np.where(y == 1, 0.5, 0.001))[:10]
    assert (y[chosen] == 1).all() and len(set(chosen)) == 10


def test_after_more_labels_the_run_goes_on_without_learning_its_features_again(tmp_path, monkeypatch):
    (x, y), (x_test, y_test) = clumps(300), clumps(100, seed=1)
    options = {"X_test": x_test, "y_test": y_test, "methods": ["kmeans"], "ks": [8], "classifier": "ridge"}
    few, more = (np.where(np.arange(300) < count, y, None) for count in (12, 80))
    first, fresh = jaxufl.sweep(x, few, out=tmp_path, **options), jaxufl.sweep(x, more, **options)
    monkeypatch.setattr(batched, "fit_batch", None)
    again = jaxufl.sweep(x, more, out=tmp_path, **options)
    assert again.summary["best"] == fresh.summary["best"] and "More rows have labels now" in repr(again)
    assert jaxufl.load_result(tmp_path / "with_112_labels").summary["best"] == first.summary["best"]
    with pytest.raises(ValueError, match="another data set"):
        jaxufl.sweep(x, few, out=tmp_path, **options)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_tsne_lays_points_out_as_well_as_scikit_learns(digits, unit):
    x = digits[0][:110]
    theirs = TSNE(perplexity=12, max_iter=350, method="exact", random_state=0).fit(x)
    ours = tsne.tsne(unit * x, PCA(2).fit_transform(unit * x), 12)
    wanted = squareform(tsne.affinities(unit * x, 12), checks=False)

    def divergence(places):
        kernel = 1 / (1 + pdist(places, "sqeuclidean"))
        return 2 * rel_entr(wanted, kernel / kernel.sum() / 2).sum()

    assert divergence(theirs.embedding_) == pytest.approx(theirs.kl_divergence_, rel=0.05)
    assert divergence(ours) < 1.25 * theirs.kl_divergence_
    assert trustworthiness(x, ours) > trustworthiness(x, theirs.embedding_) - 0.01


def test_the_map_keeps_clusters_apart(rng):
    x, y = clumps(600)
    places = lay_out(np.vstack([x, 1e4 * rng.normal(size=(1, 8))]).astype("f4"))[:-1]
    assert cross_val_score(KNeighborsClassifier(), places, y).mean() > 0.95
