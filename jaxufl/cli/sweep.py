"""`jaxufl sweep`."""

import contextlib
import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from jaxufl.cli import parsing, script
from jaxufl.sweeps.options import CLASSIFIERS, METRICS, SPLITS, SweepOptions

if TYPE_CHECKING:
    from jaxufl.data import Dataset


def define_flags() -> flags.FlagValues:
    values = flags.FlagValues()
    table: list[tuple] = [
        (flags.DEFINE_string, "data", "digits", "A file, a folder or zip of images, or a data set's name."),
        (
            flags.DEFINE_string,
            "test",
            None,
            "The test rows; by default the data's own, or else a held-out part.",
        ),
        (flags.DEFINE_string, "unlabeled", None, "More rows to learn features from."),
        (
            flags.DEFINE_string,
            "out",
            None,
            "The folder for results; a run in it goes on. By default a new one.",
        ),
        (
            flags.DEFINE_list,
            "methods",
            None,
            "See `jaxufl methods`. Without this and --ks, the sweep plans itself.",
        ),
        (flags.DEFINE_string, "ks", None, "Numbers of features: 10,20,50 or an inclusive 10:150:10."),
        (
            flags.DEFINE_string,
            "patch",
            None,
            "The side of a patch, or a list; makes the methods convolutional.",
        ),
        (
            flags.DEFINE_multi_string,
            "set",
            [],
            "[METHOD.]NAME=VALUE[,VALUE...]: a setting; a list makes variants.",
        ),
        (flags.DEFINE_string, "c", None, "The values of the SVM's C to choose among."),
        (flags.DEFINE_integer, "n_labeled", None, "How many training labels to use, validation included."),
        (
            flags.DEFINE_integer,
            "repeats",
            None,
            "Fresh seeds and splits; by default 1, or 3 with few test rows.",
        ),
        (flags.DEFINE_integer, "seed", SweepOptions.seed, "Seeds splits and learners."),
        (
            flags.DEFINE_float,
            "test_fraction",
            SweepOptions.test_fraction,
            "The share held out, without --test.",
        ),
        (
            flags.DEFINE_float,
            "time_budget",
            SweepOptions.time_budget,
            "Estimated seconds a repeat of the own plan.",
        ),
        (flags.DEFINE_bool, "dry_run", False, "Print the plan and stop."),
        (
            flags.DEFINE_string,
            "label",
            None,
            "The label column, or none; by default label, class, target, y or the last.",
        ),
        (flags.DEFINE_string, "group", None, "A column whose rows stay on one side of every split."),
        (flags.DEFINE_list, "classes", [], "The classes to keep."),
        (flags.DEFINE_list, "ignore_columns", [], "Columns to leave out."),
        (flags.DEFINE_list, "missing_values", [], "Cell values that mean 'missing'."),
        (flags.DEFINE_string, "image_shape", None, "HEIGHTxWIDTH[xCHANNELS]: makes each row an image."),
        (flags.DEFINE_integer, "image_size", None, "The longer side, in pixels, that images are resized to."),
    ]
    for define, name, default, text in table:
        define(name, default, text, flag_values=values)
    flags.DEFINE_enum("classifier", None, CLASSIFIERS, "The SVM; by default chosen by size.", values)
    flags.DEFINE_enum("metric", None, METRICS, "What is optimised; by default suits the class sizes.", values)
    flags.DEFINE_enum("split", SweepOptions.split, SPLITS, "blocks keeps neighbours in time together.", values)
    return values


def main(values: flags.FlagValues) -> None:
    """Usage: jaxufl sweep [--data=FILE] [flags]

    Learns each method at each K, scores each with an SVM, and saves the curve, a report and the best model."""
    same = (
        "methods",
        "classifier",
        "metric",
        "n_labeled",
        "repeats",
        "seed",
        "test_fraction",
        "split",
        "time_budget",
    )
    options = SweepOptions(
        ks=parsing.whole_numbers(values.ks),
        patch=parsing.whole_numbers(values.patch, "patch"),
        settings=parsing.settings(values.set),
        c=parsing.numbers(values.c, "c"),
        **{name: getattr(values, name) for name in same},
    )

    # These take seconds to import, so mistakes in the flags are reported first.
    from jaxufl import data
    from jaxufl.report import terminal
    from jaxufl.sweeps.api import Sweep
    from jaxufl.sweeps.progress import Progress

    same_in_reading = ("label", "ignore_columns", "missing_values", "image_size", "group", "classes")
    reading = data.ReadOptions(
        image_shape=parsing.shape(values.image_shape),
        **{name: getattr(values, name) for name in same_in_reading},
    )
    dataset = data.load(values.data, values.test, values.unlabeled, reading)
    out = script.out_folder(values.out or _interrupted(values, dataset), Path(values.data).stem)
    job = Sweep(dataset, options, out, _command(values, out))
    with Progress() as progress:
        if values.dry_run:
            progress.planned(job.plan, job.repeats, job.notes)
            return
        progress.console.print(f"Writing to {out}", soft_wrap=True)
        result = job.execute(progress)
    progress.console.print(terminal.results_table(result.table, result.summary))
    for line in [
        *terminal.answer(result.summary),
        f"Report: {out / 'report.html'}",
        f"Model:  {out / 'model.npz'}",
    ]:
        progress.console.print(line, soft_wrap=True)


def _interrupted(values: flags.FlagValues, dataset: "Dataset") -> str | None:
    """The folder under runs/ in which this same command was cut short, if there is one."""
    for path in sorted(Path("runs").glob("*/summary.json"), reverse=True):
        with contextlib.suppress(ValueError, KeyError, TypeError):  # Not a sweep's summary.
            summary = json.loads(path.read_bytes())
            same = summary["command"] == _command(values, path.parent)
            if same and not summary["complete"] and summary["data"]["fingerprint"] == dataset.fingerprint():
                return str(path.parent)
    return None


def _command(values: flags.FlagValues, out: Path) -> str:
    """The command that repeats this run, with any --flagfile written out."""
    given = [values[name].serialize() for name in values if values[name].present and name != "out"]
    return shlex.join(["jaxufl", "sweep", *(line for flag in given for line in flag.splitlines()), f"--out={out}"])
