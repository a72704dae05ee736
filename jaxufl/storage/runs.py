"""A run's finished rows and their models, kept in its folder as they arrive so that it can go on later."""

import contextlib
import dataclasses
import hashlib
import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxufl.data.writing import write_bytes, write_rows
from jaxufl.storage import format_1
from jaxufl.storage.folder import MODELS, RESULTS, RUN_FILES, STATE, SUMMARY, reading_run_file
from jaxufl.tasks.rows import Key, Row, to_table

# Rows of different versions were split or scaled differently, and are never compared.
RUN_VERSION = 2
_LABEL_COUNT = "n_labeled"


@dataclasses.dataclass
class State:
    """The contents of run.json.

    Attributes:
        identity: the data's fingerprint and every option that all rows depend on.
        methods: each label's settings.
        listed: the labels that were asked for, in order; a baseline is run without being one.
        context: what summary.json says of the data and the command.
        version: the format of the run.json that is in the folder now.
        upgraded_from: the format of an older run that this one computes again, and that is kept in a sub-folder.
        earlier_labels: the sub-folder that keeps the run on these rows with fewer labels, if there was one.
        stops: for each repeat that the clock stopped, by its number, the budget that it had.
        fewer_labels: the listed rows of the same sweep with fewer labels, by their number.
    """

    identity: dict[str, Any]
    methods: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    listed: list[str] = dataclasses.field(default_factory=list)
    context: dict[str, Any] = dataclasses.field(default_factory=dict)
    rows: dict[Key, Row] = dataclasses.field(default_factory=dict)
    version: int = RUN_VERSION
    upgraded_from: int | None = None
    earlier_labels: str | None = None
    stops: dict[str, float] = dataclasses.field(default_factory=dict)
    fewer_labels: dict[str, list[dict[str, Any]]] = dataclasses.field(default_factory=dict)

    @property
    def listed_rows(self) -> list[Row]:
        rows = (row for row in self.rows.values() if row.method in self.listed)
        return sorted(rows, key=lambda row: (self.listed.index(row.method), row.k, row.repeat))

    @property
    def table(self) -> pd.DataFrame:
        """results.csv."""
        counts, rows = self._counts_and_rows()
        return to_table(rows).assign(**{_LABEL_COUNT: pd.array(counts, "Int64")})

    def write_table(self, path: Path) -> None:
        lines = ([*vars(row).values(), count] for count, row in zip(*self._counts_and_rows(), strict=True))
        write_rows([*(field.name for field in dataclasses.fields(Row)), _LABEL_COUNT], lines, path)

    def _counts_and_rows(self) -> tuple[list[int | None], list[Row]]:
        pairs = [(count, row) for count, rows in self.rows_by_labels.items() for row in rows]
        return [count for count, _ in pairs], [row for _, row in pairs]

    @property
    def rows_by_labels(self) -> dict[Any, list[Row]]:
        """The listed rows for each number of labels, this run's own last."""
        fewer = {int(count): [Row(**row) for row in rows] for count, rows in self.fewer_labels.items()}
        own = self.context.get("data", {}).get("n_labeled")
        return {count: fewer[count] for count in sorted(fewer) if count < own} | {own: self.listed_rows}

    @property
    def n_repeats(self) -> int:
        return max((row.repeat + 1 for row in self.listed_rows), default=0)

    def to_json(self) -> str:
        return to_json(vars(self) | {"rows": [vars(row) for row in self.rows.values()]})

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "State":
        rows = [Row(**row) for row in fields.pop("rows")]
        return cls(**fields, rows={row.key: row for row in rows})


def read_state(out: Path) -> State:
    if not (out / STATE).exists():
        raise FileNotFoundError(f"{out} holds no jaxufl run: it has no {STATE}.")
    with reading_run_file(out / STATE, "Choose another --out."):
        fields = json.loads((out / STATE).read_bytes())
        if (version := fields["version"]) <= RUN_VERSION:
            return State.from_fields(fields | {"context": format_1.summary(fields["context"])})
    raise ValueError(f"{out} holds a run in format {version}, which needs a newer jaxufl.")


def read_summary(out: Path) -> dict[str, Any] | None:
    """The summary of the run in `out`, if it is finished."""
    with reading_run_file(out / SUMMARY):
        summary = json.loads((out / SUMMARY).read_bytes()) if (out / SUMMARY).exists() else {}
        return format_1.summary(summary) if summary.get("complete") else None


