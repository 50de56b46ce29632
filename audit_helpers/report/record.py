"""The record of a run: the SHA-256 of all that it read and wrote, as integrity.json holds it.

The reader hashes a log as it reads it. It passes those hashes from the kernel in a journal, with the names in
the log's paths that hold a rater's id.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import TypeAdapter

from audit_helpers.bundled import notebooks_folder
from audit_helpers.errors import InputError
from audit_helpers.report.publishing import read_results, staged_names
from audit_helpers.settings import FILE_SETTINGS
from audit_helpers.storage.addresses import Address, Place, place
from audit_helpers.storage.copies import Copies
from audit_helpers.storage.log_folders import files_in, logs_in
from audit_helpers.storage.manifest import MANIFEST, RECORD, published_names
from audit_helpers.storage.results import WORKING_FOLDER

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
        if (version := stored["format"]) == FORMAT:
            return TypeAdapter(Record).validate_python(stored)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{out / RECORD} is damaged, or cannot be read. Restore it from a copy.") from None
    raise InputError(
        f"{out / RECORD}: format is {version!r}, but this version reads {FORMAT}. Upgrade rater-audit."
    )


def record_digest(out: Place) -> str:
    """One hash that vouches for the whole run."""
    return file_hash(out / RECORD)


def file_hash(file: Place) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


def value_hash(value: object) -> str:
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


_JOURNAL = f"{WORKING_FOLDER}/read.jsonl"
# Each notebook reads these again if they change, which would make one report of two logs.
_MUST_HOLD_STILL = (LOG, "config", *FILE_SETTINGS)


def note_reading(
    out_dir: Path, inputs: Sequence[tuple[str, str]], hashes: Mapping[str, str], withheld: Collection[str]
) -> None:
    """In the kernel: tell the run what was read. A notebook that runs alone has no journal."""
    if (out_dir / _JOURNAL).is_file():
        with (out_dir / _JOURNAL).open("a", encoding="utf-8") as journal:
            print(
                json.dumps({"inputs": inputs, "hashes": hashes, "withheld": sorted(withheld)}), file=journal
            )


class Recording:
    def __init__(self, inputs: Iterable[tuple[str, Path]], out: Place, staging: Path, copies: Copies) -> None:
        """Each input is a role and a path."""
        self.withheld: set[str] = set()
        self._out, self._staging, self._copies = out, staging, copies
        self._earlier = published_names(out)
        self._files = {(role, path): self._list(role, path) for role, path in _absolute(inputs)}
        self._stamps = {
            (role, path): _stamps(files)
            for (role, path), files in self._files.items()
            if role.rpartition(".")[2] in _MUST_HOLD_STILL
        }
        self._hashes: dict[Path, str] = {}
        self._elsewhere: list[Input] = []
        self._raters_known = False
        for key, files in self._files.items():
            if key not in self._stamps:
                self._hash(files)
        (staging / WORKING_FOLDER).mkdir()
        (staging / _JOURNAL).touch()

    def finish_reading(self) -> None:
        """Call once the notebooks have run. Raises InputError if the log did not hold still."""
        journal = self._staging / _JOURNAL
        for line in dict.fromkeys(
            journal.read_text(encoding="utf-8").splitlines() if journal.exists() else ()
        ):
            self._take(**json.loads(line))
        for files in self._files.values():
            self._hash(files)
        for (role, path), before in self._stamps.items():
            if _stamps(self._list(role, path)) != before:
                raise InputError(f"{path} changed while it was being audited. Audit a finished copy.")

    def write(self, parameters: Mapping[str, Any], parts: Mapping[str, str]) -> None:
        """Call once every other output is staged."""
        outputs = {name: file_hash(self._staging / name) for name in staged_names(self._staging)}
        staying = set(other_entries(self._out, outputs)) - set(self._earlier)
        Record(
            version=metadata.version("rater-audit"),
            settings=value_hash(read_results(self._staging).get("settings", parameters)),
            inputs=[self._describe(*key, files) for key, files in self._files.items() if files]
            + self._elsewhere,
            outputs=outputs,
            beside=sorted(map(value_hash, staying)),
            parts=dict(parts),
        ).write(self._staging)

    def _take(self, inputs: list[list[str]], hashes: dict[str, str], withheld: list[str]) -> None:
        self._raters_known = True
        self.withheld |= set(withheld)
        self._hashes |= {Path(file).resolve(): sha256 for file, sha256 in hashes.items() if "://" not in file}
        known = {path.resolve() for _, path in self._files}
        for role, named in inputs:  # Beyond the run's own: the demo's files, or those that a notebook names.
            if isinstance(where := place(named), Address):
                read = [
                    (file, sha256) for file, sha256 in hashes.items() if f"{file}/".startswith(f"{where}/")
                ]
                self._elsewhere += [
                    Input(role, withhold(file, withheld), None, [("", sha256)]) for file, sha256 in read
                ]
            elif where.resolve() not in known:
                self._files[role, where] = self._list(role, where)

    def _list(self, role: str, path: Path) -> dict[str, Path]:
        if os.path.isdir(path):
            found = members(role, path, self._out, self._earlier)
            return {name: file for name, file in found.items() if isinstance(file, Path) and file.is_file()}
        return {"": path.resolve()} if os.path.isfile(path) else {}

    def _hash(self, files: Mapping[str, Path]) -> None:
        for file in files.values():
            if file.resolve() not in self._hashes:
                try:
                    self._hashes[file.resolve()] = file_hash(file)
                except OSError as error:
                    raise InputError(f"{file}: cannot be read ({error.strerror}). Check it.") from None

    def _describe(self, role: str, path: Path, files: Mapping[str, Path]) -> Input:
        withheld, is_folder = self.withheld, "" not in files
        logs = sum(len(found) for key, found in self._files.items() if key[0] == LOG)
        if role == LOG and not self._raters_known and logs > 1:
            # Nothing has said who the raters are, and these may be a file each.
            withheld = {part for name in files for part in (name or path.name).split("/")}
        hashed = [(withhold(name, withheld), self._hashes[file.resolve()]) for name, file in files.items()]
        if address := self._copies.address_of(path):
            return Input(role, withhold(address, withheld), None, hashed, is_folder)
        if role == NOTEBOOK and path.is_relative_to(notebooks_folder()):
            return Input(SHIPPED_NOTEBOOK, path.relative_to(notebooks_folder()).as_posix(), None, hashed)
        from_out = None
        if isinstance(self._out, Path):
            with suppress(ValueError):  # on another Windows drive
                relative = os.path.relpath(path.parent.resolve() / path.name, self._out.resolve())
                from_out = withhold(Path(relative).as_posix(), withheld)
        return Input(role, withhold(path.as_posix(), withheld), from_out, hashed, is_folder)


def _absolute(inputs: Iterable[tuple[str, Path]]) -> list[tuple[str, Path]]:
    """A link keeps its own name, so that pointing it at another file counts as a change."""
    return [
        (role, path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name)
        for role, path in inputs
    ]


def _stamps(files: Mapping[str, Path]) -> dict[str, tuple[int, int, int]]:
    found = {name: file.stat() for name, file in files.items()}
    return {name: (stat.st_size, stat.st_mtime_ns, stat.st_ino) for name, stat in found.items()}
