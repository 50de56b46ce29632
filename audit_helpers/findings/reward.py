"""Bradley-Terry reward models, and the comparison of one trained on fresh labels with one trained on late ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit

from audit_helpers.design.design import WITHIN_ITEM
from audit_helpers.design.question import resolve_state
from audit_helpers.design.shift import Shift
from audit_helpers.errors import InputError, Reason
from audit_helpers.findings.aggregation import effect_of, separate_looks
from audit_helpers.log.gaps import gap_scale, raw_gap, standard_gap, tested_styles
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.model.effect import Effect
from audit_helpers.model.uncertainty import Clusters
from audit_helpers.scoring.fitting import load_encoder
from audit_helpers.settings import Settings, require_one_of

Embedder = Callable[[Sequence[str]], np.ndarray]
TEXT_DIMENSIONS = 48
MOST_ITEMS = 20_000
# Prior precisions on weights of unit-variance features. Styles are nearly free, so sensitivity is not shrunk.
STYLE_PENALTY, TEXT_PENALTY = 0.5, 40.0
FEWEST_ITEMS, FEWEST_PROMPTS = 100, 10
# In logits. Below this a reward's spread is noise, and dividing by it would only add more.
SPREAD_FLOOR = 0.25
LABELS = ("freshest", "latest")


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
        if not isinstance(count, int | np.integer) or count < 2:
            raise InputError(f"folds is {count!r}.", "Give a whole number, 2 or more.")
        prompt = self.items["prompt"].to_numpy()
        return np.random.default_rng(seed).permutation(prompt.max() + 1)[prompt] % count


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
    items = pd.DataFrame({"first": response[0]}, rows["item"].to_numpy())
    items["second"] = response[0 if rated else 1]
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


def candidates_of(features: PairFeatures, rewards: tuple[np.ndarray, np.ndarray], style: str) -> pd.DataFrame:
    """A row for each response to each `prompt`: its `reward`, and its `style` above the prompt's mean, in SDs of
    the gap. `rewards` are of each item's first and second response."""
    items, column = features.items, features.styles.index(style)
    candidates = pd.DataFrame(
        {
            "prompt": np.tile(items["prompt"], 2),
            "response": np.concatenate([items["first"], items["second"]]),
            "reward": np.concatenate(rewards),
            "style": np.concatenate([features.first[:, column], features.second[:, column]]),
        }
    ).drop_duplicates(["prompt", "response"])
    candidates["style"] -= candidates.groupby("prompt")["style"].transform("mean")
    return candidates


def best_of_n(candidates: pd.DataFrame, draws: Sequence[int]) -> pd.DataFrame:
    """A row a prompt and a column for each N: the expected style of the best of N draws from its candidates."""
    by_prompt = candidates.groupby("prompt")
    count = by_prompt["reward"].transform("size")
    below, through = by_prompt["reward"].rank(method="min") - 1, by_prompt["reward"].rank(method="max")
    chances = {n: ((through / count) ** n - (below / count) ** n) / (through - below) for n in draws}
    return pd.DataFrame(chances).mul(candidates["style"], axis=0).groupby(candidates["prompt"]).sum()


def embedder_for(settings: Settings) -> Embedder:
    model = settings.embedding_model
    return sentence_embedder(model) if model else embed_words


@lru_cache(maxsize=1)
def sentence_embedder(model: str) -> Embedder:
    """Embeddings are reduced to as many components as the default has, which the models' priors expect."""
    encoder = load_encoder(model)

    @lru_cache(maxsize=1)  # Several sections embed the same texts, which takes minutes.
    def embed(texts: tuple[str, ...]) -> np.ndarray:
        from sklearn.decomposition import PCA

        if not len(texts):
            return np.zeros((0, 0))
        encoded = encoder.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        vectors = np.asarray(encoded, dtype=float)
        if vectors.shape[1] <= TEXT_DIMENSIONS or len(vectors) < 2:
            return vectors
        return PCA(min(TEXT_DIMENSIONS, len(vectors) - 1), random_state=0).fit_transform(vectors)

    return lambda texts: embed(tuple(texts))


