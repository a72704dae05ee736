import numpy as np
import pytest

import jaxufl
from jaxufl.compute import devices
from jaxufl.engine.graph import fit_alone
from jaxufl.steps import Contrast
from jaxufl.steps.pooling import cell_weights, pool
from jaxufl.steps.windows import dense_windows, sample_windows


def windows(image, size, stride):
    rows, columns = (range(0, length - size + 1, stride) for length in image.shape[:2])
    return np.array([[image[i : i + size, j : j + size].ravel() for j in columns] for i in rows])


@pytest.mark.parametrize(("shape", "size", "stride"), [((7, 7, 1), 3, 1), ((9, 12, 3), 4, 3), ((5, 8, 2), 5, 2)])
def test_dense_and_sampled_patches_are_the_images_windows(rng, shape, size, stride):
    images = rng.random((3, *shape), "f4")
    np.testing.assert_array_equal(dense_windows(images[0], (size, size), stride), windows(images[0], size, stride))
    every = {patch.tobytes() for image in images for row in windows(image, size, 1) for patch in row}
    assert {patch.tobytes() for patch in sample_windows(0, images, (size, size), 3000)[:]} == every


def test_contrast_normalisation_by_hand():
    normalised = Contrast(5.0).apply(np.float32([[1, 3, 5], [7, 7, 7]]))
    np.testing.assert_allclose(normalised, [[-2 / 3, 0, 2 / 3], [0, 0, 0]], atol=1e-6)


@pytest.mark.parametrize("grid", [(2, 2), (3, 2), (1, 1)])
@pytest.mark.parametrize("pooling", ["sum", "mean", "max"])
def test_pooling_matches_a_loop(rng, grid, pooling):
    codes = rng.normal(size=(7, 5, 4)).astype("f4")
    cells = [cell for strip in np.array_split(codes, grid[0]) for cell in np.array_split(strip, grid[1], axis=1)]
    expected = [getattr(cell, pooling)((0, 1)) for cell in cells]
    np.testing.assert_allclose(pool(codes, grid, pooling), expected, atol=1e-5)


def test_cells_split_as_in_the_paper_and_triangular_ones_overlap():
    assert cell_weights(27, 2, "sum").sum(1).tolist() == [14, 13]
    np.testing.assert_allclose(cell_weights(4, 2, "triangular"), np.array([[3, 3, 1, 0], [0, 1, 3, 3]]) / 7)


def test_the_whole_pipeline_matches_the_papers_steps_in_float64(rng):
    images = rng.integers(256, size=(12, 9, 11, 3), dtype=np.uint8)
    model = jaxufl.PatchFeatures(5, patch=3, whitening="zca", n_patches=3000).fit(images)
    patches = windows(images[0].astype(float), 3, 1)
    patches = (patches - patches.mean(2, keepdims=True)) / np.sqrt(patches.var(2, ddof=1, keepdims=True) + 10)
    white = (patches - model.params_["whitener"]["mean"]) @ model.params_["whitener"]["matrix"]
    z = np.linalg.norm(white[:, :, None] - model.params_["learner"]["weights"][:5], axis=3)
    codes = np.maximum(0, z.mean(2, keepdims=True) - z)
    expected = [codes[i, j].sum((0, 1)) for i in (slice(4), slice(4, 7)) for j in (slice(5), slice(5, 9))]
    np.testing.assert_allclose(model.transform(images)[0], np.ravel(expected), atol=1e-3)


def test_a_second_layer_matches_its_steps_in_float64(rng):
    images = rng.random((12, 10, 12, 1))
    settings = {"patch": 3, "hidden": 64, "upper_inputs": 8, "grid": 1, "n_patches": 900, "scaling": "none"}
    model = jaxufl.PatchFeatures(5, learner=jaxufl.Dictionary(), **settings).fit(images)

    def layer(patches, whitener, atoms, rescale):
        white = (patches - whitener["mean"]) @ whitener["matrix"]
        responses = rescale(white) @ atoms["weights"].T
        return np.maximum(np.concatenate([responses, -responses], axis=2) - 0.25, 0)

    def to_one_length(white):
        return white / np.sqrt(np.square(white).mean(2, keepdims=True) + 0.1)

    params, patches = model.params_, windows(images[0], 3, 1)
    patches = (patches - patches.mean(2, keepdims=True)) / np.sqrt(patches.var(2, ddof=1, keepdims=True) + 10 / 255**2)
    codes = layer(patches, params["whitener"], params["first"], np.asarray)
    maps = np.einsum("ia,jb,abc->ijc", cell_weights(8, 4, "triangular"), cell_weights(10, 5, "triangular"), codes)
    top = layer(windows(np.sqrt(maps), 2, 1), params["upper_whitener"], params["learner"], to_one_length)
    np.testing.assert_allclose(model.transform(images)[0], top.sum((0, 1)).reshape(2, 64)[:, :5].ravel(), atol=1e-3)
    with pytest.raises(ValueError, match="larger than its input"):
        model.fit(images[:, :5])


def test_pca_whitening_that_keeps_everything_gives_zcas_distances(rng):
    images = rng.random((12, 8, 8))
    features = [
        jaxufl.PatchFeatures(5, learner=jaxufl.KMeans(), patch=3, n_patches=500, **settings).fit_transform(images)
        for settings in ({"whitening": "zca"}, {"whitening": "pca", "kept_variance": 1.0})
    ]
    np.testing.assert_allclose(*features, atol=1e-3)


def test_features_do_not_depend_on_chunk_size(rng):
    images = rng.random((70, 8, 8))
    model = jaxufl.PatchFeatures(5, patch=3, n_patches=500).fit(images)
    whole = model.transform(images)
    np.testing.assert_array_equal(np.concatenate([model.transform(images[:9]), model.transform(images[9:])]), whole)
    with devices.using_profile(devices.CPU._replace(working_floats=1)):
        np.testing.assert_array_equal(model.transform(images), whole)


def test_mirrored_features_ignore_a_flip(rng):
    images = rng.random((6, 8, 9))
    model = jaxufl.PatchFeatures(5, learner=jaxufl.Dictionary(), patch=3, mirror=True, root=True, n_patches=500)
    features = model.fit_transform(images)
    np.testing.assert_allclose(model.transform(images[:, :, ::-1]), features, atol=1e-6)
    assert features.shape == (6, 40) and not np.allclose(model.transform(images[:, ::-1]), features)


def test_one_extraction_serves_every_k_of_random_patches(rng):
    images = rng.random((6, 8, 8, 1))
    learner = jaxufl.Dictionary(atoms="random")
    models = [jaxufl.PatchFeatures(k, learner=learner, patch=3, n_patches=500) for k in (3, 70)]
    (_, small), (_, large) = fit_alone([model.to_step().with_k(model.n_components) for model in models], images)
    assert small.wider is large
    np.testing.assert_allclose(small.features("learn"), models[0].fit_transform(images), atol=1e-4)


def test_black_images_and_the_limits_of_a_patch(rng):
    assert np.isfinite(jaxufl.PatchFeatures(3, patch=2, n_patches=50).fit_transform(np.zeros((4, 4, 4)))).all()
    assert jaxufl.PatchFeatures(3, patch=4, n_patches=50).fit_transform(rng.random((9, 4, 4))).shape == (9, 3)
    with pytest.raises(ValueError, match="5x5 is larger than its input, which is 4x4"):
        jaxufl.PatchFeatures(3, patch=5).fit(np.zeros((4, 4, 4)))
    with pytest.raises(ValueError, match="needs images"):
        jaxufl.PatchFeatures(3).fit(np.zeros((4, 64)))
