"""Which figures of a period may be shown: everyone's, each group's and each hour's, under the five-person rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from audit_helpers.log.disclosure import MOST_GROUPS, POOLED, SMALLEST_GROUP, UNRECORDED
from audit_helpers.tools.monitor.rows import NOT_GIVEN, TEAM, group_columns
from audit_helpers.tools.monitor.subtraction import safe_totals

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
        column: rows[column]
        .map({NOT_GIVEN: UNRECORDED, **names.get(column, {})})
        .fillna(POOLED)
        .to_numpy(object)
        for column in group_columns(rows)
    }
    shown = {column: np.full(len(rows), EVERYONE, dtype=object) for column in named}
    periods, hours, raters = set(), set(), rows["rater"].to_numpy()
    by_period = {int(period): at for period, at in rows.groupby("period").indices.items()}
    if len(pd.unique(raters)) < SMALLEST_GROUP:
        # The log's owner knows who is in it. There is no total to hide a part of, so only the whole is shown.
        periods, by_period = set(by_period), {}
    for period, at in by_period.items():
        if len(pd.unique(raters[at])) < SMALLEST_GROUP:
            continue
        periods.add(period)
        own = {column: values[at] for column, values in named.items()}
        groups = [(column, name) for column in own for name in _largest(own[column], raters[at])]
        totals = [np.ones(len(at), dtype=bool), *(own[column] == name for column, name in groups)]
        busy = [] if hour is None else sorted(_largest(hour[at], raters[at]))
        totals += [hour[at] == each for each in busy if hour is not None]
        safe = safe_totals(totals, raters[at])[1:]
        hours |= {(period, int(each)) for each, show in zip(busy, safe[len(groups) :], strict=True) if show}
        for column, values in own.items():
            kept = [name for (of, name), show in zip(groups, safe, strict=False) if show and of == column]
            if set(kept) - {UNRECORDED}:
                # The rest is everyone less these, so showing it gives nothing more away.
                shown[column][at] = np.where(pd.Series(values).isin(kept), values, POOLED)
    return Disclosure(
        frozenset(periods), frozenset(hours), pd.DataFrame(shown, rows.index).astype("category")
    )


def _largest(groups: np.ndarray, raters: np.ndarray) -> list:
    """The groups of five raters or more, largest first."""
    sizes = pd.Series(raters).groupby(groups).nunique().drop(POOLED, errors="ignore")
    return (
        sizes[sizes >= SMALLEST_GROUP]
        .sort_values(ascending=False, kind="stable")
        .index[:MOST_GROUPS]
        .tolist()
    )
