"""A log as an analyst sees it: sides as the rater saw them, and the user's own columns."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from audit_helpers.errors import InputError
from audit_helpers.log.items import SHARE_FOR_A
from audit_helpers.log.states import STATES
from audit_helpers.log.tables import turned
from audit_helpers.reading import Reading
from audit_helpers.reading.result import OWN

_LEADING = ("dimension", "choice", "grade", "rating", "gold", "time", "order", "duration", "session")
_TRAILING = ("day", "team", "language", "group", "rationale_words", "copied", "answer", "repeat", "left_out")
_TEXTS = ("prompt", "response_a", "response_b", "reference", "rationale")
Columns = dict[str, Callable[[], pd.Series]]


def table_columns(
    judgments: pd.DataFrame, given: pd.DataFrame, styles: Collection[str], reading: Reading
) -> Columns:
    """Each column of the table, built only when it is wanted."""

    def ours(*names: str) -> Columns:
        return {name: partial(judgments.__getitem__, name) for name in names if name in judgments}

    def theirs(name: str) -> pd.Series:
        return given[name].loc[judgments.index]

    def of_side(name: str, side: int) -> pd.Series:
        return turned(judgments["side"], judgments[f"{name}_first"], judgments[f"{name}_second"])[side]

    columns = ours("rater", "item")
    if "item_name" in judgments:
        columns["item_id"] = partial(judgments.__getitem__, "item_name")
    columns |= ours(*_LEADING, *STATES, *_TRAILING)
    columns |= {name: partial(_as_written, judgments, name, reading) for name in ours("prelabel", "review")}
    suffixes = ("",) if "rating" in judgments else ("_a", "_b")
    for name in ("model", "score", *styles):
        if f"{name}_first" in judgments:
            columns |= {name + suffix: partial(of_side, name, side) for side, suffix in enumerate(suffixes)}
    for name in ("team", "language", "group"):
        # A column such as site is read as the team, and its owner will look for it by its own name.
        if name in columns and (own := reading.columns.get(name)) and OWN + own not in given:
            columns.setdefault(own, columns[name])
    placing = {name: partial(theirs, name) for name in given if not name.startswith(OWN)}
    for name in given.columns.difference(list(placing), sort=False):
        shown = name.removeprefix(OWN)
        if reading.columns.get(shown) == shown and shown in columns:
            continue  # It was read as the plain column of that name.
        if shown == "answer":  # The user's column keeps this common name, and ours is in `judgments`.
            columns.pop(shown, None)
        columns[f"{shown}_own" if shown in columns or shown in placing else shown] = partial(theirs, name)
    return columns | placing


def _as_written(judgments: pd.DataFrame, name: str, reading: Reading) -> pd.Series:
    """An oriented answer as a choice between the sides that the rater saw, or on the rating's scale."""
    for_a = turned(judgments["side"], judgments[name], 1 - judgments[name])[0]
    if "rating" not in judgments:
        return for_a.map({share: choice for choice, share in SHARE_FOR_A.items()})
    low, high = reading.scales[judgments["dimension"].iloc[0]]
    return (low + for_a * (high - low)).round(9)


def text_columns(rows: pd.DataFrame, given: pd.DataFrame) -> dict[str, pd.Series]:
    """The texts among a reading's rows, by their names in the table."""
    names = {name: name for name in _TEXTS if name in rows}
    if "rating" in rows and "response_a" in names:
        names["response_a"] = "response"
    names |= {name: name.removeprefix(OWN) for name in rows if name.startswith(OWN) and name not in given}
    return {shown: rows[name] for name, shown in names.items()}


def for_each_row(rows: pd.Index, values: ArrayLike, what: str) -> pd.Series:
    """Values for the rows of the table, indexed as the judgments are. A Series is matched by its index."""
    if isinstance(values, pd.Series) and values.index.sort_values().equals(pd.RangeIndex(len(rows))):
        return values.sort_index().set_axis(rows)
    if isinstance(values, pd.Series) or np.shape(values) != (len(rows),):
        raise InputError(
            f"{what} does not have one value for each of the log's {len(rows):,} judgments.",
            'Work it out from the whole of this log\'s table, as in log.table()["minutes"] > 30, and keep its index.',
        )
    return pd.Series(values, index=rows)


def column_names(log: object) -> list[str]:
    """Until the last caller uses `Log.column_names`."""
    return log.column_names()  # type: ignore[attr-defined]
