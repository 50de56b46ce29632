"""Write a run into a staging folder, and move it into the output folder whole or not at all.

A staging folder holds `new/`, where the run is written, and `earlier/`, for the files that it replaces. The
manifest is the last to leave `new/`. So while it is there the move is unfinished, and can be undone from what
is on the disk: at once after a failure, or by the next run after a kill. A store cannot rename, so a run
to an address is uploaded whole, and then copied into place.
"""

import json
import os
import re
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from audit_helpers.errors import InputError
from audit_helpers.storage.addresses import Address, Place, is_among
from audit_helpers.storage.log_folders import (
    MANIFEST,
    RECORD,
    REPORT,
    files_of,
    published_names,
    write_manifest,
)
from audit_helpers.storage.results import RESULTS, TABLES, WORKING_FOLDER
from audit_helpers.storage.whole_files import (
    NO_ROOM,
    STAGING_PREFIX,
    cannot_write,
    held_folder,
    remove_abandoned,
    temporary_folder,
)

OWN_FOLDERS = (TABLES, "notebooks")
# A store has no locks, so only its age tells the staging folder of a killed run from that of a running one.
_SECONDS_TO_ABANDONED = 24 * 3600


@contextmanager
def staging_folder(out: Place) -> Iterator[Path]:
    """An empty local folder, of which nothing is left afterwards. Raises at once if `out` cannot be written.

    It is inside a local `out`, so that files move by renaming.
    """
    with ExitStack() as cleanup:
        try:
            if isinstance(out, Address):
                _require_writable(out)
                held = cleanup.enter_context(temporary_folder())
            else:
                for folder in reversed([out, *out.parents]):
                    if not folder.exists():
                        folder.mkdir(exist_ok=True)
                        cleanup.callback(remove_if_empty, folder)
                held = cleanup.enter_context(held_folder(out, STAGING_PREFIX, _undo_unfinished_move))
            (staging := held / "new").mkdir()
        except OSError as error:
            cause = f"Cannot write in {out}: {error.strerror}."
            raise InputError(cause, "Give --out another folder.", code="cannot_write") from error
        try:
            yield staging
        except OSError as error:
            if error.errno in NO_ROOM:
                raise cannot_write(out, error) from error
            raise


def recover(out: Path) -> None:
    """Put `out` back as it was before any run that was killed. `staging_folder` does so too."""
    remove_abandoned(out, STAGING_PREFIX, _undo_unfinished_move)


def refuse_to_overwrite(out: Place, names: Iterable[str], inputs: Sequence[Place]) -> None:
    """Raise if writing `names` under `out` would replace an input, or a file that no run wrote."""
    replaceable, input_files = {MANIFEST, *published_names(out)}, files_of(inputs)
    for name in names:
        target = out / name
        if is_among(target, input_files):
            cause = "is an input of this run"
        elif target.exists() and (name not in replaceable or target.is_dir()):
            cause = "is not from an earlier run"
        else:
            continue
        remedy = "Give another --out."
        raise InputError(f"{target} {cause} and would be overwritten.", remedy, code="would_overwrite")


def publish(staging: Path, out: Place, inputs: Sequence[Place]) -> None:
    """Put the staged files into `out`, and take away what only the earlier run wrote."""
    names = staged_names(staging)
    refuse_to_overwrite(out, names, inputs)
    earlier = [name for name in published_names(out) if (out / name).is_file()]
    handed_out = [name for name in earlier if _is_handed_out(name)]
    if handed_out and not any(map(_is_handed_out, names)):
        cause = f"{out} holds another command's output, such as {handed_out[0]}."
        raise InputError(cause, "Give another --out.", code="would_overwrite")
    input_files = files_of(inputs)
    stale = [name for name in earlier if name not in names and not is_among(out / name, input_files)]
    if isinstance(out, Address):
        return _upload(staging, out, names, stale)
    write_manifest(staging / MANIFEST, names)
    try:
        for name in [*stale, *names, MANIFEST]:
            if (out / name).is_file():
                _move(out / name, staging.with_name("earlier") / name)
        for name in [*names, MANIFEST]:
            _move(staging / name, out / name)
    except OSError as error:
        cause = f"Cannot replace the files in {out} ({error})."
        remedy = "Close any that are open, or give another --out."
        raise InputError(cause, remedy, code="cannot_write") from error


def staged_names(staging: Path) -> list[str]:
    return [name for name in _files_below(staging) if name.partition("/")[0] != WORKING_FOLDER]


def read_results(folder: Place) -> dict[str, Any]:
    """The folder's results.json. A series of the user's own notebooks need not write one."""
    path = folder / RESULTS
    return json.loads(path.read_bytes()) if path.is_file() else {}


def published_results(out: Place) -> dict[str, Any]:
    """The results of the last run into `out`, and never a file that was merely lying there."""
    return read_results(out) if RESULTS in published_names(out) else {}


def _undo_unfinished_move(held: Path) -> None:
    out, new, earlier = held.parent, held / "new", held / "earlier"
    if not (new / MANIFEST).is_file():
        return
    for name in published_names(new):
        if not (new / name).exists() and (out / name).is_file():
            _move(out / name, new / name)
    for name in _files_below(earlier):
        if not (out / name).exists():
            _move(earlier / name, out / name)
    (new / MANIFEST).unlink()


def _is_handed_out(name: str) -> bool:
    """Whether it is more than a report and its workings: a plan's schedule, say."""
    return name not in (REPORT, RESULTS, RECORD) and name.partition("/")[0] not in OWN_FOLDERS


def _files_below(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    os.replace(source, target)


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _require_writable(out: Address) -> None:
    """Call before any slow work."""
    if out.is_file():
        raise InputError(f"{out} is a file.", "Give --out a folder.", code="cannot_write")
    with temporary_folder() as folder, _remote_staging(out) as staging:
        (folder / "empty").touch()
        try:
            (staging / "empty").upload(folder / "empty")
        except InputError as error:
            raise error.at(str(out)) from None


def _upload(folder: Path, out: Address, names: list[str], stale: list[str]) -> None:
    """Nothing in `out` changes until all that is staged in `folder` is in the store."""
    names = sorted(names, key=lambda name: name == RECORD)
    with _remote_staging(out) as staging:
        for name in names:
            (staging / name).upload(folder / name)
        # Should the copying be cut short, this tells the next run that the files are its own to replace.
        write_manifest(folder / MANIFEST, {*published_names(out), *names})
        (out / MANIFEST).upload(folder / MANIFEST)
        for name in names:
            (staging / name).copy_to(out / name)
        for name in stale:
            if (out / name).exists():  # Another run may have removed it.
                (out / name).unlink()
        write_manifest(folder / MANIFEST, names)
        (out / MANIFEST).upload(folder / MANIFEST)
    for staging in out.iterdir():
        began = re.fullmatch(rf"{re.escape(STAGING_PREFIX)}(\d+)-\w+", staging.name)
        if began and time.time() - int(began[1]) > _SECONDS_TO_ABANDONED:
            staging.remove_folder()


@contextmanager
def _remote_staging(out: Address) -> Iterator[Address]:
    staging = out / f"{STAGING_PREFIX}{time.time():.0f}-{secrets.token_hex(8)}"
    try:
        yield staging
    finally:
        staging.remove_folder()
