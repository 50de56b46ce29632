"""The workflow rules: what about the way that work was served or logged could fake a shift, or hide one.

Each is an entry of `RULES`. What can be seen only once a shift has been fitted is among the model's checks.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from audit_helpers.design import dates, looks
from audit_helpers.errors import Reason
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.sessions import ARRIVING_APART, SLACK
from audit_helpers.log.states import ALONG_SESSION, SESSION, state_named
from audit_helpers.reading.sense import CLOCK_SAMPLE, times_belong_to_items

# A run of more judgments than this, with no times or sessions, may well span several sittings.
LONGEST_SITTING = 100
# In minutes, at the late end of a session.
LONGEST_BURST, LONGEST_UPLOADED_SESSION = 10, 180
# On a rater's own clock, durations have at least this rank correlation with the gaps, or seldom overrun them.
LEAST_CORRELATION, MOST_OVERRUNS = 0.1, 0.05
FEWEST_GAPS = 200

EXTRA_LOOKS = Reason(
    "extra_looks",
    "Whether or when an item got another look depended on its answers so far, so those looks were left out.",
    "Give further looks to items chosen at random too, and serve them in a random order.",
)
_UNKNOWN_TIE_BREAKER = Reason(
    "unknown_tie_breaker",
    "Items got another look only where their raters disagreed, and without times the log does not show which "
    "look that was.",
    "Log the time of each judgment, or leave the tie-breaking judgments out.",
)
_REWORK = Reason("rework", "Raters' second answers to an item that they had judged before were left out.")
_PUT_OFF = Reason("put_off", "Judgments that a rater put off and came back to were left out.")
_COPIED = Reason(
    "copied_looks",
    "An item's raters agree so often that they may have seen each other's labels, or had differing ones removed. "
    "Either would hide a shift.",
    "Hide earlier labels from a sample of second raters, and keep all of their answers.",
)
_REVIEW_STEP = Reason(
    "review_step",
    "Some judgments are marked as reviews, and a reviewer who sees the first label would hide a shift.",
    _COPIED.remedy,
)
_REVIEWS_LEFT_OUT = Reason(
    "reviews_left_out",
    "Later raters of an item may have seen the first label, so only first looks were used.",
)
_UNMARKED_SESSIONS = Reason(
    "unmarked_sessions",
    "The log does not mark where sessions begin, so a shift within them would not show.",
    "Log the time of each judgment, or its session.",
)
_UNTIMED_UPLOADS = Reason(
    "untimed_uploads",
    "Judgments arrive in bursts of a few minutes, seconds apart. If those are the times of uploads, the real "
    "sessions do not show.",
    "Log how long each judgment took (duration), or the time on the rater's own clock.",
)
_LONG_UPLOADS = Reason(
    "long_uploads",
    "The times are those of uploads that hold hours of work, so the rests between sessions do not show.",
    "Log the time on the rater's own clock, or the session.",
)
_TIMES_OF_ITEMS = Reason(
    "times_of_items",
    "The raters of an item share one time, so it seems to be the item's and not theirs. A shift within their real "
    "sessions would not show.",
    "Log when each judgment was submitted, on the rater's own clock.",
)
_UNRELATED_TIMES = Reason(
    "unrelated_times",
    "How long a judgment took bears no relation to the time since the one before, so the times may be those of a "
    "later sync. A shift within the real sessions would then not show.",
    "Log the time on the rater's own clock. If it is that already, check the duration column, or leave it out.",
)
WRONG_CLOCKS = (_TIMES_OF_ITEMS, _UNRELATED_TIMES)
_FEW_DAYS = Reason(
    "few_days",
    f"Raters hardly differ in {{state}} on any one day, and under {dates.FEWEST_DAYS} days are too few to tell it "
    "from anything else that changed by the day.",
    "Measure {state} for each rater, or for teams whose days differ.",
)
_DATED_CHANGE = Reason(
    "dated_change",
    "Raters hardly differ in {state} on any one day, so something else that changed with the date could be the "
    "cause. One step, such as a new guideline, and a trend were allowed for.",
    _FEW_DAYS.remedy,
)

Finder = Callable[[Log, str], np.ndarray | bool]
"""Whether a rule applies to a log along a state; or to which of the whole log's tested judgments."""
Role = Literal["left_out", "obstacle", "blind_spot", "caveat"]
"""What is left out enters no estimate. With an obstacle there is no verdict, and with a blind spot no refutation."""


class Rule(NamedTuple):
    role: Role
    reason: Reason
    finds: Finder
    along: tuple[str, ...] | None = None
    """The states that it bears on, if not all."""


def _in_whole_log(finds: Callable[[Log], np.ndarray | bool]) -> Finder:
    """A part of a log may hold a tie-breaker without the looks that called for it, and lacks the times between."""
    remembered = once_per_log(finds)

    def in_whole_log(log: Log, state: str) -> np.ndarray | bool:
        whole = log.whole or log
        return len(whole.tested) >= 2 * looks.FEWEST_LOOKS and remembered(whole)

    return in_whole_log


def _sessions_unmarked(log: Log, state: str) -> bool:
    return log.sessions_unmarked and bool(log.tested[state].quantile(0.9) >= LONGEST_SITTING)


