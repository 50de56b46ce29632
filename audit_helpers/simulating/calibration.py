"""Measure the audit's error rates on simulated logs."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd
from scipy import stats

from audit_helpers.findings.changes import find_changes
from audit_helpers.findings.conclusion import conclude
from audit_helpers.findings.descriptive import observed
from audit_helpers.findings.finding import Finding, Verdict
from audit_helpers.findings.pipeline import find
from audit_helpers.log.log import Log
from audit_helpers.model.effect import ALPHA
from audit_helpers.settings import Settings
from audit_helpers.simulating.catalogue import EVERY_WORLD, RATINGS_WORLDS
from audit_helpers.simulating.trials import Trial, draw_trial
from audit_helpers.simulating.truth import true_majority_shift
from audit_helpers.simulating.workflows import WORKFLOW_WORLDS
from audit_helpers.simulating.workflows_calendar import Breaks, Curved, Teams
from audit_helpers.simulating.world import SHAPES, WORLDS, World

DIRECT = ("P1", "P2", "P3")
SESSION = ("P1", "P2")
STYLE = ("P2",)


@dataclass(frozen=True)
class Row:
    """A world, and what is asked of it. P4 and P5 are supported only with P2, so most rows can do without them."""

    world: World
    predictions: tuple[str, ...] = SESSION
    declared: bool = False
    """Whether the audit is told that the order was random."""


def _row(name: str) -> Row:
    world = EVERY_WORLD[name]
    if world.stress_effect:
        return Row(world, ("P2", "P3"))
    if world.shift:
        return Row(world, STYLE, declared=name.startswith(("single", "gold")))
    if world.busy_taste or world.team_shock or name.startswith(("guideline", "daily", "model", "turnover")):
        return Row(world, DIRECT)
    return Row(world, declared=name.startswith("single"))


ROWS: dict[str, Row] = {
    **{name: _row(name) for name in (*WORLDS, *RATINGS_WORLDS, *WORKFLOW_WORLDS) if name != "gold"},
    "shift": Row(WORLDS["shift"], ("P1", "P2", "P4", "P5")),
    "clean": Row(WORLDS["clean"], DIRECT),
    **{
        f"{name}, declared": Row(EVERY_WORLD[name], STYLE if "shift" in name else SESSION, declared=True)
        for name in ("thin", "thin-and-shift", "thin-sorted", "gold")
    },
    **{
        f"{name}, {shape}": Row(replace(WORLDS[name], **changes), SESSION if name == "clean" else STYLE)
        for name in ("clean", "combined", "shift")
        for shape, changes in SHAPES.items()
        if changes.get("raters_per_item") != 1  # Undeclared, it can carry no verdict.
    },
    **{
        f"{name}, 1 an item, declared": Row(replace(WORLDS[name], raters_per_item=1), STYLE, declared=True)
        for name in ("clean", "guessing", "shift")
    },
}


def true_claims(world: World) -> dict[str, bool]:
    tired = world.guessing or world.tired_short or world.tired_side or world.tired_ties
    drifting_scale = world.kind == "ratings" and bool(world.workflows)
    claims = {
        "P1": bool(world.shift or tired or drifting_scale),
        "P3": bool(world.stress_effect),
        "hour": bool(world.afternoon_shift),
        "shape": any(isinstance(workflow, Breaks | Curved) for workflow in world.workflows),
    }
    claims |= dict.fromkeys(("P2", "P4", "P5", "t-test"), bool(world.shift))
    return claims | dict.fromkeys(("signs", "found"), any(claims.values()))


def early_against_late(log: Log) -> float:
    """The obvious test's p: how often the more authentic response won, in sessions' first and last thirds."""
    won, minutes = observed(log, "authenticity"), log.tested["minutes"]
    early, late = won[minutes <= minutes.quantile(1 / 3)], won[minutes >= minutes.quantile(2 / 3)]
    return float(stats.ttest_ind(early.dropna(), late.dropna(), equal_var=False).pvalue)


def run_trial(name: str, seed: int, predictions: Iterable[str] | None = None) -> list[dict]:
    """A record for each prediction, for the test of shape and for the t-test; with P1 to P3, for the conclusion."""
    row = ROWS[name]
    trial = draw_trial(row.world, (zlib.crc32(name.encode()), seed), Settings(random_order=row.declared))
    log = trial.log
    if row.world.shift or row.world.stress_effect:
        # A score of full validity sets the highest bar for finding a shift, and the lowest for refuting it.
        log = replace(log, styles={key: replace(style, validity=1.0) for key, style in log.styles.items()})
    findings = find(log, predictions or row.predictions, robustness=False, embed=trial.pool.embed)
    records = [_judged(finding, trial) for finding in findings.values()]
    views = {"t-test": early_against_late(log) < ALPHA}
    if "P2" in findings:
        views["shape"] = any(member.shape for member in findings["P2"].members)
    if "P1" in findings:
        views["hour"] = any(member.verdict is Verdict.SUPPORTED for member in findings["P1"].by_hour)
    if set(DIRECT) <= set(findings):
        conclusion = conclude({"": findings}, {"": find_changes(log)})
        views |= {"signs": conclusion.shift, "found": conclusion.found}
    records += [{"test": test, "supported": bool(supported)} for test, supported in views.items()]
    claims = true_claims(row.world)
    return [{"row": name, "seed": seed, "true": claims[record["test"]], **record} for record in records]


def _judged(finding: Finding, trial: Trial) -> dict:
    world = trial.raters.world
    record = {"test": finding.prediction, "supported": finding.supported, "verdict": str(finding.verdict)}
    record["reason"] = finding.reason and finding.reason.code
    is_there = true_claims(world)[finding.prediction]
    record["wrongly_refuted"] = is_there and finding.verdict is Verdict.REFUTED
    one_line = not any(isinstance(workflow, Breaks | Curved | Teams) for workflow in world.workflows)
    # An estimate that the report calls unable to carry a verdict claims no coverage.
    if finding.prediction in ("P1", "P3") or not one_line or finding.obstacle or finding.ci is None:
        return record
    if finding.prediction == "P4":
        truth = true_majority_shift(trial.work, trial.raters)
    else:
        truth = trial.raters.change_in_win_rate("minutes")
    error = (finding.estimate or 0.0) - truth
    return record | {"covered": bool(finding.ci[0] <= truth <= finding.ci[1]), "error": error}


def summarise(records: pd.DataFrame) -> pd.DataFrame:
    """By row and test: the number of logs, whether the claim is true, rates in percent, and the mean error."""
    rates = ["supported", "wrongly_refuted", "covered"]
    records = records.reindex(columns=["row", "test", "true", "error", *rates]).astype(
        dict.fromkeys(rates, float)
    )
    groups = records.groupby(["row", "test"], sort=False)
    summary = (100 * groups[rates].mean()).assign(
        logs=groups.size(), true=groups["true"].first(), error=groups["error"].mean()
    )
    # Where few logs can carry a verdict, those few are the flukes.
    summary.loc[groups["covered"].count() < summary["logs"] / 2, ["covered", "error"]] = float("nan")
    return summary
