import gzip
import hashlib
import struct
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat
from tqdm import tqdm

from jaxufl.data import ReadOptions, load
from jaxufl.data.named import catalog, readers
from jaxufl.data.named.files import Published, fetch

CONTENT = b"the publisher's bytes" * 100


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXUFL_DATA", str(tmp_path))
    return tmp_path


def pixels(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def tar_gz(members):
    content = BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(f"folder/{name}")
            member.size = len(data)
            archive.addfile(member, BytesIO(data))
    return content.getvalue()


def test_importing_is_light():
    heavy = "{'jax', 'pandas', 'PIL', 'pooch', 'scipy', 'sklearn', 'h5py'}"
    subprocess.run(
        [sys.executable, "-c", f"import sys, jaxufl.data; assert not {heavy} & set(sys.modules)"], check=True
    )


def test_digits():
    dataset = load("digits")
    assert (dataset.x.shape, dataset.x.max(), dataset.is_test) == ((1_797, 8, 8, 1), 16, None)


def test_fashion_mnist(home, write):
    x, y = pixels(6, 28, 28), np.uint8([0, 1, 0, 1, 1, 0])
    for name, array in zip(catalog.FASHION_MNIST.files, [x[:4], x[4:], y[:4], y[4:]], strict=True):
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        path = write(gzip.compress(header + array.tobytes()), f"fashion_mnist/{name}")
    dataset = load("fashion_mnist")
    assert_array_equal(dataset.x[..., 0], x, strict=True)
    assert dataset.is_test.tolist() == [False] * 4 + [True] * 2
    assert dataset.recipe.read("fashion_mnist").labels.tolist() == [1, 0]
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(ValueError, match="Delete or replace it"):
        load("fashion_mnist")


def test_cifar10_is_checked_by_its_members(home, write, monkeypatch):
    x = pixels(2, 3, 32, 32)
    batch = b"".join(bytes([label]) + image.tobytes() for label, image in enumerate(x))
    members = dict.fromkeys(catalog.CIFAR10_BATCH_MD5, batch)
    write(tar_gz(members), "cifar10/cifar-10-binary.tar.gz")
    with pytest.raises(ValueError, match=r"data_batch_1\.bin has the wrong checksum"):
        load("cifar10")
    monkeypatch.setattr(catalog, "CIFAR10_BATCH_MD5", dict.fromkeys(members, hashlib.md5(batch).hexdigest()))
    monkeypatch.setattr(readers, "_CIFAR10_BATCH_ROWS", 2)
    dataset = load("cifar10")
    assert_array_equal(dataset.x[dataset.is_test], np.moveaxis(x, 1, 3))


def test_stl10(home, write):
    x = pixels(7, 96, 96, 3)
    parts = {"test": x[5:], "train": x[:3], "unlabeled": x[3:5]}
    members = {f"{name}_X.bin": part.transpose(0, 3, 2, 1).tobytes() for name, part in parts.items()}
    members |= {
        "train_y.bin": bytes([1, 2, 10]),
        "test_y.bin": bytes([10, 1]),
        "fold_indices.txt": b"0 1 \n1 2 \n",
    }
    write(tar_gz(members), "stl10/stl10_binary.tar.gz")
    assert_array_equal(load("stl10", options=ReadOptions(image_size=96)).x, x)
    dataset = load("stl10", options=ReadOptions(classes=("1", "10")))
    assert dataset.x.shape == (6, 32, 32, 3)
    assert dataset.y.tolist() == [0, 1, -1, -1, 1, 0]
    assert [fold.tolist() for fold in dataset.folds] == [[0], [1]]


def test_norb(home, write):
    x = pixels(2, 2, 96, 96)
    data = struct.pack("<6i", 0x1E3D4C55, 4, *x.shape) + x.tobytes()
    categories = struct.pack("<7i", 0x1E3D4C54, 1, 2, 1, 1, 4, 0)
    for name in catalog.NORB.files:
        write(gzip.compress(data if "-dat" in name else categories), f"norb/{name}")
    dataset = load("norb")
    assert_array_equal(dataset.x[3, :, :, 1], x[1, 1])
    assert dataset.classes[dataset.y].tolist() == [4, 0, 4, 0]
    assert load("norb", options=ReadOptions(image_size=32)).x.shape == (4, 32, 32, 2)


def test_ar_is_never_downloaded(home):
    with pytest.raises(FileNotFoundError, match=r"Put your own copy at .*AR_DAT\.mat"):
        load("ar")
    x = pixels(2580, 4)
    (home / "ar").mkdir()
    variables = {
        "NewTrain_DAT": x[:, :2],
        "NewTest_DAT": x[:, 2:],
        "trainlabels": [1, 2],
        "testlabels": [2, 1],
    }
    savemat(home / "ar/AR_DAT.mat", variables)
    dataset = load("ar")
    assert_array_equal(dataset.x[2, :, 1, 0], x[60:120, 2])
    assert load(home / "ar/AR_DAT.mat", options=ReadOptions(image_shape=(60, 43))).fingerprint == dataset.fingerprint


def test_real_mnist(real):
    for name in catalog.MNIST.files:
        real(f"mnist/{name}")
    dataset = load("mnist")
    assert (dataset.x.shape, dataset.is_test.sum()) == ((70_000, 28, 28, 1), 10_000)
    assert dataset.y[:5].tolist() == [5, 0, 4, 1, 9]


def test_real_cifar10(real):
    real("cifar10/cifar-10-binary.tar.gz")
    dataset = load("cifar10")
    assert (dataset.y[:3].tolist(), dataset.x[0, 0, 0].tolist()) == ([6, 9, 9], [59, 62, 63])


class Mirrors(BaseHTTPRequestHandler):
    def do_GET(self):
        kind = self.path.split("/")[1]
        body = {"page": b"<html>Sign in</html>", "half": CONTENT[:1_000]}.get(kind, CONTENT)
        self.send_response(403 if kind == "forbidden" else 200)
        self.send_header("Content-Length", str(len(CONTENT if kind == "half" else body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def published(monkeypatch):
    """A file on a loopback server, behind the given kinds of mirror."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Mirrors) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield lambda *kinds: Published(
            {"file.bin": hashlib.sha256(CONTENT).hexdigest()},
            tuple(f"http://127.0.0.1:{server.server_port}/{kind}/{{}}" for kind in kinds),
        )
        server.shutdown()


def test_bad_mirrors_are_passed_over(home, published):
    [path] = fetch("set", published("forbidden", "page", "half", "good"))
    assert (path, path.read_bytes()) == (home / "set/file.bin", CONTENT)
    assert fetch("set", published("forbidden")) == [path]


def test_a_download_says_where_a_copy_can_go_and_then_shows_its_size_and_progress(home, published, capsys):
    fetch("set", published("good"))
    first, *later = capsys.readouterr().err.splitlines()
    assert f"put a copy at {home / 'set/file.bin'}" in first
    assert "100%" in later[-1] and f"/{tqdm.format_sizeof(len(CONTENT))}" in later[-1]


def test_a_failed_download_leaves_nothing_and_says_where_a_copy_goes(home, published):
    with pytest.raises(FileNotFoundError, match=r"Put a copy by hand at .*set.file\.bin"):
        fetch("set", published("forbidden", "page", "half"))
    assert list((home / "set").iterdir()) == []
