"""Give the joined rows their times, and drop times that say nothing about when the work was done."""

import numpy as np
import pandas as pd

from audit_helpers.reading.formats.base import IDENTITY
from audit_helpers.reading.gather import ROWS_A_FILE
from audit_helpers.reading.times import Times, check_zones, read_times
from audit_helpers.settings import Settings

_BURST = 5
"""So many annotations in a row, each within a second of the last, are an import."""
_FEW = 0.01
"""Up to this share of bare dates gets a note, and no warning: some programs write midnight so."""


def add_times(
    rows: pd.DataFrame, columns: dict[str, str], settings: Settings, guesses: list[str], notes: list[str]
) -> None:
    """Replace the text in `time` and add `utc_offset` and `duration`. `columns` is for errors."""
    if "timezone" in rows:
        check_zones(rows["timezone"])
    work = rows[[name for name in ("rater", "time", "started", "timezone", "_utc", "_row") if name in rows]]
    if "order" in rows and "session" not in rows:  # work order settles the hour that a clock change repeats
        work = work.iloc[np.argsort(rows["order"].to_numpy(), kind="stable")]

    def read(name: str) -> Times:
        texts = work[name].rename(columns.get(name, name))
        return read_times(
            texts,
            settings,
            files=work["_row"].to_numpy() // ROWS_A_FILE,
            zones=work.get("timezone"),
            raters=work["rater"],
            in_utc=work["_utc"].to_numpy(),
        )

    times = read("time")
    guesses += times.guesses
    notes += times.notes
    rows["time"], rows["utc_offset"] = times.utc, times.offset
    if "started" in rows and ("duration" not in rows or rows["duration"].isna().any()):
        started = read("started")
        took = (times.utc - started.utc).dt.total_seconds().where(times.has_clock & started.has_clock)
        rows["duration"] = rows.get("duration", took * np.nan).fillna(took.where(took >= 0))
    rows["_dated_only"] = times.utc.notna() & (~times.has_clock | _lone_midnights(times, work["rater"]))


def _lone_midnights(times: Times, raters: pd.Series) -> pd.Series:
    """Bare dates that were saved among times as 00:00:00. Real work at midnight has other work near it."""
    wall = times.wall
    day = wall.dt.round("D")
    midnight = wall == day
    if midnight.sum() < 2:
        return pd.Series(False, index=wall.index)
    near = ~midnight & ((wall - day).abs() <= pd.Timedelta(hours=2))
    return midnight & ~near.groupby([raters, day], dropna=False).transform("any")


def drop_false_times(rows: pd.DataFrame, notes: list[str]) -> list[str]:
    """Blank the bare dates, and the times of an import. Returns any warnings."""
    time = rows["time"]
    if time.isna().all():
        return []
    warnings: list[str] = []
    false = rows["_dated_only"].astype(bool)
    if false.sum() == time.count():
        notes.append(_sessions_from_dates(rows))
    elif _is_one_moment(rows.loc[~false & time.notna(), ["rater", "time", "_pair", "_rest"]]):
        false = time.notna()
        notes.append(
            "All judgments carry one time or nearly, as after an import, so no sessions can be read from them."
        )
    else:
        if false.any():
            bare = (
                f"{false.mean():.1%} of judgments have a date but no time of day, so they are in no session."
            )
            (warnings if false.mean() > _FEW else notes).append(bare)
        imported = _imported(rows) & ~false
        if imported.any():
            notes.append(
                f"{imported.mean():.1%} of judgments carry the time of an import. They are counted, but in no session."
            )
        false |= imported
    rows["time"] = time.mask(false)
    rows["utc_offset"] = rows["utc_offset"].where(rows["time"].notna())
    if untimed := time.isna().mean():
        notes.append(f"{untimed:.1%} of judgments have no time. They are counted, but in no session.")
    return warnings


def _sessions_from_dates(rows: pd.DataFrame) -> str:
    """With an order of work and no sessions, each day becomes one. Returns a note of what was done."""
    has_order = "order" in rows and rows["order"].notna().any()
    if not has_order or ("session" in rows and rows["session"].any()):
        return "The log has dates but no times of day, so no sessions can be read from it."
    rows["session"] = rows["time"].dt.strftime("%Y-%m-%d").fillna("")
    return "The log has dates but no times of day, so each rater's day is read as one session."


def _is_one_moment(timed: pd.DataFrame) -> bool:
    """Whether all the judgments were made faster than their raters could have made them."""
    span = (timed["time"].max() - timed["time"].min()).total_seconds()
    if len(timed) < 2 or span > len(timed):
        return False
    looks = len(timed.drop_duplicates())
    return span <= max(min(looks / 10, 2 + looks / 200), 0.8 * (looks / timed["rater"].nunique() - _BURST))


def _imported(rows: pd.DataFrame) -> pd.Series:
    """The rows that a tool stamped as it imported them, or synced them from storage."""
    time = rows["time"]
    if not rows["_reimports"].any() or not (time.dt.second + time.dt.microsecond > 0).any():
        return pd.Series(False, index=rows.index)
    work = rows.reindex(columns=["rater", "time", "duration"])
    work["annotation"] = rows[IDENTITY].str.replace(r"/.*", "", regex=True)
    work = work[rows["_reimports"] & time.notna()].drop_duplicates().sort_values("time")
    # A rater who really clicked that fast has durations to show for it.
    stamps = [_bursts(own["time"]) for _, own in work[~(work["duration"] <= 2)].groupby("rater")]
    if "duration" in rows:  # The tool times work that is done in it, so the rest may be anyone's import.
        stamps.append(_bursts(work["time"][work["duration"].isna()]))
    return time.dt.floor("s").isin(pd.concat([time[:0], *stamps]).dt.floor("s")) & rows["_reimports"]


def _bursts(times: pd.Series) -> pd.Series:
    runs = (times.diff() > pd.Timedelta(seconds=1)).cumsum()
    return times[runs.groupby(runs).transform("size") >= _BURST]
