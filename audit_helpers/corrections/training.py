"""Train one reward model on a set of judgments: raw, corrected, or against an adversary.

What a model learns from a judgment is its gradient: the error of its prediction times the gap. The adversary
regresses the state on that. A reward that never sees the state could not hide it, so the model has a second
branch, state times gap, which is trained only against the adversary and is dropped afterwards.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from audit_helpers.corrections.aggregating import majority
from audit_helpers.corrections.bias import Bias
from audit_helpers.corrections.labels import Labels
from audit_helpers.findings.reward import PairFeatures, fit_bradley_terry

MOST_ROUNDS = 20


def train_against_adversary(
    fit: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    labels: np.ndarray,
    exposure: np.ndarray,
    terms: np.ndarray,
) -> np.ndarray:
    """The reward's coefficients. `fit` takes a label for each judgment, and gives those and each judgment's log odds.

    `exposure` and `terms` are as in a `Bias`.
    """
    shapes, centred = exposure * terms, exposure - exposure.mean(axis=0)
    contrasts, branch = centred * terms, np.zeros(terms.shape[1])
    coefficients, reward = fit(labels)
    for _ in range(MOST_ROUNDS):
        chance = expit(reward + shapes @ branch)
        gradients = (labels - chance)[:, None] * terms
        # Chance alone explains 1. Stopping there would leave a standard error of the shift behind.
        if _leak(centred, gradients) < 0.05:
            break
        curvature = (contrasts.T * (chance * (1 - chance))) @ contrasts
        step = np.linalg.lstsq(curvature, (centred * gradients).sum(axis=0), rcond=1e-6)[0].clip(-1, 1)
        branch += step
        # The reward will give up the step's mean, so the branch's share of each label is worked out there.
        reward = reward - terms @ (exposure.mean(axis=0) * step)
        coefficients, reward = fit(labels - expit(reward + shapes @ branch) + expit(reward))
    return coefficients


def _leak(states: np.ndarray, gradients: np.ndarray) -> float:
    """n R² of each state's regression on its gradient, averaged."""
    gradients = gradients - gradients.mean(axis=0)
    spread = np.maximum((states**2).sum(axis=0) * (gradients**2).sum(axis=0), 1e-12)
    return float(len(states) * ((states * gradients).sum(axis=0) ** 2 / spread).mean())


RAW, ADVERSARIAL, MAJORITY, STATE_AWARE = "raw", "adversarial", "majority", "state-aware"
TRAININGS = (RAW, "reweight", "normalise", ADVERSARIAL, MAJORITY, STATE_AWARE)


class Trainer:
    """Trains on `labels`, which are for raw, reweight and normalise."""

    def __init__(self, bias: Bias, features: PairFeatures, labels: dict[str, Labels]) -> None:
        self.bias, self.features, self.labels = bias, features, labels
        self.row = features.items.index.get_indexer(bias.log.tested["item"])
        """Each tested judgment's row of the features, or -1."""
        self._votes = ~bias.log.tested["repeat"].to_numpy()
        self._start: np.ndarray | None = None

    def train(self, training: str, seen: np.ndarray) -> np.ndarray:
        """The reward's coefficients. `seen` marks the tested judgments to learn from."""
        seen, cast = seen & (self.row >= 0), self.labels[RAW].first
        row = self.row[seen]
        if training == ADVERSARIAL:

            def fit(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                coefficients = self._fit(row, labels, np.ones(len(row)))
                return coefficients, (self.features.gaps @ coefficients)[row]

            return train_against_adversary(fit, cast[seen], self.bias.exposure[seen], self.bias.terms[seen])
        if training in (MAJORITY, STATE_AWARE):
            seen &= self._votes
            votes = cast if training == MAJORITY else self.labels["normalise"].first
            label = majority(self.row[seen], votes[seen], cast[seen] != 0.5)
            return self._fit(label.index.to_numpy(), label.to_numpy(), np.ones(len(label)))
        labels = self.labels[training]
        return self._fit(row, labels.first[seen], labels.weight[seen])

    def _fit(self, row: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        # An item's judgments share their features, so their weighted mean gives the same loss.
        total = np.bincount(row, weights)
        used = np.flatnonzero(total)
        mean = np.bincount(row, weights * labels)[used] / total[used]
        gaps, penalty = self.features.gaps[used], self.features.penalty
        self._start = fit_bradley_terry(gaps, mean, penalty, total[used], self._start)[0]
        return self._start