def _long_uploads(log: Log, state: str) -> bool:
    return _is_uploaded(log.tested) and bool(log.tested["minutes"].quantile(0.9) > LONGEST_UPLOADED_SESSION)


def _untimed_uploads(log: Log, state: str) -> bool:
    judgments = log.tested
    if "minutes" not in judgments or _is_uploaded(judgments):
        return False
    minutes, position = judgments[["minutes", "position"]].quantile(0.9)
    in_bursts = minutes < LONGEST_BURST and minutes < ARRIVING_APART * position
    timed = "duration" in judgments and judgments["duration"].median() / 60 <= ARRIVING_APART
    return bool(in_bursts and not timed)


def _is_uploaded(judgments: pd.DataFrame) -> bool:
    return "uploaded" in judgments and bool(judgments["uploaded"].eq(True).mean() > 0.5)


def _has_raters_clock(judgments: pd.DataFrame) -> bool:
    return {"time", "session", "minutes"} <= set(judgments) and not _is_uploaded(judgments)


def _times_of_items(log: Log) -> bool:
    judgments = log.judgments
    return _has_raters_clock(judgments) and times_belong_to_items(judgments[["rater", "item", "time"]])


def _durations_belie_times(log: Log) -> bool:
    """Whether durations overrun the gaps between judgments, and follow them in none of the ways of a real clock.

    A duration follows the gap before it, or the gap after it if the time is that of opening. Where several items
    were opened at once, it grows by the gap.
    """
    judgments = log.judgments
    if not _has_raters_clock(judgments) or "duration" not in judgments:
        return False
    step = len(judgments) // CLOCK_SAMPLE + 1
    timed = judgments.loc[judgments["session"] % step == 0, ["session", "time", "duration"]]
    pages = timed.groupby(["session", "time"])["duration"].max().reset_index()
    session, took = pages["session"], pages["duration"]
    before = pages.groupby("session")["time"].diff().dt.total_seconds()
    steps = pd.DataFrame({"took": took, "growth": took.diff(), "before": before, "after": before.shift(-1)})
    steps = steps.dropna()
    overruns = min((steps["took"] > SLACK * steps[gap]).mean() for gap in ("before", "after"))
    if len(steps) < FEWEST_GAPS or overruns <= MOST_OVERRUNS:
        return False
    # Within sessions, since slow raters have long gaps on any clock. Constant durations correlate with nothing: NaN.
    within = steps.groupby(session)
    follows = (within.rank() / (within.transform("size").to_numpy()[:, None] + 1)).corr()
    ways = [("took", "before"), ("took", "after"), ("growth", "before")]
    return all(follows.loc[way] < LEAST_CORRELATION for way in ways)


_BY_THE_CLOCK = (*ALONG_SESSION, "hour")
# A finding names the first obstacle and the first blind spot that apply.
RULES = (
    Rule("left_out", _REWORK, _in_whole_log(looks.rework)),
    Rule("left_out", _PUT_OFF, _in_whole_log(looks.put_off)),
    Rule("left_out", EXTRA_LOOKS, _in_whole_log(looks.extra_looks)),
    Rule("left_out", _REVIEWS_LEFT_OUT, _in_whole_log(looks.reviews_to_leave_out)),
    Rule("obstacle", _UNKNOWN_TIE_BREAKER, _in_whole_log(looks.unknown_tie_breaker)),
    Rule("obstacle", _FEW_DAYS, dates.too_few_days),
    Rule("blind_spot", _UNMARKED_SESSIONS, _sessions_unmarked, along=ALONG_SESSION),
    Rule("blind_spot", _LONG_UPLOADS, _long_uploads, along=ALONG_SESSION),
    Rule("blind_spot", _UNTIMED_UPLOADS, _untimed_uploads, along=ALONG_SESSION),
    Rule("blind_spot", _TIMES_OF_ITEMS, _in_whole_log(_times_of_items), along=_BY_THE_CLOCK),
    Rule("blind_spot", _UNRELATED_TIMES, _in_whole_log(_durations_belie_times), along=_BY_THE_CLOCK),
    Rule("blind_spot", _COPIED, _in_whole_log(looks.copied_looks)),
    Rule("blind_spot", _REVIEW_STEP, _in_whole_log(looks.review_step)),
    Rule("caveat", _DATED_CHANGE, dates.is_one_figure_a_day),
)


def doubts(log: Log, state: str, role: Role) -> list[Reason]:
    """The reasons of the rules in one role that apply to a log along a state."""
    label = state_named(state).label
    return [
        Reason(reason.code, reason.cause.format(state=label), reason.remedy.format(state=label))
        for own_role, reason, finds, along in RULES
        if own_role == role and state in (along or [state]) and np.any(finds(log, state))
    ]


@once_per_log
def independent_looks(log: Log) -> pd.Series:
    """For each tested judgment, false if a rule leaves it out: a tie-breaker, rework or a call that was put off."""
    if log.whole is not None:
        return independent_looks(log.whole).reindex(log.tested.index, fill_value=True)
    left_out = np.zeros(len(log.tested), dtype=bool)
    for rule in RULES:
        if rule.role == "left_out":
            left_out |= rule.finds(log, SESSION)
    return pd.Series(~left_out, log.tested.index)
