"""Standard errors for judgments that share tasks, raters and days."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

FEWEST_GROUPS = 3
# A fit on fewer tasks than this can match each one's sum exactly, which would leave an interval of no width.
FEWEST_TASKS = 10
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
    """One way of deleting judgments together, and the cells where its groups cross tasks."""

    def __init__(self, groups: np.ndarray, item: np.ndarray, task: np.ndarray, within_item: bool) -> None:
        self.groups = pd.factorize(groups, use_na_sentinel=False)[0]
        self.cells, self.restore = self._cells(task), np.ones(1)
        if within_item:
            # Centring hides part of a judgment's residual in the item's mean, unless the whole item goes with it.
            of_item = self.cells if task is item else self._cells(item)
            size, together = np.bincount(item)[item], np.bincount(of_item)[of_item]
            self.restore = 1 + (size - together) / np.maximum(size - 1, 1) ** 2

    def _cells(self, unit: np.ndarray) -> np.ndarray:
        return np.unique(unit * (self.groups.max() + 1) + self.groups, return_inverse=True)[1]

    def excess(self, influence: np.ndarray, shares: np.ndarray, inflation: float) -> tuple[float, float]:
        """The variance that a group's judgments of different tasks share, and the effective number of groups."""
        share = np.bincount(self.groups, shares)
        restored = influence * self.restore
        deleted = np.bincount(self.groups, restored) ** 2 / np.maximum(1 - share, 0.05)
        alone = inflation * _sum_of_squares(np.bincount(self.cells, restored))
        return max(float(deleted.sum() - alone), 0.0), float(1 / (share**2).sum())


class Clusters:
    """Turns each judgment's influence on an estimate into that estimate's uncertainty.

    A task is the items that share responses, such as the pairs of one ranking. By default each item is its own.
    With e the influence, and s a rater's share of the squared weights, the variance is

        Σ_tasks (Σ e)²  +  max(0, Σ_raters (Σ e)² / (1 − s)  −  Σ_cells (Σ e)²)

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
        task: np.ndarray | None = None,
    ) -> None:
        self._item, self._within_item, self._in_step = item, within_item, in_step
        self._task = item if task is None else task
        self.raters = self.grouping(rater)
        self._shared = {name: self.grouping(groups) for name, groups in shared.items()}

    def grouping(self, groups: np.ndarray) -> Grouping:
        return Grouping(groups, self._item, self._task, self._within_item)

    def __call__(self, influence: np.ndarray, weights: np.ndarray, inflation: float = 1.0) -> Uncertainty:
        """`weights` are the estimate's on each outcome; `inflation` makes up for fitted parameters."""
        between_tasks = inflation * _sum_of_squares(np.bincount(self._task, influence))
        # A handful of tasks may carry the estimate, however many raters saw them.
        shares = weights**2 / _sum_of_squares(weights)
        tasks = 1 / _sum_of_squares(np.bincount(self._task, shares))
        if tasks < FEWEST_TASKS:
            between_tasks = max(between_tasks, inflation * _sum_of_squares(influence))
        excess, raters = self.raters.excess(influence, shares, inflation)
        df = max(min(raters, tasks) - 1, 1.0)
        candidates = [Uncertainty(np.sqrt(between_tasks + excess), df, raters)]
        cap = df
        for name, grouping in self._shared.items():
            if grouping.groups.max() + 1 < FEWEST_GROUPS:
                continue
            excess, groups = grouping.excess(influence, shares, inflation)
            if excess > 0:
                total = between_tasks + excess
                satterthwaite = max(groups - 1, 1.0) * (total / excess) ** 2
                candidates.append(Uncertainty(np.sqrt(total), min(df, satterthwaite), raters))
            if name == "day" and self._in_step:
                cap = DF_A_DAY_IN_STEP * max(groups - 1, 1.0)
        widest = max(candidates, key=Uncertainty.half_width)
        return replace(widest, df=cap, uncapped_df=widest.df) if cap < widest.df else widest
