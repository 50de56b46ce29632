"""Know a row again: as a copy in overlapping exports, another look at one item, or part of one answer.

That takes knowing who the raters are: which ids name one person.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading import names
from audit_helpers.reading.cells import as_text, has_text, hash_texts, is_blank
from audit_helpers.reading.flat import ANSWER, IDENTITY
from audit_helpers.reading.result import HASHED, OWN, ROWS_A_FILE

HASHED_TEXTS = ("prompt", "response_a", "response_b")
_SCORES = ("authenticity_a", "authenticity_b", "style_a", "style_b")
_BY_CHANCE = 0.02
"""Up to this share of separate pairs may look like a ranking, as after a double click."""
SHARED_MOMENTS = 0.01
"""Times tell a rater's judgments apart if no more than this share repeat one."""
_FEWEST_RESAVED = 20
_SAME = ("rater", "time", "order", "session", "duration", "dimension", "_strength", "_pair", "_rest")


def with_keys(rows: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Add `_item`, and what tells a duplicate: `_pair`, `_rest` and `_comparable`.

    `others` is the file's remaining columns. Without a moment and an item to go by, only rows that are the same
    in all of those are duplicates.
    """
    hashes = _hashes(rows)
    scores = [_hash(rows[own].round(6).astype("str").fillna("")) if own in rows else None for own in _SCORES]
    timed = np.any([~is_blank(rows[own]) for own in ("time", "order") if own in rows], axis=0)
    named = (hashes["item"] | hashes["response_a"] | hashes["response_b"]) != 0
    is_told = timed & named
    rest = np.uint64(0) if is_told.all() else np.where(is_told, np.uint64(0), hash_rows(others))
    keys = {"_item": item_keys(rows, hashes), "_pair": _combined([*hashes.values(), *scores], len(rows))}
    for side in "ab" if "response_b" in rows and "prompt" in rows else "":
        keys[f"_key_{side}"] = (hashes["prompt"] + hashes[f"response_{side}"]).astype("uint32")
    return rows.assign(**keys, _rest=rest, _comparable=timed | named)


def answer_ids(rows: pd.DataFrame) -> np.ndarray | None:
    """A number that the judgments of one piece of work share. None if each is an answer of its own.

    A ranking that was saved as pairs shows in pairs that a rater submitted in one second, and that share a response.
    """
    ids = np.arange(len(rows))
    if ANSWER in rows:
        work = rows[["_row"]].assign(answer=rows[ANSWER].fillna(pd.Series(-1 - ids, rows.index)))
        ids = work.groupby(list(work.columns), sort=False).ngroup().to_numpy()
    elif {"_key_a", "time"} <= set(rows.columns) and rows["time"].dt.second.any():
        at_once = rows.duplicated(["rater", "time", "dimension"], keep=False) & rows["time"].notna()
        at = np.flatnonzero(at_once & rows["_has_texts"] & ~rows["_no_prompt"])
        if not len(at):
            return None
        pairs = rows[["rater", "time", "_item", "_key_a", "_key_b"]].iloc[at].assign(id=ids[at])
        pairs = pairs[pairs.groupby(["rater", "time"])["_item"].transform("nunique") > 1]
        ends = pairs.melt(["rater", "time", "id"], ["_key_a", "_key_b"], ignore_index=False)
        for _ in range(2):  # any two pairs of a ranking or a pick are joined by a third
            lowest = ends.groupby(["rater", "time", "value"])["id"].transform("min")
            ends["id"] = lowest.groupby(level=0).transform("min")
        # A page of separate pairs may repeat a response by chance.
        ends = ends[ends.groupby(["rater", "time"])["id"].transform("nunique") == 1]
        if ends.index.nunique() < _BY_CHANCE * len(rows):
            return None
        ids[rows.index.get_indexer(ends.index)] = ends["id"]
    else:
        return None
    is_shared = pd.DataFrame({"id": ids, "dimension": rows["dimension"].array}).duplicated().any()
    return pd.factorize(ids)[0] if is_shared else None


def item_keys(rows: pd.DataFrame, hashes: dict[str, np.ndarray] | None = None) -> np.ndarray:
    """A number for what was shown, whichever way round; 0 where nothing tells."""
    hashes = hashes or _hashes(rows)
    responses, models = (hashes[f"{name}_a"] + hashes[f"{name}_b"] for name in ("response", "model"))
    by_texts = _combined([hashes["prompt"], responses], len(rows))
    by_names = _combined([hashes["item"], hashes["prompt"], models], len(rows))
    is_named = (hashes["item"] != 0) | ((hashes["prompt"] != 0) & (models != 0))
    return np.where(responses != 0, by_texts, np.where(is_named, by_names, np.uint64(0)))


def hash_rows(table: pd.DataFrame) -> np.ndarray:
    """A number for each distinct row; 0 for an empty one."""
    return _combined((_hash(as_text(table[column])) for column in sorted(table.columns)), len(table))


def _combined(hashes: Iterable[np.ndarray | None], size: int) -> np.ndarray:
    total = np.zeros(size, dtype="uint64")
    for at, each in enumerate(hashes):
        if each is not None:
            total += each * np.uint64(2 * at + 1)
    return total


def _hashes(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """An absent column and an empty cell are both 0."""
    hashes = dict.fromkeys(("item", *HASHED_TEXTS, "model_a", "model_b"), np.zeros(len(rows), dtype="uint64"))
    return hashes | {name: _hash(rows[name], rows.get(name + HASHED)) for name in hashes if name in rows}


def _hash(texts: pd.Series, known: pd.Series | None = None) -> np.ndarray:
    return np.where(has_text(texts), hash_texts(texts) if known is None else known, np.uint64(0))


def copies_in(rows: pd.DataFrame, rejected: set[str]) -> pd.Series:
    """Marks the copies. `rejected` is the identities of the judgments that any export rejects."""
    file, same = rows["_row"] // ROWS_A_FILE, [own for own in _SAME if own in rows]
    duplicate = rows.duplicated(same) & rows["_comparable"]
    if "machine" in rows:  # without times, a model's like verdicts in one file are separate runs
        runs = rows["machine"] & (rows["time"].isna() if "time" in rows else True)
        again = _in_an_earlier_file(rows.loc[runs & rows["_comparable"], same], file)
        duplicate = duplicate.mask(runs, again)
    if "time" in rows and file.any():
        duplicate |= _resaved(rows[~duplicate & rows["time"].notna()]).reindex(rows.index, fill_value=False)
    if IDENTITY in rows:
        # The tool's own id decides. Of two exports, the one given later holds any revision.
        known = rows[IDENTITY] != ""
        keys = rows[[IDENTITY, "dimension", "_pair"]]
        if "time" in rows:  # two installations of a tool hand out the same ids, unless they are UUIDs
            is_uuid = rows[IDENTITY].str.match(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-")
            keys = keys.assign(time=rows["time"].dt.floor("s").mask(is_uuid))
        if "time" in rows and rows["time"].nunique() > 1:
            # One export may call a rater by number and another by address.
            copies = keys.assign(rater=rows["rater"])[known & keys.duplicated(keep=False)]
            last = copies.groupby(list(keys), dropna=False)["rater"].transform("last")
            rows["rater"] = rows["rater"].replace(dict(zip(copies["rater"], last, strict=True)))
        duplicate = duplicate.mask(known, keys.duplicated(keep="last") | rows[IDENTITY].isin(rejected))
    return duplicate


def _resaved(rows: pd.DataFrame) -> pd.Series:
    """Marks the copies of another file's rows that lost their seconds, or whose texts or columns were changed."""
    file, same = rows["_row"] // ROWS_A_FILE, rows[["rater", "dimension", "_strength"]]
    time, copy = rows["time"].dt.floor("s"), pd.Series(False, rows.index)
    rounded = (time.dt.second == 0).groupby(file).transform("all")
    ids = rows.filter(["item", "session"])
    named = [own for own in ids if (ids[own] != "").groupby(file).any().all()]
    if rounded.any() and not rounded.all():
        pair, nothing = (rows["item"], "") if "item" in named else (rows["_pair"], 0)
        for minute in (time.dt.floor("min"), time.dt.round("min"), time.dt.ceil("min")):
            keys = same.assign(minute=minute, pair=pair)[~copy & (pair != nothing)]
            copy |= _in_an_earlier_file(keys, file + rounded * (file.max() + 1))
    # A rater who makes one judgment at a time cannot have made two in one second.
    at_once = same.assign(time=time, file=file).duplicated().groupby(file).transform("mean")
    alone = ~rounded & (at_once <= SHARED_MOMENTS)
    keys = same.assign(time=time).join(rows[named])
    again = _in_an_earlier_file(keys[alone & ~copy], file)
    # A few would meet by chance, if two projects shared their raters' ids.
    return copy | again if again.sum() >= max(_FEWEST_RESAVED, SHARED_MOMENTS * alone.sum()) else copy


def _in_an_earlier_file(keys: pd.DataFrame, file: pd.Series) -> pd.Series:
    """Each row stands for one copy in each other file."""
    keys = keys.loc[file[keys.index].sort_values(kind="stable").index]
    turn = keys.assign(file=file).groupby([*keys.columns, "file"], dropna=False).cumcount()
    return keys.assign(turn=turn).duplicated().reindex(file.index, fill_value=False)


def link_planned_raters(rows: pd.DataFrame, guesses: list[str]) -> None:
    """Each user is the rater that most of their planned tasks were for, in all of the tool's files."""
    if OWN + "planned_rater" not in rows:
        return
    planned = as_text(rows[OWN + "planned_rater"]).rename("planned")
    done = pd.concat([rows["rater"], planned], axis=1)[planned != ""].value_counts().reset_index()
    done["share"] = done["count"] / done.groupby("rater")["count"].transform("sum")
    links = done.drop_duplicates("rater")
    if not (links["rater"] != links["planned"]).mean() > 0.5:  # The tool has the log's own ids.
        return
    if (links["share"] <= 0.5).any():
        raise InputError(
            "one user of the tool did tasks that were planned for several raters, so who they are is unknown.",
            "In the export, put each rater's own id in place of the tool's. If each task was done by the rater "
            "it was planned for, that is its planned_rater.",
            code="unlinked_raters",
        )
    # Where two users shared a rater's tasks, the one who did fewer is someone new.
    ids = links.drop_duplicates("planned").set_index("rater")["planned"]
    file = rows["_row"] // ROWS_A_FILE
    has_own_ids = rows["rater"].isin(done["planned"]) & ~file.isin(file[planned != ""])
    of_the_log = has_own_ids.groupby(file).transform("any")
    rows["rater"] = rows["rater"].where(of_the_log, rows["rater"].map(ids).fillna(rows["rater"]))
    guesses.append(f"Took {len(ids):,} of the tool's users for the raters that their tasks were planned for.")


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
            guesses.append(f"Values of {name} that differ between files as 001 does from 1 were read as one.")
