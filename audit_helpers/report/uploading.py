"""Publish a run to an address: first into a local stand-in for the folder, by the usual rules, and then up."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from audit_helpers.errors import InputError
from audit_helpers.report.publishing import (
    MANIFEST,
    OWN_FOLDERS,
    RECORD,
    STAGING_PREFIX,
    published_names,
)
from audit_helpers.storage.addresses import Address
from audit_helpers.storage.manifest import write_manifest


def require_writable(out: Address) -> None:
    """Call before any slow work."""
    if out.is_file():
        raise InputError(f"{out} is a file. Give --out a folder.")
    with tempfile.TemporaryDirectory(prefix="rater-audit-") as folder, _remote_staging(out) as staging:
        empty = Path(folder, "empty")
        empty.touch()
        try:
            (staging / empty.name).upload(empty)
        except InputError as error:
            raise InputError(str(error).replace(str(staging / empty.name), str(out))) from None


def stand_in_for(out: Address, folder: Path) -> None:
    """Give `folder` the manifest of `out`, and an empty file for each that a run could clash with."""
    folder.mkdir(parents=True, exist_ok=True)
    if (out / MANIFEST).is_file():
        (out / MANIFEST).download(folder / MANIFEST)
    for parent in {".", *OWN_FOLDERS, *(str(PurePosixPath(name).parent) for name in published_names(folder))}:
        for name, is_folder in (out / parent).entries().items():
            path = folder / parent / name
            with suppress(OSError):  # A name that no file here can have is none that a run will write.
                (path if is_folder else path.parent).mkdir(parents=True, exist_ok=True)
                path.touch()


def upload(folder: Path, out: Address) -> None:
    """Send what was published in `folder`. Nothing in `out` changes until all of it is in the store."""
    names = sorted(published_names(folder), key=lambda name: name == RECORD)
    earlier = published_names(out)
    # Should the copying be cut short, this tells the next run that the files are its own to replace.
    interim = folder / f"{MANIFEST}.interim"
    write_manifest(interim, {*earlier, *names})
    with _remote_staging(out) as staging:
        for name in [*names, MANIFEST]:
            (staging / name).upload(folder / name)
        (out / MANIFEST).upload(interim)
        for name in names:
            (staging / name).copy_to(out / name)
        for name in earlier:
            if not (folder / name).exists() and (out / name).is_file():
                (out / name).remove()
        (staging / MANIFEST).copy_to(out / MANIFEST)


def remove_folder(folder: Address) -> None:
    with suppress(InputError):
        for name in folder.files():
            (folder / name).remove()


@contextmanager
def _remote_staging(out: Address) -> Iterator[Address]:
    staging = out / f"{STAGING_PREFIX}{secrets.token_hex(8)}"
    try:
        yield staging
    finally:
        remove_folder(staging)
