"""How much of a shift is left once several raters' choices are combined into one label.

It is measured from real panels where that is sound (see `measure_panels`), and otherwise projected: items' leans
follow a beta distribution fitted to the log's agreement, ties come at its rate, and the shift moves the odds of
every item alike. Ratings are combined by their mean, which keeps the whole of a shared shift.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.design.design import FEWEST_COMPARISONS, WITHIN_ITEM
from audit_helpers.design.question import resolve_state
from audit_helpers.design.rules import independent_looks
from audit_helpers.design.shift import Shift
from audit_helpers.errors import InputError, Reason
from audit_helpers.log.gaps import standard_gap, tested_styles
from audit_helpers.log.log import Log
from audit_helpers.model.absorbing import net_of
from audit_helpers.model.agreement import agreement_with_others, intraclass_correlation
from audit_helpers.model.effect import ALPHA, Effect

LARGEST_PANEL = 9
PANELS_DRAWN = 60
# Where most items have one rater, the question is what hiring a panel of this many would do.
HIRED_PANEL = 3
FEWEST_PANELS = 200
# A pair with twice this many raters is split into a fresher and a later panel.
SMALLEST_SPLIT_PANEL = 3
# Standard errors between the shift across items and the shift within them, past which the queue is suspect.
QUEUE_LIMIT = 1.96
# A shift of this many standard errors shows nine times in ten. Panels with a larger error would often miss it.
ERRORS_TO_SHOW = 3.3
_NEEDED = ["item", "item_key", "rater", "side", "first", "career", "position", "hour", "day"]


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
    panels: int = 0
    """The number of real panels that `effect` was measured on. With none, it is projected from one rater's shift."""

    @property
    def basis(self) -> Literal["measured", "projected"]:
        return "measured" if self.panels else "projected"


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
        usual = min(int(np.quantile(size[size >= 2], 0.5, method="lower")), 2 * LARGEST_PANEL)
        seated = usual // 2 if usual >= 2 * SMALLEST_SPLIT_PANEL else usual
        if single.design == WITHIN_ITEM and not single.obstacle and style in log.styles:
            measured = measure_panels(log, looks, single, usual, split=seated < usual)
        raters = seated if measured else min(usual, LARGEST_PANEL)

    sizes = sorted({min(count, LARGEST_PANEL) for count in (*panel_sizes, raters)})
    effects = {key: single.scaled(factor) for key, factor in _factors(log, looks[shared], sizes).items()}
    chosen = ("majority" if log.kind == "pairs" else "mean", raters)
    effect = effects[chosen] = measured or effects[chosen]
    rows = [
        (*key, each.estimate, *each.interval(), "measured" if each is measured else "projected")
        for key, each in effects.items()
    ]
    likeness = intraclass_correlation(states[shared], looks["item"].to_numpy()[shared]) if overlap else np.nan
    return Aggregation(
        style,
        effect=effect,
        raters=raters,
        table=pd.DataFrame(rows, columns=["rule", "raters", "estimate", "low", "high", "basis"]),
        state_likeness=likeness,
        mean_bias=effect.estimate * (states.mean() - states.min()) / (effect.late - effect.fresh),
        panels=measured.judgments // raters if measured else 0,
    )


def effect_of(shift: Shift, style: str) -> Effect | None:
    """The style's effect, or None if `shift.missing` says why there is none."""
    if style not in shift.models and style not in shift.missing:
        raise InputError(f"This shift is not of {style}.", f'Pass it estimate_shift(log, "{style}").')
    return shift.effects.get(style)


def separate_looks(log: Log, state: str) -> pd.DataFrame:
    """The judgments with a known state that depend on no other: no tie-breaker, review or second look."""
    judgments = log.tested
    usable = independent_looks(log) & ~judgments["repeat"] & judgments[state].notna()
    return judgments.loc[usable, judgments.columns.intersection([state, *_NEEDED])]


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
    agreement = agreement_with_others(looks).groupby(looks["rater"]).mean()
    return np.sort(agreement.clip(lower=0.01).round(9).to_numpy())


