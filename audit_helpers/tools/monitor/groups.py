"""Which figures of a period may be shown: everyone's, each group's and each hour's, under the five-person rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from audit_helpers.log.disclosure import POOLED, SMALLEST_GROUP, UNRECORDED, safe_groups
from audit_helpers.tools.monitor.rows import NOT_GIVEN, TEAM, group_columns

EVERYONE = ""
GroupNames = Mapping[str, Mapping[int, str]]
"""For each column of groups in the history's rows, the name of each hash that is large enough to have one."""


class Group(NamedTuple):
    by: str
    """The column, as the user calls it."""
    name: str
    is_team: bool

    @property
    def label(self) -> str:
        """What the `team` column of an alert holds."""
        return self.name if self.is_team else f"{self.by}: {self.name}"

    @property
    def place(self) -> str:
        """Follows what happened, as in "a shift in ties where site is south"."""
        if self.name == POOLED:
            return f"in the groups of {self.by} that are too small to name"
        return f"in team {self.name}" if self.by == TEAM else f"where {self.by} is {self.name}"


@dataclass(frozen=True, eq=False)
class Disclosure:
    periods: frozenset[int]
    """Those whose figures for everyone may be shown."""
    hours: frozenset[tuple[int, int]]
    """Periods and their hours of the day."""
    groups: pd.DataFrame
    """For each row and column of groups, the group that it is shown in. Empty where its period shows none."""


def disclose(rows: pd.DataFrame, hour: np.ndarray | None, names: GroupNames) -> Disclosure:
    """Periods share no judgments, so each is settled alone. Where totals could be subtracted down to a few people,
    everyone is preferred to groups, larger groups to smaller ones, and groups to hours."""
    named = {
        column: rows[column].map({NOT_GIVEN: UNRECORDED, **names.get(column, {})}).fillna(POOLED).astype(str)
        for column in group_columns(rows)
    }
    shown = {column: np.full(len(rows), EVERYONE, dtype=object) for column in named}
    periods, hours = set(), set()
    by_period = {int(period): at for period, at in rows.groupby("period").indices.items()}
    if rows["rater"].nunique() < SMALLEST_GROUP:
        # The log's owner knows who is in it. There is no total to hide a part of, so only the whole is shown.
        periods, by_period = set(by_period), {}
    for period, at in by_period.items():
        raters = rows["rater"].iloc[at]
        if raters.nunique() < SMALLEST_GROUP:
            continue
        periods.add(period)
        breakdowns: list[pd.Series] = []
        for column, values in named.items():
            breakdowns.append(safe_groups(values.iloc[at], raters, breakdowns))
            if not breakdowns[-1].isin([POOLED, UNRECORDED]).all():
                shown[column][at] = breakdowns[-1]
        if hour is not None:
            busy = safe_groups(pd.Series(hour[at], raters.index, dtype=object), raters, breakdowns)
            hours |= {(period, int(each)) for each in busy.unique() if each != POOLED}
    return Disclosure(
        frozenset(periods), frozenset(hours), pd.DataFrame(shown, rows.index).astype("category")
    )
