import tracemalloc

import jax
import numpy as np
import pytest
from sklearn import decomposition
from sklearn.datasets import load_breast_cancer

import jaxufl
from jaxufl.compute.widths import unit_mask


@pytest.mark.parametrize("shape", [(80, 12), (12, 80)])
def test_agrees_with_scikit_learn_by_either_route(rng, shape):
    x = rng.normal(size=shape) * np.linspace(1, 5, shape[1])
    ours, theirs = jaxufl.PCA(5).fit(x), decomposition.PCA(5, svd_solver="full").fit(x)
    np.testing.assert_allclose(ours.components_, theirs.components_, atol=1e-5)
    np.testing.assert_allclose(ours.transform(x), theirs.transform(x), atol=1e-4)
    np.testing.assert_allclose(ours.reconstruct(x), theirs.inverse_transform(theirs.transform(x)), atol=1e-4)


def test_a_large_offset_in_float32():
    x = np.float32([[20000, 20003], [20003, 20000], [20001, 20002], [20002, 20001]])
    pca = jaxufl.PCA(2).fit(x)
    np.testing.assert_allclose(pca.components_[0], [0.5**0.5, -(0.5**0.5)], atol=1e-6)
    np.testing.assert_allclose(pca.params_["variances"][:2], [10 / 3, 0], atol=1e-6)


def test_every_variance_of_an_ill_conditioned_table():
    x = load_breast_cancer().data
    exact = np.linalg.svd(x - x.mean(0), compute_uv=False) ** 2 / (len(x) - 1)
    np.testing.assert_allclose(jaxufl.PCA().fit(x).params_["variances"][:30], exact, rtol=1e-3)


def test_whitening_leaves_empty_directions_at_zero(rng):
    a, b = rng.normal(size=(2, 50))
    pca = jaxufl.PCA(4, whiten=True).fit(np.column_stack([a, b, a + b, np.full(50, 0.1)]))
    features = pca.transform([[1, 2, 3.001, 0.101]])[0]
    assert (features[:2] != 0).all() and (features[2:] == 0).all()


def test_signs_depend_on_neither_row_order_nor_route(rng):
    x = rng.normal(size=(8, 12))
    wide = jaxufl.PCA(5).fit(x).components_
    np.testing.assert_allclose(jaxufl.PCA(5).fit(x[::-1]).components_, wide, atol=1e-5)
    np.testing.assert_allclose(jaxufl.PCA(5).fit(np.tile(x, (2, 1))).components_, wide, atol=1e-5)


def test_zca_is_the_textbook_matrix(rng):
    x = rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6))
    values, vectors = np.linalg.eigh(np.cov(x.T))
    expected = (x - x.mean(0)) @ vectors / np.sqrt(values + 0.1) @ vectors.T
    np.testing.assert_allclose(jaxufl.ZCA(epsilon=0.1).fit_transform(x), expected, atol=1e-4)


@pytest.mark.parametrize("estimator", [jaxufl.PCA(), jaxufl.ZCA(), jaxufl.FDA()], ids=repr)
def test_five_large_images_never_form_a_square_matrix(rng, estimator):
    images = rng.integers(256, size=(5, 128, 128, 3), dtype=np.uint8)
    tracemalloc.start()
    features = estimator.fit(images, [0, 0, 0, 1, 1]).transform(images)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(features).all() and peak < 100e6


@pytest.mark.parametrize("estimator", [jaxufl.PCA(2), jaxufl.KMeans(2), jaxufl.GaussianMixture(2)], ids=repr)
def test_accelerators_are_asked_for_full_precision(rng, estimator):
    x = rng.normal(size=(30, 20)).astype("f4")
    estimator.fit(x)
    text = jax.jit(estimator.model_.encode).lower(estimator.params_, x, unit_mask(2)).as_text()
    assert text.count("dot_general") == text.count("precision = [HIGHEST, HIGHEST]") > 0
