"""Which files of a folder are its log. It imports nothing heavy, so `verify` can ask too."""

import csv
import gzip
import os
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from audit_helpers.storage.addresses import Address, Place
from audit_helpers.storage.manifest import published_names

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm")
_PERHAPS_TABLES = (".txt", ".tab", ".psv", ".dat", ".log")
_USUAL_NAME = 30
"""Most of a header's names are no longer than this; most clauses of a sentence are."""
_SIGN_OF_OUTPUT = "report.html"


def logs_in(folder: Place) -> list[Place]:
    """In the order in which they are read: by name, a folder's own files before its subfolders."""
    return [file for file in files_in(folder) if _is_log(file)]


def files_in(folder: Place) -> list[Place]:
    """All but hidden files, a tool's own folders, and the output of earlier runs."""
    found = _listed(folder) if isinstance(folder, Address) else _walked(folder)
    published = {str(folder / name) for name in published_names(folder)}
    return [file for file in found if not file.name.startswith((".", "~$")) and str(file) not in published]


def _walked(folder: Path) -> Iterator[Place]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not _is_hidden(name) and not os.path.exists(Path(parent, name, _SIGN_OF_OUTPUT))
        )
        yield from (Path(parent, name) for name in sorted(names))


def _listed(folder: Address) -> Iterator[Place]:
    files = [PurePosixPath(name) for name in folder.files()]
    outputs = {file.parent for file in files if file.name == _SIGN_OF_OUTPUT}
    for file in sorted(files, key=lambda file: (file.parent.parts, file.name)):
        if not any(_is_hidden(parent.name) or parent in outputs for parent in file.parents[:-1]):
            yield folder / str(file)


def _is_hidden(folder_name: str) -> bool:
    return folder_name.startswith((".", "__"))


def _is_log(file: Place) -> bool:
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    # Label Studio's storage export names each file by a bare number.
    return suffix in SUFFIXES or file.name.isdigit() or (suffix in _PERHAPS_TABLES and _holds_records(file))


def _holds_records(file: Place) -> bool:
    """Tells an export saved as .txt from the notes beside it."""
    if not file.is_file():
        return False
    try:
        with file.open("rb") if isinstance(file, Path) else file.opened() as stream:
            start = (gzip.GzipFile(fileobj=stream) if file.name.lower().endswith(".gz") else stream).read(
                100_000
            )
    except (OSError, EOFError, zlib.error):
        return True  # Reading it will say what is wrong.
    # Separators are the same bytes in every usual encoding, but for the zeros of UTF-16.
    text = start.replace(b"\0", b"").decode("ascii", "ignore")
    if "".join(text[:200].split()).startswith(('{"', '[{"')):
        return True
    for separator in "\t,;|":
        rows = [row for row in csv.reader(text.splitlines(), delimiter=separator) if row]
        for width, count in Counter(map(len, rows)).most_common(1):
            header = next(row for row in rows if len(row) == width)
            if width > 2 and count > 1 and sorted(map(len, header))[width // 2] <= _USUAL_NAME:
                return True
    return False
