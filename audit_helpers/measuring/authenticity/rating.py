"""Measure the score against a user's own ratings of their own responses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.measuring.authenticity.scoring import score_authenticity
from audit_helpers.measuring.styles import as_texts

FEWEST_RATINGS = 10


@dataclass(frozen=True)
class ScoreFit:
    """Pearson's correlation of the score with `rated` ratings, and its 95% interval."""

    rated: int
    correlation: float
    ci: tuple[float, float]


def sample_for_rating(texts: pd.DataFrame, size: int = 60, seed: int = 0) -> pd.DataFrame:
    """Draw up to `size` distinct, non-empty responses to rate: `prompt`, `response` and an empty `rating`.

    The draw is simple and random, and never looks at the score: picking high and low scorers would inflate
    the correlation that `fit_to_ratings` finds. It does not depend on the order of `texts`.
    """
    if size < FEWEST_RATINGS:
        raise InputError(
            f"A sample of {size} is too small to measure a fit. Ask for {FEWEST_RATINGS} or more."
        )
    pool = pd.DataFrame({"prompt": _prompts(texts), "response": as_texts(texts["response"])})
    pool = pool[pool["response"].str.strip() != ""].drop_duplicates().sort_values(["response", "prompt"])
    if pool.empty:
        raise InputError("There are no responses to rate. Map their columns to response_a and response_b.")
    return pool.sample(min(size, len(pool)), random_state=seed).reset_index(drop=True).assign(rating="")


def fit_to_ratings(rated: pd.DataFrame) -> ScoreFit:
    """Correlate the score with a sample's `rating`, from 1 to 5. Rows with no rating are left out.

    The interval is Fisher's. Errors number rows as a spreadsheet does, with the header as row 1.
    """
    from scipy.stats import pearsonr  # slow to import, and scoring does not need it

    for column in ("response", "rating"):
        if column not in rated:
            raise InputError(f"The ratings have no `{column}` column. Keep the sample's header as it was.")
    written = as_texts(rated["rating"]).str.strip()
    ratings = pd.to_numeric(written, errors="coerce").to_numpy(float)
    given = (written != "").to_numpy()
    for row in np.flatnonzero(given & ~((ratings >= 1) & (ratings <= 5)))[:1]:
        raise InputError(
            f'row {row + 2}: rating is "{written.iloc[row]}". Give a number from 1 to 5, or leave it empty.'
        )
    for row in np.flatnonzero(given & (as_texts(rated["response"]).str.strip() == "").to_numpy())[:1]:
        raise InputError(f"row {row + 2}: there is a rating but no response. Restore it, or delete the row.")
    if given.sum() < FEWEST_RATINGS:
        raise InputError(
            f"Only {given.sum()} responses are rated. Rate at least {FEWEST_RATINGS}, from 1 to 5."
        )

    ratings = ratings[given]
    scores = score_authenticity(rated["response"][given], _prompts(rated)[given])["score"].to_numpy()
    if np.ptp(ratings) == 0:
        raise InputError(f"Every rating is {ratings[0]:g}, so no fit can be measured. Rate a larger sample.")
    if np.ptp(scores) == 0:
        raise InputError(
            f"Every rated response scores {scores[0]:g}, so no fit can be measured. Rate a larger sample, "
            "or give your own scores as authenticity_a and authenticity_b."
        )
    fit = pearsonr(scores, ratings)
    low, high = fit.confidence_interval(0.95)
    return ScoreFit(len(ratings), float(fit.statistic), (float(low), float(high)))


def _prompts(table: pd.DataFrame) -> pd.Series:
    return as_texts(table["prompt"]) if "prompt" in table else pd.Series("", index=table.index)
