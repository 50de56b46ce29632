"""Bradley-Terry reward models that see a response's styles and its text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from audit_helpers.log.gaps import gap_scale, missing_for_style, raw_gap, standard_gap
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.scoring.fitting import load_encoder
from audit_helpers.settings import Settings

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

    @property
    def has_text(self) -> bool:
        return self.gaps.shape[1] > len(self.styles)

    def folds(self, count: int, seed: int) -> np.ndarray:
        """Each item's fold. A prompt's items share one."""
        prompt = self.items["prompt"].to_numpy()
        return np.random.default_rng(seed).permutation(prompt.max() + 1)[prompt] % count


def tested_styles(log: Log) -> tuple[str, ...]:
    """The styles in which the log's items differ enough to be tested."""
    return tuple(name for name in log.styles if missing_for_style(log, name) is None)


@once_per_log
def pair_features(log: Log, embed: Embedder = embed_words) -> PairFeatures:
    """For at most 20,000 items: those whose texts the log kept, if it has texts.

    A rated response is set against the mean response, so one model serves both kinds of log.
    """
    styles, rated = tested_styles(log), log.kind == "ratings"
    rows = log.tested.drop_duplicates("item").sort_values("item")
    kept = rows[rows["pair_key"].isin(log.pairs["pair_key"])] if "pair_key" in rows else rows.head(0)
    with_texts = len(kept) >= min(len(rows), MOST_ITEMS) / 2
    rows = (kept if with_texts else rows).head(MOST_ITEMS)
    gaps, first, second = np.zeros((3, len(rows), len(styles)))
    for column, style in enumerate(styles):
        gaps[:, column], scale = standard_gap(log, style).loc[rows.index], gap_scale(raw_gap(log, style))
        for scores, side in ((first, "first"), (second, "second")):
            scores[:, column] = rows[f"{style}_{side}"].fillna(rows[f"{style}_{side}"].mean()) / scale
    response = np.arange(2 * len(rows)).reshape(2, -1)
    if with_texts:
        texts = log.pairs.set_index("pair_key").loc[rows["pair_key"]]
        codes, distinct = pd.factorize(pd.concat([texts["first"], texts["first" if rated else "second"]]))
        response = codes.reshape(2, -1)
        vectors = _embedded(embed, tuple(distinct))[response]
        if rated:
            vectors[1] = vectors[0].mean(axis=0)
        spread = np.sqrt(((vectors[0] - vectors[1]) ** 2).mean(axis=0))
        vectors = vectors[:, :, spread > 1e-9] / spread[spread > 1e-9]
        first, second = np.hstack([first, vectors[0]]), np.hstack([second, vectors[1]])
        gaps = np.hstack([gaps, vectors[0] - vectors[1]])
    prompt = rows["item_key"].to_numpy()
    if "prompt_key" in rows:
        prompt = np.where(rows["prompt_length"] > 0, rows["prompt_key"], prompt)
    # The mean response is no candidate for a policy, so a rated item names its own twice.
    items = pd.DataFrame(
        {"first": response[0], "second": response[0 if rated else 1]}, rows["item"].to_numpy()
    )
    items["prompt"] = pd.factorize(prompt, sort=True)[0]
    return PairFeatures(items, styles, first, second, gaps)


@lru_cache(maxsize=1)
def _embedded(embed: Embedder, texts: tuple[str, ...]) -> np.ndarray:
    """A log's dimensions and a run's notebooks mostly have the same texts, and embedding them is the slowest step."""
    return np.asarray(embed(list(texts)), dtype=float)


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


def leave_folds_out(
    gaps: np.ndarray,
    labels: np.ndarray,
    penalty: np.ndarray,
    fitted: np.ndarray,
    fold: np.ndarray,
    folds: int,
) -> np.ndarray:
    """A row a fold: the coefficients had its labels been left out.

    Each is one Newton step from the `fitted` ones (Pregibon 1981), so all cost as much as one step of the fit.
    """
    chance = expit(gaps @ fitted)
    scaled = gaps * np.sqrt(chance * (1 - chance))[:, None]
    inside = [fold == number for number in range(folds)]
    curvatures = np.array([(part := scaled[rows]).T @ part for rows in inside])
    gradients = np.array([(labels - chance)[rows] @ gaps[rows] for rows in inside])
    hessians = curvatures.sum(axis=0) - curvatures + np.diag(penalty)
    remaining = gradients.sum(axis=0) - gradients - penalty * fitted
    return fitted + np.linalg.solve(hessians, remaining[..., None])[..., 0]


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


def embedder_for(settings: Settings) -> Embedder:
    model = settings.embedding_model
    return sentence_embedder(model) if model else embed_words


@lru_cache(maxsize=1)
def sentence_embedder(model: str) -> Embedder:
    """Embeddings are reduced to as many components as the default has, which the models' priors expect."""
    encoder = load_encoder(model)

    def embed(texts: Sequence[str]) -> np.ndarray:
        from sklearn.decomposition import PCA

        if not len(texts):
            return np.zeros((0, 0))
        encoded = encoder.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        vectors = np.asarray(encoded, dtype=float)
        if vectors.shape[1] <= TEXT_DIMENSIONS or len(vectors) < 2:
            return vectors
        return PCA(min(TEXT_DIMENSIONS, len(vectors) - 1), random_state=0).fit_transform(vectors)

    return embed
