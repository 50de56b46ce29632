"""How large an input may be. Each limit is far above real use, and past it the refusal is quick."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypeVar

from audit_helpers.errors import InputError

Row = TypeVar("Row")

MB = 1_000_000

FILE_BYTES = 20_000 * MB
FIELD_CHARACTERS = 10 * MB
RECORD_CHARACTERS = 50 * MB
NESTING = 100
COLUMNS = 5_000
SPARSE_KEYS = 500
JUDGMENTS = 20_000_000
RANKED_RESPONSES = 30
BATCH_ROWS = 20_000
BATCH_CHARACTERS = 64 * MB
BATCH_CELLS = 2_000_000


def batched(rows: Iterable[Row], characters: Callable[[Row], int], most: int) -> Iterator[list[Row]]:
    """Lists of `most` rows, or of fewer if they are long."""
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += characters(row)
        if len(batch) == most or size > BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def check_columns(count: int) -> None:
    if count > COLUMNS:
        raise InputError(
            f"it has over {COLUMNS:,} columns or different keys, which is the limit.",
            "Give each judgment a row, with the same names in every row.",
            code="over_limit",
        )


def check_keys(keys: Collection[str], records: Collection[Collection[str]]) -> None:
    """As a table, records that each have keys of their own would be nearly all empty cells."""
    check_columns(len(keys))
    if any("\ud800" <= character <= "\udfff" for key in keys for character in key):
        raise InputError("a key holds half of a character.", "Export it again.", code="bad_json")
    if len(keys) > SPARSE_KEYS and sum(map(len, records)) < 0.02 * len(keys) * len(records):
        raise InputError(
            f"its records have over {SPARSE_KEYS:,} different keys and share few of them, which is the limit.",
            "Use the same keys in every record, and give ids as values.",
            code="over_limit",
        )


def unpacked_bytes(packed: int) -> int:
    """The most that a gzip file of this size may expand to."""
    return min(max(50 * MB, 200 * packed), FILE_BYTES)


def workbook_bytes(packed: int) -> int:
    """The most that an xlsx file of this size may expand to. Parsed XML takes far more memory than text."""
    return min(max(10 * MB, 100 * packed), 4_000 * MB)


def repeated_characters(packed: int) -> int:
    """The most text that a Parquet or xlsx file of this size may hold, as both store a repeated text once."""
    return min(max(1_000 * MB, 2_000 * packed), FILE_BYTES)


def check_judgments(count: int) -> None:
    if count > JUDGMENTS:
        raise InputError(f"the log is over the limit of {JUDGMENTS:,} judgments. Audit it in parts.")
