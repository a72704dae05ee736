"""Scores that cannot be had honestly must not appear, and awkward data must get its right result."""

import dataclasses

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score

import jaxufl
from jaxufl.tasks import metrics
from jaxufl.tasks.classification import Classification
from jaxufl.tasks.rows import Row


def best(x, y, methods="raw", **options):
    return jaxufl.sweep(x, y, methods=methods, **{"ks": [4]} | options).summary["best"]


@pytest.mark.parametrize("copies", [1, 2])
def test_random_labels_score_at_chance(rng, copies):
    x, y = rng.normal(size=(60, 500)), rng.permutation(60) % 2
    found = best(np.tile(x, (copies, 1)), np.tile(y, copies), "fda", repeats=6)
    assert 0.3 < found["val_accuracy"] < 0.7 and 0.3 < found["test_accuracy"] < 0.7


def test_fine_tuning_is_redone_for_each_fold(rng):
    x, y = rng.normal(size=(90, 60)), rng.permutation(90) % 2
    assert best(x, y, "sae_nn", settings={"hidden": 32, "epochs": 2}, repeats=1)["val_accuracy"] < 0.72


def test_test_rows_take_no_part_in_any_choice(blobs, rng):
    x, y = blobs
    results = [
        jaxufl.sweep(x[:80], y[:80], X_test=x_test, y_test=y_test, methods=["pca", "fda"], ks=[1, 2])
        for x_test, y_test in [(x[80:], y[80:]), (100 * rng.normal(size=(40, 6)), y[:79:-1])]
    ]
    assert results[0].table[["val_accuracy", "c"]].equals(results[1].table[["val_accuracy", "c"]])
    np.testing.assert_array_equal(*(result.best.predict_proba(x) for result in results))


def test_a_persons_rows_stay_together(rng):
    people = np.repeat(range(40), 10)
    x, y = (
        rng.normal(size=(40, 60))[people] + 0.1 * rng.normal(size=(400, 60)),
        (rng.permutation(40) % 2)[people],
    )
    assert best(x, y, repeats=1)["test_accuracy"] > 0.95
    assert best(x, y, groups=people, repeats=6)["test_accuracy"] < 0.68


def test_neighbours_in_time_stay_together(rng):
    x, y = rng.normal(size=(1000, 40)).cumsum(0), np.repeat(rng.permutation(20) % 2, 50)
    assert best(x, y, repeats=5, c=1)["test_accuracy"] < 0.7


def test_tiny_and_huge_units_still_decide(rng):
    y = np.arange(120) % 2
    noise = rng.normal(size=(120, 2))
    assert best(np.column_stack([noise, np.full(120, 0.1), 1e-12 * (y + rng.random(120) / 2)]), y)["test_accuracy"] == 1
    stamps = 1.7e9 + 40 * y + rng.integers(20, size=120)
    result = jaxufl.sweep(np.column_stack([noise, stamps]), 5 + 2**32 * y, methods="pca", ks=[3])
    assert result.summary["best"]["test_accuracy"] == 1 and result.best.classes_.tolist() == [5, 2**32 + 5]


def test_a_column_near_a_million_does_not_stall_the_svm(blobs, rng):
    result = jaxufl.sweep(np.column_stack([blobs[0], 1e6 * rng.random(120)]), blobs[1], methods="raw")
    assert (result.table["status"] == "ok").all() and result.summary["best"]["test_accuracy"] > 0.8


def test_an_svm_that_stops_early_is_recorded(rng):
    table = jaxufl.sweep(rng.normal(size=(200, 3)), np.arange(200) % 2, methods="raw", c=1e9, repeats=1).table
    assert table["status"].tolist() == ["not converged"] and table["test_accuracy"].notna().all()


