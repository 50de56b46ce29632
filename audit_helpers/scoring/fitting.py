"""Learn a style from a sample of rated responses, in any language.

The model is kernel ridge regression with an unpenalised mean (Hastie, Tibshirani and Friedman 2009, 5.8):

    K = 0.1 score·score + 0.01 Σ family·family + 0.5 tfidf·tfidf  [+ 0.2 embedding·embedding]
    a = P y,  where  P = A - A 1 1' A / (1' A 1)  and  A = (K + 0.7 I)⁻¹

The built-in score and its families are standardised on the rated texts. Left out of the fit, text i would have
scored y_i - a_i / P_ii, so validity needs no refitting.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from audit_helpers.errors import InputError
from audit_helpers.reading.text_bytes import to_arrow
from audit_helpers.scoring import ngrams
from audit_helpers.scoring.authenticity.features import FAMILIES
from audit_helpers.scoring.authenticity.scoring import authenticity_columns
from audit_helpers.scoring.batches import Texts, as_texts, measure_in_batches, prompts_for
from audit_helpers.scoring.embedding import embed_responses
from audit_helpers.scoring.scorers import Batch, Scorer
from audit_helpers.scoring.thinking import without_thinking
from audit_helpers.scoring.validity import beats_length, validity_net_of_length

RIDGE = 0.7
BUILT_IN_WEIGHTS = {"score": 0.1, **dict.fromkeys(FAMILIES, 0.01)}
NGRAM_WEIGHT = 0.5
EMBEDDING_WEIGHT = 0.2
MOST_RATINGS = 5000
"""The kernel is square in the ratings: this many take 200 MB."""


@dataclass(frozen=True, eq=False)
class _Model:
    """The fit, written as one weight for each feature."""

    constant: float
    built_in_range: tuple[np.ndarray, np.ndarray]
    built_in_weights: np.ndarray
    idf: np.ndarray
    ngram_weights: np.ndarray
    uses_prompts: bool
    embedding_model: str | None
    embedding_weights: np.ndarray

    def __call__(self, batch: Batch) -> np.ndarray:
        responses = batch.responses
        if not len(responses):
            return np.zeros(0)
        if not self.uses_prompts and pc.max(pc.binary_length(batch.prompts)).as_py():
            no_prompts = pc.utf8_slice_codeunits(batch.prompts, 0, 0)
            batch = batch._replace(measured=authenticity_columns(responses, no_prompts, batch.sentences))
        built_in = _built_in_features(batch).clip(*self.built_in_range)
        by_ngrams = [
            ngrams.tf_idf(ngrams.count_ngrams(piece), self.idf) @ self.ngram_weights
            for piece in ngrams.in_pieces(responses)
        ]
        score = self.constant + (built_in * self.built_in_weights).sum(axis=1) + np.concatenate(by_ngrams)
        if self.embedding_model:
            score += embed_responses(responses.to_pylist(), self.embedding_model) @ self.embedding_weights
        return np.asarray(score)


@dataclass(frozen=True, eq=False)
class FittedStyle:
    """What `fit_style` returns."""

    validity: float
    """The leave-one-out correlation of score and rating, net of length."""
    usable: bool
    """Whether the fit does better than length alone. If not, the audit will not take it."""
    rated: int
    """How many distinct responses it was fitted to."""
    built_in_validity: float = field(repr=False)
    """The validity of the built-in authenticity score on the same ratings."""
    fingerprint: str = field(repr=False)
    """The same for the same ratings, in any order."""
    scorer: Scorer = field(repr=False)

    def score(self, responses: Texts, prompts: Texts | None = None) -> pd.Series:
        """The rating that each response would be expected to get.

        Parameters
        ----------
        responses : sequence of str
            Missing values count as empty. A Series keeps its index.
        prompts : sequence of str, optional
            One for each response, matched by position.

        Returns
        -------
        pandas.Series
            On the scale of the ratings.
        """
        scored = measure_in_batches(
            lambda *texts: {"score": self.scorer(Batch.of(*texts))}, responses, prompts
        )
        return scored["score"]


def fit_style(
    responses: Texts,
    ratings: Iterable[float | None],
    prompts: Texts | None = None,
    *,
    weights: Iterable[float] | None = None,
    embedding_model: str | None = None,
) -> FittedStyle:
    """Learn to score a style from rated responses, in any language. About 150 are enough.

    The same ratings always give the same scores. Pass the result to `load(..., styles={name: style})` or
    `log.with_style(name, style)`.

    Parameters
    ----------
    responses : sequence of str
        The rated texts. One that was rated several times gets its mean rating.
    ratings : sequence of numbers
        One for each response, on any scale, higher for more of the style. Missing ratings are skipped.
    prompts : sequence of str, optional
        One for each response.
    weights : sequence of numbers, optional
        The `weight` column of a sample from `rater-audit rate`, which draws some kinds of response more often
        than others. With it, the validity is that of the whole log.
    embedding_model : str, optional
        A sentence-transformers name or folder. It improves the fit, makes scoring far slower, and needs the
        embeddings extra.

    Returns
    -------
    FittedStyle
        `.score(responses, prompts=None)` scores any texts. `.validity` is the leave-one-out correlation with
        the ratings, net of length. `.usable` says whether the fit beats length alone, so that the audit takes it.

    Examples
    --------
    >>> formal = [f"We regret that order {n} is delayed." for n in range(20)]
    >>> casual = [f"oops lol, order {n} is running late" for n in range(20)]
    >>> style = ah.fit_style(formal + casual, [5] * 20 + [1] * 20)
    >>> style.usable
    True
    >>> scores = style.score(["We regret the error.", "oops, my bad lol"])
    >>> bool(scores[0] > scores[1])
    True
    """
    sample = _rated_sample(responses, ratings, prompts, weights)
    texts, y = to_arrow(sample["response"]), sample["rating"].to_numpy()

    batch = Batch.of(texts, to_arrow(sample["prompt"]))
    built_in = _built_in_features(batch)
    spread = built_in.std(axis=0)
    scale = np.sqrt(list(BUILT_IN_WEIGHTS.values())) / np.where(spread > 1e-9, spread, np.inf)
    vectors = (
        embed_responses(texts.to_pylist(), embedding_model) if embedding_model else np.zeros((len(y), 0))
    )
    scaled, counts = built_in * scale, ngrams.count_ngrams(texts)
    idf = ngrams.inverse_frequencies(counts)
    tf_idf = ngrams.tf_idf(counts, idf)
    kernel = (
        scaled @ scaled.T
        + NGRAM_WEIGHT * (tf_idf @ tf_idf.T).toarray()
        + EMBEDDING_WEIGHT * vectors @ vectors.T
    )

    inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(y)))
    row_sums = inverse.sum(axis=1)
    projection = inverse - np.outer(row_sums, row_sums) / row_sums.sum()
    alpha = projection @ (y - y.mean())
    model = _Model(
        constant=float(row_sums @ y / row_sums.sum()),
        built_in_range=(built_in.min(axis=0), built_in.max(axis=0)),
        built_in_weights=scale * (alpha @ scaled),
        idf=idf,
        ngram_weights=NGRAM_WEIGHT * (tf_idf.T @ alpha),
        uses_prompts=bool((sample["prompt"] != "").any()),
        embedding_model=embedding_model,
        embedding_weights=EMBEDDING_WEIGHT * alpha @ vectors,
    )
    validity, usable = _judge(projection, sample, batch) if np.ptp(y) > 0 else (0.0, False)
    described = f"{sample[['response', 'prompt', 'rating']].to_numpy().tolist()} {embedding_model}"
    return FittedStyle(
        validity=validity,
        usable=usable,
        rated=len(y),
        built_in_validity=_validity(batch.measured["score"], sample, batch),
        fingerprint=hashlib.sha256(described.encode()).hexdigest()[:8],
        scorer=model,
    )


def _judge(projection: np.ndarray, sample: pd.DataFrame, batch: Batch) -> tuple[float, bool]:
    ratings = sample["rating"].to_numpy()
    # Each score is taken less the mean of the other ratings, which falls as its own rating rises.
    smoother = -projection / np.diag(projection)[:, None] - 1 / (len(ratings) - 1)
    np.fill_diagonal(smoother, 0)
    validity = _validity(smoother @ ratings, sample, batch)
    lengths = np.column_stack(
        [batch.measured["length"], np.log1p(pc.utf8_length(batch.responses).to_numpy())]
    )
    return validity, validity > 0 and beats_length(smoother, ratings, lengths)


def _validity(scores: np.ndarray, sample: pd.DataFrame, batch: Batch) -> float:
    ratings, weights = sample["rating"].to_numpy(), sample["weight"].to_numpy()
    return validity_net_of_length(scores, ratings, batch.measured["length"], weights)


def _built_in_features(batch: Batch) -> np.ndarray:
    return np.column_stack([batch.measured[name] for name in BUILT_IN_WEIGHTS])


def _rated_sample(
    responses: Texts, ratings: Iterable[float | None], prompts: Texts | None, weights: Iterable[float] | None
) -> pd.DataFrame:
    """In a fixed order, and each response once: a copy left in the fit would give away the one left out."""
    texts = as_texts(responses).reset_index(drop=True)
    given = pd.Series(list(ratings), dtype=object)
    if len(given) != len(texts):
        raise InputError(
            f"There are {len(texts)} responses but {len(given)} ratings.",
            "Give one rating for each response, in the same order.",
        )
    blank = as_texts(given).str.strip() == ""
    numbers = pd.to_numeric(given.mask(blank), errors="coerce").astype(float)
    if len(wrong := given[~blank & ~np.isfinite(numbers)]):
        raise InputError(
            f'Rating {wrong.index[0] + 1} is "{wrong.iloc[0]}", which is no number.',
            "Give numbers, higher for more of the style, and None where there is no rating.",
        )
    weight = np.ones(len(texts)) if weights is None else np.array(list(weights), dtype=float)
    if len(weight) != len(texts) or not (weight > 0).all():
        raise InputError("The weights do not fit the responses.", "Give each response a weight above 0.")
    table = pd.DataFrame({"response": texts, "prompt": prompts_for(texts, prompts), "rating": numbers})
    table = table.assign(weight=weight)[~blank]
    if table.empty:
        raise InputError("No response has a rating.", "Rate about 150, higher for more of the style.")
    table["response"] = table["response"].map(lambda text: without_thinking(text).strip())
    table = table.sort_values(["response", "prompt", "rating"])
    sample = table.groupby("response", as_index=False).agg(
        prompt=("prompt", "first"), rating=("rating", "mean"), weight=("weight", "mean")
    )
    if len(sample) > MOST_RATINGS:
        sample = sample.sample(MOST_RATINGS, random_state=0, ignore_index=True)
    return sample
