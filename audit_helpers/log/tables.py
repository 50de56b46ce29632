"""The two tables under a log: responses with their scores, and the answers that were given about them.

An answer names its item's first and second response. A rating names the same one twice, so one view serves
pairs and ratings alike.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

ENDS = {"first": "first_response", "second": "second_response"}
"""For each end of an item, the column of an answer that holds the number of that response."""
# Facts about a response, of which no mean can stand in for a rival.
_NOT_SCORES = ("key", "model", "emotional", "covered")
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
        renumbered = dict(zip(ENDS.values(), turned(rows["side"], a, b), strict=True))
        answers, machine_answers = (
            frame.assign(**{name: column.reindex(frame.index) for name, column in renumbered.items()})
            for frame in frames
        )
        means = dict(self.mean_response)
        if "rating" in answers:
            rated = (answers if len(answers) else machine_answers)["first_response"]
            means |= {name: responses[name].take(rated).mean() for name in shown if name not in _NOT_SCORES}
        return replace(
            self, answers=answers, responses=responses, machine_answers=machine_answers, mean_response=means
        )


def turned(side: pd.Series, one: pd.Series, other: pd.Series) -> Sides:
    """From a and b as they were shown to the item's first and second response, or back."""
    return one.where(side > 0, other), other.where(side > 0, one)
