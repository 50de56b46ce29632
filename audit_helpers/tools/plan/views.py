"""A plan in words: the pre-registration page, and what the command prints."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from audit_helpers.findings import wording
from audit_helpers.findings.finding import CLAIMS, LEAST_VALIDITY, plain
from audit_helpers.findings.verdict import ALPHA, score_validity
from audit_helpers.storage.results import ResultsFolder
from audit_helpers.tools.plan.charts import percent
from audit_helpers.tools.plan.description import describe, style_words
from audit_helpers.tools.plan.production import SecondLookPlan
from audit_helpers.tools.plan.sizing import Plan
from audit_helpers.views.elements import View, bullets, definitions, lead_line, note, table

SCHEMA = 1


def summary(plan: Plan | SecondLookPlan) -> View:
    """Show a plan's size and power, and where it falls short of the request."""
    said = describe(plan)
    return lead_line(said.headline) + bullets(said.cautions) + definitions(_design(plan).items())


def _design(plan: Plan | SecondLookPlan) -> dict[str, str]:
    threshold = f"An estimate counts from {_least_estimate(plan):.2g} points, as scored."
    return describe(plan).design | {"Threshold": threshold}


def _validity(plan: Plan | SecondLookPlan) -> float:
    return plan.pairs.validity if isinstance(plan, Plan) else score_validity(plan.log, plan.settings.style)


def _least_estimate(plan: Plan | SecondLookPlan) -> float:
    return plan.settings.smallest_effect * max(_validity(plan), LEAST_VALIDITY)


def _rates(plan: Plan | SecondLookPlan) -> bool:
    return isinstance(plan, SecondLookPlan) and plan.log.kind == "ratings"


def assumptions(plan: Plan | SecondLookPlan) -> View | None:
    """Show the figures that a plan's power rests on, and where each came from."""
    team, style = plan.team, style_words(plan)
    if _rates(plan):
        values = {
            "agreement": ("Correlation between two raters' ratings", f"{team.correlation:.2f}"),
            "taste": (f"Points for a response 1 SD above the mean in {style}", f"{100 * team.taste:+.0f}"),
        }
    else:
        values = {
            "ties": ("Judgments that are ties", f"{team.ties:.0%}"),
            "agreement": ("Two raters who both pick a side agree", f"{team.agreement:.0%}"),
            "taste": (f"A response 1 SD ahead in {style} wins", f"{0.5 + team.taste:.0%}"),
        }
    values["seconds"] = ("Seconds a judgment", f"{team.seconds:.0f}")
    if isinstance(plan, Plan):
        values["session_minutes"] = ("Minutes a session", f"{team.session_minutes:.0f}")

    def source(name: str) -> str:
        if name in team.learned:
            return "the log"
        return "you" if getattr(plan.request, name, None) else "assumed"

    rows = [(*row, source(name)) for name, row in values.items()]
    if isinstance(plan, Plan):
        origin = {"file": "your pairs", "log": "the log", "assumed": "assumed"}[plan.pairs.source]
        share = "–" if plan.pairs.source == "assumed" else f"{plan.pairs.share:.0%} contrast"
        rows.append(("The pairs' gaps in style and length", share, origin))
    return table(pd.DataFrame(rows, columns=["What the power rests on", "Value", "From"]))


def other_shares(plan: Plan | SecondLookPlan) -> View | None:
    """Show how large a study would have to be with more or fewer contrasting pairs. None for second looks."""
    if isinstance(plan, SecondLookPlan) or not math.isfinite(plan.judgments_needed):
        return None
    shares = sorted({0.1, 0.25, 0.5, round(plan.contrasting, 2), 1.0})
    rows = [
        (f"{share:.0%}", int(float(f"{plan.judgments_needed * plan.contrasting / share:.2g}")))
        for share in shares
    ]
    columns = ["Share of pairs that contrast", f"Judgments for {percent(plan.request.power)} power, roughly"]
    return table(pd.DataFrame(rows, columns=columns))


def predictions(plan: Plan | SecondLookPlan) -> View:
    """Show what is predicted, and the rule for each verdict. Only what the schedule can test is listed."""
    style, smallest = plan.settings.style, plan.settings.smallest_effect
    validity, rough = _validity(plan), ""
    if validity < 1:
        rough = f" Both bounds are under {smallest:g} points because a rough score hides part of a shift."
    secondary = [f"{name}, {CLAIMS[name][0].lower()}{CLAIMS[name][1:]}" for name in describe(plan).secondary]
    if _rates(plan):
        behaviour = f"how highly they rate {wording.response_with_more(style)}"
    else:
        behaviour = f"how often they choose {wording.response_with_more(style)} of a pair"
    rules = {
        "Primary (P2)": "From fresh to late in a session, raters change "
        f"{behaviour}, as scored. The test is two-sided. It holds fixed each "
        "rater's habits, side, the other styles, practice and guessing.",
        "Supported": f"p is under {ALPHA:g}, and the estimate is at least {_least_estimate(plan):.2g} points. "
        f"The threshold is below the {plan.request.shift:g} points planned for, because an estimate "
        "falls short of its truth half the time.",
        "Refuted": f"The 90% interval lies within {smallest * validity:.2g} points of zero.{rough} If there is no "
        f"shift, the chance of this verdict is {percent(plan.precision.chance_of_refuting(smallest * validity))}.",
        "Inconclusive": "Neither. The report then gives the largest shift that is ruled out.",
        "Secondary": "; ".join(secondary)
        + ". They are judged by the same rule, but the plan is not sized for them.",
        "Stopping": "The audit is run once, when the schedule is complete. No rater is dropped for their choices.",
    }
    return definitions(rules.items())


def procedure(plan: Plan | SecondLookPlan) -> View:
    """Show how to carry the plan out, and the command that audits the finished work."""
    said = describe(plan)
    if not said.steps:
        return note(
            "No pairs were given, so there is no schedule yet. Run the same command with --pairs FILE."
        )
    command = note("Then audit the finished work:", Markup("<code>{}</code>").format(said.command))
    return View(Markup()) + bullets(said.steps) + command


def record(plan: Plan | SecondLookPlan, files: Mapping[str, str], folder: str | Path) -> View:
    """Write results.json into `folder`, and show what fixes the plan: its date, version, settings and files.

    `files` is what `write_handouts` returned.
    """
    said, settings, folder = describe(plan), plan.settings, Path(folder)
    stamp = {"written": datetime.now(UTC).isoformat(timespec="seconds"), "version": version("rater-audit")}
    power = {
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
        "set_aside": dict(plan.pairs.set_aside) if isinstance(plan, Plan) else {},
        "files": dict(files),
        "conclusion": {
            "headline": said.headline,
            "lines": [*said.cautions, *(f"{name}: {text}" for name, text in _design(plan).items())],
        },
    }
    ResultsFolder(folder).write_json(plain(results))
    order = "random order" if settings.random_order else "no random order declared"
    fixed = (
        f"style {settings.style}, smallest effect {settings.smallest_effect:g} points, "
        f"session gap {settings.session_gap:g} minutes, {order}, seed {settings.seed}"
    )
    hashes = [
        (name, Markup('<span class="hash">SHA-256 {}</span>').format(sha)) for name, sha in files.items()
    ]
    return definitions(
        [("Written", f"{stamp['written']}, by rater-audit {stamp['version']}"), ("Settings", fixed), *hashes]
    )
