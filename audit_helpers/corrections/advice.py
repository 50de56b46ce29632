"""The ways to deal with a shift, with what each saves and costs: correct, relabel, cap sessions or move hours."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from audit_helpers.corrections.bias import Course, course_of
from audit_helpers.corrections.impact import Consequence, may_be_listed, redo_list
from audit_helpers.corrections.labels import Labels
from audit_helpers.corrections.models import ModelComparison
from audit_helpers.corrections.scope import Scope, choose_scopes
from audit_helpers.design.curve import step_hour
from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.design.shift import estimate_shift
from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.conclusion import ConcludedShift, Remedy
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.states import state_named
from audit_helpers.quality.relabel import Relabelling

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


def _find_break(log: Log, course: Course) -> tuple[float, bool | None]:
    """The minutes of the shorter kind of pause that works, within a session or between close ones, and whether it
    does. Where the log cannot tell, they are a break to try and None."""
    member = course.member
    # The test needs a straight line over everyone, to say how much had built up.
    if member.state != "minutes" or not course.straight or member.by is not None:
        return TRIAL_BREAK, None
    needed = log.judgments.filter(["rater", "time", "position", "session", "minutes", "duration"])
    work = needed.dropna(subset=["minutes"]).sort_values(["rater", "time", "position"])
    earlier = work.groupby("rater")[["time", "minutes", "session"]].shift()
    between = (work["time"] - earlier["time"]).dt.total_seconds() / 60
    pause = between - (work.get("duration", pd.Series(np.nan, work.index)) / 60).fillna(between.median())
    same_session = work["session"] == earlier["session"]
    for within in (True, False):
        resumed = pause.between(SHORTEST_PAUSE, LONGEST_PAUSE) & (same_session == within)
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
            return minutes, True
        if recovered.max() < RECOVERED and not within:
            return minutes, False
    return TRIAL_BREAK, None


@dataclass(frozen=True, kw_only=True)
class Option:
    """One way to deal with the shifts that were found."""

    name: Literal["correct", "relabel", "shorter sessions", "earlier hours"]
    step: str
    """What to do, as a command without its full stop."""
    cost: float = 0.0
    """In percent of what the log took."""
    cost_unit: str = "labelling"
    """Completes "20% more …"."""
    removes: float = 100.0
    """The percentage of the harm that it should remove, among the measures that it deals with."""
    deals_with: tuple[str, ...]
    """The measures, in the report's words."""
    grounds: str = ""

    @property
    def mends_this_log(self) -> bool:
        """False if it helps only with later work."""
        return self.name in ("correct", "relabel")

    @property
    def price(self) -> str:
        return f"{self.cost:,.0f}% more {self.cost_unit}" if self.cost else f"no more {self.cost_unit}"

    @property
    def clause(self) -> str:
        return f"{self.step[0].lower()}{self.step[1:]} ({self.price})"


@dataclass(frozen=True, kw_only=True)
class SessionCap(Option):
    cap: int
    unit: str
    """Minutes, or judgments where the log has no clock."""
    options: pd.DataFrame = field(repr=False, compare=False)
    """A row a cap: `shift_left` from fresh to late, in points; and in percent `bias_saved` (of all that the measure
    shifted, with any state), `more_sessions`, and with a clock `more_time` (the breaks, against the time worked)."""


@dataclass(frozen=True, kw_only=True)
class LateHours(Option):
    start: float


@dataclass(frozen=True, eq=False)
class Schedule:
    sessions: SessionCap | None
    hours: LateHours | None
    conditions: tuple[str, ...]
    """State measures with a shift, which no clock can schedule away."""

    @property
    def changes(self) -> list[Option]:
        return [option for option in (self.sessions, self.hours) if option]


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

    session = largest.pop(log.session_state or "", None)
    hour = largest.pop("hour", None)
    cap = _cap_sessions(log, session, share(session)) if session else None
    hours = _late_hours(log, hour, share(hour)) if hour else None
    return Schedule(cap, hours, tuple(sorted(largest)))


