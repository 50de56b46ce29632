"""Know a kept judgment again, though its export has changed. Taken for new, it would count twice."""

import numpy as np
import pandas as pd

from audit_helpers.reading.duplicates import SHARED_MOMENTS
from audit_helpers.tools.monitor.rows import NOT_GIVEN, answer_for_a

ROUNDED_TIME = pd.Timedelta(minutes=1)
_ANOTHER_ZONE = pd.Timedelta(hours=26)
_FEWEST_MIRRORED, _MIRRORED_SHARE = 20, 0.95
_FEWEST_RENAMED = 3
_COPIED_RIGHT = 0.98
_PROOF = np.log(1_000)
_WHO = ("rater", "session", "dimension")


def slots_as_kept(rows: pd.DataFrame, kept: pd.DataFrame) -> np.ndarray:
    """Each row's slot: that of a kept row which this export should hold and does not, if it stands in its place."""
    if rows.empty or kept.empty:
        return rows["slot"].to_numpy()
    if "time" in rows:
        start, end = rows["time"].min() - _ANOTHER_ZONE, rows["time"].max() + _ANOTHER_ZONE
        kept = kept[kept["time"].between(start, end)]
        rules = [_moved, _rescored, _renamed, _reworded, _mirrored]
    else:
        rules = [_rescored_without_a_clock]
    if (rows["session"] == NOT_GIVEN).all() or (kept["session"] == NOT_GIVEN).all():
        rows, kept = rows.assign(session=NOT_GIVEN), kept.assign(session=NOT_GIVEN)
    rows, kept = _comparable(rows), _comparable(kept)
    for rule in rules:
        if rows["slot"].isin(kept["slot"]).all():
            break
        found = rule(rows, kept)
        rows.loc[found.index, "slot"] = found.to_numpy(dtype="uint64")
    return rows["slot"].to_numpy()


def _comparable(rows: pd.DataFrame) -> pd.DataFrame:
    """With the `second` of each row, and its `answer` as the export held it, before any `swapped` was applied."""
    answer = answer_for_a(rows)
    if "swapped" in rows:
        answer = answer.mask(rows["swapped"] == 1, -answer)
    rows = rows.assign(answer=answer + 0.0)  # Adding turns -0.0 into 0.0.
    return rows.assign(second=rows["time"].dt.floor("s")) if "time" in rows else rows


