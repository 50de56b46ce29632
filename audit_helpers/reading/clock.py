"""Give the joined rows their times, and drop times that say nothing about when the work was done."""

import numpy as np
import pandas as pd

from audit_helpers.reading.cells import refuse_first
from audit_helpers.reading.formats.base import IDENTITY
from audit_helpers.reading.times import read_times
from audit_helpers.settings import Settings, is_timezone

_IMPORT_RATE = 5
"""Separate annotations by one rater within a second, which only an import achieves."""


def add_times(
    rows: pd.DataFrame, column: str, settings: Settings, guesses: list[str], notes: list[str]
) -> None:
    """Replace the text in `time`, which the file calls `column`, and add `utc_offset` and `duration`."""
    zones = rows.get("timezone")
    if zones is not None:
        unknown = [zone for zone in zones.unique() if zone and not is_timezone(zone)]
        problem = (
            "which is no time zone. Use names such as Africa/Nairobi, or add --map timezone= to ignore it."
        )
        refuse_first(zones.isin(unknown), zones, problem)
    # Work order settles the hour that a clock change repeats.
    order = (
        np.argsort(rows["order"].to_numpy(), kind="stable")
        if "order" in rows and "session" not in rows
        else slice(None)
    )
    stamps = [rows[name].iloc[order] for name in ("time", "started") if name in rows]
    times = read_times(
        pd.concat(stamps).rename(column),
        settings,
        None if zones is None else pd.concat([zones.iloc[order]] * len(stamps)),
        pd.concat([rows["rater"].iloc[order] + "\n" * at for at in range(len(stamps))]),
    )
    guesses += times.guesses
    notes += times.notes
    rows["time"] = times.utc.iloc[: len(rows)]
    rows["utc_offset"] = times.offset.iloc[: len(rows)]
    if "started" in rows:
        took = (rows["time"] - times.utc.iloc[len(rows) :]).dt.total_seconds()
        rows["duration"] = (
            rows["duration"].fillna(took.where(took >= 0)) if "duration" in rows else took.where(took >= 0)
        )
    rows["_dated_only"] = not times.has_clock


def drop_false_times(rows: pd.DataFrame, notes: list[str]) -> None:
    time = rows["time"]
    if time.isna().all():
        return
    looks = len(rows[time.notna()].drop_duplicates(["rater", "time", "_pair", "_rest"]))
    span = (time.max() - time.min()).total_seconds()
    false = pd.Series(False, index=rows.index)
    if rows["_dated_only"].any():
        false[:] = True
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
                f"{false.sum():,} judgments carry the time of an import. They are counted, but in no session."
            )
    rows["time"] = time.mask(false)
    rows["utc_offset"] = rows["utc_offset"].where(rows["time"].notna())
    if untimed := int(time.isna().sum()):
        notes.append(f"{untimed:,} judgments have no time. They are counted, but in no session.")
