"""A plan in words: the pre-registration page, and what the command prints."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from audit_helpers.measuring.authenticity import VALIDITY
from audit_helpers.predictions import wording
from audit_helpers.predictions.finding import CLAIMS, plain
from audit_helpers.predictions.verdict import ALPHA
from audit_helpers.tools.plan.charts import percent
from audit_helpers.tools.plan.request import FEWEST_RATERS
from audit_helpers.tools.plan.schedule import START_HOURS
from audit_helpers.tools.plan.sizing import Plan
from audit_helpers.views.elements import View, bullets, definitions, lead_line, note, table

SCHEMA = 1


def headline(plan: Plan) -> str:
    shape = plan.shape
    return (
        f"{shape.raters:,} raters, each working {shape.sessions:,} sessions of {shape.session_size:,} judgments, "
        f"give {percent(plan.power)} power for a shift of {plan.request.shift:g} points in "
        f"{wording.measure_name(plan.settings.style)}."
    )


def design(plan: Plan) -> dict[str, str]:
    shape = plan.shape
    return {
        "Work": f"{shape.judgments:,} judgments, about {plan.hours:,.0f} hours in all.",
        "Sessions": f"About {plan.session_minutes:.0f} minutes each, on separate days.",
        "Pairs": f"{shape.pairs:,}, of which {plan.contrasting:.0%} contrast in {_style(plan)}.",
        "Overlap": f"{round(shape.overlap, 1):g} raters a pair, spread from fresh to late.",
        "Repeats": f"Each rater sees {shape.repeats:,} pair{'s' * (shape.repeats != 1)} again, with the sides swapped.",
        "Threshold": f"An estimate counts from {plan.settings.smallest_effect:g} points.",
    }


def cautions(plan: Plan) -> list[str]:
    """Wherever the plan is not what was asked for."""
    request, shape, lines = plan.request, plan.shape, []
    if plan.power < request.power - 0.01:
        needed = plan.judgments_needed
        more = f"It would take about {float(f'{needed:.2g}'):,.0f} judgments" if math.isfinite(needed) else ""
        lines.append(
            f"This falls short of {percent(request.power)} power, which it has only for a shift of "
            f"{plan.shift_found:.1f} points. {more or 'It would take more raters on each pair'}."
        )
        if (
            request.raters
            and shape.most_pairs
            and (shape.sessions + 1) * shape.session_size > shape.most_pairs
        ):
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


def summary(plan: Plan) -> View:
    lead = lead_line(headline(plan))
    return lead + bullets(cautions(plan)) + definitions(design(plan).items())


def assumptions(plan: Plan) -> View | None:
    team = plan.team
    values = {
        "ties": ("Judgments that are ties", f"{team.ties:.0%}"),
        "agreement": ("Two raters who both pick a side agree", f"{team.agreement:.0%}"),
        "taste": (f"A response 1 SD ahead in {_style(plan)} wins", f"{0.5 + team.taste:.0%}"),
        "seconds": ("Seconds a judgment", f"{team.seconds:.0f}"),
        "session_minutes": ("Minutes a session", f"{team.session_minutes:.0f}"),
    }
    rows = [
        (
            *row,
            "the past log"
            if name in team.learned
            else "you"
            if getattr(plan.request, name, None)
            else "assumed",
        )
        for name, row in values.items()
    ]
    source = {"file": "your pairs", "log": "the past log", "assumed": "assumed"}[plan.pairs.source]
    share = "–" if plan.pairs.source == "assumed" else f"{plan.pairs.share:.0%} contrast"
    rows.append(("The pairs' gaps in style and length", share, source))
    return table(pd.DataFrame(rows, columns=["What the power rests on", "Value", "From"]))


def other_shares(plan: Plan) -> View | None:
    if not math.isfinite(plan.judgments_needed):
        return None
    shares = sorted({0.1, 0.25, 0.5, round(plan.contrasting, 2), 1.0})
    rows = [
        (f"{share:.0%}", int(float(f"{plan.judgments_needed * plan.contrasting / share:.2g}")))
        for share in shares
    ]
    columns = ["Share of pairs that contrast", f"Judgments for {percent(plan.request.power)} power, roughly"]
    return table(pd.DataFrame(rows, columns=columns))


def predictions(plan: Plan) -> View:
    style, smallest = plan.settings.style, plan.settings.smallest_effect
    built_in = plan.pairs.source == "assumed" or "emotional_first" in plan.pairs.measures
    validity = VALIDITY if style == "authenticity" and built_in else 1.0
    rough = " That bound is narrowed because the built-in score is rough, and could hide a real shift." * (
        validity < 1
    )
    rules = {
        "Primary (P2)": "From fresh to late in a session, raters change how often they choose "
        f"{wording.RESPONSES[style]} of the same pair, as scored. The test is two-sided. It holds fixed each "
        "rater's habits, side, the other styles, practice and guessing.",
        "Supported": f"p is under {ALPHA:g}, and the estimate is at least {smallest:g} points. The threshold is below "
        f"the {plan.request.shift:g} points planned for, because an estimate falls short of its truth half the time.",
        "Refuted": f"The 90% interval lies within {smallest * validity:.2g} points of zero.{rough} If there is no "
        f"shift, the chance of this verdict is {percent(plan.precision.chance_of_refuting(smallest * validity))}.",
        "Inconclusive": "Neither. The report then gives the largest shift that the study rules out.",
        "Secondary": "; ".join(
            f"{name}, {claim[0].lower()}{claim[1:]}" for name, claim in CLAIMS.items() if name != "P2"
        )
        + ". They are judged by the same rule, but the study is not sized for them.",
        "Stopping": "The audit is run once, when the schedule is complete. No rater is dropped for their choices.",
    }
    return definitions(rules.items())


def procedure(plan: Plan) -> View | None:
    first, last = START_HOURS
    steps = [
        "Each rater takes one slot, and works through it in order, one session a day, without a long break.",
        f"Sessions begin between {first}:00 and {last}:00, at the hour that the schedule gives. "
        "If all began together, time in the session could not be told from the hour of day.",
        "At each session's start and middle, raters note their fatigue and stress, with the time, in survey.csv.",
        "Every choice is logged with the time at which it was made. Raters are not told which style is being studied.",
    ]
    if plan.pairs.texts is None:
        return note(
            "No pairs were given, so there is no schedule yet. Run the same command with --pairs FILE."
        )
    aside = ", ".join(f"{count:,} for {reason}" for reason, count in plan.pairs.set_aside.items())
    used = note(
        f"The schedule uses {plan.shape.pairs:,} of the file's {len(plan.pairs.measures):,} usable pairs.",
        f"Set aside: {aside}." * bool(aside),
    )
    command = "rater-audit run schedule.csv --config audit.toml --state survey.csv --out audit"
    return (
        used
        + bullets(steps)
        + note("Then audit the filled-in files:", Markup("<code>{}</code>").format(command))
    )


def record(plan: Plan, files: Mapping[str, str], folder: Path) -> View:
    """Write results.json, and show what fixes the plan: its date, version, settings and files."""
    shape, settings = plan.shape, plan.settings
    stamp = {"written": datetime.now(UTC).isoformat(timespec="seconds"), "version": version("rater-audit")}
    sizes = ("raters", "sessions", "session_size", "judgments", "pairs", "overlap", "repeats")
    figures = ("power", "shift_found", "judgments_needed", "contrasting", "session_minutes", "hours")
    results = {
        "schema": SCHEMA,
        "title": "Study plan and pre-registration",
        **stamp,
        "plan": {name: getattr(shape, name) for name in sizes}
        | {name: float(getattr(plan, name)) for name in figures}
        | {"standard_error": plan.precision.se, "smallest_effect": settings.smallest_effect},
        "request": asdict(plan.request),
        "team": asdict(plan.team),
        "set_aside": dict(plan.pairs.set_aside),
        "files": dict(files),
        "conclusion": {
            "headline": headline(plan),
            "lines": [*cautions(plan), *(f"{name}: {text}" for name, text in design(plan).items())],
        },
    }
    (folder / "results.json").write_text(
        json.dumps(plain(results), indent=1, allow_nan=False), encoding="utf-8"
    )
    fixed = (
        f"style {settings.style}, smallest effect {settings.smallest_effect:g} points, "
        f"session gap {settings.session_gap:g} minutes, random order, seed {settings.seed}"
    )
    hashes = [
        (name, Markup('<span class="hash">SHA-256 {}</span>').format(sha)) for name, sha in files.items()
    ]
    return definitions(
        [("Written", f"{stamp['written']}, by rater-audit {stamp['version']}"), ("Settings", fixed), *hashes]
    )


def _style(plan: Plan) -> str:
    return wording.measure_name(plan.settings.style).removeprefix("the taste for ")
