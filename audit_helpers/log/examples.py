"""The responses that have most and least of a style, to show what its score responds to."""

import pandas as pd

from audit_helpers.log.log import Log
from audit_helpers.scoring.thinking import without_thinking


def style_examples(log: Log, style: str, count: int = 2) -> pd.DataFrame:
    """`prompt`, `response` and `score` of the `count` highest scoring responses, then the lowest.

    A response is given without its thinking. `log.styles[style].mark`, if it is set, finds its phrases.
    """
    if log.pairs.empty or not {"pair_key", f"{style}_first"} <= set(log.tested):
        return pd.DataFrame(columns=["prompt", "response", "score"])
    ends = ("first",) if log.kind == "ratings" else ("first", "second")
    scores = log.tested[["pair_key", *(f"{style}_{end}" for end in ends)]].drop_duplicates("pair_key")
    items = scores.merge(log.pairs, on="pair_key")
    responses = pd.concat(
        items[["prompt", end, f"{style}_{end}"]].set_axis(["prompt", "response", "score"], axis=1)
        for end in ends
    )
    ranked = (
        responses.dropna().drop_duplicates("response").sort_values(["score", "response"], ascending=False)
    )
    shown = pd.concat([ranked.head(count), ranked.iloc[count:].tail(count)], ignore_index=True)
    return shown.assign(response=shown["response"].map(without_thinking))
