"""Count a judgment once, however many overlapping exports hold it."""

import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.formats.base import IDENTITY
from audit_helpers.reading.gather import ROWS_A_FILE, Gathered

SHARED_MOMENTS = 0.01
"""Times tell a rater's judgments apart if no more than this share repeat one."""
_FEWEST_RESAVED = 20


def join_resaved_ids(rows: pd.DataFrame, guesses: list[str]) -> None:
    """001 in one file and 1 in another are one rater. Within a file they are two."""
    file = rows["_row"] // ROWS_A_FILE
    if not file.any():
        return
    for name in rows.columns.intersection(["rater", "session", "item"]):
        ids = pd.DataFrame({"id": rows[name], "file": file}).drop_duplicates()
        ids["saved"] = ids["id"].map(names.as_a_spreadsheet_saves)
        ids = ids[~ids["saved"].isin(ids["saved"][ids.duplicated(["saved", "file"])])]
        ids = ids.sort_values("id", key=lambda own: -own.str.len(), kind="stable")
        ids["fullest"] = ids.groupby("saved")["id"].transform("first")
        if len(ids := ids[ids["id"] != ids["fullest"]].drop_duplicates("id")):
            rows[name] = rows[name].map(ids.set_index("id")["fullest"]).fillna(rows[name])
            guesses.append(
                f"Values of {name} that differ between files only as 001 does from 1 were read as one."
            )


def without_duplicates(rows: pd.DataFrame, gathered: Gathered) -> pd.DataFrame:
    same = [name for name in ("rater", "time", "order", "session", "duration") if name in rows]
    duplicate = rows.duplicated([*same, "dimension", "_strength", "_pair", "_rest"]) & rows["_comparable"]
    if (
        "machine" in rows
    ):  # with no time to tell them apart, a model's like verdicts in one file are separate runs
        runs = rows["machine"] & (rows["time"].isna() if "time" in rows else True)
        keys = rows.loc[runs & rows["_comparable"], [*same, "dimension", "_strength", "_pair", "_rest"]]
        again = _in_an_earlier_file(keys, rows["_row"] // ROWS_A_FILE)
        duplicate = duplicate.mask(runs, again)
    if "time" in rows and len(gathered.files) > 1:
        duplicate |= _resaved(rows[~duplicate & rows["time"].notna()]).reindex(rows.index, fill_value=False)
    if IDENTITY in rows:
        # The tool's own id decides. Of two exports, the one given later holds any revision.
        known = rows[IDENTITY] != ""
        keys = rows[[IDENTITY, "dimension", "_pair"]]
        if "time" in rows:  # two installations of a tool hand out the same ids, unless they are UUIDs
            is_uuid = rows[IDENTITY].str.match(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-")
            keys = keys.assign(time=rows["time"].dt.floor("s").mask(is_uuid))
        # One export may call a rater by number and another by address.
        copies = known & keys.duplicated(keep=False)
        last = (
            rows["rater"][copies]
            .groupby([keys[name][copies] for name in keys], dropna=False)
            .transform("last")
        )
        if "time" in rows and rows["time"].nunique() > 1:
            rows["rater"] = rows["rater"].replace(dict(zip(rows["rater"][copies], last, strict=True)))
        again = keys.duplicated(keep="last") | rows[IDENTITY].isin(gathered.tally.rejected)
        duplicate = duplicate.mask(known, again)
    gathered.tally.counts.update((name, "duplicate") for name in rows["dimension"][duplicate])
    if duplicate.all():
        raise InputError(f"{gathered.files[0].name}: the log is empty. Every judgment in it was rejected.")
    return rows[~duplicate].reset_index(drop=True) if duplicate.any() else rows


def _resaved(rows: pd.DataFrame) -> pd.Series:
    """Marks the copies of another file's rows that lost their seconds, or whose texts or columns were changed."""
    file, same = rows["_row"] // ROWS_A_FILE, rows[["rater", "dimension", "_strength"]]
    time, copy = rows["time"].dt.floor("s"), pd.Series(False, rows.index)
    rounded = (time.dt.second == 0).groupby(file).transform("all")
    named = [
        name for name in ("item", "session") if name in rows and (rows[name] != "").groupby(file).any().all()
    ]
    if rounded.any() and not rounded.all():
        pair = (
            rows["item"].replace("", None)
            if "item" in named
            else rows["_pair"].astype("UInt64").replace(0, None)
        )
        for minute in (time.dt.floor("min"), time.dt.round("min"), time.dt.ceil("min")):
            keys = same.assign(minute=minute, pair=pair)[~copy & pair.notna()]
            copy |= _in_an_earlier_file(keys, file + rounded * (file.max() + 1))
    # A rater who makes one judgment at a time cannot have made two in one second.
    alone = ~rounded & (
        same.assign(time=time, file=file).duplicated().groupby(file).transform("mean") <= SHARED_MOMENTS
    )
    keys = same.assign(time=time).join(rows[named])
    again = _in_an_earlier_file(keys[alone & ~copy], file)
    # A few would meet by chance, if two projects shared their raters' ids.
    return copy | again if again.sum() >= max(_FEWEST_RESAVED, SHARED_MOMENTS * alone.sum()) else copy


def _in_an_earlier_file(keys: pd.DataFrame, file: pd.Series) -> pd.Series:
    """Each row stands for one copy in each other file."""
    keys = keys.loc[file[keys.index].sort_values(kind="stable").index]
    turn = keys.assign(file=file).groupby([*keys.columns, "file"], dropna=False).cumcount()
    return keys.assign(turn=turn).duplicated().reindex(file.index, fill_value=False)
