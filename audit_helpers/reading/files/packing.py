"""A file's bytes, unpacked if it is gzip."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from audit_helpers.errors import InputError
from audit_helpers.reading import limits

_BLOCK = 128_000
_PACKED = (
    b"PAR1",
    b"PK\x03\x04",
    b"\x1f\x8b",
    b"BZh9",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"7z\xbc\xaf",
    b"Rar!",
)


def open_bytes(path: Path) -> BinaryIO:
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return cast("BinaryIO", gzip.open(path)) if gzipped else path.open("rb")


def blocks(path: Path) -> Iterator[bytes]:
    """Blocks that end with a line, where they can. Refuses other packings, and a file that expands too far."""
    limit = limits.unpacked_bytes(path.stat().st_size)
    with open_bytes(path) as file:
        if file.read(8).startswith(_PACKED):
            raise InputError("packed in a way that cannot be read.", "Unpack it first.", code="packed_file")
        file.seek(0)
        while block := file.read(_BLOCK) + file.readline(_BLOCK):
            if file.tell() > limit:
                raise InputError(
                    f"it expands to over {limit // limits.MB:,} MB, the limit for a gzip file of its size.",
                    "If it is a real log, unpack it first.",
                    code="over_limit",
                )
            # In UTF-16 and UTF-32, a line's end is one byte of a longer character.
            yield block + file.read(-len(block) % 4) if b"\0" in block else block
