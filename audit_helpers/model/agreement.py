"""How far the raters of one item are alike, in their choices and in their states."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Agreement:
    items: int
    """Those with two or more raters."""
    raw: float | None
    """The share of pairs of raters who made the same choice. For ratings: 1 less their mean distance on the scale."""
    alpha: float | None
    """Krippendorff's: nominal for choices, and interval for ratings. Undefined where there is one label everywhere."""


def measure_agreement(judgments: pd.DataFrame) -> Agreement:
    """From first looks only: a rater agreeing with themselves is not agreement."""
    looks = judgments[~judgments["repeat"]]
    if "rating" in looks:
        return _agreement_of_ratings(looks)
    answer = looks["item"].to_numpy() * 3 + (looks["first"].to_numpy() * 2).astype(int)
    counts = np.bincount(answer, minlength=3 * (answer.max(initial=0) // 3 + 1)).reshape(-1, 3)
    shared = counts.sum(axis=1) >= 2
    counts = counts[shared]
    totals = looks.loc[shared[looks["item"].to_numpy()], "choice"].value_counts().to_numpy()
    if len(totals) < 2:
        return Agreement(len(counts), None, None)
    raters, values = counts.sum(axis=1), counts.sum()
    raw = float(((counts * (counts - 1)).sum(axis=1) / (raters - 1)).sum() / values)
    chance = float((totals * (totals - 1)).sum() / (values * (values - 1)))
    return Agreement(len(counts), raw, (raw - chance) / (1 - chance))


def _agreement_of_ratings(looks: pd.DataFrame) -> Agreement:
    """alpha = 1 − (variance within items) / (variance of all), where an item counts once for each of its ratings."""
    shared = looks.loc[looks.duplicated("item", keep=False), ["item", "first"]].sort_values(["item", "first"])
    place, by_item = shared["first"], shared.groupby("item")["first"]
    if place.nunique() < 2:
        return Agreement(by_item.ngroups, None, None)
    size = by_item.transform("size")
    # In rising order, the k-th of n ratings (from 0) is the higher in k pairs and the lower in n − 1 − k.
    distance = (2 * place * (2 * by_item.cumcount() - size + 1) / (size - 1)).mean()
    alpha = 1 - by_item.transform("var").mean() / place.var()
    return Agreement(by_item.ngroups, float(1 - distance), float(alpha))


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
