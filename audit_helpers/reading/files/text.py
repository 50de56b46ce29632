"""Bytes as text."""

import codecs
import io
from pathlib import Path

import chardet

from audit_helpers.reading.files.packing import blocks, open_bytes


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(open_bytes(path), encoding=encoding, errors="replace", newline="")


def read_text(path: Path) -> str:
    with open_text(path, find_encoding(path, None)[0]) as file:
        return file.read().removeprefix("\ufeff")


def find_encoding(path: Path, declared: str | None) -> tuple[str, tuple[str, ...]]:
    """The file's encoding, and a sentence if it is a guess. `declared` is for the files that are not Unicode."""
    sample = _first_block_not_utf8(path)
    if not sample:
        return "utf-8", ()
    found = chardet.detect(
        sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(sample), prefer_superset=True
    )
    guess = codecs.lookup(found["encoding"] or "utf-8").name
    if guess.startswith(("utf-16", "utf-32")):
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
        if b"\0" in block[:8]:  # English in UTF-16 is valid UTF-8 too.
            found = found or block
    return found
