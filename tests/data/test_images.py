import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

from jaxufl.data import ReadOptions, limits, load


@pytest.mark.parametrize("zipped", [False, True])
def test_class_folders_among_clutter(tmp_path, draw, write, zipped):
    for name in ["cat/10.png", "cat/2.png", "dog/C.JPG", "loose.png", ".ipynb_checkpoints/a.png"]:
        draw(f"top/pets/{name}", len(name))
    for name in ["__MACOSX/pets/a.png", "pets/cat/._a.png", "pets/cat/Thumbs.db", "pets/.DS_Store"]:
        write("junk", f"top/{name}")
    source = shutil.make_archive(tmp_path / "top", "zip", tmp_path / "top") if zipped else tmp_path / "top"
    dataset = load(source)
    assert dataset.ids.tolist() == ["pets/cat/2.png", "pets/cat/10.png", "pets/dog/C.JPG", "pets/loose.png"]
    assert (dataset.classes.tolist(), dataset.y.tolist()) == (["cat", "dog"], [0, 0, 1, -1])
    assert_array_equal(dataset.x[:, 0, 0, 0], np.uint8([9, 10, 9, 9]), strict=True)


def test_unreadable_images_are_named(tmp_path, draw, write):
    whole = draw("cat/a.png", np.random.default_rng(0).integers(0, 255, (30, 30), np.uint8)).read_bytes()
    write("", "cat/b.jpg")
    with pytest.raises(ValueError, match=r"cat/b\.jpg"):
        load(tmp_path)
    write(whole[:300], "cat/b.jpg")
    with pytest.raises(ValueError, match=r"cat/b\.jpg.*truncated"):
        load(tmp_path)


def test_test_folders_match_by_name(tmp_path, draw):
    for name in ["train/1", "train/2", "train/10", "test/1", "test/2"]:
        draw(f"{name}/a.png")
    dataset = load(tmp_path / "train", tmp_path / "test")
    assert dataset.classes[dataset.y].tolist() == [1, 2, 10, 1, 2]
    assert load(tmp_path).is_test.tolist() == [True, True, False, False, False]


def test_bit_depth_transparency_and_palettes(tmp_path, draw):
    grey = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5
    colour = Image.fromarray(np.dstack([grey, 255 - grey, grey // 2])).quantize()
    strokes = np.zeros((6, 8, 4), np.uint8)
    strokes[2, :, 3] = 255
    images = [
        grey.astype(np.uint16) * 257,
        strokes,
        strokes[..., [3, 3, 3, 3]],
        colour,
        colour.convert("RGB"),
    ]
    for number, image in enumerate(images):
        draw(f"{number}.png", image)
    deep, black_strokes, white_strokes, palette, rgb = load(tmp_path).x
    assert_allclose(deep[..., 0], grey, atol=1e-3)
    assert black_strokes[:, 0, 0].tolist() == [255, 255, 0, 255, 255, 255]
    assert white_strokes[:, 0, 0].tolist() == [0, 0, 255, 0, 0, 0]
    assert_array_equal(palette, rgb)


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png"])
def test_orientation_tags_are_obeyed(draw, suffix):
    upright = np.zeros((16, 32), np.uint8)
    upright[:8] = 200
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    dataset = load(draw(f"a.{suffix}", np.rot90(upright), exif=tags))
    assert_allclose(dataset.x[0, :, :, 0], upright, atol=3)


def test_mixed_images_get_one_shape_and_the_same_at_prediction(tmp_path, draw, said):
    draw("set/a/1.png", 10)
    draw("set/a/2.png", 20)
    large = np.random.default_rng(0).integers(0, 255, (200, 150, 3), np.uint8)
    path = draw("set/b/3.png", large)
    dataset = load(tmp_path / "set")
    assert dataset.x.shape == (3, 6, 8, 3)
    assert said(dataset, "resized to 8x6")
    batch = dataset.recipe.read(path)
    assert (batch.ids.tolist(), batch.labels) == (["3.png"], None)
    assert_array_equal(batch.x, dataset.x[2:])
    assert_array_equal(dataset.recipe.apply(large[None]), dataset.x[2:])


def test_large_deep_photos_are_shrunk_while_loading(tmp_path, draw, said):
    draw("a.tif", np.full((1024, 1024), 4095, np.uint16))
    draw("b.tif", np.full((1024, 1024), 4094, np.uint16))
    dataset = load(tmp_path)
    assert (dataset.x.shape, dataset.x.dtype) == ((2, 64, 64, 1), np.float32)
    assert_allclose(dataset.x[:, 9, 9, 0] * 257, [4095, 4094], atol=0.01)
    assert said(dataset, "1024x1024", "64x64", "--image_size")
    assert load(tmp_path, options=ReadOptions(image_size=20)).x.shape == (2, 20, 20, 1)


def test_manifest(draw, write):
    for number in range(4):
        draw(f"photos/{number}.png", number)
    rows = "photos/3.png,cat,ann\nphotos\\0.png,dog,bob\nphotos/1.png,cat,ann\nphotos/2.png,,bob\n"
    for header in ("path,label,group\n", "file,species,Group\n", ""):
        dataset = load(write(header + rows))
        assert dataset.x[:, 0, 0, 0].tolist() == [3, 0, 1, 2]
        assert (dataset.y.tolist(), dataset.groups.tolist()) == ([0, 1, 0, -1], [0, 1, 0, 1])
        assert dataset.recipe.read(write(header + rows)).is_labeled.tolist() == [True, True, True, False]
    for header in ("path\n", ""):
        assert dataset.recipe.read(write(header + "photos/2.png\n")).ids.tolist() == ["photos/2.png"]
    with pytest.raises(FileNotFoundError, match=r"photos/9\.png"):
        load(write("path,label\nphotos/0.png,cat\nphotos/9.png,dog\n"))


def test_limits(tmp_path, draw, monkeypatch):
    draw("set/a.png")
    monkeypatch.setattr(limits, "MAX_PIXELS", 47)
    with pytest.raises(ValueError, match="8x6 pixels, and the limit is 47"):
        load(tmp_path / "set")
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(ValueError, match="unpacked"):
        load(shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set"))


def test_a_link_back_up_is_not_followed(tmp_path, draw):
    draw("a/1.png")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert load(tmp_path).ids.tolist() == ["a/1.png"]


def test_a_real_zip_needs_no_option(real):
    dataset = load(real("orl/att_faces.zip"))
    assert dataset.x.shape == (400, 112, 92, 1)
    assert np.bincount(dataset.y).tolist() == [10] * 40


def test_runs_are_not_data(tmp_path, draw, write):
    for name in ["cat/1", "dog/1", "runs/first/accuracy", "runs/study/figure", "elsewhere/views/atoms"]:
        draw(f"{name}.png")
    for folder in ["runs/first", "runs/study/pca", "elsewhere"]:
        write("{}", f"{folder}/run.json")
    assert load(tmp_path).ids.tolist() == ["cat/1.png", "dog/1.png"]


def test_an_id_that_repeats_groups_the_images_of_a_manifest(draw, write):
    rows = [f"{draw(f'{number}.png').name},{number // 2},{number % 2}\n" for number in range(12)]
    assert load(write("file,patient_id,label\n" + "".join(rows))).groups.tolist() == [row // 2 for row in range(12)]
