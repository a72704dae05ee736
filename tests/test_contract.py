"""What every model must do. Each row of the table of methods is tested, so a new one is too."""

import functools
import itertools
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

import jaxufl
from jaxufl.compute import devices
from jaxufl.compute.widths import unit_mask
from jaxufl.engine.graph import fit_alone, one_hot
from jaxufl.estimators.learner import step_of
from jaxufl.models import batched
from jaxufl.steps import program
from jaxufl.sweeps.methods import METHODS

# Two such calls at once can each wait for the other's thread.
BATCHED_LAPACK = re.compile(r"@lapack_.* : \(tensor<\d+x\d+x\d+x")
SHORT = {"epochs": 2, "tune_epochs": 2, "max_passes": 4, "hidden": (7,), "batch_size": 32}
OTHERS = {
    "zca": jaxufl.ZCA(),
    "elm_hidden": jaxufl.ELM(form="hidden"),
    "elm_supervised": jaxufl.ELM(form="supervised"),
    "patches": jaxufl.PatchFeatures(learner=jaxufl.KMeans(max_passes=4), patch=2, n_patches=200),
    "two_layers": jaxufl.PatchFeatures(learner=jaxufl.Dictionary(), patch=1, hidden=4, n_patches=200, whitening="zca"),
}
# These are made of the others, and need whole photographs or spectra. They have tests of their own.
COMPOSED = ("textures", "dinov2", "spectra")
FIRST_STEPS = {name: each.steps[0] for name, each in METHODS.items() if len(each.steps) == 1 and name not in COMPOSED}
FIRST_STEPS |= OTHERS
FIRST_STEPS["fisher_sae"] = METHODS["fisher_sae"].steps[0]


def quick(estimator, **settings):
    short = {name: value for name, value in SHORT.items() if name in estimator.get_params(deep=False)}
    if isinstance(estimator, jaxufl.PatchFeatures):
        del short["hidden"]
    return clone(estimator).set_params(**short | settings)


@pytest.fixture(params=FIRST_STEPS)
def estimator(request):
    return quick(FIRST_STEPS[request.param], n_components=3)


@pytest.fixture(scope="module")
def problem():
    y = np.arange(100) % 5
    return (np.random.default_rng(0).normal(size=(100, 20)) + 2 * np.eye(5, 20)[y]).reshape(100, 4, 5, 1), y


def fit_at_each_k(estimator, ks, x, y, seed=0):
    return fit_alone([step_of(estimator, is_open=True).with_k(k) for k in ks], x, y, seed)


def model_and_rows(estimator, x, y):
    """The fitted model, and rows of the kind that it learns from."""
    if isinstance(estimator.fit(x, y), jaxufl.PatchFeatures):
        return estimator.model_, x.reshape(len(x), -1).astype("f4")
    return estimator.model_, estimator.scaling_.apply(x.reshape(len(x), -1))


def spy(monkeypatch, module, name):
    """The arguments of each call of a jitted function from here on, with that function."""
    calls, jitted = [], getattr(module, name)
    monkeypatch.setattr(
        module, name, lambda *given, **named: calls.append((jitted, given, named)) or jitted(*given, **named)
    )
    return calls


def test_jit_equals_eager_and_padded_units_have_no_effect(estimator, problem, key):
    (model, rows), targets = model_and_rows(estimator, *problem), one_hot(problem[1])
    data, mask = jax.device_put((model.prepare(key, rows, targets), unit_mask(3)))

    def features(model, data, rows, mask):
        params = model.fit(key, data, mask).params
        return model.encode(
            model.refine(key, params, rows, targets, mask).params if model.refines else params, rows, mask
        )

    jitted = functools.partial(jax.jit(features), model, data, rows)
    np.testing.assert_allclose(jitted(mask), features(model, data, jax.device_put(rows), mask), atol=2e-3, rtol=2e-3)
    padded = model.trim(np.asarray(jitted(mask)), 3)
    np.testing.assert_allclose(padded, jitted(np.ones(3, "f4"))[:, : padded.shape[1]], atol=5e-3, rtol=5e-3)


def test_k_is_vmapped_and_a_row_of_a_sweep_equals_the_lone_fit(estimator, problem, monkeypatch):
    x, y = problem
    calls = spy(monkeypatch, batched, "fit_batch")
    _, (_, node), _ = fit_at_each_k(estimator, (2, 3, 4), x, y)
    jitted, given, named = calls[-1]
    assert given[3].sum(1).tolist() == [2, 3, 4]
    if not given[0].factorises:  # Fits that took turns would show as a loop over the three.
        assert not re.search(r"length=3\b", str(jitted.trace(*given, **named).jaxpr))
    lone = estimator.fit(x, y.astype(str))  # PLS would take numbers for a quantity.
    np.testing.assert_allclose(node.features("learn")[:], lone.transform(x), atol=1e-3, rtol=1e-3)


