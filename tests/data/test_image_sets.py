"""How folders and tables give images their classes and parts, and how deep images are read."""

import struct
import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from jaxufl.data import ReadOptions, Recipe, load

PETS = ["cat", "dog", "fox"]


@pytest.fixture
def tree(draw, tmp_path):
    """Load a tree with one image in each of these folders; `*` stands for each class."""

    def tree(*folders):
        for folder in folders:
            for pet in PETS:
                draw(f"set/{folder.replace('*', pet)}/{pet}.png")
        return load(tmp_path / "set")

    return tree


def uses(dataset):
    """What the images of each folder are for."""
    is_test = np.zeros(len(dataset.y), bool) if dataset.is_test is None else dataset.is_test
    for name, y in zip(dataset.ids, dataset.y, strict=True):
        assert y < 0 or name.endswith(f"{dataset.classes[y]}.png")
    parts = np.where(dataset.y < 0, "unlabelled", np.where(is_test, "test", "train"))
    folders = [name.rpartition("/")[0] for name in dataset.ids]
    return {
        "/".join("*" if name in PETS else name for name in folder.split("/")): part
        for folder, part in zip(folders, parts, strict=True)
    }


SPLITS = [
    {"training_set/*": "train", "test_set/*": "test"},
    {"Train Images/*": "train", "TestImages/*": "test"},
    {"seg_train/seg_train/*": "train", "seg_test/seg_test/*": "test", "seg_pred/seg_pred": "unlabelled"},
    {"train/*": "train", "test1": "unlabelled"},
    {"train/*": "train", "to_sort": "unlabelled"},
    {"train/*": "train", "val/*": "train", "test/*": "test"},
    {"train/*": "train", "valid/*": "test", "test": "unlabelled"},
    {"all/train/*/day1": "train", "all/test/*/day2": "test"},
    {"*/train": "train", "*/test": "test"},
]


@pytest.mark.parametrize("split", SPLITS, ids=",".join)
def test_the_folders_own_split_is_used(tree, split):
    dataset = tree(*split)
    assert (uses(dataset), dataset.classes.tolist()) == (split, PETS)
    assert len(dataset.recipe.read(dataset.sources[0]).x) == len(dataset.x)


@pytest.mark.parametrize("classes", [["car", "train"], ["invalid", "valid"], ["cup", "test_tube", "train_station"]])
def test_classes_may_be_named_like_parts(tree, classes):
    assert tree(*classes).classes.tolist() == classes


def test_folders_that_are_not_plainly_a_split_are_refused(tree):
    with pytest.raises(ValueError, match="--data and another as --test"):
        tree("train/*", "test/*", "extra/*")


def test_a_zip_from_macos_keeps_its_accents(tmp_path, draw, write):
    name = "cafe\N{COMBINING ACUTE ACCENT}".encode()
    with zipfile.ZipFile(tmp_path / "plain.zip", "w") as archive:
        for folder in ("Q" * len(name), "tea"):
            archive.write(draw("a.png"), f"{folder}/a.png")
    path = write((tmp_path / "plain.zip").read_bytes().replace(b"Q" * len(name), name), "mac.zip")
    assert load(path).classes.tolist() == ["caf\N{LATIN SMALL LETTER E WITH ACUTE}", "tea"]


@pytest.fixture
def listed(draw, write):
    """Draw twelve images at `place`, and load a table that lists them by `cell`."""

    def listed(place, cell, columns=None, name="train.csv", **options):
        for number in range(12):
            draw(place.format(number, PETS[number % 3]), number)
        cells = {"image_id": [cell.format(number) for number in range(12)]}
        frame = pd.DataFrame(cells | (columns or {"site": [*"ns"] * 6, "label": PETS * 4}))
        return load(write(frame.to_csv(index=False), name), options=ReadOptions(**options))

    return listed


def assert_is_listed(dataset):
    assert dataset.x[:, 0, 0, 0].tolist() == list(range(12))
    assert dataset.classes[dataset.y].tolist() == PETS * 4


@pytest.mark.parametrize("place", ["p{}.png", "images/p{}.png", "data/photos/{1}/p{0}.png"])
@pytest.mark.parametrize("cell", ["p{}", "p{}.png"])
def test_images_are_found_below_their_table(listed, place, cell):
    dataset = listed(place, cell)
    assert_is_listed(dataset)
    assert dataset.recipe.read(dataset.sources[0]).labels.tolist() == PETS * 4


