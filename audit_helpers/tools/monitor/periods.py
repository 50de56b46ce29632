"""A history cut into periods, each of which can be tested as a log."""

import hashlib
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log, LogKind
from audit_helpers.log.measures import MEASURES, Measure, taste_for
from audit_helpers.tools.monitor.compatibility import sides_recorded
from audit_helpers.tools.monitor.facts import Facts
from audit_helpers.tools.monitor.groups import EVERYONE, Group, disclose
from audit_helpers.tools.monitor.placing import (
    hour_of_day,
    monday,
    period_of_item,
    week_of_session,
    with_sessions_joined,
)
from audit_helpers.tools.monitor.rebuilding import as_log, with_states
from audit_helpers.tools.monitor.recency import full_periods, is_stray
from audit_helpers.tools.monitor.rows import BY, TEAM, mixed


class Periods:
    """`rows` gain `period`, in which their session began, and `tested_in`, in which their item was completed."""

    def __init__(self, rows: pd.DataFrame, facts: Facts) -> None:
        self.facts, self.settings, self.styles = facts, facts.settings, facts.styles
        self.has_clock = "time" in rows
        self.kind: LogKind = "ratings" if "rating" in rows else "pairs"
        self.item_word = "pair" if self.kind == "pairs" else "response"
        self.strays = pd.Series()
        """The times of rows that are left out for lying far from the rest."""
        if self.has_clock:
            rows = rows.iloc[np.lexsort((rows["item"], rows["time"].array.asi8, rows["rater"]))]
            rows = rows.assign(period=week_of_session(rows, self.settings.session_gap))
            stray = is_stray(rows["period"])
            self.strays, rows = rows.loc[stray, "time"], rows[~stray]
        else:
            rows = with_sessions_joined(rows).sort_values(["rater", "session", "order", "item"])
        rows = rows.reset_index(drop=True)
        rows["tested_in"] = period_of_item(rows)
        # The dimensions of one look at an item stand together.
        key = mixed(rows["rater"], rows["item"], rows["period"])
        rows["ends_look"] = np.append(key[1:] != key[:-1], True)
        self.rows = rows
        self._rater = pd.factorize(rows["rater"])[0]
        self._worked = rows.groupby("period").indices
        self._tested = rows.groupby("tested_in").indices
        self.numbers = sorted(int(period) for period in self._worked)
        self.full = full_periods(rows["period"])
        sizes = rows.value_counts(["period", "stretch"]).sort_index().sort_values(kind="stable")
        self.stretch = {int(period): int(stretch) for period, stretch in sizes.index}
        """Each period's. One that holds rows of two stretches is tested on those of the larger part."""
        self.untested = int((rows["stretch"] != rows["tested_in"].map(self.stretch)).sum())

        self.shown = disclose(rows, hour_of_day(rows) if self.has_clock else None, facts.group_names)
        self.groups_by_column = {
            (_in_a_log(column), name): Group(self._by(column), name, column == TEAM)
            for column, names in self.shown.groups.items()
            for name in names.cat.categories
            if name != EVERYONE
        }
        self.groups = {group.label: group for group in self.groups_by_column.values()}

    def measure(self, name: str) -> Measure:
        """The registry's record, for its words and its kind."""
        return MEASURES.get(name) or taste_for(self.styles[name], self.kind)

    def columns_without_groups(self, period: int) -> list[str]:
        """The columns of groups that have none to show in a period."""
        groups = self.shown.groups.iloc[self._worked[period]]
        return [self._by(column) for column in groups if groups[column].nunique() < 2]

    def rows_of_groups(self, rows: pd.Index) -> Iterator[tuple[Group, np.ndarray]]:
        """Each group, with a mark on those of these `rows` that are shown in it."""
        for column, names in self.shown.groups.loc[rows].items():
            for name in sorted(set(names) - {EVERYONE}):
                yield self.groups_by_column[_in_a_log(column), name], (names == name).to_numpy()

    def may_show(self, log: Log) -> bool:
        return log.every_dimension["rater"].nunique() >= min(SMALLEST_GROUP, self._rater.max() + 1)

    def _by(self, column: str) -> str:
        return self.facts.team_column if column == TEAM else column.removeprefix(BY)

    def comparable(self, count: int) -> list[int]:
        """Those of the `latest` periods that are in one stretch with the last full one."""
        return [
            period for period in self.latest(count) if self.stretch[period] == self.stretch[self.full[-1]]
        ]

    def latest(self, count: int) -> list[int]:
        """All the periods since the last `count` full ones began."""
        return [period for period in self.numbers if period >= self.full[-count:][0]]

    def name(self, period: int) -> str:
        return f"the week of {monday(period)}" if self.has_clock else f"delivery {period}"

    def span(self, first: int, last: int) -> str:
        if first == last:
            return self.name(first)
        return (
            f"the weeks of {monday(first)} to {monday(last)}"
            if self.has_clock
            else f"deliveries {first} to {last}"
        )

    @cached_property
    def looks(self) -> pd.DataFrame:
        """A row for each time that a rater looked at an item, in each rater's order. `row` is its last in `rows`."""
        columns = self.rows.columns.intersection(
            ["rater", "session", "period", "time", "utc_offset", "duration"]
        )
        ends = self.rows["ends_look"].to_numpy()
        looks = self.rows.loc[ends, columns].reset_index(names="row")
        if "duration" in looks:
            looks["duration"] = self.rows["duration"].groupby(np.cumsum(ends) - ends).max().astype(float)
        return looks

    def fingerprint(self, first: int, last: int) -> str:
        """Changes with anything that `log` would read. A kept row never changes, so its slot stands for it."""
        tested, worked, careers = self._sources(first, last)
        slots, groups = self.rows["slot"].to_numpy(), self.shown.groups.iloc[tested]
        parts = [slots[tested], slots[worked], careers.astype("int64")]
        parts += [pd.util.hash_pandas_object(names, index=False).to_numpy() for _, names in groups.items()]
        method = (self.settings.session_gap, self.settings.random_order, self.facts.validities)
        shown = (last in self.shown.periods, [self._by(column) for column in groups])
        arrays = b"|".join(part.tobytes() for part in parts)
        return hashlib.sha256(arrays + repr((method, shown)).encode()).hexdigest()

    def log(self, first: int, last: int) -> Log | None:
        """The items completed in these periods. States come from their periods' rows alone, so that later
        deliveries leave them as they were."""
        tested, worked, careers = self._sources(first, last)
        if not len(tested):
            return None
        rows = self.rows.iloc[worked]
        known = [name for name, recorded in rows.loc[tested].notna().any().items() if recorded]
        rows = rows[[name for name in known if name != TEAM and not name.startswith(BY)]]
        judgments = with_states(rows, careers, self.settings.session_gap).loc[tested]
        groups = self.shown.groups.loc[tested]
        groups = groups.loc[:, groups.nunique() > 1].rename(columns=_in_a_log)
        recorded = sides_recorded(self.facts.meanings[self.stretch[last] - 1])
        return as_log(judgments, groups, self.settings, self.styles, recorded)

    def _sources(self, first: int, last: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows to test; all the rows of the periods that they come from; and for each of those, how many looks
        its rater had had before those periods."""
        tested, period = _positions(self._tested, first, last), self.rows["period"].to_numpy()
        tested = tested[self.rows["stretch"].to_numpy()[tested] == self.stretch[last]]
        earliest = period[tested].min(initial=first)
        worked = _positions(self._worked, earliest, last)
        earlier = self._rater[self.rows["ends_look"].to_numpy() & (period < earliest)]
        return tested, worked, np.bincount(earlier, minlength=self._rater.max() + 1)[self._rater[worked]]


def _in_a_log(column: str) -> str:
    """A name for a column of groups that none of a log's own columns has."""
    return f"group {column}"


def _positions(by_period: dict, first: int, last: int) -> np.ndarray:
    inside = [rows for period, rows in by_period.items() if first <= period <= last]
    return np.sort(np.concatenate([np.zeros(0, dtype=int), *inside]))
