"""Compare reward models trained with and without each correction, and what a policy picks under each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit, rel_entr

from audit_helpers.corrections.bias import Z_95, Bias
from audit_helpers.corrections.labels import Labels, majority, uncorrected
from audit_helpers.errors import InputError
from audit_helpers.findings.reward import (
    FEWEST_ITEMS,
    FEWEST_PROMPTS,
    Embedder,
    PairFeatures,
    best_of_n,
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
CORRECTED = ["reweight", "normalise", ADVERSARIAL]
TRAININGS = (RAW, *CORRECTED, MAJORITY, STATE_AWARE)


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


FRESH_SHARE = 1 / 3
_BASELINES = dict.fromkeys(TRAININGS, RAW) | {MAJORITY: MAJORITY, STATE_AWARE: MAJORITY}


@dataclass(frozen=True, eq=False)
class Comparison:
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
    features: PairFeatures | None = None
    rewards: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """Each model's held-out reward for each item's first and second response."""
    left_in_fresh: float = 0.0
    """The share of the mean shift that even the freshest third carries."""


def compare_models(
    bias: Bias,
    reweighted: Labels,
    normalised: Labels,
    folds: int = 3,
    embed: Embedder | None = None,
) -> Comparison:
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
    Comparison
        `table` has a row a model, or `missing` says why there is none.

    Examples
    --------
    >>> bias = ah.corrections.measure_bias(log, [])
    >>> ah.corrections.compare_models(bias, ah.corrections.reweight(bias), ah.corrections.normalise(bias)).missing
    'No shift is corrected, so every model would be the same.'
    """
    log = bias.log
    if not bias.members:
        return Comparison("No shift is corrected, so every model would be the same.")
    if not tested_styles(log):
        return Comparison("The log has no texts or style scores that a reward model could learn from.")
    features = pair_features(log, embed or embedder_for(log.settings))
    if len(features.items) < FEWEST_ITEMS or features.items["prompt"].nunique() < FEWEST_PROMPTS:
        return Comparison(
            f"Reward models need at least {FEWEST_ITEMS} {log.item_word}s, from {FEWEST_PROMPTS} prompts."
        )
    shifted = [course.member.measure for course in bias.members]
    style = next(name for name in (*shifted, log.settings.style, *features.styles) if name in features.styles)
    labels = {RAW: uncorrected(bias), "reweight": reweighted, "normalise": normalised}
    trainer = Trainer(bias, features, labels)
    fold = features.folds(folds, log.settings.seed)

    def alike(training: str, along: np.ndarray) -> float:
        middle = np.nanmedian(along)
        halves = along < middle, along >= middle
        if not halves[0].any():
            halves = along <= middle, along > middle
        if min(half.sum() for half in halves) < FEWEST_ITEMS:
            return np.nan
        # No label enters this comparison, so nothing needs to be held out.
        early, late = (features.gaps @ trainer.train(training, half) for half in halves)
        return 100 * float((np.sign(early) == np.sign(late)).mean())

    # 1 for the first response or a rating above the mean, -1 for the opposite, and 0 for a tie.
    leaning = np.sign(labels[RAW].first - (0.5 if log.kind == "pairs" else labels[RAW].first.mean()))
    fresh = _freshest(bias, (trainer.row >= 0) & (leaning != 0))
    fresh_rows, rows, rewards, right = trainer.row[fresh], [], {}, {}
    # The mean of an item's ratings trains the same model as the ratings do.
    for training in TRAININGS if log.kind == "pairs" else TRAININGS[:-2]:
        # Each item gets the coefficients of the model that did not see its prompt.
        held_out = np.array([trainer.train(training, fold[trainer.row] != k) for k in range(folds)])[fold]
        rewards[training] = (features.first * held_out).sum(axis=1), (features.second * held_out).sum(axis=1)
        log_odds = (features.gaps * held_out).sum(axis=1)
        right[training] = (1 + np.sign(log_odds[fresh_rows]) * leaning[fresh]) / 2
        gain = right[training] - right[_BASELINES[training]]
        by_prompt = np.bincount(features.items["prompt"].to_numpy()[fresh_rows], gain - gain.mean())
        rows.append(
            {
                "model": training,
                "win_rate": 50 + slope_on_style(features, style, expit(log_odds) - 0.5),
                "accuracy": 100 * right[training].mean(),
                "accuracy_margin": 100 * Z_95 * np.linalg.norm(by_prompt) / len(gain),
                "alike_by_day": alike(training, log.tested["hour"].to_numpy())
                if "hour" in log.tested
                else np.nan,
                "alike_by_state": alike(training, bias.dose),
            }
        )
    table, loss = pd.DataFrame(rows).set_index("model", drop=False), None
    if style in shifted:
        by_item = pd.Series(bias.total).groupby(trainer.row).mean().drop(-1, errors="ignore")
        loss = -slope_on_style(features, style, by_item.to_numpy())
    change = table["win_rate"] - table["model"].map(_BASELINES).map(table["win_rate"])
    table.insert(2, "change", change)
    # A majority sharpens every taste, so what it lost is on another scale.
    table.insert(3, "removed", 100 * change.drop([MAJORITY, STATE_AWARE], errors="ignore") / (loss or np.nan))
    left = float(bias.dose[fresh].mean() / bias.dose.mean())
    return Comparison(None, style, table.reset_index(drop=True), loss, features, rewards, left)


