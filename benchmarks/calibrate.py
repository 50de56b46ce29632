"""Measure false alarms, coverage and power on simulated logs.

python benchmarks/calibrate.py clean 'shift*' --logs 50         # chosen rows, printed
python benchmarks/calibrate.py --records runs.jsonl --write     # every row, into docs/calibration.csv

With --records, each log's results are kept as they come, and a run that was stopped goes on where it left off.
Start a new file whenever the code has changed. --write replaces only the rows that were measured.
"""

import argparse
import json
import os
import subprocess
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
from scipy import stats
from trials import Trial, draw_trial

from audit_helpers import judge, shift_behind, train_reward_models
from audit_helpers.findings.changes import find_changes, observed
from audit_helpers.findings.conclusion import conclude
from audit_helpers.findings.finding import Finding, Verdict
from audit_helpers.findings.pipeline import find
from audit_helpers.log.log import Log
from audit_helpers.model.effect import ALPHA
from audit_helpers.settings import Settings
from audit_helpers.simulating.calendars import Away, Breaks, Curved, Teams
from audit_helpers.simulating.catalogue import (
    DELIVERY_WORLDS,
    EVERY_WORLD,
    RATINGS_WORLDS,
    WORKFLOW_WORLDS,
    WORLDS,
)
from audit_helpers.simulating.choices import Raters
from audit_helpers.simulating.queues import GoldPairs
from audit_helpers.simulating.vendor import CopiedRationales, Overturned, Prelabels
from audit_helpers.simulating.world import World

TABLE = Path(__file__).resolve().parents[1] / "docs" / "calibration.csv"
DIRECT, SESSION, STYLE = ("P1", "P2", "P3"), ("P1", "P2"), ("P2",)
RATES = {Prelabels: "prelabel", CopiedRationales: "copied", Overturned: "overturned"}
TESTS = [
    "P1",
    "P2",
    "P3",
    "P4",
    "P5",
    "hour",
    "shape",
    "found",
    "signs",
    "t-test",
    *RATES.values(),
    "accuracy",
]
SHAPES: dict[str, dict] = {
    "8 raters": {"raters": 8},
    "400 raters": {"raters": 400},
    "1 an item": {"raters_per_item": 1},
    "2 an item": {"raters_per_item": 2},
    "5 an item": {"raters_per_item": 5},
    "shuffled sides": {"shuffled_sides": True},
    "many ties": {"tie_rate": 0.4},
    "graded": {"graded": True},
    "pages of ten": {"page": 10},
    "one does half": {"busiest_share": 0.5},
    "90% factual": {"emotional_share": 0.1},
}


@dataclass(frozen=True)
class Row:
    """A world, and what is asked of it. P4 and P5 are supported only with P2, so most rows can do without them."""

    world: World
    predictions: tuple[str, ...] = SESSION
    declared: bool = False
    """Whether the audit is told that the order was random."""
    fully_valid: bool = False
    """Whether the score is taken to be perfect even though nothing is planted, so that `refuted` is within reach."""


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
    **{
        name: _row(name)
        for name in (*WORLDS, *RATINGS_WORLDS, *WORKFLOW_WORLDS, *DELIVERY_WORLDS)
        if name not in ("gold", "judge-steps")
    },
    "shift": Row(WORLDS["shift"], ("P1", "P2", "P4", "P5")),
    "clean": Row(WORLDS["clean"], DIRECT),
    "one-queue-and-shift": Row(EVERY_WORLD["one-queue-and-shift"], ("P2", "P4")),
    "away": Row(EVERY_WORLD["away"], STYLE, fully_valid=True),
    "clean, 24,000": Row(World(judgments=24_000), STYLE, fully_valid=True),
    "rubber-stamping, 20 points": Row(World(workflows=(GoldPairs(), Prelabels(0.1, 0.3)))),
    "rubber-stamping-cold, 2 an item": Row(
        replace(EVERY_WORLD["rubber-stamping-cold"], raters_per_item=2), STYLE
    ),
    "rubber-stamping-cold, 1 an item, declared": Row(
        World(raters_per_item=1, workflows=EVERY_WORLD["rubber-stamping-cold"].workflows[1:]),
        STYLE,
        declared=True,
    ),
    "rankings-of-four, 1 an item, declared": Row(
        replace(EVERY_WORLD["rankings-of-four"], raters_per_item=1), declared=True
    ),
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
    for workflow in world.workflows:
        if type(workflow) in RATES:
            claims |= {RATES[type(workflow)]: workflow.late != workflow.fresh}
    # Slips lower accuracy, and draw every taste toward 50% as guessing does. Accepting a pre-label is neither.
    claims["accuracy"] = claims.get("overturned", False)
    claims["P1"] |= claims["accuracy"]
    return claims | dict.fromkeys(("signs", "found"), any(claims.values()))


