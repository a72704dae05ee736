import tracemalloc

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.svm import SVC, LinearSVC

import jaxufl
from jaxufl.probes import libsvm, probe_class
from jaxufl.probes.base import Trainer
from jaxufl.probes.classifier import calibrate


def objective(model, x, y):
    scores = model.decision_function(x).reshape(len(x), -1)
    signs = np.where(y[:, None] == model.classes_[-scores.shape[1] :], 1, -1)
    norm = np.square(model.coef_).sum() + np.square(model.intercept_).sum()
    return norm / 2 + model.C * np.square(np.maximum(0, 1 - signs * scores)).sum()


@pytest.mark.parametrize("c", [0.001, 0.1, 10])
@pytest.mark.parametrize("problem", ["digits", "two classes", "wide"])
def test_linear_svm_reaches_linear_svcs_objective(digits, rng, problem, c):
    x, y = digits[0] / 16, digits[1]
    if problem == "two classes":
        y = y % 2
    if problem == "wide":
        x = np.maximum(0, x @ rng.normal(size=(64, 900))) / 10
    theirs = LinearSVC(C=c, tol=1e-6, dual=False).fit(x, y)
    assert objective(jaxufl.LinearSVM(c).fit(x, y), x, y) == pytest.approx(objective(theirs, x, y), rel=1e-3)


@pytest.mark.parametrize(("n_rows", "n_columns"), [(90, 20), (30, 50), (1100, 1150), (2500, 1030)])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_ridge_matches_scikit_learn_on_a_weighted_subset(rng, n_rows, n_columns, n_classes):
    x, y = rng.normal(size=(n_rows, n_columns)).astype("f4") / n_columns**0.5, rng.integers(n_classes, size=n_rows)
    rows, padded = rng.permutation(n_rows)[5:], np.column_stack([x, np.ones(n_rows)])
    ours = Trainer(probe_class("ridge")("none", balanced=True), x, y, n_classes).fit(rows, {"c": 3.0}).scores(x)
    theirs = RidgeClassifier(1 / 6, fit_intercept=False, class_weight="balanced").fit(padded[rows], y[rows])
    expected = theirs.decision_function(padded).reshape(n_rows, -1)
    np.testing.assert_allclose(ours[:, -expected.shape[1] :], expected, atol=1e-3)


def test_a_warm_start_takes_fewer_steps(digits):
    warm = jaxufl.LinearSVM(0.009, warm_start=True).fit(*digits).set_params(C=0.01).fit(*digits)
    assert warm.n_iter_ < jaxufl.LinearSVM(0.01).fit(*digits).n_iter_


def test_float32_features_are_not_copied(rng):
    x = rng.random((100_000, 200), "f4")
    tracemalloc.start()
    model = jaxufl.LinearSVM(0.01).fit(x, x[:, 0] > 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 3 and model.score(x, x[:, 0] > 0.5) > 0.98


@pytest.mark.parametrize("n_classes", [2, 10])
@pytest.mark.parametrize("copies", [1, 3], ids=["direct", "precomputed"])
@pytest.mark.parametrize("kind", ["svc", "rbf"])
def test_the_plain_array_form_predicts_as_libsvm_does(digits, rng, kind, copies, n_classes):
    x, y = np.tile(digits[0] / 16, copies), digits[1] % n_classes
    rows, new = (
        np.argsort(y[:400], kind="stable"),
        x + 0.4 * rng.normal(size=x.shape),
    )  # Noise makes tied votes.
    ours = Trainer(probe_class(kind)("none"), x, y, n_classes).fit(rows, {"c": 2.0, "gamma": 0.02 * (kind == "rbf")})
    theirs = SVC(kernel="rbf" if kind == "rbf" else "linear", C=2.0, gamma=0.02, tol=libsvm.TOLERANCE).fit(
        x[rows], y[rows]
    )
    assert np.mean(ours.predict(new) == theirs.predict(new)) > 0.997
    np.testing.assert_array_equal(ours.probabilities(new).argmax(1), ours.predict(new))


@pytest.mark.parametrize("columns", [64, 1300], ids=["tall", "wide"])
def test_leaving_rows_out_and_folded_scaling_equal_doing_it_outright(digits, rng, columns):
    x, y = np.maximum(0, digits[0] @ rng.normal(size=(64, columns))), digits[1]
    folded = Trainer(probe_class("linear_svm")("coates"), x.astype("f4"), y, 10).fit(np.arange(400), {"c": 0.001})
    z = (x - x.mean(0)) / np.sqrt(x.var(0) + 0.01)
    expected = LinearSVC(C=0.001, tol=1e-8).fit(z[:400], y[:400]).decision_function(z)
    np.testing.assert_allclose(folded.scores(x), expected, atol=0.02)


def test_calibration_recovers_a_known_sharpness(rng):
    scores = rng.normal(size=(5000, 4))
    y = (3 * scores + rng.gumbel(size=scores.shape)).argmax(1)
    assert calibrate(scores, y)[0] == pytest.approx(3, rel=0.07)


def test_with_every_row_a_landmark_nystroem_is_kernel_ridge(digits):
    x, y, rows = digits[0].astype("f4"), digits[1], np.arange(400)
    approximate, exact = (
        Trainer(probe_class(name)(), x, y, 10).fit(rows, {"c": 10.0, "gamma": 0.5}).scores(x)
        for name in ("nystroem", "kernel_ridge")
    )
    np.testing.assert_allclose(approximate, exact, atol=0.01)
