"""The public names can be read by an editor, and have scikit-learn's habits."""

import dataclasses
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import flax.linen as nn
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy.integrate import trapezoid
from sklearn import decomposition, inspection, metrics
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import jaxufl
from jaxufl import estimators
from jaxufl.cli import sweep as sweep_command

ESTIMATORS = [getattr(estimators, name) for name in estimators.__all__]
FUNCTIONS = [jaxufl.sweep, jaxufl.save, jaxufl.load, jaxufl.load_result, jaxufl.SweepResult.plot]


@pytest.mark.parametrize("public", [*ESTIMATORS, jaxufl.Pipeline, *FUNCTIONS], ids=lambda each: each.__name__)
def test_every_parameter_is_explicit_typed_and_described(public):
    parameters = [each for name, each in inspect.signature(public).parameters.items() if name != "self"]
    assert all(each.annotation is not each.empty and each.kind is not each.VAR_KEYWORD for each in parameters)
    assert [each.name for each in parameters if not re.search(rf"^ +{each.name}: ", public.__doc__, re.M)] == []
    assert ">>>" in public.__doc__ or not inspect.isclass(public)


@pytest.mark.parametrize("kind", [each for each in ESTIMATORS if hasattr(each, "model_class")], ids=repr)
def test_an_estimator_has_its_models_settings_and_defaults(kind):
    lacking = {field.name for field in dataclasses.fields(kind.model_class)} - set(kind().get_params())
    assert kind().to_model() == kind.model_class() and lacking <= {"encoder", "decoder"}


def test_every_flag_of_the_command_is_a_keyword_of_sweep():
    not_keywords = {"data", "test", "unlabeled", "set", "import", "dry_run"}
    missing = set(sweep_command.define_flags()) - set(inspect.signature(jaxufl.sweep).parameters)
    assert missing == not_keywords


def test_a_type_checker_rejects_misspelt_names(tmp_path):
    pytest.importorskip("mypy")
    lines = ["import jaxufl", "jaxufl.Autoencoder(epocs=3)", "jaxufl.sweep([], [], method=[])", "jaxufl.Autoencodr"]
    (tmp_path / "user.py").write_text("\n".join([*lines, "jaxufl.Autoencoder(epochs=3).fit([]).transform([])"]))
    command = [sys.executable, "-m", "mypy", tmp_path / "user.py"]
    variables = os.environ | {"PYTHONPATH": str(Path(sys.prefix, "numpy-types"))}  # As in `make lint`.
    printed = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=variables, capture_output=True, text=True
    ).stdout
    assert re.findall(r"user\.py:(\d+): error", printed) == ["2", "3", "4"]


def test_an_error_names_the_keyword(blobs):
    with pytest.raises(ValueError, match="In Python, write n_labeled= as keywords"):
        jaxufl.sweep(*blobs, methods="raw", n_labeled=2)


@pytest.mark.parametrize("whiten", [False, True])
def test_pca_explains_and_inverts_as_scikit_learn_does(blobs, whiten):
    x = blobs[0] * np.arange(1, 7)
    ours, theirs = jaxufl.PCA(3, whiten=whiten).fit(x), decomposition.PCA(3, whiten=whiten).fit(x)
    np.testing.assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_, rtol=1e-4)
    rebuilt = (model.inverse_transform(model.transform(x)) for model in (ours, theirs))
    np.testing.assert_allclose(*rebuilt, atol=1e-3)


def test_k_means_gives_clusters_and_centres_in_the_inputs_units(blobs):
    x = 100 * blobs[0] + 1000 * blobs[1][:, None]
    model = jaxufl.KMeans(3).fit(x)
    assert metrics.adjusted_rand_score(blobs[1], model.labels_) == 1
    np.testing.assert_array_equal(model.predict(x), model.labels_)
    np.testing.assert_allclose(model.cluster_centers_, [x[model.labels_ == k].mean(0) for k in range(3)], atol=0.01)


@pytest.mark.parametrize("skew", [False, True])
def test_a_mixtures_density_integrates_to_one_in_the_inputs_units(rng, skew):
    normal, grid = rng.normal(size=(500, 1)), np.linspace(-8, 8, 20_000)[:, None]
    x, grid = (np.exp(2 * each) if skew else 50 * each + 7 for each in (normal, grid))
    model = jaxufl.GaussianMixture(3).fit(x)
    assert trapezoid(np.exp(model.score_samples(grid)), grid[:, 0]) == pytest.approx(1, abs=0.03)
    assert model.score(x) == pytest.approx(model.score_samples(x).mean())


def test_an_rbm_samples_the_rows_that_it_learned():
    x = np.tile([[0, 0, 5, 5], [5, 5, 0, 0]], (64, 1))
    samples = jaxufl.RBM(3, epochs=400, learning_rate=0.05).fit(x).sample(200)
    shares = [np.all(samples == row, axis=1).mean() for row in x[:2]]
    assert sum(shares) > 0.8 and min(shares) > 0.2


class Bend(nn.Module):
    size: int = 32

    @nn.compact
    def __call__(self, x):
        return nn.tanh(nn.Dense(self.size)(nn.tanh(nn.Dense(self.size)(x))))


