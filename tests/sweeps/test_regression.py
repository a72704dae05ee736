import json

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics, svm
from sklearn.base import is_regressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import cross_val_score

import jaxufl
from jaxufl import data
from jaxufl.cli.main import main
from jaxufl.probes import REGRESSION_PROBES, probe_class
from jaxufl.probes.base import RegressionTrainer
from jaxufl.tasks.errors import R2, error_columns


def linear_problem(n_rows, seed=0):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(n_rows, 5))
    return x, 1000 + x @ [3, -2, 1, 0, 0] + generator.normal(size=n_rows)


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (np.linspace(0, 1, 60), "regression"),
        (np.arange(60) ** 2, "regression"),
        (np.random.default_rng(0).normal(50, 8, 3000).round(), "regression"),
        ([f"{value},5" for value in range(60)], "regression"),
        (np.arange(60) % 3 + 0.5, None),
        (np.arange(400) % 40, None),
        (np.arange(400) % 40 * 7 + 1000, None),
        ([*range(10), *[None] * 50], None),
        ([f"{value % 30:03}" for value in range(60)], None),
    ],
)
def test_the_task_follows_from_the_labels(rng, labels, task):
    assert data.from_arrays(rng.normal(size=(len(labels), 3)), labels).recipe.task == task


def test_whole_numbers_say_which_task_was_taken_and_the_option_overrides_it(rng):
    x, grades = rng.normal(size=(60, 3)), np.arange(60) % 6 - 1
    assert "--task=regression takes" in data.from_arrays(x, grades + 2).description[1]
    assert "--task=classification takes" in data.from_arrays(x, np.arange(60) ** 2).description[1]
    np.testing.assert_array_equal(
        data.from_arrays(x, grades, options=data.ReadOptions(task="regression")).targets, grades
    )


def test_text_among_targets_and_a_copy_of_the_target_are_refused():
    x, y = linear_problem(60)
    with pytest.raises(ValueError, match=r"must hold numbers, but it has '<0\.1'"):
        data.from_arrays(x, ["<0.1", *y[1:]])
    with pytest.raises(ValueError, match="read off 'log_price'"):
        data.from_arrays(pd.DataFrame(x).add_prefix("f").assign(log_price=np.log(y)), y)


def test_a_lone_category_is_not_taken_for_the_label_beside_a_likely_target(tmp_path):
    x, y = linear_problem(60)
    pd.DataFrame({"area": x[:, 0], "region": ["north", "south"] * 30, "price": y}).to_csv(
        tmp_path / "a.csv", index=False
    )
    with pytest.raises(ValueError, match="could be the label: 'region', 'price'"):
        data.load(tmp_path / "a.csv")
    assert data.load(tmp_path / "a.csv", options=data.ReadOptions(task="regression")).recipe.layout.label == "price"


@pytest.mark.parametrize(
    ("name", "setting", "theirs"),
    [
        ("ridge", {"c": 1e6}, linear_model.LinearRegression()),
        ("svr", {"c": 1.0}, svm.LinearSVR(epsilon=0.05, loss="squared_epsilon_insensitive", dual=False)),
        ("rbf", {"c": 3.0, "gamma": 0.1}, svm.SVR(C=3, gamma=0.1, epsilon=0.05, tol=0.03)),
    ],
)
def test_probes_agree_with_scikit_learn(name, setting, theirs):
    x, y = linear_problem(300)
    ours = RegressionTrainer(probe_class(name, "regression")("none"), x, y).fit(np.arange(200), setting)
    mean, deviation = y[:200].mean(), y[:200].std()
    expected = mean + deviation * theirs.fit(x[:200], (y[:200] - mean) / deviation).predict(x[200:])
    np.testing.assert_allclose(ours.predict(x[200:]), expected, atol=0.05)


def test_pls_agrees_with_scikit_learn():
    x, y = load_diabetes(return_X_y=True)
    ours, theirs = jaxufl.PLS(6, scaling="center").fit(x, y), PLSRegression(6, scale=False).fit(x, y)
    np.testing.assert_allclose(ours.transform(x), theirs.transform(x), atol=1e-5)
    np.testing.assert_allclose(ours.components_, theirs.x_loadings_.T, atol=1e-4)


def test_the_errors_are_scikit_learns_and_their_standard_errors_are_true(rng):
    units, draws = np.arange(200) // 2, []
    for _ in range(400):
        y = rng.normal(size=100).repeat(2)  # Each row twice, as one unit.
        guess = y + 0.5 * rng.normal(size=100).repeat(2)
        draws.append([R2.score(y, guess), R2.standard_error(y, guess, units), *error_columns(y, guess, units).values()])
    theirs = [
        each(y, guess) for each in (metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error)
    ]
    np.testing.assert_allclose(draws[-1][::2], theirs)
    np.testing.assert_allclose(np.std(draws, axis=0)[::2], np.mean(draws, axis=0)[1::2], rtol=0.12)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    (x, y), folder = linear_problem(1000), tmp_path_factory.mktemp("regression")
    pd.DataFrame(x).add_prefix("f").assign(strength=y).to_csv(folder / "train.csv", index=False)
    return folder, jaxufl.sweep(folder / "train.csv", methods=["pls", "pca"], ks=[1, 5], out=folder / "run")


