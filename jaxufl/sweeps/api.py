"""`jaxufl.sweep`."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

from jaxufl import data
from jaxufl.compute import memory
from jaxufl.data.text import expanded
from jaxufl.sweeps.job import Sweep
from jaxufl.sweeps.options import SweepOptions
from jaxufl.sweeps.process import QUIET_SOLVERS
from jaxufl.sweeps.result import SweepResult
from jaxufl.sweeps.run import Observer

Names = str | Iterable[Any]


def sweep(
    X: Any,
    y: Any = None,
    *,
    X_test: Any = None,
    y_test: Any = None,
    X_unlabeled: Any = None,
    groups: Any = None,
    methods: Any = None,
    ks: int | Iterable[int] | None = None,
    patch: int | Iterable[int] | None = None,
    settings: Mapping[str, Any] | None = None,
    task: Literal["classification", "regression"] | None = None,
    input: Literal["table", "signal", "image"] | None = None,
    classifier: Any = None,
    c: float | Iterable[float] | None = None,
    metric: str | Callable[..., float] | None = None,
    n_labeled: int | Iterable[int] | None = None,
    repeats: int | None = None,
    seed: int = 0,
    test_fraction: float = 0.3,
    split: Literal["random", "blocks", "rows"] = "random",
    time_budget: float | None = None,
    memory_limit: int | str | None = None,
    pretrained: bool = True,
    n_clusters: int | None = None,
    precision: Literal["auto", "float32"] = "auto",
    scheduler: Any = None,
    label: str | None = None,
    group: str | None = None,
    classes: Names = (),
    ignore_columns: Names = (),
    keep_columns: Names = (),
    categorical: Names = (),
    missing_values: Names = (),
    skip_rows: int | Iterable[int] = (),
    transpose: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    image_shape: tuple[int, ...] | None = None,
    image_size: int | None = None,
    out: str | os.PathLike | None = None,
    progress: bool = False,
) -> SweepResult:
    """Learns each method at each number of features K, scores each, and returns the curve and the best model.

    Args:
        X: a DataFrame, a table, signals of shape (n, channels, length) or as a list of arrays, images of shape
            (n, height, width[, channels]), a path, or a data set's name.
        y: the classes or the targets. None or NaN marks a row that trains the features but not the classifier.
        X_test: the test rows, as a path if `X` is one. By default some rows of `X` are held out.
        y_test: their labels.
        X_unlabeled: more rows to learn features from. If `X` is a path, this is a path or a list of them.
        groups: a value for each row of `X`. Rows with one value stay on one side of every split.
        methods: a list, or a dict by name, of: names such as "pca" or "dae[noise_level=0.1]"; jaxufl's estimators,
            models, steps or `Method`s; or scikit-learn transformers with `n_components`. With none of `methods`,
            `ks`, `patch` and `settings`, the sweep makes its own plan.
        ks: the numbers of features to try; by default 8, 16, ..., 256.
        patch: the side of a patch or the length of a window, or a list of them. It makes the methods convolutional.
        settings: estimators' settings, under "name", "method.name" or "patch.name". A list of values makes a variant
            of each, and a tuple is one value.
        task: whether `y` holds classes or a quantity; by default, whichever it looks like.
        input: what a row of `X` is; by default, whichever it looks like.
        classifier: "svc", "rbf", "linear_svm", "ridge", "kernel_ridge", "nystroem", "propagation", "logistic",
            "knn", or any scikit-learn classifier. By default it is a linear SVM that suits the data's size. In a
            regression: "ridge", the default, "svr", "rbf", "kernel_ridge", "nystroem", or any scikit-learn regressor.
        c: the values of the classifier's C to choose among.
        metric: "accuracy", "balanced_accuracy", "f1_macro", or any scikit-learn scorer or its name. By default it is
            accuracy, or balanced accuracy where the classes are uneven, or "r2" in a regression.
        n_labeled: how many training labels to use, those for validation included. A list draws the score against the
            number of labels; the model is then that of the largest.
        repeats: how often to draw seeds and splits anew; by default 1, or 3 with few test rows.
        seed: seeds the splits and the learners.
        test_fraction: the share to hold out where there are no test rows.
        split: "blocks" keeps neighbours in time together. "rows" looks for neither copies nor an order in time.
        time_budget: the seconds that the sweep's own plan may spend on a repeat. By default the plan is sized for 600,
            and a slow machine may take twice that to finish it.
        memory_limit: bytes, or a size such as "4GB"; by default most of what is free. Larger arrays go to disk.
        pretrained: whether the sweep's own plan may use a pretrained network on photographs, and download it.
        n_clusters: how many clusters to find; by default as many as classes or, without any, as the rows suggest.
        precision: "auto" lets large products round their inputs to bfloat16, on a device where that is faster, and
            holds very wide patch features in it on any device.
        scheduler: a Dask scheduler's address, or a `distributed.Client`, on whose workers the methods are run.
        label: the column or variable that holds the labels, or "none".
        group: the column or variable that holds the groups, or "none"; by default an id whose values repeat.
        classes: the classes to keep.
        ignore_columns: columns or variables to leave out.
        keep_columns: columns to use as features, though they look like ids, dates or the label.
        categorical: columns to read as categories, whatever they hold.
        missing_values: cell values that stand for a missing number or label.
        skip_rows: the numbers of a file's rows to skip, counted from 1.
        transpose: whether the file has a column for each sample.
        sheet: the sheet of a workbook; by default the one with the most filled cells.
        encoding: a text file's encoding; by default UTF-8.
        image_shape: (height, width[, channels]), which makes each row an image.
        image_size: the longer side, in pixels, that images are resized to.
        out: a folder for the results, the model and the report. A run in it is resumed or extended.
        progress: whether to show what was read, the plan and a progress bar.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> result = sweep(X, y, methods=["pca"], ks=[1, 2], repeats=1)
        >>> result.table["k"].tolist(), result.best.predict(X[:2]).tolist()
        ([1, 2], [0, 0])
    """
    arguments = dict(locals()) | {"settings": settings or {}}
    with _naming_keywords(arguments), contextlib.ExitStack() as stack:
        options, reading = (_from_arguments(kind, arguments) for kind in (SweepOptions, data.ReadOptions))
        stack.enter_context(memory.limited(options.memory_bytes))
        stack.enter_context(QUIET_SOLVERS)
        if not isinstance(X, str | os.PathLike):
            parts = {name: arguments[name] for name in ("X_test", "y_test", "X_unlabeled", "groups")}
            dataset = data.from_arrays(X, y, **parts, options=reading)
        elif y is None and y_test is None and groups is None:
            dataset = data.load(os.fspath(X), X_test, X_unlabeled, reading)
        else:
            raise ValueError("A file brings its own labels and groups: name their columns with label= and group=.")
        observer = Observer()
        if progress:
            from jaxufl.sweeps.progress import Progress

            observer = stack.enter_context(Progress())
        observer.read(dataset.description)
        return Sweep(dataset, options, None if out is None else expanded(out)).execute(observer)


def _from_arguments(options_class: Any, arguments: Mapping[str, Any]) -> Any:
    return options_class(**{field.name: arguments[field.name] for field in dataclasses.fields(options_class)})


@contextlib.contextmanager
def _naming_keywords(arguments: Mapping[str, Any]) -> Iterator[None]:
    """Messages are written with the command's flags, so an error here also names the keywords that they stand for."""
    try:
        yield
    except ValueError as error:
        renamed = {"data": "X", "test": "X_test", "unlabeled": "X_unlabeled", "set": "settings"}
        names = (renamed.get(flag, flag) for flag in re.findall(r"(?<![\w-])--(\w+)", str(error)))
        if len(error.args) == 1 and (keywords := [f"{name}=" for name in dict.fromkeys(names) if name in arguments]):
            error.args = (f"{error} In Python, write {' and '.join(keywords)} as keywords.",)
        raise
