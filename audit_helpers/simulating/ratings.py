"""Simulated ratings. A rater weighs one response as they would a pair, against the average response."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.simulating.workflow import Workflow, fresh_to_late

LOWEST, HIGHEST = 1, 5


def one_response_a_row(pairs: pd.DataFrame) -> pd.DataFrame:
    """As many distinct responses as there are pairs, each with its `quality`. Raters ignore their manners."""
    sides = [
        pairs[["prompt", "category"]].assign(
            response=pairs[f"response_{side}"], quality=pairs[f"quality_{side}"]
        )
        for side in "ab"
    ]
    responses = pd.concat(sides).sort_index(kind="stable").drop_duplicates(["prompt", "response"])
    return responses.head(len(pairs)).reset_index(drop=True).assign(flattery=0.0, sales_pitch=0.0)


def draw_ratings(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each step up the scale is won with the chance that the response would win a pair.

    So the mean place on the scale is that chance, and a planted shift has the same size in both kinds of log.
    """
    return LOWEST + rng.binomial(HIGHEST - LOWEST, chances @ [1, 0.5, 0])


@dataclass(frozen=True)
class Lenient(Workflow):
    """Late raters rate everything higher. The top of the scale then leaves less room for any taste."""

    logits: float = 0.7

    def lean(self, work: pd.DataFrame) -> np.ndarray:
        return self.logits * fresh_to_late(work["minutes"].to_numpy())


@dataclass(frozen=True)
class Squeeze(Workflow):
    """Late raters keep to the middle of the scale, which shrinks every taste alike."""

    share: float = 0.35
    """Of a rating's distance from the middle, what is lost from fresh to late."""

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        middle = (LOWEST + HIGHEST) / 2
        kept = (1 - self.share * (fresh_to_late(work["minutes"].to_numpy()) + 0.1)).clip(0, 1)
        squeezed = middle + kept * (work["rating"] - middle)
        # Rounded at random, so that the mean stays where it was squeezed to.
        return work.assign(rating=np.floor(squeezed + rng.random(len(work))).astype(int))
