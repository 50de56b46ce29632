"""Keep a change on some date, such as a new guideline, from passing for a state that changes with the date.

The date is held fixed where the state follows it, and where the measure does: a dated change is otherwise put down
to practice, which also grows through each session. Where neither does, holding it would only cost precision.
"""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.states import ALONG_SESSION, StateKind, state_named
from audit_helpers.model.absorbing import group_means, net_of, own_slopes
from audit_helpers.model.panel import Panel

# More days than this are merged into as many periods.
MOST_PERIODS = 60
FEWEST_VISITS = 10
FOLLOWS_THE_DATE = 0.01
# With less of its variance within days than this, a state is in effect one figure a day.
LEAST_WITHIN_DAYS = 0.25
# A level, a trend, a step and the state take four; the rest are to judge them by.
FEWEST_DAYS = 7
# The largest z over every possible date of a step passes this by chance about once in 100.
CLEAR_STEP = 3.2

DateControl = Literal["each day", "step and trend"] | None
"""Every day has its own level of every term, unless that would leave nothing of the state: a daily survey, say."""


def date_can_be_held(log: Log, state: str) -> bool:
    """A career is the date itself, as each rater lives it, and a proxy carries no verdict to protect."""
    return "day" in log.tested and state != "career" and state_named(state).kind is not StateKind.PROXY


@once_per_log
def choose_date_control(log: Log, state: str) -> DateControl:
    if not date_can_be_held(log, state):
        return None
    # A visit is one rater's day. Its judgments share most states, so they count once.
    visits = log.tested.groupby(["rater", "day"])[state].mean().dropna()
    values = visits.to_numpy(dtype=float)
    rater, day = (visits.index.get_level_values(name).to_numpy() for name in ("rater", "day"))
    days = len(np.unique(day))
    if days < 2 or np.ptp(values) == 0:
        return None
    daily, spare = state not in ALONG_SESSION and state != "hour", len(values) - days
    if daily and spare and (_within(values, day) ** 2).sum() / spare < LEAST_WITHIN_DAYS * values.var(ddof=1):
        return "step and trend"
    if not _follows_the_date(values, rater, day):
        return None
    return "step and trend" if daily and spare < FEWEST_VISITS else "each day"


def _within(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Each value less its group's mean."""
    return values - group_means(values, np.unique(group, return_inverse=True)[1])


def _follows_the_date(values: np.ndarray, rater: np.ndarray, day: np.ndarray) -> bool:
    """F tests of whether raters' states, net of their own means, have a trend in the date or differ by day."""
    returned = np.bincount(rater)[rater] > 1
    free = len(values) - len(np.unique(rater))
    if free < FEWEST_VISITS:
        return False
    rater, day = rater[returned], day[returned]
    own, own_day = _within(values[returned], rater), _within(day, rater)
    total = own @ own
    along_trend = (own @ own_day) ** 2 / (own_day @ own_day)
    between_days = total - (_within(own, day) ** 2).sum()
    for explained, used in ((along_trend, 1), (between_days, len(np.unique(day)) - 1)):
        if free > used and explained > 1e-12:
            f = explained / used / max((total - explained) / (free - used), 1e-12)
            if special.fdtrc(used, free - used, f) < FOLLOWS_THE_DATE:
                return True
    return False


def is_one_figure_a_day(log: Log, state: str) -> bool:
    return choose_date_control(log, state) == "step and trend"


def too_few_days(log: Log, state: str) -> bool:
    return is_one_figure_a_day(log, state) and log.tested.dropna(subset=state)["day"].nunique() < FEWEST_DAYS


def hold_the_date(log: Log, panel: Panel, day: np.ndarray) -> Panel:
    """The panel with each period's own effects, or with a step and a trend among its held states, or as it is."""
    control = choose_date_control(log, panel.state_name)
    period, days = pd.factorize(day, sort=True, use_na_sentinel=False)
    if len(days) > MOST_PERIODS:
        period = period * MOST_PERIODS // len(days)
    if control == "step and trend":
        step = _likeliest_step(panel, period)
        trend, after = period.astype(float), (period >= step).astype(float)
        return replace(panel, held={**panel.held, "date trend": trend, ("date step", step): after})
    could_mislead = "practice" in panel.held and panel.design.obstacle is None
    if control == "each day" or (could_mislead and _changes_with_the_date(panel, period)):
        return replace(panel, period=period)
    return panel


def _changes_with_the_date(panel: Panel, period: np.ndarray) -> bool:
    """Whether any term's slope, net of each rater's own, differs before and after some date (a CUSUM test)."""
    for term in panel.terms.values():
        score = term * (panel.outcome - own_slopes(term, panel.outcome, panel.rater) * term)
        total, variance = (np.cumsum(np.bincount(period, values)) for values in (score, score**2))
        before = variance[:-1] / max(variance[-1], 1e-12)
        if (total[:-1] ** 2 > CLEAR_STEP**2 * variance[-1] * before * (1 - before) + 1e-12).any():
            return True
    return False


def _likeliest_step(panel: Panel, period: np.ndarray) -> int:
    """The first period after the step that best explains each period's slopes, beside a trend and the state."""
    count = np.bincount(period)
    number = np.arange(len(count))
    others = np.column_stack([np.ones(len(count)), number, np.bincount(period, panel.state) / count])
    steps = number[:, None] >= number[1:]
    explained = np.zeros(len(count) - 1)
    for term in panel.terms.values():
        weight = np.sqrt(np.bincount(period, term**2))
        slopes = np.bincount(period, term * panel.outcome) / np.maximum(weight, 1e-9)
        left = net_of(others * weight[:, None], np.column_stack([slopes, steps * weight[:, None]]))
        explained += (left[:, 0] @ left[:, 1:]) ** 2 / np.maximum((left[:, 1:] ** 2).sum(axis=0), 1e-6)
    return int(explained.argmax()) + 1 if len(explained) else 1
