"""Mark the looks that one person at work could not have produced. `looks` are in each rater's order of time."""

import numpy as np
import pandas as pd

from audit_helpers.tools.monitor.rows import NOT_GIVEN, mixed

# Too fast is under a tenth of the team's usual time, but within these seconds.
FASTEST, SHARE_OF_USUAL = (2.0, 5.0), 0.1
# Rows saved within this many seconds of each other were submitted together, as a page.
ONE_SUBMIT, ONE_SLOW_SUBMIT = 0.25, 1.0
# Durations this many times shorter than the clock shows are not in seconds.
OTHER_UNIT = 20
LONGEST_LOOK = 600
ROUNDING = 5
FEWEST_IN_TWO, OVERLAPPING_SHARE = 10, 0.25
OPENED_AHEAD = 4


def too_fast(looks: pd.DataFrame) -> pd.DataFrame:
    """Columns: `seconds` that a look took, where known; the period's `limit`; and `too_fast`."""
    by_clock = pd.Series(np.nan, looks.index)
    if "time" in looks:
        pause, page = _pauses_and_pages(looks)
        opening = pause[np.append(True, np.diff(page) > 0)]
        by_clock[:] = (opening / np.bincount(page))[page]
    reported = looks["duration"].where(looks["duration"] > 0) if "duration" in looks else by_clock
    if reported.median() * OTHER_UNIT < by_clock.median():
        reported = by_clock
    seconds = reported.fillna(by_clock.where(by_clock < LONGEST_LOOK))
    # The slowest period so far sets the limit, so that a whole team cannot lower it by speeding up.
    usual = seconds.groupby(looks["period"]).median().fillna(0).cummax()
    limit = looks["period"].map((usual * SHARE_OF_USUAL).clip(*FASTEST))
    # Tasks opened together and sent one after another are quick by the clock, but not ten times running.
    sustained = by_clock.rolling(FEWEST_IN_TWO).max() < limit
    return pd.DataFrame({"seconds": seconds, "limit": limit, "too_fast": (seconds < limit) | sustained})


def in_two_sessions(looks: pd.DataFrame) -> np.ndarray:
    if "time" not in looks:
        return np.zeros(len(looks), dtype=bool)
    return _returns_to_a_session(looks) | _overlaps(looks)


def _pauses_and_pages(looks: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    pause = looks["time"].diff().dt.total_seconds().where(looks["rater"].duplicated()).to_numpy()
    # Where bursts are the rule, with time to read between them, the tool saves a page row by row.
    bursts = (pause < ONE_SLOW_SUBMIT).mean() > 0.5 and (
        (pause > 2 * FASTEST[1]) & (pause < 3 * LONGEST_LOOK)
    ).mean() > 0.02
    return pause, np.cumsum(~(pause < (ONE_SLOW_SUBMIT if bursts else ONE_SUBMIT))) - 1


def _returns_to_a_session(looks: pd.DataFrame) -> np.ndarray:
    """Work that goes back and forth between two of the log's own sessions."""
    session = mixed(looks["rater"], looks["session"])
    away = looks["time"].groupby(session).diff().dt.total_seconds().to_numpy()
    switched = np.append(False, session[1:] != session[:-1])
    # Within one tick of a rounded clock the order is unknown, so only a later time counts as going back.
    return switched & (away > 0) & (away < LONGEST_LOOK) & (looks["session"] != NOT_GIVEN).to_numpy()


def _overlaps(looks: pd.DataFrame) -> np.ndarray:
    """Looks that began before the one before was submitted, on days when that was the rule."""
    if "duration" not in looks:
        return np.zeros(len(looks), dtype=bool)
    pause, page = _pauses_and_pages(looks)
    took = looks["duration"].where(np.bincount(page)[page] == 1)
    ended = (looks["time"] - looks["time"].min()).dt.total_seconds()
    began = ended - took
    to_the_minute = (looks["time"].dt.second == 0).groupby(looks["period"]).transform("all")
    slack = np.where(to_the_minute, 60 + ROUNDING, ROUNDING)
    early = took - pause > slack
    # One person may take several tasks at once and work through them: those begin together, or far ahead.
    queued = (began.diff().abs() <= slack) | (began < ended.groupby(looks["rater"]).shift(OPENED_AHEAD))
    by_day = [looks["rater"], looks["day"]]
    overlapping, hoarded = (
        (early & kind).groupby(by_day).transform("mean") >= OVERLAPPING_SHARE for kind in (~queued, queued)
    )
    return (early & ~queued & overlapping & ~hoarded).to_numpy()