def _unmatched(rows: pd.DataFrame, kept: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that look new, and the kept rows that look missing."""
    return rows[~rows["slot"].isin(kept["slot"])], kept[~kept["slot"].isin(rows["slot"])]


def _in_turn(unknown: pd.DataFrame, missing: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Pairs of rows that agree on `keys`, first with first and second with second. The kept row's columns end in
    `_kept`, and the index is the delivered row's."""
    unknown = unknown.assign(turn=unknown.groupby(keys, dropna=False).cumcount())
    missing = missing.assign(turn=missing.groupby(keys, dropna=False).cumcount())
    pairs = unknown.reset_index(names="row").merge(missing, on=[*keys, "turn"], suffixes=("", "_kept"))
    return pairs.set_index("row")


def _alone(unknown: pd.DataFrame, missing: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """As `_in_turn`, but only where the keys leave no choice."""
    unknown, missing = (rows.drop_duplicates(keys, keep=False) for rows in (unknown, missing))
    return _in_turn(unknown, missing, keys)


def _without(
    pairs: pd.DataFrame, rows: pd.DataFrame, kept: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    return rows.drop(pairs.index), kept[~kept["slot"].isin(pairs["slot_kept"])]


def _moved(rows: pd.DataFrame, kept: pd.DataFrame) -> pd.Series:
    """The same rater and pair, at another time."""
    look = ["rater", "item", "dimension"]
    unknown, missing = _unmatched(rows, kept)
    pairs = _alone(unknown, missing, look)
    inside = pairs["time_kept"].between(rows["time"].min() - ROUNDED_TIME, rows["time"].max() + ROUNDED_TIME)
    # If the whole export has moved, so have its ends.
    all_moved = inside.sum() > len(unknown.drop_duplicates(look, keep=False)) / 2
    return pairs["slot_kept"] if all_moved else pairs.loc[inside, "slot_kept"]


def _reworded(rows: pd.DataFrame, kept: pd.DataFrame) -> pd.Series:
    """Without item ids a pair is known by its texts. Where a rater makes one judgment at a time, another pair in
    the place of a kept one is that judgment with its texts changed."""
    moment = [*_WHO, "second"]
    kept = kept[kept["second"].between(rows["second"].min(), rows["second"].max())]
    slots = _alone(*_unmatched(rows, kept), moment)["slot_kept"]
    one_at_a_time = not any(table.duplicated(moment).mean() > SHARED_MOMENTS for table in (rows, kept))
    # Unless the export holds most of these raters' kept rows, it is other work that met them by chance.
    held = len(slots) + kept["slot"].isin(rows["slot"]).sum()
    is_same_work = held > kept["rater"].isin(rows["rater"]).sum() / 2
    return slots if one_at_a_time and is_same_work else slots[:0]


def _mirrored(rows: pd.DataFrame, kept: pd.DataFrame) -> pd.Series:
    """Where times are shared or rounded, no one row proves anything. But if nearly all that look new repeat the
    rater, minute and choice of those that look missing, the export only names its pairs in another way."""
    unknown, missing = _unmatched(rows, kept)
    unknown = _during(unknown, kept).sort_values(["content", "time"])
    missing = _during(missing, rows).sort_values(["content", "time"])
    for rounding in ("floor", "round"):
        for table in (unknown, missing):
            table["minute"] = getattr(table["time"].dt, rounding)("min")
        slots = _in_turn(unknown, missing, [*_WHO, "minute", "answer"])["slot_kept"]
        if len(slots) >= max(_FEWEST_MIRRORED, _MIRRORED_SHARE * max(len(missing), len(unknown))):
            return slots
    return slots[:0]


def _during(rows: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Those within the minutes that their rater's rows span in `other`."""
    times = other.groupby("rater")["time"]
    start = (times.min() - ROUNDED_TIME).reindex(rows["rater"]).array
    end = (times.max() + ROUNDED_TIME).reindex(rows["rater"]).array
    return rows[rows["time"].between(start, end, inclusive="neither")]


def _of_earlier_stretches(rows: pd.DataFrame, kept: pd.DataFrame) -> pd.DataFrame:
    return kept[kept["stretch"] < rows["stretch"].iloc[0]]


def _rescored(rows: pd.DataFrame, kept: pd.DataFrame) -> pd.Series:
    """In an earlier stretch the same texts may have had another hash, so only the rater and the second are sure."""
    unknown, missing = _unmatched(rows, kept)
    missing = _of_earlier_stretches(rows, missing)
    if missing.empty:
        return missing["slot"]
    moment, found = ["rater", "dimension", "second"], []
    for telling in (["content", "answer"], ["answer"], []):
        found.append(_in_turn(unknown, missing, [*moment, *telling])[[*moment, "slot_kept"]])
        unknown, missing = _without(found[-1], unknown, missing)
    pairs = pd.concat(found)
    # A rounded clock gives the last row of one export and the first of the next the same time.
    only_at_the_edge = pairs.groupby("rater")["second"].transform("nunique") == 1
    only_at_the_edge &= pairs["rater"].isin(unknown["rater"]) & (rows["second"].dt.second == 0).all()
    return pairs.loc[~only_at_the_edge, "slot_kept"]


def _renamed(rows: pd.DataFrame, kept: pd.DataFrame) -> pd.Series:
    """An upgrade may read a rater's id differently. Then a new id repeats nearly all of a vanished one's work."""
    unknown, missing = _unmatched(rows, kept)
    missing = _of_earlier_stretches(rows, missing[~missing["rater"].isin(rows["rater"])])
    missing = missing[missing["second"].between(rows["second"].min(), rows["second"].max())]
    keys = ["dimension", "second", "answer"]
    met = unknown[["rater", *keys]].drop_duplicates()
    moments = missing[["rater", *keys]].drop_duplicates()
    shared = met.merge(moments, on=keys, suffixes=("", "_kept")).value_counts(["rater_kept", "rater"])
    shared = shared.reset_index(name="moments")
    needed = _MIRRORED_SHARE * shared["rater_kept"].map(moments["rater"].value_counts())
    names = shared[shared["moments"] >= needed.clip(lower=_FEWEST_RENAMED)].drop_duplicates("rater_kept")
    renamed = missing.rename(columns={"rater": "rater_kept"}).merge(names[["rater_kept", "rater"]])
    return _in_turn(unknown, renamed, ["rater", *keys])["slot_kept"]


def _rescored_without_a_clock(rows: pd.DataFrame, kept: pd.DataFrame) -> pd.Series:
    """An order may restart with each delivery, so a place in it proves nothing. Work of an earlier stretch has
    come again if the answers in its places are the same too."""
    place = [*_WHO, "order"]
    # Where several rows have one place, a kept delivery may be any of the export's runs.
    rows = rows.assign(run=rows.groupby(place).cumcount().fillna(0))
    unknown, missing = _unmatched(rows, kept)
    found = [missing["slot"][:0]]
    for _, delivered in _of_earlier_stretches(rows, missing).groupby("delivery"):
        for _, run in unknown.groupby("run"):
            pairs = _in_turn(run, delivered, place)
            pairs = pairs[_same_work(pairs)]
            found.append(pairs["slot_kept"])
            unknown, delivered = _without(pairs, unknown, delivered)
    return pd.concat(found)


def _same_work(pairs: pd.DataFrame) -> pd.Series:
    """Marks the raters whose answers repeat their kept ones, by the likelihood ratio of a copy against chance."""
    same = pairs["answer"] == pairs["answer_kept"]
    habit = pairs.groupby(["rater", "answer_kept"])["answer"].transform("size")
    by_chance = (habit + 1) / (pairs.groupby("rater")["answer"].transform("size") + 2)
    ratio = (_COPIED_RIGHT / by_chance).where(same, (1 - _COPIED_RIGHT) / (1 - by_chance))
    evidence = np.log(ratio).groupby(pairs["rater"]).transform("sum")
    # A short run proves little, unless the export as a whole is a copy.
    is_a_copy = same.all() or np.log(ratio).sum() > _PROOF or evidence.max() > _PROOF
    return (evidence > 0) & is_a_copy