def _try_caps(log: Log, course: Course, share: float, rest: float) -> pd.DataFrame:
    """The `options` of a `SessionCap`, with breaks of `rest` minutes."""
    along = course.member.state
    known = log.tested[along].notna().to_numpy() & course.inside
    state = log.tested.loc[known, along]
    lengths = state.groupby(log.tested["session"]).max().to_numpy()
    by_state = pd.Series(course.exposure[known]).groupby(state.round().to_numpy()).mean().abs()
    # Quantiles stand for the judgments, however many there are.
    typical = np.quantile(state, (np.arange(2000) + 0.5) / 2000)
    caps = np.array([cap for cap in CAPS[along] if cap < np.quantile(typical, 0.99)])
    uncapped = np.interp(typical, by_state.index, by_state).mean()
    capped = np.interp(typical[:, None] % caps, by_state.index, by_state)
    fresh, late = np.quantile(capped, [0.1, 0.9], axis=0)
    breaks = (lengths[:, None] // caps).sum(axis=0)
    return pd.DataFrame(
        {
            "cap": caps,
            "shift_left": course.size * (late - fresh),
            "bias_saved": 100 * share * (1 - capped.mean(axis=0) / max(uncapped, 1e-9)),
            "more_sessions": 100 * breaks / len(lengths),
            "more_time": 100 * breaks * rest / lengths.sum() if along == "minutes" else np.nan,
        }
    )


@once_per_log
def _cap_sessions(log: Log, course: Course, share: float) -> SessionCap | None:
    """The longest cap under which the shift would be too small to matter, or else the shortest bearable one."""
    member, smallest = course.member, log.settings.smallest_effect
    rest, rest_works = _find_break(log, course)
    options = _try_caps(log, course, share, rest)
    caps = options["cap"]
    timed = member.state == "minutes"
    is_bearable = rest <= LONGEST_BREAK * caps if timed else options["more_sessions"] <= MOST_NEW_SESSIONS
    if not is_bearable.any() or rest_works is False:
        return None
    cap = int(max([caps[is_bearable].min(), *caps[options["shift_left"].abs() < smallest]]))
    chosen = options.set_index("cap").loc[cap]
    if chosen["bias_saved"] < LEAST_SAVED:
        return None
    where = f" in {member.by} {member.group}" if member.by else ""
    if not timed:
        step = f"Cap sessions{where} at {cap:,} judgments"
        of_rest = "The log has no clock, so it cannot say how long a break must be."
    elif rest_works:
        step = f"Give raters a {rest:g}-minute break every {cap} minutes{where}"
        of_rest = f"In this log, pauses of about {rest:g} minutes took back over half of the shift."
    else:
        step = f"Try a {rest:g}-minute break every {cap} minutes{where}"
        of_rest = (
            "The log does not show how long a break must be. Try this one on a delivery, and audit that."
        )
    would = f"bring the shift in {wording.label(member)} under the {smallest:g} points that matter"
    if (left := abs(chosen["shift_left"])) >= smallest:
        would = f"leave a shift of {left:.1f} points, but stopping sooner would cost too much"
    unit = state_named(member.state).unit
    return SessionCap(
        name="shorter sessions",
        step=f"{step}, unless practice is the cause" if practice_is_inseparable(log) else step,
        cost=float(chosen["more_time" if timed else "more_sessions"]),
        cost_unit="time" if timed else "sessions",
        removes=float(chosen["bias_saved"]),
        deals_with=(wording.label(member),),
        grounds=f"Stopping after {cap:,} {unit} would {would}. {of_rest}",
        cap=cap,
        unit=unit,
        options=options,
    )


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
    return LateHours(
        name="earlier hours",
        step=f"Move the {moved:.0%} of work done from {wording.clock(start)} on to earlier hours",
        cost_unit="time",
        removes=100 * share * saved,
        deals_with=(wording.label(course.member),),
        grounds="Moving work takes no more labelling time, if the earlier hours can be staffed.",
        start=float(start),
    )


def weigh_options(result: Audit, relabelling: Relabelling | None = None) -> tuple[Option, ...]:
    """Compare correcting, relabelling and changing the schedule.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.
    relabelling : Relabelling, optional
        From `plan_relabelling`, in place of the list that `redo_list` gives.

    Returns
    -------
    tuple of Option
        The cheapest first. Empty if no shift was found.

    Examples
    --------
    >>> costs = [option.cost for option in ah.corrections.weigh_options(ah.audit(log))]
    >>> costs == sorted(costs)
    True
    """
    scopes = choose_scopes(result)
    to_correct = [shift for scope in scopes for shift in scope.to_correct]
    to_redo = [shift for scope in scopes for shift in scope.to_redo]
    options = []
    if to_correct:
        options.append(Option(name="correct", step="Correct the labels", deals_with=_labels(to_correct)))
    if (to_redo or to_correct) and (plan := relabelling or redo_list(result)).covered:
        sizes = {s: course_of(result.log.along(s.dimension), s).mean_size for s in (*to_redo, *to_correct)}
        # Of all that shifted, the part that the list of labels to redo allows for.
        listed = sum(size for shift, size in sizes.items() if may_be_listed(shift)) / sum(sizes.values())
        options.append(
            Option(
                name="relabel",
                step=f"Have fresh raters redo the {len(plan.items):,} tasks in tables/relabel.csv",
                cost=100 * len(plan.items) / plan.tasks,
                removes=100 * plan.covered / plan.changed * listed,
                deals_with=_labels(to_redo or to_correct),
            )
        )
    # All dimensions share one schedule, so the first that calls for a change sets it.
    changes = (plan_schedule(scope.log, scope.supported).changes for scope in scopes)
    return tuple(sorted([*options, *next(filter(None, changes), [])], key=lambda option: option.cost))


def what_to_do(result: Audit) -> str:
    """Give the cheapest way to deal with each shift that was found, in a sentence or two for the first screen.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.

    Returns
    -------
    str
        Empty if no shift was found.

    Examples
    --------
    >>> isinstance(ah.corrections.what_to_do(ah.audit(log)), str)
    True
    """
    scopes = choose_scopes(result)
    options = {option.name: option for option in weigh_options(result)}
    correct, redo = options.pop("correct", None), options.pop("relabel", None)
    steps = []
    if correct:
        steps.append(f"To undo the change in {_few(correct.deals_with)}, {correct.clause}.")
    if cheapest := next(iter(options.values()), None):
        change = f"{cheapest.removes:.0f}% of the change in {_few(cheapest.deals_with)}"
        steps.append(f"To prevent up to {change}, {cheapest.clause}.")
    if redo and (not correct or redo.deals_with != correct.deals_with):
        more = " A larger --budget lists more." if redo.removes < 50 else ""
        repair = f"Only new labels repair the change in {_few(redo.deals_with)}."
        steps.append(f"{repair} {redo.step} ({redo.price}).{more}")
    unlisted = _labels(shift for scope in scopes for shift in scope.to_redo if may_be_listed(shift))
    if unlisted and not redo:  # More doubtful labels fill the list.
        steps.append(f"Only new labels repair the change in {_few(unlisted)}. A larger --budget lists them.")
    schedules = [plan_schedule(scope.log, scope.supported) for scope in scopes]
    if conditions := dict.fromkeys(state for schedule in schedules for state in schedule.conditions):
        states = wording.listed([wording.state_name(state) for state in conditions])
        steps.append(f"Look into what drives {states}, for the team and not for any one rater.")
    return " ".join(steps)


def _few(names: Sequence[str]) -> str:
    return wording.listed(names if len(names) <= 2 else [names[0], f"{len(names) - 1} other measures"])


def _labels(shifts: Iterable[ConcludedShift]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(wording.label(shift.member) for shift in shifts))


def as_results(
    scopes: Sequence[Scope],
    corrected: Mapping[str, Labels],
    models: ModelComparison,
    schedule: Schedule,
    plan: Relabelling,
    consequences: Sequence[Consequence] = (),
    options: Sequence[Option] = (),
) -> dict[str, object]:
    """Gather the section's results for `study.save_results`. They name no rater and no item.

    Parameters
    ----------
    scopes, models, schedule, plan, consequences, options
        From `choose_scopes`, `compare_models`, `plan_schedule`, `redo_list`, `consequences` and
        `weigh_options`.
    corrected : dict
        The labels from `reweight` and `normalise`, under those names.

    Returns
    -------
    dict

    Examples
    --------
    >>> fix, scopes = ah.corrections, ah.corrections.choose_scopes(ah.audit(log))
    >>> bias = fix.measure_bias(log, [])
    >>> labels = {"reweight": fix.reweight(bias), "normalise": fix.normalise(bias)}
    >>> models = fix.compare_models(bias, *labels.values())
    >>> plan = fix.plan_relabelling(log, fix.aggregate(log, labels["normalise"]), budget=0)
    >>> fix.as_results(scopes, labels, models, fix.plan_schedule(log, []), plan)["effective_sample"]
    1.0
    """
    sessions, hours = schedule.sessions, schedule.hours
    keys = ("name", "step", "cost", "cost_unit", "removes", "deals_with", "mends_this_log")
    return {
        "shifts": {
            scope.log.dimension: [s.to_dict() | {"corrected": s in scope.to_correct} for s in scope.supported]
            for scope in scopes
        },
        "consequences": [consequence.to_dict() for consequence in consequences],
        "options": [{key: getattr(option, key) for key in keys} for option in options],
        "effective_sample": corrected["reweight"].effective_share,
        "models": [] if models.table is None else models.table.to_dict("records"),
        "schedule": {
            "advice": " ".join(f"{each.step}." for each in schedule.changes) or None,
            "session_cap": sessions.cap if sessions else None,
            "cap_unit": sessions.unit if sessions else None,
            "avoid_from_hour": hours.start if hours else None,
        },
        "relabel": {"budget": int(plan.items["judgments"].sum()), "items": len(plan.items)},
    }