@pytest.mark.usefixtures("optimised")
def test_the_pixels_units_do_not_matter(digits):
    images, y = digits[0].reshape(-1, 8, 8) / 16, digits[1]
    forms = [images, np.round(255 * images).astype(np.uint8), (images - images.mean()) / images.std()]
    options = {
        "methods": ["pca", "dae", "rbm", "kmeans", "gmm", "omp", "elm"],
        "ks": [24],
        "repeats": 1,
        "c": 10,
    }
    scores = np.array([jaxufl.sweep(x, y, **options).table["test_accuracy"] for x in forms])
    assert np.ptp(scores, axis=0).max() < 0.04 and scores.min() > 0.75


def test_each_method_runs_the_k_that_it_can(rng):
    x, y = rng.normal(size=(12, 40)), np.arange(12) % 3
    result = jaxufl.sweep(x, y, methods=["pca", "fda", "elm"], ks=[1, 2, 8, 32], repeats=1)
    n_learn = result.summary["data"]["n_learn"]
    ks = result.table.groupby("method")["k"].apply(list).to_dict()
    assert ks == {"pca": sorted({1, 2, 8, n_learn}), "fda": [1, 2], "elm": [1, 2, 8, 32]}
    assert sum("fda has at most 2" in note for note in result.summary["notes"]) == 1
    assert (result.table["status"] == "ok").all()


def test_a_diverging_method_fails_and_never_wins(blobs):
    options = {"ks": [4], "repeats": 1, "settings": {"learning_rate": 1e4, "epochs": 20}}
    result = jaxufl.sweep(*blobs, methods=["ae", "sae_nn", "pca"], **options)
    assert result.table["status"].tolist() == ["failed", "failed", "ok"] and result.summary["best"]["method"] == "pca"
    with pytest.raises(ValueError, match=r"Every method failed.*diverged"):
        jaxufl.sweep(*blobs, methods=["ae"], **options)


@pytest.mark.parametrize("ks", [[1, 2, 4], [4, 2, 1]])
def test_a_tie_goes_to_the_smallest_k(blobs, ks):
    found = best(blobs[0] + 100 * blobs[1][:, None], blobs[1], "pca", ks=ks)
    assert (found["k"], found["val_accuracy"]) == (1, 1)


def test_the_choice_ignores_test_scores():
    modest = Row("a", 1, 0, val_score=0.9, test_score=0.1, val_log_loss=1.0)
    assert Classification.choose([dataclasses.replace(modest, method="b", val_score=0.8, test_score=1.0), modest]) == [
        modest
    ]


def test_tiny_classes_run_and_are_named(rng):
    y = np.repeat(["a", "b", "c", "lonely"], [30, 30, 2, 1])
    result = jaxufl.sweep(rng.normal(size=(63, 4)) + 5 * (y == "b")[:, None], y, methods=["pca", "fda"], ks=[2])
    assert any("lonely" in note for note in result.summary["notes"]) and (result.table["status"] == "ok").all()


def test_uneven_classes_are_weighted(rng):
    y = np.arange(150) % 10 == 0
    summary = jaxufl.sweep(rng.normal(size=(150, 3)) + 1.2 * y[:, None], y, methods="raw").summary
    assert summary["metric"] == "balanced_accuracy" and summary["baselines"]["majority"] == 0.5
    assert summary["best"]["test_score"] > 0.65


def test_a_job_too_large_for_memory_is_refused(blobs):
    with pytest.raises(ValueError, match=r"needs about .* GB.*--ks"):
        jaxufl.sweep(*blobs, methods="elm", ks=[10**6])


def test_metrics_match_scikit_learn_and_wilsons_example(rng):
    y, predicted = rng.integers(4, size=(2, 100))
    assert metrics.score("balanced_accuracy", y, predicted) == pytest.approx(balanced_accuracy_score(y, predicted))
    assert metrics.score("f1_macro", y, predicted) == pytest.approx(f1_score(y, predicted, average="macro"))
    assert metrics.interval(0.5, 100) == pytest.approx([0.4038, 0.5962], abs=1e-4)
