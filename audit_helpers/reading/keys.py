"""The numbers by which a row is known again: as a duplicate, or as another look at the same item."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from audit_helpers.reading.cells import as_text, has_text, hash_texts
from audit_helpers.reading.sides import HASHED

HASHED_TEXTS = ("prompt", "response_a", "response_b")
_BY_CHANCE = 0.02
"""Up to this share of separate pairs may look like a ranking, as after a double click."""
_SCORES = ("authenticity_a", "authenticity_b", "style_a", "style_b")


def with_text_hashes(rows: pd.DataFrame) -> pd.DataFrame:
    """Hashing is much of the cost of a long text, so it is done once."""
    return rows.assign(**{name + HASHED: hash_texts(rows[name]) for name in HASHED_TEXTS if name in rows})


def with_keys(rows: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Add `_item`, and what tells a duplicate: `_pair`, `_rest` and `_comparable`.

    `others` is the file's remaining columns. Without a moment and an item to go by, only rows that are the same
    in all of those are duplicates.
    """
    hashes = _hashes(rows)
    scores = [
        _hash(rows[name].round(6).astype("str").fillna("")) if name in rows else None for name in _SCORES
    ]
    timed, named = _filled(rows, "time", "order"), _filled(rows, "item", "response_a", "response_b")
    rest = np.zeros(len(rows), dtype="uint64")
    if not (timed & named).all():
        rest = combined((_hash(as_text(others[column])) for column in sorted(others.columns)), len(rows))
    sides = "ab" if "response_b" in rows and "prompt" in rows else ""
    responses = {
        f"_key_{side}": (hashes["prompt"] + hashes[f"response_{side}"]).astype("uint32") for side in sides
    }
    return rows.assign(
        _item=item_keys(rows, hashes),
        _pair=combined([*hashes.values(), *scores], len(rows)),
        _rest=np.where(timed & named, np.uint64(0), rest),
        _comparable=timed | named,
        **responses,
    )


def answer_ids(rows: pd.DataFrame) -> np.ndarray | None:
    """A number that the pairs of one ranking or pick share. None if each pair is an answer of its own.

    A ranking that was saved as pairs shows in pairs that a rater submitted in one second, and that share a response.
    """
    ids = np.arange(len(rows))
    if "_answer" in rows:
        work = rows[["_row"]].assign(answer=rows["_answer"].fillna(pd.Series(-1 - ids, rows.index)))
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
            ends["id"] = (
                ends.groupby(["rater", "time", "value"])["id"]
                .transform("min")
                .groupby(level=0)
                .transform("min")
            )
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
    by_texts = combined([hashes["prompt"], responses], len(rows))
    by_names = combined([hashes["item"], hashes["prompt"], models], len(rows))
    is_named = (hashes["item"] != 0) | ((hashes["prompt"] != 0) & (models != 0))
    return np.where(responses != 0, by_texts, np.where(is_named, by_names, np.uint64(0)))


def item_names(table: pd.DataFrame) -> pd.Series:
    """An id for each distinct row of `table`."""
    keys = combined((_hash(as_text(table[column])) for column in sorted(table.columns)), len(table))
    return pd.Series([f"{key:016x}" if key else "" for key in keys.tolist()], index=table.index, dtype="str")


def combined(hashes: Iterable[np.ndarray | None], size: int) -> np.ndarray:
    total = np.zeros(size, dtype="uint64")
    for at, each in enumerate(hashes):
        if each is not None:
            total += each * np.uint64(2 * at + 1)
    return total


def _hashes(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    """An absent column and an empty cell are both 0."""
    hashes = {}
    for name in ("item", *HASHED_TEXTS, "model_a", "model_b"):
        if name + HASHED in rows:
            hashes[name] = np.where(_is_filled(rows[name]), rows[name + HASHED].to_numpy(), np.uint64(0))
        else:
            hashes[name] = _hash(rows[name]) if name in rows else np.zeros(len(rows), dtype="uint64")
    return hashes


def _hash(texts: pd.Series) -> np.ndarray:
    return np.where(_is_filled(texts), hash_texts(texts), np.uint64(0))


def _is_filled(cells: pd.Series) -> np.ndarray:
    if isinstance(cells.dtype, pd.StringDtype):
        return has_text(cells)
    return cells.notna().to_numpy()


def _filled(rows: pd.DataFrame, *columns: str) -> np.ndarray:
    filled = np.zeros(len(rows), dtype=bool)
    for name in rows.columns.intersection(columns):
        if not filled.all():
            filled |= _is_filled(rows[name])
    return filled
