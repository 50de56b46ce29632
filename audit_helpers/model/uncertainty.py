"""Standard errors for judgments that share items, raters and days."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

FEWEST_GROUPS = 3
# A fit on fewer items than this can match each item's sum exactly, which would leave an interval of no width.
FEWEST_ITEMS = 10
# Satterthwaite's, if about 70% of the variance is between days.
DF_A_DAY_IN_STEP = 2


@dataclass(frozen=True)
class Uncertainty:
    se: float
    df: float
    effective_raters: float
    uncapped_df: float | None = None
    """Set where `df` was capped for having few days. Several weeks together have no such lack."""

    def half_width(self, level: float = 0.95) -> float:
        return float(special.stdtrit(self.df, 0.5 + level / 2) * self.se)


def _sum_of_squares(values: np.ndarray) -> float:
    return float(values @ values)


class Grouping:
    """One way of deleting judgments together, and the cells where its groups cross items."""

    def __init__(self, groups: np.ndarray, item: np.ndarray, within_item: bool) -> None:
        self.groups = pd.factorize(groups, use_na_sentinel=False)[0]
        # Sorting beats hashing here, since rows mostly come in the order of their items.
        cell = item * (self.groups.max() + 1) + self.groups
        order = np.argsort(cell, kind="stable")
        self.cells = np.empty_like(order)
        self.cells[order] = np.cumsum(np.diff(cell[order], prepend=cell.min()) > 0)
        # Centring hides part of a judgment's residual in the item's mean, unless the whole item goes with it.
        size, together = np.bincount(item)[item], np.bincount(self.cells)[self.cells]
        self.restore = 1 + (size - together) / np.maximum(size - 1, 1) ** 2 if within_item else 1.0

    def sums(
        self, influence: np.ndarray, weights: np.ndarray, inflation: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each group's influence, the variance of that if its items are independent, and its share of the weight."""
        restored = influence * self.restore
        by_cell = np.bincount(self.cells, restored)[self.cells]
        share = np.bincount(self.groups, weights**2) / _sum_of_squares(weights)
        return (
            np.bincount(self.groups, restored),
            inflation * np.bincount(self.groups, restored * by_cell),
            share,
        )

    def excess(self, influence: np.ndarray, shares: np.ndarray, inflation: float) -> tuple[float, float]:
        """The variance that a group's judgments of different items share, and the effective number of groups."""
        share = np.bincount(self.groups, shares)
        restored = influence * self.restore
        deleted = np.bincount(self.groups, restored) ** 2 / np.maximum(1 - share, 0.05)
        alone = inflation * _sum_of_squares(np.bincount(self.cells, restored))
        return max(float(deleted.sum() - alone), 0.0), float(1 / (share**2).sum())


class Clusters:
    """Turns each judgment's influence on an estimate into that estimate's uncertainty.

    With e the influence, and s a rater's share of the squared weights, the variance is

        Σ_items (Σ e)²  +  max(0, Σ_raters (Σ e)² / (1 − s)  −  Σ_cells (Σ e)²)

    which is two-way clustering (Cameron, Gelbach and Miller 2011) with the correction for large clusters of Bell
    and McCaffrey (2002). The degrees of freedom are the effective number of raters, 1 / Σ s², less one (Carter,
    Schnepel and Steigerwald 2017). The same is done for each of `shared` (days, say), and the widest interval is kept.

    If raters work `in_step`, whatever hits them all at one hour passes for a shift. A few days can hide how much
    they differ, so their number then caps the degrees of freedom.
    """

    def __init__(
        self,
        item: np.ndarray,
        rater: np.ndarray,
        shared: Mapping[str, np.ndarray],
        within_item: bool,
        in_step: bool = False,
    ) -> None:
        self._item, self._within_item, self._in_step = item, within_item, in_step
        self.raters = self.grouping(rater)
        self._shared = {name: self.grouping(groups) for name, groups in shared.items()}

    def grouping(self, groups: np.ndarray) -> Grouping:
        return Grouping(groups, self._item, self._within_item)

    def __call__(self, influence: np.ndarray, weights: np.ndarray, inflation: float = 1.0) -> Uncertainty:
        """`weights` are the estimate's on each outcome; `inflation` makes up for fitted parameters."""
        between_items = inflation * _sum_of_squares(np.bincount(self._item, influence))
        # A handful of items may carry the estimate, however many raters saw them.
        shares = weights**2 / _sum_of_squares(weights)
        items = 1 / _sum_of_squares(np.bincount(self._item, shares))
        if items < FEWEST_ITEMS:
            between_items = max(between_items, inflation * _sum_of_squares(influence))
        excess, raters = self.raters.excess(influence, shares, inflation)
        df = max(min(raters, items) - 1, 1.0)
        candidates = [Uncertainty(np.sqrt(between_items + excess), df, raters)]
        cap = df
        for name, grouping in self._shared.items():
            if grouping.groups.max() + 1 < FEWEST_GROUPS:
                continue
            excess, groups = grouping.excess(influence, shares, inflation)
            if excess > 0:
                total = between_items + excess
                satterthwaite = max(groups - 1, 1.0) * (total / excess) ** 2
                candidates.append(Uncertainty(np.sqrt(total), min(df, satterthwaite), raters))
            if name == "day" and self._in_step:
                cap = DF_A_DAY_IN_STEP * max(groups - 1, 1.0)
        widest = max(candidates, key=Uncertainty.half_width)
        return replace(widest, df=cap, uncapped_df=widest.df) if cap < widest.df else widest
