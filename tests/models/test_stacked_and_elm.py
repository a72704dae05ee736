import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC

import jaxufl
from jaxufl.engine.graph import fit_alone
from jaxufl.models import stacked


def test_any_layers_features_can_be_taken(digits):
    x = digits[0]
    stack = jaxufl.StackedAutoencoder(5, hidden=(12, 9), activation="sigmoid", epochs=2).fit(x)
    features = stack.scaling_.apply(x)
    for depth, (layer, width) in enumerate(zip(stack.params_["layers"], (12, 9, 5), strict=True), 1):
        features = expit(features @ layer["weights"][:width].T + layer["bias"][:width])
        np.testing.assert_allclose(stack.set_params(layer=depth).fit_transform(x), features, atol=1e-5)


@pytest.mark.parametrize("settings", [{}, {"hidden": (), "tied": False}], ids=str)
def test_a_stack_on_few_wide_rows_rebuilds_them_and_does_not_saturate(settings):
    generator = np.random.default_rng(0)
    x = (generator.normal(size=(60, 5)) * [30, 3, 1, 1, 1]) @ generator.normal(size=(5, 400)) + 100
    stack = jaxufl.StackedAutoencoder(16, **settings).fit(x[:40])
    assert (stack.model_.whiten, stack.model_.activation) == (True, "tanh")
    assert np.mean(np.abs(stack.transform(x)) > 0.95) < 0.05
    assert np.square(stack.reconstruct(x) - x).mean() < 0.1 * x.var(0).mean()


def test_a_sweep_trains_the_lower_layers_once(digits, monkeypatch):
    calls, fit_layer = [], stacked._fit_layer
    monkeypatch.setattr(stacked, "_fit_layer", lambda *args: calls.append(1) or fit_layer(*args))
    stacks = [jaxufl.StackedAutoencoder(hidden=12, epochs=2, fine_tune=tune) for tune in ("none", "softmax")]
    fit_alone([stack.to_step().with_k(k) for stack in stacks for k in (3, 5, 70)], *digits)
    assert len(calls) == 1


@pytest.mark.parametrize("head", ["softmax", "squared_hinge", "fisher"])
def test_fine_tuning_separates_the_classes(digits, head):
    x, y = digits

    def score(**settings):
        stack = jaxufl.StackedAutoencoder(12, hidden=40, epochs=10, **settings).fit(x[:400], y[:400])
        features = jaxufl.FDA().fit(stack.transform(x[:400]), y[:400]).transform(stack.transform(x))
        return NearestCentroid().fit(features[:400], y[:400]).score(features[400:], y[400:])

    assert score(fine_tune=head, tune_rate=0.02) > score() + 0.08


@pytest.mark.parametrize("form", ["autoencoder", "supervised"])
def test_elm_output_weights_are_ridge_regressions(blobs, form):
    x, y = blobs
    hidden = jaxufl.ELM(10, form="hidden", scaling="none").fit_transform(x).astype(float)
    target = x if form == "autoencoder" else np.eye(3)[y]
    weights = Ridge((1 / 120 + 1e-3) * np.square(hidden).sum() / 10, fit_intercept=False).fit(hidden, target).coef_
    expected = x @ weights if form == "autoencoder" else hidden @ weights.T
    np.testing.assert_allclose(jaxufl.ELM(10, form=form, scaling="none").fit_transform(x, y), expected, atol=0.02)


@pytest.mark.parametrize("k", [20, 40, 400])
def test_an_elm_with_as_many_units_as_rows_does_not_collapse(blobs, k):
    x, y = blobs
    features = jaxufl.ELM(k, form="supervised").fit(x[:40], y[:40]).transform(x)
    assert SVC(kernel="linear").fit(features[:40], y[:40]).score(features[40:], y[40:]) > 0.75
