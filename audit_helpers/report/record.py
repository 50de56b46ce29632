"""The record of a run: the SHA-256 of all that it read and wrote, as integrity.json holds it, and its check.

The reader hashes a log as it reads it. It passes those hashes from the kernel in a journal, with the names in
the log's paths that hold a rater's id.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cache
from importlib import metadata
from pathlib import Path, PurePosixPath

from pydantic import TypeAdapter

from audit_helpers.bundled import data_file, notebooks_folder
from audit_helpers.errors import InputError
from audit_helpers.report.publishing import read_results, staged_names
from audit_helpers.settings import FILE_SETTINGS
from audit_helpers.storage.addresses import Address, Place, place, resolved
from audit_helpers.storage.copies import Copies
from audit_helpers.storage.log_folders import MANIFEST, RECORD, files_in, logs_in, published_names
from audit_helpers.storage.results import RESULTS, WORKING_FOLDER
from audit_helpers.storage.whole_files import newer_format

FORMAT = 1
WITHHELD = "*"
"""Stands in a path for a name that holds a rater's id."""
LOG, NOTEBOOK, SHIPPED_NOTEBOOK = "log_path", "notebook", "shipped_notebook"
_JOURNAL = f"{WORKING_FOLDER}/read.jsonl"
# Each notebook reads these again if they change, which would make one report of two logs.
_MUST_HOLD_STILL = (LOG, "config", *FILE_SETTINGS)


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


def read_record(out: Place) -> Record:
    try:
        stored = json.loads((out / RECORD).read_bytes())
        if (version := stored["format"]) == FORMAT:
            return TypeAdapter(Record).validate_python(stored)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{out / RECORD} is damaged, or cannot be read. Restore it from a copy.") from None
    raise newer_format(out / RECORD, version, FORMAT)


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
    folder, out = resolved(folder), resolved(out)
    own = {str(out / name) for name in (*outputs, RECORD, MANIFEST)}
    found = logs_in(folder) if role == LOG else files_in(folder)
    others = [file for file in found if str(file) not in own]
    return {Path(str(file)).relative_to(str(folder)).as_posix(): file for file in others}


def other_entries(out: Place, outputs: Mapping[str, str]) -> list[str]:
    """What stands beside the outputs, in each folder that holds one. Hidden files do not count."""
    folders = {parent for name in outputs for parent in PurePosixPath(name).parents}
    known = {RECORD, *outputs, *map(str, folders)}
    found = (str(folder / name) for folder in folders for name in names_in(out / str(folder)))
    return sorted(name for name in set(found) - known if not PurePosixPath(name).name.startswith("."))


def names_in(folder: Place) -> list[str]:
    try:
        return sorted(path.name for path in folder.iterdir())
    except OSError:
        return []


def withhold(path: str, names: Collection[str]) -> str:
    return "/".join(WITHHELD if part in names else part for part in path.split("/"))


def note_reading(
    out_dir: Path, inputs: Sequence[tuple[str, str]], hashes: Mapping[str, str], withheld: Collection[str]
) -> None:
    """In the kernel: tell the run what was read. A notebook that runs alone has no journal."""
    if (out_dir / _JOURNAL).is_file():
        line = json.dumps({"inputs": inputs, "hashes": hashes, "withheld": sorted(withheld)})
        with (out_dir / _JOURNAL).open("a", encoding="utf-8") as journal:
            print(line, file=journal)


