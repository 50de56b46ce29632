"""A file's bytes as text, unpacked if it is gzip."""

import codecs
import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from audit_helpers.errors import InputError
from audit_helpers.reading import limits

_GZIP = b"\x1f\x8b"
_PACKED = (_GZIP, *b"PAR1 PK\x03\x04 BZh9 \xfd7zXZ \x28\xb5\x2f\xfd 7z\xbc\xaf Rar!".split())
_BYTES_TO_GUESS_FROM = 8 * limits.MB


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    declared: bool
    """The user vouches for the encoding, so bytes that do not fit it are damage, and are replaced."""
    start: str

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        errors = "replace" if self.declared else "strict"
        try:
            with io.TextIOWrapper(_open_bytes(self.path), self.encoding, errors, newline="") as file:
                yield file
        except UnicodeDecodeError as error:
            raise InputError(
                f"it begins as {self.encoding}, but some later bytes are not.",
                "If it was cut short, export it again. Otherwise name its encoding with --encoding.",
                code="bad_encoding",
                readings=[{"encoding": name} for name in (_guess(error.object), self.encoding)],
            ) from None

    def guesses(self) -> tuple[str, ...]:
        if self.declared or self.encoding.startswith("utf"):
            return ()
        return (
            f"{self.path.name} is not UTF-8 and was read as {self.encoding}. If that is wrong, add --encoding.",
        )


def text_file(path: Path, declared: str | None = None) -> TextFile:
    """`declared` is the encoding of those of a log's files that are not plainly Unicode."""
    limit = limits.unpacked_bytes(path.stat().st_size)
    with _open_bytes(path) as file:
        sample = file.read(_BYTES_TO_GUESS_FROM)
        if sample.startswith(_PACKED):
            raise InputError("packed in a way that cannot be read.", "Unpack it first.", code="packed_file")
        file.seek(limit)
        if file.read(1):
            raise InputError(
                f"it expands to over {limit // limits.MB:,} MB, the limit for a gzip file of its size.",
                "If it is a real log, unpack it first.",
                code="over_limit",
            )
    encoding = _guess(sample)
    if not encoding.startswith("utf"):
        encoding = declared or encoding.replace("ascii", "utf-8")
    start = sample[:200_000].decode(encoding, "replace").lstrip("\ufeff")
    return TextFile(path, encoding, bool(declared), start)


def read_text(path: Path) -> str:
    with text_file(path).open() as file:
        return file.read().removeprefix("\ufeff")


def _guess(sample: bytes) -> str:
    import chardet

    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(sample) + 1)
    return codecs.lookup(found["encoding"] or "utf-8").name


def _open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        gzipped = file.read(2) == _GZIP
    return gzip.open(path) if gzipped else path.open("rb")  # type: ignore[return-value]