def measure_panels(log: Log, looks: pd.DataFrame, single: Effect, usual: int, split: bool) -> Effect | None:
    """The shift in real panels' labels, or None where comparing them would be unsound, or too rough to show it.

    It is sound if each item has a fresher and a later panel, or if the queue is unrelated to the state. The
    second is tested as by Hausman (1978): mean choices must shift across items as they do within them.

    A panel's majority M is mostly its mean choice m: M = b·m + r. The shift in m is known precisely, from raters of
    one item. What a vote adds, r, is a property of whole panels, so its shift is measured by comparing them:

        shift in M = b × (shift in one choice) + (slope of r on the panel's mean state × the style's gap)

    This is the panels' own slope with the mean choice as a control variate, which cuts its error by about a third.

    `looks` are independent judgments, `single` is the shift in one of them, and `usual` their number an item.
    """
    seats = _seats(looks, single.state, usual, split)
    if len(seats) < FEWEST_PANELS:
        return None
    choices = looks["first"].to_numpy()[seats] - 0.5
    mean = choices.mean(axis=1)
    label = mean if log.kind == "ratings" else np.sign(choices.sum(axis=1)) / 2
    columns = _columns(log, looks, seats, single)
    if split:  # Each item's later panel less its fresher one.
        mean, label, columns = (values[1::2] - values[::2] for values in (mean, label, columns))
    own = net_of(columns[:, 1:], columns[:, 0])
    if own @ own <= 1e-4 * len(own):  # The other columns explain the first.
        return None
    weights = own / (own @ own)  # Its least-squares coefficient is these times the outcome.
    mean_left, label_left = (net_of(columns, values) for values in (mean, label))

    def slope(values: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
        return 100 * float(weights @ values), 100 * float(np.linalg.norm(weights * residuals))

    across, across_error = slope(mean, mean_left)
    limit = QUEUE_LIMIT * np.hypot(across_error, single.uncertainty.se)
    if not split and abs(across - single.estimate) > limit:
        return None
    if log.kind == "ratings":  # The label is the mean, so nothing would be left to measure beside it.
        error = max(across_error, single.uncertainty.se)
        effect = replace(single, estimate=across, uncertainty=replace(single.uncertainty, se=error))
    else:
        carried = float(label_left @ mean_left / max(mean_left @ mean_left, 1e-12))
        added, added_error = slope(label - carried * mean, label_left - carried * mean_left)
        effect = single.scaled(carried)
        uncertainty = replace(effect.uncertainty, se=float(np.hypot(effect.uncertainty.se, added_error)))
        # By the error that panels have, and never by what they show, which would favour flukes.
        if single.p < ALPHA and abs(effect.estimate) < ERRORS_TO_SHOW * uncertainty.se:
            return None
        effect = replace(effect, estimate=effect.estimate + added, uncertainty=uncertainty)
    return replace(effect, judgments=seats.size)


def _seats(looks: pd.DataFrame, state: str, usual: int, split: bool) -> np.ndarray:
    """A row a panel, of places in `looks`. Split items give two rows each, the fresher first."""
    item = looks["item"].to_numpy()
    # Equal states are settled by a hash: the choice or the rater's name must not decide.
    draw = pd.util.hash_pandas_object(looks.filter(["item_key", "career", "hour"]), index=False).to_numpy()
    order = np.lexsort([draw, looks[state].to_numpy(), item]) if split else np.argsort(item, kind="stable")
    size = np.bincount(item)
    ends = np.cumsum(size)
    if not split:
        return order[(ends - size)[size == usual, None] + np.arange(usual)]
    half, enough = np.arange(usual // 2), size >= usual
    fresher = (ends - size)[enough, None] + half
    later = ends[enough, None] - 1 - half
    return order[np.hstack([fresher, later]).reshape(-1, len(half))]


def _columns(log: Log, looks: pd.DataFrame, seats: np.ndarray, single: Effect) -> np.ndarray:
    """Panel means of each taste times the state, the raters' usual state and their practice.

    The first column is the audited style times the state. Raters who work long sessions fill the later panels,
    so their usual state stands for who they are.
    """
    state = (looks[single.state] - single.fresh) / (single.late - single.fresh)
    along = [state, pd.Series(1.0, looks.index), state.groupby(looks["rater"]).transform("mean")]
    if "career" in looks and (looks["career"] > looks["position"]).mean() > 0.5:
        along.append(np.log1p(looks["career"].fillna(0)))
    styles = dict.fromkeys([single.measure, *tested_styles(log)])
    tastes = [*(standard_gap(log, style).reindex(looks.index) for style in styles), looks["side"]]
    along_seats = np.stack([values.to_numpy(dtype=float)[seats] for values in along], axis=1)
    taste_seats = np.stack([values.to_numpy(dtype=float)[seats] for values in tastes], axis=2)
    return (along_seats @ taste_seats).reshape(len(seats), -1) / seats.shape[1]
