"""Compare an output folder, and all that its run read, with its record."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path

from audit_helpers.bundled import data_file, notebooks_folder
from audit_helpers.errors import InputError
from audit_helpers.report.record import (
    LOG,
    SHIPPED_NOTEBOOK,
    WITHHELD,
    Input,
    Record,
    file_hash,
    members,
    names_in,
    other_entries,
    read_record,
    record_digest,
    value_hash,
)
from audit_helpers.storage.addresses import Address, Place, place
from audit_helpers.storage.manifest import RECORD
from audit_helpers.storage.results import RESULTS

DEMO_FILES = ("demo_log.parquet", "demo_state.csv", "demo_audit.toml")


class Status(StrEnum):
    SAME = "as recorded"
    CHANGED = "changed"
    MISSING = "missing"
    ADDED = "added"
    UNCHECKED = "unchecked"
    REPLACED = "replaced by an upgrade"


@dataclass(frozen=True)
class Checked:
    status: Status
    what: str


def verify(out: Place, digest: str | None = None) -> list[Checked]:
    """A line for each file. Raises InputError if `out` holds no record that can be read."""
    if not (out / RECORD).is_file():
        raise InputError(f"{out} holds no record ({RECORD}). Give the folder that a run's --out named.")
    if digest is not None and record_digest(out) != digest:
        # Whatever else it says is then worth nothing.
        return [Checked(Status.CHANGED, f"record {RECORD}: it is not the one with that digest")]
    record = read_record(out)
    found = list(_Verifier(out, record).check())
    for folder, own_digest in record.parts.items():
        try:
            found += [
                replace(one, what=f"in {folder}: {one.what}") for one in verify(out / folder, own_digest)
            ]
        except InputError:
            found.append(Checked(Status.MISSING, f"record {folder}/{RECORD}"))
    return found


@dataclass
class _Verifier:
    out: Place
    record: Record
    _hashes: dict[Place, str] = field(default_factory=dict)

    def check(self) -> Iterator[Checked]:
        for name, sha256 in self.record.outputs.items():
            yield self._file(self.out / name, sha256, f"output {name}")
        for name in other_entries(self.out, self.record.outputs):
            if value_hash(name) not in self.record.beside:
                yield Checked(Status.ADDED, f"output {name}")
        yield from self._settings()
        for number, entry in enumerate(self.record.inputs, 1):
            label = {LOG: "log", SHIPPED_NOTEBOOK: "notebook"}.get(
                entry.role, entry.role.removesuffix("_path")
            )
            try:
                yield from self._input(entry, label, number)
            except InputError as error:
                yield Checked(Status.UNCHECKED, f"{label} {error}")

    def _settings(self) -> Iterator[Checked]:
        """A run whose results state no settings has them in its executed notebooks, which are outputs."""
        try:
            settings = json.loads((self.out / RESULTS).read_bytes())["settings"]
        except (OSError, ValueError, LookupError, TypeError):
            return
        same = value_hash(settings) == self.record.settings
        yield Checked(Status.SAME if same else Status.CHANGED, f"settings in {RESULTS}")

    def _input(self, entry: Input, label: str, number: int) -> list[Checked]:
        if shipped := _shipped(entry):
            # No tampering with the run can hide here: the notebooks that it executed are among its outputs.
            same = self._hash(shipped) == entry.files[0][1]
            return [Checked(Status.SAME if same else Status.REPLACED, f"{label} {entry.place}")]
        recorded = place(entry.place)
        nearby = None
        if entry.from_out and isinstance(self.out, Path):
            nearby = Path(os.path.normpath(self.out.resolve() / entry.from_out))
        for where in filter(None, (nearby, recorded)):
            what = f"{label} {where}"
            if WITHHELD in str(where):
                what += f" (input {number}; a rater's id is withheld)"
            tried = (self._compare(entry, found, what) for found in _matches(where, entry.is_folder))
            # Where a name is withheld, it is whichever fits best.
            if best := min(
                tried, key=lambda lines: sum(one.status is not Status.SAME for one in lines), default=[]
            ):
                return best
        if nearby == recorded:  # The output has not moved, so the input has.
            return [Checked(Status.MISSING, f"{label} {recorded}: moved or deleted, and so unchecked")]
        return [Checked(Status.UNCHECKED, f"{label} {recorded}: not there, or out of reach from here")]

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
            return found + [Checked(Status.ADDED, f"{what}: {name}") for name in present]

        # Files without a name are known by their content, and told by their number.
        unknown = []
        for name, file in present.items():
            numbered = f"{what}: file {numbers[name]} in name order"
            if (sha256 := self._hash(file)) in nameless:
                nameless.remove(sha256)
                found.append(Checked(Status.SAME, numbered))
            else:
                unknown.append(numbered)
        status = Status.CHANGED if nameless else Status.ADDED
        either = ", unless it is new" if nameless and len(unknown) != len(nameless) else ""
        found += [Checked(status, numbered + either) for numbered in unknown]
        lost = nameless[len(unknown) :]
        return found + [Checked(Status.MISSING, f"{what}: a file whose name is withheld") for _ in lost]

    def _file(self, file: Place, sha256: str, what: str) -> Checked:
        if not file.is_file():
            return Checked(Status.MISSING, what)
        if (now := self._hash(file)) == "":
            return Checked(Status.UNCHECKED, f"{what}: it cannot be read")
        return Checked(Status.SAME if now == sha256 else Status.CHANGED, what)

    def _hash(self, file: Place) -> str:
        if file not in self._hashes:
            try:
                self._hashes[file] = file_hash(file) if file.is_file() else ""
            except OSError:
                self._hashes[file] = ""
        return self._hashes[file]


def _shipped(entry: Input) -> Path | None:
    """The installed file, if the input is a notebook or a demo file that came with rater-audit."""
    if entry.role == SHIPPED_NOTEBOOK:
        return notebooks_folder() / entry.place
    path = Path(entry.place)
    return path if path.name in DEMO_FILES and path == data_file(path.name).resolve() else None


def _matches(where: Place, is_folder: bool) -> list[Place]:
    """What is there, with any name in place of a withheld one."""
    head, wildcard, rest = (str(where) if isinstance(where, Address) else where.as_posix()).partition(
        f"/{WITHHELD}"
    )
    if wildcard and rest[:1] in ("", "/"):
        parent = place(f"{head}/")
        return [
            found
            for name in names_in(parent)
            if name != WITHHELD
            for found in _matches(parent / f"{name}{rest}", is_folder)
        ]
    try:
        return [where] if (where.is_dir() if is_folder else where.is_file()) else []
    except OSError:
        return []
