"""A sample of responses for someone to rate: draw it, read it back, and check the built-in score against it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.reading.files import whole_table
from audit_helpers.scoring.authenticity.scoring import score_authenticity
from audit_helpers.scoring.batches import as_texts, without_thinking
from audit_helpers.scoring.fitting import FittedStyle, fit_style, validity_net_of_length
from audit_helpers.scoring.shape import measure_styles
from audit_helpers.settings import Settings

FEWEST_RATINGS = 10
WEIGHT, MODEL = "weight", "rated_by_model"
# What writing a CSV puts before a text that a spreadsheet would take for a formula.
_DEFUSED = r"^'(\s*[-=+@])"


def read_rated_sample(path: str, settings: Settings, scale: tuple[int, int] | None = None) -> pd.DataFrame:
    with whole_table(path, replace(settings, sheet=None)) as (table, _):
        return as_rated_sample(table, scale)


def as_rated_sample(table: pd.DataFrame, scale: tuple[int, int] | None = None) -> pd.DataFrame:
    """The rows that have a rating: `response`, `rating`, and the optional `prompt`, `weight` and `rated_by_model`.

    A weight is how many of the log's responses a row stands for, in proportion.
    Errors number rows as a spreadsheet does, with the header as row 1.
    """
    table = table.rename(columns=lambda name: str(name).strip().lower()).reset_index(drop=True)
    for name in ("response", "rating"):
        if name not in table:
            raise InputError(f"The ratings have no `{name}` column.", "Keep the sample's header as it was.")

    def texts(name: str) -> pd.Series:
        return as_texts(table.get(name, [""] * len(table))).str.replace(_DEFUSED, r"\1", regex=True)

    given = texts("rating").str.strip() != ""
    written, responses = texts("rating")[given].str.strip(), texts("response")[given]
    ratings = pd.to_numeric(written, errors="coerce").astype(float)
    allowed = ratings.between(*scale) if scale else np.isfinite(ratings)
    if len(wrong := written[~allowed]):
        number = f"a number from {scale[0]} to {scale[1]}" if scale else "a number"
        cause = f'row {wrong.index[0] + 2}: rating is "{wrong.iloc[0]}".'
        raise InputError(cause, f"Give {number}, or leave it empty.")
    if len(empty := responses[responses.str.strip() == ""]):
        cause = f"row {empty.index[0] + 2}: there is a rating but no response."
        raise InputError(cause, "Restore it, or delete the row.")
    if len(ratings) < FEWEST_RATINGS:
        cause = f"Only {len(ratings)} responses are rated."
        raise InputError(cause, f"Rate at least {FEWEST_RATINGS}, from 1 to 5.")
    # A spreadsheet may have saved the weights with decimal commas. A row that the user added has none.
    written = texts(WEIGHT)[given].str.strip().str.replace(",", ".")
    weights = pd.to_numeric(written.replace("", "1"), errors="coerce")
    if len(wrong := weights[~weights.between(0, np.inf, inclusive="neither")]):
        cause = f"row {wrong.index[0] + 2}: weight is not a number above 0."
        raise InputError(cause, "Restore it from the sample.")
    models = sorted(set(texts(MODEL)[given].str.strip()) - {""})
    sample = {"response": responses, "prompt": texts("prompt")[given], "rating": ratings}
    return pd.DataFrame(sample | {WEIGHT: weights.astype(float), MODEL: " and ".join(models)})


def fit_to_sample(sample: pd.DataFrame, embedding_model: str | None = None) -> FittedStyle:
    responses, ratings, prompts = sample["response"], sample["rating"], sample["prompt"]
    return fit_style(responses, ratings, prompts, weights=sample[WEIGHT], embedding_model=embedding_model)


def sample_for_rating(texts: pd.DataFrame, size: int = 60, seed: int = 0) -> pd.DataFrame:
    """Draw up to `size` distinct, non-empty responses to rate: `prompt`, `response` and an empty `rating`.

    The draw is random, and does not depend on the order of `texts`. If under half of them are marked in a
    column `telling`, those fill half of the sample. That would inflate a score's validity, so such a sample
    also has a `weight` for each row, which undoes it.
    """
    if size < FEWEST_RATINGS:
        cause = f"A sample of {size} is too small to measure a fit."
        raise InputError(cause, f"Ask for {FEWEST_RATINGS} or more.")
    pool = as_texts(texts["response"]).map(without_thinking).to_frame("response")
    pool["prompt"] = as_texts(texts["prompt"]) if "prompt" in texts else ""
    pool["telling"] = texts.get("telling", False)
    pool = pool[pool["response"].str.strip() != ""]
    if pool.empty:
        raise no_responses()
    pool = pool.sort_values(["response", "telling", "prompt"]).drop_duplicates("response", keep="last")
    telling, rest = pool[pool["telling"]], pool[~pool["telling"]]
    if len(pool) <= size or not 0 < len(telling) < len(rest):
        drawn = pool.sample(min(size, len(pool)), random_state=seed)
        return drawn[["prompt", "response"]].reset_index(drop=True).assign(rating="")

    from_telling = min(size // 2, len(telling))
    strata = [
        stratum.sample(count, random_state=seed).assign(**{WEIGHT: len(stratum) / count * size / len(pool)})
        for stratum, count in ((telling, from_telling), (rest, size - from_telling))
    ]
    drawn = pd.concat(strata).sample(frac=1, random_state=seed, ignore_index=True)
    return drawn[["prompt", "response"]].assign(rating="", **{WEIGHT: np.round(drawn[WEIGHT], 6)})


def no_responses() -> InputError:
    return InputError("There are no responses to rate.", "Map their columns to response_a and response_b.")


SCALE = (1, 5)
WORTH_FITTING = 0.05
_Z_95 = 1.959964


@dataclass(frozen=True)
class ScoreFit:
    """Pearson's correlation of the built-in score with `rated` ratings, and Fisher's 95% interval."""

    rated: int
    correlation: float
    ci: tuple[float, float]
    validity: float
    """The correlation net of length, which the verdicts use."""
    fitted_validity: float | None
    """That of a score fitted to these ratings, if it would be usable."""
    rated_by_model: str

    def describe(self) -> str:
        """What the ratings say of the score, and how much fitting one to them would gain."""
        whose = f"the ratings of the model {self.rated_by_model}" if self.rated_by_model else "your ratings"
        checked = (
            f"On {self.rated} rated responses, the score correlates with {whose} at {self.correlation:.2f} "
            f"(95% interval {self.ci[0]:.2f} to {self.ci[1]:.2f}), and at {self.validity:.2f} net of length."
        )
        if self.fitted_validity is None:
            return f"{checked} A score fitted to them would do no better than length alone."
        gain = self.fitted_validity - self.validity
        fitted = f"A score fitted to them would reach {self.fitted_validity:.2f}"
        if gain < WORTH_FITTING:
            return f"{checked} {fitted}, which is no real gain."
        advice = "To use it, name the file as ratings under [styles.authenticity]."
        return f"{checked} {fitted}, a gain of {gain:.2f}. {advice}"


def check_score(sample: pd.DataFrame) -> ScoreFit:
    responses, prompts = sample["response"], sample["prompt"]
    ratings, weights = sample["rating"].to_numpy(), sample[WEIGHT].to_numpy()
    scores = score_authenticity(responses, prompts)["score"].to_numpy()
    if np.ptp(ratings) == 0:
        cause = f"Every rating is {ratings[0]:g}, so no fit can be measured."
        raise InputError(cause, "Rate a larger sample.")
    if np.ptp(scores) == 0:
        raise InputError(
            f"Every rated response scores {scores[0]:g}, so no fit can be measured.",
            "To fit a score to these ratings, name the file as ratings under [styles.authenticity] instead.",
        )
    covariance = np.cov(scores, ratings, aweights=weights)
    correlation = float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))
    effective_size = weights.sum() ** 2 / (weights**2).sum()  # Kish's
    margin = _Z_95 / np.sqrt(max(effective_size - 3, 1))
    low, high = np.tanh(np.arctanh(np.clip(correlation, -0.999999, 0.999999)) + np.array([-margin, margin]))
    length = measure_styles(responses)["length"].to_numpy()
    fitted = fit_to_sample(sample)
    return ScoreFit(
        rated=len(ratings),
        correlation=correlation,
        ci=(float(low), float(high)),
        validity=validity_net_of_length(scores, ratings, length, weights),
        fitted_validity=fitted.validity if fitted.usable else None,
        rated_by_model=sample[MODEL].iloc[0],
    )
