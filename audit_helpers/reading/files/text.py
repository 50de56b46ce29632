"""Bytes as text."""

import codecs
import io
import json
import math
from pathlib import Path

from charset_normalizer import from_bytes

from audit_helpers.reading.files.packing import blocks, open_bytes

# What Windows and spreadsheets save. Offered every code page, the library mistakes French for Baltic.
_CODE_PAGES = ["cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "big5"]
# Every separator and line end of these holds a zero byte.
_UTF_16 = ["utf_16_le", "utf_16_be"]


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(open_bytes(path), encoding=encoding, errors="replace", newline="")


def find_encoding(path: Path, declared: str | None) -> tuple[str, tuple[str, ...]]:
    """The file's encoding, and a sentence if it is a guess. `declared` is for the files that are not Unicode."""
    sample = _first_block_not_utf8(path)
    with open_bytes(path) as file:
        by_first_bytes = json.detect_encoding(file.read(4))
    if by_first_bytes.startswith(("utf-16", "utf-32")):
        return by_first_bytes, ()
    if not sample:
        return "utf-8", ()
    guess = _likeliest(sample)
    if guess in _UTF_16:
        return guess, ()
    if declared:
        return declared, ()
    return guess, (f"{path.name} is not UTF-8 and was read as {guess}. If that is wrong, add --encoding.",)


def _likeliest(sample: bytes) -> str:
    """English with a few curly quotes fits Korean or Cyrillic just as well, so a tie goes to cp1252."""
    matches = from_bytes(
        sample,
        steps=1,
        chunk_size=len(sample),
        threshold=math.inf,  # A log may hold anything, so no reading is too messy to be ranked.
        cp_isolation=_CODE_PAGES + _UTF_16 if b"\0" in sample else _CODE_PAGES,
        preemptive_behaviour=False,
    )
    best = min(matches, key=lambda match: (match.chaos, "cp1252" not in match.could_be_from_charset))
    return "cp1252" if "cp1252" in best.could_be_from_charset else best.encoding


def _first_block_not_utf8(path: Path) -> bytes:
    """Reads to the end, so that the size limit always applies."""
    decoder, found = codecs.getincrementaldecoder("utf-8")(), b""
    for block in blocks(path):
        try:
            decoder.decode(block)
        except UnicodeDecodeError:
            found = found or block
    return found
