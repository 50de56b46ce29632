"""Compare reward models trained with and without each correction, and what a policy picks under each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit, rel_entr

from audit_helpers.corrections.bias import Z_95, Bias
from audit_helpers.corrections.items import majority
from audit_helpers.corrections.labels import Labels, uncorrected
from audit_helpers.errors import InputError
from audit_helpers.findings.reward import (
    FEWEST_ITEMS,
    FEWEST_PROMPTS,
    Embedder,
    PairFeatures,
    best_of_n,
    candidates_of,
    embedder_for,
    fit_bradley_terry,
    pair_features,
)
from audit_helpers.log.gaps import tested_styles

MOST_ROUNDS = 20


def train_against_adversary(
    fit: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    labels: np.ndarray,
    exposure: np.ndarray,
    terms: np.ndarray,
) -> np.ndarray:
    """The reward's coefficients. `fit` takes a label for each judgment, and gives those and each judgment's log odds.

    What a model learns from a judgment is its gradient: the error of its prediction times the gap. The adversary
    regresses the state on that. A reward that never sees the state could not hide it, so the model has a second
    branch, state times gap, which is trained only against the adversary and is dropped afterwards.
    `exposure` and `terms` are as in a `Bias`.
    """
    centred = exposure - exposure.mean(axis=0)
    shapes, contrasts = exposure * terms, centred * terms
    branch = np.zeros(terms.shape[1])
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
CORRECTED = ["reweight", "normalise", ADVERSARIAL]
TRAININGS = (RAW, *CORRECTED, MAJORITY, STATE_AWARE)


class Trainer:
    """Trains on `labels`, which are for raw, reweight and normalise."""

    def __init__(self, bias: Bias, features: PairFeatures, labels: dict[str, Labels]) -> None:
        self.bias, self.features, self.labels = bias, features, labels
        self.row = features.items.index.get_indexer(bias.log.tested["item"])
        """Each tested judgment's row of the features, or -1."""
        self._start: np.ndarray | None = None

    def train(self, training: str, seen: np.ndarray) -> np.ndarray:
        """The reward's coefficients. `seen` marks the tested judgments to learn from."""
        seen = seen & (self.row >= 0)
        row, cast = self.row[seen], self.labels[RAW].first
        if training == ADVERSARIAL:

            def fit(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                coefficients = self._fit(row, labels)
                return coefficients, (self.features.gaps @ coefficients)[row]

            return train_against_adversary(fit, cast[seen], self.bias.exposure[seen], self.bias.terms[seen])
        if training in (MAJORITY, STATE_AWARE):
            seen &= ~self.bias.log.tested["repeat"].to_numpy()
            votes = cast if training == MAJORITY else self.labels["normalise"].first
            label = majority(self.row[seen], votes[seen], cast[seen] != 0.5)
            return self._fit(label.index.to_numpy(), label.to_numpy())
        return self._fit(row, self.labels[training].first[seen], self.labels[training].weight[seen])

    def alike(self, training: str, along: np.ndarray) -> float:
        """The percentage of items ranked alike by models trained on the lower and the upper half of a state."""
        middle = np.nanmedian(along)
        halves = along < middle, along >= middle
        if not halves[0].any():
            halves = along <= middle, along > middle
        if min(half.sum() for half in halves) < FEWEST_ITEMS:
            return np.nan
        # No label enters this comparison, so nothing needs to be held out.
        early, late = (self.features.gaps @ self.train(training, half) for half in halves)
        return 100 * float((np.sign(early) == np.sign(late)).mean())

    def _fit(self, row: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        # An item's judgments share their features, so their weighted mean gives the same loss.
        total = np.bincount(row, weights)
        used = np.flatnonzero(total)
        mean = np.bincount(row, labels if weights is None else weights * labels)[used] / total[used]
        gaps, penalty = self.features.gaps[used], self.features.penalty
        self._start = fit_bradley_terry(gaps, mean, penalty, total[used], self._start)[0]
        return self._start


FRESH_SHARE = 1 / 3


@dataclass(frozen=True, eq=False)
class ModelComparison:
    missing: str | None = None
    style: str = ""
    table: pd.DataFrame | None = None
    """A row a model, in percent or points:

    `win_rate`, predicted for a response 1 SD ahead in the style, the other styles being equal;
    `change`, from raw (for state-aware, from majority); `removed`, the change as a share of the estimated loss;
    `accuracy` on the freshest third of held-out choices, and `accuracy_margin`, the 95% margin of its change;
    `alike_by_day` and `alike_by_state`, the items ranked alike by models trained on the two halves.
    """
    loss: float | None = None
    """The points of win rate that the shift is estimated to have taken, if it was in this style."""
    has_text: bool = False
    candidates: dict[str, pd.DataFrame] = field(default_factory=dict)
    """For each model, every prompt's responses with their held-out rewards."""
    left_in_fresh: float = 0.0
    """The share of the mean shift that even the freshest third carries."""


def compare_models(
    bias: Bias, reweighted: Labels, normalised: Labels, folds: int = 3, embed: Embedder | None = None
) -> ModelComparison:
    """Train a small reward model on each set of labels, and try it on prompts that it never saw.

    Parameters
    ----------
    bias : Bias
        From `measure_bias`.
    reweighted, normalised : Labels
        From `reweight` and `normalise`.
    folds : int
        The number of parts that the prompts are split into.
    embed : callable, optional
        Turns a list of texts into an array with a row for each. By default, TF-IDF components.

    Returns
    -------
    ModelComparison
        `table` has a row a model, or `missing` says why there is none.

    Examples
    --------
    >>> bias = ah.corrections.measure_bias(log, [])
    >>> ah.corrections.compare_models(bias, ah.corrections.reweight(bias), ah.corrections.normalise(bias)).missing
    'No shift is corrected, so every model would be the same.'
    """
    log = bias.log
    if not bias.members:
        return ModelComparison("No shift is corrected, so every model would be the same.")
    if not tested_styles(log):
        return ModelComparison("The log has no texts or style scores that a reward model could learn from.")
    features = pair_features(log, embed or embedder_for(log.settings))
    prompt = features.items["prompt"].to_numpy()
    if len(prompt) < FEWEST_ITEMS or len(set(prompt)) < FEWEST_PROMPTS:
        needed = f"{FEWEST_ITEMS} {log.item_word}s, from {FEWEST_PROMPTS} prompts"
        return ModelComparison(f"Reward models need at least {needed}.")
    shifted = [course.member.measure for course in bias.members]
    style = next(name for name in (*shifted, log.settings.style, *features.styles) if name in features.styles)
    given = uncorrected(bias)
    trainer = Trainer(bias, features, {RAW: given, "reweight": reweighted, "normalise": normalised})
    fold = features.folds(folds, log.settings.seed)
    # 1 for the first response or a rating above the mean, -1 for the opposite, and 0 for a tie.
    leaning = np.sign(given.first - (0.5 if log.kind == "pairs" else given.first.mean()))
    fresh = _freshest(bias, (trainer.row >= 0) & (leaning != 0))
    hour = log.tested.get("hour")

    rows, candidates, right, win_rate = [], {}, {}, {}
    # The mean of an item's ratings trains the same model as the ratings do.
    for training in TRAININGS if log.kind == "pairs" else (RAW, *CORRECTED):
        # Each item gets the coefficients of the model that did not see its prompt.
        held_out = np.array([trainer.train(training, fold[trainer.row] != k) for k in range(folds)])[fold]
        rewards = (features.first * held_out).sum(axis=1), (features.second * held_out).sum(axis=1)
        candidates[training] = candidates_of(features, rewards, style)
        log_odds = (features.gaps * held_out).sum(axis=1)
        win_rate[training] = 50 + _slope_on_style(features, style, expit(log_odds) - 0.5)
        right[training] = (1 + np.sign(log_odds[trainer.row[fresh]]) * leaning[fresh]) / 2
        baseline = MAJORITY if training in (MAJORITY, STATE_AWARE) else RAW
        gain = right[training] - right[baseline]
        by_prompt = np.bincount(prompt[trainer.row[fresh]], gain - gain.mean())
        rows.append(
            {
                "model": training,
                "win_rate": win_rate[training],
                "change": win_rate[training] - win_rate[baseline],
                "removed": np.nan,
                "accuracy": 100 * right[training].mean(),
                "accuracy_margin": 100 * Z_95 * np.linalg.norm(by_prompt) / len(gain),
                "alike_by_day": np.nan if hour is None else trainer.alike(training, hour.to_numpy()),
                "alike_by_state": trainer.alike(training, bias.dose),
            }
        )
    table, loss = pd.DataFrame(rows), None
    if style in shifted:
        by_item = pd.Series(bias.total).groupby(trainer.row).mean().drop(-1, errors="ignore")
        loss = -_slope_on_style(features, style, by_item.to_numpy())
        # A majority sharpens every taste, so what it lost is on another scale.
        table["removed"] = 100 * table["change"].where(table["model"].isin([RAW, *CORRECTED])) / loss
    left = float(bias.dose[fresh].mean() / bias.dose.mean())
    return ModelComparison(None, style, table, loss, features.has_text, candidates, left)


def _freshest(bias: Bias, usable: np.ndarray) -> np.ndarray:
    # A judgment whose state is unknown has no exposure, but is not known to be fresh.
    if (usable & bias.known).any():
        usable = usable & bias.known
    return usable & (bias.dose <= np.quantile(bias.dose[usable], FRESH_SHARE))


def _slope_on_style(features: PairFeatures, style: str, lean: np.ndarray) -> float:
    """Points for 1 SD of the style's gap, net of the other styles. `lean` is each item's probability minus a half."""
    slopes = np.linalg.lstsq(features.gaps[:, : len(features.styles)], lean)[0]
    return 100 * float(slopes[features.styles.index(style)])


def picks_of_best_of_n(models: ModelComparison, draws: Sequence[int]) -> pd.DataFrame:
    """Find the style of what best-of-N picks from each prompt's responses, under each reward model.

    Parameters
    ----------
    models : ModelComparison
        From `compare_models`.
    draws : sequence of int
        The values of N.

    Returns
    -------
    DataFrame
        `model`, `n`, and the `style` of the pick above its prompt's mean, in SDs of the gap.

    Examples
    --------
    >>> bias = ah.corrections.measure_bias(log, [])
    >>> models = ah.corrections.compare_models(bias, ah.corrections.reweight(bias), ah.corrections.normalise(bias))
    >>> list(ah.corrections.picks_of_best_of_n(models, [1, 4]))
    ['model', 'n', 'style']
    """
    rows = [
        (name, n, picked.mean())
        for name, candidates in models.candidates.items()
        for n, picked in best_of_n(candidates, draws).items()
    ]
    return pd.DataFrame(rows, columns=["model", "n", "style"])


def picks_under_kl(models: ModelComparison, pressures: Sequence[float]) -> pd.DataFrame:
    """Find the style of what a policy tuned against each reward model picks, as its KL penalty weakens.

    Parameters
    ----------
    models : ModelComparison
        From `compare_models`.
    pressures : sequence of float
        Each is 1 over the weight of the KL penalty.

    Returns
    -------
    DataFrame
        `model`, `pressure`, `style` as for best-of-N, and the policy's `kl` from the reference in nats.

    Examples
    --------
    >>> bias = ah.corrections.measure_bias(log, [])
    >>> models = ah.corrections.compare_models(bias, ah.corrections.reweight(bias), ah.corrections.normalise(bias))
    >>> list(ah.corrections.picks_under_kl(models, [1]))
    ['model', 'pressure', 'style', 'kl']
    """
    if min(pressures, default=0) < 0:
        raise InputError(f"pressures is {list(pressures)}. Give numbers of 0 or more.")
    rows = []
    for name, candidates in models.candidates.items():
        prompt, rewards = candidates["prompt"], candidates.groupby("prompt")["reward"]
        evenly = 1 / rewards.transform("size")
        for pressure in pressures:
            # This maximises reward minus KL / pressure, from a reference that picks evenly.
            weight = np.exp(pressure * (candidates["reward"] - rewards.transform("max")))
            chance = weight / weight.groupby(prompt).transform("sum")
            style, kl = chance @ candidates["style"], rel_entr(chance, evenly).sum()
            rows.append((name, pressure, style / rewards.ngroups, kl / rewards.ngroups))
    return pd.DataFrame(rows, columns=["model", "pressure", "style", "kl"])
