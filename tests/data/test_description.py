import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from jaxufl.data import from_arrays, load

TABLE = "id,size,colour,label\n7,1.5,red,cat\n9,2.5,blue,dog\n4,0.5,red,cat\n5,3.5,red,\n"


def test_a_table_is_described(write):
    dataset = load(write(TABLE), write("size,colour,label\n1,red,dog\n", "test.csv"))
    assert dataset.description[0].endswith("5 rows of 3 features.")
    assert dataset.description[1:] == (
        "Label: the column 'label', with 2 classes: 'cat' (2), 'dog' (2).",
        "Rows: 3 labelled, 1 unlabelled, 1 test row.",
        "Groups: none.",
        "Numbers: 'size'.",
        "Categories, with an indicator for each category: 'colour'.",
        "Left out as ids: 'id'.",
    )


def test_many_columns_and_classes_are_described_briefly():
    frame = pd.DataFrame(np.random.default_rng(0).random((1_000, 2_000))).add_prefix("gene")
    text = "\n".join(from_arrays(frame, np.arange(1_000) % 500).description)
    assert len(text) < 600
    assert "500 classes" in text and "1,992 more" in text


def test_sources_are_listed_with_the_home_folder_expanded(write, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    paths = write(TABLE), write(TABLE, "more.csv")
    dataset = load("~/data.csv", unlabeled="~/more.csv")
    assert dataset.sources == paths
    assert dataset.recipe.read("~/more.csv").sources == paths[1:]


def test_loading_leaves_the_warning_filters_alone(draw, tmp_path):
    for number in range(8):
        draw(f"{number % 2}/{number}.png")
    load(tmp_path)
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(load, [tmp_path] * 40))
    assert warnings.filters == before
