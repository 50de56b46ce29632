"""How far the raters of one item are alike, in their choices and in their states."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Agreement:
    items: int
    """Those with two or more raters."""
    raw: float | None
    """The mean of `agreement_with_others`."""
    alpha: float | None
    """Krippendorff's: nominal for choices, and interval for ratings. Undefined where there is one label everywhere."""


def agreement_with_others(looks: pd.DataFrame) -> pd.Series:
    """The share of the item's other raters who made the same choice; NaN if there are none.

    For ratings it is 1 less the mean distance. `looks` are first looks: agreeing with oneself is not agreement.
    """
    item = looks["item"].to_numpy()
    others = np.bincount(item)[item] - 1
    if "rating" in looks:
        alike = others - _distance_to_others(looks)
    else:
        answer = 3 * item + (2 * looks["first"].to_numpy()).astype(int)
        alike = np.bincount(answer)[answer] - 1
    return pd.Series(alike / np.where(others > 0, others, np.nan), looks.index)


def _distance_to_others(looks: pd.DataFrame) -> np.ndarray:
    """Σⱼ|xᵢ − xⱼ| within each item, from running sums of the sorted ratings, so that no pair is listed."""
    ordered = looks[["item", "first"]].sort_values(["item", "first"])
    place = ordered["first"]
    by_item = place.groupby(ordered["item"])
    count = by_item.cumcount() + 1
    below = place * count - by_item.cumsum()
    above = by_item.transform("sum") - by_item.cumsum() - place * (by_item.transform("size") - count)
    return (below + above).loc[looks.index].to_numpy()


def measure_agreement(judgments: pd.DataFrame) -> Agreement:
    looks = judgments.loc[~judgments["repeat"]].filter(["item", "first", "choice", "rating"])
    shared = looks[looks.duplicated("item", keep=False)]
    items = shared["item"].nunique()
    totals = shared["first" if "rating" in shared else "choice"].value_counts().to_numpy()
    if len(totals) < 2:
        return Agreement(items, None, None)
    raw = float(agreement_with_others(shared).mean())
    if "rating" in shared:  # An item counts once for each of its ratings.
        within_items = shared.groupby("item")["first"].transform("var").mean()
        return Agreement(items, raw, float(1 - within_items / shared["first"].var()))
    chance = float(totals @ (totals - 1) / (len(shared) * (len(shared) - 1)))
    return Agreement(items, raw, (raw - chance) / (1 - chance))


def intraclass_correlation(values: np.ndarray, groups: np.ndarray) -> float:
    """One-way ICC(1,1) for groups of unequal size, which pingouin does not take. NaN if nothing varies."""
    code = pd.factorize(groups)[0]
    size, count = np.bincount(code), len(code)
    means = np.bincount(code, values) / size
    if len(size) < 2 or count == len(size) or values.var() == 0:
        return float("nan")
    between = (size * (means - values.mean()) ** 2).sum() / (len(size) - 1)
    within = ((values - means[code]) ** 2).sum() / (count - len(size))
    typical = (count - (size**2).sum() / count) / (len(size) - 1)
    return float((between - within) / (between + (typical - 1) * within))
