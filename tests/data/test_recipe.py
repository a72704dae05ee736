import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from jaxufl.data import ReadOptions, Recipe, from_arrays, load

TRAINING = "id,a,b,c,label\nu,1,10,red,1\nv,3,20,blue,2\nw,8,30,red,1\nx,,40,007,2\n"
FORMAT_1 = """{
  "shape": [5],
  "layout": {
    "header": ["id", "a", "b", "c", "label"], "has_names": true,
    "features": [
      {"name": "a", "categories": []}, {"name": "b", "categories": []},
      {"name": "c", "categories": ["007", "blue", "red"]}
    ],
    "label": "label", "group": null, "id": "id"
  },
  "source_shape": null, "column_major": false, "label": null, "missing_values": [],
  "classes": [1, 2], "unscored": [],
  "ranges": {"mean": [2, 15, 0, 0.5, 0.5], "low": [1, 10, 0, 0, 0], "high": [3, 20, 0, 1, 1],
    "small_row": 1.2}
}"""


@pytest.fixture
def recipe():
    return Recipe.from_json(json.loads(FORMAT_1))


def test_the_saved_form_is_format_1(write, recipe):
    dataset = load(write(TRAINING))
    saved = dataset.recipe.fitted(dataset.x[:2]).to_json()
    saved["ranges"]["small_row"] = round(saved["ranges"]["small_row"], 6)
    assert saved == json.loads(FORMAT_1) == recipe.to_json()


@pytest.mark.parametrize("fields", [{}, {"layout": 3, "ranges": None}, None])
def test_a_damaged_recipe_is_refused(fields):
    with pytest.raises(ValueError, match="damaged"):
        Recipe.from_json(fields)


def test_columns_are_matched_by_name(write, recipe):
    batch = recipe.read(write("C,label,extra,a,b,id\n007,2.0,5,1,10,007\nRed,,5,,20,8\n"))
    assert batch.x.tolist() == [[1, 10, 1, 0, 0], [2, 20, 0, 0, 1]]
    assert (batch.labels[0], batch.is_labeled.tolist()) == (2, [True, False])
    assert batch.ids.tolist() == ["007", "8"]
    with pytest.raises(ValueError, match="lacks the training columns 'c'"):
        recipe.read(write("a,b\n1,2\n"))


@pytest.mark.parametrize("row", ["z,1,10,007,2", "z,1,10,007", "1,10,007"])
def test_rows_without_a_header_are_matched_by_position(write, recipe, row):
    assert recipe.read(write(row)).x.tolist() == [[1, 10, 1, 0, 0]]


def test_new_categories_and_labels_are_noted(write, recipe, said):
    batch = recipe.read(write("a,b,c,label\n1,10,green,other\n1,10,red,1\n"))
    assert batch.x[0].tolist() == [1, 10, 0, 0, 0]
    assert (batch.labels == np.array([1, 1])).tolist() == [False, True]
    assert said(batch, "'green'")
    assert said(batch, "'other'")


def test_apply_takes_frames_raw_rows_and_encoded_rows(recipe):
    expected = [[2, 10, 0, 1, 0]]
    assert recipe.apply(pd.DataFrame({"c": ["blue"], "b": [10], "a": [None]})).tolist() == expected
    assert recipe.apply([[None, 10, "blue"]]).tolist() == expected
    assert recipe.apply(np.array([[np.nan, 10, 0, 1, 0]])).tolist() == expected


def test_fill_copies_only_where_it_must(recipe):
    x = np.ones((2, 5))
    assert recipe.fill(x) is x


def test_a_model_of_arrays_reads_tables(write):
    recipe = from_arrays(np.eye(2), ["p", "q"]).recipe
    assert recipe.read(write("1,2\n3,4\n")).x.tolist() == [[1, 2], [3, 4]]
    batch = recipe.read(write("id,a,b,kind\n7,1,2,q\n8,3,4,p\n"))
    assert (batch.x.tolist(), batch.labels.tolist()) == ([[1, 2], [3, 4]], ["q", "p"])
    with pytest.raises(ValueError, match="had 2 features, but these have 3"):
        recipe.apply(np.ones((1, 3)))


def test_images_may_come_flat_or_alone():
    images = np.random.default_rng(0).integers(0, 255, (3, 8, 6), np.uint8)
    dataset = from_arrays(images, options=ReadOptions(image_size=4))
    assert dataset.x.shape == (3, 4, 3, 1)
    for given in (images, images.reshape(3, -1), dataset.x, dataset.x.reshape(3, -1)):
        assert_array_equal(dataset.recipe.apply(given), dataset.x)
    assert_array_equal(dataset.recipe.apply(images[0]), dataset.x[:1])


@pytest.mark.parametrize("shape", [(4,), (5, 5, 1)])
def test_input_on_another_scale_is_out_of_range(shape):
    x, new = np.random.default_rng(0).uniform(0, 100, (2, 200, *shape))
    recipe = from_arrays(x).recipe.fitted(x)
    assert recipe.range_notes(new) == []
    for scaled in (new / 10, new * 10):
        assert "out of the training range" in recipe.range_notes(scaled)[0]


def test_the_column_out_of_range_is_named(recipe):
    assert "in 'b': -9999" in recipe.range_notes(np.array([[2, -9999, 0, 0, 1]]))[0]


def test_classes_left_out_are_not_scored():
    batch = load("digits", options=ReadOptions(classes=("0", "1"))).recipe.read("digits")
    assert (len(batch.x), batch.is_labeled.sum()) == (1_797, 360)


def test_one_row_of_a_frame_is_matched_by_name(recipe):
    frame = pd.DataFrame({"c": ["blue"], "b": [10], "a": [2]})
    assert recipe.batch(frame.iloc[0]).x.tolist() == [[2, 10, 0, 1, 0]]
    numbers = pd.DataFrame({"a": [1.0, 2], "b": [3.0, 4]})
    assert from_arrays(numbers).recipe.apply(numbers[["b", "a"]].iloc[1]).tolist() == [[2, 4]]


def test_input_in_memory_gets_the_notes_of_a_file(write, recipe, said):
    frame = pd.DataFrame({"a": [np.nan] * 2, "b": [10, 20], "c": ["green", "red"]})
    batch = recipe.batch(frame)
    assert batch.notes == recipe.read(write(frame.to_csv(index=False))).notes
    assert said(batch, "No row has a value in 'a'")
    assert said(batch, "'green'")


@pytest.mark.parametrize(
    ("text", "b"),
    [
        ("a,b,c\n1,10,red\n,,\n3,30,red\n,,\n", [10, 15, 30, 15]),
        ("a,b,c\n1,10,red\n\n3,30,red\n\n", [10, 30]),
        ("a,b,c\n,,red\n,,\n3,30,red\n", [15, 15, 30]),
        (",10,\n2,20,red\n3,30,red\n", [10, 20, 30]),
        (",,\n2,20,red\n3,30,red\n", [15, 20, 30]),
        ("a,b,c,remark\n1,10,red,\n2,20,red,\n3,30,red,sum\n", [10, 20, 30]),
    ],
)
def test_each_row_of_a_new_file_gets_an_answer(write, recipe, text, b):
    assert recipe.read(write(text)).x[:, 1].tolist() == b


def test_an_empty_line_within_a_single_column_is_a_row(write):
    dataset = from_arrays(pd.DataFrame({"a": [1.0, 4.0]}))
    assert dataset.recipe.fitted(dataset.x).read(write("a\n1\n\n3\n\n")).x.tolist() == [[1], [2.5], [3]]
