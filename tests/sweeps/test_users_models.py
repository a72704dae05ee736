"""A user's own models and steps do in a sweep, and after saving, what they do alone."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import Normalizer

import jaxufl
from jaxufl.compute import noise
from jaxufl.estimators.learner import estimator_for
from jaxufl.models.base import Fit, Model, static
from jaxufl.sweeps.methods import Method

SMALL = {"ks": [4], "repeats": 1, "c": 10}


class Projection(Model):
    def fit(self, key, data, mask):
        return Fit({"weights": noise.normal(key, (len(mask), data.shape[1]))})

    def encode(self, params, x, mask):
        return x @ params["weights"].T * mask[None]


class Layer(NamedTuple):
    weights: jnp.ndarray


class LayerWithMethod(Layer):
    def apply(self, x):
        return x @ self.weights.T


def saved_and_loaded(model, folder):
    jaxufl.save(model, folder / "saved.npz")
    return jaxufl.load(folder / "saved.npz")


def layered(layer):
    class Layered(Projection):
        def fit(self, key, data, mask):
            return Fit({"layer": layer(super().fit(key, data, mask).params["weights"])})

        def encode(self, params, x, mask):
            return x @ params["layer"].weights.T * mask[None]

    return estimator_for(Layered)(3)


def test_named_tuples_of_parameters_load_whole_or_are_refused(blobs, tmp_path):
    x, model = blobs[0], layered(Layer).fit(blobs[0])
    np.testing.assert_array_equal(saved_and_loaded(model, tmp_path).transform(x), model.transform(x))
    with pytest.raises(ValueError, match=r"LayerWithMethod .* only be saved with pickle"):
        jaxufl.save(layered(LayerWithMethod).fit(x), tmp_path / "other.npz")


def test_a_function_as_a_setting_loads_if_it_is_the_default_and_is_refused_if_not(blobs, tmp_path):
    class Squashed(Projection):
        squash: Callable = static(jnp.tanh)

        def encode(self, params, x, mask):
            return self.squash(super().encode(params, x, mask))

    x, model = blobs[0], estimator_for(Squashed)(3).fit(blobs[0])
    np.testing.assert_array_equal(saved_and_loaded(model, tmp_path).transform(x), model.transform(x))
    result = jaxufl.sweep(*blobs, methods=[estimator_for(Squashed)(squash=lambda x: x / 2)], out=tmp_path, **SMALL)
    assert "No model.npz was written" in repr(result) and result.best.score(*blobs) > 0.6


def test_a_class_that_is_defined_again_loads_as_the_one_that_was_saved(blobs, tmp_path):
    def define(power):
        class Cell(Projection):
            def encode(self, params, x, mask):
                return super().encode(params, x, mask) ** power

        return estimator_for(Cell)(3).fit(blobs[0])

    for model in [define(power) for power in (1, 2, 3)]:
        np.testing.assert_array_equal(saved_and_loaded(model, tmp_path).transform(blobs[0]), model.transform(blobs[0]))


def test_a_class_that_has_changed_since_is_an_error(blobs, tmp_path, monkeypatch):
    class Edited(Projection): ...

    jaxufl.save(estimator_for(Edited)(3).fit(blobs[0]), tmp_path / "model.npz")
    monkeypatch.setattr(Edited, "trim", lambda self, features, k: -features[:, :k])
    with pytest.raises(ValueError, match="Edited is not the one that this model was saved with"):
        jaxufl.load(tmp_path / "model.npz")


def test_a_users_class_may_have_the_name_of_one_of_ours(blobs, tmp_path):
    class PCA(Projection): ...

    for model in (estimator_for(PCA)(3).fit(blobs[0]), jaxufl.PCA(3).fit(blobs[0])):
        np.testing.assert_array_equal(saved_and_loaded(model, tmp_path).transform(blobs[0]), model.transform(blobs[0]))


@pytest.mark.parametrize("fault", ["bug in encode", "bug in prepare", "memory"])
def test_an_error_is_raised_and_a_rerun_tries_again(blobs, tmp_path, fault):
    faults = {fault}

    class Fragile(Projection):
        def prepare(self, key, x, targets=None):
            if "memory" in faults:
                raise ValueError("RESOURCE_EXHAUSTED: Out of memory allocating 4 bytes.")
            return x[:] + np.zeros(1 + ("bug in prepare" in faults))

        def encode(self, params, x, mask):
            return jnp.add(super().encode(params, x, mask), jnp.zeros((1, 1 + ("bug in encode" in faults))))

    options = {"methods": ["pca", ("mine", estimator_for(Fragile)())], "out": tmp_path} | SMALL
    with pytest.raises((ValueError, TypeError), match=r"broadcast|RESOURCE_EXHAUSTED"):
        jaxufl.sweep(*blobs, **options)
    faults.clear()
    assert jaxufl.sweep(*blobs, **options).table["status"].tolist() == ["ok", "ok"]


def test_a_models_own_refusal_fails_its_row_until_it_relents(blobs, tmp_path):
    objections = ["These rows are too few."]

    class Fussy(Projection):
        def resolve(self, x):
            if objections:
                raise ValueError(objections.pop())
            return self

    options = {"methods": ["pca", ("mine", estimator_for(Fussy)())], "out": tmp_path} | SMALL
    assert jaxufl.sweep(*blobs, **options).table["note"].iloc[1] == "These rows are too few."
    assert jaxufl.sweep(*blobs, **options).table["status"].tolist() == ["ok", "ok"]


def test_a_setting_with_two_owners_must_name_one(digits):
    def sweep(**settings):
        quick = {"epochs": 1, "n_patches": 300} | settings
        images = digits[0][:100].reshape(-1, 8, 8)
        return jaxufl.sweep(images, digits[1][:100] % 2, methods="sae", patch=3, settings=quick, **SMALL).best.steps[0]

    layer = sweep(**{"sae.hidden": 5})
    assert (layer.learner.hidden, layer.hidden) == (5, None)
    layer = sweep(**{"sae.hidden": (), "patch.hidden": 4})
    assert (layer.learner.hidden, layer.hidden) == ((), 4)
    with pytest.raises(ValueError, match=r"both have the setting 'hidden'. Write sae.hidden or patch.hidden"):
        sweep(hidden=5)


def test_two_steps_are_both_run_with_no_labels(blobs, tmp_path):
    jaxufl.sweep(blobs[0], methods={"two": Method("", (jaxufl.PCA(), jaxufl.KMeans(7)))}, ks=[3], out=tmp_path)
    assert jaxufl.load(tmp_path / "model.npz").transform(blobs[0]).shape == (120, 7)


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_scikit_learn_step_may_follow_ours(blobs, has_labels):
    methods = {"unit": Method("", (jaxufl.PCA(), Normalizer()))}
    best = jaxufl.sweep(blobs[0], blobs[1] if has_labels else None, methods=methods, **SMALL).best
    np.testing.assert_allclose(np.linalg.norm(best.transform(blobs[0]), axis=1), 1, rtol=1e-5)


def test_a_subclass_that_overrides_transform_is_obeyed_and_never_saved_without_it(blobs, tmp_path):
    class Signs(jaxufl.PCA):
        def transform(self, X):
            return np.sign(super().transform(X))[:, :2]

    result = jaxufl.sweep(*blobs, methods=[Signs()], out=tmp_path, **SMALL)
    assert result.table["dimension"].tolist() == [2] and set(result.best.transform(blobs[0]).flat) == {-1, 1}
    assert not (tmp_path / "model.npz").exists()


@pytest.fixture
def frame(blobs):
    return pd.DataFrame(blobs[0], columns=list("abcdef")).assign(soil=["clay", "sand"] * 60)


@pytest.mark.parametrize(
    "form",
    [pd.DataFrame, lambda y: pd.cut(y, 3), lambda y: [f" {label} " for label in np.array(["ash", "elm", "oak"])[y]]],
    ids=["frame", "intervals", "padded"],
)
def test_score_reads_labels_as_the_sweep_did(frame, blobs, form):
    assert jaxufl.sweep(frame, form(blobs[1]), methods="raw", **SMALL).best.score(frame, form(blobs[1])) > 0.85


def test_predict_matches_a_series_by_name_and_warns_as_the_command_does(frame, blobs):
    best = jaxufl.sweep(frame, blobs[1], methods="raw", **SMALL).best
    singly = [best.predict(frame.iloc[row, ::-1]).item() for row in range(12)]
    assert singly == best.predict(frame[:12]).tolist()
    with pytest.warns(UserWarning, match="'b'"):
        best.predict(frame.assign(b=np.nan))
    with pytest.warns(UserWarning, match="'peat'"):
        best.predict(frame.assign(soil="peat"))


def test_a_bare_model_with_negative_and_zero_settings_is_a_method(blobs):
    class Shifted(Projection):
        shift: float = 0.0
        n_extra: int = static(0)

        def encode(self, params, x, mask):
            return super().encode(params, x + self.shift, mask)

    result = jaxufl.sweep(*blobs, methods=[Shifted(n_extra=-1)], settings={"shift": [-1.0, 0]}, **SMALL)
    assert result.table["method"].tolist() == ["Shifted[shift=-1.0]", "Shifted[shift=0]"]
    assert result.best.steps[0].model_.n_extra == -1


@pytest.mark.parametrize("n_columns", [None, 5])
def test_a_model_that_ignores_its_mask_is_told_so(blobs, n_columns):
    class Careless(Projection):
        def encode(self, params, x, mask):
            return x @ params["weights"][:n_columns].T

    with pytest.raises(ValueError, match="Careless ignores its mask"):
        jaxufl.sweep(*blobs, methods=["pca", Careless()], **SMALL)
