"""A log as an analyst sees it: sides as the rater saw them, and the user's own columns."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log.states import STATES
from audit_helpers.reading import read_log
from audit_helpers.reading.result import OWN
from audit_helpers.settings import require_one_of

if TYPE_CHECKING:
    from audit_helpers.log.log import Log

_LEADING = ("dimension", "choice", "grade", "rating", "gold", "time", "order", "duration", "session")
_TRAILING = ("day", "team", "language", "group", "rationale_words", "repeat", "left_out")
_TEXTS = ("prompt", "response_a", "response_b", "reference", "rationale")
_Columns = dict[str, Callable[[], pd.Series]]


def as_table(log: "Log", texts: bool, wanted: Sequence[str] | None) -> pd.DataFrame:
    columns = {name: build() for name, build in _columns(log).items() if wanted is None or name in wanted}
    if texts:
        columns |= {name: text for name, text in _read_texts(log).items() if name not in columns}
    names = list(columns) if wanted is None else [name for name in wanted if name in columns]
    return pd.DataFrame({name: columns[name] for name in names}, log.judgments.index).reset_index(drop=True)


def column_names(log: "Log") -> list[str]:
    return list(_columns(log))


def is_added(log: "Log", name: str) -> bool:
    """Whether someone has put this column straight into one of the log's frames."""
    return name in log.tested and name not in log.reading.judgments and name not in _columns(log)


def column(log: "Log", name: str) -> pd.Series:
    columns = _columns(log)
    if name in columns:
        return columns[name]().rename(name)
    for frame in (log.judgments, log.tested):
        if name in frame:
            return frame[name].reindex(log.judgments.index)
    if name == "model" and "model_a" in columns:
        a, b = (log.judgments[f"model_{end}"].astype(str) for end in ("first", "second"))
        return a.where(a < b, b) + " against " + b.where(a < b, a)
    # The user's name for a column that was read as a plain one.
    plain = {own: plain for plain, own in log.reading.columns.items() if plain in columns}
    require_one_of(name, columns | plain, "column of this log")
    return columns[plain[name]]().rename(name)


def for_each_row(log: "Log", values: Any, what: str) -> pd.Series:
    """Values for the rows of `table()`, indexed as the log's judgments are. A Series is matched by its index."""
    rows = log.judgments.index
    if isinstance(values, pd.Series) and values.index.sort_values().equals(pd.RangeIndex(len(rows))):
        return values.sort_index().set_axis(rows)
    if isinstance(values, pd.Series) or np.ndim(values) != 1 or len(values) != len(rows):
        raise InputError(
            f"{what} does not have one value for each of the log's {len(rows):,} judgments.",
            'Work it out from the whole of this log\'s table, as in log.table()["minutes"] > 30, and keep its index.',
        )
    return pd.Series(values, index=rows)


def _columns(log: "Log") -> _Columns:
    """Each column of the table, built only when it is wanted."""
    judgments, given = log.judgments, log.given

    def ours(*names: str) -> _Columns:
        return {name: partial(judgments.__getitem__, name) for name in names if name in judgments}

    def theirs(name: str) -> pd.Series:
        return given[name].loc[judgments.index]

    columns = ours("rater", "item")
    if "item_name" in judgments:
        columns["item_id"] = partial(judgments.__getitem__, "item_name")
    columns |= ours(*_LEADING, *STATES, *_TRAILING)
    for name in ("model", "score", *log.styles):
        if f"{name}_first" in judgments and log.kind == "ratings":
            columns[name] = partial(judgments.__getitem__, f"{name}_first")
        elif f"{name}_first" in judgments:
            columns[f"{name}_a"] = partial(_as_shown, judgments, f"{name}_first", f"{name}_second")
            columns[f"{name}_b"] = partial(_as_shown, judgments, f"{name}_second", f"{name}_first")
    for name in ("team", "language", "group"):
        # A column such as site is read as the team, and its owner will look for it by its own name.
        if name in columns and (own := log.reading.columns.get(name)) and OWN + own not in given:
            columns.setdefault(own, columns[name])
    placing = {name: partial(theirs, name) for name in given if not name.startswith(OWN)}
    for name in given.columns.difference(list(placing), sort=False):
        shown = name.removeprefix(OWN)
        if log.reading.columns.get(shown) == shown and shown in columns:
            continue  # It was read as the plain column of that name.
        columns[f"{shown}_own" if shown in columns or shown in placing else shown] = partial(theirs, name)
    return columns | placing


def _as_shown(judgments: pd.DataFrame, in_order: str, swapped: str) -> pd.Series:
    return judgments[in_order].where(judgments["side"] > 0, judgments[swapped])


def _read_texts(log: "Log") -> dict[str, pd.Series]:
    if log.source is None:
        raise InputError("This log was not made by load, so its texts cannot be read again.")
    reading = read_log(log.source, log.settings)
    is_frame = isinstance(log.source, pd.DataFrame)
    if not is_frame and [s.sha256 for s in reading.sources] != [s.sha256 for s in log.reading.sources]:
        raise InputError("The log's files have changed since it was loaded.", "Load it again.")
    rows = reading.judgments.loc[log.judgments.index]
    names = {name: name for name in _TEXTS if name in rows}
    if log.kind == "ratings" and "response_a" in names:
        names["response_a"] = "response"
    names |= {name: name.removeprefix(OWN) for name in rows if name.startswith(OWN) and name not in log.given}
    return {shown: rows[name] for name, shown in names.items()}
