"""The true shift in a majority label, from the simulated raters' own chances."""

import numpy as np
import pandas as pd

from audit_helpers.simulating.choices import Raters

_SHARE_FOR_A = np.array([1, 0.5, 0])


def true_majority_shift(work: pd.DataFrame, raters: Raters) -> float:
    """The planted shift in the majority label of each item's own raters, all late against all fresh.

    It is the true shift in one choice, times what the vote truly multiplies that by.
    """
    size = np.bincount(work["item"])
    if size.max() < 2 or not raters.world.shift:
        return 0.0
    usual = int(np.quantile(size[size >= 2], 0.5, method="lower"))
    full = work[size[work["item"]] == usual].sort_values("item")
    swapped = full["swapped"].to_numpy()
    labels, single = [], []
    for minutes in (0.0, 1.0):
        chances = raters.chances(minutes=minutes)[full.index]
        votes = np.where(swapped[:, None], chances[:, ::-1], chances).reshape(-1, usual, 3)
        single.append((votes @ _SHARE_FOR_A).mean(axis=1))
        margin = np.zeros((len(votes), 2 * usual + 1))
        margin[:, usual] = 1
        for seat in range(usual):
            margin = np.sum(
                [np.roll(margin, 1 - vote, axis=1) * votes[:, seat, [vote]] for vote in range(3)], axis=0
            )
        labels.append(margin[:, usual + 1 :].sum(axis=1) + margin[:, usual] / 2)
    gap = (full["authenticity"] * np.where(swapped, -1, 1)).to_numpy()[::usual]
    factor = gap @ (labels[1] - labels[0]) / (gap @ (single[1] - single[0]))
    return float(factor * raters.change_in_win_rate("minutes"))
