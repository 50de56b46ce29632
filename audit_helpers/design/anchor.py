"""Predict an item's answer without its own rater, where most items have only one.

The anchor does some of what a second rater would. It holds the models behind the responses fixed, and it shows
guessing: a rater who guesses follows it less.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from audit_helpers.log.items import SHARE_FOR_A
from audit_helpers.log.log import Log, once_per_log

FOLDS = 5
MOST_MODELS = 300
# Each model's strength is shrunk toward zero by this many imaginary judgments.
SHRINKAGE = 10.0


@once_per_log
def item_features(log: Log, signed: bool) -> sparse.csr_array | None:
    """A row for each tested judgment: its models and its gold answer. None if the log has neither.

    If `signed`, they count for the first response and against the second, as in a Bradley-Terry model.
    """
    judgments, parts = log.tested, []
    rows = np.arange(len(judgments))
    sides = [name for name in ("model_first", "model_second") if name in judgments]
    if sides:
        sides = sides if log.kind == "pairs" else sides[:1]
        models = pd.concat([judgments[name] for name in sides]).value_counts().sort_index()
        commonest = models.nlargest(MOST_MODELS).index
        counts = sparse.csr_array((len(rows), len(commonest)))
        for name, sign in zip(sides, (1.0, -1.0 if signed else 1.0), strict=False):
            number = commonest.get_indexer(judgments[name])
            named = number >= 0
            counts += sparse.csr_array(
                (np.full(named.sum(), sign), (rows[named], number[named])), counts.shape
            )
        parts.append(counts)
    if "gold" in judgments:
        if log.kind == "pairs":
            known = (2 * judgments["gold"].map(SHARE_FOR_A).astype(float) - 1) * judgments["side"]
        else:
            known = pd.to_numeric(judgments["gold"], errors="coerce")
            known -= known.mean()
        parts.append(
            sparse.csr_array((known.fillna(0) if signed else known.notna()).to_numpy(float)[:, None])
        )
    return sparse.hstack(parts, format="csr") if parts else None


def from_features(features: sparse.csr_array, rest: np.ndarray, rater: np.ndarray) -> np.ndarray:
    """Ridge predictions of `rest`, each fitted on the raters of the other folds."""
    fold, predicted = rater % FOLDS, np.zeros(len(rest))
    gram, moments = (features.T @ features).toarray(), features.T @ rest
    gram += SHRINKAGE * np.eye(len(gram))
    for number in range(FOLDS):
        inside = fold == number
        own = features[inside]
        predicted[inside] = own @ np.linalg.solve(
            gram - (own.T @ own).toarray(), moments - own.T @ rest[inside]
        )
    return predicted


def from_other_raters(rest: np.ndarray, item: np.ndarray, first_look: np.ndarray) -> np.ndarray:
    """The mean of the item's k other raters, times its reliability k r / (1 + (k − 1) r) (Spearman-Brown)."""
    others = (np.bincount(item, first_look)[item] - 1) * first_look
    if not others.any():
        return np.zeros(len(rest))
    mean = (np.bincount(item, rest * first_look)[item] - rest) / np.maximum(others, 1)
    likeness = np.clip((rest * mean)[others > 0].mean() / (rest**2).mean(), 0.01, 0.9)
    return mean * others * likeness / (1 + (others - 1) * likeness)
