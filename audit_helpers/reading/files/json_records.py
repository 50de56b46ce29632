"""JSON Lines and JSON arrays, one record at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import pandas as pd

from audit_helpers.reading import limits
from audit_helpers.reading.cells import BadCell
from audit_helpers.reading.files import flat_json
from audit_helpers.reading.files.delimited import unique_names
from audit_helpers.reading.files.pages import Page, unwrap
from audit_helpers.reading.files.parquet import as_frame
from audit_helpers.reading.files.text import open_text

WORTH_ARROW = 4 * limits.MB
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff\x1a\x1e]+|(?://|#|```)[^\n]{0,200}\n|```\Z)*+")
_TOO_DEEP = f"it is nested over {limits.NESTING} levels deep, which is the limit."


def container(start: str) -> str | None:
    """JSON or JSON Lines, if a file that starts so is either."""
    start = _BETWEEN_RECORDS.sub("", start, count=1)
    if not re.match(r'\{\s*("|\}|$)|\[\s*([\[\]{"]|$)', start):
        return None
    return "JSON Lines" if re.match(r"\{.*\}\s*$|\{.{2000}", start, re.MULTILINE) else "JSON"


def batches(path: Path, encoding: str, pages: list[Page]) -> Iterator[pd.DataFrame]:
    first = 1
    with open_text(path, encoding) as file:
        if encoding == "utf-8" and path.stat().st_size > WORTH_ARROW:
            for table in flat_json.tables(cast("IO[bytes]", file.buffer)):
                names = unique_names(table.column_names)
                for batch in table.to_batches(limits.BATCH_ROWS):
                    yield as_frame(batch, names, first)
                    first += len(batch)
        yield from _any_batches(file, first, pages)


def _any_batches(file: IO[str], first: int, pages: list[Page]) -> Iterator[pd.DataFrame]:
    records: list[dict[str, Any]] = []
    keys: set[str] = set()
    size = 0
    for record, length in _records(file, first - 1, pages):
        if not isinstance(record, dict):
            raise BadCell(first + len(records), "it is not an object. Each record needs named fields.")
        records.append(record)
        keys.update(record)
        size += length
        full = size > limits.BATCH_CHARACTERS or len(records) * len(keys) > limits.BATCH_CELLS
        if full or len(records) == limits.BATCH_ROWS:
            yield _frame(records, keys, first)
            records, first, size = [], first + len(records), 0
    if records:
        yield _frame(records, keys, first)


def _frame(records: list[dict[str, Any]], keys: set[str], first: int) -> pd.DataFrame:
    unique_names(list(keys))  # refuses too many before any table is built
    frame = pd.DataFrame(records, index=pd.RangeIndex(first, first + len(records)), dtype=object)
    return frame.set_axis(unique_names(list(frame.columns)), axis=1)


def _records(file: IO[str], count: int, pages: list[Page]) -> Iterator[tuple[Any, int]]:
    """Each record of an array, or of a run of objects, with its length in characters. `count` came before."""
    decode = json.JSONDecoder(strict=False).raw_decode
    buffer, at, in_array, ended = "", 0, False, False
    while True:
        at = _BETWEEN_RECORDS.match(buffer, at).end()  # type: ignore[union-attr]
        if buffer[at : at + 1] == ("]" if in_array else "["):
            in_array, at = not in_array, at + 1
            continue
        try:
            record, end = decode(buffer, at)
        except RecursionError:
            raise BadCell(count + 1, _TOO_DEEP) from None
        except ValueError as error:
            if ended:
                if at == len(buffer) and not in_array:
                    return
                raise BadCell(count + 1, _not_json(error)) from None
            if len(buffer) - at > limits.RECORD_CHARACTERS:
                raise BadCell(count + 1, _not_json(error, len(buffer))) from None
            more = file.read(min(max(4 * limits.MB, len(buffer) - at), 16 * limits.MB))
            buffer, at, ended = buffer[at:] + more, 0, not more
            continue
        if buffer.count("{", at, end) + buffer.count("[", at, end) > limits.NESTING and _too_deep(record):
            raise BadCell(count + 1, _TOO_DEEP)
        inner = [record] if in_array else unwrap(record, pages)
        for each in inner:
            yield each, (end - at) // len(inner)
        count, at = count + len(inner), end


def _not_json(error: ValueError, cut_at: int | None = None) -> str:
    message = getattr(error, "msg", "a number is too long")
    if cut_at and (message.startswith("Unterminated") or getattr(error, "pos", 0) > cut_at - 20):
        return f"it is over the limit of {limits.RECORD_CHARACTERS // limits.MB} MB a record."
    return f"it is not valid JSON ({message}). The file may be cut short or edited: export it again."


def _too_deep(record: Any) -> bool:
    level = [record]
    for _ in range(limits.NESTING):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
