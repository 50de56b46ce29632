"""What each kind of plan has to say for itself."""

import math
from dataclasses import dataclass

from audit_helpers.design.shift import estimate_shift
from audit_helpers.findings.sensitivity import FEWEST_ITEMS
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.tools.plan.charts import percent
from audit_helpers.tools.plan.handouts import CONFIG, SCHEDULE, SECOND_LOOK_TASKS, SECOND_LOOKS, SURVEY
from audit_helpers.tools.plan.production import SecondLookPlan
from audit_helpers.tools.plan.request import FEWEST_RATERS
from audit_helpers.tools.plan.schedule import START_HOURS
from audit_helpers.tools.plan.sizing import Plan


@dataclass(frozen=True, kw_only=True)
class Description:
    title: str
    headline: str
    cautions: list[str]
    """Wherever the plan is not what was asked for."""
    design: dict[str, str]
    secondary: list[str]
    """The predictions beside P2 that the schedule can test."""
    steps: list[str]
    """Empty if there is no schedule."""
    command: str
    """To audit the finished work."""
    figures: dict[str, float]
    """For results.json."""


def describe(plan: Plan | SecondLookPlan) -> Description:
    return _of_a_study(plan) if isinstance(plan, Plan) else _of_second_looks(plan)


def style_words(plan: Plan | SecondLookPlan) -> str:
    name = plan.settings.style
    return (STYLES.get(name) or Style.named(name)).noun


def _what_it_gives(plan: Plan | SecondLookPlan) -> str:
    return (
        f"give {percent(plan.power)} power for a shift of {plan.request.shift:g} points in "
        f"the taste for {style_words(plan)}."
    )


def _shortfall(plan: Plan | SecondLookPlan) -> str | None:
    if plan.power >= plan.request.power - 0.01:
        return None
    return (
        f"This falls short of {percent(plan.request.power)} power, which it has only for a shift of "
        f"{plan.shift_found:.1f} points."
    )


def _of_a_study(plan: Plan) -> Description:
    shape = plan.shape
    repeats = "1 pair" if shape.repeats == 1 else f"{shape.repeats:,} pairs"
    sizes = ("raters", "sessions", "session_size", "judgments", "pairs", "overlap", "repeats")
    figures = ("judgments_needed", "contrasting", "session_minutes", "hours")
    return Description(
        title="Study plan and pre-registration",
        headline=f"{shape.raters:,} raters, each working {shape.sessions:,} sessions of {shape.session_size:,} "
        f"judgments, {_what_it_gives(plan)}",
        cautions=_study_cautions(plan),
        design={
            "Work": f"{shape.judgments:,} judgments, about {plan.hours:,.0f} hours in all.",
            "Sessions": f"About {plan.session_minutes:.0f} minutes each, on separate days.",
            "Pairs": f"{shape.pairs:,}, of which {plan.contrasting:.0%} contrast in {style_words(plan)}.",
            "Answers": ", ".join(plan.answers) + ".",
            "Overlap": f"{round(shape.overlap, 1):g} raters a pair, spread from fresh to late.",
            "Repeats": f"Each rater sees {repeats} again, with the sides swapped.",
        },
        secondary=["P1", "P3", "P4", "P5"],
        steps=[] if plan.pairs.texts is None else _study_steps(plan),
        command=f"rater-audit run {SCHEDULE} --config {CONFIG} --state {SURVEY} --out audit",
        figures={name: getattr(shape, name) for name in sizes}
        | {name: float(getattr(plan, name)) for name in figures},
    )


def _study_cautions(plan: Plan) -> list[str]:
    request, shape, lines = plan.request, plan.shape, []
    if shortfall := _shortfall(plan):
        if math.isfinite(needed := plan.judgments_needed):
            lines.append(f"{shortfall} It would take about {float(f'{needed:.2g}'):,.0f} judgments.")
        else:
            lines.append(f"{shortfall} It would take more raters on each pair.")
        if request.raters and (shape.sessions + 1) * shape.session_size > (shape.most_pairs or math.inf):
            lines.append("Each rater already sees nearly every pair. Give more pairs, or more raters.")
    elif not request.raters and shape.raters == FEWEST_RATERS and plan.power > request.power + 0.05:
        lines.append(f"This is more power than was asked for, as a plan has at least {FEWEST_RATERS} raters.")
    if plan.session_minutes < 0.9 * plan.team.session_minutes:
        lines.append(
            f"The pairs or the budget allow sessions of only {plan.session_minutes:.0f} minutes, not "
            f"{plan.team.session_minutes:.0f}. A shift that takes longer to build up will not show in full."
        )
    if plan.precision.allowance > request.shift / 20:
        lines.append(
            "These raters agree too little for guessing to be measured reliably. The power allows for that."
        )
    return lines


