"""A run's folder: the files that belong to it, and who may write there."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock

from jaxufl.report import FIGURE_FILES, PAGE

STATE, RESULTS, SUMMARY, MODEL, VIEWS = "run.json", "results.csv", "summary.json", "model.npz", "views.npz"
SPLIT, TEST_PREDICTIONS, ROWS, MODELS = "split.csv", "test_predictions.csv", "rows.csv", "models"
RUN_FILES = (STATE, RESULTS, SUMMARY, MODEL, VIEWS, SPLIT, TEST_PREDICTIONS, ROWS, MODELS, PAGE, *FIGURE_FILES)


def check_folder(out: Path | None, inputs: Sequence[Path] = ()) -> None:
    """Raises `ValueError` if a run in `out` would write over one of `inputs`, or over a file that no run wrote."""
    if out is None or not out.exists():
        return
    if not out.is_dir():
        raise ValueError(f"--out must be a folder, and {out} is a file.")
    present = [out / name for name in RUN_FILES if (out / name).exists()]
    for source in inputs:
        if any(source.resolve().is_relative_to(path.resolve()) for path in present):
            raise ValueError(f"A run in {out} would write over the input {source}. Choose another --out.")
    if (out / STATE).exists():
        return
    if present:
        raise ValueError(f"{out} holds a {present[0].name} from something else. Choose another --out.")
    holds_data = any(not path.name.startswith(".") for path in out.iterdir())
    if holds_data and any(out.resolve().is_relative_to(source.resolve()) for source in inputs):
        raise ValueError(f"{out} holds the data itself, which a run's pictures would mix with. Choose a new --out.")


@contextlib.contextmanager
def locked(out: Path | None) -> Iterator[None]:
    """Keeps other sweeps out of the folder. What it holds must be read inside this block, or may be out of date."""
    with contextlib.ExitStack() as stack:
        if out is not None:
            out.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(filelock.FileLock(out / ".lock", blocking=False))
            except filelock.Timeout:
                raise ValueError(f"Another sweep is writing to {out}. Wait, or choose another --out.") from None
        yield


@contextlib.contextmanager
def reading_run_file(path: Path, remedy: str = "Delete it, and run the sweep again.") -> Iterator[None]:
    """Reports a damaged file in one line. Decoders raise nearly every kind of exception on damaged bytes."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{path} is damaged. {remedy}") from error
