"""Publish a run to an address, by the rules for a folder. A store cannot rename, so its files are copied."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from audit_helpers.errors import InputError
from audit_helpers.report.publishing import staged_names, stale_names
from audit_helpers.storage.addresses import Address, Place
from audit_helpers.storage.manifest import MANIFEST, RECORD, published_names, write_manifest
from audit_helpers.storage.whole_files import STAGING_PREFIX, temporary_folder


def require_writable(out: Address) -> None:
    """Call before any slow work."""
    if out.is_file():
        raise InputError(f"{out} is a file.", "Give --out a folder.", code="cannot_write")
    with temporary_folder() as folder, _remote_staging(out) as staging:
        (folder / "empty").touch()
        try:
            (staging / "empty").upload(folder / "empty")
        except InputError as error:
            raise error.at(str(out)) from None


def upload(folder: Path, out: Address, inputs: Sequence[Place]) -> None:
    """Send what is staged in `folder`. Nothing in `out` changes until all of it is in the store."""
    names = sorted(staged_names(folder), key=lambda name: name == RECORD)
    stale = stale_names(out, names, inputs)
    with _remote_staging(out) as staging:
        for name in names:
            (staging / name).upload(folder / name)
        # Should the copying be cut short, this tells the next run that the files are its own to replace.
        write_manifest(folder / MANIFEST, {*published_names(out), *names})
        (out / MANIFEST).upload(folder / MANIFEST)
        for name in names:
            (staging / name).copy_to(out / name)
        for name in stale:
            (out / name).unlink()
        write_manifest(folder / MANIFEST, names)
        (out / MANIFEST).upload(folder / MANIFEST)
    for abandoned in out.iterdir():  # by a run that was killed
        if abandoned.name.startswith(STAGING_PREFIX):
            _remove_folder(abandoned)


@contextmanager
def _remote_staging(out: Address) -> Iterator[Address]:
    staging = out / f"{STAGING_PREFIX}{secrets.token_hex(8)}"
    try:
        yield staging
    finally:
        _remove_folder(staging)


def _remove_folder(folder: Address) -> None:
    with suppress(InputError):
        for name in folder.files():
            (folder / name).unlink()