def test_training_compiles_once_for_each_width(estimator, problem):
    batched.fit_batch.clear_cache()
    for seed in (0, 1):
        fit_at_each_k(estimator, (2, 3, 4, 70), *problem, seed)
    has_lower_layer = isinstance(estimator, jaxufl.PatchFeatures) and estimator.hidden is not None
    assert batched.fit_batch._cache_size() == 2 + has_lower_layer


def test_an_accelerators_branches_give_the_cpus_features_and_lower_for_it(estimator, problem, monkeypatch):
    calls = [spy(monkeypatch, *each) for each in ((batched, "fit_batch"), (batched, "refine_batch"), (program, "run"))]
    features = []
    for profile, platforms in ((devices.CPU, ["cpu"]), (devices.ACCELERATOR, ["cuda", "tpu"])):
        with devices.using_profile(profile):
            features.append(fit_at_each_k(estimator, (2, 3, 4), *problem)[1][1].features("learn")[:])
            for (jitted, given, named), platform in itertools.product(itertools.chain(*calls), platforms):
                text = jitted.trace(*given, **named).lower(lowering_platforms=(platform,)).as_text()
                assert "@main" in text and "callback" not in text and "f64" not in text
                assert not BATCHED_LAPACK.search(text)
        for each in calls:
            each.clear()
    np.testing.assert_allclose(*features, atol=5e-3, rtol=5e-3)


def test_the_profile_decides_which_branches_are_traced(problem, monkeypatch):
    calls, texts = [spy(monkeypatch, batched, "fit_batch"), spy(monkeypatch, program, "run")], {}
    for profile in (devices.CPU, devices.ACCELERATOR):
        with devices.using_profile(profile):
            fit_at_each_k(quick(OTHERS["patches"]), (2, 3), *problem)[0][1].features("learn")
            texts[profile] = [
                str(jitted.trace(*given, **named).jaxpr) for jitted, given, named in (c[-1] for c in calls)
            ]
    assert ["scatter-add" in fit for fit, _ in texts.values()] == [True, False]
    assert ["scan" in encoding for _, encoding in texts.values()] == [True, False]


def test_batches_of_fifty_sizes_compile_at_most_eight_programs(rng):
    x = rng.normal(size=(100_000, 3))
    fitted = jaxufl.PCA().fit(x[:100])
    program.run.clear_cache()
    for size in {*range(1, 10), *np.geomspace(10, len(x), 41).astype(int)}:
        assert fitted.transform(x[:size]).shape == (size, 3)
    assert program.run._cache_size() <= 8


def test_saved_models_give_the_same_in_a_fresh_process(problem, tmp_path):
    x, y = problem
    models = {name: quick(step, n_components=3).fit(x, y) for name, step in FIRST_STEPS.items()}
    for name, model in models.items():
        jaxufl.save(model, tmp_path / f"{name}.npz")
    np.save(tmp_path / "x.npy", x)
    program = (
        "import jaxufl, numpy, pathlib\n"
        "for path in pathlib.Path().glob('*.npz'):\n"
        "    numpy.save(path.stem, jaxufl.load(path).transform(numpy.load('x.npy')))"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    for name, model in models.items():
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), model.transform(x))


def test_a_model_added_as_one_file_pickles_and_loads_without_being_imported(problem, tmp_path):
    page = (Path(__file__).parents[1] / "docs/walk-throughs.md").read_text(encoding="utf-8")
    (tmp_path / "contrastive.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0])
    np.save(tmp_path / "x.npy", problem[0])
    opening = "import jaxufl.models, numpy, pickle\njaxufl.models.__path__.append('.')\nx = numpy.load('x.npy')\n"
    fit = (
        "from jaxufl.estimators.learner import estimator_for\n"
        "from jaxufl.models.contrastive import Contrastive\n"
        "fitted = estimator_for(Contrastive)(3).fit(x)\n"
        "jaxufl.save(pickle.loads(pickle.dumps(fitted)), 'model.npz'), numpy.save('before', fitted.transform(x))"
    )
    for lines in (fit, "numpy.save('after', jaxufl.load('model.npz').transform(x))"):
        subprocess.run([sys.executable, "-c", opening + lines], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "after.npy"), np.load(tmp_path / "before.npy"))


ONE_OF_EACH_CLASS = {type(step): quick(step) for step in reversed(FIRST_STEPS.values())}
ONE_OF_EACH_CLASS[jaxufl.PatchFeatures].set_params(patch=1, image_shape=(1, 1, -1), grid=1, whitening="zca")
CHECKED = [*ONE_OF_EACH_CLASS.values(), jaxufl.LinearSVM()]


@estimator_checks.parametrize_with_checks(CHECKED)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("transformer", ONE_OF_EACH_CLASS.values(), ids=lambda each: type(each).__name__)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_feature_names_and_pandas_output(transformer):
    name = type(transformer).__name__
    estimator_checks.check_transformer_get_feature_names_out_pandas(name, transformer)
    estimator_checks.check_set_output_transform_pandas(name, transformer)
