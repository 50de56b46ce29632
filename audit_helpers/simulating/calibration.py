"""Measure the audit's error rates on simulated logs."""

import zlib
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd
from scipy import stats

from audit_helpers.estimating.descriptive import observed
from audit_helpers.measuring.log import Log
from audit_helpers.predictions.auditing import find
from audit_helpers.predictions.conclusion import across_dimensions, supported_members
from audit_helpers.predictions.finding import CLAIMS, Verdict
from audit_helpers.settings import Settings
from audit_helpers.simulating.trials import draw_trial
from audit_helpers.simulating.truth import true_effects, true_majority_shift
from audit_helpers.simulating.world import SHAPES, WORLDS, World

RANDOM_ORDER = "1 an item, random order declared"
ROWS: dict[str, World] = (
    WORLDS
    | {
        f"{name}, {shape}": replace(WORLDS[name], **changes)
        for name in ("clean", "combined", "shift")
        for shape, changes in SHAPES.items()
    }
    | {
        f"{name}, {RANDOM_ORDER}": replace(WORLDS[name], raters_per_item=1)
        for name in ("clean", "guessing", "shift")
    }
)


def true_claims(world: World) -> dict[str, bool]:
    tired = world.guessing or world.tired_short or world.tired_side or world.tired_ties
    claims = {
        "P1": bool(world.shift or tired),
        "P3": bool(world.stress_effect),
        "hour": bool(world.afternoon_shift),
    }
    claims |= dict.fromkeys(("P2", "P4", "P5", "t-test"), bool(world.shift))
    return claims | dict.fromkeys(("any", "headline"), any(claims.values()))


def early_against_late(log: Log) -> float:
    """The obvious test's p: how often the more authentic response won, in sessions' first and last thirds."""
    won, minutes = observed(log, "authenticity"), log.tested["minutes"]
    early, late = won[minutes <= minutes.quantile(1 / 3)], won[minutes >= minutes.quantile(2 / 3)]
    return float(stats.ttest_ind(early.dropna(), late.dropna(), equal_var=False).pvalue)


def run_trial(row: str, seed: int, names: Iterable[str] = CLAIMS) -> list[dict]:
    """A record for each prediction, and for the hour view, the conclusion and the t-test."""
    world = ROWS[row]
    trial = draw_trial(
        world, (zlib.crc32(row.encode()), seed), Settings(random_order=row.endswith(RANDOM_ORDER))
    )
    log = trial.log
    if row not in WORLDS:  # One state measure is enough to try a shape, and saves a fifth of the time.
        log = replace(log, every_dimension=log.every_dimension.drop(columns="stress"))
    findings = find(log, names, robustness=False, embed=trial.pool.embed)
    truth, records = true_effects(trial.work, trial.raters), []
    for name, finding in findings.items():
        record: dict = {"test": name, "supported": finding.supported, "verdict": str(finding.verdict)}
        if finding.ci is not None and finding.estimate is not None:
            value = truth.get((finding.measure or "", finding.state or ""), 0.0)
            largest = max(abs(truth.get((member.measure, member.state), 0.0)) for member in finding.members)
            if name == "P4":
                value = largest = true_majority_shift(trial.work, trial.raters)
            too_large = abs(largest) >= log.settings.smallest_effect
            record["wrongly_refuted"] = finding.verdict is Verdict.REFUTED and too_large
            # An estimate that the report calls unable to carry a verdict claims no coverage.
            if finding.obstacle is None:
                record |= {
                    "covered": finding.ci[0] <= value <= finding.ci[1],
                    "error": finding.estimate - value,
                }
        records.append(record)
    shifts, lead = supported_members(findings), across_dimensions({"": findings}).get("")
    views = {
        "hour": any(member.state == "hour" for member in shifts),
        "any": bool(shifts),
        "headline": lead is not None and lead.verdict is Verdict.SUPPORTED,
        "t-test": early_against_late(log) < 0.05,
    }
    records += [{"test": name, "supported": supported} for name, supported in views.items()]
    claims = true_claims(world)
    return [{"row": row, "seed": seed, "true": claims[record["test"]], **record} for record in records]


def summarise(records: pd.DataFrame) -> pd.DataFrame:
    """By row and test: the number of logs, whether the claim is true, rates in percent, and the mean error."""
    rates = ["supported", "wrongly_refuted", "covered"]
    records = records.reindex(columns=["row", "test", "true", "error", *rates]).astype(
        dict.fromkeys(rates, float)
    )
    groups = records.groupby(["row", "test"], sort=False)
    return (100 * groups[rates].mean()).assign(
        logs=groups.size(), true=groups["true"].first(), error=groups["error"].mean()
    )
