"""A plan in words: the pre-registration page, and what the command prints."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from audit_helpers.findings.finding import CLAIMS, plain
from audit_helpers.model.effect import ALPHA
from audit_helpers.storage.config import CONFIG_NAME
from audit_helpers.storage.results import ResultsFolder
from audit_helpers.tools.plan.plans import Plan, percent, roughly
from audit_helpers.tools.plan.study import StudyPlan
from audit_helpers.views.elements import View, bullets, definitions, lead_line, note, table, tag, together

SCHEMA = 1


def summary(plan: Plan) -> View:
    """Show a plan's size and power, and where it falls short of the request."""
    said = plan.describe()
    return lead_line(said.headline) + bullets(said.cautions) + definitions(_design(plan).items())


def _design(plan: Plan) -> dict[str, str]:
    threshold = f"An estimate counts from {plan.threshold:.2g} points."
    work = f"{plan.judgments:,} judgments, about {plan.hours:,.0f} hours in all."
    return {"Work": work, **plan.describe().design, "Threshold": threshold}


def assumptions(plan: Plan) -> View | None:
    """Show the figures that a plan's power rests on, and where each came from."""
    return table(pd.DataFrame(plan.describe().assumed, columns=["What the power rests on", "Value", "From"]))


def other_shares(plan: Plan) -> View | None:
    """Show how large a study would have to be with more or fewer contrasting pairs. None for other plans."""
    if not isinstance(plan, StudyPlan) or not math.isfinite(plan.judgments_needed):
        return None
    shares = sorted({0.1, 0.25, 0.5, round(plan.contrasting, 2), 1.0})
    rows = [(f"{share:.0%}", roughly(plan.judgments_needed * plan.contrasting / share)) for share in shares]
    columns = ["Share of pairs that contrast", f"Judgments for {percent(plan.request.power)} power, roughly"]
    return table(pd.DataFrame(rows, columns=columns))


def predictions(plan: Plan) -> View:
    """Show what is predicted, and the rule for each verdict. Only what the schedule can test is listed."""
    said, smallest = plan.describe(), plan.settings.smallest_effect
    bound, rough = smallest * plan.validity, ""
    if plan.validity < 1:
        rough = f" Both bounds are under {smallest:g} points because a rough score hides part of a shift."
    secondary = "; ".join(f"{name}, {CLAIMS[name].lower()}" for name in said.secondary)
    rules = {
        "Primary (P2)": said.test,
        "Supported": f"p is under {ALPHA:g}, and the estimate is at least {plan.threshold:.2g} points. "
        "The threshold is below the shift planned for, because an estimate falls short of its truth half the time.",
        "Refuted": f"The 90% interval lies within {bound:.2g} points of zero.{rough} If there is no "
        f"shift, the chance of this verdict is {percent(plan.precision.chance_of_refuting(bound))}.",
        "Inconclusive": "Neither. The report then gives the largest shift that is ruled out.",
        "Secondary": secondary
        and f"{secondary}. They are judged by the same rule, but the plan is not sized for them.",
        "Stopping": "The audit is run once, when the work is complete. No rater is dropped for their choices.",
    }
    return definitions(rules.items())


def procedure(plan: Plan) -> View | None:
    """Show how to carry the plan out, and the command that audits the finished work."""
    said = plan.describe()
    if not said.steps:
        return note(
            "No pairs were given, so there is nothing to hand out yet. Run the same command with --pairs FILE."
        )
    command = tag("code", f"rater-audit run {said.inputs} --config {CONFIG_NAME} --out audit")
    return together(bullets(said.steps), note("Then audit the finished work:", command.html))


def record(plan: Plan, files: Mapping[str, str], folder: str | Path) -> View:
    """Write results.json into `folder`, and show what fixes the plan: its date, version, settings and files.

    `files` is what `write_handouts` returned.
    """
    said, settings = plan.describe(), plan.settings
    stamp = {"written": datetime.now(UTC).isoformat(timespec="seconds"), "version": version("rater-audit")}
    power = {
        "hours": plan.hours,
        "power": plan.power,
        "shift_found": plan.shift_found,
        "standard_error": plan.precision.se,
        "smallest_effect": settings.smallest_effect,
    }
    results = {
        "schema": SCHEMA,
        "title": said.title,
        **stamp,
        "plan": said.figures | power,
        "predictions_registered": sorted(["P2", *said.secondary]),
        "request": asdict(plan.request),
        "team": asdict(plan.team),
        "set_aside": plan.set_aside,
        "files": dict(files),
        "conclusion": {
            "headline": said.headline,
            "lines": [*said.cautions, *(f"{name}: {text}" for name, text in _design(plan).items())],
        },
    }
    ResultsFolder(Path(folder)).write_json(plain(results))
    order = "random order" if settings.random_order else "no random order declared"
    fixed = f"style {settings.style}, smallest effect {settings.smallest_effect:g} points, "
    fixed += f"session gap {settings.session_gap:g} minutes, {order}, seed {settings.seed}"
    facts = {"Written": f"{stamp['written']}, by rater-audit {stamp['version']}", "Settings": fixed}
    facts |= {name: tag("span", f"SHA-256 {sha}", css="hash").html for name, sha in files.items()}
    return definitions(facts.items())
