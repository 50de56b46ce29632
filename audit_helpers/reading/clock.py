"""Give the joined rows their times, and drop times that say nothing about when the work was done."""

import numpy as np
import pandas as pd

from audit_helpers.reading.cells import refuse_first
from audit_helpers.reading.formats.base import IDENTITY
from audit_helpers.reading.times import Times, read_times
from audit_helpers.settings import Settings, is_timezone

_IMPORT_RATE = 5
"""Separate annotations by one rater within a second, which only an import achieves."""


def add_times(
    rows: pd.DataFrame, columns: dict[str, str], settings: Settings, guesses: list[str], notes: list[str]
) -> None:
    """Replace the text in `time` and add `utc_offset` and `duration`. `columns` is for errors."""
    zones = rows.get("timezone")
    if zones is not None:
        unknown = [zone for zone in zones.unique() if zone and not is_timezone(zone)]
        problem = (
            "which is no time zone. Use names such as Africa/Nairobi, or add --map timezone= to ignore it."
        )
        refuse_first(zones.isin(unknown), zones, problem)
    work = rows[[name for name in ("rater", "time", "started", "timezone", "_utc") if name in rows]]
    if "order" in rows and "session" not in rows:  # work order settles the hour that a clock change repeats
        work = work.iloc[np.argsort(rows["order"].to_numpy(), kind="stable")]

    def read(name: str) -> Times:
        texts = work[name].rename(columns.get(name, name))
        return read_times(texts, settings, work.get("timezone"), work["rater"], work["_utc"].to_numpy())

    times = read("time")
    guesses += times.guesses
    notes += times.notes
    rows["time"], rows["utc_offset"] = times.utc, times.offset
    if "started" in rows and ("duration" not in rows or rows["duration"].isna().any()):
        took = (rows["time"] - read("started").utc).dt.total_seconds()
        rows["duration"] = rows.get("duration", took * np.nan).fillna(took.where(took >= 0))
    rows["_dated_only"] = not times.has_clock


def drop_false_times(rows: pd.DataFrame, notes: list[str]) -> list[str]:
    time = rows["time"]
    if time.isna().all():
        return []
    looks = len(rows[time.notna()].drop_duplicates(["rater", "time", "_pair", "_rest"]))
    span = (time.max() - time.min()).total_seconds()
    false = pd.Series(False, index=rows.index)
    if rows["_dated_only"].any():
        false[:] = True
        if (
            "order" in rows
            and rows["order"].notna().any()
            and not ("session" in rows and rows["session"].any())
        ):
            rows["session"] = time.dt.strftime("%Y-%m-%d").fillna("")
            notes.append("The log has dates but no times of day, so each rater's day is read as one session.")
        else:
            notes.append("The log has dates but no times of day, so no sessions can be read from it.")
    elif time.count() > 1 and span <= min(looks / 10, 2 + looks / 200):
        false[:] = True
        notes.append(
            "All judgments carry one time, as after an import, so no sessions can be read from them."
        )
    elif rows["_reimports"].any():
        annotation = rows[IDENTITY].str.replace(r"/.*", "", regex=True)
        burst = annotation.groupby([rows["rater"], time.dt.floor("s")]).transform("nunique") >= _IMPORT_RATE
        burst &= rows["_reimports"] & (time.dt.second + time.dt.microsecond > 0).any()
        false = time.dt.floor("s").isin(time[burst].dt.floor("s")) & rows["_reimports"]
        if false.any():
            notes.append(
                f"{false.mean():.1%} of judgments carry the time of an import. "
                "They are counted, but in no session."
            )
    rows["time"] = time.mask(false)
    rows["utc_offset"] = rows["utc_offset"].where(rows["time"].notna())
    if untimed := time.isna().mean():
        notes.append(f"{untimed:.1%} of judgments have no time. They are counted, but in no session.")
    return []
