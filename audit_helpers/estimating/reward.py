"""Bradley-Terry reward models that see a response's styles and its text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from audit_helpers.measuring.gaps import gap_scale, missing_for_style, raw_gap
from audit_helpers.measuring.log import Log, once_per_log
from audit_helpers.settings import STYLES

Embedder = Callable[[Sequence[str]], np.ndarray]
TEXT_DIMENSIONS = 48
MOST_ITEMS = 20_000
# Prior precisions on weights of unit-variance features. Styles are nearly free, so sensitivity is not shrunk.
STYLE_PENALTY, TEXT_PENALTY = 0.5, 40.0


def embed_words(texts: Sequence[str]) -> np.ndarray:
    """TF-IDF, reduced by a truncated SVD. It needs no download and never sees a label."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    try:
        words = TfidfVectorizer(min_df=3, max_features=20_000, sublinear_tf=True).fit_transform(texts)
    except ValueError:  # no word occurs three times
        return np.zeros((len(texts), 0))
    if min(words.shape) <= TEXT_DIMENSIONS:
        return words.toarray()
    return TruncatedSVD(TEXT_DIMENSIONS, n_iter=3, random_state=0).fit_transform(words)


@dataclass(frozen=True, eq=False)
class PairFeatures:
    """A row an item. The first columns are `styles`, each in SDs of its gap; the rest describe the text."""

    items: pd.DataFrame
    """Indexed by item: `prompt` (a number), and `first` and `second` (a number for each response)."""
    styles: tuple[str, ...]
    first: np.ndarray
    second: np.ndarray
    gaps: np.ndarray

    @property
    def penalty(self) -> np.ndarray:
        return np.where(np.arange(self.gaps.shape[1]) < len(self.styles), STYLE_PENALTY, TEXT_PENALTY)

    def folds(self, count: int, seed: int) -> np.ndarray:
        """Each item's fold. A prompt's items share one."""
        prompt = self.items["prompt"].to_numpy()
        return np.random.default_rng(seed).permutation(prompt.max() + 1)[prompt] % count


@once_per_log
def pair_features(log: Log, embed: Embedder = embed_words) -> PairFeatures:
    """For at most 20,000 items: those whose texts the log kept, if it has texts."""
    styles = tuple(name for name in STYLES if missing_for_style(log, name) is None)
    gaps = pd.DataFrame({name: raw_gap(log, name) for name in styles}, index=log.tested.index)
    scale = np.array([gap_scale(gaps[name]) for name in styles])
    item = log.tested["item"][gaps.notna().all(axis=1)]
    rows = log.tested.loc[item.drop_duplicates().sort_values().index]
    with_texts = (
        "pair_key" in rows
        and rows["pair_key"].isin(log.pairs["pair_key"]).sum() >= min(len(rows), MOST_ITEMS) / 2
    )
    rows = (rows[rows["pair_key"].isin(log.pairs["pair_key"])] if with_texts else rows).head(MOST_ITEMS)
    first, second = (
        rows[[f"{name}_{side}" for name in styles]].to_numpy() / scale for side in ("first", "second")
    )
    style_gaps = gaps.loc[rows.index].to_numpy() / scale
    response = np.arange(2 * len(rows))
    if with_texts:
        texts = log.pairs.set_index("pair_key").loc[rows["pair_key"]]
        response, distinct = pd.factorize(pd.concat([texts["first"], texts["second"]]))
        vectors = np.asarray(embed(distinct.tolist()), dtype=float)[response].reshape(2, len(rows), -1)
        spread = np.sqrt(((vectors[0] - vectors[1]) ** 2).mean(axis=0))
        vectors = vectors[:, :, spread > 1e-9] / spread[spread > 1e-9]
        first, second = np.hstack([first, vectors[0]]), np.hstack([second, vectors[1]])
    prompt = rows["item_key"].to_numpy()
    if "prompt_key" in rows:
        prompt = np.where(rows["prompt_length"] > 0, rows["prompt_key"], prompt)
    items = pd.DataFrame(
        {
            "prompt": pd.factorize(prompt, sort=True)[0],
            "first": response[: len(rows)],
            "second": response[len(rows) :],
        },
        index=rows["item"].to_numpy(),
    )
    return PairFeatures(
        items, styles, first, second, np.hstack([style_gaps, (first - second)[:, len(styles) :]])
    )


def fit_bradley_terry(
    gaps: np.ndarray,
    labels: np.ndarray,
    penalty: np.ndarray,
    weights: np.ndarray | float = 1.0,
    start: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The reward's coefficients, and the Hessian of the penalised loss.

    A label is the share of the choice that went to the first response. Newton's method is written out
    because labels net of a rater's own taste can fall outside 0 to 1, which scikit-learn refuses.
    """

    def loss(coefficients: np.ndarray) -> float:
        reward = gaps @ coefficients
        return (weights * (-log_expit(-reward) - labels * reward)).sum() + penalty @ coefficients**2 / 2

    coefficients = np.zeros(gaps.shape[1]) if start is None else start
    current = loss(coefficients)
    for _ in range(100):
        chance = expit(gaps @ coefficients)
        scaled = gaps * np.sqrt(weights * chance * (1 - chance))[:, None]
        hessian = scaled.T @ scaled + np.diag(penalty)
        step = np.linalg.solve(hessian, gaps.T @ (weights * (labels - chance)) - penalty * coefficients)
        while (tried := loss(coefficients + step)) > current + 1e-9:
            step /= 2
        coefficients, current = coefficients + step, tried
        if np.abs(step).max() < 0.02:  # Newton's error is then about the step squared
            break
    return coefficients, hessian


def best_of_n(
    features: PairFeatures, rewards: tuple[np.ndarray, np.ndarray], style: str, draws: Sequence[int]
) -> pd.DataFrame:
    """A row a prompt and a column for each N: the expected style of the best of N draws from the prompt's
    responses, above their mean, in SDs of the gap. `rewards` are of each item's first and second response."""
    items, column = features.items, features.styles.index(style)
    candidates = pd.DataFrame(
        {
            "prompt": np.tile(items["prompt"], 2),
            "response": np.concatenate([items["first"], items["second"]]),
            "reward": np.concatenate(rewards),
            "style": np.concatenate([features.first[:, column], features.second[:, column]]),
        }
    ).drop_duplicates(["prompt", "response"])
    by_prompt = candidates.groupby("prompt")
    count = by_prompt["reward"].transform("size")
    below, through = by_prompt["reward"].rank(method="min") - 1, by_prompt["reward"].rank(method="max")
    above_mean = candidates["style"] - by_prompt["style"].transform("mean")
    picked = {
        n: ((through / count) ** n - (below / count) ** n) / (through - below) * above_mean for n in draws
    }
    return pd.DataFrame(picked).groupby(candidates["prompt"]).sum()
