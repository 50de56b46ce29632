"""How often do sentinels find a shift, and how often one that is not there?

    python benchmarks/sentinel_calibration.py [--logs 200] [--whole 10] [--only NAME] [--write] [--weeks 12]

Each log has a new draw of the plan's slots and of the raters. `--logs` of them skip the texts and files, and go
straight to the verdict. In two worlds, `--whole` more go through the plan's files, `load` and `audit`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from sentinel_worlds import WORLDS, World, carry_out, factual_tasks, work_through

import audit_helpers as ah
from audit_helpers.findings.conclusion import conclude
from audit_helpers.findings.finding import Finding
from audit_helpers.findings.sentinels import judge_sentinels, measure_sentinels
from audit_helpers.log.log import Log
from audit_helpers.log.sentinels import shipped_bank
from audit_helpers.log.tables import Tables
from audit_helpers.tools.monitor.alerts import SeriesFit, by_e_value, crossings
from audit_helpers.tools.monitor.periods import Series
from audit_helpers.tools.plan.sentinels import draw_slots

TABLE = Path(__file__).parents[1] / "docs" / "sentinels.csv"
# The rules were chosen on lower seeds.
FIRST_SEED = 2000
ALSO_WHOLE = ("a shift against", "sorted, guessing, guideline and attrition")


def request_for(world: World) -> "ah.plan.Request":
    return ah.plan.Request(
        shift=7,
        sentinels="5%",
        raters=world.raters if world.own_queues else None,
        overlap=world.raters if world.each_does_all else None,
    )


def whole_log(world: World, seed: int) -> Log:
    with tempfile.TemporaryDirectory() as name:
        tasks, folder = Path(name, "tasks.parquet"), Path(name, "plan")
        factual_tasks(world.tasks).to_parquet(tasks)
        ah.plan.write_handouts(ah.plan.make_plan(request_for(world), pairs=tasks, seed=seed), folder)
        return ah.load(
            carry_out(folder, world, np.random.default_rng([seed, 1])), config=folder / "audit.toml"
        )


@cache
def small_log() -> Log:
    """It lends the quick logs its settings and its key."""
    return whole_log(World(tasks=400), 0)


def quick_logs(world: World, seeds: range) -> Iterator[Log]:
    like = small_log()
    mirror = np.array([sentinel.kind == "mirror" for sentinel in shipped_bank()])
    for seed in seeds:
        rng = np.random.default_rng([seed, 2])
        slots = draw_slots(request_for(world), world.tasks, len(mirror), rng)
        work = work_through(
            slots.assign(mirror=mirror[slots["sentinel"]], styled_a=slots["styled_first"]), world, rng
        )
        answers = work.assign(first=work["for_a"], side=1.0, styled_side=2 * work["styled_a"] - 1)
        yield replace(like, tables=Tables(answers.assign(dimension=like.dimension, left_out="")))


def quick_findings(world: World, seeds: range) -> list[Finding]:
    return [
        judge_sentinels(log, log.settings.style, log.settings.smallest_effect)
        for log in quick_logs(world, seeds)
    ]


def monitored(name: str, weeks: int, runs: int) -> str:
    """How often the monitor's rule alerts, if each log is a week."""
    world, alerted = WORLDS[name], []
    pool = [measure_sentinels(log, log.settings.style) for log in quick_logs(world, range(runs * weeks))]
    fits = [SeriesFit(Series(), None, slopes=week.slopes) for week in pool]
    for start in range(0, len(pool), weeks):
        effects = {at: week.effect for at, week in enumerate(pool[start : start + weeks])}
        evidence = partial(by_e_value, dict(enumerate(fits[start : start + weeks])), 1)
        alerted += [window.last + 1 for window in islice(crossings(effects, evidence, 3.0), 1)]
    return (
        f"{name}: {len(alerted)} of {runs} runs of {weeks} weeks alerted, in weeks {np.bincount(alerted)[1:]}"
    )


def supported(findings: list[Finding], world: World) -> int:
    return sum(finding.supported and finding.estimate * world.shift >= 0 for finding in findings)


def found(findings: list[Finding], world: World) -> int:
    """By a conclusion that asks nothing else of the log."""
    return supported([each for each in findings if conclude({"overall": {"P2": each}}).found], world)


def measure(name: str, logs: int, whole: int) -> dict[str, object]:
    world = WORLDS[name]
    quick = quick_findings(world, range(FIRST_SEED, FIRST_SEED + logs))
    audited = [ah.audit(whole_log(world, seed), "P2").predictions["P2"] for seed in range(1, whole + 1)]
    estimated = [finding for finding in quick if finding.ci]
    return {
        "simulated world": name,
        "true shift on sentinels": 2 * world.shift,
        "logs": logs,
        "supported %": round(100 * supported(quick, world) / logs, 1),
        "found %": round(100 * found(quick, world) / logs, 1),
        "no verdict %": round(100 * np.mean([bool(f.lead is None or f.lead.obstacle) for f in quick]), 1),
        "mean estimate": round(np.mean([finding.estimate for finding in estimated]), 1),
        "interval covers %": round(
            100 * np.mean([f.ci[0] < 2 * world.shift < f.ci[1] for f in estimated]), 1
        ),
        "whole logs": whole,
        "whole logs supported": supported(audited, world),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=200)
    parser.add_argument("--whole", type=int, default=10)
    parser.add_argument("--only", action="append", choices=WORLDS)
    parser.add_argument("--write", action="store_true", help=f"save the table as docs/{TABLE.name}")
    parser.add_argument(
        "--weeks", type=int, help="in place of the table, monitor --logs runs of this many weeks"
    )
    args = parser.parse_args()
    if args.weeks:
        print(*(monitored(name, args.weeks, args.logs) for name in args.only or WORLDS), sep="\n")
        return
    rows = []
    for name in args.only or WORLDS:
        rows.append(measure(name, args.logs, args.whole if name in ALSO_WHOLE else 0))
        print(*rows[-1].values(), sep=" | ", flush=True)
    if args.write:
        pd.DataFrame(rows).convert_dtypes().to_csv(TABLE, index=False)


if __name__ == "__main__":
    main()
