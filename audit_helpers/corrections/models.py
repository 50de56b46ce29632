"""Compare reward models trained with and without each correction, on prompts that they never saw."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

from audit_helpers.corrections.adversary import Contest
from audit_helpers.corrections.bias import Push
from audit_helpers.corrections.labels import Labels, uncorrected
from audit_helpers.corrections.training import MAJORITY, RAW, STATE_AWARE, TRAININGS, Trainer
from audit_helpers.estimating.reward import Embedder, PairFeatures, embed_words, pair_features
from audit_helpers.estimating.sensitivity import FEWEST_ITEMS, FEWEST_PROMPTS
from audit_helpers.measuring.gaps import missing_for_style
from audit_helpers.settings import STYLES

FRESH_SHARE = 1 / 3


@dataclass(frozen=True, eq=False)
class Comparison:
    missing: str | None = None
    style: str = ""
    table: pd.DataFrame | None = None
    """A row a model, in percent or points:

    `win_rate`, predicted for a response 1 SD ahead in the style, the other styles being equal;
    `change`, from raw (for state-aware, from majority); `removed`, the change as a share of the estimated loss;
    `accuracy` on the freshest third of held-out choices, and `accuracy_margin`, the 95% margin of its change;
    `alike_by_day` and `alike_by_state`, the held-out pairs ranked alike by models trained on the two halves.
    """
    loss: float | None = None
    """The points of win rate that the shift is estimated to have taken, if it was in this style."""
    contest: Contest | None = None
    features: PairFeatures | None = None
    rewards: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """Each model's held-out reward for each item's first and second response."""
    left_in_fresh: float = 0.0
    """The share of the mean shift that even the freshest third carries."""


def compare_models(
    push: Push,
    reweighted: Labels,
    normalised: Labels,
    folds: int = 3,
    embed: Embedder = embed_words,
) -> Comparison:
    log = push.log
    if not push.members:
        return Comparison("No shift is corrected, so every model would be the same.")
    if all(missing_for_style(log, name) for name in STYLES):
        return Comparison("The log has no texts or style scores that a reward model could learn from.")
    features = pair_features(log, embed)
    if len(features.items) < FEWEST_ITEMS or features.items["prompt"].nunique() < FEWEST_PROMPTS:
        return Comparison(f"Reward models need at least {FEWEST_ITEMS} pairs, from {FEWEST_PROMPTS} prompts.")
    shifted = [member.measure for member in push.members]
    style = next(name for name in (*shifted, log.settings.style, *STYLES) if name in features.styles)
    trainer = Trainer(
        push, features, {RAW: uncorrected(push), "reweight": reweighted, "normalise": normalised}
    )
    fold = features.folds(folds, log.settings.seed)

    def held_out(training: str, seen: np.ndarray) -> np.ndarray:
        """For each item, the coefficients of the model that did not see its prompt."""
        return np.array([trainer.train(training, seen & (fold[trainer.row] != k)) for k in range(folds)])[
            fold
        ]

    def alike(training: str, along: np.ndarray) -> float:
        middle = np.nanmedian(along)
        halves = (
            (along < middle, along >= middle)
            if middle > np.nanmin(along)
            else (along <= middle, along > middle)
        )
        if min(half.sum() for half in halves) < FEWEST_ITEMS:
            return np.nan
        early, late = ((features.gaps * held_out(training, half)).sum(axis=1) for half in halves)
        return 100 * float((np.sign(early) == np.sign(late)).mean())

    everything, fresh = np.ones(len(trainer.row), dtype=bool), _freshest(trainer)
    rows, rewards, right = [], {}, {}
    for training in TRAININGS:
        coefficients = held_out(training, everything)
        rewards[training] = tuple(
            (side * coefficients).sum(axis=1) for side in (features.first, features.second)
        )
        log_odds = (features.gaps * coefficients).sum(axis=1)
        right[training] = _right_on(trainer, fresh, log_odds)
        rows.append(
            {
                "model": training,
                "win_rate": 50 + slope_on_style(features, style, expit(log_odds) - 0.5),
                "accuracy": 100 * right[training].mean(),
                "accuracy_margin": 100 * _margin(right[training] - right[_baseline(training)]),
                "alike_by_day": alike(training, log.tested["hour"].to_numpy())
                if "hour" in log.tested
                else np.nan,
                "alike_by_state": alike(training, push.lateness),
            }
        )
    table = pd.DataFrame(rows).set_index("model", drop=False)
    table.insert(2, "change", table["win_rate"] - table["model"].map(_baseline).map(table["win_rate"]))
    loss = _estimated_loss(trainer, style) if style in shifted else None
    # A majority sharpens every taste, so what it lost is on another scale.
    table.insert(3, "removed", (100 * table["change"] / (loss or np.nan)).drop([MAJORITY, STATE_AWARE]))
    contest, left = trainer.contest(everything), float(push.lateness[fresh].mean() / push.lateness.mean())
    return Comparison(None, style, table.reset_index(drop=True), loss, contest, features, rewards, left)


def slope_on_style(features: PairFeatures, style: str, lean: np.ndarray) -> float:
    """Points for 1 SD of the style's gap, net of the other styles. `lean` is each item's probability minus a half."""
    slopes = np.linalg.lstsq(features.gaps[:, : len(features.styles)], lean)[0]
    return 100 * float(slopes[features.styles.index(style)])


def _baseline(training: str) -> str:
    return MAJORITY if training in (MAJORITY, STATE_AWARE) else RAW


def _estimated_loss(trainer: Trainer, style: str) -> float:
    push = pd.Series(trainer.push.total).groupby(trainer.row).mean().drop(-1, errors="ignore")
    return -slope_on_style(trainer.features, style, push.to_numpy())


def _freshest(trainer: Trainer) -> np.ndarray:
    """Marks the freshest of the choices that are not ties."""
    lateness, first = trainer.push.lateness, trainer.labels[RAW].first
    usable = (trainer.row >= 0) & (first != 0.5)
    # A judgment whose state is unknown has no exposure, but is not known to be fresh.
    known = trainer.push.log.tested[[m.state for m in trainer.push.members]].notna().all(axis=1).to_numpy()
    usable &= known if (usable & known).any() else True
    return usable & (lateness <= np.quantile(lateness[usable], FRESH_SHARE))


def _right_on(trainer: Trainer, chosen: np.ndarray, log_odds: np.ndarray) -> pd.Series:
    """Whether each of the `chosen` judgments is predicted, indexed by prompt."""
    row = trainer.row[chosen]
    right = (1 + np.sign(log_odds[row]) * np.sign(trainer.labels[RAW].first[chosen] - 0.5)) / 2
    return pd.Series(right, trainer.features.items["prompt"].to_numpy()[row])


def _margin(differences: pd.Series) -> float:
    by_prompt = (differences - differences.mean()).groupby(level=0).sum()
    return 1.96 * float(np.sqrt((by_prompt**2).sum())) / len(differences)
