"""A history cut into periods, each of which can be tested as a log.

A period is a calendar week, or a delivery where there is no clock. The five-person rule is settled for each alone.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from audit_helpers.findings import wording
from audit_helpers.findings.finding import SENTINELS
from audit_helpers.log.disclosure import POOLED, SMALLEST_GROUP, UNRECORDED, safe_groups
from audit_helpers.log.log import Log, LogKind
from audit_helpers.log.measures import MEASURES, Measure, taste_for
from audit_helpers.reading.result import OVERALL
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.settings import Settings
from audit_helpers.storage.config import overridden
from audit_helpers.tools.monitor.history import Facts
from audit_helpers.tools.monitor.rows import BY, NOT_GIVEN, TEAM, as_log, group_columns, mixed, with_states

THIN_SHARE, MOST_THIN_ROWS = 0.05, 200
STRAY_WEEKS = 8
_FIRST_MONDAY = date(1970, 1, 5)
SECONDS_A_DAY = 86_400
# An item with fewer judgments than this in a period waits for its others, for at most so many periods.
FULL_ITEM, LONGEST_WAIT = 3, 4
# Without a clock, a session goes on in a later delivery if its order skips no more than this.
_SKIPPED = 10
EVERYONE = ""
LATELY = 4
"""The latest periods, which the dashboard pools to compare groups and hours."""


def full_periods(periods: np.ndarray | pd.Series) -> list[int]:
    """Of each row's period, those that are not thin beside the period of a typical row."""
    numbers, sizes = np.unique(periods, return_counts=True)
    typical = np.median(np.repeat(sizes, sizes))
    return numbers[sizes >= min(THIN_SHARE * typical, MOST_THIN_ROWS)].tolist()


def is_stray(weeks: pd.Series) -> pd.Series:
    """Marks the rows of thin weeks far from any full one. Their dates are most likely mistyped."""
    full = np.array(full_periods(weeks))
    return weeks.isin([week for week in weeks.unique() if np.abs(full - week).min() > STRAY_WEEKS])


def local_seconds(rows: pd.DataFrame) -> np.ndarray:
    """Since a Monday's midnight, on the raters' own clock."""
    utc = (rows["time"] - pd.Timestamp(_FIRST_MONDAY, tz="UTC")).dt.total_seconds().to_numpy()
    return utc + 60 * rows["utc_offset"].fillna(0).to_numpy(dtype=float) if "utc_offset" in rows else utc


def latest_period(rows: pd.DataFrame) -> int:
    weeks = local_seconds(rows) // (7 * SECONDS_A_DAY) if "time" in rows else rows["delivery"]
    return int(full_periods(weeks)[-1])


def monday(week: int) -> date:
    return _FIRST_MONDAY + timedelta(weeks=int(week))


