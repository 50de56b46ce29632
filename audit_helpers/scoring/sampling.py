"""Draw a sample of responses to rate."""

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.scoring.batches import as_texts
from audit_helpers.scoring.rated_sample import FEWEST_RATINGS, WEIGHT
from audit_helpers.scoring.thinking import without_thinking


def sample_for_rating(texts: pd.DataFrame, size: int = 60, seed: int = 0) -> pd.DataFrame:
    """Draw up to `size` distinct, non-empty responses to rate: `prompt`, `response` and an empty `rating`.

    The draw is random, and does not depend on the order of `texts`. If under half of them are marked in a
    column `telling`, those fill half of the sample. That would inflate a score's validity, so such a sample
    also has a `weight` for each row, which undoes it.
    """
    if size < FEWEST_RATINGS:
        raise InputError(
            f"A sample of {size} is too small to measure a fit.", f"Ask for {FEWEST_RATINGS} or more."
        )
    pool = pd.DataFrame(
        {
            "prompt": as_texts(texts["prompt"]) if "prompt" in texts else "",
            "response": as_texts(texts["response"]).map(without_thinking),
            "telling": texts.get("telling", False),
        }
    )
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
