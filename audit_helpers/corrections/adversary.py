"""Train a reward model until an adversary cannot tell the rater's state from what the model learns from.

What a model learns from a judgment is its gradient: the error of its prediction times the gap. The adversary
regresses the state on that. A reward that never sees the state could not hide it, so the model has a second
branch, state times gap, which is trained only against the adversary and is dropped afterwards.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

MOST_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Contest:
    coefficients: np.ndarray
    rounds: int
    before: float
    after: float
    """How much of the state the adversary explains, as a multiple of what chance would."""


def train_against_adversary(
    fit: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    labels: np.ndarray,
    exposure: np.ndarray,
    terms: np.ndarray,
) -> Contest:
    """`fit` takes a label for each judgment, and gives the reward's coefficients and each judgment's log odds.

    `exposure` and `terms` are as in a `Bias`.
    """
    shapes, centred = exposure * terms, exposure - exposure.mean(axis=0)
    contrasts, branch = centred * terms, np.zeros(terms.shape[1])
    coefficients, reward = fit(labels)
    leaks = []
    while True:
        chance = expit(reward + shapes @ branch)
        gradients = (labels - chance)[:, None] * terms
        leaks.append(_leak(centred, gradients))
        # Chance alone explains 1. Stopping there would leave a standard error of the shift behind.
        if leaks[-1] < 0.05 or len(leaks) > MOST_ROUNDS:
            return Contest(coefficients, len(leaks) - 1, leaks[0], leaks[-1])
        curvature = (contrasts.T * (chance * (1 - chance))) @ contrasts
        step = np.linalg.lstsq(curvature, (centred * gradients).sum(axis=0), rcond=1e-6)[0].clip(-1, 1)
        branch += step
        # The reward will give up the step's mean, so the branch's share of each label is worked out there.
        reward = reward - terms @ (exposure.mean(axis=0) * step)
        coefficients, reward = fit(labels - expit(reward + shapes @ branch) + expit(reward))


def _leak(states: np.ndarray, gradients: np.ndarray) -> float:
    """n R² of each state's regression on its gradient, averaged."""
    gradients = gradients - gradients.mean(axis=0)
    spread = np.maximum((states**2).sum(axis=0) * (gradients**2).sum(axis=0), 1e-12)
    return float(len(states) * ((states * gradients).sum(axis=0) ** 2 / spread).mean())