def early_against_late(log: Log) -> float:
    """The obvious test's p: how often the more authentic response won, in sessions' first and last thirds."""
    won, minutes = observed(log, "authenticity"), log.tested["minutes"]
    early, late = won[minutes <= minutes.quantile(1 / 3)], won[minutes >= minutes.quantile(2 / 3)]
    return float(stats.ttest_ind(early.dropna(), late.dropna(), equal_var=False).pvalue)


def true_majority_shift(work: pd.DataFrame, raters: Raters) -> float:
    """The planted shift in the majority label of each item's own raters, all late against all fresh.

    It is the true shift in one choice, times what the vote truly multiplies that by.
    """
    size = np.bincount(work["item"])
    if size.max() < 2 or not raters.world.shift:
        return 0.0
    usual = int(np.quantile(size[size >= 2], 0.5, method="lower"))
    full = work[size[work["item"]] == usual].sort_values("item")
    swapped = full["swapped"].to_numpy()
    labels, single = [], []
    for minutes in (0.0, 1.0):
        chances = raters.chances(minutes=minutes)[full.index]
        votes = np.where(swapped[:, None], chances[:, ::-1], chances).reshape(-1, usual, 3)
        single.append((votes @ [1, 0.5, 0]).mean(axis=1))
        margin = np.zeros((len(votes), 2 * usual + 1))
        margin[:, usual] = 1
        for seat in range(usual):
            margin = np.sum(
                [np.roll(margin, 1 - vote, axis=1) * votes[:, seat, [vote]] for vote in range(3)], axis=0
            )
        labels.append(margin[:, usual + 1 :].sum(axis=1) + margin[:, usual] / 2)
    gap = (full["authenticity"] * np.where(swapped, -1, 1)).to_numpy()[::usual]
    factor = gap @ (labels[1] - labels[0]) / (gap @ (single[1] - single[0]))
    return float(factor * raters.change_in_win_rate("minutes"))


def run_trial(name: str, seed: int, predictions: list[str] | None = None) -> list[dict]:
    """A record for each prediction, for the test of shape and for the t-test; with P1 to P3, for the conclusion."""
    row = ROWS[name]
    trial = draw_trial(row.world, (zlib.crc32(name.encode()), seed), Settings(random_order=row.declared))
    log = trial.log
    if row.world.shift or row.world.stress_effect or row.fully_valid:
        # A score of full validity sets the highest bar for finding a shift, and the lowest for refuting it.
        log = replace(log, styles={key: replace(style, validity=1.0) for key, style in log.styles.items()})
    wanted = predictions or row.predictions
    findings = find(log, set(wanted) - {"P5"}, robustness=False)
    if "P5" in wanted:
        p2 = findings.get("P2") or judge(log, "P2", robustness=False)
        shift = shift_behind(log, p2)
        models = train_reward_models(log, shift, log.settings.style, embed=trial.pool.embed)
        findings["P5"] = judge(log, "P5", following=p2, using=models)
    records = [_judged(finding, trial) for finding in findings.values()]
    views = {"t-test": early_against_late(log) < ALPHA}
    if "P2" in findings:
        views["shape"] = any(member.shape for member in findings["P2"].members)
    if "P1" in findings:
        views["hour"] = any(member.verdict is Verdict.SUPPORTED for member in findings["P1"].by_hour)
    if set(DIRECT) <= set(findings):
        conclusion = conclude({"": findings}, {"": find_changes(log)})
        views |= {"signs": conclusion.shift, "found": conclusion.found}
    claims = true_claims(row.world)
    if "P1" in findings and (rates := [rate for rate in RATES.values() if rate in claims]):
        supported = {member.measure for member in find_changes(log).overall if member.supported}
        views |= {rate: rate in supported for rate in rates} | {
            "accuracy": bool(supported & {"gold", "agreement"})
        }
    records += [{"test": test, "supported": bool(supported)} for test, supported in views.items()]
    return [{"row": name, "seed": seed, "true": claims[record["test"]], **record} for record in records]


