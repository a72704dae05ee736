import jax
import numpy as np
import pytest
import scipy.linalg
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid

import jaxufl
from jaxufl.engine.graph import one_hot
from jaxufl.models import fisher
from jaxufl.models.criteria import fisher_eigenvalues, fisher_loss


def plain_scatters(x, y):
    deviations = x - np.stack([x[y == label].mean(0) for label in y])
    within = deviations.T @ deviations / len(x)
    return np.cov(x.T, bias=True) - within, within, deviations


def test_the_subspace_is_scikit_learns(rng):
    y = np.repeat(range(4), [20, 40, 60, 80])
    x = (rng.normal(size=(200, 9)) + rng.normal(size=(4, 9))[y]) @ rng.normal(size=(9, 9))
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(x, y).scalings_
    ours = jaxufl.FDA(shrinkage=0, scaling="center").fit(x, y).components_.T
    for k in (1, 2, 3):
        assert scipy.linalg.subspace_angles(ours[:, :k], theirs[:, :k]).max() < 1e-3


def test_the_wide_route_solves_the_ledoit_wolf_problem(rng):
    y = np.arange(18) % 3
    x = rng.normal(size=(18, 4)) @ rng.normal(size=(4, 40)) + rng.normal(size=(3, 40))[y] + rng.normal(size=(18, 40))
    between, within, deviations = plain_scatters(x, y)
    share = ledoit_wolf_shrinkage(deviations, assume_centered=True)
    expected = scipy.linalg.eigh(between, (1 - share) * within + share * np.trace(within) / 40 * np.eye(40))[1]
    ours = jaxufl.FDA(scaling="center").fit(x, y).components_
    np.testing.assert_allclose(np.abs(ours), np.abs(expected[:, :-3:-1].T), atol=1e-4)


def test_a_column_equal_to_the_label_decides(rng):
    y = np.arange(90) % 3
    x = np.column_stack([rng.normal(size=(90, 5)), y])
    model = jaxufl.FDA().fit(x[:60], y[:60])
    assert NearestCentroid().fit(model.transform(x[:60]), y[:60]).score(model.transform(x[60:]), y[60:]) == 1


def test_degenerate_data_is_explained(rng):
    x = rng.normal(size=(10, 100))
    assert np.isfinite(jaxufl.FDA().fit_transform(x, np.arange(10) % 2)).all()
    with pytest.raises(ValueError, match="singular"):
        jaxufl.FDA(shrinkage=0).fit(x, np.arange(10) % 2)
    with pytest.raises(ValueError, match="a class with at least two rows"):
        jaxufl.FDA().fit(x, np.arange(10))


def test_orthogonal_directions_maximise_the_trace_ratio(blobs):
    x, y = blobs
    between, within, _ = plain_scatters(x, y)
    w = jaxufl.FDA(shrinkage=0, orthogonal=True, scaling="center").fit(x, y).components_
    np.testing.assert_allclose(w @ w.T, np.eye(2), atol=1e-5)
    ratio = np.trace(w @ between @ w.T) / np.trace(w @ within @ w.T)
    # At the maximum t, and only there, the top eigenvalues of Sb - t Sw sum to zero.
    assert np.linalg.eigvalsh(between - ratio * within)[-2:].sum() == pytest.approx(0, abs=1e-4)
    np.testing.assert_allclose(fisher.scatters(x, one_hot(y))[2], within)


def test_the_criterions_eigenvalues_are_the_generalised_ones(blobs):
    x, y = blobs
    between, within, _ = plain_scatters(x, y)
    expected = scipy.linalg.eigvalsh(between, within + 1e-3 * np.eye(6))[::-1][:3]
    np.testing.assert_allclose(fisher_eigenvalues(x.astype("f4"), one_hot(y)), expected, atol=1e-4)


@pytest.mark.parametrize("case", ["plain", "repeated eigenvalues", "a class is missing"])
def test_the_criterions_gradient_matches_finite_differences(blobs, rng, case):
    x, y = blobs
    if case == "repeated eigenvalues":  # Three copies of one cloud, turned by thirds of a circle.
        y = np.arange(120) // 40
        points = (3 + x[:40, 0] + 1j * x[:40, 1])[np.arange(120) % 40] * np.exp(2j * np.pi * y / 3)
        x = np.column_stack([points.real, points.imag])
    targets, step = one_hot(y, 5 if case == "a class is missing" else 3), 1e-6 * rng.normal(size=x.shape)
    with jax.enable_x64():
        change = float(fisher_loss(x + step, targets, 6) - fisher_loss(x - step, targets, 6)) / 2
    gradient = np.asarray(jax.grad(fisher_loss)(x.astype("f4"), targets, 6))
    assert (gradient * step).sum() == pytest.approx(change, rel=1e-2)


def test_a_batch_of_one_class_gives_no_gradient(blobs):
    assert not jax.grad(fisher_loss)(blobs[0].astype("f4"), one_hot(np.zeros(120, int), 3), 6).any()
