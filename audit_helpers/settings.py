"""Every choice that can change an audit's result."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from audit_helpers.errors import InputError

PLAIN_COLUMNS = (
    *("rater", "choice", "time", "started", "order", "duration", "session", "timezone"),
    *("item", "prompt", "response_a", "response_b", "reference", "model_a", "model_b"),
    *("authenticity_a", "authenticity_b", "style_a", "style_b"),
    *("dimension", "gold", "attention_check", "status", "team", "shift", "language", "group"),
    *("workload", "deadline", "stress", "fatigue", "simulated"),
    *("rating", "response", "model", "authenticity", "style", "rationale", "swapped", "score_a", "score_b"),
)
MEANINGS = ("a", "b", "tie", "skip", "slightly-a", "slightly-b", "much-a", "much-b")
STYLES = ("authenticity", "length", "formatting", "custom")
DATE_ORDERS = ("day-first", "month-first")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a log is read and tested. Names match the keys of audit.toml."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """Plain column name to the log's own. An empty name turns a guessed column off."""
    choices: Mapping[str, str] = field(default_factory=dict)
    """Pattern to a, b, tie or skip; slightly-a and slightly-b declare a graded scale."""
    state: str | None = None
    """A file of workload and survey scores."""
    dimension: str | None = None
    timezone: str | None = None
    session_gap: float = 30.0
    """Minutes without a judgment after which a new session starts."""
    random_order: bool = False
    style: str = "authenticity"
    """authenticity, length, formatting, or custom for the columns style_a and style_b."""
    smallest_effect: float = 3.0
    """Percentage points."""
    ratings: str | None = None
    """A sample of the log's responses that the user rated, to measure the built-in score against."""
    seed: int = 0
    dimensions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The [dimensions.NAME] tables."""
    date_order: str | None = None
    """day-first or month-first, for dates such as 03/04/2025."""
    sheet: str | None = None
    """The sheet to read, in a workbook with several."""
    encoding: str | None = None
    """The encoding of text files that are neither UTF-8 nor UTF-16."""
    embedding_model: str | None = None
    """A sentence-transformers name or folder, for reward models and references. It needs the embeddings extra."""
    sides_unknown: bool = False
    """Responses a and b are in a stored order, not the one that the rater saw."""
    by: tuple[str, ...] = ()
    """Columns to break every measure down by, beside team and language."""
    scale: tuple[float, float] | None = None
    """The ends of the scale, in a log of ratings."""
    styles: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The [styles.NAME] tables: each has one of columns, phrases, function and ratings."""

    def __post_init__(self) -> None:
        texts = (
            "state",
            "dimension",
            "timezone",
            "ratings",
            "date_order",
            "sheet",
            "encoding",
            "embedding_model",
        )
        for name in texts:
            self._require(name, isinstance(getattr(self, name), str | None), "text")
        for name in ("random_order", "sides_unknown"):
            self._require(name, isinstance(getattr(self, name), bool), "true or false")
        self._require("session_gap", _between(self.session_gap, 0, math.inf), "a number of minutes above 0")
        self._require("smallest_effect", _between(self.smallest_effect, 0, 100), "between 0 and 100 points")
        self._require("seed", type(self.seed) is int and self.seed >= 0, "a whole number, 0 or more")
        self._require("columns", _table_of(self.columns, str), 'a table such as rater = "worker"')
        self._require("choices", _table_of(self.choices, str), 'a table such as N = "tie"')
        self._require("dimensions", _table_of(self.dimensions, Mapping), "tables named [dimensions.NAME]")
        self._require("style", isinstance(self.style, str), "a style's name")
        if self.date_order is not None:
            require_one_of(self.date_order, DATE_ORDERS, "date order")
        for name in self.columns:
            require_one_of(name, PLAIN_COLUMNS, "plain column (the NAME of --map NAME=COLUMN)")
        for meaning in self.choices.values():
            require_one_of(meaning, MEANINGS, "meaning of a choice (--choice PATTERN=MEANING)")
        if self.timezone is not None and not is_timezone(self.timezone):
            raise InputError(
                f'Unknown time zone "{self.timezone}". Give a name such as Africa/Nairobi or UTC.'
            )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(f'Unknown encoding "{self.encoding}". Give one such as cp1252.') from None

    def _require(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise InputError(f"The setting {name} is {getattr(self, name)!r}, but must be {expected}.")


def require_one_of(value: object, known: Collection[str], what: str) -> None:
    """Refuse a value outside `known`, suggesting the nearest."""
    if not isinstance(value, str) or value not in known:
        nearest = get_close_matches(str(value), known, n=1)
        hint = f" Did you mean {nearest[0]}?" if nearest else ""
        raise InputError(f'"{value}" is not a {what}.{hint} Use one of: {", ".join(known)}.')


def is_timezone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


def _between(value: object, low: float, high: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and low < value < high


def _table_of(table: object, kind: type) -> bool:
    return isinstance(table, Mapping) and all(
        isinstance(key, str) and isinstance(value, kind) for key, value in table.items()
    )
