"""Learn a style from a sample of rated responses, in any language.

The model is kernel ridge regression with an unpenalised mean (Hastie, Tibshirani and Friedman 2009, 5.8):

    K = 0.1 score·score + 0.01 Σ family·family + 0.5 tfidf·tfidf  [+ embedding·embedding]
    a = P y,  where  P = A - A 1 1' A / (1' A 1)  and  A = (K + 0.7 I)⁻¹

The built-in score and its families are standardised on the rated texts. Left out of the fit, text i would have
scored y_i - a_i / P_ii, so validity needs no refitting.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from audit_helpers.errors import InputError
from audit_helpers.measuring.authenticity.cleaning import split_sentences
from audit_helpers.measuring.authenticity.features import FAMILIES
from audit_helpers.measuring.authenticity.scoring import authenticity_columns
from audit_helpers.measuring.styles import ngrams
from audit_helpers.measuring.styles.batches import Columns, Texts, as_texts, measure_in_batches, prompts_for
from audit_helpers.measuring.styles.embedding import embed_responses
from audit_helpers.measuring.styles.shape import measure_shape
from audit_helpers.measuring.styles.thinking import without_thinking
from audit_helpers.measuring.styles.validity import beats_length, validity_net_of_length
from audit_helpers.reading.text_bytes import to_arrow

RIDGE = 0.7
BUILT_IN_WEIGHTS = {"score": 0.1, **dict.fromkeys(FAMILIES, 0.01)}
NGRAM_WEIGHT = 0.5
EMBEDDING_WEIGHT = 0.5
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

    def predict(self, responses: pa.Array, prompts: pa.Array) -> Columns:
        if not len(responses):
            return {"score": np.zeros(0)}
        if not self.uses_prompts:
            prompts = pc.utf8_slice_codeunits(prompts, 0, 0)
        built_in = _built_in_features(responses, prompts).clip(*self.built_in_range)
        by_ngrams = [
            ngrams.tf_idf(ngrams.count_ngrams(piece), self.idf) @ self.ngram_weights
            for piece in ngrams.in_pieces(responses)
        ]
        score = self.constant + (built_in * self.built_in_weights).sum(axis=1) + np.concatenate(by_ngrams)
        if self.embedding_model:
            score += embed_responses(responses.to_pylist(), self.embedding_model) @ self.embedding_weights
        return {"score": score}


@dataclass(frozen=True, eq=False)
class FittedStyle:
    """What `fit_style` returns."""

    validity: float
    """The leave-one-out correlation of score and rating, net of length."""
    usable: bool
    """Whether the fit does better than length alone. If not, the audit will not take it."""
    rated: int
    """How many distinct responses it was fitted to."""
    fingerprint: str = field(repr=False)
    """The same for the same ratings, in any order."""
    _model: _Model = field(repr=False)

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
        return measure_in_batches(self._model.predict, responses, prompts)["score"]


def fit_style(
    responses: Texts,
    ratings: Iterable[float | None],
    prompts: Texts | None = None,
    *,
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
    sample = _rated_sample(responses, ratings, prompts)
    texts, y = to_arrow(sample["response"]), sample["rating"].to_numpy()

    built_in = _built_in_features(texts, to_arrow(sample["prompt"]))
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
    validity, usable = _judge(projection, y, texts) if np.ptp(y) > 0 else (0.0, False)
    described = f"{sample.to_numpy().tolist()} {embedding_model}"
    return FittedStyle(validity, usable, len(y), hashlib.sha256(described.encode()).hexdigest()[:8], model)


def _judge(projection: np.ndarray, ratings: np.ndarray, texts: pa.Array) -> tuple[float, bool]:
    size = len(ratings)
    # Each score is taken less the mean of the other ratings, which falls as its own rating rises.
    smoother = -projection / np.diag(projection)[:, None] - 1 / (size - 1)
    np.fill_diagonal(smoother, 0)
    length = measure_shape(texts)["length"]
    validity = validity_net_of_length(smoother @ ratings, ratings, length)
    lengths = np.column_stack([length, np.log1p(pc.utf8_length(texts).to_numpy())])
    return validity, validity > 0 and beats_length(smoother, ratings, lengths)


def _built_in_features(responses: pa.Array, prompts: pa.Array) -> np.ndarray:
    columns = authenticity_columns(responses, prompts, split_sentences(responses))
    return np.column_stack([columns[name] for name in BUILT_IN_WEIGHTS])


def _rated_sample(responses: Texts, ratings: Iterable[float | None], prompts: Texts | None) -> pd.DataFrame:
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
    table = pd.DataFrame({"response": texts, "prompt": prompts_for(texts, prompts), "rating": numbers})[
        ~blank
    ]
    if table.empty:
        raise InputError("No response has a rating.", "Rate about 150, higher for more of the style.")
    table["response"] = table["response"].map(lambda text: without_thinking(text).strip())
    table = table.sort_values(["response", "prompt", "rating"])
    sample = table.groupby("response", as_index=False).agg(
        prompt=("prompt", "first"), rating=("rating", "mean")
    )
    if len(sample) > MOST_RATINGS:
        sample = sample.sample(MOST_RATINGS, random_state=0, ignore_index=True)
    return sample
