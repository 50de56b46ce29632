"""Read a large file of flat JSON Lines with Arrow, for as long as that gives what the general reader would."""

import json
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from audit_helpers.reading import limits

CHUNK_BYTES = 32 * limits.MB
LINES_FOR_TYPES = 1_000
MOST_KEYS = 200
_TYPES = {
    frozenset(): pa.large_string(),
    frozenset({str}): pa.large_string(),
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
}


def tables(file: IO[bytes]) -> Iterator[pa.Table]:
    """Leaves `file` at the first line that it did not read."""
    schema = None
    while chunk := file.read(CHUNK_BYTES) + file.readline(limits.RECORD_CHARACTERS):
        schema = schema or _schema(chunk[: 2 * limits.MB].split(b"\n")[:-1][:LINES_FOR_TYPES])
        table = _parse(chunk, schema)
        if table is None and schema:  # a new key, perhaps, or the first fraction in a column
            table = _parse(chunk, schema := _schema(chunk.splitlines()))
        if table is None:
            file.seek(file.tell() - len(chunk))
            return
        yield table


def _schema(lines: list[bytes]) -> pa.Schema | None:
    """Declared, since Arrow would take some texts for times. None unless each key has one simple type."""
    kinds: dict[str, set[type]] = {}
    try:
        for line in lines:
            record: Any = json.loads(line)
            for key, value in record.items():
                kinds.setdefault(key, set()).add(type(value))
            if len(kinds) > MOST_KEYS:
                return None
        return pa.schema({key: _TYPES[frozenset(found - {type(None)})] for key, found in kinds.items()})
    except (ValueError, AttributeError, KeyError, RecursionError):
        return None


def _parse(chunk: bytes, schema: pa.Schema | None) -> pa.Table | None:
    data = np.frombuffer(chunk, np.uint8)
    starts = np.append(0, np.flatnonzero(data[:-1] == ord("\n")) + 1)
    if not schema or (data[starts] != ord("{")).any() or len(starts) * len(schema) > 10 * limits.BATCH_CELLS:
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(chunk),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(chunk) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    # Among fractions, a long id would lose digits.
    fractions = [column for column in table.columns if column.type == pa.float64()]
    exact = not any(pc.any(pc.greater_equal(pc.abs(column), 2.0**53)).as_py() for column in fractions)
    return table if exact and len(table) == len(starts) else None
