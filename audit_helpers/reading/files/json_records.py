"""JSON Lines and JSON arrays. Arrow reads what is large and flat, and the json module all the rest."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from audit_helpers.reading import limits
from audit_helpers.reading.cells import BadCell
from audit_helpers.reading.files.header import unique_names
from audit_helpers.reading.files.pages import Page, unwrap
from audit_helpers.reading.files.parquet import as_frame
from audit_helpers.reading.files.text import open_text

WORTH_ARROW = 4 * limits.MB
CHUNK_BYTES = 32 * limits.MB
_MOST_FLAT_KEYS = 200
_BETWEEN_RECORDS = re.compile(r"(?:[\s,\ufeff\x1a\x1e]+|(?://|#|```)[^\n]{0,200}\n|```\Z)*+")
_TOO_DEEP = f"it is nested over {limits.NESTING} levels deep, which is the limit."


def container(start: str) -> str | None:
    """JSON or JSON Lines, if a file that starts so is either."""
    start = _BETWEEN_RECORDS.sub("", start, count=1)
    if not re.match(r'\{\s*+("|\}|$)|\[\s*+([\[\]{"]|$)', start):
        return None
    return "JSON Lines" if re.match(r"\{.{2000}|\{.*\}\s*$", start, re.MULTILINE) else "JSON"


def batches(path: Path, encoding: str, pages: list[Page]) -> Iterator[pd.DataFrame]:
    first = 1
    with open_text(path, encoding) as file:
        if encoding == "utf-8" and path.stat().st_size > WORTH_ARROW:
            for table in flat_tables(file.buffer):
                for part in table.to_batches(limits.BATCH_ROWS):
                    yield as_frame(part, unique_names(table.column_names), first)
                    first += len(part)
        keys: set[str] = set()
        for batch in limits.batched(_records(file, first, pages), lambda sized: sized[1], limits.BATCH_ROWS):
            records = [record for record, _ in batch]
            batch.clear()
            keys.update(*records)
            limits.check_keys(keys, records)
            step = limits.BATCH_CELLS // max(1, len(keys))
            for some in (records[at : at + step] for at in range(0, len(records), step)):
                frame = pd.DataFrame(some, index=pd.RangeIndex(first, first + len(some)), dtype=object)
                yield frame.set_axis(unique_names(list(frame.columns)), axis=1)
                first += len(some)
            del records, some, frame  # so that the next batch is read without this one in memory


def flat_tables(file: Any) -> Iterator[pa.Table]:
    """Leaves the binary `file` at the first chunk that Arrow would not read as the json module does."""
    while chunk := file.read(CHUNK_BYTES) + file.readline(limits.RECORD_CHARACTERS):
        lines = io.BytesIO(chunk).readlines()
        # The second try is for a new key, or the first fraction in a column.
        table = _flat_table(chunk, lines, lines[:200]) or _flat_table(chunk, lines, lines)
        if table is None:
            file.seek(file.tell() - len(chunk))
            return
        yield table


def _flat_table(chunk: bytes, lines: list[bytes], typical: list[bytes]) -> pa.Table | None:
    """The types are declared, from the `typical` lines, since Arrow would take some texts for times."""
    try:
        if not all(line.startswith(b"{") for line in lines) or _is_nested(json.loads(lines[0])):
            return None
        records = list(map(json.loads, typical))
        keys = len(set().union(*records))
        if (
            keys > _MOST_FLAT_KEYS
            or keys * len(lines) > 10 * limits.BATCH_CELLS
            or any(map(_is_nested, records))
        ):
            return None
        declared = pyarrow.json.ParseOptions(
            pa.schema(pa.infer_type(records)), unexpected_field_behavior="error"
        )
        whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(chunk) + 1)
        table = pyarrow.json.read_json(pa.BufferReader(chunk), whole, declared)
        table.validate(full=True)
    except (pa.ArrowException, ValueError, OverflowError, RecursionError):
        return None
    # Among fractions, a long id would lose digits.
    fractions = [column for column in table.columns if column.type == pa.float64()]
    exact = not any(pc.any(pc.greater_equal(pc.abs(column), 2.0**53)).as_py() for column in fractions)
    return table if exact and len(table) == len(lines) else None


def _is_nested(record: dict[str, Any]) -> bool:
    return not {dict, list}.isdisjoint(map(type, record.values()))


def _is_too_deep(record: dict[str, Any]) -> bool:
    level: list[Any] = [record]
    for _ in range(limits.NESTING):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)


def _records(file: IO[str], number: int, pages: list[Page]) -> Iterator[tuple[dict[str, Any], int]]:
    """Each record of an array, or of a run of objects, with its length. The first has this `number`."""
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
            raise BadCell(number, _TOO_DEEP, code="over_limit") from None
        except ValueError as error:
            if ended and at == len(buffer) and not in_array:
                return
            if ended or len(buffer) - at > limits.RECORD_CHARACTERS:
                raise _not_json(number, error, ended) from None
            more = file.read(min(max(4 * limits.MB, len(buffer) - at), 16 * limits.MB))
            buffer, at, ended = buffer[at:] + more, 0, not more
            continue
        if not isinstance(record, dict):
            raise BadCell(number, "it is not an object.", "Each record needs named fields.", code="bad_json")
        inner = [record]
        if _is_nested(record):
            brackets = buffer.count("{", at, end) + buffer.count("[", at, end)
            if brackets > limits.NESTING and _is_too_deep(record):
                raise BadCell(number, _TOO_DEEP, code="over_limit")
            inner = unwrap(record, pages, in_array)
        for each in inner:
            yield each, (end - at) // len(inner)
        number, at = number + len(inner), end


def _not_json(number: int, error: ValueError, ended: bool) -> BadCell:
    too_long = (
        "" if ended else f", or is over the limit of {limits.RECORD_CHARACTERS // limits.MB} MB a record"
    )
    cause = getattr(error, "msg", "a number is too long")
    remedy = "The file may be cut short or edited: export it again."
    return BadCell(number, f"it is not valid JSON ({cause}){too_long}.", remedy, code="bad_json")
