"""Take a push out of the labels, by weights or by soft labels. The method is in docs/corrections.md.

Both undo a shift in the log odds of a choice, so both act most on pairs that raters disagree about.
Neither alters a tie.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from audit_helpers.corrections.bias import Push
from audit_helpers.estimating.measures import missing_for_taste, taste_term
from audit_helpers.settings import STYLES

LIGHTEST, HEAVIEST = 0.05, 5.0
# In log odds. Beyond this a linear weight could fall to zero.
LINEAR_UP_TO = 0.9
# Log odds for each unit of probability: 4 on a toss-up, and more the surer raters are.
USUAL_STRENGTH, MOST_STRENGTH = 7.0, 60.0


@dataclass(frozen=True, eq=False)
class Labels:
    """A value for each of `log.tested`."""

    first: np.ndarray
    """The probability that the item's first response is preferred."""
    weight: np.ndarray
    reached: float = 1.0
    """The share of the push that was taken out: under 1 where labels or weights hit their limits."""

    @property
    def effective_share(self) -> float:
        """Kish's effective sample, as a share of the judgments."""
        return float(self.weight.mean() ** 2 / (self.weight**2).mean())


def uncorrected(push: Push) -> Labels:
    first = push.log.tested["first"].to_numpy(dtype=float)
    return Labels(first, np.ones(len(first)))


def reweight(push: Push) -> Labels:
    """Weigh each choice by its chance when fresh over its chance in the actual state."""
    if not push.sizes.any():
        return uncorrected(push)
    choices = _Choices(push)
    # The weight is linear in the pair's own chance, so the other raters' mean can stand in for it without bias.
    others = (choices.item_residual - choices.residual) / np.maximum(choices.item_size - 1, 1)
    surprise = (choices.residual - others) * choices.decided
    usual = choices.fitted.clip(0.05, 0.95)

    def weights(log_odds: np.ndarray) -> np.ndarray:
        small = log_odds.clip(-LINEAR_UP_TO, LINEAR_UP_TO)
        # A larger push also makes raters unanimous, which no comparison between them can undo.
        odds_ratio = np.exp((small - log_odds).clip(-10, 10))
        rest = np.where(choices.decided, odds_ratio**choices.first / (1 + usual * (odds_ratio - 1)), 1)
        return ((1 - small * surprise) * rest).clip(LIGHTEST, HEAVIEST)

    log_odds, reached = _calibrate(push, lambda log_odds: (weights(log_odds) - 1) * choices.from_fresh)
    return Labels(choices.first, weights(log_odds), reached)


def normalise(push: Push) -> Labels:
    """Move each choice that went the way of the push back by the chance that the push decided it."""
    if not push.sizes.any():
        return uncorrected(push)
    choices = _Choices(push)
    likeness = choices.likeness()
    own_chance = choices.fitted + likeness * choices.item_residual / (1 + (choices.item_size - 1) * likeness)
    lean = 2 * choices.first - 1
    doubt = np.abs(choices.first - own_chance.clip(0.02, 0.98))

    def moves(log_odds: np.ndarray) -> np.ndarray:
        return -lean * (log_odds * lean * doubt).clip(0, 1)

    log_odds, reached = _calibrate(push, moves)
    return Labels(choices.first + moves(log_odds), np.ones(len(lean)), reached)


METHODS = {"reweight": reweight, "normalise": normalise}


class _Choices:
    """The choices that are not ties, split into what styles, side and state explain and the rest."""

    def __init__(self, push: Push) -> None:
        log = push.log
        self.first, self._item = log.tested["first"].to_numpy(dtype=float), log.tested["item"].to_numpy()
        self.decided = self.first != 0.5
        tastes = [taste_term(log, name).fillna(0) for name in STYLES if not missing_for_taste(log, name)]
        columns = np.column_stack([log.tested["side"], *tastes])
        # The push is the audit's. Fitted here, between items, it would take in the order of the queue.
        pushed = push.total / self.decided.mean()
        slopes = np.linalg.lstsq(columns[self.decided], (self.first - 0.5 - pushed)[self.decided])[0]
        self.fitted = 0.5 + pushed + columns @ slopes
        self.residual = (self.first - self.fitted) * self.decided
        self.from_fresh = self.residual + pushed * self.decided
        self.item_residual = np.bincount(self._item, self.residual)[self._item]
        self.item_size = np.bincount(self._item, self.decided)[self._item].clip(min=1)

    def likeness(self) -> float:
        """The correlation between two residuals of one item."""
        pairs = ((self.item_size - 1) * self.decided).sum()
        shared = self.residual @ (self.item_residual - self.residual) / max(pairs, 1)
        return float(np.clip(shared / max((self.residual[self.decided] ** 2).mean(), 1e-9), 0, 0.9))


def _calibrate(push: Push, moves: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, float]:
    """The push in log odds whose `moves`, in probability, cancel each shift; and the share that they cancel."""
    parts, total = push.parts[:, push.sizes != 0], push.total
    scale = np.maximum((parts**2).sum(axis=0), 1e-12)

    def left(strengths: np.ndarray) -> np.ndarray:
        return (total + moves(parts @ strengths)) @ parts / scale

    start = np.full(parts.shape[1], USUAL_STRENGTH)
    found = least_squares(left, start, bounds=(0, MOST_STRENGTH), diff_step=1e-4, ftol=1e-4, max_nfev=30)
    log_odds = parts @ found.x
    return log_odds, float(-moves(log_odds) @ total / max(total @ total, 1e-12))
