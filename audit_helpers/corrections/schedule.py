"""The session cap, break and hours to avoid that the shifts point to, with what each saves and costs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.corrections.bias import exposure_to, in_group, size_of, step_hour
from audit_helpers.corrections.damage import is_harmful
from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.design.shift import estimate_shift
from audit_helpers.findings import wording
from audit_helpers.findings.finding import Member
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import measure_named

SHORTEST_PAUSE, LONGEST_PAUSE = 5.0, 120.0
FEWEST_PAUSES = 30
# A break works if it surely takes back more than this share of the shift that had built up.
RECOVERED = 0.5


@dataclass(frozen=True)
class Break:
    minutes: float
    works: bool | None
    """None where the log cannot tell. `minutes` is then the pause that starts a new session."""


@once_per_log
def find_break(log: Log, member: Member) -> Break:
    """The shorter of two kinds of pause that works: those within a session, and those between close sessions."""
    assumed = Break(log.settings.session_gap, None)
    # The test needs a straight line over everyone, to say how much had built up.
    if member.state != "minutes" or member.shape is not None or member.by is not None:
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
        with_pauses = replace(log, every_dimension=log.judgments.assign(before_pause=carried))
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


CAPS = {
    "minutes": (5, 10, 15, 20, 30, 40, 50, 60, 75, 90, 120, 150, 180, 240, 300, 360, 480),
    "position": (2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200, 300, 500, 1000, 2000),
}
# In percent. Nobody would follow advice that more than doubles the time, or the sessions where there is no clock.
HIGHEST_COST = 100
# In percent. A cap that saves less, as against a warm-up or a slump in mid-session, is not worth advising.
LEAST_SAVED = 10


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

    def step(self, log: Log) -> str:
        """The advice, as a command."""
        where = f" in {self.member.by} {self.member.group}" if self.member.by else ""
        unless = ", if practice is not the cause" if practice_is_inseparable(log) else ""
        if self.member.state == "position":
            return f"cap sessions{where} at {self.cap:,} judgments{unless}"
        over = "well over " if self.rest.works is False else ""
        return f"cap sessions{where} at {self.cap} minutes with a break of {over}{self.rest.minutes:g} minutes{unless}"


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


def plan_schedule(log: Log, members: Sequence[Member]) -> Schedule:
    """Work out the session cap, the break and the hours to avoid. Along each state, the largest shift sets them.

    Parameters
    ----------
    log : Log
    members : sequence of Member
        A scope's `supported`, from `choose_scopes`.

    Returns
    -------
    Schedule
        `sessions.options` has a row for each cap, with what it saves and costs.

    Examples
    --------
    >>> ah.corrections.plan_schedule(log, []).sessions is None
    True
    """
    # Raters who come to agree more are warming up, which is no reason to stop them.
    harmful = [m for m in members if measure_named(log, m.measure).is_slope or is_harmful(log, m)]
    largest = {m.state: m for m in sorted(harmful, key=lambda member: abs(size_of(member)))}
    session, hour = largest.pop(log.session_state or "", None), largest.pop("hour", None)
    return Schedule(
        _cap_sessions(log, session) if session else None,
        _late_hours(log, hour) if hour else None,
        tuple(sorted(largest)),
    )


def advise(log: Log, schedule: Schedule) -> str:
    steps = []
    if sessions := schedule.sessions:
        chosen = sessions.chosen
        if sessions.member.state == "position":
            cost = f"take {chosen['more_sessions']:,.0f}% more sessions"
        else:
            over = "over " if sessions.rest.works is False else ""
            cost = f"add {over}{chosen['more_time']:,.0f}% to the labelling time"
        steps.append(
            f"{sessions.step(log)}, which should remove about {chosen['bias_saved']:.0f}% of the shift that builds "
            f"up in a session and would {cost}"
        )
    if hours := schedule.hours:
        steps.append(
            f"{hours.step}, which should remove about {hours.bias_saved:.0f}% of the shift with the hour"
        )
    return f"{wording.capitalised('; and '.join(steps))}." if steps else ""


@once_per_log
def _cap_sessions(log: Log, member: Member) -> SessionCap | None:
    """The longest cap under which the shift would be too small to matter, or else the shortest affordable one."""
    known = log.tested[member.state].notna().to_numpy() & in_group(log, member)
    state = log.tested.loc[known, member.state]
    lengths = state.groupby(log.tested["session"]).max().to_numpy()
    by_state = pd.Series(exposure_to(log, member)[known]).groupby(state.round().to_numpy()).mean().abs()
    # Quantiles stand for the judgments, however many there are.
    typical = np.quantile(state, (np.arange(2000) + 0.5) / 2000)
    uncapped = np.interp(typical, by_state.index, by_state).mean()
    rest, rows = find_break(log, member), []
    for cap in (cap for cap in CAPS[member.state] if cap < np.quantile(typical, 0.99)):
        capped, breaks = np.interp(typical % cap, by_state.index, by_state), (lengths // cap).sum()
        fresh, late = np.quantile(capped, [0.1, 0.9])
        timed = member.state == "minutes"
        rows.append(
            {
                "cap": cap,
                "shift_left": size_of(member) * (late - fresh),
                "bias_saved": 100 * (1 - capped.mean() / max(uncapped, 1e-9)),
                "more_sessions": 100 * breaks / len(lengths),
                "more_time": 100 * breaks * rest.minutes / lengths.sum() if timed else np.nan,
            }
        )
    if not rows:
        return None
    options = pd.DataFrame(rows)
    enough = options["cap"][options["shift_left"].abs() < log.settings.smallest_effect]
    affordable = options["cap"][options["more_time"].fillna(options["more_sessions"]) <= HIGHEST_COST]
    shortest = affordable.min() if len(affordable) else options["cap"].max()
    advised = SessionCap(member, int(max([shortest, *enough])), rest, options)
    return advised if advised.chosen["bias_saved"] >= LEAST_SAVED else None


def _late_hours(log: Log, member: Member) -> LateHours | None:
    """From a step, or else from where the shift since the fresh hour comes to matter."""
    start = step_hour(log, member.measure)
    if start is None:
        span = (
            (member.effect.late - member.effect.fresh) * log.settings.smallest_effect / abs(member.estimate)
        )
        start = np.ceil(2 * (member.effect.fresh + span)) / 2
    hour = log.tested["hour"].to_numpy()
    late, early, exposure = hour >= start, hour < start, exposure_to(log, member)
    if not (late.any() and early.any()):
        return None
    saved = 1 - exposure[early].mean() / exposure[early | late].mean()
    return LateHours(member, float(start), 100 * late.sum() / (early | late).sum(), 100 * saved)
