"""Know a kept judgment again, though its export has changed. Taken for new, it would count twice."""

import numpy as np
import pandas as pd

from audit_helpers.reading.duplicates import SHARED_MOMENTS
from audit_helpers.tools.monitor.rows import NOT_GIVEN

ROUNDED_TIME = pd.Timedelta(minutes=1)
_ANOTHER_ZONE = pd.Timedelta(hours=26)
_FEWEST_MIRRORED, _MIRRORED_SHARE = 20, 0.95
_MIRROR = ["rater", "session", "dimension", "minute", "choice"]


def slots_as_kept(rows: pd.DataFrame, kept: pd.DataFrame) -> np.ndarray:
    """Each row's slot: that of a kept row which this export should hold and does not, if it stands in its place."""
    if rows.empty:
        return rows["slot"].to_numpy()
    kept = kept[kept["time"].between(rows["time"].min() - _ANOTHER_ZONE, rows["time"].max() + _ANOTHER_ZONE)]
    if (rows["session"] == NOT_GIVEN).all() or (kept["session"] == NOT_GIVEN).all():
        rows, kept = rows.assign(session=NOT_GIVEN), kept.assign(session=NOT_GIVEN)
    for match in (_slots_of_moved_rows, _slots_of_reworded_rows, _slots_of_mirrored_rows):
        rows = rows.assign(slot=match(rows, kept))
    return rows["slot"].to_numpy()


def _slots_of_moved_rows(rows: pd.DataFrame, kept: pd.DataFrame) -> np.ndarray:
    """The same rater and pair, at another time."""
    look, slots = ["rater", "item", "dimension"], rows["slot"].to_numpy().copy()
    start, end = rows["time"].min(), rows["time"].max()
    missing = kept.loc[~kept["slot"].isin(slots), [*look, "time", "slot"]].drop_duplicates(look, keep=False)
    unknown = rows.loc[~rows["slot"].isin(kept["slot"]), [*look, "time"]].drop_duplicates(look, keep=False)
    pairs = unknown.reset_index().merge(missing, on=look, suffixes=("", "_kept"))
    moved = pairs["time_kept"].between(start - ROUNDED_TIME, end + ROUNDED_TIME)
    if moved.sum() > len(unknown) / 2:  # The whole export has moved, and so have its ends.
        moved[:] = True
    slots[pairs.loc[moved, "index"]] = pairs.loc[moved, "slot"]
    return slots


def _slots_of_reworded_rows(rows: pd.DataFrame, kept: pd.DataFrame) -> np.ndarray:
    """Without item ids a pair is known by its texts. Where a rater makes one judgment at a time, another pair in
    the place of a kept one is that judgment with its texts changed."""
    moment, slots = ["rater", "session", "dimension", "time"], rows["slot"].to_numpy().copy()
    given, kept = (
        table[[*moment, "slot"]].assign(time=table["time"].dt.floor("s")) for table in (rows, kept)
    )
    kept = kept[kept["time"].between(given["time"].min(), given["time"].max())]
    if given.duplicated(moment).mean() > SHARED_MOMENTS or kept.duplicated(moment).mean() > SHARED_MOMENTS:
        return slots
    missing = kept[~kept["slot"].isin(slots)].drop_duplicates(moment, keep=False)
    unknown = given[~given["slot"].isin(kept["slot"])].drop_duplicates(moment, keep=False)
    pairs = unknown.reset_index().merge(missing, on=moment, suffixes=("", "_kept"))
    # Unless the export holds most of these raters' kept rows, it is other work that met them by chance.
    theirs = kept["rater"].isin(given["rater"])
    if len(pairs) + kept["slot"].isin(slots).sum() > theirs.sum() / 2:
        slots[pairs["index"]] = pairs["slot_kept"]
    return slots


def _slots_of_mirrored_rows(rows: pd.DataFrame, kept: pd.DataFrame) -> np.ndarray:
    """Where times are shared or rounded, no one row proves anything. But if nearly all that look new repeat the
    rater, minute and choice of those that look missing, the export only names its pairs in another way."""
    slots = rows["slot"].to_numpy().copy()
    missing = _during(kept[~kept["slot"].isin(slots)], rows)
    unknown = _during(rows[~rows["slot"].isin(kept["slot"])], kept)
    for to_minute in ("floor", "round"):
        pairs = _by_minute(unknown, to_minute).reset_index(names="row")
        pairs = pairs.merge(_by_minute(missing, to_minute), on=[*_MIRROR, "turn"], suffixes=("", "_kept"))
        if len(pairs) >= max(_FEWEST_MIRRORED, _MIRRORED_SHARE * max(len(missing), len(unknown))):
            slots[pairs["row"]] = pairs["slot_kept"]
            break
    return slots


def _during(rows: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Those within the minutes that their rater's rows span in `other`."""
    span = other.groupby("rater")["time"].agg(["min", "max"]).reindex(rows["rater"]).set_axis(rows.index)
    return rows[(rows["time"] > span["min"] - ROUNDED_TIME) & (rows["time"] < span["max"] + ROUNDED_TIME)]


def _by_minute(rows: pd.DataFrame, to_minute: str) -> pd.DataFrame:
    rows = rows.sort_values(["content", "time"], kind="stable")
    rows = rows.assign(
        minute=getattr(rows["time"].dt, to_minute)("min"),
        choice=np.sign((rows["first"] - 0.5) * rows["side"]) + 0.0,
    )
    return rows[[*_MIRROR, "slot"]].assign(turn=rows.groupby(_MIRROR).cumcount())
