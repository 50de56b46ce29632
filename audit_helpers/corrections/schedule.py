"""The session cap, break and hours to avoid that the supported shifts point to, with what each saves and costs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.corrections.bias import exposure_to, step_hour
from audit_helpers.corrections.breaks import Break, find_break
from audit_helpers.estimating.panel import practice_is_inseparable
from audit_helpers.measuring.log import Log
from audit_helpers.predictions import wording
from audit_helpers.predictions.finding import Member

CAPS = {
    "minutes": (5, 10, 15, 20, 30, 40, 50, 60, 75, 90, 120, 150, 180, 240, 300, 360, 480),
    "position": (2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000, 2000),
}
# In percent. Nobody would follow advice that more than doubles the time, or the sessions where there is no clock.
HIGHEST_COST = 100


@dataclass(frozen=True, eq=False)
class SessionCap:
    member: Member
    cap: int
    """In minutes, or in judgments where the log has no clock."""
    rest: Break
    options: pd.DataFrame
    """A row a cap: `shift_left` from fresh to late, in points; and in percent `bias_saved` (of the mean shift
    from minute 0), `more_sessions`, and with a clock `more_time` (the breaks, against the time worked)."""

    @property
    def chosen(self) -> pd.Series:
        return self.options.set_index("cap").loc[self.cap]


@dataclass(frozen=True)
class LateHours:
    member: Member
    start: float
    work_moved: float
    bias_saved: float
    """Both in percent."""


@dataclass(frozen=True, eq=False)
class Schedule:
    sessions: SessionCap | None
    hours: LateHours | None
    conditions: tuple[str, ...]
    """State measures with a shift, which no clock can schedule away."""


def plan_schedule(log: Log, members: Sequence[Member]) -> Schedule:
    """From `supported_members`. Along each state, the largest shift sets the advice."""
    # Raters who come to agree more are warming up, which is no reason to stop them.
    harmful = [m for m in members if not (m.measure == "agreement" and m.estimate > 0)]
    largest = {m.state: m for m in sorted(harmful, key=lambda member: abs(member.estimate))}
    session, hour = largest.pop(log.session_state or "", None), largest.pop("hour", None)
    return Schedule(
        _cap_sessions(log, session) if session else None,
        _late_hours(log, hour) if hour else None,
        tuple(sorted(largest)),
    )


def rescheduling_advice(log: Log, members: Sequence[Member]) -> str:
    """One sentence, or an empty string if no cap or hour is called for. `members` are of the log's own dimension."""
    return advise(log, plan_schedule(log, members))


def advise(log: Log, schedule: Schedule) -> str:
    steps = []
    if sessions := schedule.sessions:
        chosen, rest = sessions.chosen, sessions.rest
        if sessions.member.state == "position":
            step = f"cap sessions at {sessions.cap:,} judgments"
            cost = f"take {chosen['more_sessions']:,.0f}% more sessions"
        else:
            length = f"{'well over ' * (rest.works is False)}{rest.minutes:g} minutes"
            step = f"cap sessions at {sessions.cap} minutes with a break of {length}"
            cost = f"add {'over ' * (rest.works is False)}{chosen['more_time']:,.0f}% to the labelling time"
        unless = " (unless practice is its cause)" * practice_is_inseparable(log)
        steps.append(
            f"{step}, which should remove about {chosen['bias_saved']:.0f}% of the shift that builds up "
            f"in a session{unless} and would {cost}"
        )
    if hours := schedule.hours:
        steps.append(
            f"move the {hours.work_moved:.0f}% of work done from {wording.clock(hours.start)} on to earlier hours, "
            f"which should remove about {hours.bias_saved:.0f}% of the shift with the hour"
        )
    return f"{wording.capitalised('; and '.join(steps))}." if steps else ""


def _cap_sessions(log: Log, member: Member) -> SessionCap | None:
    """The longest cap under which the shift would be too small to matter, or else the shortest affordable one."""
    state = log.tested[member.state].dropna()
    lengths = state.groupby(log.tested["session"]).max().to_numpy()
    rest, rows = find_break(log, member), []
    for cap in (cap for cap in CAPS[member.state] if cap < state.quantile(0.99)):
        capped, breaks = state % cap, (lengths // cap).sum()
        fresh, late = capped.quantile([0.1, 0.9])
        rows.append(
            {
                "cap": cap,
                "shift_left": member.estimate * (late - fresh) / (member.late - member.fresh),
                "bias_saved": 100 * (1 - capped.mean() / state.mean()),
                "more_sessions": 100 * breaks / len(lengths),
                "more_time": 100 * breaks * rest.minutes / lengths.sum()
                if member.state == "minutes"
                else np.nan,
            }
        )
    if not rows:
        return None
    options = pd.DataFrame(rows)
    enough = options["cap"][options["shift_left"].abs() < log.settings.smallest_effect]
    affordable = options["cap"][options["more_time"].fillna(options["more_sessions"]) <= HIGHEST_COST]
    shortest = affordable.min() if len(affordable) else options["cap"].max()
    return SessionCap(member, int(max([shortest, *enough])), rest, options)


def _late_hours(log: Log, member: Member) -> LateHours | None:
    """From a step, or else from where the shift since the fresh hour comes to matter."""
    start = step_hour(log, member.measure)
    if start is None:
        span = (member.late - member.fresh) * log.settings.smallest_effect / abs(member.estimate)
        start = np.ceil(2 * (member.fresh + span)) / 2
    hour = log.tested["hour"].to_numpy()
    late, early, exposure = hour >= start, hour < start, exposure_to(log, member)
    if not (late.any() and early.any()):
        return None
    saved = 1 - exposure[early].mean() / exposure[early | late].mean()
    return LateHours(member, float(start), 100 * late.sum() / (early | late).sum(), 100 * saved)
