"""Train reward models on each item's freshest and latest label, and compare their sensitivity to a style."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from audit_helpers.estimating.design import WITHIN_ITEM
from audit_helpers.estimating.effect import Effect
from audit_helpers.estimating.embedding import embedder_for
from audit_helpers.estimating.reward import (
    STYLE_PENALTY,
    Embedder,
    PairFeatures,
    best_of_n,
    fit_bradley_terry,
    pair_features,
)
from audit_helpers.estimating.shift import Shift
from audit_helpers.estimating.uncertainty import Clusters
from audit_helpers.measuring.log import Log

FEWEST_ITEMS, FEWEST_PROMPTS = 100, 10
# In logits. Below this a reward's spread is noise, and dividing by it would only add more.
SPREAD_FLOOR = 0.25
LABELS = ("freshest", "latest")


@dataclass(frozen=True, eq=False)
class RewardModels:
    """Two models trained on the same items, and judged on prompts that neither saw."""

    style: str
    missing: str | None = None
    effect: Effect | None = None
    table: pd.DataFrame | None = None
    """A row a model: labels, items, mean_state, accuracy, spread, and win_rate with low and high."""
    features: PairFeatures | None = None
    rewards: tuple[tuple[np.ndarray, np.ndarray], ...] = ()

    def picks(self, draws: Sequence[int]) -> list[pd.DataFrame]:
        """For each model, the style of its pick: a row a prompt and a column for each N."""
        return [
            best_of_n(self.features, rewards, self.style, draws) for rewards in self.rewards if self.features
        ]

    def best_of_n(self, draws: Sequence[int] = (1, 2, 4, 8, 16)) -> pd.DataFrame:
        """The style of what each model picks. The interval is over prompts, and leaves out training noise."""
        rows = []
        for labels, picks in zip(LABELS, self.picks(draws), strict=False):
            for n, picked in picks.items():
                margin = 1.96 * picked.sem()
                rows.append((labels, n, picked.mean(), picked.mean() - margin, picked.mean() + margin))
        return pd.DataFrame(rows, columns=["labels", "n", "estimate", "low", "high"])


@dataclass(frozen=True, eq=False)
class _Trained:
    rewards: tuple[np.ndarray, np.ndarray]
    sensitivity: float
    """Logits for 1 SD of the gap, over the spread."""
    spread: float
    slope: float
    accuracy: float
    influence: np.ndarray
    weights: np.ndarray


def train_reward_models(
    log: Log, shift: Shift, style: str, folds: int = 5, embed: Embedder | None = None
) -> RewardModels:
    """`shift` is the style's along the session. It supplies raters' own tastes and practice, which are taken
    out of the labels: raters who work long sessions give more of the latest ones."""
    measured = shift.effects.get(style)
    if measured is None:
        return RewardModels(style, shift.missing[style])
    collect = (
        f"Have at least {FEWEST_ITEMS} pairs, from {FEWEST_PROMPTS} prompts, judged both fresh and late."
    )
    if measured.design != WITHIN_ITEM:
        return RewardModels(style, f"Too few pairs have both a fresh and a late label. {collect}")
    features, background = (
        pair_features(log, embed or embedder_for(log.settings)),
        shift.models[style].background,
    )
    used = log.tested[log.tested["item"].isin(features.items.index)]
    ends = _freshest_and_latest(used[used.index.isin(background.index)], measured.state)
    row = features.items.index.get_indexer(ends[0]["item"])
    if len(row) < FEWEST_ITEMS or features.items["prompt"].iloc[row].nunique() < FEWEST_PROMPTS:
        return RewardModels(style, f"Only {len(row)} pairs have both a fresh and a late label. {collect}")

    fold = features.folds(folds, log.settings.seed)
    models = [_train(features, row, end, background, fold, style) for end in ends]
    # In points of win rate, with both rewards brought to their mean spread.
    points = 100 * np.mean([model.spread for model in models]) * np.mean([model.slope for model in models])
    both = pd.concat(ends)
    shared = {"day": both["day"].to_numpy()} if "day" in both else {}
    clusters = Clusters(np.tile(np.arange(len(row)), 2), both["rater"].to_numpy(), shared, within_item=False)
    influence = points * np.concatenate([-models[0].influence, models[1].influence])
    uncertainty = clusters(influence, np.concatenate([model.weights for model in models]))
    change = points * (models[1].sensitivity - models[0].sensitivity)
    contrast = features.gaps[row, features.styles.index(style)] ** 2
    apart = np.average(
        ends[1][measured.state].to_numpy() - ends[0][measured.state].to_numpy(), weights=contrast + 1e-12
    )
    effect = replace(
        measured, estimate=change, uncertainty=uncertainty, judgments=len(both), allowance=(0.0, 0.0)
    )
    effect = effect.scaled((measured.late - measured.fresh) / apart)
    # Raters' tastes were estimated, so this cannot be surer than the shift that they came with.
    widest = max(effect.uncertainty, measured.uncertainty, key=lambda candidate: candidate.half_width())
    effect = replace(effect, uncertainty=widest, allowance=measured.allowance)

    rows = []
    for labels, end, model in zip(LABELS, ends, models, strict=True):
        own = Clusters(np.arange(len(row)), end["rater"].to_numpy(), {}, within_item=False)
        margin, win_rate = (
            own(points * model.influence, model.weights).half_width(),
            50 + points * model.sensitivity,
        )
        mean_state = end[measured.state].mean()
        rows.append(
            (
                labels,
                len(row),
                mean_state,
                model.accuracy,
                model.spread,
                win_rate,
                win_rate - margin,
                win_rate + margin,
            )
        )
    columns = ["labels", "items", "mean_state", "accuracy", "spread", "win_rate", "low", "high"]
    rewards = tuple(model.rewards for model in models)
    return RewardModels(style, None, effect, pd.DataFrame(rows, columns=columns), features, rewards)


def _freshest_and_latest(judgments: pd.DataFrame, state: str) -> list[pd.DataFrame]:
    needed = judgments.columns.intersection(
        [state, "item", "item_key", "rater", "side", "first", "career", "position", "hour", "day"]
    )
    judgments = judgments.loc[~judgments["repeat"], needed]
    # Equal states are settled by a hash: the choice or the rater's name must not decide.
    keys = ["item_key", *(name for name in ("career", "position", "hour") if name in judgments)]
    judgments = judgments.assign(draw=pd.util.hash_pandas_object(judgments[keys], index=False))
    ordered = judgments.iloc[np.lexsort([judgments[key] for key in ("first", "draw", state, "item")])]
    ends = [ordered.drop_duplicates("item", keep=keep) for keep in ("first", "last")]
    differ = ends[1][state].to_numpy() > ends[0][state].to_numpy()
    return [end[differ] for end in ends]


def _train(
    features: PairFeatures,
    row: np.ndarray,
    end: pd.DataFrame,
    background: pd.Series,
    fold: np.ndarray,
    style: str,
) -> _Trained:
    gaps, style_gaps = features.gaps[row], features.gaps[row, : len(features.styles)]
    # The side is fitted with the reward but is no part of it.
    inputs, penalty = np.column_stack([gaps, end["side"]]), np.append(features.penalty, STYLE_PENALTY)
    given = end["first"].to_numpy()
    labels = given - background.loc[end.index].to_numpy()
    overall, hessian = fit_bradley_terry(inputs, labels, penalty)
    held_out = np.zeros((len(fold), inputs.shape[1]))
    for number in np.unique(fold):
        seen = fold[row] != number
        held_out[fold == number] = fit_bradley_terry(inputs[seen], labels[seen], penalty, start=overall)[0]
    reward = (gaps * held_out[row, :-1]).sum(axis=1)
    chance = expit((inputs * held_out[row]).sum(axis=1))

    # The spread leaves out the styles: dividing by their own share would hide the change being measured.
    project = np.linalg.pinv(style_gaps)
    along = project[features.styles.index(style)]
    rest, rest_of_gaps = reward - style_gaps @ (project @ reward), gaps - style_gaps @ (project @ gaps)
    spread = float(np.sqrt((rest**2).mean() + SPREAD_FLOOR**2))
    sensitivity = float(along @ reward) / spread
    gradient = (along @ gaps - sensitivity * (rest @ rest_of_gaps) / (len(row) * spread)) / spread
    weights = inputs @ np.linalg.solve(hessian, np.append(gradient, 0.0))
    decided = given != 0.5
    accuracy = 100 * ((reward > 0) == (given > 0.5))[decided].sum() / max(decided.sum(), 1)
    first, second = ((side * held_out[:, :-1]).sum(axis=1) for side in (features.first, features.second))
    slope = float(
        np.average(
            chance * (1 - chance), weights=np.abs(along * style_gaps[:, features.styles.index(style)]) + 1e-12
        )
    )
    return _Trained(
        (first, second), sensitivity, spread, slope, accuracy, weights * (labels - chance), weights
    )