def test_an_autoencoder_trains_the_users_networks_and_saves_them(rng, tmp_path):
    t = rng.uniform(-1.5, 1.5, 400)
    curve, settings = np.column_stack([t, t**2, np.sin(3 * t)]), {"activation": "linear", "epochs": 300}
    deep = jaxufl.Autoencoder(1, encoder=nn.Sequential([nn.Dense(16), nn.relu]), decoder=Bend(), **settings)
    assert clone(deep).fit(curve).objective(curve) < 0.3 * jaxufl.Autoencoder(1, **settings).fit(curve).objective(curve)
    result = jaxufl.sweep(curve, np.abs(t) > 0.7, methods={"deep": deep}, ks=[1, 2], repeats=1, out=tmp_path)
    np.testing.assert_array_equal(jaxufl.load(tmp_path).transform(curve), result.best.transform(curve))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("run")
    y = pd.Series(["no", "yes"] * 100)
    frame = pd.DataFrame({"signal": rng.normal(size=200) + 2.5 * (y == "yes"), "noise": rng.normal(size=200)})
    frame = frame.assign(soil=rng.choice(["clay", "sand"], 200), noise=frame["noise"].mask(frame.index % 9 == 0))
    return frame, y, folder, jaxufl.sweep(frame, y, methods=["fda_elm"], ks=[4, 8], repeats=1, out=folder)


pytestmark = pytest.mark.filterwarnings("ignore:.*missing cells")


def test_the_best_model_is_fitted_afresh_in_cross_validation(run, rng):
    frame, y, _, result = run
    assert cross_val_score(result.best, frame, y, cv=3, scoring="roc_auc").mean() > 0.9
    assert cross_val_score(result.best, frame, rng.permutation(y), cv=3).mean() < 0.62
    with pytest.raises(NotFittedError):
        clone(result.best).predict(frame)


def test_the_best_model_can_be_inspected_and_displayed(run):
    frame, y, _, result = run
    importances = inspection.permutation_importance(result.best, frame, y, n_repeats=2, random_state=0)
    assert importances.importances_mean[0] > 0.25 > np.abs(importances.importances_mean[1:]).max()
    confusion = metrics.ConfusionMatrixDisplay.from_estimator(result.best, frame, y, ax=Figure().add_subplot())
    assert np.trace(confusion.confusion_matrix) == round(200 * result.best.score(frame, y))
    assert metrics.RocCurveDisplay.from_estimator(result.best, frame, y, ax=Figure().add_subplot()).roc_auc > 0.9


def test_a_finished_run_loads_as_its_result_and_plots_on_given_axes(run):
    frame, _, folder, result = run
    loaded, ax = jaxufl.load_result(folder), Figure().add_subplot()
    assert loaded.table.equals(result.table) and repr(loaded) == repr(result)
    np.testing.assert_array_equal(loaded.best.predict(frame), result.best.predict(frame))
    assert loaded.plot(ax=ax) is ax.figure and ax.lines[0].get_ydata().tolist() == result.table["test_score"].tolist()


def test_predict_takes_paths(run, digits, tmp_path):
    frame, _, folder, result = run
    frame.to_csv(tmp_path / "new.csv", index=False)
    np.testing.assert_array_equal(jaxufl.load(folder).predict(tmp_path / "new.csv"), result.best.predict(frame))
    images = (15 * digits[0][:200]).reshape(-1, 8, 8).astype("u1")
    best, paths = jaxufl.sweep(images, digits[1][:200], methods="raw").best, [f"{tmp_path}/{i}.png" for i in range(3)]
    for image, path in zip(images, paths, strict=False):
        Image.fromarray(image).save(path)
    assert best.predict(paths).tolist() == best.predict(images[:3]).tolist()


@pytest.mark.parametrize(
    "metric", ["roc_auc", "neg_log_loss", metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label="yes")], ids=str
)
def test_any_scorer_is_the_metric(run, tmp_path, metric):
    frame, y, *_ = run
    test = {"X_test": frame[120:], "y_test": y[120:]}
    result = jaxufl.sweep(frame[:120], y[:120], **test, methods="pca", ks=[1, 3], metric=metric, out=tmp_path)
    best = result.summary["best"]
    assert best["test_score"] == pytest.approx(metrics.get_scorer(metric)(result.best, frame[120:], y[120:]))
    assert best["test_interval"][0] < best["test_score"] < best["test_interval"][1]
    assert f"is {best['test_score']:.3f}" in (tmp_path / "report.html").read_text()


def test_the_default_plan_races_under_a_loss(run):
    frame, y, *_ = run
    assert -0.45 < jaxufl.sweep(frame, y, metric="neg_log_loss", repeats=1).summary["best"]["val_score"] < 0


@pytest.mark.parametrize(
    "estimator",
    [
        jaxufl.PCA(4, whiten=True),
        jaxufl.ZCA(4),
        jaxufl.FDA(2),
        jaxufl.Dictionary(4),
        jaxufl.ELM(4),
        jaxufl.Autoencoder(4, epochs=1),
        jaxufl.RBM(4, epochs=1),
        jaxufl.PLS(2),
        jaxufl.StackedAutoencoder(4, hidden=8, epochs=1),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_large_table_gets_the_features_that_its_rows_get_alone(estimator, rng):
    x = rng.normal(3, rng.uniform(0.5, 2, 200), (3000, 200)).astype("f4")
    x[:, 0] = 7
    for offset in (0, 1e4):  # The second is too large to fold into the weights.
        fitted = estimator.fit(x[:300] + offset, np.arange(300) % 3)
        np.testing.assert_allclose(fitted.transform(x + offset)[-8:], fitted.transform(x[-8:] + offset), atol=1e-4)
        spoilt = x + offset
        spoilt[-1, 0] = np.inf
        with pytest.raises(ValueError, match="infinity"):
            fitted.transform(spoilt)
