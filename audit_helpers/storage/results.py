"""The one writer of results: results.json, the findings that notebooks pass on, and every table.

In CSV, no text can become a spreadsheet formula.
"""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import Address, Place, is_among, place
from audit_helpers.storage.log_folders import files_of
from audit_helpers.storage.whole_files import temporary_folder, writing_whole

if TYPE_CHECKING:
    import pandas as pd

RESULTS = "results.json"
TABLES = "tables"
WORKING_FOLDER = "findings"
"""What is in it is never published."""
_MADE_FROM = f"{WORKING_FOLDER}/made_from"
SUFFIXES = (".csv", ".jsonl", ".parquet")
_FORMULA_START = re.compile(r"^(?=[\t\r]|\s*[-=+@\uff1d\uff0b\uff0d\uff20])")
# Whatever that can match, in a form that Arrow can search for.
_SUSPECT = "^[^0-9A-Za-z]"


@dataclass(frozen=True)
class ResultsFolder:
    """A notebook's `out_dir`. Each file is written whole or not at all."""

    path: Path
    fingerprint: str | None = None
    """Of the log. It is noted beside each file, so that no file outlives the log that made it."""

    def write_json(self, content: object) -> None:
        self.write_text(json.dumps(content, indent=1, allow_nan=False), RESULTS)

    def write_text(self, text: str, name: str) -> None:
        self._note(name)
        with writing_whole(self.path / name) as partial:
            partial.write_text(text, encoding="utf-8")

    def write_table(self, name: str, table: "pd.DataFrame | None", suffix: str = ".csv") -> None:
        """Write tables/NAME.csv, without the index. None takes away the table of an earlier run."""
        file = f"{TABLES}/{name}{suffix}"
        if table is None:
            self._remove(file)
        else:
            self._note(file)
            write_table(table, self.path / file)

    def remove_other_logs_files(self) -> None:
        """Call on opening a log. A file that no notebook wrote is left alone."""
        notes = self.path / _MADE_FROM
        for note in list(notes.rglob("*.txt")):
            if note.read_text(encoding="utf-8") != self.fingerprint:
                self._remove(note.relative_to(notes).as_posix().removesuffix(".txt"))

    def _note(self, name: str) -> None:
        if self.fingerprint:
            with writing_whole(self._note_of(name)) as partial:
                partial.write_text(self.fingerprint, encoding="utf-8")

    def _remove(self, name: str) -> None:
        if self._note_of(name).exists():
            (self.path / name).unlink(missing_ok=True)
            self._note_of(name).unlink(missing_ok=True)

    def _note_of(self, name: str) -> Path:
        return self.path / _MADE_FROM / f"{name}.txt"


def check_table_path(path: Place, inputs: Iterable[str | Place | None] = ()) -> None:
    """Call before any slow work. An input may be a folder of logs."""
    if path.suffix.lower() not in SUFFIXES:
        remedy = f"End its name in {', '.join(SUFFIXES)}."
        raise InputError("cannot write this kind of file.", remedy, file=str(path))
    if is_among(path, files_of(map(place, filter(None, inputs)))):
        raise InputError(f"{path} is an input, and inputs are never changed.", "Write to another file.")


def write_table(table: "pd.DataFrame", path: Place) -> None:
    """In the format of its suffix. A failure leaves an earlier file whole."""
    check_table_path(path)
    if isinstance(path, Address):
        # An object store shows a file only once all of it has arrived.
        with temporary_folder() as folder:
            write_table(table, copy := folder / f"table{path.suffix}")
            path.upload(copy)
        return
    with writing_whole(path) as partial:
        if path.suffix.lower() == ".csv":
            write_csv(table, partial)
        elif path.suffix.lower() == ".jsonl":
            table.to_json(partial, orient="records", lines=True, date_format="iso")
        else:
            table.to_parquet(partial, index=False, compression="zstd", compression_level=12)


def write_csv(frame: "pd.DataFrame", path: str | os.PathLike) -> None:
    """Write UTF-8 with no index. A cell that a spreadsheet would run gets an apostrophe first."""
    safe = frame.rename(columns=_defuse)
    for at, dtype in enumerate(frame.dtypes):
        if dtype.name in ("str", "string"):
            cells = frame.iloc[:, at].reset_index(drop=True)
            suspect = cells.str.contains(_SUSPECT, na=False)
            safe.isetitem(at, cells.mask(suspect, cells[suspect].map(_defuse)).array)
        elif dtype.kind not in "biufcmM":
            safe.isetitem(at, frame.iloc[:, at].astype(object).map(_defuse))
    # With CRLF line ends, the csv module also quotes a lone carriage return, which would start a new row.
    safe.to_csv(Path(path), index=False, encoding="utf-8", errors="replace", lineterminator="\r\n")


def _defuse(cell: object) -> object:
    return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell
