"""Recognise an item whichever way round it was shown, and turn every judgment to one orientation."""

import numpy as np
import pandas as pd

from audit_helpers.measuring.texts import RESPONSE_MEASURES, combine_keys
from audit_helpers.reading.cells import hash_texts

SHARE_FOR_A = {"a": 1.0, "tie": 0.5, "b": 0.0}


def orient_items(plain: pd.DataFrame) -> pd.DataFrame:
    """One row a judgment, in terms of the item's `first` and `second` response.

    `side` is 1 where `first` was shown as a, else -1. `first` is the share of the choice that it got.
    `left_out` is empty, or the reason why the tests skip the judgment.
    """
    has_texts = _has_texts(plain)
    side = _side(plain)
    share_for_a = plain["choice"].map(SHARE_FOR_A).to_numpy(dtype=float)
    item_key = _item_key(plain, has_texts)
    oriented = {
        "item": pd.factorize(item_key, sort=True)[0],
        "item_key": item_key,
        "side": side,
        "first": np.where(side > 0, share_for_a, 1 - share_for_a),
        "left_out": _reason_left_out(plain, has_texts),
    }
    for name, (a, b) in _paired_columns(plain, has_texts).items():
        oriented[f"{name}_first"] = np.where(side > 0, a, b)
        oriented[f"{name}_second"] = np.where(side > 0, b, a)
    if has_texts.any():
        oriented["pair_key"] = combine_keys(oriented["key_first"], oriented["key_second"])
    return pd.DataFrame(oriented, index=plain.index)


def _has_texts(plain: pd.DataFrame) -> np.ndarray:
    if "key_a" not in plain:
        return np.zeros(len(plain), dtype=bool)
    return ((plain["text_empty_a"] == 0) | (plain["text_empty_b"] == 0)).to_numpy()


def _has_both(plain: pd.DataFrame, name: str) -> bool:
    return f"{name}_a" in plain and f"{name}_b" in plain


def _side(plain: pd.DataFrame) -> np.ndarray:
    side = np.zeros(len(plain))
    for name in ("key", "model", "authenticity", "style"):
        if _has_both(plain, name):
            a, b = plain[f"{name}_a"], plain[f"{name}_b"]
            side = np.where(side != 0, side, (a < b).to_numpy(dtype=float) - (a > b).to_numpy(dtype=float))
    return np.where(side == 0, 1.0, side)


def _unordered(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return combine_keys(np.minimum(a, b), np.maximum(a, b))


def _item_key(plain: pd.DataFrame, has_texts: np.ndarray) -> np.ndarray:
    """An id that covers several different pairs (a prompt's, say) is split, or unlike pairs would be compared."""
    content = np.zeros(len(plain), dtype="uint64")
    known = has_texts.copy()
    if _has_both(plain, "model"):
        content = _unordered(*(hash_texts(plain[f"model_{side}"].fillna("")) for side in "ab"))
        if "prompt_key" in plain:
            content = combine_keys(content, plain["prompt_key"].to_numpy())
            known |= (plain["prompt_length"] > 0).to_numpy()
    if has_texts.any():
        texts = _unordered(plain["key_a"].to_numpy(), plain["key_b"].to_numpy())
        content = np.where(has_texts, texts, content)
    if "item" in plain:
        named = plain["item"].fillna("")
        content = combine_keys(content, hash_texts(named))
        known |= (named != "").to_numpy()
    return np.where(known, content, pd.util.hash_array(np.arange(len(plain))))


def _paired_columns(plain: pd.DataFrame, has_texts: np.ndarray) -> dict[str, tuple[pd.Series, pd.Series]]:
    sources = {name: f"text_{name}" for name in RESPONSE_MEASURES if name != "empty" and has_texts.any()}
    if _has_both(plain, "authenticity"):
        # The families belong to the built-in score, which the user's own replaces.
        sources = {name: sources[name] for name in ("length", "formatting") if name in sources}
        sources["authenticity"] = "authenticity"
    sources |= {"custom": "style", "model": "model"}
    if has_texts.any():
        sources["key"] = "key"
    return {
        name: (plain[f"{source}_a"], plain[f"{source}_b"])
        for name, source in sources.items()
        if _has_both(plain, source)
    }


def _reason_left_out(plain: pd.DataFrame, has_texts: np.ndarray) -> np.ndarray:
    reason = np.full(len(plain), "", dtype=object)
    if has_texts.any():
        identical = has_texts & (plain["key_a"] == plain["key_b"])
        if _has_both(plain, "authenticity"):  # The texts may be stand-ins, and the scores real.
            identical &= ~((plain["authenticity_a"] - plain["authenticity_b"]).abs() > 0)
        reason[identical] = "identical responses"
        empty = (plain["text_empty_a"] + plain["text_empty_b"] > 0).to_numpy()
        # With scores of the user's own, a row without texts can still be tested.
        reason[empty & has_texts if _has_both(plain, "authenticity") else empty] = "an empty response"
    if "attention_check" in plain:
        reason[plain["attention_check"].fillna(False).to_numpy(dtype=bool)] = "an attention check"
    return reason
