"""How much of a shift is left once several raters' choices are combined into one label.

It is measured from real panels where that is sound (see `real_panels`), and otherwise projected: items' leans
follow a beta distribution fitted to the log's agreement, ties come at its rate, and the shift moves the odds of
every item alike. Ratings are combined by their mean, which keeps the whole of a shared shift.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.design.design import FEWEST_COMPARISONS, WITHIN_ITEM
from audit_helpers.design.question import resolve_state
from audit_helpers.design.shift import Shift
from audit_helpers.errors import Reason
from audit_helpers.findings.label_sets import effect_of, separate_looks
from audit_helpers.findings.real_panels import measure_panels
from audit_helpers.log.log import Log
from audit_helpers.model.agreement import intraclass_correlation
from audit_helpers.model.effect import Effect

LARGEST_PANEL = 9
PANELS_DRAWN = 60
# Where most items have one rater, the question is what hiring a panel of this many would do.
HIRED_PANEL = 3


@dataclass(frozen=True, eq=False)
class Aggregation:
    """What `aggregate_shift` returns. `missing` says why there is no `effect`."""

    style: str
    missing: Reason | None = None
    effect: Effect | None = None
    """The shift in the combined label of `raters` raters who are all late, against all fresh."""
    raters: int = 0
    table: pd.DataFrame | None = None
    """rule, raters, estimate, low, high, basis. The rule `noise` is what 1/√k would leave."""
    state_likeness: float = float("nan")
    """The ICC of the state among an item's raters: 1 if they share it, 0 if it is staggered."""
    mean_bias: float = float("nan")
    """In the combined labels as collected, against raters at the start of a session."""
    basis: Literal["measured", "projected"] = "projected"
    """Whether `effect` comes from real panels' labels, or from one rater's shift and the log's agreement."""
    panels: int = 0
    """The number of real panels behind a measured `effect`."""


def aggregate_shift(
    log: Log, shift: Shift, style: str, panel_sizes: Sequence[int] = (1, 2, 3, 5, 7)
) -> Aggregation:
    """Estimate what is left of a shift once an item's raters are combined by a vote, or for ratings by a mean.

    Parameters
    ----------
    log : Log
    shift : Shift
        From `estimate_shift`, with `style` among its measures.
    style : str
        Any of `log.styles`.
    panel_sizes : sequence of int
        The numbers of raters to project for, up to 9.

    Returns
    -------
    Aggregation
        `effect` is for the log's usual number of raters an item, and `basis` says whether it was measured or
        projected. `table` has a row for each rule and panel size.

    Examples
    --------
    >>> shift = ah.estimate_shift(log, "length")
    >>> ah.aggregate_shift(log, shift, "length").raters
    3
    """
    single = effect_of(shift, style)
    if single is None:
        return Aggregation(style, shift.missing[style])
    log = resolve_state(log, single.state)[0]
    looks = separate_looks(log, single.state)
    size = np.bincount(looks["item"])
    overlap = (size[size >= 2] - 1).sum()
    if overlap < FEWEST_COMPARISONS and (log.kind == "pairs" or single.obstacle):
        cause = f"Too few {log.item_word}s have a second rater to combine."
        return Aggregation(style, Reason("no_panels", cause, f"Have each {log.item_word} judged by three."))
    states, shared = looks[single.state].to_numpy(dtype=float), size[looks["item"]] >= 2

    raters, measured = HIRED_PANEL, None
    if (size >= 2).sum() >= (size == 1).sum():
        usual = int(np.quantile(size[size >= 2], 0.5, method="lower"))
        if single.design == WITHIN_ITEM and not single.obstacle and style in log.styles:
            measured = measure_panels(log, looks, single, min(usual, 2 * LARGEST_PANEL))
        raters = measured.raters if measured else min(usual, LARGEST_PANEL)

    factors = _factors(
        log, looks[shared], sorted({min(count, LARGEST_PANEL) for count in (*panel_sizes, raters)})
    )
    effects = {key: single.scaled(factor) for key, factor in factors.items()}
    chosen = ("majority" if log.kind == "pairs" else "mean", raters)
    if measured:
        effects[chosen] = measured.effect
    basis: Literal["measured", "projected"] = "measured" if measured else "projected"
    rows = [
        (*key, effect.estimate, *effect.interval(), basis if key == chosen else "projected")
        for key, effect in effects.items()
    ]
    effect = effects[chosen]
    return Aggregation(
        style,
        effect=effect,
        raters=raters,
        table=pd.DataFrame(rows, columns=["rule", "raters", "estimate", "low", "high", "basis"]),
        state_likeness=intraclass_correlation(states[shared], looks["item"].to_numpy()[shared])
        if overlap
        else float("nan"),
        mean_bias=effect.estimate * (states.mean() - states.min()) / (effect.late - effect.fresh),
        basis=basis,
        panels=measured.panels if measured else 0,
    )


def _factors(log: Log, looks: pd.DataFrame, panel_sizes: Sequence[int]) -> dict[tuple[str, int], float]:
    """By rule and panel size, the shift in the combined label for each point of shift in one rater."""
    factors: dict[tuple[str, int], float] = {}
    if log.kind == "ratings":
        for raters in panel_sizes:
            factors |= {("mean", raters): 1.0, ("noise", raters): raters**-0.5}
        return factors
    tie_rate, likeness = float((looks["first"] == 0.5).mean()), _likeness_of_choices(looks)
    weights, rng = _rater_weights(looks), np.random.default_rng(log.settings.seed)
    for raters in panel_sizes:
        drawn = rng.choice(weights, (PANELS_DRAWN, raters))
        factors["majority", raters] = amplification(np.ones((1, raters)), likeness, tie_rate)
        factors["mean", raters] = 1.0
        factors["agreement-weighted", raters] = amplification(drawn, likeness, tie_rate)
        factors["noise", raters] = raters**-0.5
    return factors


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


def _rater_weights(looks: pd.DataFrame) -> np.ndarray:
    """Each rater's agreement with the others, sorted so that their names cannot matter."""
    item = looks["item"].to_numpy()
    answer = 3 * item + (2 * looks["first"].to_numpy()).astype(int)
    alike = (np.bincount(answer)[answer] - 1) / (np.bincount(item)[item] - 1)
    agreement = pd.Series(alike).groupby(looks["rater"].to_numpy()).mean()
    return np.sort(agreement.clip(lower=0.01).round(9).to_numpy())
