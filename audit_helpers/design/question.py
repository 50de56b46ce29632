"""Check what is asked of the estimator, and find the judgments and the state that answer it."""

import numpy as np
import pandas as pd

from audit_helpers.log.gaps import twins_of
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import measure_named
from audit_helpers.log.states import SESSION, STATES
from audit_helpers.settings import require_one_of


def resolve_state(log: Log, state: str | None) -> tuple[Log, str | None]:
    """The state's column, and a log whose judgments hold it. None if the log has neither times nor an order."""
    if state is None or state == SESSION:
        return log, state and log.session_state
    if state in STATES or (state in log.tested and log.tested[state].dtype.kind in "iuf"):
        return log, state
    require_one_of(state, [SESSION, *STATES, *log.numeric_columns()], "state or a numeric column")
    return _with_state(log, state), state


@once_per_log
def _with_state(log: Log, state: str) -> Log:
    return log.with_answers(log.answers.assign(**{state: log.column(state).astype(float)}))


def controls_for_measure(log: Log, measure: str, controls: tuple[str, ...]) -> tuple[str, ...]:
    """Holding a style's twin fixed would leave nothing of it, and hide a real shift in both."""
    return tuple(name for name in controls if name not in twins_of(log, measure))


def log_for_measure(log: Log, measure: str, state: str | None) -> tuple[Log, str | None]:
    """The two measures that are not estimated on every tested judgment, along the state as it is."""
    if measure == "seconds" and state == "minutes":
        return _at_even_pace(log), state
    if measure == "gold" and not measure_named(log, measure).lacks(log):
        return _with_gold(log), state
    return log, state


@once_per_log
def _at_even_pace(log: Log) -> Log:
    """Minutes are the sum of earlier durations, so a slow start would pass for speeding up.

    Here they are the position times the rater's mean pace, matched by rank to the real minutes to keep their span.
    """
    judgments = log.judgments
    totals = judgments[["minutes", "position"]].groupby(judgments["rater"]).transform("sum")
    paced = (judgments["position"] * totals["minutes"] / totals["position"].clip(lower=1)).dropna()
    rank = paced.rank(method="average").round().astype(int) - 1
    minutes = pd.Series(np.sort(judgments["minutes"].dropna())[rank], paced.index)
    evened = judgments.assign(minutes=minutes).drop(columns="since_pause", errors="ignore")
    return log.with_answers(evened)


@once_per_log
def _with_gold(log: Log) -> Log:
    """Gold items often have many raters where others have one, and may be attention checks, which tests skip."""
    gold = log.judgments[log.judgments["gold"].notna()].assign(left_out="")
    return log.with_answers(gold)
