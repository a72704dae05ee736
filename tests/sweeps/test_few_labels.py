"""Unlabelled rows must help where classes are clusters and do no harm elsewhere, and the choice must survive noise."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, make_moons
from sklearn.kernel_ridge import KernelRidge
from sklearn.semi_supervised import LabelSpreading

import jaxufl
from jaxufl.probes import probe_class, propagation
from jaxufl.probes.base import Trainer
from jaxufl.report.sentences import answer
from jaxufl.tasks.choice import best_point, describe_winner
from jaxufl.tasks.rows import Row


def draws(y, each, count=10):
    generator = np.random.default_rng(0)
    classes = [np.flatnonzero(y == code) for code in range(y.max() + 1)]
    return [np.concatenate([generator.permutation(rows)[:each] for rows in classes]) for _ in range(count)]


def accuracies(name, x, y, each, test_rows=500):
    """Of ten draws of labels, on the last rows. A row of class -1 belongs to no class."""
    x, is_scored = x.astype("f4"), y[-test_rows:] >= 0
    probe, chosen = probe_class(name)(), draws(y[:-test_rows], each)
    if name == "propagation":
        trainer = Trainer(probe, x[:-test_rows], y[:-test_rows], y.max() + 1)
        fits = trainer.fit_folds(chosen, probe.grid()[0][0], [None] * len(chosen))
    else:
        trainers = (Trainer(probe, x[rows], y[rows], y.max() + 1) for rows in chosen)
        fits = [trainer.fit(np.arange(len(trainer.features)), probe.grid()[0][0]) for trainer in trainers]
    return np.array([np.mean((fit.predict(x[-test_rows:]) == y[-test_rows:])[is_scored]) for fit in fits])


@pytest.fixture(scope="module")
def all_digits():
    x, y = load_digits(return_X_y=True)
    rows = np.random.default_rng(0).permutation(len(y))
    return x[rows], y[rows]


@pytest.mark.filterwarnings("ignore")  # LabelSpreading's own.
def test_propagation_beats_label_spreading(all_digits):
    gains = []
    for shift in (600, 1200, 0):
        x, y = (np.roll(each, shift, axis=0) for each in all_digits)
        given = [np.where(np.isin(np.arange(len(y) - 500), rows), y[:-500], -1) for rows in draws(y[:-500], 5)]
        theirs = [LabelSpreading("knn", n_neighbors=7, alpha=0.9).fit(x[:-500], each) for each in given]
        gains += list(accuracies("propagation", x, y, 5) - [fit.score(x[-500:], y[-500:]) for fit in theirs])
    assert np.mean(gains) > 0.01


@pytest.mark.parametrize("pool", ["uneven", "foreign", "cancer", "no clusters"])
def test_an_awkward_pool_does_no_harm(all_digits, rng, pool):
    x, y = all_digits
    if pool == "uneven":
        is_kept = (y % 2 == 0) | (rng.random(len(y)) < 0.1)
        x, y = x[is_kept], y[is_kept]
    elif pool == "foreign":
        y = np.where(y < 7, y, -1)
    elif pool == "cancer":
        x, y = (each[np.random.default_rng(0).permutation(569)] for each in load_breast_cancer(return_X_y=True))
        x = x / x.std(0)
    else:
        x = rng.normal(size=(1000, 10))
        y = (x[:, 0] + x[:, 1] > 0) * 1
    each = 3 if y.max() > 1 else 15
    with_pool, alone = (accuracies(name, x, y, each, 250) for name in ("propagation", "kernel_ridge"))
    assert with_pool.mean() > alone.mean() - 0.01


def test_kernel_ridge_agrees_with_scikit_learn(digits):
    x, y = digits[0] / 40, digits[1]
    ours = Trainer(probe_class("kernel_ridge")("none"), x, y, 10).fit(np.arange(400), {"c": 5.0, "gamma": 0.5})
    theirs = KernelRidge(alpha=0.1, kernel=lambda a, b: 1 + np.exp(-0.5 * np.square(a - b).sum()))
    theirs.fit(x[:400], 2 * np.eye(10)[y[:400]] - 1)
    np.testing.assert_allclose(ours.scores(x[400:420]), theirs.predict(x[400:420]), atol=1e-6)


@pytest.fixture(scope="module")
def stripes():
    """Two long clusters side by side. Their labels lie towards opposite ends, so the nearer is often wrong."""
    y = np.arange(900) % 2
    x = np.random.default_rng(0).normal(size=(900, 2)) * [1, 0.15] + y[:, None] * [0, 2]
    labels = np.full(600, None)
    labels[:2], x[:2] = ("lower", "upper"), [[-1, 0], [1, 2]]
    return x[:600], labels, x[600:], np.array(["lower", "upper"])[y[600:]]


def test_one_label_a_class_is_enough_and_the_graph_holds_no_test_row(stripes, tmp_path, monkeypatch):
    x, labels, x_test, y_test = stripes
    sizes, build = [], propagation.neighbor_graph
    monkeypatch.setattr(propagation, "neighbor_graph", lambda points, k: sizes.append(len(points)) or build(points, k))
    result = jaxufl.sweep(x, labels, X_test=x_test, y_test=y_test, out=tmp_path)
    assert result.summary["best"]["method"] == "raw[propagation]" and result.summary["best"]["test_score"] > 0.9
    assert sizes == [600] and "nothing can be validated" in repr(result)
    assert jaxufl.load(tmp_path).score(x_test, y_test) == result.summary["best"]["test_score"]
    assert result.best.fit(x, labels).score(x_test, y_test) > 0.9


def test_one_label_a_class_and_no_test_rows_gives_a_model_without_a_score(stripes, tmp_path):
    x, labels, x_test, y_test = stripes
    result = jaxufl.sweep(x, labels, methods=["raw"], classifier="propagation", out=tmp_path)
    assert result.summary["best"]["test_score"] is None and "there is no score" in repr(result)
    assert result.best.score(x_test, y_test) > 0.9 and (tmp_path / "report.html").exists()


def test_all_folds_share_one_graph_and_one_program(all_digits, monkeypatch):
    calls, spread = [], propagation.spread_labels
    monkeypatch.setattr(propagation, "spread_labels", lambda *given: calls.append(given[:2]) or spread(*given))
    result = jaxufl.sweep(*all_digits, methods=["raw"], classifier="propagation", n_labeled=50)
    assert [labels.shape[1] for _, labels in calls] == [15, 1] and calls[0][0] is calls[1][0]
    assert (calls[0][1] >= 0).sum(0).tolist() == [40] * 15 and result.summary["best"]["test_score"] > 0.9


def test_the_last_fit_on_every_label_still_learns_from_the_pool():
    x, y = make_moons(900, noise=0.06, random_state=0)
    result = jaxufl.sweep(x[:12], y[:12], X_unlabeled=x[12:600], methods=["raw"], classifier="propagation", repeats=1)
    assert result.summary["refit_on_all_labels"] and result.best.score(x[600:], y[600:]) > 0.97


def point(method, score, prior=None):
    return [Row(method, 8, 0, val_accuracy=score, val_score=score, val_stderr=0.1, val_log_loss=1.0, prior=prior)]


def test_the_usual_winner_is_chosen_unless_another_is_clearly_ahead():
    usual = point("omp", 0.5, prior=2)
    assert best_point([point("raw", 0.6, prior=0), usual]) is usual
    assert best_point([point("raw", 0.9, prior=0), usual]) is not usual
    assert best_point([point("raw", 0.51), point("omp", 0.5)])[0].method == "raw"


@pytest.mark.parametrize(
    ("raw", "interval", "said"),
    [
        (0.2, [0.6, 0.9], ["cannot tell it from pca: they are level"]),
        (0.75, [0.6, 0.9], ["cannot tell it from pca:", "No learned feature clearly beat the raw columns"]),
        (0.2, [0.4, 0.7], ["cannot tell it from pca:", "Nothing clearly beat chance"]),
    ],
)
def test_the_answer_says_what_the_choice_does_not_show(raw, interval, said):
    rows = [*point("raw", raw), *point("pca", 0.72), *point("dae", 0.8), *point("rbm", 0.6)]
    best = describe_winner(rows) | {"method": "dae", "k": 8, "test_score": 0.7, "test_interval": interval}
    summary = {"best": best, "complete": True, "metric": "accuracy", "repeats": 1, "baselines": {"majority": 0.5}}
    doubts = [line for line in answer(summary | {"methods": ["raw", "dae"]})[3:] if "smaller K" not in line]
    assert len(doubts) == len(said) and all(words in " ".join(doubts) for words in said)
