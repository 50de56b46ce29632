"""Take a bias out of the labels, by weights or soft labels. See docs/corrections.md.

For pairs, both undo a shift in the log odds of a choice, so both act most where raters disagree. Neither alters
a tie. The strength of each is solved for on the log itself, so that the change in the labels cancels the bias.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
from scipy.optimize import least_squares

from audit_helpers.corrections.bias import Bias, fresh_tastes, is_decided
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.gaps import tested_styles
from audit_helpers.log.measures import measure_named

LIGHTEST, HEAVIEST = 0.05, 5.0
# In log odds. Beyond this a linear weight could fall to zero.
LINEAR_UP_TO = 0.9
# Log odds for each unit of probability: 4 on a toss-up, and more the surer raters are.
USUAL_STRENGTH, MOST_STRENGTH = 7.0, 60.0


@dataclass(frozen=True, eq=False)
class Labels:
    """Corrected labels, with a value for each of `log.tested`."""

    first: np.ndarray
    """The probability that the item's first response is preferred, or a rating's place on the scale."""
    weight: np.ndarray
    reached: float = 1.0
    """The share of the bias that was taken out: under 1 where labels or weights hit their limits."""

    @property
    def effective_share(self) -> float:
        """Kish's effective sample, as a share of the judgments."""
        return float(self.weight.mean() ** 2 / (self.weight**2).mean()) if len(self.weight) else 1.0


def uncorrected(bias: Bias) -> Labels:
    first = bias.log.tested["first"].to_numpy(dtype=float)
    return Labels(first, np.ones(len(first)))


def reweight(bias: Bias) -> Labels:
    """Keep every answer, and weigh it by its chance when fresh over its chance in the actual state.

    Parameters
    ----------
    bias : Bias
        From `measure_bias`.

    Returns
    -------
    Labels
        With a `weight` from 0.05 to 5 for each tested judgment.

    Examples
    --------
    >>> ah.corrections.reweight(ah.corrections.measure_bias(log, [])).effective_share
    1.0
    """
    if not bias.sizes.any():
        return uncorrected(bias)
    answers = _Answers(bias)
    # The weight is linear in the item's own chance, so the other raters' mean can stand in for it without bias.
    others = (answers.item_residual - answers.residual) / np.maximum(answers.item_size - 1, 1)
    surprise = (answers.residual - others) * answers.decided

    def of_choices(log_odds: np.ndarray) -> np.ndarray:
        small = log_odds.clip(-LINEAR_UP_TO, LINEAR_UP_TO)
        # A larger bias also makes raters unanimous, which no comparison between them can undo.
        odds_ratio = np.exp((small - log_odds).clip(-10, 10))
        usual = answers.fitted.clip(0.05, 0.95)
        rest = np.where(answers.decided, odds_ratio**answers.first / (1 + usual * (odds_ratio - 1)), 1)
        return ((1 - small * surprise) * rest).clip(LIGHTEST, HEAVIEST)

    def of_ratings(distance: np.ndarray) -> np.ndarray:
        # The ratio of two normal densities whose means lie this distance apart.
        tilt = distance / max((surprise * answers.residual).mean(), 1e-6)
        return np.exp(-tilt * surprise - tilt**2 * surprise.var() / 2).clip(LIGHTEST, HEAVIEST)

    weights = of_choices if bias.log.kind == "pairs" else of_ratings
    strength, reached = _calibrate(bias, lambda strength: (weights(strength) - 1) * answers.from_fresh)
    return Labels(answers.first, weights(strength), reached)


def normalise(bias: Bias) -> Labels:
    """Move each answer back: a choice by the chance that the bias decided it, and a rating by its bias.

    Parameters
    ----------
    bias : Bias
        From `measure_bias`.

    Returns
    -------
    Labels
        With a soft label from 0 to 1, `first`, for each tested judgment.

    Examples
    --------
    >>> labels = ah.corrections.normalise(ah.corrections.measure_bias(log, []))
    >>> sorted(set(labels.first.tolist()))
    [0.0, 0.5, 1.0]
    """
    if not bias.sizes.any():
        return uncorrected(bias)
    answers = _Answers(bias)
    first, likeness = answers.first, answers.likeness()
    own_chance = answers.fitted + likeness * answers.item_residual / (1 + (answers.item_size - 1) * likeness)
    lean, doubt = 2 * first - 1, np.abs(first - own_chance.clip(0.02, 0.98))

    def of_choices(log_odds: np.ndarray) -> np.ndarray:
        return -lean * (log_odds * lean * doubt).clip(0, 1)

    def of_ratings(distance: np.ndarray) -> np.ndarray:
        # A rating stays on its scale, so those that are not at its end move a little further.
        return (first - distance).clip(0, 1) - first

    moves = of_choices if bias.log.kind == "pairs" else of_ratings
    strength, reached = _calibrate(bias, moves)
    return Labels(first + moves(strength), np.ones(len(first)), reached)


