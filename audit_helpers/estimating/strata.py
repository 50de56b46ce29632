"""Check that a change shows within strata of a rater's work, and not only between them.

A rater's own level is one number for the whole log. If they work differently on the days when they stay long, or
on the kind of item that they leave until last, that passes for a change with the state. Adding the stratum's mean
state to the model leaves only the change within strata (Mundlak 1978). That costs precision, so it is added only
where its own coefficient shows that it explains some of the change away.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from audit_helpers.errors import Reason
from audit_helpers.estimating.effect import ALPHA, p_value
from audit_helpers.estimating.panel import Panel
from audit_helpers.estimating.regression import Coefficient, Regression
from audit_helpers.measuring.log import Log, once_per_log
from audit_helpers.measuring.registry.states import ALONG_SESSION
from audit_helpers.reading.result import OWN

MOST_KINDS = 30
# A column describes the item if this share of second looks has the first look's value.
SAME_FOR_AN_ITEM = 0.95
# Strata between which less than this share of the evidence lies cannot have made the change.
LEAST_SHARE_BETWEEN = 0.03


@dataclass(frozen=True)
class Strata:
    columns: tuple[str, ...]
    """The judgments of a stratum are alike in these."""
    caveat: Reason


def within_strata(
    log: Log,
    panel: Panel,
    regression: Regression,
    residuals: np.ndarray,
    term: np.ndarray,
    found: Coefficient,
) -> tuple[Coefficient, tuple[Reason, ...]]:
    """`found`, the change in the slope of `term`, net of any strata that explain some of it. Also says which."""
    columns, left_over, caveats = [], [], []
    for strata in _strata(log, panel.state_name):
        means = panel.shared(
            ("strata", strata.columns, panel.state_name), partial(_means, log, panel, strata)
        )
        column = means * term
        share_between = float(found.weights @ column)
        if not LEAST_SHARE_BETWEEN < abs(share_between) < 1 - LEAST_SHARE_BETWEEN:
            continue
        left = regression.solve([column])[1][0]
        weights = left / (left @ left)
        size = float(weights @ residuals)
        uncertainty = panel.clusters(weights * (residuals - size * left), weights, regression.inflation)
        if p_value(size, uncertainty) < ALPHA and size * share_between * found.value > 0:
            columns.append(column)
            left_over.append(left)
            caveats.append(strata.caveat)
    if not caveats:
        return found, ()
    return found.net_of(np.array(columns), np.array(left_over), residuals), tuple(caveats)


def _means(log: Log, panel: Panel, strata: Strata) -> np.ndarray:
    stratum = np.zeros(len(panel.item), dtype=int)
    for name in strata.columns:
        cells = (log.given if name.startswith(OWN) else log.tested)[name].loc[panel.index]
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        stratum = pd.factorize(stratum * len(distinct) + codes)[0]
    return (np.bincount(stratum, panel.state) / np.bincount(stratum))[stratum]


def _strata(log: Log, state: str) -> Iterator[Strata]:
    if state in ALONG_SESSION:
        cause = "Raters' longer sessions differ from their shorter ones throughout, so only the change within a session counts."
        yield Strata(("session",), Reason("within_sessions", cause))
        for column in _kinds_of_item(log):
            name = column.removeprefix(OWN)
            cause = f'Raters differ by "{name}", and meet its values at different times, so only the change within each counts.'
            yield Strata(("rater", column), Reason("within_kinds", cause))
    elif state != "career" and {"team", "day"} <= set(log.tested):
        cause = (
            "A team's days differ in ways that its raters' own states do not explain, as after a new guideline, so only "
            "raters of one team and day are compared."
        )
        yield Strata(("team", "day"), Reason("within_team_days", cause))


@once_per_log
def _kinds_of_item(log: Log) -> list[str]:
    """The user's columns that sort items into a few kinds, such as a category."""
    item, kinds = log.tested["item"], []
    second_looks = item.duplicated().to_numpy()
    for name in log.given.columns[log.given.columns.str.startswith(OWN)]:
        codes, distinct = pd.factorize(log.given[name].loc[item.index])
        if 2 <= len(distinct) <= MOST_KINDS and second_looks.any():
            first = pd.Series(codes).groupby(item.to_numpy()).transform("first").to_numpy()
            if (codes == first)[second_looks].mean() >= SAME_FOR_AN_ITEM:
                kinds.append(name)
    return kinds
