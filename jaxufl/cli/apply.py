"""`jaxufl predict` and `jaxufl transform`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absl import flags

from jaxufl.cli import parsing, users_models

if TYPE_CHECKING:
    from jaxufl.data import Batch
    from jaxufl.storage.parts import Parts

_PRINTED_ROWS = 10


def define_transform_flags(out: str = "features.npy") -> flags.FlagValues:
    values = flags.FlagValues()
    flags.DEFINE_string("model", None, "A sweep's model.npz, or the folder that holds it.", values)
    flags.DEFINE_string("data", None, "A file, a folder or zip of images, or a data set's name.", values)
    flags.DEFINE_string("out", out, "The file to write.", values)
    parsing.define_file_flags(values)
    users_models.define_flag(values)
    return values


def define_predict_flags() -> flags.FlagValues:
    values = define_transform_flags("predictions.csv")
    flags.DEFINE_bool("probabilities", False, "Add a column of probabilities for each class.", values)
    flags.DEFINE_float(
        "interval",
        None,
        "In a regression, add bounds that hold this share of targets, such as 0.9.",
        flag_values=values,
    )
    return values


def predict(values: flags.FlagValues) -> None:
    """Usage: jaxufl predict --model=runs/mine/model.npz --data=new.csv [--out=predictions.csv]

    Writes a prediction for each row, in order, and prints how good they are if the data has labels.
    A model that had no labels writes each row's cluster and outlier score."""
    import pandas as pd

    from jaxufl.data import write_csv
    from jaxufl.data.text import listing

    pipeline, batch, out = _open(values, (".csv",))
    features, atlas = pipeline.features(batch.x), pipeline.atlas
    answer = _clusters if pipeline.classifier is None else _classes if pipeline.recipe.task is None else _numbers
    columns, score = answer(values, pipeline, batch, features)
    table = pd.DataFrame(_ids(batch) | columns)
    write_csv(table, out)
    is_odd = (
        [False] * len(table) if atlas is None else atlas.outlier_scores(batch.x, features) > atlas.outliers.threshold
    )
    if len(table) <= _PRINTED_ROWS:
        marks = {"": ["unlike any training row" if each else "" for each in is_odd]} if any(is_odd) else {}
        lines = table.assign(**marks).to_string(index=False, float_format="{:.4g}".format)
        print(lines.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    elif any(is_odd):
        odd = table.iloc[:, 0][is_odd]
        print(
            f"{len(odd):,} of the rows are unlike any training row, so trust them less: {listing(odd)}.",
            file=sys.stderr,
        )
    print(f"Wrote {len(table):,} predictions to {out}.")
    if score:
        print(score)


def _clusters(values: flags.FlagValues, pipeline: "Parts", batch: "Batch", features: Any) -> tuple[dict, str | None]:
    if (atlas := pipeline.atlas) is None:
        raise ValueError(
            "This model was learned without labels and has no clusters, so it can transform but not predict."
        )
    clusters, scores = atlas.cluster_of(atlas.view.points(features)), atlas.outlier_scores(batch.x, features)
    return {"cluster": clusters, "outlier": scores}, None


def _classes(values: flags.FlagValues, pipeline: "Parts", batch: "Batch", features: Any) -> tuple[dict, str | None]:
    if values.interval is not None:
        raise ValueError("--interval is for a regression. For classes, pass --probabilities.")
    columns = {"prediction": pipeline.classes[pipeline.classifier.predict(features)]}
    if values.probabilities:
        probabilities = pipeline.classifier.probabilities(features)
        columns |= {f"probability_{name}": each for name, each in zip(pipeline.classes, probabilities.T, strict=True)}
    if batch.labels is None:
        return columns, None
    correct = (columns["prediction"] == batch.labels)[batch.is_labeled]
    return columns, f"Accuracy on the {len(correct):,} labelled rows: {correct.mean():.2%}"


def _numbers(values: flags.FlagValues, pipeline: "Parts", batch: "Batch", features: Any) -> tuple[dict, str | None]:
    if values.probabilities:
        raise ValueError("A regression has no probabilities. Pass --interval=0.9 for a range.")
    regressor = pipeline.classifier
    columns = {"prediction": (predictions := regressor.predict(features))}
    if values.interval is not None:
        reach = regressor.half_width(values.interval)
        columns |= {"lower": predictions - reach, "upper": predictions + reach}
    if batch.labels is None:
        return columns, None
    misses = abs(predictions - batch.labels)[batch.is_labeled]
    return (
        columns,
        f"On the {len(misses):,} labelled rows: RMSE {(misses**2).mean() ** 0.5:.4g}, MAE {misses.mean():.4g}",
    )


def transform(values: flags.FlagValues) -> None:
    """Usage: jaxufl transform --model=runs/mine/model.npz --data=new.csv [--out=features.npy]

    Writes the features of each row, in order, as .npy or .csv."""
    import numpy as np
    import pandas as pd

    from jaxufl.data import atomic_path, write_csv

    pipeline, batch, out = _open(values, (".npy", ".csv"))
    features = pipeline.features(batch.x)
    if out.suffix.lower() == ".csv":
        write_csv(pd.DataFrame(_ids(batch) | {f"feature_{j}": column for j, column in enumerate(features.T)}), out)
    else:
        with atomic_path(out) as temporary, temporary.open("wb") as file:
            np.save(file, features)
    print(f"Wrote {features.shape[1]:,} features of {len(features):,} rows to {out}.")


def _open(values: flags.FlagValues, suffixes: tuple[str, ...]) -> tuple["Parts", "Batch", Path]:
    from jaxufl.data.text import expanded

    if not (values.model and values.data):
        raise ValueError("Both --model and --data are needed; see --help.")
    out, model = expanded(values.out), expanded(values.model)
    if out.suffix.lower() not in suffixes:
        raise ValueError(f"--out must end in {' or '.join(suffixes)}.")
    _check_not_an_input(out, [expanded(values.data), model])

    from jaxufl.storage.parts import load_parts

    users_models.import_modules(values)
    pipeline = load_parts(model)
    batch = pipeline.recipe.read(values.data, **parsing.file_options(values))
    _check_not_an_input(out, batch.sources)
    for note in [*batch.notes, *pipeline.recipe.range_notes(batch.x)]:
        print(note, file=sys.stderr)
    return pipeline, batch, out


def _check_not_an_input(out: Path, inputs: Sequence[Path]) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise ValueError(f"--out is the input {out}, which would be lost. Choose another name.")


def _ids(batch: "Batch") -> dict:
    return {"row": range(len(batch.x))} if batch.ids is None else {"id": batch.ids}
