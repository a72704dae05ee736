"""`jaxufl sweep`."""

import contextlib
import dataclasses
import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from jaxufl.cli import parsing, script, users_models
from jaxufl.probes import NAMES
from jaxufl.sweeps.options import PRECISIONS, SPLITS, SweepOptions

if TYPE_CHECKING:
    from jaxufl.data import Dataset


_TEXTS = {
    "data": "A file, a folder or zip of images, or a data set's name.",
    "test": "The test rows; by default the data's own, or else a held-out part.",
    "out": "The folder for results; a run in it goes on. By default a new one.",
    "label": "The label column, or none; by default label, class, target, y or the last.",
    "group": "A column whose rows stay on one side of every split, or none; by default an id that repeats.",
    "task": "classification or regression; by default, whichever the labels look like.",
    "input": "table, signal or image; by default, whichever the rows look like.",
    "metric": "accuracy, balanced_accuracy, f1_macro or any scikit-learn scorer; by default suits the class sizes.",
    "image_shape": "HEIGHTxWIDTH[xCHANNELS]: makes each row an image.",
    "memory_limit": "Such as 4GB; by default most of what is free. Larger arrays go to disk.",
    "scheduler": "The address of a Dask scheduler, on whose workers the methods are run.",
}
_LISTS = {
    "methods": "See `jaxufl methods`, or give a name from a report. Without this and --ks, the sweep plans itself.",
    "ks": "Numbers of features: 10,20,50 or an inclusive 10:150:10.",
    "patch": "A patch's side or a window's length, or a list; makes the methods convolutional.",
    "n_labeled": "How many training labels to use, validation included. A list draws the score against them.",
    "c": "The values of the SVM's C to choose among.",
    "classes": "The classes to keep.",
    "ignore_columns": "Columns to leave out.",
    "keep_columns": "Columns to keep as features, though they look like ids, row numbers or the label.",
    "categorical": "Columns to read as categories, though they hold numbers or many different values.",
    "missing_values": "Cell values that mean 'missing'.",
}
_WHOLE_NUMBERS = {
    "repeats": "Fresh seeds and splits; by default 1, or 3 with few test rows.",
    "n_clusters": "For rows.csv; by default as many as classes or, without any, as the rows suggest.",
    "seed": "Seeds splits and learners.",
    "image_size": "The longer side, in pixels, that images are resized to.",
}
_NUMBERS = {
    "test_fraction": "The share held out, without --test.",
    "time_budget": "The seconds that the own plan may spend on a repeat. By default 600, or 1,200 if it needs them.",
}


def define_flags() -> flags.FlagValues:
    values, defaults = flags.FlagValues(), vars(SweepOptions()) | {"data": "digits"}
    kinds: list[tuple] = [
        (flags.DEFINE_string, _TEXTS),
        (parsing.define_list, _LISTS),
        (flags.DEFINE_integer, _WHOLE_NUMBERS),
        (flags.DEFINE_float, _NUMBERS),
    ]
    for define, texts in kinds:
        for name, text in texts.items():
            define(name, defaults.get(name), text, flag_values=values)
    parsing.define_file_flags(values)
    flags.DEFINE_multi_string("unlabeled", None, "More rows to learn features from; may be repeated.", values)
    flags.DEFINE_multi_string("set", [], "[METHOD.]NAME=VALUE[,VALUE...]: a setting; a list makes variants.", values)
    flags.DEFINE_enum(
        "classifier", None, NAMES, "What scores the features; by default an SVM that suits the size.", values
    )
    users_models.define_flag(values)
    flags.DEFINE_enum(
        "split",
        SweepOptions.split,
        SPLITS,
        "blocks keeps neighbours in time together; rows, nothing but groups.",
        values,
    )
    flags.DEFINE_bool("pretrained", True, "Let the own plan download and use dinov2 on photographs.", values)
    flags.DEFINE_enum(
        "precision", "auto", PRECISIONS, "auto uses bfloat16 where it is faster, and for very wide features.", values
    )
    flags.DEFINE_bool("dry_run", False, "Print the plan and stop.", values)
    return values


