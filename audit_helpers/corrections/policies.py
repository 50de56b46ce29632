"""What a policy would pick from each prompt's responses, under each reward model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from audit_helpers.corrections.models import Comparison
from audit_helpers.errors import InputError
from audit_helpers.findings.reward import PairFeatures, best_of_n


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
        log_chance = (
            pressure * below_best - np.log(np.bincount(prompt, np.exp(pressure * below_best)))[prompt]
        )
        chance = np.exp(log_chance)
        picked[pressure] = (
            float((chance - 1 / size[prompt]) @ styles / len(size)),
            float(chance @ (log_chance + np.log(size[prompt])) / len(size)),
        )
    return picked
