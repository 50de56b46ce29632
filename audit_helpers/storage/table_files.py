"""Write a table to a file that the user named."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import Address, Place, place
from audit_helpers.storage.safe_csv import write_csv

SUFFIXES = (".csv", ".jsonl", ".parquet")


def check_table_path(path: Place, inputs: Iterable[str | Place | None] = ()) -> None:
    """Call before any slow work."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: cannot write this kind of file. End its name in {', '.join(SUFFIXES)}.")
    if any(given and _is_same(path, place(given)) for given in inputs):
        raise InputError(f"{path} is an input, and inputs are never changed. Write to another file.")


def _is_same(one: Place, other: Place) -> bool:
    if isinstance(one, Path) and isinstance(other, Path):
        return os.path.exists(one) and os.path.exists(other) and one.samefile(other)
    return str(one) == str(other)


def write_table(table: pd.DataFrame, path: Place) -> None:
    """In the format of its suffix. A failure leaves an earlier file whole."""
    check_table_path(path)
    if isinstance(path, Address):
        # An object store shows a file only once all of it has arrived.
        with tempfile.TemporaryDirectory(prefix="rater-audit-") as folder:
            write_table(table, copy := Path(folder, f"table{path.suffix}"))
            path.upload(copy)
        return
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
