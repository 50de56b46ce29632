"""Every choice that can change an audit's result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

__all__ = ["Settings"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a log is read and tested. Names match the keys of audit.toml."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """Plain column name to the log's own."""
    choices: Mapping[str, str] = field(default_factory=dict)
    """Pattern to a, b, tie or skip."""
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
