"""Random tables, damaged at random, must give a result or a one-line error. JAXUFL_FUZZ_ROUNDS sets how many."""

import os
import random
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest

from jaxufl.data import ReadOptions, Recipe, from_arrays, load

ROUNDS = int(os.environ.get("JAXUFL_FUZZ_ROUNDS", "300"))
MOST_BYTES = 50_000_000
NAMES = ["a", "b", "c", "d", "id", "subject", "plot_id", "label", "class", "x", "y", "date", "gene", "", "400", "notes"]
ODD_CELLS = [
    *["", " ", "NA", "?", "-", "-1", "0", "007", "1e999", "-inf", "9" * 30, "1,234", "1.234", "4+", "12 kg", "True"],
    *[
        '"',
        '"a',
        'a"b',
        '"a\nb"',
        "\t",
        ";",
        ",",
        "Total",
        "#DIV/0!",
        "=A1",
        "a.png",
        "1:2",
        "01.03.2024",
        "\u00e9",
        "~",
    ],
]
COLUMNS = [
    lambda rng, row: f"{rng.gauss(0, 1):.3f}",
    lambda rng, row: f"{rng.gauss(50, 9):.1f}",
    lambda rng, row: str(rng.randrange(3)),
    lambda rng, row: rng.choice(["ash", "elm", "oak"]),
    lambda rng, row: str(row + 1001),
    lambda rng, row: f"S{row // 3}",
    lambda rng, row: f"2024-03-{row % 28 + 1:02}",
    lambda rng, row: rng.choice(ODD_CELLS),
]


def draw_rows(rng):
    columns = rng.choices(COLUMNS, [6, 3, 2, 2, 1, 1, 1, 0.5], k=rng.choice([1, 2, 3, 5, 8, 14]))
    if rng.random() < 0.7:
        columns.insert(rng.choice([0, len(columns), len(columns)]), COLUMNS[3])
    rows = [[column(rng, row) for column in columns] for row in range(rng.choice([0, 1, 2, 5, 30, 30, 30, 120, 120]))]
    if rng.random() < 0.75:
        rows.insert(0, rng.sample(NAMES, len(columns)))
    for _ in range(rng.choice([0, 0, 1, 2, 6])):
        at = rng.choice([0, 1, len(rows), rng.randint(0, len(rows))])
        if rng.random() < 0.5 or not rows[at:] or not rows[at]:
            width = rng.choice([0, 1, len(columns), len(columns) + 1])
            rows.insert(at, rng.choices(rng.choice([ODD_CELLS, NAMES, [""], ["900", "950"]]), k=width))
        else:
            rows[at][rng.randrange(len(rows[at]))] = rng.choice(ODD_CELLS)
    return [list(row) for row in zip(*filter(None, rows), strict=False)] if rng.random() < 0.1 else rows


def draw_options(rng, rows):
    names = [*filter(None, rows[0] if rows else ()), "column1", "column2"]
    choices = dict.fromkeys(("ignore_columns", "keep_columns", "categorical"), names) | {
        "label": [*names, "none"],
        "group": [*names, "none"],
        "missing_values": ODD_CELLS,
        "skip_rows": [1, 2, [2, 3], len(rows) + 1],
        "transpose": [True],
    }
    return ReadOptions(**{name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.1})


def save(rng, rows, folder):
    if rng.random() < 0.85:
        separator = rng.choice([",", ",", ";", "\t", " ", "|"])
        path = folder / "table.csv"
        path.write_bytes(rng.choice(["\n", "\r\n", "\r"]).join(separator.join(row) for row in rows).encode())
        return path
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append([int(cell) if cell.isdigit() else cell for cell in row])
    if rng.random() < 0.5:
        workbook.active.merge_cells(rng.choice(["A1:C1", "A2:A5", "B1:B2", "A3:B4"]))
    workbook.save(folder / "table.xlsx")
    return folder / "table.xlsx"


def attempt(call, *arguments, **keywords):
    """The call's result, or None if it refused in one line of jaxufl's own words."""
    try:
        return call(*arguments, **keywords)
    except (ValueError, FileNotFoundError) as error:
        assert "\n" not in str(error) and len(str(error)) < 2_000
        assert error.__cause__ is None or type(error.__cause__).__name__.endswith(("ValueError", "RowError"))
        assert str(error).endswith(".")
        return None


def run_round(seed, folder):
    """Whether the round's table was read."""
    rng = random.Random(seed)
    rows = draw_rows(rng)
    path, options = save(rng, rows, folder), draw_options(rng, rows)
    attempt(from_arrays, pd.DataFrame([dict(enumerate(row)) for row in rows[1:]]), options=options)
    if (dataset := attempt(load, path, options=options)) is None:
        return False
    assert dataset.x.shape == (len(dataset.y), len(dataset.recipe.feature_names))
    assert not np.isinf(dataset.x).any() and not any("\n" in line for line in dataset.description + dataset.notes)
    recipe = Recipe.from_json(dataset.recipe.fitted(dataset.x).to_json())
    if batch := attempt(recipe.read, path):
        assert len(batch.x) >= len(dataset.x) and np.isfinite(batch.x).all()
    attempt(recipe.read, save(rng, rng.choice([rows[: rng.randint(0, 3)], draw_rows(rng)]), folder))
    return True


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("first", range(0, ROUNDS, 100))
def test_any_table_gives_a_result_or_one_line(tmp_path, first):
    n_read = 0
    for seed in range(first, first + 100):
        if seed % 10 == 9:
            tracemalloc.start()
        try:
            n_read += run_round(seed, tmp_path)
            assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
        except Exception as error:
            error.add_note(f"The seed was {seed}.")
            raise
        finally:
            tracemalloc.stop()
    assert n_read > 10
