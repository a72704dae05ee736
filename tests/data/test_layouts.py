"""Where a table's header, label and samples are, and what its columns hold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from jaxufl.data import ReadOptions, Recipe, from_arrays, load
from jaxufl.data.formats import long_text

N = 60
RNG = np.random.default_rng(0)
X = RNG.normal(5, 1, (N, 12)).round(3)
Y = RNG.permutation(np.arange(N) % 3)
TREES = np.array(["ash", "elm", "oak"])[Y]
NUMBERS = pd.DataFrame(X).add_prefix("m")
FRAME = NUMBERS.assign(tree=TREES)
COLOURS = RNG.choice(["red", "green"], N)
AXIS = list(range(400, 520, 10))


def csv(frame, **settings):
    return frame.to_csv(index=False, lineterminator="\n", **settings)


def under(header, *rows):
    """FRAME's rows below these."""
    return "".join(",".join(map(str, row)) + "\n" for row in (header, *rows)) + csv(FRAME, header=False)


@pytest.fixture
def read(write):
    return lambda text, **options: load(write(text), options=ReadOptions(**options))


def assert_holds(dataset, labels=TREES):
    assert_array_equal(dataset.x, X)
    assert dataset.classes[dataset.y].tolist() == labels.tolist()


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("labels", [TREES, Y + 1], ids=["text", "numbers"])
@pytest.mark.parametrize("position", [0, 1, 7, 12])
def test_the_one_column_that_can_be_the_label_is_the_label(read, header, labels, position):
    frame = NUMBERS.copy()
    frame.insert(position, "tree", labels)
    assert_holds(read(csv(frame, header=header)), labels)


def test_without_a_header_the_only_text_column_is_the_label_if_it_is_first(read):
    counts = np.random.default_rng(0).poisson(3, (N, 4))
    dataset = read(csv(pd.DataFrame({"tree": TREES} | dict(enumerate(counts.T))), header=False))
    assert (dataset.x.tolist(), dataset.classes.tolist()) == (counts.tolist(), ["ash", "elm", "oak"])


AFTER_THE_LABEL = {
    "remarks": ["check", *[""] * (N - 4), "check", "wet", "wet"],
    "observer's words": [f"seen at gate {row}" for row in range(N)],
    "sample_id": np.arange(N) * 7 + 100,
    "visited": "2024-03-01",
    "blank": "",
}


@pytest.mark.parametrize(("name", "cells"), AFTER_THE_LABEL.items(), ids=AFTER_THE_LABEL)
def test_the_label_need_not_be_last(read, name, cells):
    dataset = read(csv(FRAME.assign(**{name: cells})))
    assert dataset.recipe.layout.label == "tree"
    assert_array_equal(dataset.x, X)


def test_a_coordinate_called_y_is_not_the_label(read):
    frame = pd.DataFrame(X[:, :3].round(), columns=[*"xyz"]).assign(species=TREES)
    assert read(csv(frame)).recipe.layout.label == "species"
    assert read(csv(pd.DataFrame({"x": X[:, 0], "y": Y}))).recipe.layout.label == "y"


@pytest.mark.parametrize("more", [{"colour": COLOURS}, {"colour": COLOURS, "weight": X[:, 0]}])
def test_several_columns_that_could_be_the_label_are_listed(read, more):
    with pytest.raises(ValueError, match=r"could be the label: 'tree', 'colour'.*--label=tree"):
        read(csv(FRAME.assign(**more)))


def test_a_last_column_with_a_labels_kind_of_name_needs_no_option(read):
    assert read(csv(NUMBERS.assign(colour=COLOURS, species=TREES))).recipe.layout.label == "species"


