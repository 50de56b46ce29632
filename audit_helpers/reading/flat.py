"""A batch of a file on its way to a row for each rater and pair, or each rater and response."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from audit_helpers.reading import names, paths
from audit_helpers.reading.cells import listed
from audit_helpers.reading.columns import Column, columns_of
from audit_helpers.reading.paths import Family
from audit_helpers.settings import Settings

# Columns that a format or a step may add.
REASON = "_reason"
"""Why the row is set aside; empty if it is not."""
IDENTITY = "_identity"
"""The tool's own id for the judgment, by which it is known again in another export."""
UNMOVED = "_unmoved"
"""For a pair from a ranking: whether the whole ranking is the order shown."""
PART = "_part"
"""Which of its record's several items or pairs a row is, from 0."""
ANSWER = "_answer"
"""A number that the pairs of one ranking share, or the ratings of one task's responses, within their record."""
RESERVED = (REASON, IDENTITY, UNMOVED, PART, ANSWER)

Step = Callable[["Flat"], "Flat"]


@dataclass(frozen=True)
class Flat:
    """A table, indexed by the file's own row numbers, and what is known of its columns so far."""

    table: pd.DataFrame
    fixed: Mapping[str, str] = field(default_factory=dict)
    """Plain names that the format fixes, each to a column or a path. The rest are guessed; "" prevents that."""
    answers: tuple[str, ...] | None = None
    """The columns that raters filled in, if the format tells them from the rest."""
    sides_recorded: bool = True
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Doubts about the reading that could change a result. Each batch may repeat them."""
    questions: tuple[str, ...] = ()
    """The columns that are known to hold choices or ratings."""
    settings: Settings = field(default_factory=Settings)
    """A format leaves this and the rest to be filled in."""
    given: Mapping[str, str] = field(default_factory=dict)
    """The user's own paths."""
    shared: tuple[str, ...] = ()
    """Columns that several raters or pairs share, and so are the answer of none."""
    guesses: tuple[str, ...] = ()
    is_paged: bool = False
    """One record held several items."""
    spans_rows: bool = False
    """One task took several rows, which a batch's end may part."""

    @property
    def paths(self) -> dict[str, str]:
        return {**self.fixed, **self.given}

    @property
    def is_all_set_aside(self) -> bool:
        return REASON in self.table and bool(self.table[REASON].fillna("").astype(bool).all())

    @cached_property
    def columns(self) -> list[Column]:
        return [column for column in columns_of(self.table, self.settings) if column.name not in RESERVED]

    @property
    def families(self) -> list[Family]:
        return paths.families(*self.table.columns)

    @property
    def choices(self) -> list[Column]:
        """The columns that may hold the rater's choices."""
        return [column for column in self.columns if column.may_be_chosen and column.holds_choices]

    @property
    def listing(self) -> str:
        return f"The columns are: {listed(column.name for column in self.columns)}."

    def called(self, *wanted: str) -> list[Column]:
        return names.called(self.columns, wanted)

    def columns_for(self, plain: str, called: Iterable[str] | None = None) -> list[Column]:
        """The column that is mapped to a plain name, else those that go by its synonyms, or are so `called`."""
        if path := self.paths.get(plain):
            mapped = names.find(self.table.columns, path)
            return [column for column in self.columns if column.name == mapped]
        return self.called(*(names.synonyms(plain) if called is None else called))

    def first_of(self, family: Family) -> Column:
        """A family's first column, under the name that they all share."""
        return Column(family.name, self.table[family.first], self.settings)

    def family_at(self, plain: str) -> Family | None:
        return paths.family_at(self.paths.get(plain, ""), self.table.columns)