def _freshest(bias: Bias, usable: np.ndarray) -> np.ndarray:
    # A judgment whose state is unknown has no exposure, but is not known to be fresh.
    if (usable & bias.known).any():
        usable = usable & bias.known
    return usable & (bias.dose <= np.quantile(bias.dose[usable], FRESH_SHARE))


def slope_on_style(features: PairFeatures, style: str, lean: np.ndarray) -> float:
    """Points for 1 SD of the style's gap, net of the other styles. `lean` is each item's probability minus a half."""
    slopes = np.linalg.lstsq(features.gaps[:, : len(features.styles)], lean)[0]
    return 100 * float(slopes[features.styles.index(style)])


def picks_of_best_of_n(models: Comparison, draws: Sequence[int]) -> pd.DataFrame:
    """Find the style of what best-of-N picks from each prompt's responses, under each reward model.

    Parameters
    ----------
    models : Comparison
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
        for name, rewards in models.rewards.items()
        if models.features
        for n, picked in best_of_n(models.features, rewards, models.style, draws).items()
    ]
    return pd.DataFrame(rows, columns=["model", "n", "style"])


def picks_under_kl(models: Comparison, pressures: Sequence[float]) -> pd.DataFrame:
    """Find the style of what a policy tuned against each reward model picks, as its KL penalty weakens.

    Parameters
    ----------
    models : Comparison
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
    rows = [
        (name, pressure, *picked)
        for name, rewards in models.rewards.items()
        if models.features
        for pressure, picked in kl_policy(models.features, rewards, models.style, pressures).items()
    ]
    return pd.DataFrame(rows, columns=["model", "pressure", "style", "kl"])


def kl_policy(
    features: PairFeatures, rewards: tuple[np.ndarray, np.ndarray], style: str, pressures: Sequence[float]
) -> dict[float, tuple[float, float]]:
    """The policy that maximises reward minus KL / pressure, from a reference that picks evenly.

    It picks in proportion to exp(pressure × reward). Gives its style and its KL, averaged over prompts.
    """
    if min(pressures, default=0) < 0:
        raise InputError(f"pressures is {list(pressures)}. Give numbers of 0 or more.")
    items, column = features.items, features.styles.index(style)
    prompt = np.tile(items["prompt"], 2)
    response = np.concatenate([items["first"], items["second"]])
    distinct = ~pd.MultiIndex.from_arrays([prompt, response]).duplicated()
    prompt = pd.factorize(prompt[distinct])[0]
    reward = pd.Series(np.concatenate(rewards)[distinct])
    below_best = (reward - reward.groupby(prompt).transform("max")).to_numpy()
    styles = np.concatenate([features.first[:, column], features.second[:, column]])[distinct]
    size = np.bincount(prompt)
    picked = {}
    for pressure in pressures:
        weight = np.exp(pressure * below_best)
        chance, evenly = weight / np.bincount(prompt, weight)[prompt], 1 / size[prompt]
        picked[pressure] = (chance - evenly) @ styles / len(size), rel_entr(chance, evenly).sum() / len(size)
    return picked
