"""Take a bias out of the labels, by weights or by soft labels. The method is in docs/corrections.md.

For pairs, both undo a shift in the log odds of a choice, so both act most where raters disagree. Neither alters
a tie. The strength of each is solved for on the log itself, so that the change in the labels cancels the bias.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from audit_helpers.corrections.bias import Bias, fresh_tastes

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
        return float(self.weight.mean() ** 2 / (self.weight**2).mean())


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
    usual, variance = answers.fitted.clip(0.05, 0.95), max(float((surprise * answers.residual).mean()), 1e-6)

    def of_choices(log_odds: np.ndarray) -> np.ndarray:
        small = log_odds.clip(-LINEAR_UP_TO, LINEAR_UP_TO)
        # A larger bias also makes raters unanimous, which no comparison between them can undo.
        odds_ratio = np.exp((small - log_odds).clip(-10, 10))
        rest = np.where(answers.decided, odds_ratio**answers.first / (1 + usual * (odds_ratio - 1)), 1)
        return ((1 - small * surprise) * rest).clip(LIGHTEST, HEAVIEST)

    def of_ratings(distance: np.ndarray) -> np.ndarray:
        # To first order, the ratio of two normal densities whose means lie this distance apart.
        return (1 - distance * surprise / variance).clip(LIGHTEST, HEAVIEST)

    weights, start = (of_choices, USUAL_STRENGTH) if bias.log.kind == "pairs" else (of_ratings, 1.0)
    strength, reached = _calibrate(bias, lambda strength: (weights(strength) - 1) * answers.from_fresh, start)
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

    moves, start = (of_choices, USUAL_STRENGTH) if bias.log.kind == "pairs" else (of_ratings, 1.0)
    strength, reached = _calibrate(bias, moves, start)
    return Labels(first + moves(strength), np.ones(len(first)), reached)


METHODS = {"reweight": reweight, "normalise": normalise}


class _Answers:
    """The answers that are not ties, split into what styles, side and state explain and the rest."""

    def __init__(self, bias: Bias) -> None:
        log = bias.log
        self.first, item = log.tested["first"].to_numpy(dtype=float), log.tested["item"].to_numpy()
        self.decided = (self.first != 0.5) | (log.kind == "ratings")
        tastes = fresh_tastes(log)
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


def _calibrate(
    bias: Bias, moves: Callable[[np.ndarray], np.ndarray], start: float
) -> tuple[np.ndarray, float]:
    """For each judgment, the strength whose `moves` cancel each shift; and the share that they cancel."""
    lines, total = bias.linear[:, bias.sizes != 0], bias.total
    scale = np.maximum((lines**2).sum(axis=0), 1e-12)

    def left(multiples: np.ndarray) -> np.ndarray:
        return (total + moves(lines @ multiples)) @ lines / scale

    first_try = np.full(lines.shape[1], start)
    found = least_squares(left, first_try, bounds=(0, MOST_STRENGTH), diff_step=1e-4, ftol=1e-4, max_nfev=30)
    strength, line = lines @ found.x, lines.sum(axis=1)
    return strength, float(-moves(strength) @ line / max(total @ line, 1e-12))
