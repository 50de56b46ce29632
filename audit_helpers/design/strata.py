"""Check that a change shows within strata of a rater's work, and not only between them.

A rater's own level is one number for the whole log. If they work differently on the days when they stay long, or
on the kind of item that they leave until last, that passes for a change with the state. Adding the stratum's mean
state to the model leaves only the change within strata (Mundlak 1978). That costs precision, so it is added only
where its own coefficient shows that it explains some of the change away.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from audit_helpers.design.panel import Panel
from audit_helpers.design.shapes import share_of_own_session
from audit_helpers.errors import Reason
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.states import ALONG_SESSION
from audit_helpers.model.effect import ALPHA, p_value
from audit_helpers.model.regression import Coefficient, Regression
from audit_helpers.reading.result import OWN

MOST_KINDS = 30
# A column describes the item if this share of second looks has the first look's value.
SAME_FOR_AN_ITEM = 0.95
# Strata between which less than this share of the evidence lies cannot have made the change.
LEAST_SHARE_BETWEEN = 0.03

_SESSIONS = Reason(
    "within_sessions",
    "Raters' longer sessions differ from their shorter ones throughout, so only the change within a session counts.",
)
_TEAM_DAYS = Reason(
    "within_team_days",
    "A team's days differ by more than its raters' own states explain, as after a new guideline, so only raters of "
    "one team and day are compared.",
)
_HABITS = Reason(
    "habits_by_item",
    "Raters' habits show more on the items that come late, as when easy ones come first, and that was allowed for.",
)


def within_strata(
    log: Log,
    panel: Panel,
    regression: Regression,
    residuals: np.ndarray,
    term: str,
    found: Coefficient,
    rows: np.ndarray | None,
) -> tuple[Coefficient, tuple[Reason, ...]]:
    """`found`, a term's change among `rows`, net of any strata that explain some of it. Also says which did."""
    values = panel.terms[term] if rows is None else panel.terms[term] * rows
    columns, left_over, caveats = [], [], []
    for between, caveat in _between_strata(log, panel, term):
        column = between * values
        share_between = float(found.weights @ column)
        if abs(share_between) < LEAST_SHARE_BETWEEN:
            continue
        added = regression.added(column, residuals)
        if added is None:  # The state does not vary within them.
            continue
        own, left = added
        uncertainty = panel.clusters(own.influence, own.weights, regression.inflation)
        if p_value(own.value, uncertainty) < ALPHA and own.value * share_between * found.value > 0:
            columns.append(column)
            left_over.append(left)
            caveats.append(caveat)
    if not caveats:
        return found, ()
    return found.net_of(np.array(columns), np.array(left_over), residuals), tuple(caveats)


def _between_strata(log: Log, panel: Panel, term: str) -> Iterator[tuple[np.ndarray, Reason]]:
    """For each way of dividing the work, the part of the state that lies between its strata."""

    def means(*columns: str) -> np.ndarray:
        return panel.shared(("strata", panel.state_name, columns), partial(_mean_state, log, panel, columns))

    if panel.state_name not in ALONG_SESSION:
        if panel.state_name != "career" and {"team", "day"} <= set(log.tested):
            yield means("team", "day"), _TEAM_DAYS
        return
    yield means("session"), _SESSIONS
    for column in _kinds_of_item(log):
        cause = (
            f'Raters differ by "{column.removeprefix(OWN)}", and meet its values at different times, so only the '
            "change within each value counts."
        )
        yield means("rater", column), Reason("within_kinds", cause)
    if panel.within_item:
        # Kinds that the log does not name: a rater's habit may show more on whatever comes late (Tukey 1949).
        through = share_of_own_session(log)[panel.places]
        lateness = np.bincount(panel.item, through) / np.bincount(panel.item)
        yield _habits(panel, term) * lateness[panel.item], _HABITS


def _mean_state(log: Log, panel: Panel, columns: tuple[str, ...]) -> np.ndarray:
    """The mean over the judgments that are alike in these columns."""
    stratum = np.zeros(len(panel.item), dtype=int)
    for name in columns:
        cells = (log.given if name.startswith(OWN) else log.tested)[name].loc[panel.index]
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        stratum = pd.factorize(stratum * len(distinct) + codes)[0]
    return (np.bincount(stratum, panel.state) / np.bincount(stratum))[stratum]


def _habits(panel: Panel, term: str) -> np.ndarray:
    """Each judgment's rater's own level of the term, in SDs from everyone's."""
    values, rater = panel.terms[term], panel.rater
    slopes = np.bincount(rater, values * panel.outcome) / np.maximum(np.bincount(rater, values**2), 1e-12)
    own = slopes[rater]
    return (own - own.mean()) / max(own.std(), 1e-12)


@once_per_log
def _kinds_of_item(log: Log) -> list[str]:
    """The user's columns that sort items into a few kinds, such as a category."""
    item, kinds = log.tested["item"], []
    second_looks = item.duplicated().to_numpy()
    for name in [name for name in log.given if name.startswith(OWN)]:
        codes, distinct = pd.factorize(log.given[name].loc[item.index])
        if 2 <= len(distinct) <= MOST_KINDS and second_looks.any():
            first = pd.Series(codes).groupby(item.to_numpy()).transform("first").to_numpy()
            if (codes == first)[second_looks].mean() >= SAME_FOR_AN_ITEM:
                kinds.append(name)
    return kinds