def test_a_last_id_is_the_label_only_if_its_name_says_so(read):
    frame = NUMBERS.assign(wet=np.arange(N) % 2)
    assert read(csv(frame.assign(class_id=Y))).recipe.layout.label == "class_id"
    with pytest.raises(ValueError, match="could be the label: 'wet', 'subject'"):
        read(csv(frame.assign(subject=np.arange(N) // 6)))


def test_a_handful_of_labels_in_the_last_column_is_the_label(read):
    frame = NUMBERS.assign(wet=np.arange(N) % 2, tree=["ash", "elm", "oak", "ash", *[""] * (N - 4)])
    assert read(csv(frame)).classes.tolist() == ["ash", "elm", "oak"]


def test_a_passenger_list(read):
    rng, n = np.random.default_rng(0), 300
    tickets = rng.integers(2_000, 400_000, 220)[rng.integers(220, size=n)]
    frame = pd.DataFrame(
        {
            "PassengerId": np.arange(n) + 1,
            "Survived": rng.integers(2, size=n),
            "Pclass": rng.integers(1, 4, n),
            "Name": [f'Family{row}, Mr. Given ("Nick")' for row in range(n)],
            "Sex": rng.choice(["male", "female"], n),
            "Age": np.where(rng.random(n) < 0.2, np.nan, rng.integers(2, 140, n) / 2),
            "Ticket": [["", "", "", "PC ", "A/5 "][ticket % 5] + str(ticket) for ticket in tickets],
            "Fare": rng.gamma(2, 15, n).round(4),
            "Cabin": [f"{'ABC'[row % 3]}{row}" if row % 4 == 0 else "" for row in range(n)],
            "Embarked": rng.choice([*"SCQ"], n),
        }
    )
    with pytest.raises(ValueError, match="--label=Survived"):
        read(csv(frame))
    dataset = read(csv(frame), label="Survived")
    assert [column.name for column in dataset.recipe.layout.features] == ["Pclass", "Sex", "Age", "Fare", "Embarked"]
    assert (dataset.groups, dataset.ids[:2].tolist()) == (None, ["1", "2"])


@pytest.mark.parametrize("doubled", [[0], [3, 40], [130], range(1, 180)])
def test_doubled_tabs(read, doubled):
    lines = csv(pd.concat([FRAME] * 3), sep="\t", header=False).splitlines()
    text = "\n".join(line.replace("\t", "\t\t", 2) if at in doubled else line for at, line in enumerate(lines))
    assert_array_equal(read(text).x, np.tile(X, (3, 1)))


def test_a_late_row_with_too_many_separators_is_refused_with_its_line(read):
    with pytest.raises(ValueError, match="line 122 has 16 cells"):
        read(csv(pd.concat([FRAME] * 2)) + "1," * 12 + "oak,,,\n")


def test_an_empty_cell_between_tabs_is_a_gap(read):
    gappy = FRAME.assign(m3=FRAME["m3"].mask(np.arange(N) % 9 == 0))
    assert_array_equal(read(csv(gappy, sep="\t")).x, gappy.iloc[:, :-1].to_numpy())


@pytest.mark.parametrize("levels", [["1", "2", "3", "4+"], ["0", "1", "2", "3", "many"], ["<1", "1", "2", "3"]])
def test_levels_that_are_mostly_numbers_are_categories(read, levels):
    dataset = read(csv(FRAME.assign(rooms=np.resize(levels, N))), label="tree")
    assert dataset.recipe.layout.features[-1].categories == tuple(sorted(levels))


@pytest.mark.parametrize("form", ["QX {}", "C{}", "{}A"])
def test_codes_that_are_mostly_digits_are_left_out(read, said, form):
    codes = [(form if row % 5 == 0 else "{}").format(20_000 + 37 * row) for row in range(N)]
    dataset = read(csv(FRAME.assign(voucher=codes)))
    assert_holds(dataset)
    assert said(dataset, "Left out", "'voucher'")


def test_the_user_can_make_a_column_categories(read, write):
    dataset = read(csv(FRAME.assign(zone=np.resize(["01", "2", "30"], N))), label="tree", categorical="zone")
    assert dataset.recipe.feature_names[-3:] == ("zone=01", "zone=2", "zone=30")
    assert dataset.recipe.read(write(csv(NUMBERS[:1].assign(zone="01")))).x[0, -3:].tolist() == [1, 0, 0]


DATES = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(N) % 7, "D")
DATE_FORMS = ["%d.%m.%Y", "%m/%d/%y", "%Y-%m-%d %H:%M", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]


@pytest.mark.parametrize("dates", [*map(DATES.strftime, DATE_FORMS), 45_352 + np.arange(N) // 2], ids=range(7))
def test_dates_are_left_out(read, said, dates):
    dataset = read(csv(FRAME.assign(visit_date=dates)))
    assert_holds(dataset)
    assert said(dataset, "Left out as dates", "'visit_date'")


def test_serial_dates_can_be_kept_and_other_numbers_of_their_size_are(read):
    frame = FRAME.assign(date=45_352 + np.arange(N) // 2, salary=45_000 + np.arange(N) // 2)
    assert read(csv(frame), label="tree", keep_columns="date").recipe.feature_names[-2:] == ("date", "salary")


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("choices", [["1,2", "2,3", "1", "3"], ["1,2,3", "2,1", "3"], ["10,20", "0,10"]])
def test_one_columns_text_never_changes_anothers_numbers(read, separator, choices):
    text = csv(FRAME.assign(choices=np.resize(choices, N)), sep=separator, float_format="%.3f")
    dataset = read(text, label="tree", categorical=["choices"] * (len(choices) == 3))
    assert_array_equal(dataset.x[:, :12], X)
    assert dataset.recipe.layout.categorical == ["choices"]


EXTRA_HEADERS = {
    "units": [[*["cm"] * 12, ""]],
    "some units": [["", "kg", *[""] * 9, "%", "name"]],
    "types and roles": [[*"c" * 12, "d"], [*[""] * 12, "class"]],
}


@pytest.mark.parametrize("rows", EXTRA_HEADERS.values(), ids=EXTRA_HEADERS)
def test_text_under_the_header_is_skipped(read, said, rows):
    dataset = read(under(FRAME.columns, *rows))
    assert_holds(dataset)
    assert said(dataset, "Skipped under the header")
    assert_array_equal(dataset.recipe.read(dataset.sources[0]).x, X)


def test_the_header_row_that_names_each_column_is_the_header(read):
    assert read(under([*["size"] * 12, "kind"], FRAME.columns)).recipe.layout.header == tuple(FRAME.columns)


@pytest.mark.parametrize("header", [FRAME.columns, [*AXIS, "nm"]], ids=["names", "axis"])
def test_far_numbers_under_the_header_stop_the_run(read, write, header):
    text = under(header, [*RNG.permutation(AXIS), "per cm"])
    with pytest.raises(ValueError, match=r"row 2.*--skip_rows=2;"):
        read(text)
    dataset = read(text, skip_rows=2)
    assert_holds(dataset)
    recipe = Recipe.from_json(dataset.recipe.to_json())
    for new in (text, under(header, [*AXIS, ""]), under(header)):  # A file without that row keeps its own second row.
        assert_array_equal(recipe.read(write(new)).x, X)


def test_a_far_sample_with_a_class_is_a_sample(read):
    assert len(read(under(FRAME.columns, [*RNG.permutation(AXIS), "oak"])).x) == N + 1
    with pytest.raises(ValueError, match="--skip_rows=2"):
        read("a,b,label\n900,950,0\n" + csv(NUMBERS[["m0", "m1"]].assign(label=Y), header=False))


def test_skip_rows_takes_row_numbers(read):
    assert_holds(read(under(range(13), FRAME.columns), skip_rows=1))
    assert_holds(read("about,trees\n" * 150 + csv(FRAME), skip_rows=range(1, 151)))
    assert_holds(read(csv(FRAME) + "Source: the park\n", skip_rows=[N + 2]))
    with pytest.raises(ValueError, match=r"row 1 is the header.*--skip_rows=2"):
        read(under(FRAME.columns, [*RNG.permutation(AXIS), ""]), skip_rows=1)
    with pytest.raises(ValueError, match="row 99, which it does not have"):
        read(csv(FRAME), skip_rows=99)
    with pytest.raises(ValueError, match="counted from 1"):
        ReadOptions(skip_rows=0)


@pytest.mark.parametrize("axis", [[*AXIS[:6], *AXIS[5:11]], [*AXIS[:6], *AXIS[3:9]], [*AXIS[:5:-1], *AXIS[7:1:-1]]])
def test_an_axis_may_repeat_or_step_back(read, axis):
    dataset = read(under([*axis, "species"]))
    assert_holds(dataset)
    assert_array_equal(dataset.recipe.read(dataset.sources[0]).x, X)


@pytest.mark.parametrize("labels", [TREES, Y], ids=["text", "numbers"])
@pytest.mark.parametrize("position", [0, 12])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_samples_in_columns(tmp_path, labels, position, suffix):
    frame = NUMBERS.set_axis([f"s{row}" for row in range(N)])
    frame.insert(position, "Class", labels)
    path = tmp_path / f"data.{suffix}"
    getattr(frame.T, "to_csv" if suffix == "csv" else "to_excel")(path, index_label="Sample")
    with pytest.raises(ValueError, match="--transpose"):
        load(path)
    dataset = load(path, options=ReadOptions(transpose=True))
    assert_holds(dataset, labels)
    batch = dataset.recipe.read(path)
    assert (batch.x.tolist(), batch.ids[0]) == (X.tolist(), "s0")


def test_genes_are_not_taken_for_samples(read):
    counts = np.random.default_rng(0).poisson(2, (N, 8))
    frame = pd.DataFrame(counts).add_prefix("s").set_axis([f"g{row}" for row in range(N)])
    with pytest.raises(ValueError, match="--transpose"):
        read(frame.to_csv(index_label="gene"))
    frame.insert(2, "call", COLOURS)
    assert_array_equal(read(frame.to_csv(index_label="gene"), transpose=True, label="none").x, counts.T)


def test_a_few_features_in_rows_are_not_taken_for_samples(read):
    with pytest.raises(ValueError, match="--transpose"):
        read(NUMBERS.T[:4].add_prefix("s").to_csv())


def test_data_in_memory_can_be_transposed():
    for given in (X.T, NUMBERS.T):
        dataset = from_arrays(given, TREES, options=ReadOptions(transpose=True))
        assert_holds(dataset)
        for new in (given, given.T):
            assert_array_equal(dataset.recipe.apply(new), X)


def test_test_labels_that_end_in_a_full_stop_are_refused(write):
    with pytest.raises(ValueError, match=r"No test label \('ash\.'"):
        load(write(csv(FRAME)), write(csv(FRAME.assign(tree=[f"{tree}." for tree in TREES])), "test.csv"))


@pytest.mark.parametrize(("first", "second"), [(5, 25), (5, 6), (120, 150), (170, None)])
@pytest.mark.parametrize("cell", ['"wet', '"'])
def test_stray_quotation_marks_are_refused_with_their_line(read, first, second, cell):
    lines = csv(pd.concat([FRAME] * 3).assign(note="dry", last=1)).splitlines(keepends=True)
    text = "".join(line.replace("dry", cell) if at in (first, second) else line for at, line in enumerate(lines, 1))
    with pytest.raises(ValueError, match=f'line {first} has a stray "'):
        read(text, label="tree")


def test_a_quoted_cell_may_span_lines(read):
    assert_holds(read(csv(FRAME.assign(note=[f'row {row},\nsaid "twice"\n\nover' for row in range(N)]))))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_long_table_reads_like_a_short_one(write, monkeypatch, line_end):
    frame = pd.concat([FRAME] * 80, ignore_index=True)
    frame = frame.assign(
        id=2**60 + frame.index,
        colour=np.resize(COLOURS, len(frame)),
        count=[*frame.index[:-1] % 7, "2.5"],
        price=[*frame.index[:-1] % 9, "$3"],
        depth=frame["m0"].mask(frame.index % 11 == 0),
    )
    path = write(csv(frame, na_rep="NA").replace("\n", line_end) + line_end)
    short = load(path, options=ReadOptions(label="tree"))
    monkeypatch.setattr(long_text, "MIN_LINES", 10)
    monkeypatch.setattr(long_text, "_PIECE_CELLS", 1)
    long = load(path, options=ReadOptions(label="tree"))
    assert_array_equal(long.x, short.x)
    assert (long.recipe, long.description) == (short.recipe, short.description)
    assert long.ids[-1] == str(2**60 + len(frame) - 1)
    assert len(load(write(csv(frame.assign(colour="dark\nred"))), options=ReadOptions(label="tree")).x) == len(frame)
    lines = csv(frame).splitlines()
    lines[2_001] += ",7"
    with pytest.raises(ValueError, match="line 2002 has 19 cells"):
        load(write("\n".join(lines)))
