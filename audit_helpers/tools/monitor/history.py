"""The history on disk: one SQLite file, which a transaction changes whole or not at all."""

import io
import json
import os
import secrets
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import Address, Place, place
from audit_helpers.storage.whole_files import cannot_write, newer_format
from audit_helpers.tools.monitor.rows import TEAM

FORMAT = 3
"""Format 2 added stretches, and format 3 rows that were withdrawn. An older one is marked 3 by its next delivery."""
FILE = "history.sqlite"
_APPLICATION = 0x52415544  # "RAUD"
_SECONDS_TO_WAIT = 3600
_SCHEMA = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
    "CREATE TABLE parts (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, parquet BLOB NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION}",
)


class Facts(BaseModel, alias_generator=lambda name: name.replace("_", " ")):
    """What a history knows beside its rows. Each is stored under its name here, so none may be renamed."""

    salt: str = Field(default_factory=lambda: secrets.token_hex(32))
    settings: dict[str, str | bool | int | float] = {}
    """Those that apply to the whole history, whichever run gave them."""
    dimension: str | None = None
    """The primary one, if a run named it."""
    meaning: dict[str, str] = {}
    earlier_meanings: list[dict[str, str]] = []
    styles: dict[str, float] = {}
    """The validity of each that a delivery defined or scored."""
    teams: dict[int, str] = {}
    groups: dict[str, dict[int, str]] = {}
    team_column: str = TEAM
    """What the user calls the teams, if they asked for them with `by`."""
    files: list[str] = []
    """What to call each row's `source`, which counts from 1."""
    machines: set[int] = set()
    dealt_with: dict[int, int] = {}
    """The periods that the user has dealt with, each with the number of rows that it held then."""
    style_unseen: bool = False
    """The last review was blind for a reason whose remedy is another style or score."""
    fits: dict[str, object] = {}
    """The last review's audits, each by a hash of all that decides it."""
    announced: dict[str, int] = {}
    unsent: list[dict[str, object]] = []

    def group_names(self, column: str) -> dict[int, str]:
        """In a column of groups, the name of each hash that is large enough to have one."""
        return self.teams if column == TEAM else self.groups.setdefault(column, {})


class History:
    """An open transaction. Parts are tables that are only ever added. Changes to `facts` are kept when it ends."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._stored = dict(connection.execute("SELECT name, json FROM facts"))
        self.facts = Facts.model_validate({name: json.loads(text) for name, text in self._stored.items()})
        self.salt = bytes.fromhex(self.facts.salt)

    def commit(self) -> None:
        for name, value in self.facts.model_dump(by_alias=True).items():
            text = json.dumps(value, sort_keys=True, default=sorted)
            if text != self._stored.get(name):  # A run with no news leaves the file as it is.
                self._connection.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, text))
        self._connection.execute("COMMIT")

    def table(self, kind: str) -> pd.DataFrame:
        found = self._connection.execute("SELECT parquet FROM parts WHERE kind = ? ORDER BY number", (kind,))
        parts = [pd.read_parquet(io.BytesIO(blob)) for (blob,) in found]
        if kind == "rows":
            parts = [part if "stretch" in part else part.assign(stretch=np.int32(1)) for part in parts]
        return joined(parts)

    def standing_rows(self) -> pd.DataFrame:
        """People's rows that no export has rejected, each with its review, whenever that came."""
        rows, reviews = self.table("rows"), self.table("reviews")
        if rows.empty:
            return rows
        if len(reviews):
            late = rows["slot"].map(reviews.set_index("slot")["review"])
            rows["review"] = late.fillna(rows.get("review", np.nan))
        is_rejected = rows["slot"].isin(self.table("rejected").get("slot", []))
        return rows[~is_rejected & ~rows["rater"].isin(np.fromiter(self.facts.machines, "uint64"))]

    def append_new(self, kind: str, table: pd.DataFrame, key: str) -> None:
        """Each `key` is kept once, however often it is delivered."""
        is_kept = table[key].isin(self.table(kind).get(key, []))
        self.append(kind, table[~is_kept].drop_duplicates(key))

    def append(self, kind: str, table: pd.DataFrame) -> None:
        rows_a_part = 1_000_000  # SQLite holds at most 1 GB in a value.
        for start in range(0, len(table), rows_a_part):
            blob = table.iloc[start : start + rows_a_part].to_parquet(index=False, compression="zstd")
            self._connection.execute("INSERT INTO parts (kind, parquet) VALUES (?, ?)", (kind, blob))


def joined(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A hash would lose its last digits among floats, so a part that lacks one gets 0, the hash of no name."""
    if not parts:
        return pd.DataFrame()
    parts = [part for part in parts if len(part)] or parts[-1:]
    hashes = {name for part in parts for name in part.select_dtypes("uint64")}
    filled = [part.assign(**dict.fromkeys(sorted(hashes - set(part)), np.uint64(0))) for part in parts]
    return pd.concat(filled, ignore_index=True)


def local_folder(folder: str | os.PathLike | Place) -> Path:
    if isinstance(path := place(folder), Address):
        cause = f"--history is an address ({path.scheme}://), but a history needs the locks of a local disk."
        raise InputError(cause, "Give a local folder, and copy its dashboard afterwards.")
    return path.parent if path.name == FILE else path


@contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """One run at a time, so that the webhook and the dashboard follow the history. The lock ends with its process."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            print("Waiting for another run that is using this history.", file=sys.stderr, flush=True)
            lock.acquire()
    except OSError as error:
        raise cannot_write(folder, error) from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def open_history(folder: str | os.PathLike, create: bool = False) -> Iterator[History]:
    """Waits for any other writer. What was written is kept only if the block ends without an error."""
    path = local_folder(folder) / FILE
    if create:
        path.parent.mkdir(parents=True, exist_ok=True)
    elif not path.is_file():
        cause = f"{path.parent} holds no history."
        raise InputError(cause, "Start one with rater-audit monitor LOG --history DIR.")
    try:
        with closing(sqlite3.connect(path, timeout=_SECONDS_TO_WAIT, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            _prepare(connection, path, create)
            history = History(connection)
            yield history
            history.commit()
    except sqlite3.OperationalError as error:
        raise InputError(f"{path} cannot be used ({error}). Check its permissions and disk.") from error
    except sqlite3.DatabaseError as error:
        remedy = "Restore it from a copy, or give every delivery to a new --history."
        raise InputError(f"{path} is damaged ({error}).", remedy) from error


def _prepare(connection: sqlite3.Connection, path: Path, adding: bool) -> None:
    if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        for statement in _SCHEMA:
            connection.execute(statement)
    if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise InputError(f"{path} is another program's database. Give --history another folder.")
    if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise newer_format(path, found, FORMAT)
    if found < FORMAT and adding:  # Or an older release would pool stretches, and count withdrawn rows.
        connection.execute(f"PRAGMA user_version = {FORMAT}")
