"""JSON Lines and JSON arrays.

The json module reads them. Arrow, DuckDB, orjson and msgspec are quicker, but each refuses something that real
logs hold: NaN, half an emoji, a raw tab in a text, or a key whose type changes.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import pandas as pd

from audit_helpers.reading import limits
from audit_helpers.reading.cells import BadCell
from audit_helpers.reading.files.header import unique_names
from audit_helpers.reading.files.pages import Page, unwrap
from audit_helpers.reading.files.text import TextFile

_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff\x1a\x1e]+|(?://|#|```)[^\n]{0,200}\n|```\Z)*+")
_TOO_DEEP = f"it is nested over {limits.NESTING} levels deep, which is the limit."
_NESTED = frozenset((dict, list))
_BLOCK = 250_000
_MONGO_TYPES = ("$date", "$oid", "$uuid", "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal")


def container(start: str) -> str | None:
    """JSON or JSON Lines, if a file that starts so is either."""
    start = _BETWEEN_RECORDS.sub("", start, count=1)
    if not re.match(r'\{\s*+("|\}|$)|\[\s*+([\[\]{"]|$)', start):
        return None
    return "JSON Lines" if re.match(r"\{.{2000}|\{.*\}\s*$", start, re.MULTILINE) else "JSON"


def batches(text: TextFile, pages: list[Page]) -> Iterator[pd.DataFrame]:
    from_mongo = any(f'"{name}"' in text.start for name in _MONGO_TYPES)
    decoder = json.JSONDecoder(strict=False, object_hook=_without_mongo_type if from_mongo else None)
    first, keys = 1, set[str]()
    with text.open() as file:
        for records in _records(file, decoder, pages):
            keys.update(*records)
            limits.check_keys(keys, records)
            step = min(limits.BATCH_ROWS, limits.BATCH_CELLS // max(1, len(keys)))
            while records:
                frame = _frame(records[:step], first)
                del records[:step]  # so that the texts are not in memory twice
                first += len(frame)
                yield frame


def _without_mongo_type(value: dict[str, Any]) -> Any:
    """MongoDB's extended JSON writes a time as {"$date": ...}, and likewise ids and numbers."""
    return next(iter(value.values())) if len(value) == 1 and next(iter(value)) in _MONGO_TYPES else value


def _frame(records: list[dict[str, Any]], first: int) -> pd.DataFrame:
    """A column gets a type only if all its cells have it: among fractions, a long id would lose digits."""
    frame = pd.DataFrame(records, index=pd.RangeIndex(first, first + len(records)), dtype=object)
    for name, cells in frame.items():
        kind = pd.api.types.infer_dtype(cells)
        if kind in ("string", "floating") or (kind == "integer" and not cells.hasnans):
            with suppress(UnicodeEncodeError):  # half an emoji
                frame[name] = cells.infer_objects()
    return frame.set_axis(unique_names(list(frame.columns)), axis=1)


def _records(file: IO[str], decoder: json.JSONDecoder, pages: list[Page]) -> Iterator[list[dict[str, Any]]]:
    """Batches of the records of an array, or of a run of objects."""
    buffer, at, in_array, ended = "", 0, False, False
    batch: list[dict[str, Any]] = []
    number, characters = 1, 0
    while True:
        at = _BETWEEN_RECORDS.match(buffer, at).end()  # type: ignore[union-attr]
        if buffer.startswith("]" if in_array else "[", at):
            in_array, at = not in_array, at + 1
            continue
        try:
            record, end = decoder.raw_decode(buffer, at)
        except RecursionError:
            raise BadCell(number, _TOO_DEEP, code="over_limit") from None
        except ValueError as error:
            if ended and at == len(buffer) and not in_array:
                break
            if ended or len(buffer) - at > limits.RECORD_CHARACTERS:
                raise _not_json(number, error, ended) from None
            more = file.read(min(max(_BLOCK, len(buffer) - at), 16 * limits.MB))
            buffer, at, ended = buffer[at:] + more, 0, not more
            continue
        if not isinstance(record, dict):
            raise BadCell(number, "it is not an object.", "Each record needs named fields.", code="bad_json")
        inner = [record]
        if not _NESTED.isdisjoint(map(type, record.values())):
            brackets = buffer.count("{", at, end) + buffer.count("[", at, end)
            if brackets > limits.NESTING and _is_too_deep(record):
                raise BadCell(number, _TOO_DEEP, code="over_limit")
            inner = unwrap(record, pages, in_array)
        batch += inner
        number, characters, at = number + len(inner), characters + end - at, end
        if len(batch) >= limits.BATCH_ROWS or characters > limits.BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    yield batch


def _is_too_deep(record: dict[str, Any]) -> bool:
    level: list[Any] = [record]
    for _ in range(limits.NESTING):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)


def _not_json(number: int, error: ValueError, ended: bool) -> BadCell:
    too_long = (
        "" if ended else f", or is over the limit of {limits.RECORD_CHARACTERS // limits.MB} MB a record"
    )
    cause = getattr(error, "msg", "a number is too long")
    remedy = "The file may be cut short or edited: export it again."
    return BadCell(number, f"it is not valid JSON ({cause}){too_long}.", remedy, code="bad_json")
