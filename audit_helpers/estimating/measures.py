"""What can shift. A taste is a slope of the choice on a gap or on the side; a rate is a share of judgments."""

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.measuring.authenticity import FAMILIES
from audit_helpers.measuring.gaps import missing_for_style, standard_gap
from audit_helpers.measuring.log import Log
from audit_helpers.settings import STYLES


def is_taste(log: Log, name: str) -> bool:
    return name in ("side", *STYLES, *FAMILIES) or f"{name}_first" in log.tested


def missing_for_taste(log: Log, name: str) -> str | None:
    if name == "side":
        recorded = log.reading.sides_recorded
        return None if recorded else "The log does not record which response was shown first. Log the side."
    if name in FAMILIES and not log.built_in_score:
        return "Feature families belong to the built-in score."
    return (name in FAMILIES and missing_for_style(log, "authenticity")) or missing_for_style(log, name)


def taste_term(log: Log, name: str) -> pd.Series:
    return log.tested["side"] if name == "side" else standard_gap(log, name)


def measure_rate(log: Log, name: str, within_item: bool = True) -> pd.Series:
    """For each tested judgment: whether it is a tie, the share of other raters who made the same choice, or
    a column."""
    judgments = log.tested
    if name == "ties":
        return (judgments["first"] == 0.5).astype(float)
    if name != "agreement":
        if name not in judgments:
            raise InputError(
                f"{name!r} is no measure. Choose from side, ties, agreement, {', '.join(STYLES)}."
            )
        return judgments[name].astype(float)
    item, first_look = judgments["item"].to_numpy(), ~judgments["repeat"].to_numpy()
    answer = item * 3 + (judgments["first"].to_numpy() * 2).astype(int)
    raters, alike = np.bincount(item, first_look)[item], np.bincount(answer, first_look)[answer]
    share = pd.Series((alike - 1) / np.maximum(raters - 1, 1), judgments.index)
    return share.where(first_look & (raters >= 2 + within_item))
