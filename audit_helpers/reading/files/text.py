"""Bytes as text."""

import codecs
import io
from pathlib import Path

from charset_normalizer import from_bytes

from audit_helpers.reading.files.packing import blocks, open_bytes

# What Windows and spreadsheets save. Offered every code page, the library mistakes French for Baltic.
_ENCODINGS = (
    "utf_16 utf_16_le utf_16_be utf_32 cp1252 cp1251 cp1253 cp1255 cp1256 cp874 cp932 gb18030 cp949 big5"
)


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(open_bytes(path), encoding=encoding, errors="replace", newline="")


def find_encoding(path: Path, declared: str | None) -> tuple[str, tuple[str, ...]]:
    """The file's encoding, and a sentence if it is a guess. `declared` is for the files that are not Unicode."""
    sample = _first_block_not_utf8(path)
    if not sample:
        return "utf-8", ()
    best = from_bytes(
        sample, steps=1, chunk_size=len(sample), cp_isolation=_ENCODINGS.split(), preemptive_behaviour=False
    ).best()
    guess = best.encoding if best else "cp1252"
    if guess.startswith("utf"):
        return guess, ()
    if declared:
        return declared, ()
    return guess, (f"{path.name} is not UTF-8 and was read as {guess}. If that is wrong, add --encoding.",)


def _first_block_not_utf8(path: Path) -> bytes:
    """Reads to the end, so that the size limit always applies."""
    decoder, found = codecs.getincrementaldecoder("utf-8")(), b""
    for block in blocks(path):
        try:
            decoder.decode(block)
        except UnicodeDecodeError:
            found = found or block
        if block[:8].count(0) > 2:  # English in UTF-16 is valid UTF-8 too, with every other byte zero
            found = found or block
    return found
