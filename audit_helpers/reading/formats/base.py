"""What a format provides."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import as_object
from audit_helpers.settings import Settings

# Columns that a format may add to its table.
REASON = "_reason"
"""Why the row is set aside; empty if it is not."""
IDENTITY = "_identity"
"""The tool's own id for the judgment, by which it is known again in another export."""
UNMOVED = "_unmoved"
"""For a pair from a ranking: whether the whole ranking is the order shown."""
PART = "_part"
"""Which of its record's several items or pairs a row is, from 0."""
FOLLOWS = "_follows"
"""Whether a pair belongs to the same answer as the one before it."""
RESERVED = (REASON, IDENTITY, UNMOVED, PART, FOLLOWS)

Row = tuple[int, dict[str, Any]]
"""A row's number in its file, and its cells."""


@dataclass(frozen=True)
class Flat:
    """An export as a table with a row per rater and pair, indexed by the file's own row numbers."""

    table: pd.DataFrame
    columns: Mapping[str, str] = field(default_factory=dict)
    """Plain names that the format fixes, each to a column or a path. The rest are guessed; "" prevents that."""
    answers: tuple[str, ...] | None = None
    """The columns that raters filled in, if the format tells them from the rest."""
    sides_recorded: bool = True
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Doubts about the reading that could change a result. Each batch may repeat them."""
    questions: tuple[str, ...] = ()
    """Those of `answers` that the format knows to hold choices."""
    given: Mapping[str, str] = field(default_factory=dict)
    """The user's own paths. This and the rest are filled in as the table is reshaped."""
    shared: tuple[str, ...] = ()
    """Columns that several raters or pairs share, and so are the answer of none."""
    guesses: tuple[str, ...] = ()
    is_paged: bool = False
    """One record held several items."""

    @property
    def paths(self) -> dict[str, str]:
        return {**self.columns, **self.given}

    @property
    def is_all_set_aside(self) -> bool:
        return REASON in self.table and bool(self.table[REASON].fillna("").astype(bool).all())

    @property
    def inputs(self) -> pd.DataFrame:
        return self.table.drop(columns=list(self.answers or ()), errors="ignore")


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[pd.DataFrame], bool]
    """Called on a file's first batch."""
    flatten: Callable[[pd.DataFrame, Settings], Flat]
    naive_is_utc: bool = False
    reimports: bool = False
    """The tool stamps imported annotations with the time of the import."""


def has(batch: pd.DataFrame, *columns: str) -> bool:
    return set(map(names.key, columns)) <= set(map(names.key, batch.columns))


def has_pair(columns: Collection[str], settings: Settings) -> bool:
    """Whether two of the columns hold responses, by their names or as the user has mapped them."""
    return bool(names.find(columns, settings.columns.get("response_a", ""))) or names.has_responses(columns)


def prefixed(table: pd.DataFrame, prefix: str) -> list[str]:
    """The columns whose names start so, in any case."""
    return [column for column in table.columns if column.lower().startswith(prefix.lower())]


def respell(batch: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The batch with these columns spelled as given, whatever their case and spaces, and empty if absent."""
    own = {names.key(column): column for column in reversed(batch.columns)}
    found = {own[names.key(c)]: c for c in columns if c not in batch and names.key(c) in own}
    batch = batch.rename(columns=found)
    return batch.assign(**{column: None for column in columns if column not in batch})


def records(batch: pd.DataFrame) -> Iterable[Row]:
    columns = list(batch.columns)
    rows = zip(*(batch[column].tolist() for column in columns), strict=True)
    return zip(batch.index, (dict(zip(columns, row, strict=True)) for row in rows), strict=True)


def from_rows(rows: list[Row]) -> pd.DataFrame:
    cells = [row for _, row in rows]
    limits.check_keys(set().union(*cells), cells)
    return pd.DataFrame(cells, index=[at for at, _ in rows], dtype=object)


def spread_objects(batch: pd.DataFrame) -> pd.DataFrame:
    """Add a column parent.key for each key of a column of objects."""
    added = {}
    for column in batch.columns[batch.dtypes == "object"]:
        filled = batch[column].dropna()
        if len(filled) and isinstance(filled.iloc[0], dict):
            objects = [as_object(cell) for cell in batch[column]]
            for key in list(dict.fromkeys(key for each in objects for key in each))[:100]:
                if f"{column}.{key}" not in batch:
                    values = [each.get(key) for each in objects]
                    added[f"{column}.{key}"] = pd.Series(values, index=batch.index, dtype=object)
    return pd.concat([batch, pd.DataFrame(added)], axis=1) if added else batch
