"""What reading a log gives: its judgments in plain columns, and an account of how they were read."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from audit_helpers.reading.privacy import RaterNames

Kind = Literal["pairs", "ratings"]
OVERALL = "overall"
"""The dimension of a log that names none."""
OWN = "own:"
"""Begins the name of each of the user's other columns."""
EXACT = "_exact"
"""Ends the name of the column that holds a text as it came: a string, or a list of chat messages."""


@dataclass(frozen=True)
class Source:
    name: str
    sha256: str
    format: str
    rows: int


@dataclass(frozen=True)
class Reading:
    """Only `judgments`, `columns`, `file_names` and `rater_names` may name a rater. The rest is fit to share."""

    judgments: pd.DataFrame
    """One row per kept judgment and dimension, with `a` and `b` as the rater saw them.

    Beside the plain columns are `file`, `row` (from 0) and `own:NAME` for each other column. Ratings have
    `rating` and `place` (0 to 1) in place of `choice`, and their one response is in the `_a` columns.
    """
    primary: str
    set_aside: dict[str, dict[str, int]]
    """Dimension to reason to count."""
    sources: tuple[Source, ...]
    columns: dict[str, str]
    """Plain name to the file's column, fit to write into audit.toml."""
    guesses: tuple[str, ...]
    notes: tuple[str, ...]
    sides_recorded: bool
    kind: Kind = "pairs"
    scales: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For ratings, each dimension's lowest and highest possible rating."""
    warnings: tuple[str, ...] = ()
    """Doubts about the reading that could change a result."""
    unused_columns: tuple[str, ...] = ()
    file_names: tuple[str, ...] = field(default=(), repr=False)
    """The real name of each of `sources`."""
    rater_names: RaterNames = field(default_factory=RaterNames, repr=False)

    def names_a_rater(self, name: str) -> bool:
        """Whether the name of a file, sheet or column holds the id of any rater, even one who was set aside."""
        return self.rater_names.appear_in(name)

    @classmethod
    def of(
        cls, judgments: pd.DataFrame, sides_recorded: bool = True, scale: tuple[float, float] = (0.0, 1.0)
    ) -> "Reading":
        """For rows that are plain already, such as simulated ones, without the cost of parsing them."""
        rated = "place" in judgments
        return cls(
            judgments=judgments,
            primary=OVERALL,
            set_aside={OVERALL: {}},
            sources=(),
            columns={},
            guesses=(),
            notes=(),
            sides_recorded=sides_recorded and not rated,
            kind="ratings" if rated else "pairs",
            scales={OVERALL: scale} if rated else {},
        )
