"""Learn a style from a sample of rated responses, in any language.

The model is kernel ridge regression with an unpenalised mean (Hastie, Tibshirani and Friedman 2009, 5.8):

    K = 0.1 score·score + 0.01 Σ family·family + 0.5 tfidf·tfidf  [+ 0.2 embedding·embedding]
    a = P y,  where  P = A - A 1 1' A / (1' A 1)  and  A = (K + 0.7 I)⁻¹

The built-in score and its families are standardised on the rated texts. Left out of the fit, text i would have
scored y_i - a_i / P_ii, so validity needs no refitting.
"""

import hashlib
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.linalg import orth

from audit_helpers.errors import InputError, install_hint
from audit_helpers.reading.text_bytes import to_arrow
from audit_helpers.scoring.authenticity.matching import FAMILIES
from audit_helpers.scoring.authenticity.scoring import authenticity_columns
from audit_helpers.scoring.batches import Texts, as_texts, measure_in_batches, prompts_for, without_thinking
from audit_helpers.scoring.styles import Batch, Scorer

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

RIDGE = 0.7
BUILT_IN_WEIGHTS = {"score": 0.1, **dict.fromkeys(FAMILIES, 0.01)}
NGRAM_WEIGHT = 0.5
EMBEDDING_WEIGHT = 0.2
MOST_RATINGS = 5000
"""The kernel is square in the ratings: this many take 200 MB."""


class _KernelRidge:
    """The fit, written as one weight for each feature."""

    def fit(self, batch: Batch, y: np.ndarray, embedding_model: str | None) -> np.ndarray:
        """Gives P, which is too large to keep."""
        self.uses_prompts, self.embedding_model = any(batch.prompts.to_pylist()), embedding_model
        built_in = _built_in_features(batch)
        self.built_in_range, spread = (built_in.min(axis=0), built_in.max(axis=0)), built_in.std(axis=0)
        scale = np.sqrt(list(BUILT_IN_WEIGHTS.values())) / np.where(spread > 1e-9, spread, np.inf)
        scaled, counts = built_in * scale, count_ngrams(batch.responses)
        self.idf = inverse_frequencies(counts)
        terms = tf_idf(counts, self.idf)
        kernel = scaled @ scaled.T + NGRAM_WEIGHT * (terms @ terms.T).toarray()
        if embedding_model:
            vectors = embed_responses(batch.responses.to_pylist(), embedding_model)
            kernel += EMBEDDING_WEIGHT * vectors @ vectors.T

        inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(y)))
        row_sums = inverse.sum(axis=1)
        projection = inverse - np.outer(row_sums, row_sums) / row_sums.sum()
        alpha = projection @ (y - y.mean())
        self.constant = float(row_sums @ y / row_sums.sum())
        self.built_in_weights = scale * (alpha @ scaled)
        self.ngram_weights = NGRAM_WEIGHT * (terms.T @ alpha)
        self.embedding_weights = EMBEDDING_WEIGHT * alpha @ vectors if embedding_model else None
        return projection

    def __call__(self, batch: Batch) -> np.ndarray:
        responses = batch.responses
        if not self.uses_prompts and pc.max(pc.binary_length(batch.prompts)).as_py():
            no_prompts = pc.utf8_slice_codeunits(batch.prompts, 0, 0)
            batch = batch._replace(measured=authenticity_columns(responses, no_prompts, batch.sentences))
        built_in = _built_in_features(batch).clip(*self.built_in_range)
        score = self.constant + (built_in * self.built_in_weights).sum(axis=1)
        # A few texts at a time, since their n-grams take a hundred times their space.
        piece = np.cumsum(pc.binary_length(responses).to_numpy()) // _CHARACTERS_AT_ONCE
        for start, end in pairwise([*np.unique(piece, return_index=True)[1], len(responses)]):
            score[start:end] += tf_idf(count_ngrams(responses[start:end]), self.idf) @ self.ngram_weights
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
    y, weight = sample["rating"].to_numpy(), sample["weight"].to_numpy()
    batch, model = Batch.of(to_arrow(sample["response"]), to_arrow(sample["prompt"])), _KernelRidge()
    projection, length = model.fit(batch, y, embedding_model), batch.measured["length"]
    validity, usable = 0.0, False
    if np.ptp(y) > 0:
        # Each score is taken less the mean of the other ratings, which falls as its own rating rises.
        smoother = -projection / np.diag(projection)[:, None] - 1 / (len(y) - 1)
        np.fill_diagonal(smoother, 0)
        validity = validity_net_of_length(smoother @ y, y, length, weight)
        lengths = np.column_stack([length, np.log1p(pc.utf8_length(batch.responses).to_numpy())])
        usable = validity > 0 and beats_length(smoother, y, lengths)
    described = f"{sample[['response', 'prompt', 'rating']].to_numpy().tolist()} {embedding_model}"
    return FittedStyle(
        validity=validity,
        usable=usable,
        rated=len(y),
        built_in_validity=validity_net_of_length(batch.measured["score"], y, length, weight),
        fingerprint=hashlib.sha256(described.encode()).hexdigest()[:8],
        scorer=model,
    )


