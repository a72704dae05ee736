"""Everything that was done to the training input, to be done again to new input."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from jaxufl.compute import blocks
from jaxufl.data import sources
from jaxufl.data.coded import Coded
from jaxufl.data.encoding import images, labels, quantities, signals
from jaxufl.data.layout import Layout, made_up_name
from jaxufl.data.numbers import blank_out, with_gaps
from jaxufl.data.options import ReadOptions
from jaxufl.data.ranges import Ranges
from jaxufl.data.request import Request
from jaxufl.data.samples import Samples
from jaxufl.data.text import counted, listing

FILE_OPTIONS = ("encoding", "sheet", "skip_rows", "transpose")
_LATER_FIELDS = (*FILE_OPTIONS, "skipped", "gain", "task", "any_length")


@dataclass(frozen=True)
class Batch:
    """New input, ready for a model.

    Attributes:
        x: Rows shaped like the training rows, with no missing cells.
        labels: The input's own labels, if it has any; arbitrary where `is_labeled` is False.
        is_labeled: Which rows have a label, if any has.
        ids: Each row's source file or id.
        notes: What the user should know about how the input was read.
        sources: The files and folders that were read.
    """

    x: np.ndarray
    labels: np.ndarray | None
    is_labeled: np.ndarray | None
    ids: np.ndarray | None
    notes: tuple[str, ...]
    sources: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Recipe:
    """The way from a user's input to rows of `Dataset.x`. Its fields are part of the model file's format.

    Attributes:
        shape: The shape of one finished row: (d,), (length, channels) or (height, width, channels).
        layout: The roles of the columns, if the training input was a table with columns.
        source_shape: The shape of an image before resizing, which flat rows are folded into.
        column_major: Whether flat rows list their pixels column by column.
        label: The column or variable that the user named as the label, or that a manifest's label was found in.
        missing_values: The cell values that the user declared missing.
        classes: The label values.
        unscored: Label values that meant "no label" or were left out.
        ranges: A summary of the training rows, once `fitted`.
        encoding, sheet, skip_rows, transpose: The `ReadOptions` with which the training file was read.
        skipped: Digests of the rows that `skip_rows` took from it. Later files lose only rows with that content.
        gain: The factor by which 32-bit images are scaled.
        task: "regression" if the labels are a quantity.
        any_length: Whether the training signals differed in length, so that later ones may too.
    """

    shape: tuple[int, ...]
    layout: Layout | None = None
    source_shape: tuple[int, ...] | None = None
    column_major: bool = False
    label: str | None = None
    missing_values: tuple[str, ...] = ()
    classes: tuple[Any, ...] = ()
    unscored: tuple[str, ...] = ()
    ranges: Ranges | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_rows: tuple[int, ...] = ()
    transpose: bool = False
    skipped: tuple[str, ...] = ()
    gain: float | None = None
    task: str | None = None
    any_length: bool = False

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """A name for each column of a table; none for signals and images."""
        if len(self.shape) > 1:
            return ()
        if self.layout:
            return self.layout.feature_names
        return tuple(map(made_up_name, range(self.shape[0])))

    def fitted(self, x_train: np.ndarray) -> Recipe:
        """This recipe with the fill values and ranges of the training rows."""
        return replace(self, ranges=Ranges.of(x_train))

    def fill(self, x: np.ndarray) -> np.ndarray:
        """`x` with its missing cells set to their columns' training means; `x` itself if it has none."""
        if x.ndim > 2 or x.dtype.kind != "f" or not np.isnan(x.min(initial=0)):
            return x
        if self.ranges is None:
            raise ValueError("Missing cells can only be filled by a recipe that was fitted.")
        means = np.array(self.ranges.mean, dtype=x.dtype)
        return blocks.mapped(lambda rows: np.where(np.isnan(rows), means, rows), x)

    def apply(self, X: Any) -> np.ndarray:
        """The rows of `batch(X)` alone."""
        return self.fill(self.unfilled(X))

    def unfilled(self, X: Any) -> np.ndarray:
        """The rows of `batch(X)`, with their missing cells still NaN."""
        return self.conform(sources.from_memory(X, self.request()))

    def batch(self, X: Any) -> Batch:
        """Finished rows from `X`: a DataFrame, one of its rows, a table of numbers, or images, flat or not."""
        return self._finished(sources.from_memory(X, self.request()))

    def read(
        self,
        source: str | Path,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
        skip_rows: int | Sequence[int] | None = None,
        transpose: bool | None = None,
    ) -> Batch:
        """A finished row for each row of the source, in order.

        Args:
            source: A file, a folder, or the name of a data set, which stands for its test part.
            encoding, sheet, skip_rows, transpose: As in `ReadOptions`; None means as in training.
        """
        given: dict[str, Any] = {"encoding": encoding, "sheet": sheet, "skip_rows": skip_rows, "transpose": transpose}
        options = replace(self._options, **{name: value for name, value in given.items() if value is not None})
        request = replace(self.request(options), keeps_rows=True, skipped=self.skipped if skip_rows is None else None)
        return self._finished(sources.read(source, request).part(test=True))

    def labels_of(self, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """The labels `y` as values of `classes`, and which rows have a label. The other rows' values are arbitrary.

        In a regression they are numbers, with NaN for none.
        """
        return self._matched(Coded.of(y))

    def _matched(self, given: Coded) -> tuple[np.ndarray, np.ndarray]:
        if self.task is None:
            return labels.match(given, self.classes, self.unscored)
        targets = quantities.to_numbers(given, self._options)
        return targets, ~np.isnan(targets)

    def _finished(self, samples: Samples) -> Batch:
        x = self.conform(samples)
        filled = self.fill(x)
        notes = (*samples.notes, *(() if filled is x else self._gap_notes(x)))
        batch = Batch(filled, None, None, samples.ids, notes, samples.origin.paths)
        if not (samples.labels and (self.classes or self.task)):
            return batch
        values, is_labeled = self._matched(samples.labels)
        if self.task:
            return replace(batch, labels=values, is_labeled=is_labeled) if is_labeled.any() else batch
        present = set(values[is_labeled].tolist())
        if unknown := sorted(present - set(self.classes), key=str):
            batch = replace(batch, notes=(*notes, f"The labels {listing(unknown)} are not among the model's classes."))
        return replace(batch, labels=values, is_labeled=is_labeled) if len(unknown) < len(present) else batch

    def columns_where(self, holds: np.ndarray) -> list[str]:
        """The names of the input's columns behind the features for which `holds` is true."""
        names = self.layout.source_names if self.layout else self.feature_names
        return list(dict.fromkeys(names[feature] for feature in np.flatnonzero(holds)))

    def _gap_notes(self, x: np.ndarray) -> list[str]:
        rows, columns = np.isnan(x.min(axis=1)).sum(), self.columns_where(np.isnan(x.min(axis=0)))
        notes = [f"{counted(rows, 'row')} had missing cells, filled with training means, in {listing(columns)}."]
        if len(x) > 1 and (empty := self.columns_where(np.isnan(np.fmax.reduce(x)))):
            notes.append(f"No row has a value in {listing(empty)}.")
        return notes

    def range_notes(self, x: np.ndarray) -> list[str]:
        """Say if finished rows lie outside the range of the training rows."""
        return self.ranges.notes(x, self.feature_names) if self.ranges else []

    def request(self, options: ReadOptions | None = None) -> Request:
        """Ask a reader for rows like the training rows."""
        return Request(options or self._options, self.layout, self.shape, self.source_shape, self.skipped, self.gain)

    @cached_property
    def _options(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in ("label", "missing_values", "task", *FILE_OPTIONS)})

    def conform(self, samples: Samples) -> np.ndarray:
        """The samples' rows in this recipe's shape, their missing cells still NaN."""
        x, column_major = samples.x, samples.column_major or self.column_major
        if len(self.shape) == 2:
            return signals.conform(with_gaps(x, self.missing_values), self.shape, self.any_length)
        if self.source_shape is None:
            if x[0].size != self.shape[0]:
                raise ValueError(f"The training rows had {self.shape[0]:,} features, but these have {x[0].size:,}.")
            rows = x.reshape(len(x), -1, order="F" if column_major else "C")
            return blank_out(rows, self.missing_values, self.feature_names)
        if x.ndim == 2:
            is_resized = x.shape[1] == math.prod(self.shape)
            x = images.as_images(x, self.shape if is_resized else self.source_shape, column_major)
        else:
            is_channels_last = x.shape[1:] in (self.shape, self.source_shape)
            x = images.as_images(x, x.shape[1:] if is_channels_last else None)
        return images.conform(x, self.shape)

    def to_json(self) -> dict[str, Any]:
        """The fields as JSON. Unused options are left out, so that the first release's runs keep their identity."""
        fields = {name: value for name, value in asdict(self).items() if value or name not in _LATER_FIELDS}
        return json.loads(json.dumps(fields))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Recipe:
        try:
            layout = fields["layout"] and Layout.from_json(fields["layout"])
            ranges = fields["ranges"] and Ranges(**_with_tuples(fields["ranges"]))
            return replace(cls(**_with_tuples(fields)), layout=layout, ranges=ranges)
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"The model's description of its input is damaged: {error!r}.") from error


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