def test_a_sweep_reports_its_errors_beside_the_mean_and_the_raw_columns(run):
    folder, result = run
    summary = json.loads((folder / "run" / "summary.json").read_text())
    best, baselines = summary["best"], summary["baselines"]
    assert (summary["task"], summary["metric"]) == ("regression", "r2")
    assert best["test_interval"][0] < 14 / 15 < best["test_interval"][1]
    assert best["test_rmse_interval"][0] < 1 < best["test_rmse_interval"][1] < 3 < baselines["mean_rmse"]
    assert abs(baselines["mean"]) < 0.01 and baselines["raw_mae"] == pytest.approx(best["test_mae"], rel=0.05)
    table = pd.read_csv(folder / "run" / "test_predictions.csv")
    assert metrics.r2_score(table["label"], table["prediction"]) == pytest.approx(best["test_score"])
    assert "RMSE is" in repr(result) and (folder / "run" / "predicted.png").exists()


def test_the_model_is_a_regressor_whose_intervals_cover_fresh_rows(run):
    model, (x, y) = jaxufl.load(run[0] / "run"), linear_problem(5000, seed=1)
    low, high = model.predict_interval(x).T
    assert 0.87 < np.mean((low <= y) & (y <= high)) < 0.93
    assert is_regressor(model) and model.score(x, y) == pytest.approx(metrics.r2_score(y, model.predict(x)))
    assert cross_val_score(model, x[:200], y[:200], cv=2).min() > 0.85
    with pytest.raises(ValueError, match="too few for a"):
        model.predict_interval(x, 0.9999)


def test_predict_writes_numbers_and_bounds(run, capsys):
    folder, result = run
    main(["predict", f"--model={folder}/run", f"--data={folder}/train.csv", f"--out={folder}/p.csv", "--interval=0.8"])
    written = pd.read_csv(folder / "p.csv")
    np.testing.assert_allclose(written[["lower", "upper"]], result.best.predict_interval(folder / "train.csv", 0.8))
    assert "RMSE" in capsys.readouterr().out


def test_a_run_goes_on_and_its_choice_does_not_read_test_targets(tmp_path):
    (x, y), (x_test, y_test) = linear_problem(80), linear_problem(40, seed=1)
    options = {"X_test": x_test, "methods": ["pls"], "n_labeled": 40}
    jaxufl.sweep(x, y, y_test=y_test, ks=[1], out=tmp_path, **options)
    resumed = jaxufl.sweep(x, y, y_test=y_test, ks=[2], out=tmp_path, **options)
    other = jaxufl.sweep(x, y, y_test=-y_test, ks=[1, 2], **options)
    np.testing.assert_allclose(resumed.table["val_score"], other.table["val_score"], atol=1e-6)


def test_noise_is_called_noise_even_where_pls_could_fit_it(rng):
    result = jaxufl.sweep(rng.normal(size=(150, 200)), rng.normal(size=150), methods=["pls", "raw"], ks=[1, 8])
    assert abs(result.summary["best"]["test_score"]) < 0.1 and "looks like noise" in repr(result)
    assert result.table["val_score"].max() < 0.1


def test_a_repeating_id_is_the_group(rng):
    patient = np.arange(200) // 5
    frame = pd.DataFrame(rng.normal(size=(40, 4))[patient] + 0.3 * rng.normal(size=(200, 4))).add_prefix("f")
    result = jaxufl.sweep(
        frame.assign(patient_id=patient), rng.normal(size=40)[patient], methods=["raw"], classifier="kernel_ridge"
    )
    assert "by 'patient_id'" in repr(result) and result.summary["best"]["test_score"] < 0.2


@pytest.mark.parametrize("probe", [*REGRESSION_PROBES, ExtraTreesRegressor(20)], ids=str)
def test_every_probe_sweeps_with_unlabelled_rows(probe):
    x, y = linear_problem(300)
    y[200:] = np.nan
    result = jaxufl.sweep(x, y, methods="pca", ks=5, classifier=probe, metric="neg_mean_absolute_error", repeats=1)
    best = result.summary["best"]
    assert best["test_score"] == pytest.approx(-best["test_mae"]) and best["test_mae"] < 1.6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["fda"]}, "fda needs classes"),
        ({"classifier": "logistic"}, "must be one of ridge, svr"),
        ({"classifier": svm.SVC()}, "does not suit"),
        ({"metric": "accuracy"}, "This is a regression"),
    ],
)
def test_what_needs_classes_says_so(options, message):
    with pytest.raises(ValueError, match=message):
        jaxufl.sweep(*linear_problem(60), **options)
