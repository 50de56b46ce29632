"""What a format provides."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import cell_text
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
ANSWER = "_answer"
"""A number that the pairs of one ranking share, or the ratings of one task's responses, within their record."""
RESERVED = (REASON, IDENTITY, UNMOVED, PART, ANSWER)

OPTIONS = "ranked options"
"""The column for `as_options`."""
OPTION_TEXTS = {"response": f"{OPTIONS}[].response"}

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


def with_any(*sets: str) -> Callable[[pd.DataFrame], bool]:
    """Recognises an export by one of these sets of columns, whose names spaces divide."""
    return lambda batch: any(has(batch, *columns.split()) for columns in sets)


def has_pair(columns: Collection[str], settings: Settings) -> bool:
    """Whether two of the columns hold responses, by their names or as the user has mapped them."""
    return bool(names.find(columns, settings.columns.get("response_a", ""))) or names.has_responses(columns)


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


def as_options(shown: Iterable[Mapping[str, Any]], *text_keys: str) -> list[dict[str, Any]]:
    """A task's responses under ids that cannot be taken for ranks or letters, as a tool's own might."""
    options = []
    for place, own in enumerate(shown):
        option = {key: cell for key, cell in own.items() if key not in text_keys} | {"id": f"#{place}"}
        texts = [own[key] for key in text_keys if cell_text(own.get(key))]
        options.append(option | {"response": texts[0]} if texts else option)
    return options


def as_ranking(ids: Sequence[str], ranks: Mapping[str, int]) -> str:
    """Such as "#1 > #0 = #2". `ids` are the tool's own for the options, and a lower rank is better."""
    tiers = [
        [f"#{place}" for place, own in enumerate(ids) if ranks.get(own) == rank]
        for rank in sorted(set(ranks.values()))
    ]
    return " > ".join(map(" = ".join, tiers))


def mapped_answer(columns: Iterable[str], settings: Settings) -> str | None:
    """The one of these that the user has named as the answer. A ranking beside it is then not read."""
    return names.find(columns, settings.columns.get("choice") or settings.columns.get("rating", ""))
