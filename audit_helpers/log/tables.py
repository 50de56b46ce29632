"""The two tables under a log: responses with their scores, and the answers that were given about them.

An answer names its item's first and second response. A rating names the same one twice, so one view serves
pairs and ratings alike. The analyst's table is a second view, with the sides as the rater saw them.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from audit_helpers.errors import InputError
from audit_helpers.log.states import STATES
from audit_helpers.reading import Reading
from audit_helpers.reading.result import OWN

SHARE_FOR_A = {"a": 1.0, "tie": 0.5, "b": 0.0}
ENDS = {"first": "first_response", "second": "second_response"}
"""For each end of an item, the column of an answer that holds the number of that response."""
# Facts about a response, of which no mean can stand in for a rival.
_NOT_SCORES = ("key", "model", "emotional", "covered")
_LEADING = ("dimension", "choice", "grade", "rating", "gold", "time", "order", "duration", "session")
_TRAILING = ("day", "team", "language", "group", "rationale_words", "copied", "answer", "repeat", "left_out")
_TEXTS = ("prompt", "response_a", "response_b", "reference", "rationale")
LazyColumns = dict[str, Callable[[], pd.Series]]
Sides = tuple[pd.Series, pd.Series]


@dataclass(frozen=True, eq=False)
class Tables:
    answers: pd.DataFrame
    """People's: a row for each judgment and dimension, indexed by its row in the reading."""
    responses: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row for each response, indexed by its number: its scores, its model and the key of its text."""
    machine_answers: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["dimension", "judge"])
    )
    given: pd.DataFrame = field(default_factory=pd.DataFrame)
    pairs: pd.DataFrame = field(default_factory=pd.DataFrame)
    mean_response: Mapping[str, float] = field(default_factory=dict)
    """A rated response has no rival, so these scores stand in for one."""

    @cached_property
    def whole_view(self) -> pd.DataFrame:
        return self.view(self.answers)

    def view(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Answers with what is known of their responses, as NAME_first and NAME_second, unless they have it."""
        lacking = [name for name in self.responses if f"{name}_first" not in answers]
        if not lacking:
            return answers
        first, second = (self.responses[lacking].take(answers[number]) for number in ENDS.values())
        second = second.assign(**{name: mean for name, mean in self.mean_response.items() if name in lacking})
        ends = [first.add_suffix("_first"), second.add_suffix("_second")]
        return pd.concat([answers, *(end.set_axis(answers.index) for end in ends)], axis=1)

    def with_scores(self, shown: Mapping[str, Sides], varying: Collection[str]) -> Self:
        """With more columns of responses, each given for the sides a and b of every row of the reading.

        A column in `varying` may differ between two showings of one text, which are then two responses.
        """
        frames = [self.answers, self.machine_answers]
        rows = pd.concat([frame[["side", *ENDS.values()]] for frame in frames if len(frame)])

        def stacked(sides: Sides) -> pd.Series:
            return pd.concat([side.reindex(rows.index) for side in sides], ignore_index=True)

        old = stacked(turned(rows["side"], rows["first_response"], rows["second_response"]))
        identity = pd.concat([old, *(stacked(shown[name]) for name in varying)], axis=1)
        # Numbered by hash, so that the order of the rows does not matter.
        hashes = pd.util.hash_pandas_object(identity, index=False)
        _, at, numbers = np.unique(hashes, return_index=True, return_inverse=True)
        added = {name: stacked(sides).array.take(at) for name, sides in shown.items()}
        responses = self.responses.reindex(old.iloc[at]).reset_index(drop=True).assign(**added).copy()

        a, b = (pd.Series(side, rows.index) for side in np.split(numbers.astype(np.int32), 2))
        renumbered = pd.concat(turned(rows["side"], a, b), axis=1, keys=ENDS.values())
        stale = [f"{name}_{end}" for name in shown for end in ENDS]
        answers, machine_answers = (
            frame.drop(columns=stale, errors="ignore").assign(**renumbered.reindex(frame.index))
            for frame in frames
        )
        means = dict(self.mean_response)
        if "rating" in answers:
            rated = (answers if len(answers) else machine_answers)["first_response"]
            scores = [name for name in shown if name not in _NOT_SCORES]
            means |= {name: responses[name].astype(float).take(rated).mean() for name in scores}
        return replace(
            self, answers=answers, responses=responses, machine_answers=machine_answers, mean_response=means
        )


def turned(side: pd.Series, one: pd.Series, other: pd.Series) -> Sides:
    """From a and b as they were shown to the item's first and second response, or back."""
    return one.where(side > 0, other), other.where(side > 0, one)


def table_columns(
    judgments: pd.DataFrame, given: pd.DataFrame, styles: Collection[str], reading: Reading
) -> LazyColumns:
    """Each column of the table, built only when it is wanted."""

    def ours(*names: str) -> LazyColumns:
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
    low, high = ends_of_scale(judgments["dimension"], reading)
    return (low + for_a * (high - low)).round(9)


def ends_of_scale(dimensions: pd.Series, reading: Reading) -> np.ndarray:
    """The lowest rating that each row could have, and the highest."""
    return pd.DataFrame(reading.scales).T.loc[dimensions].to_numpy(dtype=float).T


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
