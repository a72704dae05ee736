"""`dinov2` and `textures`. A tiny network with random weights stands in wherever the real one is not the subject."""

import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image
from scipy.special import erf, softmax
from sklearn.datasets import load_sample_images

import jaxufl
from jaxufl import data
from jaxufl.steps import Dinov2, Shrink, dinov2
from jaxufl.steps.frozen import Unavailable
from jaxufl.sweeps.job import Sweep
from jaxufl.sweeps.options import SweepOptions

WIDTH = 128
TINY = {"image_size": 56, "precision": "float32"}
LAYERS = {f"attention.attention.{name}": (1, 1) for name in ("query", "key", "value")}
LAYERS |= {"attention.output.dense": (1, 1), "mlp.fc1": (4, 1), "mlp.fc2": (1, 4)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    shapes = {"embeddings.cls_token": (1, 1, WIDTH), "embeddings.position_embeddings": (1, 17, WIDTH)}
    weights = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14), "layernorm": (WIDTH,)}
    for block in ("encoder.layer.0", "encoder.layer.1"):
        weights |= {f"{block}.{name}": (rows * WIDTH, columns * WIDTH) for name, (rows, columns) in LAYERS.items()}
        weights |= {f"{block}.norm{n}": (WIDTH,) for n in (1, 2)}
        shapes |= {f"{block}.layer_scale{n}.lambda1": (WIDTH,) for n in (1, 2)}
    for name, shape in weights.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    generator, path = np.random.default_rng(0), tmp_path_factory.mktemp("weights")
    tensors = {name: generator.normal(size=size) * (0.1 if len(size) > 1 else 1) for name, size in shapes.items()}
    safetensors.numpy.save_file({name: each.astype("f4") for name, each in tensors.items()}, path / "model.safetensors")
    config = {"model_type": "dinov2", "patch_size": 14, "mlp_ratio": 4, "use_swiglu_ffn": False}
    config |= {"hidden_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2}
    (path / "config.json").write_text(json.dumps(config))
    return path


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    """40 crops of scikit-learn's two photographs, in a folder for each."""
    generator, path = np.random.default_rng(0), tmp_path_factory.mktemp("photographs")
    for name, image in zip(("temple", "flower"), load_sample_images().images, strict=True):
        (path / name).mkdir()
        for index, (top, left) in enumerate(generator.integers(260, size=(20, 2))):
            Image.fromarray(image[top : top + 150, left : left + 200]).save(path / name / f"{index}.png")
    return path


@pytest.fixture
def encoded(monkeypatch):
    """The batches of images that go through a network."""
    batches, encode = [], Dinov2.encode
    monkeypatch.setattr(Dinov2, "encode", lambda self, images: batches.append(images) or encode(self, images))
    return batches


def in_float64(tensors, image):
    """The published equations, for one image with as many patches as the checkpoint has positions."""

    def dense(x, name):
        return x @ tensors[f"{name}.weight"].reshape(-1, x.shape[1]).T + tensors[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    image = (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    patches = [image[14 * i :][:14, 14 * j : 14 * j + 14].transpose(2, 0, 1).ravel() for i, j in np.ndindex(4, 4)]
    x = np.vstack(
        [tensors["embeddings.cls_token"][0], dense(np.array(patches), "embeddings.patch_embeddings.projection")]
    )
    x += tensors["embeddings.position_embeddings"][0]
    for at in ("encoder.layer.0", "encoder.layer.1"):
        heads = (np.hsplit(dense(norm(x, f"{at}.norm1"), f"{at}.{name}"), 2) for name in list(LAYERS)[:3])
        attended = np.hstack([softmax(q @ k.T / 8, axis=1) @ v for q, k, v in zip(*heads, strict=True)])
        x += tensors[f"{at}.layer_scale1.lambda1"] * dense(attended, f"{at}.attention.output.dense")
        hidden = dense(norm(x, f"{at}.norm2"), f"{at}.mlp.fc1")
        x += tensors[f"{at}.layer_scale2.lambda1"] * dense(hidden * (1 + erf(hidden / 2**0.5)) / 2, f"{at}.mlp.fc2")
    x = norm(x, "layernorm")
    return np.concatenate([x[0], x[1:].mean(0)])


def test_the_network_follows_its_equations(folder, rng):
    images = rng.integers(256, size=(3, 56, 56, 3), dtype=np.uint8)
    expected = [in_float64(safetensors.numpy.load_file(folder / "model.safetensors"), image) for image in images]
    np.testing.assert_allclose(Dinov2(weights=str(folder), **TINY).transform(images), expected, atol=1e-3)


@pytest.mark.usefixtures("optimised")
def test_the_real_weights_give_transformers_features():
    try:
        network = Dinov2(precision="float32").with_weights()
    except Unavailable:
        pytest.skip("The weights cannot be downloaded.")
    rows, columns, channels = np.indices((224, 224, 3))
    image = ((3 * rows + columns**2 // 50 + 70 * channels) % 256).astype(np.uint8)[None]
    exact, rounded = network.transform(image)[0], network.replace(precision="auto").transform(image)[0]
    # Every 64th, from transformers 5.27 with PyTorch 2.13.
    theirs = [0.318, -1.564, 4.163, 0.898, -3.015, 0.922, 0.008, -0.642, 2.837, 1.129, -1.486, 1.389]
    np.testing.assert_allclose(exact[::64], theirs, atol=2e-3)
    assert np.corrcoef(exact, rounded)[0, 1] > 0.999


def test_any_learner_follows_it_and_the_pixels_units_do_not_matter(folder, rng, encoded):
    images = rng.integers(256, size=(12, 30, 40, 1), dtype=np.uint8)
    model = jaxufl.DINOv2(learner=jaxufl.KMeans(3), weights=folder, **TINY)
    features = model.fit_transform(images)
    assert features.shape == (12, 3) and sum(map(len, encoded)) == 12
    np.testing.assert_allclose(model.fit_transform(images / 255), features, atol=1e-2)


def test_each_photograph_is_encoded_once_at_full_size_and_the_model_needs_no_weights(
    folder, photographs, tmp_path, encoded
):
    weights = shutil.copytree(folder, tmp_path / "weights")
    options = {"methods": ["dinov2"], "settings": {"weights": weights, **TINY}, "out": tmp_path / "run"}
    jaxufl.sweep(photographs, ks=[2, 4], repeats=2, image_size=16, split="rows", **options)
    result = jaxufl.sweep(photographs, ks=[8], repeats=3, image_size=16, split="rows", **options)
    assert sum(map(len, encoded)) == 40 and {batch.shape[1:] for batch in encoded} == {(56, 56, 3)}
    assert result.summary["best"]["test_score"] > 0.8
    sizes = [path.stat().st_size for path in (tmp_path / "run").rglob("*.npz") if path.stem.startswith("dinov2")]
    assert len(sizes) == 3 and max(sizes) < (weights / "model.safetensors").stat().st_size / 10

    shutil.rmtree(weights)
    saved = jaxufl.load(tmp_path / "run")
    assert np.mean(saved.predict(photographs / "flower") == "flower") > 0.8
    assert saved.predict(np.asarray(Image.open(photographs / "temple" / "0.png"))[None]).shape == (1,)


def planned(x, **options):
    job = Sweep(data.from_arrays(x, np.arange(len(x)) % 2), SweepOptions(split="rows", **options), None)
    return {each.label for each in job.plan.candidates}, " ".join(job.notes)


def test_the_plan_has_it_for_photographs_within_the_budget_and_says_what_it_downloads(rng, monkeypatch):
    monkeypatch.setattr(dinov2, "_cached", lambda release: None)
    x = rng.integers(256, size=(200, 32, 32, 3), dtype=np.uint8)
    labels, notes = planned(x, n_labeled=20)
    assert {"dinov2", "dinov2[propagation]", "textures"} <= labels and "downloads facebook/dinov2-small" in notes
    assert "dinov2" not in planned(x[..., :1])[0]
    for options, said in (({"pretrained": False}, "is left out"), ({"time_budget": 5}, "needs --time_budget")):
        labels, notes = planned(x, **options)
        assert "dinov2" not in labels and said in notes and "downloads" not in notes


def test_offline_the_own_plan_goes_on_but_a_named_method_stops(photographs, monkeypatch):
    monkeypatch.setattr(dinov2, "_cached", lambda release: None)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(photographs / ".empty"))
    with pytest.raises(OSError, match=r"could not be downloaded.*--set=weights=FOLDER"):
        jaxufl.sweep(photographs, methods=["dinov2"])
    result = jaxufl.sweep(photographs, image_size=44, time_budget=12, repeats=1)
    assert "could not be downloaded" in repr(result) and "can cost" in repr(result)
    assert not result.table["method"].str.contains("dinov2").any() and (result.table["status"] == "ok").all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"weights": "tiny"}, "small, base, large, or a folder"), ({"image_size": 100}, "multiple of 14")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        jaxufl.DINOv2(**settings).fit(np.zeros((4, 8, 8, 3)))


def test_textures_see_colour_wherever_it_is_and_are_saved(rng, tmp_path):
    y = np.arange(24) % 2
    images = rng.integers(40, size=(24, 16, 16, 3), dtype=np.uint8)
    for image, channel, (top, left) in zip(images, y, rng.integers(10, size=(24, 2)), strict=True):
        image[top : top + 6, left : left + 6, channel] += 200
    fitted = jaxufl.Textures(4, n_atoms=4).fit(images)
    features = fitted.transform(images)
    np.testing.assert_allclose(np.square(features[:, :4]).sum(1), 1, atol=1e-4)
    assert (y[np.linalg.norm(features[:, None, :4] - features[None, :2, :4], axis=2).argmin(1)] == y).all()
    jaxufl.save(fitted, tmp_path / "model.npz")
    np.testing.assert_array_equal(jaxufl.load(tmp_path / "model.npz").transform(images), features)


def test_shrinking_averages_blocks(rng):
    x = rng.random((2, 6, 8, 3), np.float32)
    np.testing.assert_allclose(Shrink(2).transform(x)[:], x.reshape(2, 3, 2, 4, 2, 3).mean((2, 4)), atol=1e-6)
