"""Signs that the process is being pushed. Each takes a sustained pattern, and none says who.

`looks` are in each rater's order of time.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.log.disclosure import POOLED
from audit_helpers.tools.monitor.alerts import Alert
from audit_helpers.tools.monitor.periods import EVERYONE, SECONDS_A_DAY, Group, Periods, Series, local_seconds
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
OVERLOAD, LIGHTEST_OVERLOAD = 1.5, 50
MOSTLY = 0.9
WORKING_DAYS, ON_MORE_DAYS = 5, 1.8
FEWEST_USUAL_WEEKS, MOST_USUAL_WEEKS, NEW_NORMAL = 3, 26, 13
FAST_LOOKS, FAST_SHARE = 20, 0.2
FAST_IN_ALL, FAST_SHARE_OF_ALL, FAST_IN_ONE_DAY = 50, 0.005, 100
DAYS_OF_ONE_ID, DAYS_OF_ANY = 2, 5
FEWEST_CHANGED, CHANGED_SHARE, CHANGED_SHARE_OF_RATER = 25, 0.01, 0.2
_PLACED = ["slot", "period", "rater", "answer"]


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


def _pauses_and_pages(looks: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    pause = looks["time"].diff().dt.total_seconds().where(looks["rater"].duplicated()).to_numpy()
    # Where bursts are the rule, with time to read between them, the tool saves a page row by row.
    reading = (pause > 2 * FASTEST[1]) & (pause < 3 * LONGEST_LOOK)
    bursts = (pause < ONE_SLOW_SUBMIT).mean() > 0.5 and reading.mean() > 0.02
    same_page = pause < (ONE_SLOW_SUBMIT if bursts else ONE_SUBMIT)
    return pause, np.cumsum(~same_page) - 1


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

    def is_the_days_rule(marks: pd.Series) -> pd.Series:
        return marks.groupby([looks["rater"], looks["day"]]).transform("mean") >= OVERLAPPING_SHARE

    overlapping = early & ~queued
    return (overlapping & is_the_days_rule(overlapping) & ~is_the_days_rule(early & queued)).to_numpy()


def marked_looks(periods: Periods) -> pd.DataFrame:
    """A row for each time that a rater looked at an item, with its `day`, its `seconds`, and whether it was
    `too_fast` or `in_two_sessions`. `row` is its last in the periods' rows."""
    rows = periods.rows
    looks = rows.filter(["rater", "session", "period", "time", "utc_offset", "hour"])[rows["ends_look"]]
    looks = looks.reset_index(names="row")
    if "duration" in rows:
        looks["duration"] = rows["duration"].groupby(rows["answer"]).max().astype(float)
    looks = looks.assign(day=looks["period"], in_two_sessions=False)
    if periods.has_clock:
        looks["day"] = (local_seconds(looks) // SECONDS_A_DAY).astype(int)
        looks["in_two_sessions"] = _returns_to_a_session(looks) | _overlaps(looks)
    return looks.join(too_fast(looks))


def process_signs(periods: Periods, looks: pd.DataFrame, changes: pd.DataFrame) -> Iterator[Alert]:
    if periods.has_clock and periods.shown:
        everyone = list(_overload(periods, looks[looks["period"].isin(periods.shown)], None))
        yield from everyone
        weeks = {seen.last_seen for seen in everyone}
        for group, own in periods.rows_of_groups(pd.Index(looks["row"])):
            if group.name != POOLED and _is_their_work(looks, own):
                signs = _overload(periods, looks[own], group)
                yield from (seen for seen in signs if seen.last_seen not in weeks)
    yield from _speed(periods, looks)
    yield from _two_sessions(periods, looks)
    yield from _changed_rows(periods, looks, changes)


def _is_their_work(looks: pd.DataFrame, own: np.ndarray) -> bool:
    """True of a site, and not of a category: more of one category is no more work for anybody."""
    share = pd.Series(own).groupby([looks["period"], looks["rater"]]).mean()
    return bool(share[share > 0].median() > MOSTLY)


def _overload(periods: Periods, looks: pd.DataFrame, group: Group | None) -> Iterator[Alert]:
    by_rater = looks.groupby(["period", "rater"]).size()
    loads = by_rater.groupby("period").agg(["median", "mean", "size"])
    loads["daily"] = loads["median"] / looks.groupby("period")["day"].nunique().clip(upper=WORKING_DAYS)
    by_day = looks.groupby(["period", "day"]).size().div(loads["size"], level="period").groupby("day").sum()

    def is_overloaded(week: int, before: list[int]) -> bool:
        if len(before) < FEWEST_USUAL_WEEKS or week - 1 not in loads.index:
            return False
        typical = loads.loc[before].median()
        lighter = loads.loc[[week - 1, week]].min()
        factor = _unusual_factor(loads.loc[before, "median"].to_numpy())
        days = by_day.reindex(range(7 * week - 7, 7 * week + 7), fill_value=0)
        # One busy week need not start on a Monday.
        rest = days.sum() - days.rolling(7).sum().max()
        rise = lighter / typical
        own_rises = (by_rater.loc[week] / by_rater.loc[before].groupby("rater").median()).dropna()
        return (
            lighter["median"] >= max(factor * typical["median"], LIGHTEST_OVERLOAD)
            and rest >= OVERLOAD * typical["mean"]
            # Full weeks after holidays are no overload, and nor is the leaving of those who did little.
            and (rise["daily"] >= OVERLOAD or rise["median"] >= ON_MORE_DAYS)
            and (own_rises.empty or own_rises.median() >= OVERLOAD)
        )

    usual: list[int] = []
    run: list[int] = []
    for week in loads.index:
        earlier = [one for one in usual if one != week - 1]
        before = earlier[-MOST_USUAL_WEEKS:]
        if not is_overloaded(week, before):
            usual, run = [*usual, week], []
            continue
        where = f" {group.place}" if group else ""
        message = (
            f"Overload{where}, over {periods.span(week - 1, week)}. The median rater made "
            f"{loads.loc[[week - 1, week], 'median'].mean():,.0f} judgments a week, "
            f"against a usual {loads.loc[before, 'median'].median():,.0f}."
        )
        yield Alert("overload", week, message, Series(team=group.label if group else EVERYONE))
        usual, run = earlier, [*run, week]
        if len(run) >= NEW_NORMAL:
            usual, run = run, []


def _unusual_factor(loads: np.ndarray) -> float:
    """A team whose volume always swings needs a larger rise. The median deviation ignores a holiday or a rush."""
    logs = np.log(loads)
    deviation = 1.4826 * np.median(np.abs(logs - np.median(logs)))
    spread = deviation * np.sqrt(1 + np.pi / 2 / len(logs))
    rare = special.stdtrit(len(logs) / 2, 0.99) * spread
    return max(OVERLOAD, np.exp(min(rare, 10)))


def _speed(periods: Periods, looks: pd.DataFrame) -> Iterator[Alert]:
    totals = looks["period"].value_counts()
    by_rater = looks.groupby(["period", "rater"])["too_fast"]
    habit = (by_rater.transform("sum") >= FAST_LOOKS) & (by_rater.transform("mean") >= FAST_SHARE)
    for period, fast in looks[habit & looks["too_fast"]].groupby("period"):
        repeated = len(fast.drop_duplicates(["rater", "day"])) > 1 or len(fast) >= FAST_IN_ONE_DAY
        if repeated and len(fast) >= max(FAST_IN_ALL, FAST_SHARE_OF_ALL * totals[period]):
            message = (
                f"Impossible speeds in {periods.name(period)}. {len(fast):,} judgments took under "
                f"{fast['limit'].iloc[0]:.2g} seconds each, {len(fast) / totals[period]:.1%} of all."
            )
            yield Alert("speed", period, message)


def _two_sessions(periods: Periods, looks: pd.DataFrame) -> Iterator[Alert]:
    counts = looks[looks["in_two_sessions"]].groupby(["period", "rater", "day"]).size()
    days = counts[counts >= FEWEST_IN_TWO].reset_index(name="looks")
    for week in days["period"].unique().tolist():
        recent = days[days["period"].between(week - 1, week)]
        if recent["rater"].value_counts().max() >= DAYS_OF_ONE_ID or len(recent) >= DAYS_OF_ANY:
            yield Alert(
                "two_sessions",
                week,
                f"Two sessions at once, over {periods.span(recent['period'].min(), week)}. "
                "Work was open in two places under one id, day after day, "
                "as when an account is shared, or one person works in several tabs.",
            )


def placed_changes(periods: Periods, changes: pd.DataFrame) -> pd.DataFrame:
    """Each changed row's `period`, `rater` and `answer`, and the period in which the change was `noticed`."""
    if changes.empty:
        return periods.rows.loc[[], _PLACED].assign(noticed=0)
    placed = changes.merge(periods.rows[_PLACED], on="slot")
    numbers = np.array(periods.numbers)
    placed["noticed"] = numbers[(np.searchsorted(numbers, placed["noticed"], side="right") - 1).clip(0)]
    return placed.drop_duplicates(["slot", "noticed"])


def _changed_rows(periods: Periods, looks: pd.DataFrame, changes: pd.DataFrame) -> Iterator[Alert]:
    for noticed, rows in changes.groupby("noticed"):
        rewritten = False
        for unit, share in ((["period"], CHANGED_SHARE), (["period", "rater"], CHANGED_SHARE_OF_RATER)):
            changed = rows.drop_duplicates("answer").groupby(unit).size()
            among = looks.groupby(unit).size().reindex(changed.index)
            rewritten |= changed[changed >= share * among].sum() >= FEWEST_CHANGED
        if rewritten:
            yield Alert(
                "changed_rows",
                noticed,
                f"Past rows have changed. {len(rows):,} rows of "
                f"{periods.span(rows['period'].min(), rows['period'].max())} came again with another answer, text, "
                "score or time. The history keeps them as first delivered.",
            )
