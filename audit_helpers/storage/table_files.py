"""Write a table to a file that the user named. In CSV, no text can become a spreadsheet formula."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import Address, Place, is_among, place
from audit_helpers.storage.log_folders import files_of
from audit_helpers.storage.whole_files import temporary_folder, writing_whole

SUFFIXES = (".csv", ".jsonl", ".parquet")


def check_table_path(path: Place, inputs: Iterable[str | Place | None] = ()) -> None:
    """Call before any slow work. An input may be a folder of logs."""
    if path.suffix.lower() not in SUFFIXES:
        remedy = f"End its name in {', '.join(SUFFIXES)}."
        raise InputError("cannot write this kind of file.", remedy, file=str(path))
    if is_among(path, files_of(map(place, filter(None, inputs)))):
        raise InputError(f"{path} is an input, and inputs are never changed.", "Write to another file.")


def write_table(table: pd.DataFrame, path: Place) -> None:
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


_FORMULA_START = re.compile(r"^(?=[\t\r]|\s*[-=+@\uff1d\uff0b\uff0d\uff20])")
# Whatever that can match, in a form that Arrow can search for.
_SUSPECT = "^[^0-9A-Za-z]"


def write_csv(frame: pd.DataFrame, path: str | os.PathLike) -> None:
    """Write UTF-8 with no index. A cell that a spreadsheet would run gets an apostrophe first."""
    safe = frame.rename(columns=_defuse)
    for at, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.StringDtype):
            cells = frame.iloc[:, at].reset_index(drop=True)
            suspect = cells.str.contains(_SUSPECT, na=False)
            safe.isetitem(at, cells.mask(suspect, cells[suspect].map(_defuse)).array)
        elif dtype.kind not in "biufcmM":
            safe.isetitem(at, frame.iloc[:, at].astype(object).map(_defuse))
    # With CRLF line ends, the csv module also quotes a lone carriage return, which would start a new row.
    safe.to_csv(Path(path), index=False, encoding="utf-8", errors="replace", lineterminator="\r\n")


def _defuse(cell: Any) -> Any:
    return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell
