"""Recognise an item whichever way round it was shown, and turn every judgment to one orientation."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from audit_helpers.log.tables import SHARE_FOR_A, Sides, turned
from audit_helpers.reading import Reading
from audit_helpers.reading.cells import hash_texts
from audit_helpers.scoring.texts import BUILT_IN_PARTS, combine_keys

# Where raters meet the same texts this often under different ids, the texts only stand in for the items.
MOST_LOOKS = 2


def orient_items(plain: pd.DataFrame, reading: Reading, styles: Collection[str]) -> pd.DataFrame:
    """One row a judgment, in terms of the item's `first` and `second` response.

    `side` is 1 where `first` was shown as a, else -1. `first` is the share of the choice that it got, and so are
    `prelabel` and `review`. `left_out` is empty, or the reason why the tests skip the judgment.

    A rated response is a pair with itself, whose share is its place on the scale.
    """
    rated, has_texts = "place" in plain, _has_texts(plain)
    side = pd.Series(_side(plain, styles), plain.index)
    item_key = _item_key(plain, has_texts)
    rows = pd.DataFrame(
        {"item_key": item_key, "side": side, "left_out": _reason_left_out(plain, has_texts, rated)}
    )
    shares = {"first": plain["place"] if rated else plain["choice"].map(SHARE_FOR_A)}
    for name in plain.columns.intersection(["prelabel", "review"]):
        shares[name] = _places(plain, name, reading) if rated else plain[name].map(SHARE_FOR_A)
    for name, for_a in shares.items():
        rows[name] = turned(side, for_a.astype(float), 1 - for_a.astype(float))[0]
    if _has_both(plain, "score"):  # The rater gave these, so they belong to the answer.
        rows["score_first"], rows["score_second"] = turned(side, plain["score_a"], plain["score_b"])

    # Without its text, a response is known only as one end of its item.
    first, second = item_key, item_key if rated else ~item_key
    if has_texts.any():
        keys = [key.to_numpy() for key in turned(side, plain["key_a"], plain["key_b"])]
        rows["pair_key"] = keys[0] if rated else combine_keys(*keys)
        first, second = np.where(has_texts, keys, [first, second])
    return rows.assign(first_response=first, second_response=second)


def response_columns(
    plain: pd.DataFrame, styles: Collection[str]
) -> tuple[dict[str, Sides], dict[str, Sides]]:
    """What is known of the responses a and b: that which follows from their texts, and that which the log gave."""
    measured = {}
    if _has_texts(plain).any():
        stems = [
            name.removesuffix("_a") for name in plain if name.startswith("text_") and name.endswith("_a")
        ]
        # The parts of the built-in score go with it, where the user's own replaces it.
        unwanted = ("empty", *(BUILT_IN_PARTS if _has_both(plain, "authenticity") else ()))
        measured = {
            name: stem for stem in (*stems, "key") if (name := stem.removeprefix("text_")) not in unwanted
        }
    given = {name: name for name in (*styles, "model")} | {"custom": "style"}

    def sides(stems: Mapping[str, str]) -> dict[str, Sides]:
        return {name: (plain[f"{s}_a"], plain[f"{s}_b"]) for name, s in stems.items() if _has_both(plain, s)}

    return sides(measured), sides(given)


def _places(plain: pd.DataFrame, name: str, reading: Reading) -> pd.Series:
    """Ratings as places on their dimension's scale, from 0 to 1."""
    low, high = pd.DataFrame(reading.scales).T.loc[plain["dimension"]].to_numpy(dtype=float).T
    return (pd.to_numeric(plain[name], errors="coerce") - low) / (high - low)


def _has_texts(plain: pd.DataFrame) -> np.ndarray:
    if "key_a" not in plain:
        return np.zeros(len(plain), dtype=bool)
    return ((plain["text_empty_a"] == 0) | (plain["text_empty_b"] == 0)).to_numpy()


def _has_both(plain: pd.DataFrame, name: str) -> bool:
    return f"{name}_a" in plain and f"{name}_b" in plain


def _side(plain: pd.DataFrame, styles: Collection[str]) -> np.ndarray:
    side = np.zeros(len(plain))
    for name in dict.fromkeys(("key", "model", "authenticity", "style", *styles)):
        if _has_both(plain, name):
            a, b = plain[f"{name}_a"], plain[f"{name}_b"]
            side = np.where(side != 0, side, (a < b).to_numpy(dtype=float) - (a > b).to_numpy(dtype=float))
    return np.where(side == 0, 1.0, side)


def _unordered(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return combine_keys(np.minimum(a, b), np.maximum(a, b))


def _item_key(plain: pd.DataFrame, has_texts: np.ndarray) -> np.ndarray:
    """The same texts are one item whatever their ids, and an id that covers several pairs is split."""
    content = models = np.zeros(len(plain), dtype="uint64")
    known = has_texts.copy()
    if _has_both(plain, "model"):
        content = models = _unordered(*(hash_texts(plain[f"model_{side}"].fillna("")) for side in "ab"))
        if "prompt_key" in plain:
            content = combine_keys(content, plain["prompt_key"].to_numpy())
            known |= (plain["prompt_length"] > 0).to_numpy()
    if has_texts.any():
        texts = _unordered(plain["key_a"].to_numpy(), plain["key_b"].to_numpy())
        content = np.where(has_texts, texts, content)
    if "item" in plain:
        named = plain["item"].fillna("")
        with_id = combine_keys(content, hash_texts(named))
        by_texts = has_texts.any() and not _texts_stand_in(plain, content, with_id)
        # Other models that happened to write the same texts were set as another comparison, and stay one.
        content = np.where(has_texts & by_texts, combine_keys(content, models), with_id)
        known |= (named != "").to_numpy()
    return np.where(known, content, pd.util.hash_array(np.arange(len(plain))))


def _texts_stand_in(plain: pd.DataFrame, texts: np.ndarray, with_id: np.ndarray) -> bool:
    """As where every row's responses are "Image 1" and "Image 2"."""
    if len(pd.unique(texts)) * MOST_LOOKS >= len(pd.unique(with_id)):
        return False
    looks = pd.DataFrame({"rater": plain["rater"], "texts": texts, "id": with_id}).drop_duplicates()
    return len(looks) > MOST_LOOKS * len(looks.drop_duplicates(["rater", "texts"]))


def _reason_left_out(plain: pd.DataFrame, has_texts: np.ndarray, rated: bool) -> np.ndarray:
    reason = np.full(len(plain), "", dtype=object)
    if has_texts.any():
        identical = has_texts & (plain["key_a"] == plain["key_b"]) & (not rated)
        if _has_both(plain, "authenticity"):  # The texts may be stand-ins, and the scores real.
            identical &= ~((plain["authenticity_a"] - plain["authenticity_b"]).abs() > 0)
        reason[identical] = "identical responses"
        empty = (plain["text_empty_a"] + plain["text_empty_b"] > 0).to_numpy()
        # With scores of the user's own, a row without texts can still be tested.
        reason[empty & has_texts if _has_both(plain, "authenticity") else empty] = "an empty response"
    if "attention_check" in plain:
        reason[plain["attention_check"].fillna(False).to_numpy(dtype=bool)] = "an attention check"
    return reason
