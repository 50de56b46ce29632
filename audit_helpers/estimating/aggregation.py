"""How much of a shift is left once several raters' choices are combined into one label.

A log has only so many raters an item, so this is projected: items' leans follow a beta distribution
fitted to the log's agreement, ties come at its rate, and the shift moves the odds of every item alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.estimating.agreement import intraclass_correlation
from audit_helpers.estimating.design import FEWEST_COMPARISONS
from audit_helpers.estimating.effect import Effect
from audit_helpers.estimating.measures import measure_rate
from audit_helpers.estimating.shift import Shift
from audit_helpers.measuring.log import Log

LARGEST_PANEL = 9
PANELS_DRAWN = 60


@dataclass(frozen=True, eq=False)
class Aggregation:
    style: str
    missing: str | None = None
    effect: Effect | None = None
    """The shift in the majority label of `raters` raters who are all late, against all fresh."""
    raters: int = 0
    table: pd.DataFrame | None = None
    """rule, raters, estimate, low, high. The rule `noise` is what 1/√k would leave."""
    state_likeness: float = float("nan")
    """The ICC of the state among an item's raters: 1 if they share it, 0 if it is staggered."""
    mean_bias: float = float("nan")
    """In the majority labels as collected, against raters at the start of a session."""


def aggregate_shift(
    log: Log, shift: Shift, style: str, panel_sizes: Sequence[int] = (1, 2, 3, 5, 7)
) -> Aggregation:
    """`shift` is the style's along the session. The finding is for this log's usual number of raters an item."""
    measured = shift.effects.get(style)
    if measured is None:
        return Aggregation(style, shift.missing[style])
    looks = log.tested.loc[
        ~log.tested["repeat"] & log.tested[measured.state].notna(), ["item", "first", measured.state]
    ]
    size = np.bincount(looks["item"])
    if (size[size >= 2] - 1).sum() < FEWEST_COMPARISONS:
        return Aggregation(
            style, "Too few pairs have a second rater to combine. Have each pair judged by three."
        )
    usual = min(int(np.quantile(size[size >= 2], 0.5, method="lower")), LARGEST_PANEL)
    looks = looks[size[looks["item"]] >= 2]
    tie_rate, weights = float((looks["first"] == 0.5).mean()), _rater_weights(log)
    likeness, rng = _likeness_of_choices(looks), np.random.default_rng(log.settings.seed)
    rows = []
    for raters in sorted({min(count, LARGEST_PANEL) for count in (*panel_sizes, usual)}):
        factors = {
            "majority": amplification(np.ones((1, raters)), likeness, tie_rate),
            "mean": 1.0,
            "agreement-weighted": amplification(
                rng.choice(weights, (PANELS_DRAWN, raters)), likeness, tie_rate
            ),
            "noise": raters**-0.5,
        }
        for rule, factor in factors.items():
            rows.append((rule, raters, measured.estimate * factor, *measured.scaled(factor).interval()))
    effect = measured.scaled(amplification(np.ones((1, usual)), likeness, tie_rate))
    states = looks[measured.state].to_numpy(dtype=float)
    return Aggregation(
        style,
        effect=effect,
        raters=usual,
        table=pd.DataFrame(rows, columns=["rule", "raters", "estimate", "low", "high"]),
        state_likeness=intraclass_correlation(states, looks["item"].to_numpy()),
        mean_bias=effect.estimate * states.mean() / (effect.late - effect.fresh),
    )


def amplification(weights: np.ndarray, likeness: float, tie_rate: float) -> float:
    """The shift in a weighted vote's label for each point of shift in one rater's choice.

    `weights` has a row a panel. `likeness` is the correlation of two raters' decided choices on one item.
    """
    shape = (1 / likeness - 1) / 2
    lean = special.betaincinv(shape, shape, (np.arange(64) + 0.5) / 64).clip(1e-9, 1 - 1e-9)
    votes = np.array(list(product((1, 0, -1), repeat=weights.shape[1])))
    tally = np.column_stack([(votes == vote).sum(axis=1) for vote in (1, 0, -1)])
    _, example, kind = np.unique(tally @ [100, 10, 1], return_index=True, return_inverse=True)
    first, ties, second = tally[example].T[:, :, None]
    chance = tie_rate**ties * (1 - tie_rate) ** (first + second) * lean**first * (1 - lean) ** second
    change = (chance * (first * (1 - lean) - second * lean)).mean(axis=1)[kind]
    label = np.sign(np.round(votes @ weights.T, 9)).mean(axis=1) / 2
    return float(label @ change / ((1 - tie_rate) * (lean * (1 - lean)).mean()))


def _likeness_of_choices(looks: pd.DataFrame) -> float:
    item, vote = looks["item"].to_numpy(), 2 * looks["first"].to_numpy() - 1
    decided = np.bincount(item, vote**2)
    pairs = (decided * (decided - 1)).sum()
    return float(np.clip((np.bincount(item, vote) ** 2 - decided).sum() / max(pairs, 1), 0.01, 0.95))


def _rater_weights(log: Log) -> np.ndarray:
    """Each rater's agreement with the others, sorted so that their names cannot matter."""
    agreement = measure_rate(log, "agreement", within_item=False).groupby(log.tested["rater"]).mean()
    return np.sort(agreement.dropna().clip(lower=0.01).round(9).to_numpy())
