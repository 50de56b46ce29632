"""The session cap, break and hours to avoid that the shifts point to, with what each saves and costs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.corrections.course import Course, course_of
from audit_helpers.design.curve import step_hour
from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.design.shift import estimate_shift
from audit_helpers.findings import wording
from audit_helpers.findings.conclusion import ConcludedShift, Remedy
from audit_helpers.findings.finding import Member
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.states import state_named

SHORTEST_PAUSE, LONGEST_PAUSE = 5.0, 120.0
FEWEST_PAUSES = 30
# A break works if it surely takes back more than this share of the shift that had built up.
RECOVERED = 0.5
# Minutes. Where the log's own pauses show nothing, this is the break to try.
TRIAL_BREAK = 10.0
CAPS = {
    "minutes": (30, 40, 50, 60, 75, 90, 120, 150, 180, 240, 300, 360, 480),
    "position": (2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000, 2000),
}
# Nobody would take a break longer than this share of the work before it, or more than double their sessions.
LONGEST_BREAK, MOST_NEW_SESSIONS = 0.2, 100
# In percent. A cap that saves less, as against a warm-up or a slump in mid-session, is not worth advising.
LEAST_SAVED = 10


@dataclass(frozen=True)
class Break:
    minutes: float
    works: bool | None
    """None where the log cannot tell. `minutes` is then one to try."""


@once_per_log
def find_break(log: Log, course: Course) -> Break:
    """The shorter of two kinds of pause that works: those within a session, and those between close sessions."""
    assumed, member = Break(TRIAL_BREAK, None), course.member
    # The test needs a straight line over everyone, to say how much had built up.
    if member.state != "minutes" or not course.straight or member.by is not None:
        return assumed
    needed = log.judgments.filter(["rater", "time", "position", "session", "minutes", "duration"])
    work = needed.dropna(subset=["minutes"]).sort_values(["rater", "time", "position"])
    earlier = work.groupby("rater")[["time", "minutes", "session"]].shift()
    between = (work["time"] - earlier["time"]).dt.total_seconds() / 60
    pause = between - (work.get("duration", pd.Series(np.nan, work.index)) / 60).fillna(between.median())
    paused, same_session = pause.between(SHORTEST_PAUSE, LONGEST_PAUSE), work["session"] == earlier["session"]
    for within in (True, False):
        resumed = paused & (same_session == within)
        if resumed.sum() < FEWEST_PAUSES:
            continue
        # A session's clock runs through a pause within it, and starts again after a pause between two.
        built_up = work["minutes"] if within else earlier["minutes"]
        carried = built_up.where(resumed).groupby(work["session"]).ffill().fillna(0)
        with_pauses = log.with_answers(log.judgments.assign(before_pause=carried))
        effect = estimate_shift(with_pauses, [member.measure], "before_pause").effects.get(member.measure)
        if effect is None or effect.obstacle:
            continue
        whole = member.estimate * (effect.late - effect.fresh) / (member.effect.late - member.effect.fresh)
        recovered = (not within) - np.array(effect.interval()) / whole
        minutes = 5.0 * np.ceil(pause[resumed].median() / 5)
        if recovered.min() > RECOVERED:
            return Break(minutes, True)
        if recovered.max() < RECOVERED and not within:
            return Break(minutes, False)
    return assumed


@dataclass(frozen=True, eq=False)
class SessionCap:
    member: Member
    cap: int
    """In minutes, or in judgments where the log has no clock."""
    rest: Break
    options: pd.DataFrame
    """A row a cap: `shift_left` from fresh to late, in points; and in percent `bias_saved` (of all that the measure
    shifted, with any state), `more_sessions`, and with a clock `more_time` (the breaks, against the time worked)."""

    @property
    def unit(self) -> str:
        return state_named(self.member.state).unit

    @property
    def costs(self) -> str:
        """What the cap takes more of."""
        return "time" if self.unit == "minutes" else "sessions"

    @property
    def chosen(self) -> pd.Series:
        return self.options.set_index("cap").loc[self.cap]

    def step(self, log: Log) -> str:
        """The advice, as a command."""
        where = f" in {self.member.by} {self.member.group}" if self.member.by else ""
        unless = ", unless practice is the cause" if practice_is_inseparable(log) else ""
        if self.unit != "minutes":
            return f"cap sessions{where} at {self.cap:,} judgments{unless}"
        give = "give raters" if self.rest.works else "try"
        return f"{give} a {self.rest.minutes:g}-minute break every {self.cap} minutes{where}{unless}"


@dataclass(frozen=True)
class LateHours:
    member: Member
    start: float
    work_moved: float
    bias_saved: float
    """Both in percent."""

    @property
    def step(self) -> str:
        return f"move the {self.work_moved:.0f}% of work done from {wording.clock(self.start)} on to earlier hours"


@dataclass(frozen=True, eq=False)
class Schedule:
    sessions: SessionCap | None
    hours: LateHours | None
    conditions: tuple[str, ...]
    """State measures with a shift, which no clock can schedule away."""


def plan_schedule(log: Log, members: Sequence[ConcludedShift]) -> Schedule:
    """Work out the session cap, the break and the hours to avoid. Along each state, the largest shift sets them.

    Parameters
    ----------
    log : Log
    members : sequence of ConcludedShift
        A scope's `supported`, from `choose_scopes`. Only those that were found, and harm the labels, count.

    Returns
    -------
    Schedule
        `sessions.options` has a row for each cap, with what it saves and costs.

    Examples
    --------
    >>> ah.corrections.plan_schedule(log, []).sessions is None
    True
    """
    courses = [course_of(log, shift) for shift in members if shift.remedy in (Remedy.CORRECT, Remedy.REDO)]
    largest = {course.member.state: course for course in sorted(courses, key=lambda course: course.mean_size)}

    def share(course: Course) -> float:
        """A schedule leaves what the measure shifts with other states, such as stress."""
        alike = [each for each in courses if each.member.measure == course.member.measure]
        return course.mean_size / max(sum(each.mean_size for each in alike), 1e-9)

    session, hour = largest.pop(log.session_state or "", None), largest.pop("hour", None)
    return Schedule(
        _cap_sessions(log, session, share(session)) if session else None,
        _late_hours(log, hour, share(hour)) if hour else None,
        tuple(sorted(largest)),
    )


@once_per_log
def _cap_sessions(log: Log, course: Course, share: float) -> SessionCap | None:
    """The longest cap under which the shift would be too small to matter, or else the shortest bearable one."""
    member, rest = course.member, find_break(log, course)
    known = log.tested[member.state].notna().to_numpy() & course.inside
    state, timed = log.tested.loc[known, member.state], member.state == "minutes"
    lengths = state.groupby(log.tested["session"]).max().to_numpy()
    by_state = pd.Series(course.exposure[known]).groupby(state.round().to_numpy()).mean().abs()
    # Quantiles stand for the judgments, however many there are.
    typical = np.quantile(state, (np.arange(2000) + 0.5) / 2000)
    uncapped, rows = np.interp(typical, by_state.index, by_state).mean(), []
    for cap in (cap for cap in CAPS[member.state] if cap < np.quantile(typical, 0.99)):
        capped, breaks = np.interp(typical % cap, by_state.index, by_state), (lengths // cap).sum()
        fresh, late = np.quantile(capped, [0.1, 0.9])
        rows.append(
            {
                "cap": cap,
                "shift_left": course.size * (late - fresh),
                "bias_saved": 100 * share * (1 - capped.mean() / max(uncapped, 1e-9)),
                "more_sessions": 100 * breaks / len(lengths),
                "more_time": 100 * breaks * rest.minutes / lengths.sum() if timed else np.nan,
            }
        )
    if not rows or rest.works is False:
        return None
    options = pd.DataFrame(rows)
    caps, enough = options["cap"], options["shift_left"].abs() < log.settings.smallest_effect
    bearable = (
        rest.minutes <= LONGEST_BREAK * caps if timed else options["more_sessions"] <= MOST_NEW_SESSIONS
    )
    if not bearable.any():
        return None
    advised = SessionCap(member, int(max([caps[bearable].min(), *caps[enough]])), rest, options)
    return advised if advised.chosen["bias_saved"] >= LEAST_SAVED else None


def _late_hours(log: Log, course: Course, share: float) -> LateHours | None:
    """From a step, or else from where the shift since the fresh hour comes to matter."""
    effect = course.member.effect
    start = step_hour(log, effect.measure)
    if start is None:
        span = (effect.late - effect.fresh) * log.settings.smallest_effect / abs(course.size)
        start = np.ceil(2 * (effect.fresh + span)) / 2
    hour = log.tested["hour"].to_numpy()
    late, early = hour >= start, hour < start
    if not (late.any() and early.any()):
        return None
    saved = 1 - course.exposure[early].mean() / course.exposure[early | late].mean()
    moved = late.sum() / (early | late).sum()
    return LateHours(course.member, float(start), 100 * moved, 100 * share * saved)
