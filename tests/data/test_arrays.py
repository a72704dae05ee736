import gzip
import struct

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from jaxufl.data import ReadOptions, from_arrays, limits, load

X = np.arange(36.0).reshape(9, 4)
Y = np.tile([1, 2, 3], 3)
ONE_HOT = np.eye(3)[Y - 1]


def save_v73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            file[name] = np.atleast_2d(array).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


@pytest.mark.parametrize("save", [savemat, save_v73])
@pytest.mark.parametrize("x", [X, X.T], ids=["rows", "columns"])
@pytest.mark.parametrize("y", [Y * 1.0, ONE_HOT, ONE_HOT.T], ids=["numbers", "one-hot", "one-hot columns"])
def test_matlab_files_are_oriented_by_the_labels(tmp_path, save, x, y):
    save(tmp_path / "data.mat", {"spectra": x, "kind": y})
    dataset = load(tmp_path / "data.mat")
    assert_array_equal(dataset.x, X)
    assert_array_equal(dataset.classes[dataset.y], Y, strict=True)


@pytest.mark.parametrize(
    ("variables", "listed"),
    [
        ({"p": X, "q": X, "y": Y}, r"p \(9, 4\), q \(9, 4\)"),
        ({"X": X, "p": Y, "q": Y}, r"p \(1, 9\), q \(1, 9\)"),
        ({"X": np.ones((9, 9)), "y": Y}, r"X \(9, 9\)"),
        ({"X": X, "y": Y[:8]}, r"y \(1, 8\)"),
    ],
)
def test_doubt_lists_the_variables(tmp_path, variables, listed):
    savemat(tmp_path / "data.mat", variables)
    with pytest.raises(ValueError, match=listed):
        load(tmp_path / "data.mat")


def test_matlab_sparse_data_and_cells_of_text(tmp_path):
    savemat(tmp_path / "data.mat", {"X": sparse.csc_array(X), "y": np.array(["a", "bb", "c"] * 3, dtype=object)})
    dataset = load(tmp_path / "data.mat")
    assert_array_equal(dataset.x, X)
    assert dataset.classes.tolist() == ["a", "bb", "c"]


def test_matlab_images_are_column_major(tmp_path):
    savemat(tmp_path / "data.mat", {"fea": X, "gnd": Y})
    dataset = load(tmp_path / "data.mat", options=ReadOptions(image_shape=(2, 2)))
    assert dataset.x[0, :, :, 0].tolist() == [[0, 2], [1, 3]]
    assert_array_equal(dataset.recipe.apply(X), dataset.x)


def test_matlab_image_stacks_have_samples_last(tmp_path):
    stack = np.arange(5 * 6 * 3 * 9.0).reshape(5, 6, 3, 9)
    savemat(tmp_path / "data.mat", {"X": stack, "y": Y})
    assert_array_equal(load(tmp_path / "data.mat").x[4], stack[..., 4])


def test_a_real_matlab_file_needs_no_option(real):
    path = real("orl/ORL_64x64.mat")
    assert load(path).x.shape == (400, 4096)
    real("orl/olivettifaces.mat")
    assert load(path, options=ReadOptions(image_shape=(64, 64))).fingerprint == load("orl").fingerprint


def test_npz_with_groups_and_a_test_part(tmp_path):
    np.savez(tmp_path / "data.npz", x_train=X, y_train=Y, x_test=X[:2] + 1, y_test=Y[:2], groups=np.arange(9) // 3)
    dataset = load(tmp_path / "data.npz")
    assert dataset.is_test.tolist() == [False] * 9 + [True] * 2
    assert dataset.groups.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 4]
    assert dataset.recipe.read(tmp_path / "data.npz").labels.tolist() == [1, 2]


def test_npy_has_no_labels(tmp_path):
    np.save(tmp_path / "data.npy", X.astype(np.float32))
    dataset = load(tmp_path / "data.npy")
    assert_array_equal(dataset.x, X.astype(np.float32), strict=True)
    assert len(dataset.classes) == 0


def test_pickles_and_oversized_archives_are_refused(tmp_path, monkeypatch):
    np.savez(tmp_path / "data.npz", X=X, y=Y.astype(object))
    with pytest.raises(ValueError, match="allow_pickle"):
        load(tmp_path / "data.npz")
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(ValueError, match="the limit is"):
        load(tmp_path / "data.npz")


def test_idx_images_find_their_labels(write):
    write(gzip.compress(struct.pack(">HBBI", 0, 8, 1, 2) + bytes([7, 9])), "a-labels-idx1-ubyte.gz")
    images = struct.pack(">HBB3I", 0, 8, 3, 2, 2, 3) + bytes(range(12))
    dataset = load(write(gzip.compress(images), "a-images-idx3-ubyte.gz"))
    assert dataset.x[1, :, :, 0].tolist() == [[6, 7, 8], [9, 10, 11]]
    assert dataset.classes.tolist() == [7, 9]
    with pytest.raises(ValueError, match="not as long"):
        load(write(images[:-1], "b-images-idx3-ubyte"))


def test_arrays_are_not_copied():
    images = np.zeros((9, 5, 5), np.uint8)
    assert np.shares_memory(from_arrays(X, Y).x, X)
    assert np.shares_memory(from_arrays(images, Y).x, images)


def test_channels_first_is_recognised():
    images = np.random.default_rng(0).random((9, 3, 5, 6))
    assert_array_equal(from_arrays(images).x, np.moveaxis(images, 1, 3).astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        (np.ones(5), {}, "must be rows"),
        (np.ones((0, 3)), {}, "empty"),
        (np.array([["a", "b"]]), {}, "must hold numbers"),
        (X * 1j, {}, "real numbers"),
        (np.full((2, 5, 5), np.nan), {}, "missing or infinite"),
        (X, {"image_shape": (3, 3)}, "need 9 values"),
        (X, {"image_size": 8}, "needs images"),
        (X, {"group": "who"}, "no named columns"),
        (X, {"ignore_columns": ("a",)}, "no named columns"),
    ],
)
def test_bad_arrays_are_refused(x, options, cause):
    with pytest.raises(ValueError, match=cause):
        from_arrays(x, options=ReadOptions(**options))


def test_fingerprints_follow_the_content():
    prints = [from_arrays(*given).fingerprint for given in [(X, Y), (X.copy(), Y), (X + 1, Y), (X, Y[::-1])]]
    assert prints[0] == prints[1]
    assert len(set(prints)) == 3
