"""Cut a history into periods: calendar weeks, or deliveries where there is no clock."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from audit_helpers.estimating.panel import LATER_SESSIONS
from audit_helpers.measuring.log import Log
from audit_helpers.measuring.sessions import measure_states
from audit_helpers.reading import Reading
from audit_helpers.settings import Settings
from audit_helpers.tools.monitor.compatibility import sides_recorded
from audit_helpers.tools.monitor.recency import full_periods, is_stray
from audit_helpers.tools.monitor.rows import NOT_GIVEN, mixed

_FIRST_MONDAY = date(1970, 1, 5)
SECONDS_A_DAY = 86_400
# An item with fewer judgments than this in a period waits for its others, for at most so many periods.
FULL_ITEM, LONGEST_WAIT = 3, 4
# Without a clock, a session goes on in a later delivery if its order skips no more than this.
_SKIPPED = 10


def local_seconds(rows: pd.DataFrame) -> np.ndarray:
    """Since a Monday's midnight, on the raters' own clock."""
    utc = (rows["time"] - pd.Timestamp(_FIRST_MONDAY, tz="UTC")).dt.total_seconds().to_numpy()
    return utc + 60 * rows["utc_offset"].fillna(0).to_numpy(dtype=float) if "utc_offset" in rows else utc


def latest_period(rows: pd.DataFrame) -> int:
    weeks = local_seconds(rows) // (7 * SECONDS_A_DAY) if "time" in rows else rows["delivery"]
    return int(full_periods(weeks)[-1])


def monday(week: int) -> date:
    return _FIRST_MONDAY + timedelta(weeks=int(week))


class Periods:
    """`rows` gain `period`, in which their session began, and `tested_in`, in which their item was completed."""

    def __init__(self, rows: pd.DataFrame, settings: Settings, meanings: Sequence[Mapping[str, str]]) -> None:
        self.settings, self.meanings, self.has_clock = settings, meanings, "time" in rows
        self.strays = pd.Series()
        """The times of rows that are left out for lying far from the rest."""
        if self.has_clock:
            rows = rows.iloc[np.lexsort((rows["item"], rows["time"].array.asi8, rows["rater"]))]
            rows = rows.assign(period=_week_of_session(rows, settings.session_gap))
            stray = is_stray(rows["period"])
            self.strays, rows = rows.loc[stray, "time"], rows[~stray]
        else:
            rows = _with_sessions_joined(rows).sort_values(["rater", "session", "order", "item"])
        rows = rows.reset_index(drop=True)
        rows["tested_in"] = _period_of_item(rows)
        # The dimensions of one look at an item stand together.
        key = mixed(rows["rater"], rows["item"], rows["period"])
        rows["ends_look"] = np.append(key[1:] != key[:-1], True)
        self.rows = rows
        self._rater = pd.factorize(rows["rater"])[0]
        self._columns = {
            name: column.to_numpy() if column.dtype.kind in "biuf" else column.array
            for name, column in rows.items()
        }
        self._worked = rows.groupby("period").indices
        self._tested = rows.groupby("tested_in").indices
        self.numbers = sorted(int(period) for period in self._worked)
        self.full = full_periods(rows["period"])
        sizes = rows.value_counts(["period", "stretch"]).sort_index().sort_values(kind="stable")
        self.stretch = {int(period): int(stretch) for period, stretch in sizes.index}
        """Each period's. One that holds rows of two stretches is tested on those of the larger part."""
        self.untested = int((rows["stretch"] != rows["tested_in"].map(self.stretch)).sum())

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
        """A row for each time that a rater looked at an item, in each rater's order."""
        columns = self.rows.columns.intersection(
            ["rater", "team", "session", "period", "time", "utc_offset", "duration"]
        )
        ends = self.rows["ends_look"].to_numpy()
        looks = self.rows.loc[ends, columns].reset_index(drop=True)
        if "duration" in looks:
            looks["duration"] = self.rows["duration"].groupby(np.cumsum(ends) - ends).max().astype(float)
        return looks

    def fingerprint(self, first: int, last: int) -> str:
        """Changes with anything that `log` would read. A kept row never changes, so its slot stands for it."""
        tested, worked, careers = self._sources(first, last)
        slots = self.rows["slot"].to_numpy()
        parts = (slots[tested], slots[worked], careers.astype("int64"))
        return hashlib.sha256(b"|".join(part.tobytes() for part in parts)).hexdigest()

    def log(self, first: int, last: int) -> Log | None:
        """The items completed in these periods. States come from their periods' rows alone, so that later
        deliveries leave them as they were."""
        tested, worked, careers = self._sources(first, last)
        if not len(tested):
            return None
        columns = {name: values[worked] for name, values in self._columns.items()}
        own = columns["stretch"] == self.stretch[last]
        columns = {name: values for name, values in columns.items() if not pd.isna(values[own]).all()}
        if (columns["model_first"] == NOT_GIVEN).all():
            del columns["model_first"], columns["model_second"]
        columns |= {
            name: values.astype(float) for name, values in columns.items() if values.dtype == "float32"
        }
        sessions = columns.pop("session")
        if (sessions != NOT_GIVEN).any():
            columns["declared_session"] = np.unique(sessions, return_inverse=True)[1]
        for name in ("rater", "item"):
            columns[name] = np.unique(columns[name], return_inverse=True)[1]
        for_a = np.sign((columns["first"] - 0.5) * columns["side"]).astype(int)
        columns["choice"] = pd.Categorical.from_codes(for_a + 1, ["b", "tie", "a"])
        reasons = ["identical or empty responses", ""]
        columns["left_out"] = pd.Categorical.from_codes(columns["tested"].astype(int), reasons)
        judgments = pd.DataFrame(columns, index=worked)
        states = measure_states(judgments, self.settings.session_gap)
        # With one session a rater, career and position rise together however long the career already was.
        if "career" in states and (states["career"] > states["position"]).mean() >= LATER_SESSIONS:
            states["career"] = states["career"] + careers
        judgments = pd.concat([judgments, states], axis=1)
        if len(tested) < len(worked):
            judgments = judgments.loc[tested]
        judgments["repeat"] = judgments.duplicated(["dimension", "rater", "item"])
        reading = Reading.of(judgments, sides_recorded(self.meanings[self.stretch[last] - 1]))
        return Log(
            every_dimension=judgments,
            dimension=str(judgments["dimension"].iloc[0]),
            settings=self.settings,
            pairs=pd.DataFrame(),
            reading=reading,
        )

    def _sources(self, first: int, last: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows to test; all the rows of the periods that they come from; and for each of those, how many looks
        its rater had had before those periods."""
        tested, period = _positions(self._tested, first, last), self._columns["period"]
        tested = tested[self._columns["stretch"][tested] == self.stretch[last]]
        earliest = period[tested].min(initial=first)
        worked = _positions(self._worked, earliest, last)
        earlier = self._rater[self._columns["ends_look"] & (period < earliest)]
        return tested, worked, np.bincount(earlier, minlength=self._rater.max() + 1)[self._rater[worked]]


def _positions(by_period: dict, first: int, last: int) -> np.ndarray:
    inside = [rows for period, rows in by_period.items() if first <= period <= last]
    return np.sort(np.concatenate([np.zeros(0, dtype=int), *inside]))


def _week_of_session(rows: pd.DataFrame, session_gap: float) -> np.ndarray:
    """So that Sunday's night shift is not cut in two. `rows` are in each rater's order."""
    seconds, rater = local_seconds(rows), rows["rater"].to_numpy()
    opens = np.append(True, (rater[1:] != rater[:-1]) | (np.diff(seconds) > 60 * session_gap))
    opened = seconds[opens][np.cumsum(opens) - 1]
    endless = seconds - opened > SECONDS_A_DAY
    return (np.where(endless, seconds, opened) // (7 * SECONDS_A_DAY)).astype(int)


def _with_sessions_joined(rows: pd.DataFrame) -> pd.DataFrame:
    """Without a clock, a session's name may come round again, or the session may go on in the next delivery."""
    named = rows["session"] != NOT_GIVEN
    if not named.any():
        return rows.assign(period=rows["delivery"].astype(int))
    pieces = rows.groupby(["rater", "session", "delivery"]).agg(
        low=("order", "min"), high=("order", "max"), rank=("session_rank", "min")
    )
    pieces = pieces.reset_index()
    earlier = pieces.groupby(["rater", "session"])["high"].shift()
    goes_on = (pieces["low"] - earlier).between(0, _SKIPPED + 1) & (pieces["low"] < pieces["high"]).any()
    opening = pieces[["delivery", "rank"]].groupby((~goes_on).cumsum()).transform("first")
    pieces["period"] = opening["delivery"].astype(int)
    pieces["number"] = opening.groupby(["delivery", "rank"]).ngroup() + 1
    joined = rows.merge(pieces[["rater", "session", "delivery", "period", "number"]], how="left")
    return joined.assign(session=joined.pop("number"))


def _period_of_item(rows: pd.DataFrame) -> np.ndarray:
    """An item's judgments are compared with each other, so they must be tested in one period."""
    key = pd.factorize(mixed(rows["item"], pd.factorize(rows["dimension"])[0], rows["stretch"]))[0]
    periods = rows["period"].to_numpy()
    lowest, width = periods.min(), np.ptp(periods) + 1
    cells, cell, held = np.unique(key * width + periods - lowest, return_inverse=True, return_counts=True)
    item, period = np.divmod(cells, width)
    place = np.arange(len(cells)) - np.searchsorted(item, item)
    waiting_since, moves = period.copy(), np.zeros(len(cells), dtype=bool)
    for step in range(1, place.max() + 1):
        later = np.flatnonzero(place == step)
        later = later[
            (held[later - 1] < FULL_ITEM) & (period[later] - waiting_since[later - 1] <= LONGEST_WAIT)
        ]
        held[later] += held[later - 1]
        waiting_since[later], moves[later - 1] = waiting_since[later - 1], True
    stays = np.flatnonzero(~moves)
    return period[stays[np.searchsorted(stays, cell)]] + lowest
