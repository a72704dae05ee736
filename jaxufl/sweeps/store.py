"""A run's finished rows and their models, kept in its folder as they arrive so that it can go on later."""

import dataclasses
import hashlib
import json
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd

from jaxufl.data import atomic_path, write_csv
from jaxufl.sweeps.rows import Key, Row, to_table

RUN_VERSION = 1
STATE, RESULTS, SUMMARY, MODEL, VIEWS = "run.json", "results.csv", "summary.json", "model.npz", "views.npz"


@dataclasses.dataclass
class State:
    """The contents of run.json.

    Attributes:
        identity: the data's fingerprint and every option that all rows depend on.
        methods: each label's settings.
        listed: the labels that were asked for, in order; a baseline is run without being one.
        context: what summary.json says of the data and the command.
    """

    identity: dict[str, Any]
    methods: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    listed: list[str] = dataclasses.field(default_factory=list)
    context: dict[str, Any] = dataclasses.field(default_factory=dict)
    rows: dict[Key, Row] = dataclasses.field(default_factory=dict)

    @property
    def listed_rows(self) -> list[Row]:
        rows = (row for row in self.rows.values() if row.method in self.listed)
        return sorted(rows, key=lambda row: (self.listed.index(row.method), row.k, row.repeat))

    @property
    def table(self) -> pd.DataFrame:
        return to_table(self.listed_rows)

    def to_json(self) -> str:
        return to_json({"version": RUN_VERSION} | vars(self) | {"rows": [vars(row) for row in self.rows.values()]})

    @classmethod
    def from_json(cls, text: str, source: object = "A message") -> "State":
        fields = json.loads(text)
        if (version := fields.pop("version")) != RUN_VERSION:
            raise ValueError(f"{source} holds a run in format {version}, which needs a newer jaxufl.")
        rows = [Row(**row) for row in fields.pop("rows")]
        return cls(**fields, rows={row.key: row for row in rows})


def read_state(out: Path) -> State:
    try:
        return State.from_json((out / STATE).read_text(encoding="utf-8"), out)
    except FileNotFoundError:
        raise FileNotFoundError(f"{out} holds no jaxufl run: it has no {STATE}.") from None
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise ValueError(f"{out / STATE} is damaged. Choose another --out.") from error


def open_state(out: Path | None, identity: Mapping[str, Any]) -> State:
    """The run in `out` if it is this one, or a new one if there is none. Writes nothing."""
    if out is not None and out.is_file():
        raise ValueError(f"--out must be a folder, and {out} is a file.")
    if out is None or not (out / STATE).exists():
        if out is not None and (taken := [name for name in (RESULTS, SUMMARY, MODEL) if (out / name).exists()]):
            raise ValueError(f"{out} holds a {taken[0]} from something else. Choose another --out.")
        return State(dict(identity))
    state = read_state(out)
    if not any(row.status != "failed" for row in state.rows.values()):
        return State(dict(identity))  # There is nothing to lose, and the last command may have been the mistake.
    check_same(state.identity, identity, out)
    return state


def check_same(stored: Mapping[str, Any], wanted: Mapping[str, Any], out: Path | None, subject: str = "") -> None:
    for name in [*wanted, *stored]:
        if stored.get(name) != wanted.get(name):
            raise ValueError(
                f"{out} holds a run with another {name}{subject} ({stored.get(name)}, not {wanted.get(name)}). "
                "Nothing was changed: choose another --out, or repeat that run's settings."
            )


class Store:
    """Records rows from any thread. With no folder, it keeps them in memory only."""

    def __init__(self, out: Path | None, state: State) -> None:
        self.out, self.state = out, state
        self._mutex = threading.Lock()
        self._lock = None if out is None else filelock.FileLock(out / ".lock", blocking=False, thread_local=False)

    def __enter__(self) -> "Store":
        if self.out is not None and self._lock is not None:
            self.out.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except filelock.Timeout:
                raise ValueError(f"Another sweep is writing to {self.out}. Wait, or choose another --out.") from None
        self._write()
        return self

    def __exit__(self, *_: object) -> None:
        with self._mutex:
            if self._lock is not None:
                self._lock.release()

    def add(self, row: Row) -> None:
        with self._mutex:
            self.state.rows[row.key] = row
            self._write()

    def row_path(self, method: str, k: int) -> Path | None:
        """Where the first repeat's pipeline for this method and K is kept. Labels are users' text, not file names."""
        stem = method if method.isascii() and method.isidentifier() and method.islower() else digest(method)
        return None if self.out is None else self.out / "models" / f"{stem}-{k}.npz"

    def _write(self) -> None:
        if self.out is not None and self._lock is not None and self._lock.is_locked:
            with atomic_path(self.out / STATE) as temporary:
                temporary.write_text(self.state.to_json(), encoding="utf-8")
            write_csv(self.state.table, self.out / RESULTS)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(to_json(content), encoding="utf-8")


def to_json(content: Any) -> str:
    return json.dumps(content, indent=1, default=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