def main(values: flags.FlagValues) -> None:
    """Usage: jaxufl sweep [--data=FILE] [flags]

    Learns each method at each K, scores each with a classifier, and saves the curve, a report and the best model."""
    parsed: dict[str, Any] = {
        "methods": parsing.method_names(values.methods),
        "ks": parsing.whole_numbers(values.ks),
        "patch": parsing.whole_numbers(values.patch, "patch"),
        "n_labeled": parsing.whole_numbers(values.n_labeled, "n_labeled"),
        "settings": parsing.settings(values.set),
        "c": parsing.numbers(values.c, "c"),
    }
    options = _from_flags(SweepOptions, values, parsed)

    # These take seconds to import, so mistakes in the flags are reported first.
    from jaxufl import data
    from jaxufl.compute import memory

    users_models.add_methods(values)
    with memory.limited(options.memory_bytes):
        parsed = {"image_shape": parsing.shape(values.image_shape)} | parsing.file_options(values)
        reading = _from_flags(data.ReadOptions, values, parsed)
        _sweep(values, data.load(values.data, values.test, values.unlabeled, reading), options)


def _sweep(values: flags.FlagValues, dataset: "Dataset", options: SweepOptions) -> None:
    from jaxufl.report import PAGE, terminal
    from jaxufl.storage.folder import MODEL, ROWS
    from jaxufl.sweeps.job import Sweep
    from jaxufl.sweeps.progress import Progress

    out = script.out_folder(values.out or _interrupted(values, dataset), Path(dataset.name).stem)
    with Progress() as progress:
        progress.read(dataset.description)
        job = Sweep(dataset, options, out, _command(values, out))
        if values.dry_run:
            progress.planned(job.plan, job.repeats, job.notes)
            return
        progress.say(f"Writing to {out}")
        result = job.execute(progress)
    progress.console.print(terminal.results_table(result.table, result.summary))
    if result.summary["by_labels"]:
        progress.console.print(terminal.labels_table(result.summary))
    model = f"{out / MODEL}  {terminal.rows_in_model(result.summary)}".rstrip()
    late_notes = [note for note in result.summary["notes"] if note not in job.notes]
    files = f"Report: {out / PAGE}", f"Rows:   {out / ROWS}", f"Model:  {model}"
    for line in [*terminal.answer(result.summary), *late_notes, *files]:
        progress.say(line)


def _from_flags(options_class: Any, values: flags.FlagValues, parsed: dict[str, Any]) -> Any:
    """Each field that is not among the `parsed` is the flag of its name, if that was given."""
    names = [field.name for field in dataclasses.fields(options_class) if field.name not in parsed]
    return options_class(**parsed, **{name: values[name].value for name in names if values[name].present})


def _interrupted(values: flags.FlagValues, dataset: "Dataset") -> str | None:
    """The folder under runs/ in which this same command was cut short, if there is one."""
    for path in sorted(Path("runs").glob("*/summary.json"), reverse=True):
        with contextlib.suppress(ValueError, KeyError, TypeError):  # Not a sweep's summary.
            summary = json.loads(path.read_bytes())
            same = summary["command"] == _command(values, path.parent)
            if same and not summary["complete"] and summary["data"]["fingerprint"] == dataset.fingerprint:
                return str(path.parent)
    return None


def _command(values: flags.FlagValues, out: Path) -> str:
    """The command that repeats this run on one machine, with any --flagfile written out."""
    left_out = ("out", "scheduler")
    given = [values[name].serialize() for name in values if values[name].present and name not in left_out]
    return shlex.join(["jaxufl", "sweep", *(line for flag in given for line in flag.splitlines()), f"--out={out}"])