def _judged(finding: Finding, trial: Trial) -> dict:
    world = trial.raters.world
    record = {"test": finding.prediction, "supported": finding.supported, "verdict": str(finding.verdict)}
    record["reason"] = finding.reason and finding.reason.code
    record["refuted"] = finding.verdict is Verdict.REFUTED
    one_line = not any(isinstance(workflow, Breaks | Curved | Teams | Away) for workflow in world.workflows)
    # An estimate that the report calls unable to carry a verdict claims no coverage.
    if finding.prediction in ("P1", "P3") or not one_line or finding.obstacle or finding.ci is None:
        return record
    if finding.prediction == "P4":
        truth = true_majority_shift(trial.work, trial.raters)
    else:
        # A rater's taste shows only in the answers that no pre-label settled.
        own = [1 - (each.fresh + each.late) / 2 for each in world.workflows if isinstance(each, Prelabels)]
        truth = trial.raters.change_in_win_rate("minutes") * float(np.prod(own))
    error = (finding.estimate or 0.0) - truth
    return record | {"covered": bool(finding.ci[0] <= truth <= finding.ci[1]), "error": error}


def summarise(records: pd.DataFrame) -> pd.DataFrame:
    """By row and test: the number of logs, whether the claim is true, rates in percent, and the mean error."""
    rates = ["supported", "refuted", "covered"]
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


def as_table(summary: pd.DataFrame) -> pd.DataFrame:
    """A row a world. docs/calibration.md explains the columns."""
    p2 = summary.xs("P2", level="test")
    claims = summary[summary["true"]].reset_index().groupby("row")
    table = pd.DataFrame({"logs": p2["logs"], "true": claims["test"].agg(" ".join)}, p2.index)
    table[TESTS] = summary["supported"].unstack().reindex(columns=TESTS)
    table["wrongly refuted"] = claims["refuted"].max()
    table[["P2 refuted", "P2 coverage"]] = p2[["refuted", "covered"]]
    return table.round().assign(**{"P2 error": p2["error"].round(1) + 0.0}).rename_axis("world")


def write(table: pd.DataFrame, commit: str) -> None:
    table = table.copy()
    table.insert(1, "commit", commit)
    earlier = pd.read_csv(TABLE, index_col="world", dtype={"commit": str}).drop(table.index, errors="ignore")
    merged = pd.concat([table, earlier])
    merged.loc[[row for row in ROWS if row in merged.index]].to_csv(TABLE, float_format="%g")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help="names of rows, with * as a wildcard")
    parser.add_argument("--logs", type=int, default=100, help="logs a row")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--records", type=Path, help="a JSON Lines file that keeps every log's results")
    parser.add_argument("--write", action="store_true", help="put the rows into docs/calibration.csv")
    parser.add_argument("--commit", help="the commit that was measured, if it is not the one checked out")
    args = parser.parse_args()
    args.rows = [row for row in ROWS if any(fnmatch(row, pattern) for pattern in args.rows or ["*"])]
    if not args.rows:
        parser.error(f"no such row. The rows are: {'; '.join(ROWS)}")
    return args


def main() -> None:
    args, trials = parse_arguments(), []
    if args.records and args.records.exists():
        trials = [json.loads(line) for line in args.records.read_text().splitlines()]
    done = {(trial[0]["row"], trial[0]["seed"]) for trial in trials}
    # Seed by seed, so that a run that is stopped has about as many logs in each row.
    wanted = [(row, seed) for seed in range(args.logs) for row in args.rows if (row, seed) not in done]
    with ProcessPoolExecutor(args.workers) as pool:
        for trial in pool.map(run_trial, [row for row, _ in wanted], [seed for _, seed in wanted]):
            trials.append(trial)
            if args.records:
                with args.records.open("a") as file:
                    print(json.dumps(trial), file=file)
    records = pd.DataFrame([record for trial in trials for record in trial if record["row"] in args.rows])
    table = as_table(summarise(records))
    print(table.dropna(axis="columns", how="all").to_string(na_rep="", float_format="{:g}".format))
    if args.write:
        head = ["git", "-C", str(TABLE.parent), "rev-parse", "--short", "HEAD"]
        write(table, args.commit or subprocess.check_output(head, text=True).strip())


if __name__ == "__main__":
    main()
