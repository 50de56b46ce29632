"""Draw the responses that are worth rating."""

import pandas as pd

from audit_helpers.log.log import Log
from audit_helpers.scoring.rated_sample import no_responses, sample_for_rating


def draw_from_log(log: Log, style: str, size: int) -> pd.DataFrame:
    """`sample_for_rating`, with up to half of it from the items in which either response shows the style."""
    if log.pairs.empty:
        raise no_responses()
    # Both responses are drawn from, since the one without the style says as much as the one with it.
    sign = "emotional" if style == "authenticity" else style
    items = log.every_dimension.drop_duplicates("pair_key")
    showing = pd.Series(False, index=items.index)
    if f"{sign}_first" in items and log.styles[style].source != "columns":
        ends = ("first",) if log.kind == "ratings" else ("first", "second")
        showing = (items[[f"{sign}_{end}" for end in ends]] > 0).any(axis=1)
    pairs = log.pairs.assign(telling=log.pairs["pair_key"].isin(items["pair_key"][showing]))
    sides = [
        pairs[["prompt", end, "telling"]].rename(columns={end: "response"}) for end in ("first", "second")
    ]
    return sample_for_rating(pd.concat(sides, ignore_index=True), size, log.settings.seed)
