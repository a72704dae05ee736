"""What every probe must do. Each row of the table of probes is tested, so a new one is too."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.neighbors import KNeighborsClassifier

import jaxufl
from jaxufl.probes import PROBES, probe_class
from jaxufl.probes.base import ProblemSize, Trainer
from jaxufl.probes.foreign import ForeignProbe

TRAIN, TEST = np.arange(400), np.arange(400, 600)


@pytest.fixture(params=[*PROBES, "foreign"])
def make(request):
    if request.param == "foreign":
        return lambda **settings: ForeignProbe(estimator=LogisticRegression(max_iter=500), **settings)
    assert probe_class(request.param).name == request.param
    return probe_class(request.param)


def fit(probe, x, y, rows=TRAIN, n_classes=10):
    return Trainer(probe, x.astype("f4"), y, n_classes).fit(rows, probe.grid()[0][-1])


@pytest.mark.parametrize("n_classes", [2, 10])
def test_it_learns_and_its_probabilities_agree_with_its_predictions(make, digits, n_classes):
    x, y = digits[0], digits[1] * n_classes // 10
    classifier = fit(make(), x, y, n_classes=n_classes)
    probabilities = classifier.probabilities(x[TEST])
    assert np.mean(classifier.predict(x[TEST]) == y[TEST]) > 0.8
    np.testing.assert_allclose(probabilities.sum(1), 1)
    np.testing.assert_array_equal(probabilities.argmax(1), classifier.predict(x[TEST]))


def test_it_reads_no_label_outside_its_rows(make, digits):
    x, y = digits
    other = np.concatenate([y[TRAIN], y[TEST][::-1]])
    np.testing.assert_allclose(fit(make(), x, y).scores(x), fit(make(), x, other).scores(x), atol=1e-5)


def test_the_features_units_do_not_matter(make, digits):
    x, y = digits
    assert np.mean(fit(make(), x, y).predict(x) == fit(make(), 1000 * x + 50, y).predict(1000 * x + 50)) > 0.99


def test_a_class_that_it_has_not_seen_is_never_predicted(make, digits):
    x, y = digits
    classifier = fit(make(), x, y, TRAIN[y[TRAIN] != 4])
    assert set(classifier.predict(x)) == set(range(10)) - {4}


def test_balancing_finds_more_of_a_rare_class(make, rng):
    y = (np.arange(1400) % 10 == 0) * 1
    x = rng.normal(size=(1400, 2)) + y[:, None]
    plain, balanced = (fit(make(balanced=each), x, y, n_classes=2).predict(x[400:]) for each in (False, True))
    assert balanced[y[400:] == 1].mean() > plain[y[400:] == 1].mean() + 0.1


def test_its_cost_grows_with_the_rows(make):
    small, large = (make().cost(ProblemSize(n_rows, 50, 10, 4)) for n_rows in (1000, 10_000))
    assert (
        0 < small.seconds + small.device_seconds < large.seconds + large.device_seconds
        and small.n_bytes <= large.n_bytes
    )


@pytest.mark.parametrize("name", PROBES)
def test_it_sweeps_and_is_saved(blobs, tmp_path, name):
    result = jaxufl.sweep(*blobs, methods="pca", ks=[4], classifier=name, repeats=1, out=tmp_path)
    assert result.summary["best"]["classifier"] == name and result.summary["best"]["test_score"] > 0.7
    np.testing.assert_array_equal(jaxufl.load(tmp_path).predict_proba(blobs[0]), result.best.predict_proba(blobs[0]))


@pytest.mark.parametrize(
    ("name", "setting", "theirs"),
    [
        ("logistic", {"c": 0.01}, LogisticRegression(alpha=100, max_iter=500)),
        ("knn", {"n_neighbors": 5}, KNeighborsClassifier(5, weights="distance")),
    ],
)
def test_logistic_and_knn_agree_with_scikit_learn(digits, rng, name, setting, theirs):
    x, y = digits[0] + rng.normal(size=digits[0].shape), digits[1]
    ours = Trainer(probe_class(name)("none"), x, y, 10).fit(TRAIN, setting)
    np.testing.assert_allclose(
        ours.probabilities(x[TEST]), theirs.fit(x[TRAIN], y[TRAIN]).predict_proba(x[TEST]), atol=0.02
    )


@pytest.mark.parametrize("estimator", [RandomForestClassifier(20), Perceptron()], ids=repr)
def test_any_scikit_learn_classifier_can_score_the_features(blobs, tmp_path, estimator):
    first, second = (jaxufl.sweep(*blobs, methods="pca", ks=[4], classifier=estimator, out=tmp_path) for _ in range(2))
    assert first.summary["best"]["classifier"] == type(estimator).__name__ and first.best.score(*blobs) > 0.8
    assert first.summary["best"] == second.summary["best"] and "No model.npz was written" in repr(first)
