"""Write a table to a file that the user named."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading.safe_csv import write_csv

SUFFIXES = (".csv", ".jsonl", ".parquet")


def check_table_path(path: Path, inputs: Iterable[str | os.PathLike | None] = ()) -> None:
    """Call before any slow work."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: cannot write this kind of file. End its name in {', '.join(SUFFIXES)}.")
    if path.exists() and any(given and os.path.exists(given) and path.samefile(given) for given in inputs):
        raise InputError(f"{path} is an input, and inputs are never changed. Write to another file.")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """In the format of its suffix. A failure leaves an earlier file whole."""
    check_table_path(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if path.suffix.lower() == ".csv":
                write_csv(table, partial)
            elif path.suffix.lower() == ".jsonl":
                table.to_json(partial, orient="records", lines=True, date_format="iso")
            else:
                table.to_parquet(partial, index=False, compression="zstd", compression_level=12)
            os.replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Choose another place.") from error
