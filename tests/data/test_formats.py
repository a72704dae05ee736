"""Formats other than plain text, and text in other wrappings."""

import bz2
import gzip
import lzma
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from jaxufl.compute import memory
from jaxufl.data import ReadOptions, from_arrays, load

X = np.random.default_rng(0).normal(size=(24, 3)).round(2)
Y = np.arange(24) // 8
KINDS = np.array(["ash", "\N{LATIN SMALL LETTER E WITH ACUTE}rable", "red oak"])
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(species=KINDS[Y])


def assert_holds(dataset, labels=KINDS[Y]):
    assert_array_equal(dataset.x, X)
    assert dataset.classes[dataset.y].tolist() == labels.tolist()


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text(write, suffix, module):
    assert_holds(load(write(module.compress(FRAME.to_csv(index=False).encode()), f"trees.csv.{suffix}")))


def test_a_zip_of_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "trees.zip", "w") as archive:
        for name in ("set/trees.csv", "__MACOSX/set/._trees.csv", "README.md"):
            archive.writestr(name, FRAME.to_csv(index=False))
    assert_holds(load(tmp_path / "trees.zip"))
    with zipfile.ZipFile(tmp_path / "trees.zip", "a") as archive:
        archive.writestr("more.csv", "a\n1\n")
    with pytest.raises(ValueError, match=r"'more.csv', 'set/trees.csv'.*Unpack"):
        load(tmp_path / "trees.zip")


@pytest.mark.parametrize("encoding", ["cp1252", "gbk", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_by_the_user_and_remembered(write, encoding):
    path = write(FRAME.to_csv(index=False).encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        load(path)
    dataset = load(path, options=ReadOptions(encoding=encoding))
    assert_holds(dataset)
    recipe = type(dataset.recipe).from_json(dataset.recipe.to_json())
    assert_array_equal(recipe.read(path).labels, KINDS[Y])
    assert_array_equal(recipe.read(write(FRAME.to_csv(index=False)), encoding="utf-8").labels, KINDS[Y])


def test_an_unknown_encoding_is_refused():
    with pytest.raises(ValueError, match="--encoding=klingon is unknown"):
        ReadOptions(encoding="klingon")


def test_arff(write):
    names = ", ".join(f"'{kind}'" for kind in KINDS)
    head = ["% trees"] * 150 + ["@RELATION trees", *(f"@ATTRIBUTE {name} REAL" for name in "abc")]
    rows = [f"{a},{b},{c},'{kind}'" for a, b, c, kind in FRAME.to_numpy()]
    text = "\n".join([*head, f"@attribute species {{{names}}}", "@data", *rows])
    assert_holds(load(write(text, "trees.arff")))
    gappy = load(write(text + "\n?,1,2,?", "trees.arff"))
    assert (np.isnan(gappy.x[-1, 0]), gappy.y[-1]) == (True, -1)
    with pytest.raises(ValueError, match="string attributes are not read"):
        load(write(text.replace(f"{{{names}}}", "string"), "trees.arff"))


def test_the_last_attribute_of_an_arff_file_is_its_label(write):
    head = "@relation games\n@attribute sky {sun,rain}\n@attribute play {0,1}\n@data\n"
    assert load(write(head + "sun,0\nrain,1\nsun,1\nrain,0\n", "games.arff")).classes.tolist() == [0, 1]


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("name", ["trees.libsvm", "trees.txt", "trees"])
def test_libsvm(tmp_path, write, name, zero_based):
    dump_svmlight_file(X, Y, str(tmp_path / name), zero_based=zero_based, comment="trees")
    dataset = load(tmp_path / name)
    assert_holds(dataset, Y)
    assert dataset.recipe.read(write(f"1 {2 - zero_based}:5\n", "new.svm")).x.tolist() == [[0, 5, 0]]


def test_a_libsvm_index_beyond_the_limit_is_refused(write):
    with pytest.raises(ValueError, match="index 90,000,000, and the limit is"):
        load(write("1 1:1 90000000:2\n0 1:3\n", "wide.svm"))


@pytest.fixture
def book(tmp_path):
    """Save FRAME as a workbook, after a change to its sheet."""

    def book(change, frame=FRAME):
        workbook = openpyxl.Workbook()
        for row in [list(frame.columns), *frame.to_numpy().tolist()]:
            workbook.active.append(row)
        change(workbook.active)
        workbook.save(tmp_path / "trees.xlsx")
        return tmp_path / "trees.xlsx"

    return book


def test_merged_cells_fill_their_range(book):
    def merge(sheet):
        for column, size in (("D", 8), ("E", 4)):
            for top in range(2, 26, size):
                sheet.merge_cells(f"{column}{top}:{column}{top + size - 1}")

    dataset = load(book(merge, FRAME.assign(plot=np.arange(24) // 4)), options=ReadOptions(group="plot"))
    assert_holds(dataset)
    assert_array_equal(dataset.groups, np.arange(24) // 4)


def test_a_merged_title_is_not_the_header(book):
    def add_title(sheet):
        sheet.insert_rows(1)
        sheet["A1"] = "Trees of the park"
        sheet.merge_cells("A1:D1")

    assert_holds(load(book(add_title)))


@pytest.mark.parametrize(("cell", "text"), [("Z300", "checked"), ("XFD1048576", " "), ("XFD1048576", "end")])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_far_cell_changes_nothing(book, cell, text, elsewhere):
    def add(sheet):
        (sheet.parent.create_sheet("Remarks", 0) if elsewhere else sheet)[cell] = text

    dataset = load(book(add))
    assert_holds(dataset)
    assert len(dataset.recipe.fitted(X).read(dataset.sources[0]).x) == len(X)


def test_the_user_can_name_the_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "trees.xlsx") as workbook:
        pd.concat([FRAME] * 2).to_excel(workbook, sheet_name="All", index=False)
        FRAME.to_excel(workbook, sheet_name="Checked", index=False)
    dataset = load(tmp_path / "trees.xlsx", options=ReadOptions(sheet="checked"))
    assert_holds(dataset)
    assert [len(dataset.recipe.read(tmp_path / "trees.xlsx", sheet=name).x) for name in (None, "All")] == [24, 48]
    with pytest.raises(ValueError, match=r"--sheet names 'Raw'.*'All', 'Checked'"):
        load(tmp_path / "trees.xlsx", options=ReadOptions(sheet="Raw"))


@pytest.mark.parametrize("cell", ["B2", "B7", "D7"])
@pytest.mark.parametrize(("text", "cause"), [("#DIV/0!", "#DIV/0!"), ("=A7*2", "without a saved value")])
def test_errors_and_unsaved_formulas_are_refused_with_their_cell(book, cell, text, cause):
    with pytest.raises(ValueError, match=f"{cell}.*{cause}"):
        load(book(lambda sheet: sheet.__setitem__(cell, text)))


def test_a_hidden_column_of_class_codes_stops_the_run(book):
    path = book(lambda sheet: sheet.column_dimensions.group("E", hidden=True), FRAME.assign(code=Y + 1))
    with pytest.raises(ValueError, match="--keep_columns=code"):
        load(path, options=ReadOptions(label="species"))


PARQUET_FRAMES = {
    "an index of two levels": FRAME.assign(id=range(24)).set_index(["id", "species"]),
    "names of two levels": FRAME.set_axis(pd.MultiIndex.from_arrays([[*"mmm", "species"], [*"abc", ""]]), axis=1),
    "a column of lists": pd.DataFrame({"vector": X.tolist(), "species": KINDS[Y]}),
}


@pytest.mark.parametrize("frame", PARQUET_FRAMES.values(), ids=PARQUET_FRAMES)
def test_parquet_layouts(tmp_path, frame):
    frame.to_parquet(tmp_path / "trees.parquet")
    assert_holds(load(tmp_path / "trees.parquet"))


def test_a_folder_of_parquet_files(tmp_path):
    FRAME.to_parquet(tmp_path / "trees.parquet", partition_cols=["species"])
    dataset = load(tmp_path / "trees.parquet")
    read = dict(zip(map(tuple, dataset.x), dataset.classes[dataset.y], strict=True))
    assert read == dict(zip(map(tuple, X), KINDS[Y], strict=True))
    for part in ("train", "test"):
        (tmp_path / "split").mkdir(exist_ok=True)
        FRAME.to_parquet(tmp_path / "split" / f"{part}.parquet")
    with pytest.raises(ValueError, match="--test"):
        load(tmp_path / "split")


@pytest.mark.parametrize("prefix", ["", "data/"])
def test_matlab_73_with_a_sparse_matrix(tmp_path, prefix):
    matrix = sparse.csc_array(X)
    with h5py.File(tmp_path / "trees.mat", "w", userblock_size=512) as file:
        group = file.create_group(f"{prefix}X")
        group.attrs["MATLAB_sparse"] = np.uint64(len(X))
        group.update(data=matrix.data, ir=matrix.indices.astype("u8"), jc=matrix.indptr.astype("u8"))
        file.update({f"{prefix}y": Y[None] * 1.0, "weights": np.ones((5, 24))})
    with (tmp_path / "trees.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_holds(load(tmp_path / "trees.mat"), Y)


def test_matlab_structs(tmp_path):
    savemat(tmp_path / "one.mat", {"trees": {"X": X, "y": Y, "about": "made up"}})
    assert_holds(load(tmp_path / "one.mat"), Y)
    assert_holds(load(tmp_path / "one.mat", options=ReadOptions(label="y")), Y)
    savemat(tmp_path / "two.mat", {"train": {"X": X[::2], "y": Y[::2]}, "test": {"X": X[1::2], "y": Y[1::2]}})
    assert load(tmp_path / "two.mat").is_test.tolist() == [False] * 12 + [True] * 12


def test_a_sparse_matrix_that_is_huge_when_dense_is_refused(tmp_path, write):
    matrix, y = sparse.eye_array(30_000, format="csc"), np.arange(30_000) % 2
    savemat(tmp_path / "huge.mat", {"X": matrix, "y": y})
    sparse.save_npz(tmp_path / "huge.npz", matrix)
    dump_svmlight_file(matrix.tocsr(), y, str(tmp_path / "huge.svm"))
    with memory.limited(10**9):
        for suffix in ("mat", "npz", "svm"):
            with pytest.raises(ValueError, match=r"30,000 x 30,000 would take 7\.2 GB"):
                load(tmp_path / f"huge.{suffix}")
        with pytest.raises(ValueError, match=r"7\.2 GB"):
            from_arrays(matrix, y)


@pytest.mark.parametrize("option", [{"skip_rows": 2}, {"sheet": "A"}, {"transpose": True}])
def test_an_option_that_a_format_cannot_obey_is_refused(tmp_path, option):
    FRAME.to_parquet(tmp_path / "trees.parquet")
    with pytest.raises(ValueError, match=f"--{next(iter(option))} does not apply"):
        load(tmp_path / "trees.parquet", options=ReadOptions(**option))