def _built_in_features(batch: Batch) -> np.ndarray:
    return np.column_stack([batch.measured[name] for name in BUILT_IN_WEIGHTS])


def _rated_sample(
    responses: Texts, ratings: Iterable[float | None], prompts: Texts | None, weights: Iterable[float] | None
) -> pd.DataFrame:
    """In a fixed order, and each response once: a copy left in the fit would give away the one left out."""
    texts = as_texts(responses).reset_index(drop=True)
    given = pd.Series(list(ratings), dtype=object)
    if len(given) != len(texts):
        cause = f"There are {len(texts)} responses but {len(given)} ratings."
        raise InputError(cause, "Give one rating for each response, in the same order.")
    blank = as_texts(given).str.strip() == ""
    numbers = pd.to_numeric(given.mask(blank), errors="coerce").astype(float)
    if len(wrong := given[~blank & ~np.isfinite(numbers)]):
        remedy = "Give numbers, higher for more of the style, and None where there is no rating."
        raise InputError(f'Rating {wrong.index[0] + 1} is "{wrong.iloc[0]}", which is no number.', remedy)
    weight = np.ones(len(texts)) if weights is None else np.array(list(weights), dtype=float)
    if len(weight) != len(texts) or not (weight > 0).all():
        raise InputError("The weights do not fit the responses.", "Give each response a weight above 0.")
    table = pd.DataFrame({"response": texts, "prompt": prompts_for(texts, prompts), "rating": numbers})
    table = table.assign(weight=weight)[~blank]
    if table.empty:
        raise InputError("No response has a rating.", "Rate about 150, higher for more of the style.")
    table["response"] = table["response"].map(lambda text: without_thinking(text).strip())
    table = table.sort_values(["response", "prompt", "rating"])
    summary = {"prompt": "first", "rating": "mean", "weight": "mean"}
    sample = table.groupby("response", as_index=False).agg(summary)
    if len(sample) > MOST_RATINGS:
        sample = sample.sample(MOST_RATINGS, random_state=0, ignore_index=True)
    return sample


LONGEST = 5
_BITS = 20
BUCKETS = 2**_BITS
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_CHARACTERS_AT_ONCE = 100_000


def count_ngrams(texts: pa.Array) -> sparse.csr_array:
    """Text by bucket: how often each run of 1 to 5 characters occurs, whatever its case and spacing.

    With `tf_idf`, this is scikit-learn's HashingVectorizer and TfidfTransformer. They make each n-gram a Python
    string, which is too slow for a whole log, so here the n-grams are hashed as arrays.
    """
    plain = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    strings = [" ".join(text.replace("’", "'").split()) for text in plain.to_pylist()]
    characters = np.frombuffer("".join(strings).encode("utf-32-le"), np.uint32).astype(np.uint64)
    rows = np.repeat(np.arange(len(strings), dtype=np.uint64), [len(text) for text in strings])
    hashes, keys = np.zeros(len(characters) + 1, np.uint64), []
    for last in range(LONGEST):
        hashes = (hashes[:-1] + characters[last:] + np.uint64(1)) * _MULTIPLIER
        first_rows = rows[: len(hashes)]
        key = first_rows << _BITS | hashes >> (64 - _BITS)
        keys.append(key[first_rows == rows[last:]])
    distinct, counts = np.unique(np.concatenate(keys).view(np.int64), return_counts=True)
    row_starts = np.searchsorted(distinct, np.arange(len(strings) + 1) << _BITS)
    return sparse.csr_array((counts, distinct & (BUCKETS - 1), row_starts), shape=(len(strings), BUCKETS))


def inverse_frequencies(counts: sparse.csr_array) -> np.ndarray:
    """idf = 1 + log((1 + texts) / (1 + texts that hold the n-gram))"""
    holding = np.bincount(counts.indices, minlength=BUCKETS)
    return (1 + np.log((1 + counts.shape[0]) / (1 + holding))).astype(np.float32)