METHODS = {"reweight": reweight, "normalise": normalise}


class _Answers:
    """The answers that are not ties, split into what styles, side and state explain and the rest."""

    def __init__(self, bias: Bias) -> None:
        log = bias.log
        self.first = log.tested["first"].to_numpy(dtype=float)
        self.decided = is_decided(log)
        item, tastes = log.tested["item"].to_numpy(), fresh_tastes(log)
        # The bias is the audit's. Fitted here, between items, it would take in the order of the queue.
        moved = bias.total / self.decided.mean()
        slopes = np.linalg.lstsq(tastes[self.decided], (self.first - 0.5 - moved)[self.decided])[0]
        self.fitted = 0.5 + moved + tastes @ slopes
        self.residual = (self.first - self.fitted) * self.decided
        self.from_fresh = self.residual + moved * self.decided
        self.item_residual = np.bincount(item, self.residual)[item]
        self.item_size = np.bincount(item, self.decided)[item].clip(min=1)

    def likeness(self) -> float:
        """The correlation between two residuals of one item."""
        pairs = ((self.item_size - 1) * self.decided).sum()
        shared = self.residual @ (self.item_residual - self.residual) / max(pairs, 1)
        return float(np.clip(shared / max((self.residual[self.decided] ** 2).mean(), 1e-9), 0, 0.9))


def _calibrate(bias: Bias, moves: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, float]:
    """For each judgment, the strength whose `moves` cancel each shift; and the share that they cancel."""
    lines, total = bias.linear[:, bias.sizes != 0], bias.total
    scale = np.maximum((lines**2).sum(axis=0), 1e-12)

    def left(multiples: np.ndarray) -> np.ndarray:
        return (total + moves(lines @ multiples)) @ lines / scale

    first_try = np.full(lines.shape[1], USUAL_STRENGTH if bias.log.kind == "pairs" else 1.0)
    found = least_squares(left, first_try, bounds=(0, MOST_STRENGTH), diff_step=1e-4, ftol=1e-4, max_nfev=30)
    strength, line = lines @ found.x, lines.sum(axis=1)
    return strength, float(-moves(strength) @ line / max(total @ line, 1e-12))


COLUMNS = ["labels", "at", "estimate", "low", "high"]
FEWEST_IN_A_BIN = 50


def before_and_after(bias: Bias, corrected: Labels, bins: int = 5) -> pd.DataFrame:
    """Follow the first corrected measure along its state, in the labels as given and as corrected.

    These are plain levels, net only of the side and the other styles. They also carry any difference between
    the items that came early and late, so a corrected line need not be flat.

    Parameters
    ----------
    bias : Bias
        From `measure_bias`.
    corrected : Labels
        From `normalise` or `reweight`.
    bins : int
        The number of equal-sized steps of the state. One with under five raters is left out.

    Returns
    -------
    DataFrame
        `labels` ("as given" or "corrected"), the step's mean state `at`, and the level as `estimate`, with its
        95% interval `low` to `high`. Empty if nothing is corrected.

    Examples
    --------
    >>> bias = ah.corrections.measure_bias(log, [])
    >>> list(ah.corrections.before_and_after(bias, ah.corrections.normalise(bias)))
    ['labels', 'at', 'estimate', 'low', 'high']
    """
    if not bias.members:
        return pd.DataFrame(columns=COLUMNS)
    log, member = bias.log, bias.members[0].member
    styles, tastes = tested_styles(log), fresh_tastes(log)
    column = 1 + styles.index(member.measure) if member.measure in styles else 0
    rater = log.tested["rater"].to_numpy()
    state = log.tested[member.state].where(bias.members[0].inside).to_numpy(dtype=float)
    edges = np.unique(np.nanquantile(state, np.linspace(0, 1, bins + 1)[1:-1]))
    step = np.where(np.isnan(state), -1, np.searchsorted(edges, state))
    rows = []
    for number in range(len(edges) + 1):
        inside = np.flatnonzero(step == number)
        raters = np.count_nonzero(np.bincount(rater[inside]))
        if len(inside) < FEWEST_IN_A_BIN or raters < SMALLEST_GROUP:
            continue
        terms = tastes[inside]
        for name, labels in (("as given", uncorrected(bias)), ("corrected", corrected)):
            lean = labels.first[inside] - 0.5
            weighted = terms.T * labels.weight[inside]
            solver = np.linalg.pinv(weighted @ terms, rcond=1e-10) @ weighted
            slopes = solver @ lean
            by_rater = np.bincount(rater[inside], solver[column] * (lean - terms @ slopes))
            margin = 100 * special.stdtrit(raters - 1, 0.975) * np.linalg.norm(by_rater)
            level = measure_named(log, member.measure).neutral + 100 * slopes[column]
            rows.append((name, state[inside].mean(), level, level - margin, level + margin))
    return pd.DataFrame(rows, columns=COLUMNS)