@pytest.mark.parametrize(("place", "other"), [("train_images", "test_images"), ("images", "masks")])
def test_among_images_of_one_name_the_tables_own_folder_wins(listed, draw, place, other):
    for number in range(12):
        draw(f"{other}/{number}.png", 200)
    assert_is_listed(listed(place + "/{}.png", "{}"))


def test_doubt_about_the_images_stops_the_run(listed, draw, tmp_path):
    wide = {f"m{column}": np.arange(12) / (column + 2) for column in range(12)} | {"label": PETS * 4}
    with pytest.raises(ValueError, match=r"--image_size=64.*--ignore_columns=image_id"):
        listed("a/{}.png", "{}", wide)
    assert listed("a/{}.png", "{}", wide, ignore_columns="image_id").x.shape == (12, 12)
    with pytest.raises(ValueError, match=r"any of 'a/0\.png', 'b/0\.png'"):
        listed("b/{}.png", "{}")


def test_a_listed_image_that_is_absent_is_named(listed, tmp_path):
    path = listed("images/p{}.png", "p{}").sources[0]
    (tmp_path / "images" / "p7.png").unlink()
    with pytest.raises(FileNotFoundError, match="'p7'"):
        load(path)


@pytest.mark.parametrize("more", [{}, {"is_indoors": [0, 1] * 6}])
def test_a_column_for_each_class_is_one_label(listed, more):
    one_hot = {f" {pet}": [int(pet == other) for other in PETS * 4] for pet in PETS}
    dataset = listed("p{}.png", "p{}.png", one_hot | more)
    assert_is_listed(dataset)
    assert dataset.recipe.read(dataset.sources[0]).labels.tolist() == PETS * 4


def test_columns_that_mark_several_classes_a_row_are_listed(listed):
    with pytest.raises(ValueError, match="could be the label: 'wet', 'old'"):
        listed("p{}.png", "p{}.png", {"wet": [0, 1] * 6, "old": [0, 1, 1] * 4})


def test_the_model_remembers_a_label_that_is_not_last(listed):
    dataset = listed("p{}.png", "p{}.png", {"pet": PETS * 4, "weight": np.arange(12) / 7})
    assert Recipe.from_json(dataset.recipe.to_json()).read(dataset.sources[0]).labels.tolist() == PETS * 4


def deep_png(pixels):
    """Pillow cannot write 16-bit colour."""
    height, width, channels = pixels.shape
    chunks = {
        b"IHDR": struct.pack(">2I5B", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)),
        b"IEND": b"",
    }
    framed = (
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def deep_tiff(pixels, is_packed):
    height, width, _ = pixels.shape
    data = zlib.compress(pixels.astype("<u2").tobytes()) if is_packed else pixels.astype("<u2").tobytes()
    tags = {256: width, 257: height, 258: 16, 259: 8 if is_packed else 1, 262: 2, 273: 8, 277: 3, 279: len(data)}
    entries = b"".join(struct.pack("<2H2I", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + entries + bytes(4)


def test_deep_colour_keeps_its_precision(write):
    pixels = np.random.default_rng(0).integers(1024, size=(6, 8, 3))
    files = {
        "a.png": deep_png(pixels),
        "opaque.png": deep_png(np.dstack([pixels, np.full((6, 8), 65_535)])),
        "a.tif": deep_tiff(pixels, False),
        "packed.tif": deep_tiff(pixels, True),
    }
    for name, content in files.items():
        assert_allclose(load(write(content, name)).x[0] * 257, pixels, atol=0.01)
    with pytest.raises(ValueError, match="would be cut to 8 bits"):
        load(write(deep_png(pixels[..., :2]), "grey.png"))


@pytest.mark.parametrize(("dtype", "white"), [("float32", 1), ("float32", 4_000), ("int32", 2_000_000_000)])
def test_32_bit_images_share_one_scale_that_the_model_remembers(tmp_path, draw, dtype, white):
    ramp = np.linspace(0, 1, 48).reshape(6, 8)
    dim = draw("set/a.tif", (ramp * white / 2).astype(dtype))
    draw("set/b.tif", (ramp * white).astype(dtype))
    dataset = load(tmp_path / "set")
    assert_allclose(dataset.x[..., 0], [ramp * 127.5, ramp * 255], atol=1e-3)
    assert_allclose(Recipe.from_json(dataset.recipe.to_json()).read(dim).x, dataset.x[:1])