def tf_idf(counts: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    """(1 + log count) × idf, with each text scaled to length 1."""
    from sklearn.preprocessing import normalize

    values = (1 + np.log(counts.data)) * idf[counts.indices]
    weighted = sparse.csr_array((values, counts.indices, counts.indptr), shape=counts.shape)
    return normalize(weighted, copy=False)


ALPHA = 0.05
"""The chance that a fit to ratings which follow length alone, or nothing, passes for usable."""
LEAST_GAIN = 0.02
"""The share of the ratings' variance that a fit must explain beyond length."""
FEWEST_TO_FIT = 30
_SHUFFLES = 1999
_NO_VARIATION = 1e-9


def validity_net_of_length(
    scores: np.ndarray, ratings: np.ndarray, length: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The partial correlation of scores and ratings, given log length. 0 if either adds nothing to length.

    The audit holds length fixed, so only what a score adds to length can show a shift.
    """
    root = np.ones(len(length)) if weights is None else np.sqrt(weights)
    basis = orth(np.column_stack([root, root * length]), rcond=_NO_VARIATION)
    return float(_correlation(_net_of(basis, root * scores), _net_of(basis, root * ratings)))


def beats_length(smoother: np.ndarray, ratings: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether the leave-one-out scores, `smoother @ ratings`, say more than any smooth curve in `lengths` does.

    Leave-one-out scores depend on each other, so the usual test of a correlation is too lenient. This shuffles
    what length leaves of the ratings instead (Freedman and Lane 1983).
    """
    from sklearn.preprocessing import SplineTransformer

    if len(ratings) < FEWEST_TO_FIT:
        return False
    curves = SplineTransformer(n_knots=4, degree=2).fit_transform(lengths)
    basis = orth(np.column_stack([np.ones(len(ratings)), curves]), rcond=_NO_VARIATION)
    left = _net_of(basis, ratings)
    shuffled = np.random.default_rng(0).permuted(np.tile(left[:, None], _SHUFFLES), axis=0)
    samples = (ratings - left)[:, None] + np.column_stack([left, shuffled])
    observed, *by_chance = _correlation(_net_of(basis, smoother @ samples), _net_of(basis, samples))
    p = (1 + np.sum(np.array(by_chance) >= observed)) / (1 + _SHUFFLES)
    gain = max(observed, 0) ** 2 * left.var() / ratings.var()
    return bool(p <= ALPHA and gain >= LEAST_GAIN)


def _net_of(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    left = values - basis @ (basis.T @ values)
    varies = np.linalg.norm(left, axis=0) > _NO_VARIATION * np.linalg.norm(values, axis=0)
    return np.where(varies, left, 0.0)


def _correlation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of centred columns."""
    sizes = np.linalg.norm(x, axis=0) * np.linalg.norm(y, axis=0)
    return np.asarray((x * y).sum(axis=0) / np.where(sizes > 0, sizes, 1))


_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])|\n")  # noqa: RUF001
# A sentence is emotional as far as it is nearer to the first of these than to the second.
_EMOTIONAL = (
    "I'm so sorry, that must hurt terribly.",
    "I understand how you feel, and I am here for you.",
    "You must be so happy and proud!",
    "I felt lonely and afraid too.",
)
_NEUTRAL = (
    "The office opens at nine on weekdays.",
    "Run the command and check the output.",
    "The river is forty kilometres long.",
    "Here is a list of the options.",
)
_SHARPNESS = 8
# A tokenizer cannot be used by two threads at once.
_ONE_AT_A_TIME = threading.Lock()


@lru_cache(maxsize=1)
def load_encoder(model: str) -> "SentenceTransformer":
    """`model` is a sentence-transformers name or a folder. Code that ships with a model is never run."""
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise InputError(
            f'The embedding model "{model}" needs sentence-transformers, which is not installed.',
            f"{install_hint('embeddings')} Or leave out --embedding-model, or the style's embedding_model.",
        ) from None
    try:
        return SentenceTransformer(model, trust_remote_code=False)
    except Exception as error:  # the hub, the tokenizer and torch each raise their own kinds
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        remedy = "Give a folder, or a name such as sentence-transformers/all-MiniLM-L6-v2."
        raise InputError(f'The embedding model "{model}" cannot be loaded ({cause}).', remedy) from None


def embed_responses(responses: Sequence[str], model: str) -> np.ndarray:
    """A unit vector for each response: the mean of its sentences', weighted by how emotional each is.

    In a plain mean, a few neutral sentences drown the one that meets the person.
    """
    split = [[part for part in _SENTENCE_END.split(text) if part.strip()] or [""] for text in responses]
    sentences = [*_EMOTIONAL, *_NEUTRAL, *(sentence for parts in split for sentence in parts)]
    with _ONE_AT_A_TIME:
        encoded = load_encoder(model).encode(sentences, normalize_embeddings=True, show_progress_bar=False)
    ends = np.cumsum([len(_EMOTIONAL), len(_NEUTRAL)])
    emotional, neutral, vectors = np.split(np.asarray(encoded, float), ends)
    weights = np.exp(_SHARPNESS * vectors @ (emotional.mean(axis=0) - neutral.mean(axis=0)))
    starts = np.cumsum([0, *map(len, split)])[:-1]
    sums = np.add.reduceat(vectors * weights[:, None], starts)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))