@dataclass(frozen=True, eq=False)
class RewardModels:
    """What `train_reward_models` returns. `missing` says why there is no `effect`."""

    style: str
    missing: Reason | None = None
    effect: Effect | None = None
    """The late model against the fresh one, scaled to the whole distance from fresh to late."""
    table: pd.DataFrame | None = None
    """A row a model: labels, items, mean_state, accuracy, spread, and win_rate with low and high."""
    features: PairFeatures | None = None
    rewards: tuple[tuple[np.ndarray, np.ndarray], ...] = ()
    text_only: Effect | None = None
    """As `effect`, for models that see the text and no style's score. None if the log has no texts."""
    placebo: Effect | None = None
    """As `effect`, for two models trained on random halves of the fresh labels. It should be near zero."""
    same_items: bool = True
    """Whether both models saw the same items. If not, each saw a third of every rater's work."""

    def comparisons(self) -> pd.DataFrame:
        """A row for the main comparison, the text-only one and the placebo: estimate, low and high, in points."""
        effects = {
            "late against fresh": self.effect,
            "late against fresh, text only": self.text_only,
            "fresh against fresh (placebo)": self.placebo,
        }
        rows = [(name, effect.estimate, *effect.interval()) for name, effect in effects.items() if effect]
        return pd.DataFrame(rows, columns=["comparison", "estimate", "low", "high"])

    def picks(self, draws: Sequence[int]) -> list[pd.DataFrame]:
        """For each model, the style of its pick: a row a prompt and a column for each N."""
        if self.features is None:
            return []
        return [best_of_n(candidates_of(self.features, each, self.style), draws) for each in self.rewards]

    def best_of_n(self, draws: Sequence[int] = (1, 2, 4, 8, 16)) -> pd.DataFrame:
        """The style of what each model picks. The interval is over prompts, and leaves out training noise."""
        rows = []
        for labels, picks in zip(LABELS, self.picks(draws), strict=False):
            for n, picked in picks.items():
                margin = 1.96 * picked.sem()
                rows.append((labels, n, picked.mean(), picked.mean() - margin, picked.mean() + margin))
        return pd.DataFrame(rows, columns=["labels", "n", "estimate", "low", "high"])


def train_reward_models(
    log: Log, shift: Shift, style: str, folds: int = 5, embed: Embedder | None = None
) -> RewardModels:
    """Train one small reward model on fresh labels and one on late labels, and compare their taste for a style.

    Where items have several raters, the models get each item's freshest and latest label. Where most have one,
    and the shift could still be tested, they get each rater's freshest and latest third.

    Parameters
    ----------
    log : Log
    shift : Shift
        From `estimate_shift`, with `style` among its measures. It supplies raters' own tastes and practice,
        which are taken out of the labels: raters who work long sessions give more of the latest ones.
    style : str
        Any of `log.styles`.
    folds : int
        The models are judged on prompts that they never saw, in this many folds.
    embed : callable, optional
        Turns a list of texts into an array with a row for each. By default, TF-IDF components.

    Returns
    -------
    RewardModels
        `comparisons()` gives the difference between the two models, the same for models that see only the
        text, and a placebo.

    Examples
    --------
    >>> shift = ah.estimate_shift(log, "length")
    >>> list(ah.train_reward_models(log, shift, "length").table["labels"])
    ['freshest', 'latest']
    """
    require_one_of(style, log.styles, "style of this log")
    single = effect_of(shift, style)
    if single is None:
        return RewardModels(style, shift.missing[style])
    log, items = resolve_state(log, single.state)[0], f"{log.item_word}s"

    def too_few(cause: str) -> RewardModels:
        remedy = f"Have at least {FEWEST_ITEMS} {items}, from {FEWEST_PROMPTS} prompts, judged both fresh and late."
        return RewardModels(style, Reason("too_few_labels", cause, remedy))

    same_items = single.design == WITHIN_ITEM
    across_items = log.settings.random_order or not (same_items or single.obstacle)
    if not (same_items or across_items):
        return too_few(f"Too few {items} have both a fresh and a late label.")

    features = pair_features(log, embed or embedder_for(log.settings))
    looks = separate_looks(log, single.state)
    looks = looks.assign(row=features.items.index.get_indexer(looks["item"]), label=looks["first"])
    looks = looks[looks["row"] >= 0]
    if same_items:
        net = looks.assign(label=looks["first"] - shift.models[style].background.reindex(looks.index))
        fresh, late = _freshest_and_latest(net[net["label"].notna()], single.state)
        same_items = _enough(features, fresh) or not across_items
    if not same_items:
        fresh, late = _first_and_last_thirds(looks, single.state)
    if not (_enough(features, fresh) and _enough(features, late)):
        if same_items:
            return too_few(f"Only {len(fresh)} {items} have both a fresh and a late label.")
        return too_few(f"There are only {len(fresh)} fresh labels and {len(late)} late ones to train on.")

    # A contrast is scaled from the labels' distance in state to that of fresh and late.
    squared_gap = features.gaps[:, features.styles.index(style)] ** 2 + 1e-12
    low, high = (np.average(part[single.state], weights=squared_gap[part["row"]]) for part in (fresh, late))
    contrast = partial(_contrast, single, float((single.late - single.fresh) / (high - low)))
    fold = features.folds(folds, log.settings.seed)
    models = [_train(features, labels, style, fold) for labels in (fresh, late)]
    text_only = placebo = None
    if features.has_text:
        text_only = contrast(*(_train(features, part, style, sees_styles=False) for part in (fresh, late)))
    half = features.folds(2, log.settings.seed + 1)[fresh["row"]]
    if np.bincount(half, minlength=2).min() >= FEWEST_ITEMS / 4:
        placebo = contrast(*(_train(features, fresh[half == number], style) for number in (0, 1)))

    # Raters' tastes were estimated, so the models cannot be surer than the shift that they came with.
    effect = contrast(*models)
    widest = max(effect.uncertainty, single.uncertainty, key=lambda candidate: candidate.half_width())
    effect = replace(single, estimate=effect.estimate, uncertainty=widest, judgments=effect.judgments)
    return RewardModels(
        style,
        effect=effect,
        table=_describe(log, models, single.state),
        features=features,
        rewards=tuple(model.rewards for model in models),
        text_only=text_only,
        placebo=placebo,
        same_items=same_items,
    )


