"""Recognise times that say when a batch of judgments was uploaded, and not when each was made."""

import numpy as np
import pandas as pd

# In minutes. The judgments of one upload arrive at most this far apart.
ARRIVING_APART = 0.25
FEWEST_IN_AN_UPLOAD = 3
# An upload holds at least this many times more work than its arrival left time for.
CRAMMED = 3
# Durations are rounded, and overlap a little.
SLACK = 1.25


def find_uploads(looks: pd.DataFrame, session_gap: float) -> pd.DataFrame:
    """The true timing of the looks that came in batched uploads. The others get no row.

    `looks` has `rater`, `submitted` and `took`, in minutes and in each rater's order. The result has:

    - `took`: the minutes of work;
    - `finished`: when the work ended, if the upload followed it at once;
    - `idle`: the minutes of no work since the last upload, on an upload's first look, and else 0.

    A rater uploads in batches if most of their looks arrive in bursts that hold far more work than they
    last, and that work fits into the pause before the burst.
    """
    pause = looks.groupby("rater")["submitted"].diff().fillna(np.inf).abs()
    opens = pause > ARRIVING_APART
    if opens.mean() > 0.5 or looks["took"].isna().mean() > 0.5:
        return pd.DataFrame(columns=["took", "finished", "idle"], dtype=float)
    burst = opens.cumsum()

    def of_burst(values: pd.Series, how: str) -> pd.Series:
        return values.groupby(burst).transform(how)

    later_start = (looks["submitted"] - looks["took"]).diff().mask(opens)
    # Where the duration runs from opening to upload, the next opening is what ends each look.
    runs_to_upload = of_burst((later_start > CRAMMED * pause).where(~opens).astype(float), "mean") > 0.9
    took = looks["took"].mask(runs_to_upload, later_start.shift(-1))
    took = took.where(took <= session_gap)
    took = took.fillna(took.median())

    arrived, work = of_burst(looks["submitted"], "min"), of_burst(took, "sum")
    lasted, pause_before = of_burst(looks["submitted"], "max") - arrived, of_burst(pause, "first")
    # A page, or a batch accepted at once, has one start: its durations overlap and cannot be added up.
    one_start = of_burst(later_start.abs(), "median") < 0.02 * of_burst(took, "median")
    is_upload = (
        (of_burst(took, "size") >= FEWEST_IN_AN_UPLOAD)
        & (work > CRAMMED * lasted)
        & (work <= SLACK * (pause_before + lasted))
        & (of_burst(looks["took"] <= session_gap, "mean").gt(0.5) | runs_to_upload)
        & ~one_start
    )
    timing = {
        "took": took,
        "finished": arrived - work + took.groupby(burst).cumsum(),
        "idle": (pause_before - work).clip(lower=0).where(opens, 0.0),
    }
    return pd.DataFrame(timing)[is_upload.groupby(looks["rater"]).transform("mean") > 0.5]
