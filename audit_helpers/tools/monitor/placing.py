"""Place each row in a period: a calendar week, or a delivery where there is no clock."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from audit_helpers.tools.monitor.recency import full_periods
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


def hour_of_day(rows: pd.DataFrame) -> np.ndarray:
    return (local_seconds(rows) % SECONDS_A_DAY // 3600).astype(int)


def monday(week: int) -> date:
    return _FIRST_MONDAY + timedelta(weeks=int(week))


def week_of_session(rows: pd.DataFrame, session_gap: float) -> np.ndarray:
    """So that Sunday's night shift is not cut in two. `rows` are in each rater's order."""
    seconds, rater = local_seconds(rows), rows["rater"].to_numpy()
    opens = np.append(True, (rater[1:] != rater[:-1]) | (np.diff(seconds) > 60 * session_gap))
    opened = seconds[opens][np.cumsum(opens) - 1]
    endless = seconds - opened > SECONDS_A_DAY
    return (np.where(endless, seconds, opened) // (7 * SECONDS_A_DAY)).astype(int)


def with_sessions_joined(rows: pd.DataFrame) -> pd.DataFrame:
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


def period_of_item(rows: pd.DataFrame) -> np.ndarray:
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
