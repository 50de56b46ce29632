"""Write a file whole or not at all, by way of a staging folder that not even a kill leaves for good."""

import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from audit_helpers.errors import InputError

if TYPE_CHECKING:
    from filelock import BaseFileLock

STAGING_PREFIX = ".staging-"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LOCK = "lock"
_PARTIAL_PREFIX = ".rater-audit-partial-"
_TEMPORARY_PREFIX = "rater-audit.tmp-"


@contextmanager
def writing_whole(path: Path) -> Iterator[Path]:
    """A path to write to. Afterwards that file takes the place of `path`; after a failure `path` is as it was."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with held_folder(path.parent, _PARTIAL_PREFIX) as folder:
            partial = folder / f"partial{path.suffix}"
            yield partial
            os.replace(partial, path)
    except OSError as error:
        raise cannot_write(path, error) from error


def cannot_write(where: object, error: OSError) -> InputError:
    cause = f"{where} cannot be written ({os.strerror(error.errno) if error.errno else error})."
    if error.errno in NO_ROOM:
        return InputError(cause, "Free some space on the disk, or choose another place.", code="disk_full")
    return InputError(cause, "Choose another place.", code="cannot_write")


def newer_format(file: object, found: object, known: int) -> InputError:
    cause = f"its format is {found!r}, but this version reads up to {known}."
    return InputError(cause, "Upgrade rater-audit.", file=str(file))


def temporary_folder() -> AbstractContextManager[Path]:
    return held_folder(Path(tempfile.gettempdir()), _TEMPORARY_PREFIX)


@contextmanager
def held_folder(parent: Path, prefix: str, rescue: Callable[[Path], None] | None = None) -> Iterator[Path]:
    """A new folder in `parent`, removed at the end. If this process is killed, the next to come removes it.

    `rescue` is called on a folder before it is removed.
    """
    remove_abandoned(parent, prefix, rescue)
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()
    lock = _lock_of(folder)
    try:
        with suppress(OSError, NotImplementedError):  # Some network file systems have no locks.
            lock.acquire()
        (folder / "in-use").touch()
        yield folder
    finally:
        _remove(folder, lock, rescue)


def remove_abandoned(parent: Path, prefix: str, rescue: Callable[[Path], None] | None = None) -> None:
    """The system releases a lock when its process dies, so a folder whose lock is free is abandoned."""
    for folder in parent.glob(f"{prefix}*"):
        with suppress(OSError, NotImplementedError):  # A lock that is held raises TimeoutError.
            # One that holds no more than its lock has only just been made, and may not be locked yet.
            if folder.is_dir() and not folder.is_symlink() and set(os.listdir(folder)) - {_LOCK}:
                lock = _lock_of(folder)
                lock.acquire(blocking=False)
                _remove(folder, lock, rescue)


def _lock_of(folder: Path) -> "BaseFileLock":
    from filelock import FileLock  # It imports asyncio, which would slow --help.

    return FileLock(folder / _LOCK)


def _remove(folder: Path, lock: "BaseFileLock", rescue: Callable[[Path], None] | None) -> None:
    try:
        if rescue:
            rescue(folder)
    finally:
        lock.release()
    shutil.rmtree(folder, ignore_errors=True)
