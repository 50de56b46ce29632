"""Check what is asked of the estimator, and find the judgments, the state and the terms that answer it."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from audit_helpers.design.design import NO_ORDER, missing_for_state
from audit_helpers.errors import Reason
from audit_helpers.log.gaps import twins_of
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import controls_for, measure_named
from audit_helpers.log.states import SESSION, STATES
from audit_helpers.scoring.authenticity import FAMILIES
from audit_helpers.settings import require_one_of

# Each taste of a rater's own uses up one of their judgments. With few, raters share one taste for the other styles.
MAIN_STYLES = ("authenticity", "length", "formatting", "custom")
ENOUGH_FOR_EVERY_TASTE = 150
# In minutes: an absence for other work, and any pause within a working day.
LONGER_GAPS = (90, 240)
# A longer gap is tried if it joins at least this share of the judgments to an earlier session.
LEAST_SHARE_JOINED = 0.05


class Untestable(Exception):
    """The log lacks what a model needs."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(str(reason))
        self.reason = reason


@dataclass(frozen=True)
class Question:
    """How does `measure` change along `state`, `holding` some things fixed, and in each group of `by`?

    Questions that one fit answers are equal, as are those about the styles that it holds fixed.
    """

    measure: str = field(compare=False)
    state: str
    holding: frozenset[str]
    by: str | None
    terms: tuple[str, ...]
    """What the state is multiplied by in the model. The measure is among them."""
    caveats: tuple[Reason, ...]


def ask(
    log: Log, measure: str, state: str | None, holding: str | Collection[str] | None, by: str | None = None
) -> tuple[Log, Question]:
    """A question, and the judgments that answer it. Raises `Untestable` if there are none."""
    record, controls = measure_named(log, measure), controls_for(log, holding)
    log, state = resolve_state(log, state)
    if (reason := missing_for_state(log, state)) or state is None:
        raise Untestable(reason or NO_ORDER)
    # Holding a style's twin fixed would leave nothing of it, and hide a real shift in both.
    twins = [control for control in controls if control in twins_of(log, measure)]
    held = frozenset(controls).difference(twins)
    cause = (
        f"In this log {measure} is much the same as {' and '.join(twins)}, which is therefore not held fixed: "
        "a shift could be in either."
    )
    caveats = (Reason("twin_styles", cause),) if twins else ()
    if measure == "seconds" and state == "minutes":
        log = _at_even_pace(log)
    if measure == "gold" and not record.lacks(log):
        log = gold_only(log)
    if reason := missing_for_state(log, state) or record.lacks(log):
        raise Untestable(reason)
    return log, Question(measure, state, held, by, _model_terms(log, measure, held), caveats)


@once_per_log
def _model_terms(log: Log, measure: str, holding: frozenset[str]) -> tuple[str, ...]:
    # The level at the mean of a rare style would hang on the few responses that have it.
    if not measure_named(log, measure).is_slope or measure == "level":
        return (measure,)
    rater = log.tested["rater"].to_numpy()
    by_typical_rater = np.median(np.bincount(rater)[rater])
    styles = log.styles if by_typical_rater >= ENOUGH_FOR_EVERY_TASTE else MAIN_STYLES
    names = {measure, *(name for name in styles if name in holding)}
    if log.kind == "ratings":  # Without the level, ratings would have no intercept.
        names.add("level")
    elif "side" in holding:
        names.add("side")
    if measure in FAMILIES:
        names = (names | set(FAMILIES)) - {"authenticity"}
    return tuple(sorted(name for name in names if not measure_named(log, name).lacks(log)))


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
def gold_only(log: Log) -> Log:
    """Gold items often have many raters where others have one, and may be attention checks, which tests skip."""
    gold = log.judgments[log.judgments["gold"].notna()].assign(left_out="")
    return log.with_answers(gold)


@once_per_log
def with_longer_sessions(log: Log) -> dict[int, Log]:
    """By session gap, the log with its sessions joined across longer pauses, whatever names it gives them."""
    if log.session_state != "minutes":
        return {}
    sessions = log.judgments.groupby("session").agg(
        rater=("rater", "first"), began=("time", "min"), ended=("time", "max"), size=("rater", "size")
    )
    sessions = sessions.sort_values("began")
    pause = (sessions["began"] - sessions.groupby("rater")["ended"].shift()).dt.total_seconds() / 60
    longer, joined_before = {}, 0.0
    for gap in LONGER_GAPS:
        joined = sessions["size"][pause <= gap].sum() / sessions["size"].sum()
        if joined - joined_before >= LEAST_SHARE_JOINED:
            unnamed = log.with_answers(log.answers.drop(columns="declared_session", errors="ignore"))
            longer[gap], joined_before = unnamed.with_session_gap(gap), joined
    return longer
