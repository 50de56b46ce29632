"""Write a table to a file that the user named."""

from collections.abc import Iterable

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import Address, Place, is_same, place
from audit_helpers.storage.log_folders import logs_in
from audit_helpers.storage.safe_csv import write_csv
from audit_helpers.storage.whole_files import temporary_folder, writing_whole

SUFFIXES = (".csv", ".jsonl", ".parquet")


def check_table_path(path: Place, inputs: Iterable[str | Place | None] = ()) -> None:
    """Call before any slow work. An input may be a folder of logs."""
    if path.suffix.lower() not in SUFFIXES:
        remedy = f"End its name in {', '.join(SUFFIXES)}."
        raise InputError("cannot write this kind of file.", remedy, file=str(path))
    for given in map(place, filter(None, inputs)):
        if any(is_same(path, file) for file in (logs_in(given) if given.is_dir() else [given])):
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
