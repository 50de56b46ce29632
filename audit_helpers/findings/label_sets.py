"""Choose the labels that panels are made of, and that two reward models are trained on."""

import numpy as np
import pandas as pd

from audit_helpers.design.rules import independent_looks
from audit_helpers.design.shift import Shift
from audit_helpers.errors import InputError
from audit_helpers.log.log import Log
from audit_helpers.model.effect import Effect

_NEEDED = ["item", "item_key", "rater", "side", "first", "career", "position", "hour", "day"]


def effect_of(shift: Shift, style: str) -> Effect | None:
    """The style's effect, or None if `shift.missing` says why there is none."""
    if style not in shift.models and style not in shift.missing:
        raise InputError(f"This shift is not of {style}.", f'Pass it estimate_shift(log, "{style}").')
    return shift.effects.get(style)


def separate_looks(log: Log, state: str) -> pd.DataFrame:
    """The judgments with a known state that depend on no other: no tie-breaker, review or second look."""
    judgments = log.tested
    usable = independent_looks(log) & ~judgments["repeat"] & judgments[state].notna()
    return judgments.loc[usable, judgments.columns.intersection([state, *_NEEDED])]


def freshest_and_latest(looks: pd.DataFrame, state: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each item's freshest and its latest label, in the same order, for items where their states differ."""
    # Equal states are settled by a hash: the choice or the rater's name must not decide.
    draw = pd.util.hash_pandas_object(looks.filter(["item_key", "career", "position", "hour"]), index=False)
    ordered = looks.iloc[np.lexsort([looks["first"], draw, looks[state], looks["item"]])]
    fresh, late = (ordered.drop_duplicates("item", keep=keep) for keep in ("first", "last"))
    differ = late[state].to_numpy() > fresh[state].to_numpy()
    return fresh[differ], late[differ]


def first_and_last_thirds(looks: pd.DataFrame, state: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each rater's freshest and latest third, so that the same people, with the same tastes, give both."""
    by_rater = looks.groupby("rater")[state]
    rank = (by_rater.rank() - 0.5) / by_rater.transform("size")
    return looks[rank < 1 / 3], looks[rank > 2 / 3]
