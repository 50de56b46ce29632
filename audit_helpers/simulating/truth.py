"""The true value of everything that the audit estimates, from the simulated raters' own chances."""

import numpy as np
import pandas as pd

from audit_helpers.simulating.choices import Raters

_SHARE_FOR_A = np.array([1, 0.5, 0])


def true_effects(work: pd.DataFrame, raters: Raters) -> dict[tuple[str, str], float]:
    """Points from fresh to late, by (measure, state). Anything not listed is zero."""
    actual, item, rows = raters.chances()[work.index], work["item"].to_numpy(), work.index
    terms = np.column_stack([np.ones(len(work)), work[["length", "authenticity", "formatting"]]])
    swapped = work["swapped"].to_numpy()[:, None]
    oriented = np.where(swapped, actual[:, ::-1], actual)
    others = pd.DataFrame(oriented).groupby(item).transform("sum").to_numpy() - oriented
    size = np.bincount(item)[item]
    others = np.where(swapped, others[:, ::-1], others) / np.maximum(size - 1, 1)[:, None]
    truth: dict[tuple[str, str], float] = {}
    for state, behind in (("minutes", ("minutes", "habits")), ("stress", ("stress",))):
        middle = raters.states[state].mean()
        along = raters.states[state][rows] - middle
        tastes = actual - raters.chances(**dict.fromkeys(behind, middle))[rows]
        slopes = 100 * np.linalg.lstsq(terms * along[:, None], tastes @ _SHARE_FOR_A)[0]
        frozen = (*behind, "noise") if state == "minutes" else behind
        change = actual - raters.chances(**dict.fromkeys(frozen, middle))[rows]
        shared = along * (size > 1)
        truth |= {
            ("side", state): slopes[0],
            ("length", state): slopes[1],
            ("authenticity", state): raters.change_in_win_rate(state),
            ("ties", state): 100 * along @ change[:, 1] / (along @ along),
            ("agreement", state): 100 * shared @ (change * others).sum(axis=1) / max(shared @ shared, 1e-12),
        }
    return truth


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