def _freshest_and_latest(looks: pd.DataFrame, state: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each item's freshest and its latest label, in the same order, for items where their states differ."""
    # Equal states are settled by a hash: the choice or the rater's name must not decide.
    draw = pd.util.hash_pandas_object(looks.filter(["item_key", "career", "position", "hour"]), index=False)
    ordered = looks.iloc[np.lexsort([looks["first"], draw, looks[state], looks["item"]])]
    fresh, late = (ordered.drop_duplicates("item", keep=keep) for keep in ("first", "last"))
    differ = late[state].to_numpy() > fresh[state].to_numpy()
    return fresh[differ], late[differ]


def _first_and_last_thirds(looks: pd.DataFrame, state: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each rater's freshest and latest third, so that the same people, with the same tastes, give both."""
    by_rater = looks.groupby("rater")[state]
    rank = (by_rater.rank() - 0.5) / by_rater.transform("size")
    return looks[rank < 1 / 3], looks[rank > 2 / 3]


def _enough(features: PairFeatures, labels: pd.DataFrame) -> bool:
    prompts = features.items["prompt"].iloc[labels["row"]].nunique()
    return len(labels) >= FEWEST_ITEMS and prompts >= FEWEST_PROMPTS


@dataclass(frozen=True, eq=False, kw_only=True)
class _RewardModel:
    labels: pd.DataFrame
    rewards: tuple[np.ndarray, np.ndarray]
    """Of each item's first and second response. With folds, they come from the model that did not see it."""
    reward: np.ndarray
    """First minus second, for each label."""
    sensitivity: float
    """Logits for 1 SD of the gap, over the spread."""
    spread: float
    slope: float
    """Probability for each logit, where the style differs."""
    influence: np.ndarray
    weights: np.ndarray
    """What each label adds to the sensitivity's error, and how far the sensitivity moves with each."""


def _train(
    features: PairFeatures,
    labels: pd.DataFrame,
    style: str,
    fold: np.ndarray | None = None,
    sees_styles: bool = True,
) -> _RewardModel:
    """Sensitivity = (slope of the reward on the style's gap, net of the other styles) / (the reward's spread)."""
    row, target = labels["row"].to_numpy(), labels["label"].to_numpy()
    count, column = len(features.styles), features.styles.index(style)
    seen = slice(0 if sees_styles else count, None)
    gaps, style_gaps = features.gaps[row, seen], features.gaps[row, :count]
    # The side is fitted with the reward but is no part of it.
    inputs = np.column_stack([gaps, labels["side"]])
    penalty = np.append(features.penalty[seen], STYLE_PENALTY)
    coefficients, hessian = fit_bradley_terry(inputs, target, penalty)
    own = coefficients
    if fold is not None:
        coefficients = leave_folds_out(inputs, target, penalty, coefficients, fold[row], fold.max() + 1)[fold]
        own = coefficients[row]
    log_odds = (inputs * own).sum(axis=1)
    reward = log_odds - inputs[:, -1] * own[..., -1]
    chance = expit(log_odds)

    # The spread leaves out the styles: dividing by their own share would hide the change being measured.
    project = np.linalg.pinv(style_gaps.T @ style_gaps, rcond=1e-10) @ style_gaps.T
    along, rest = project[column], reward - style_gaps @ (project @ reward)
    spread = float(np.sqrt((rest**2).mean() + SPREAD_FLOOR**2))
    sensitivity = float(along @ reward) / spread
    gradient = (along - sensitivity * rest / (len(row) * spread)) @ gaps / spread
    weights = inputs @ np.linalg.solve(hessian, np.append(gradient, 0.0))
    of_reward = coefficients[..., :-1]
    first, second = ((side[:, seen] * of_reward).sum(axis=1) for side in (features.first, features.second))
    return _RewardModel(
        labels=labels,
        rewards=(first, second),
        reward=reward,
        sensitivity=sensitivity,
        spread=spread,
        slope=float(np.average(chance * (1 - chance), weights=np.abs(along * style_gaps[:, column]) + 1e-12)),
        influence=weights * (target - chance),
        weights=weights,
    )


def _points(models: Sequence[_RewardModel]) -> float:
    """Points of win rate for each unit of sensitivity, with the rewards brought to their mean spread."""
    spread, slope = np.mean([(model.spread, model.slope) for model in models], axis=0)
    return float(100 * spread * slope)


def _contrast(single: Effect, scale: float, one: _RewardModel, other: _RewardModel) -> Effect:
    """The second model's sensitivity less the first's, times `scale`, as an effect."""
    labels, points = pd.concat([one.labels, other.labels]), _points([one, other])
    shared = {"day": labels["day"].to_numpy()} if "day" in labels else {}
    clusters = Clusters(pd.factorize(labels["row"])[0], labels["rater"].to_numpy(), shared, within_item=False)
    influence = points * np.concatenate([-one.influence, other.influence])
    return replace(
        single,
        estimate=points * (other.sensitivity - one.sensitivity),
        uncertainty=clusters(influence, np.concatenate([one.weights, other.weights])),
        judgments=len(influence),
        allowance=(0.0, 0.0),
        least_p=0.0,
        shape=None,
        divergence=None,
    ).scaled(scale)


def _describe(log: Log, models: Sequence[_RewardModel], state: str) -> pd.DataFrame:
    rows, points = [], _points(models)
    for name, model in zip(LABELS, models, strict=True):
        labels = model.labels
        clusters = Clusters(pd.factorize(labels["row"])[0], labels["rater"].to_numpy(), {}, within_item=False)
        margin = clusters(points * model.influence, model.weights).half_width()
        win_rate = 50 + points * model.sensitivity
        # For ratings, being right is telling a rating above the mean from one below it.
        lean = labels["first"].to_numpy() - (0.5 if log.kind == "pairs" else labels["first"].mean())
        right = ((model.reward > 0) == (lean > 0))[lean != 0]
        items, accuracy = labels["row"].nunique(), 100 * right.sum() / max(len(right), 1)
        interval = win_rate - margin, win_rate + margin
        rows.append((name, items, labels[state].mean(), accuracy, model.spread, win_rate, *interval))
    columns = ["labels", "items", "mean_state", "accuracy", "spread", "win_rate", "low", "high"]
    return pd.DataFrame(rows, columns=columns)