class Recording:
    def __init__(self, inputs: Iterable[tuple[str, Path]], out: Place, staging: Path, copies: Copies) -> None:
        """Each input is a role and a path."""
        self.withheld: set[str] = set()
        self._out, self._staging, self._copies = out, staging, copies
        self._earlier = published_names(out)
        self._files: dict[tuple[str, Path], dict[str, Path]] = {}
        self._stamps: dict[tuple[str, Path], object] = {}
        self._hashes: dict[Path, str] = {}
        self._elsewhere: list[Input] = []
        self._raters_known = False
        for role, path in inputs:
            # A link keeps its own name, so that pointing it at another file counts as a change.
            path = path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name
            files = self._files[role, path] = self._list(role, path)
            if role.rpartition(".")[2] in _MUST_HOLD_STILL:
                self._stamps[role, path] = _stamps(files)
            else:
                self._hash(files)
        (staging / WORKING_FOLDER).mkdir()
        (staging / _JOURNAL).touch()

    def finish_reading(self) -> None:
        """Call once the notebooks have run. Raises InputError if the log did not hold still."""
        journal = self._staging / _JOURNAL
        lines = journal.read_text(encoding="utf-8").splitlines() if journal.exists() else []
        for line in dict.fromkeys(lines):
            self._take(**json.loads(line))
        for files in self._files.values():
            self._hash(files)
        for (role, path), before in self._stamps.items():
            if _stamps(self._list(role, path)) != before:
                raise InputError(f"{path} changed while it was being audited. Audit a finished copy.")

    def write(self, parameters: Mapping[str, object], parts: Mapping[str, str]) -> None:
        """Call once every other output is staged."""
        outputs = {name: file_hash(self._staging / name) for name in staged_names(self._staging)}
        staying = set(other_entries(self._out, outputs)) - set(self._earlier)
        inputs = [self._describe(*key, files) for key, files in self._files.items() if files]
        record = Record(
            version=metadata.version("rater-audit"),
            settings=value_hash(read_results(self._staging).get("settings", parameters)),
            inputs=inputs + self._elsewhere,
            outputs=outputs,
            beside=sorted(map(value_hash, staying)),
            parts=dict(parts),
        )
        text = json.dumps({"format": FORMAT, **asdict(record)}, indent=1)
        (self._staging / RECORD).write_text(text + "\n", encoding="utf-8", newline="\n")

    def _take(self, inputs: list[list[str]], hashes: dict[str, str], withheld: list[str]) -> None:
        self._raters_known = True
        self.withheld |= set(withheld)
        self._hashes |= {Path(file).resolve(): sha256 for file, sha256 in hashes.items() if "://" not in file}
        known = {path.resolve() for _, path in self._files}
        for role, named in inputs:  # Beyond the run's own: the demo's files, or those that a notebook names.
            if isinstance(where := place(named), Address):
                for file, sha256 in hashes.items():
                    if f"{file}/".startswith(f"{where}/"):
                        self._elsewhere.append(Input(role, withhold(file, withheld), None, [("", sha256)]))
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
        withheld = self.withheld
        is_folder = "" not in files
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


def _stamps(files: Mapping[str, Path]) -> dict[str, tuple[int, int, int]]:
    found = {name: file.stat() for name, file in files.items()}
    return {name: (stat.st_size, stat.st_mtime_ns, stat.st_ino) for name, stat in found.items()}


DEMO_FILES = ("demo_log.parquet", "demo_state.csv", "demo_audit.toml")


class FileStatus(StrEnum):
    SAME = "as recorded"
    CHANGED = "changed"
    MISSING = "missing"
    ADDED = "added"
    UNCHECKED = "unchecked"
    REPLACED = "replaced by an upgrade"


@dataclass(frozen=True)
class Checked:
    status: FileStatus
    what: str


def verify_run(out: Place, digest: str | None = None) -> list[Checked]:
    """A line for each file. Raises InputError if `out` holds no record that can be read."""
    if not (out / RECORD).is_file():
        raise InputError(f"{out} holds no record ({RECORD}). Give the folder that a run's --out named.")
    if digest is not None and record_digest(out) != digest:
        # Whatever else it says is then worth nothing.
        return [Checked(FileStatus.CHANGED, f"record {RECORD}: it is not the one with that digest")]
    record = read_record(out)
    found = list(_Verifier(out, record).check())
    for folder, own_digest in record.parts.items():
        try:
            for one in verify_run(out / folder, own_digest):
                found.append(Checked(one.status, f"in {folder}: {one.what}"))
        except InputError:
            found.append(Checked(FileStatus.MISSING, f"record {folder}/{RECORD}"))
    return found


