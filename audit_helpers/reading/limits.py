"""How large an input may be. Each limit is far above real use, and past it the refusal is quick."""

from collections.abc import Collection

from audit_helpers.errors import InputError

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


def check_columns(count: int) -> None:
    if count > COLUMNS:
        remedy = "Give each judgment a row, with the same names in every row."
        raise exceeded(f"it has over {COLUMNS:,} columns or different keys", remedy)


def exceeded(what: str, remedy: str = "") -> InputError:
    """The error for something such as "it has over 5,000 columns"."""
    return InputError(f"{what}, which is the limit.", remedy, code="over_limit")


def check_keys(keys: Collection[str], records: Collection[Collection[str]]) -> None:
    """As a table, records that each have keys of their own would be nearly all empty cells."""
    check_columns(len(keys))
    if any("\ud800" <= character <= "\udfff" for key in keys for character in key):
        raise InputError("a key holds half of a character.", "Export it again.", code="bad_json")
    if len(keys) > SPARSE_KEYS and sum(map(len, records)) < 0.02 * len(keys) * len(records):
        what = f"its records have over {SPARSE_KEYS:,} different keys and share few of them"
        raise exceeded(what, "Use the same keys in every record, and give ids as values.")


def check_judgments(count: int) -> None:
    if count > JUDGMENTS:
        raise exceeded(f"the log has over {JUDGMENTS:,} judgments", "Audit it in parts.")
