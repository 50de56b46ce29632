"""The record of a run: the SHA-256 of all that it read and wrote, as integrity.json holds it."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import Place
from audit_helpers.storage.log_folders import files_in, logs_in
from audit_helpers.storage.manifest import MANIFEST, RECORD

FORMAT = 1
WITHHELD = "*"
"""Stands in a path for a name that holds a rater's id."""
LOG, NOTEBOOK, SHIPPED_NOTEBOOK = "log_path", "notebook", "shipped_notebook"


@dataclass(frozen=True)
class Input:
    role: str
    """The parameter that named it, or a kind of notebook."""
    place: str
    """An absolute path, an address, or a shipped notebook's name."""
    from_out: str | None
    """The path from the output folder, which still holds when the two are moved together."""
    files: list[tuple[str, str]]
    """Each file's path in the folder, or "" if the input is one file, and its hash."""
    is_folder: bool = False


@dataclass(frozen=True)
class Record:
    version: str
    settings: str
    inputs: list[Input]
    outputs: dict[str, str]
    beside: list[str]
    """Hashes of the names of what else was in the output folder, so that it does not count as added."""
    parts: dict[str, str]
    """Subfolders that are runs of their own, each with its digest."""

    def write(self, folder: Path) -> None:
        text = json.dumps({"format": FORMAT, **asdict(self)}, indent=1)
        (folder / RECORD).write_text(text + "\n", encoding="utf-8", newline="\n")


def read_record(out: Place) -> Record:
    try:
        stored = json.loads((out / RECORD).read_bytes())
        version = stored.pop("format")
        if version == FORMAT:
            inputs = [Input(**entry) for entry in stored.pop("inputs")]
            record = Record(**stored, inputs=inputs)
            _require_text(record)
            return record
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{out / RECORD} is damaged, or cannot be read. Restore it from a copy.") from None
    raise InputError(
        f"{out / RECORD}: format is {version!r}, but this version reads {FORMAT}. Upgrade rater-audit."
    )


def _require_text(record: Record) -> None:
    """Raise TypeError if anything but text stands where text should."""
    "".join(
        [record.version, record.settings, *record.beside, *record.outputs.values(), *record.parts.values()]
    )
    for entry in record.inputs:
        "".join([entry.role, entry.place, entry.from_out or "", *(a + b for a, b in entry.files)])


def record_digest(out: Place) -> str:
    """One hash that vouches for the whole run."""
    return file_hash(out / RECORD)


def file_hash(file: Place) -> str:
    with file.open("rb") as stream:
        digest = hashlib.sha256()
        while block := stream.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def value_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def members(role: str, folder: Place, out: Place, outputs: Iterable[str]) -> dict[str, Place]:
    """An input folder's files by their path in it, without the run's own outputs."""
    own = {str(_resolved(out) / name) for name in (*outputs, RECORD, MANIFEST)}
    folder = _resolved(folder)
    found = (file for file in (logs_in if role == LOG else files_in)(folder) if str(file) not in own)
    return {Path(str(file).removeprefix(str(folder))).as_posix().lstrip("/"): file for file in found}


def other_entries(out: Place, outputs: Mapping[str, str]) -> list[str]:
    """What stands beside the outputs, in each folder that holds one. Hidden files do not count."""
    folders = {parent for name in outputs for parent in PurePosixPath(name).parents}
    known = {RECORD, *outputs, *map(str, folders)}
    found = (str(folder / name) for folder in folders for name in names_in(out / str(folder)))
    return sorted(
        name for name in found if name not in known and not PurePosixPath(name).name.startswith(".")
    )


def names_in(folder: Place) -> list[str]:
    try:
        return sorted(path.name for path in folder.iterdir())
    except OSError:
        return []


def withhold(path: str, names: Collection[str]) -> str:
    return "/".join(WITHHELD if part in names else part for part in path.split("/"))


def _resolved(where: Place) -> Place:
    return where.resolve() if isinstance(where, Path) else where