def _study_steps(plan: Plan) -> list[str]:
    first, last = START_HOURS
    used = f"The schedule uses {plan.shape.pairs:,} of the file's {len(plan.pairs.measures):,} usable pairs."
    if aside := ", ".join(f"{count:,} for {reason}" for reason, count in plan.pairs.set_aside.items()):
        used += f" Set aside: {aside}."
    return [
        used,
        "Each rater takes one slot, and works through it in order, one session a day, without a long break.",
        f"Sessions begin between {first}:00 and {last}:00, at the hour that the schedule gives. "
        "If all began together, time in the session could not be told from the hour of day.",
        f"At each session's start and middle, raters note their fatigue and stress, with the time, in {SURVEY}.",
        "Every choice is logged with the time at which it was made. Raters are not told which style is being studied.",
    ]


def _of_second_looks(plan: SecondLookPlan) -> Description:
    schedule, count = plan.schedule, len(plan.schedule)
    items = f"{plan.log.item_word}s"
    raters, sessions = schedule["rater"].nunique(), int(schedule["session"].max()) + 1
    late = int(schedule["late"].sum())
    without = f"{percent(plan.power_without)} power" if plan.power_without else "no verdict"
    return Description(
        title="Plan for second looks, and pre-registration",
        headline=f"{count:,} second looks, {plan.share:.0%} on top of the log, {_what_it_gives(plan)}",
        cautions=_second_look_cautions(plan, items),
        design={
            "Work": f"{count:,} judgments, about {plan.hours:,.0f} hours in all.",
            "Without them": f"The log as it stands would give {without}.",
            "Which": f"{items.capitalize()} that one rater judged near the start or the end of a session, and that "
            f"stand out in {style_words(plan)}. The first answer plays no part in the choice.",
            "To whom": f"{raters:,} of the log's raters, about {count / raters:,.0f} each, and never the first rater.",
            "When": f"{late:,} at the end of a session and {count - late:,} at its start, each at the other end from "
            f"its first look. This takes up to {sessions:,} of each rater's coming sessions.",
        },
        secondary=_testable_beside_p2(plan),
        steps=[
            f"{SECOND_LOOKS} has a row for each second look, and {SECOND_LOOK_TASKS} has the same rows with their "
            "texts. Both hold raters' ids, so keep them private.",
            "Put each into its rater's ordinary queue, at the session and position given. Show it as the first rater "
            "saw it, with the usual answers.",
            "Do not mark it as a second look, and do not show the first answer.",
            "Export those sessions whole. Their ordinary work is what places a second look in its session.",
        ],
        command=f"rater-audit run THIS_LOG NEW_EXPORT --config {CONFIG} --out audit",
        figures={
            "second_looks": count,
            "share": plan.share,
            "raters": raters,
            "sessions": sessions,
            "hours": plan.hours,
            "power_without": plan.power_without,
        },
    )


def _second_look_cautions(plan: SecondLookPlan, items: str) -> list[str]:
    lines, count, budgets = [], len(plan.schedule), plan.power_by_size()
    enough = budgets.loc[budgets["power"] >= plan.request.power, "second_looks"].min()
    if plan.power_without >= plan.request.power:
        lines.append("The log already has the power asked for. Audit it before you pay for second looks.")
    elif enough < count:
        lines.append(f"{enough:,.0f} second looks would already give the power asked for.")
    if plan.precision.allowance > plan.request.shift / 20:
        lines.append(
            "Guessing cannot be measured in this log, and the power allows for that. Model names or gold answers "
            "would raise it."
        )
    if count < plan.asked:
        lines.append(
            f"The budget allows {plan.asked:,}, but only {count:,} {items} can be given a second rater."
        )
    if shortfall := _shortfall(plan):
        most, power = budgets.iloc[-1]
        if most > count:
            shortfall += f" With {most:,.0f} second looks, the power would be {percent(power)}."
        lines.append(shortfall)
    return lines


def _testable_beside_p2(plan: SecondLookPlan) -> list[str]:
    """The second looks are placed by time in the session, so P3 needs a log that can test it already.

    P4 is left out: two raters make no panel.
    """
    log, testable = plan.log, ["P1"]
    by_state = (estimate_shift(log, log.settings.style, state).effects for state in log.state_measures)
    if any(effect.obstacle is None for effects in by_state for effect in effects.values()):
        testable.append("P3")
    if len(plan.schedule) >= FEWEST_ITEMS:
        testable.append("P5")
    return testable
