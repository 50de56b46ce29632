"""Follow a run's inputs from before its first cell until it is published, and write its record.

The reader hashes a log as it reads it. It passes those hashes from the kernel in a journal, with the names in
the log's paths that hold a rater's id.
"""

import json
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from audit_helpers.bundled import notebooks_folder
from audit_helpers.errors import InputError
from audit_helpers.report.integrity.record import (
    LOG,
    NOTEBOOK,
    SHIPPED_NOTEBOOK,
    Input,
    Record,
    file_hash,
    members,
    other_entries,
    value_hash,
    withhold,
)
from audit_helpers.report.publishing import read_results, staged_names
from audit_helpers.settings import FILE_SETTINGS
from audit_helpers.storage.addresses import Address, Place, place
from audit_helpers.storage.copies import Copies
from audit_helpers.storage.manifest import published_names
from audit_helpers.storage.results import WORKING_FOLDER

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