def open_state(
    out: Path | None,
    identity: Mapping[str, Any],
    as_older_run: Callable[[State], Mapping[str, Any]] | None = None,
    has_fewer_labels: Callable[[State], bool] = lambda _: False,
) -> State:
    """The run in `out` if it is this one, or a new one if there is none or it is in an older format. Writes nothing.

    `as_older_run` gives the parts of the identity that an older release would have recorded differently. A run
    that `has_fewer_labels` gives way to a new one too.
    """
    if out is None or not (out / STATE).exists():
        return State(dict(identity))
    state = read_state(out)
    if state.upgraded_from is None and not any(row.status != "failed" for row in state.rows.values()):
        return State(dict(identity))  # There is nothing to lose, and the last command may have been the mistake.
    if has_fewer_labels(state):
        return State(dict(identity), earlier_labels=f"with_{state.context['marks']['n_labels']}_labels")
    if state.version == RUN_VERSION:
        check_same(state.identity, identity, out)
        return state
    check_same(state.identity, {**identity, **(as_older_run(state) if as_older_run else {})}, out)
    return State(dict(identity), version=state.version, upgraded_from=state.version)


def older_run_folder(out: Path, state: State) -> Path:
    """Where the run that `state` computes again is kept, once `state` has been written."""
    return out / f"format_{state.upgraded_from}"


def upgrade_notes(out: Path | None, state: State) -> list[str]:
    if out is not None and state.earlier_labels is not None:
        return [
            f"More rows have labels now, so all are scored anew. The earlier run is in {out / state.earlier_labels}."
        ]
    if out is None or state.upgraded_from is None:
        return []
    return [
        "An earlier release began this run, and it split, scaled and clustered rows differently, so its rows are "
        f"recomputed. That run is kept as it was in {older_run_folder(out, state)}."
    ]


def check_same(stored: Mapping[str, Any], wanted: Mapping[str, Any], out: Path | None, subject: str = "") -> None:
    for name in [*wanted, *stored]:
        if stored.get(name) != wanted.get(name):
            raise ValueError(
                f"{out} holds a run with another {name}{subject} ({stored.get(name)}, not {wanted.get(name)}). "
                "Nothing was changed: choose another --out, or repeat that run's settings."
            )


def row_path(out: Path, method: str, k: int) -> Path:
    """Where the first repeat's pipeline for this method and K is kept. Labels are users' text, not file names."""
    stem = method if method.isascii() and method.isidentifier() and method.islower() else digest(method)
    return out / MODELS / f"{stem}-{k}.npz"


class Store:
    """The one writer of a run's rows. With no folder, it keeps them in memory only."""

    def __init__(self, out: Path | None, state: State) -> None:
        self.out, self.state = out, state

    def begin(self) -> None:
        """Makes the folder this run's, once any older run in it has been copied aside."""
        if self.out is not None and self.state.version < RUN_VERSION:
            _copy_run(self.out, older_run_folder(self.out, self.state))
        if self.out is not None and self.state.earlier_labels and read_state(self.out).identity != self.state.identity:
            _copy_run(self.out, self.out / self.state.earlier_labels)
        self.state.version = RUN_VERSION
        self._write()

    def add(self, row: Row) -> None:
        self.state.rows[row.key] = row
        self._write()

    def add_fewer_labels(self, n_labeled: int, rows: list[Row]) -> None:
        self.state.fewer_labels[str(n_labeled)] = list(map(vars, rows))
        self._write()

    def set_stop(self, repeat: int, budget: float | None) -> None:
        """Records that the clock stopped this repeat under `budget` or, with None, that it has not."""
        if self.state.stops.pop(str(repeat), None) or budget:
            self.state.stops |= {str(repeat): budget} if budget else {}
            self._write()

    def _write(self) -> None:
        if self.out is not None:
            write_bytes(self.state.to_json().encode(), self.out / STATE)
            with contextlib.suppress(PermissionError):  # Excel holds it on Windows. The next row tries again.
                self.state.write_table(self.out / RESULTS)


def _copy_run(source: Path, target: Path) -> None:
    def others(folder: str, names: list[str]) -> set[str]:
        return set(names) - set(RUN_FILES) if Path(folder) == source else set()

    shutil.copytree(source, target, ignore=others, dirs_exist_ok=True)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_bytes(to_json(content).encode(), path)


def to_json(content: Any) -> str:
    return json.dumps(content, indent=1, default=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
