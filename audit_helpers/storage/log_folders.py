"""Which files of a folder are its log. It imports nothing heavy, so `verify` can ask too."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from audit_helpers.storage.addresses import Address, Place

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm")
_SIGN_OF_OUTPUT = "report.html"


def logs_in(folder: Place) -> list[Place]:
    """In the order in which they are read: by name, a folder's own files before its subfolders."""
    return [file for file in files_in(folder) if _is_log(file.name)]


def files_in(folder: Place) -> list[Place]:
    """All but hidden files, a tool's own folders, and the output of earlier runs."""
    found = _listed(folder) if isinstance(folder, Address) else _walked(folder)
    return [file for file in found if not file.name.startswith((".", "~$"))]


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


def _is_log(name: str) -> bool:
    # Label Studio's storage export names each file by a bare number.
    return Path(name.lower().removesuffix(".gz")).suffix in SUFFIXES or name.isdigit()