def week_of_session(rows: pd.DataFrame, session_gap: float) -> np.ndarray:
    """So that Sunday's night shift is not cut in two. `rows` are in each rater's order."""
    seconds, rater = local_seconds(rows), rows["rater"].to_numpy()
    after_a_pause = np.diff(seconds) > 60 * session_gap
    opens = np.append(True, (rater[1:] != rater[:-1]) | after_a_pause)
    opened = seconds[opens][np.cumsum(opens) - 1]
    endless = seconds - opened > SECONDS_A_DAY
    return (np.where(endless, seconds, opened) // (7 * SECONDS_A_DAY)).astype(int)


def with_sessions_joined(rows: pd.DataFrame) -> pd.DataFrame:
    """Without a clock, a session's name may come round again, or the session may go on in the next delivery."""
    if (rows["session"] == NOT_GIVEN).all():
        return rows.assign(period=rows["delivery"].astype(int))
    by_piece = rows.groupby(["rater", "session", "delivery"])
    pieces = by_piece.agg(low=("order", "min"), high=("order", "max"), rank=("session_rank", "min"))
    pieces = pieces.reset_index()
    earlier = pieces.groupby(["rater", "session"])["high"].shift()
    has_an_order = (pieces["low"] < pieces["high"]).any()
    goes_on = (pieces["low"] - earlier).between(0, _SKIPPED + 1) & has_an_order
    opening = pieces[["delivery", "rank"]].groupby((~goes_on).cumsum()).transform("first")
    pieces["period"] = opening["delivery"].astype(int)
    pieces["number"] = opening.groupby(["delivery", "rank"]).ngroup() + 1
    joined = rows.merge(pieces[["rater", "session", "delivery", "period", "number"]], how="left")
    return joined.assign(session=joined.pop("number"))


def period_of_item(rows: pd.DataFrame) -> np.ndarray:
    """An item's judgments are compared with each other, so they must be tested in one period."""
    key = rows.groupby(["item", "dimension", "stretch"], sort=False).ngroup().to_numpy()
    periods = rows["period"].to_numpy()
    lowest, width = periods.min(), np.ptp(periods) + 1
    # A cell is one item in one period. One that is short of judgments moves into the item's next.
    cells, cell, held = np.unique(key * width + periods - lowest, return_inverse=True, return_counts=True)
    item, period = np.divmod(cells, width)
    place = np.arange(len(cells)) - np.searchsorted(item, item)
    waiting_since, moves = period.copy(), np.zeros(len(cells), dtype=bool)
    for step in range(1, place.max() + 1):
        later = np.flatnonzero(place == step)
        is_short = held[later - 1] < FULL_ITEM
        in_time = period[later] - waiting_since[later - 1] <= LONGEST_WAIT
        later = later[is_short & in_time]
        held[later] += held[later - 1]
        waiting_since[later] = waiting_since[later - 1]
        moves[later - 1] = True
    stays = np.flatnonzero(~moves)
    return period[stays[np.searchsorted(stays, cell)]] + lowest


class Series(NamedTuple):
    """One thing that is estimated in every period."""

    dimension: str = ""
    team: str = EVERYONE
    """A group's label, or EVERYONE."""
    measure: str = ""
    along: str = ""
    """session, hour, or sentinels for the session as sentinels show it."""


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


def disclose(rows: pd.DataFrame, facts: Facts) -> tuple[pd.DataFrame, set[tuple[int, int]]]:
    """The group that each row is shown in, for each column of groups, and the periods' hours that may be shown.

    Periods share no judgments, so each is settled alone. Where totals could be subtracted down to a few people,
    everyone is preferred to groups, larger groups to smaller ones, and groups to hours."""
    named = {
        column: rows[column].map({NOT_GIVEN: UNRECORDED, **facts.group_names(column)}).fillna(POOLED)
        for column in group_columns(rows)
    }
    shown = {column: np.full(len(rows), EVERYONE, dtype=object) for column in named}
    hours: set[tuple[int, int]] = set()
    for period, at in rows.groupby("period").indices.items():
        raters = rows["rater"].iloc[at]
        breakdowns: list[pd.Series] = []
        for column, values in named.items():
            breakdowns.append(safe_groups(values.iloc[at].astype(str), raters, breakdowns))
            if not breakdowns[-1].isin([POOLED, UNRECORDED]).all():
                shown[column][at] = breakdowns[-1]
        if "hour" in rows:
            busy = safe_groups(rows["hour"].iloc[at].astype(object), raters, breakdowns)
            hours |= {(period, int(each)) for each in busy.unique() if each != POOLED}
    return pd.DataFrame(shown, rows.index).astype("category"), hours


class Periods:
    """`rows` gain `period`, in which their session began, and `tested_in`, in which their item was completed."""

    def __init__(self, rows: pd.DataFrame, facts: Facts) -> None:
        self.facts, self.settings = facts, overridden(Settings(), **facts.settings)
        self.styles = dict(STYLES)
        """For their words and validity. They score nothing, as the rows hold the scores."""
        for name, validity in facts.styles.items():
            self.styles[name] = replace(STYLES.get(name) or Style.named(name), validity=validity)
        self.has_clock = "time" in rows
        self.kind: LogKind = "ratings" if "rating" in rows else "pairs"
        self.strays = pd.Series()
        """The times of rows that are left out for lying far from the rest."""
        # The pairs of a ranking are one piece of work.
        ranking = rows.get("ranking", np.uint64(NOT_GIVEN))
        rows = rows.assign(task=np.where(ranking == NOT_GIVEN, rows["item"], ranking))
        if self.has_clock:
            rows = rows.sort_values(["rater", "time", "task", "item"])
            rows = rows.assign(period=week_of_session(rows, self.settings.session_gap))
            rows["hour"] = (local_seconds(rows) % SECONDS_A_DAY // 3600).astype(int)
            stray = is_stray(rows["period"])
            self.strays, rows = rows.loc[stray, "time"], rows[~stray]
        else:
            rows = with_sessions_joined(rows).sort_values(["rater", "session", "order", "task", "item"])
        rows = rows.reset_index(drop=True)
        rows["tested_in"] = period_of_item(rows)
        # The dimensions of one look at an item stand together.
        key = mixed(rows["rater"], rows["task"], rows["period"])
        rows["ends_look"] = np.append(key[1:] != key[:-1], True)
        rows["answer"] = rows["ends_look"].cumsum() - rows["ends_look"]
        self.rows = rows
        self._rater, self._raters = pd.factorize(rows["rater"])[0], rows["rater"].nunique()
        self.sizes: dict[int, int] = rows.groupby("period").size().to_dict()
        self.numbers = list(self.sizes)
        self.offset = self.numbers[0] - 1
        """The tables count periods from 1, and so give this much less."""
        self.full = full_periods(rows["period"])
        sizes = rows.value_counts(["period", "stretch"]).sort_index().sort_values(kind="stable")
        self.stretch = {int(period): int(stretch) for period, stretch in sizes.index}
        """Each period's. One that holds rows of two stretches is tested on those of the larger part."""
        self.untested = int((rows["stretch"] != rows["tested_in"].map(self.stretch)).sum())
        stretch = self.stretch[self.full[-1]]
        self.lately = [period for period in self.latest(LATELY) if self.stretch[period] == stretch]
        """The latest periods that are in one stretch with the last full one."""
        self.main = Series(self._primary(stretch), EVERYONE, self.settings.style, "session")

        # In a history of under five raters there is no total to hide a part of, so the whole is shown.
        raters = rows.groupby("period")["rater"].nunique()
        self.shown = set(raters.index[(raters >= SMALLEST_GROUP) | (self._raters < SMALLEST_GROUP)])
        """The periods whose figures for everyone may be shown."""
        self._groups, self.shown_hours = disclose(rows, facts)
        self.groups_by_column = {
            (_in_a_log(column), name): Group(self._by(column), name, column == TEAM)
            for column, names in self._groups.items()
            for name in names.cat.categories
            if name != EVERYONE
        }
        self.groups = {group.label: group for group in self.groups_by_column.values()}

    def _primary(self, stretch: int) -> str:
        sizes = self.rows.loc[self.rows["stretch"] == stretch, "dimension"].value_counts().sort_index()
        return next(str(name) for name in (self.facts.dimension, OVERALL, sizes.idxmax()) if name in sizes)

    def subject(self, series: Series) -> str:
        """Completes "a shift in …"."""
        words = self.measure(series.measure).label
        words += {"hour": " over the day", SENTINELS: " on sentinels"}.get(series.along, "")
        if series.dimension != self.main.dimension:
            words += f" on {series.dimension}"
        return f"{words} {self.groups[series.team].place}" if series.team in self.groups else words

    def measure(self, name: str) -> Measure:
        """The registry's record, for its words and its kind."""
        return MEASURES.get(name) or taste_for(self.styles[name], self.kind)

    def columns_without_groups(self, period: int) -> list[str]:
        """The columns of groups that have none to show in a period."""
        groups = self._groups[self.rows["period"] == period]
        return [self._by(column) for column in groups if groups[column].nunique() < 2]

    def rows_of_groups(self, rows: pd.Index) -> Iterator[tuple[Group, np.ndarray]]:
        """Each group, with a mark on those of these `rows` that are shown in it."""
        for column, names in self._groups.loc[rows].items():
            for name in sorted(set(names) - {EVERYONE}):
                yield self.groups_by_column[_in_a_log(column), name], (names == name).to_numpy()

    def may_show(self, log: Log) -> bool:
        return log.every_dimension["rater"].nunique() >= min(SMALLEST_GROUP, self._raters)

    def _by(self, column: str) -> str:
        return self.facts.team_column if column == TEAM else column.removeprefix(BY)

    def latest(self, count: int) -> list[int]:
        """All the periods since the last `count` full ones began."""
        return [period for period in self.numbers if period >= self.full[-count:][0]]

    def key(self, period: int) -> str:
        """As the user types it: a week's Monday, or a delivery's number."""
        return str(monday(period) if self.has_clock else period)

    def name(self, *periods: int) -> str:
        """In order. Those that follow each other are given as a span."""
        spans = []
        for run in np.split(periods, np.flatnonzero(np.diff(periods) > 1) + 1):
            first, last = self.key(run[0]), self.key(run[-1])
            spans.append(first if first == last else f"{first} to {last}")
        one, several = ("the week of", "the weeks of") if self.has_clock else ("delivery", "deliveries")
        return f"{one if len(periods) == 1 else several} {wording.listed(spans)}"

    def span(self, first: int, last: int) -> str:
        return self.name(*range(first, last + 1))

    @property
    def span_lately(self) -> str:
        return self.span(self.lately[0], self.lately[-1])

    def files(self, period: int) -> list[str]:
        """Those that brought the rows that were worked or tested in it. Formats 1 and 2 did not keep them."""
        own = (self.rows["period"] == period) | (self.rows["tested_in"] == period)
        sources = self.rows.reindex(columns=["source"]).loc[own, "source"].dropna().unique()
        return list(dict.fromkeys(self.facts.files[int(source) - 1] for source in sorted(sources) if source))

    def fingerprint(self, period: int) -> str:
        """Changes with anything that the period's audit would read. A kept row can only gain a review."""
        tested, worked, careers = self._sources(period, period)
        read = self.rows.filter(["slot", "review"]).iloc[tested].join(self._groups)
        parts = [pd.util.hash_pandas_object(read, index=False), self.rows["slot"].iloc[worked], careers]
        names = [self._by(column) for column in self._groups]
        method = repr((self.settings, self.facts.styles, self.main, period in self.shown, names))
        content = b"|".join(np.asarray(part).tobytes() for part in parts)
        return hashlib.sha256(content + method.encode()).hexdigest()

    def log(self, first: int, last: int) -> Log | None:
        """The items completed in these periods. States come from their periods' rows alone, so that later
        deliveries leave them as they were."""
        tested, worked, careers = self._sources(first, last)
        if not len(tested):
            return None
        rows = self.rows.iloc[worked]
        rows = rows.drop(columns=rows.filter(regex=f"^({TEAM}$|hour$|{BY})").columns)
        rows = rows.loc[:, rows.loc[tested].notna().any()]
        judgments = with_states(rows, careers, self.settings.session_gap).loc[tested]
        groups = self._groups.loc[tested]
        groups = groups.loc[:, groups.nunique() > 1].rename(columns=_in_a_log)
        meaning = [*self.facts.earlier_meanings, self.facts.meaning][self.stretch[last] - 1]
        return as_log(judgments, groups, self.settings, self.styles, meaning["sides"] == "as shown")

    def log_lately(self) -> Log | None:
        return self.log(self.lately[0], self.lately[-1])

    def _sources(self, first: int, last: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows to test; all the rows of the periods that they come from; and for each of those, how many looks
        its rater had had before those periods."""
        rows, period = self.rows, self.rows["period"].to_numpy()
        in_stretch = rows["stretch"] == self.stretch[last]
        tested = np.flatnonzero(rows["tested_in"].between(first, last) & in_stretch)
        earliest = period[tested].min(initial=first)
        worked = np.flatnonzero(rows["period"].between(earliest, last))
        earlier = self._rater[rows["ends_look"] & (period < earliest)]
        return tested, worked, np.bincount(earlier, minlength=self._raters)[self._rater[worked]]


def _in_a_log(column: str) -> str:
    """A name that none of a log's own columns has. Nor is it taken for one of people, who have their aliases."""
    return f"{column} groups"
