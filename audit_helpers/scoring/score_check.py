"""Check the built-in score against a user's own ratings of their own responses."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.scoring.authenticity.scoring import score_authenticity
from audit_helpers.scoring.fitting import fit_style
from audit_helpers.scoring.rated_sample import RatedSample, as_rated_sample
from audit_helpers.scoring.shape import measure_styles
from audit_helpers.scoring.validity import validity_net_of_length

SCALE = (1, 5)
WORTH_FITTING = 0.05
_Z_95 = 1.959964


@dataclass(frozen=True)
class ScoreFit:
    """Pearson's correlation of the built-in score with `rated` ratings, and Fisher's 95% interval."""

    rated: int
    correlation: float
    ci: tuple[float, float]
    validity: float | None = None
    """The correlation net of length, which the verdicts use."""
    fitted_validity: float | None = None
    """That of a score fitted to these ratings, if it would be usable."""
    rated_by_model: str = ""

    def describe(self) -> str:
        """What the ratings say of the score, and how much fitting one to them would gain."""
        whose = f"the ratings of the model {self.rated_by_model}" if self.rated_by_model else "your ratings"
        checked = (
            f"On {self.rated} rated responses, the score correlates with {whose} at {self.correlation:.2f} "
            f"(95% interval {self.ci[0]:.2f} to {self.ci[1]:.2f})"
        )
        if self.validity is None:
            return f"{checked}."
        checked += f", and at {self.validity:.2f} net of length."
        if self.fitted_validity is None:
            return f"{checked} A score fitted to them would do no better than length alone."
        gain = self.fitted_validity - self.validity
        fitted = f"A score fitted to them would reach {self.fitted_validity:.2f}"
        if gain < WORTH_FITTING:
            return f"{checked} {fitted}, which is no real gain."
        advice = "To use it, name the file as ratings under [styles.authenticity]."
        return f"{checked} {fitted}, a gain of {gain:.2f}. {advice}"


def fit_to_ratings(rated: pd.DataFrame) -> ScoreFit:
    """Correlate the score with a sample's `rating`, from 1 to 5. Rows with no rating are left out."""
    return check_score(as_rated_sample(rated, SCALE))


def check_score(sample: RatedSample) -> ScoreFit:
    ratings, weights = sample.ratings, sample.weights
    scores = score_authenticity(sample.responses, sample.prompts)["score"].to_numpy()
    if np.ptp(ratings) == 0:
        raise InputError(
            f"Every rating is {ratings[0]:g}, so no fit can be measured.", "Rate a larger sample."
        )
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
    length = measure_styles(sample.responses)["length"].to_numpy()
    fitted = fit_style(sample.responses, ratings, sample.prompts, weights=weights)
    return ScoreFit(
        rated=len(ratings),
        correlation=correlation,
        ci=(float(low), float(high)),
        validity=validity_net_of_length(scores, ratings, length, weights),
        fitted_validity=fitted.validity if fitted.usable else None,
        rated_by_model=sample.model,
    )
