"""Train one reward model on a set of judgments, raw or corrected."""

from dataclasses import dataclass

import numpy as np

from audit_helpers.corrections.adversary import Contest, train_against_adversary
from audit_helpers.corrections.aggregating import majority
from audit_helpers.corrections.bias import Bias
from audit_helpers.corrections.labels import Labels
from audit_helpers.findings.reward import PairFeatures, fit_bradley_terry

RAW, ADVERSARIAL, MAJORITY, STATE_AWARE = "raw", "adversarial", "majority", "state-aware"
TRAININGS = (RAW, "reweight", "normalise", ADVERSARIAL, MAJORITY, STATE_AWARE)


@dataclass(eq=False)
class Trainer:
    bias: Bias
    features: PairFeatures
    labels: dict[str, Labels]
    """For raw, reweight and normalise."""

    def __post_init__(self) -> None:
        self.row = self.features.items.index.get_indexer(self.bias.log.tested["item"])
        """Each tested judgment's row of the features, or -1."""
        self._votes = ~self.bias.log.tested["repeat"].to_numpy()
        self._start: np.ndarray | None = None

    def train(self, training: str, seen: np.ndarray) -> np.ndarray:
        """The reward's coefficients. `seen` marks the tested judgments to learn from."""
        seen, cast = seen & (self.row >= 0), self.labels[RAW].first
        if training == ADVERSARIAL:
            return self.contest(seen).coefficients
        if training in (MAJORITY, STATE_AWARE):
            seen &= self._votes
            votes = cast if training == MAJORITY else self.labels["normalise"].first
            label = majority(self.row[seen], votes[seen], cast[seen] != 0.5)
            return self._fit(label.index.to_numpy(), label.to_numpy(), np.ones(len(label)))
        labels = self.labels[training]
        return self._fit(self.row[seen], labels.first[seen], labels.weight[seen])

    def contest(self, seen: np.ndarray) -> Contest:
        seen = seen & (self.row >= 0)
        row = self.row[seen]

        def fit(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            coefficients = self._fit(row, labels, np.ones(len(row)))
            return coefficients, (self.features.gaps @ coefficients)[row]

        bias = self.bias
        return train_against_adversary(
            fit, self.labels[RAW].first[seen], bias.exposure[seen], bias.terms[seen]
        )

    def _fit(self, row: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        # An item's judgments share their features, so their weighted mean gives the same loss.
        total = np.bincount(row, weights)
        used = np.flatnonzero(total)
        mean = np.bincount(row, weights * labels)[used] / total[used]
        gaps, penalty = self.features.gaps[used], self.features.penalty
        self._start = fit_bradley_terry(gaps, mean, penalty, total[used], self._start)[0]
        return self._start