class _Verifier:
    def __init__(self, out: Place, record: Record) -> None:
        self.out, self.record = out, record
        self._hash = cache(_hash_if_readable)  # A withheld name may be tried on every file.

    def check(self) -> Iterator[Checked]:
        for name, sha256 in self.record.outputs.items():
            yield self._file(self.out / name, sha256, f"output {name}")
        for name in other_entries(self.out, self.record.outputs):
            if value_hash(name) not in self.record.beside:
                yield Checked(FileStatus.ADDED, f"output {name}")
        yield from self._settings()
        for number, entry in enumerate(self.record.inputs, 1):
            label = "notebook" if entry.role == SHIPPED_NOTEBOOK else entry.role.removesuffix("_path")
            try:
                yield from self._input(entry, label, number)
            except InputError as error:
                yield Checked(FileStatus.UNCHECKED, f"{label} {error}")

    def _settings(self) -> Iterator[Checked]:
        """A run whose results state no settings has them in its executed notebooks, which are outputs."""
        try:
            settings = read_results(self.out)["settings"]
        except (OSError, ValueError, LookupError, TypeError):
            return
        same = value_hash(settings) == self.record.settings
        yield Checked(FileStatus.SAME if same else FileStatus.CHANGED, f"settings in {RESULTS}")

    def _input(self, entry: Input, label: str, number: int) -> list[Checked]:
        if shipped := _shipped(entry):
            # No tampering with the run can hide here: the notebooks that it executed are among its outputs.
            same = self._hash(shipped) == entry.files[0][1]
            return [Checked(FileStatus.SAME if same else FileStatus.REPLACED, f"{label} {entry.place}")]
        recorded = place(entry.place)
        nearby = None
        if entry.from_out and isinstance(self.out, Path):
            nearby = Path(os.path.normpath(self.out.resolve() / entry.from_out))
        for where in filter(None, (nearby, recorded)):
            what = f"{label} {where}"
            if WITHHELD in str(where):
                what += f" (input {number}; a rater's id is withheld)"
            if tried := [self._compare(entry, found, what) for found in _matches(where, entry.is_folder)]:
                # Where a name is withheld, it is whichever fits best.
                return min(tried, key=lambda lines: sum(one.status is not FileStatus.SAME for one in lines))
        if nearby == recorded:  # The output has not moved, so the input has.
            return [Checked(FileStatus.MISSING, f"{label} {recorded}: moved or deleted, and so unchecked")]
        return [Checked(FileStatus.UNCHECKED, f"{label} {recorded}: not there, or out of reach from here")]

    def _compare(self, entry: Input, where: Place, what: str) -> list[Checked]:
        if not entry.is_folder:
            return [self._file(where, entry.files[0][1], what)]
        present = members(entry.role, where, self.out, self.record.outputs)
        numbers = {name: number for number, name in enumerate(present, 1)}
        found, nameless = [], []
        for name, sha256 in entry.files:
            if WITHHELD in name.split("/"):
                nameless.append(sha256)
            else:
                found.append(self._file(present.pop(name, where / name), sha256, f"{what}: {name}"))
        if not nameless:
            return found + [Checked(FileStatus.ADDED, f"{what}: {name}") for name in present]

        # Files without a name are known by their content, and told by their number.
        unknown = []
        for name, file in present.items():
            numbered = f"{what}: file {numbers[name]} in name order"
            if (now := self._hash(file)) in nameless:
                nameless.remove(now)
                found.append(Checked(FileStatus.SAME, numbered))
            else:
                unknown.append(numbered)
        status = FileStatus.CHANGED if nameless else FileStatus.ADDED
        either = ", unless it is new" if nameless and len(unknown) != len(nameless) else ""
        found += [Checked(status, numbered + either) for numbered in unknown]
        lost = nameless[len(unknown) :]
        return found + [Checked(FileStatus.MISSING, f"{what}: a file whose name is withheld") for _ in lost]

    def _file(self, file: Place, sha256: str, what: str) -> Checked:
        if not file.is_file():
            return Checked(FileStatus.MISSING, what)
        if (now := self._hash(file)) is None:
            return Checked(FileStatus.UNCHECKED, f"{what}: it cannot be read")
        return Checked(FileStatus.SAME if now == sha256 else FileStatus.CHANGED, what)


def _hash_if_readable(file: Place) -> str | None:
    try:
        return file_hash(file) if file.is_file() else None
    except OSError:
        return None


def _shipped(entry: Input) -> Path | None:
    """The installed file, if the input is a notebook or a demo file that came with rater-audit."""
    if entry.role == SHIPPED_NOTEBOOK:
        return notebooks_folder() / entry.place
    path = Path(entry.place)
    return path if path.name in DEMO_FILES and path == data_file(path.name).resolve() else None


def _matches(where: Place, is_folder: bool) -> list[Place]:
    """What is there, with any name in place of a withheld one."""
    text = str(where) if isinstance(where, Address) else where.as_posix()
    head, wildcard, rest = text.partition(f"/{WITHHELD}")
    if wildcard and rest[:1] in ("", "/"):
        parent = place(f"{head}/")
        candidates = (parent / f"{name}{rest}" for name in names_in(parent) if name != WITHHELD)
        return [found for candidate in candidates for found in _matches(candidate, is_folder)]
    try:
        return [where] if (where.is_dir() if is_folder else where.is_file()) else []
    except OSError:
        return []
