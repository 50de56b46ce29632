"""Open a text file, gzipped or not, in the encoding that it was saved in."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from audit_helpers.errors import InputError
from audit_helpers.reading import limits

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_ALPHABETS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "big5"]


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(_open_bytes(path), encoding=encoding, errors="replace", newline="")


def find_encoding(path: Path, declared: str | None) -> tuple[str, tuple[str, ...]]:
    """The file's encoding, and a sentence if it is a guess. Refuses a gzip file that expands too far."""
    with _open_bytes(path) as file:
        start = file.read(4096)
    wide = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
    if wide is None and start.count(0) > len(start) / 4:
        wide = "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    if start.startswith((b"PAR1", b"PK\x03\x04", b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
        raise InputError("packed in a way that cannot be read. Unpack it first.")
    broken = _first_broken(path, wide or "utf-8")
    if broken is None:
        return wide or "utf-8", ()
    if wide is None and declared:
        if _first_broken(path, declared) is not None:
            raise InputError(f"not text in the encoding {declared}. Correct --encoding.")
        return declared, ()
    if wide or _mostly_utf8(broken):
        return wide or "utf-8", (f"{path.name} holds damaged characters, which were read as \ufffd.",)
    guess = _legacy_encoding(broken)
    return guess, (f"{path.name} is not UTF-8 and was read as {guess}. If that is wrong, add --encoding.",)


def _open_bytes(path: Path) -> Any:
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if gzipped else path.open("rb")


def _chunks(path: Path) -> Iterator[bytes]:
    room = limit = limits.unpacked_bytes(path.stat().st_size)
    with _open_bytes(path) as file:
        while chunk := file.read(limits.MB):
            room -= len(chunk)
            if room < 0:
                raise InputError(
                    f"it expands to over {limit // limits.MB:,} MB, the limit for a gzip file of its size. "
                    "If it is a real log, unpack it first."
                )
            yield chunk


def _first_broken(path: Path, encoding: str) -> bytes | None:
    """The first chunk that does not decode. Reads to the end, so that the size limit always applies."""
    decoder = codecs.getincrementaldecoder(encoding)()
    broken = None
    for chunk in _chunks(path):
        try:
            if broken is None:
                decoder.decode(chunk)
        except UnicodeError:
            broken = chunk
    return broken


def _mostly_utf8(sample: bytes) -> bool:
    decoded = sample.decode("utf-8", "replace")
    damaged = decoded.count("\ufffd")
    return len(decoded) - len(decoded.encode("ascii", "ignore")) - damaged > 2 * damaged


def _legacy_encoding(sample: bytes) -> str:
    # Accented letters stand alone among ASCII ones; other alphabets come in runs.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(map(len, runs)) < 2 * len(runs):
        return "cp1252"
    best = from_bytes(sample, cp_isolation=_OTHER_ALPHABETS).best()
    return best.encoding if best else "cp1252"
