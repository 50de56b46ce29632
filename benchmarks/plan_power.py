"""Do simulated raters who follow a written schedule give the power that its plan states?

    python benchmarks/plan_power.py [--studies 200] [--only second-looks]

The raters are the simulator's, which share no code with those that a plan rehearses on. Each study fills in
schedule.csv, and is judged as `rater-audit run --config audit.toml` would judge it. Second looks are added
to a new simulated log each time, without the ordinary work around them.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from trials import draw_trial

from audit_helpers import load
from audit_helpers.findings.auditing import find
from audit_helpers.findings.finding import Finding
from audit_helpers.log.build import build_log
from audit_helpers.log.gaps import standard_gap
from audit_helpers.reading import read_log
from audit_helpers.scoring.texts import TextMeasurer
from audit_helpers.settings import Settings
from audit_helpers.simulating.catalogue import EVERY_WORLD
from audit_helpers.simulating.choices import Raters
from audit_helpers.simulating.simulation import TEXTS, simulate, write_scored_pairs
from audit_helpers.simulating.world import World
from audit_helpers.storage.config import CONFIG_NAME, resolve_settings
from audit_helpers.tools.plan.handouts import write_handouts
from audit_helpers.tools.plan.pairs import read_pairs
from audit_helpers.tools.plan.rehearsal import learn_team, work_times
from audit_helpers.tools.plan.request import Request
from audit_helpers.tools.plan.second_looks import plan_second_looks, schedule_second_looks, with_second_looks
from audit_helpers.tools.plan.study import SCHEDULE, plan_study


@dataclass(frozen=True)
class Case:
    request: Request
    pairs: int = 4_000
    raters: dict = field(default_factory=dict)
    """How they differ from the simulator's usual ones."""
    past_log: bool = False
    direction: int = -1


CASES = {
    "`--shift 5`": Case(Request(shift=5)),
    "`--shift 7`, from a past log with many ties and low agreement": Case(
        Request(shift=7), raters={"tie_rate": 0.3, "merit": 0.7}, past_log=True
    ),
    "`--shift 6`, 200 pairs, a shift in favour": Case(Request(shift=6), pairs=200, direction=1),
    "`--shift 5 --budget 3000`": Case(Request(shift=5, budget=3_000)),
    "`--shift 7`, but late raters also guess more": Case(Request(shift=7), raters={"guessing": True}),
    "`--shift 7`, but there is no shift": Case(Request(shift=7), direction=0),
}


# The world, the budget and the true shift. Each is planned for 8 points.
SECOND_LOOK_CASES = {
    "one rater a pair": ("single", "10%", -8),
    "one rater a pair, half the budget": ("single", "5%", -8),
    "a second rater on one pair in ten already": ("thin", "5%", -8),
    "one rater a pair, and no shift": ("single", "10%", 0),
    "no shift, but batches sorted on something unlogged": ("single-sorted", "10%", 0),
}


def measure_second_looks(name: str, budget: str, shift: float, studies: int) -> dict[str, str]:
    world, request = replace(EVERY_WORLD[name], shift=shift), Request(shift=8, second_looks=budget)
    past, found = draw_trial(world, 0).log, []
    plan = plan_second_looks(request, learn_team(past), past, effort=1)
    for seed in range(1, studies + 1):
        trial, rng = draw_trial(world, seed), np.random.default_rng(seed)
        schedule = schedule_second_looks(trial.log, plan.asked, rng)
        blank = with_second_looks(trial.log, schedule, rng)
        judgments = blank.tested
        work = trial.work.iloc[[*trial.log.tested.index, *schedule["first_look"]]].set_axis(judgments.index)
        work = work.assign(**{column: judgments[column] for column in ("rater", "minutes", "career")})
        drawn = draw_choices(Raters(world, work, rng), rng)
        for_a = 1 - drawn / 2
        first = np.where(judgments["side"] > 0, for_a, 1 - for_a)
        answered = judgments.assign(choice=np.array(["a", "tie", "b"])[drawn], first=first)
        found.append(find(replace(blank.with_answers(answered), whole=None), ["P2"], robustness=False)["P2"])
    return {"second looks": f"{plan.asked:,}", **outcome(found, plan.power, np.sign(shift))}


def draw_choices(raters: Raters, rng: np.random.Generator) -> np.ndarray:
    """0 for a, 1 for a tie and 2 for b."""
    chances = raters.chances()
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :2]).sum(axis=1)


def outcome(found: list[Finding], power: float, direction: float) -> dict[str, str]:
    hits = sum(f.supported and f.estimate * direction >= 0 for f in found)
    low, high = stats.binomtest(hits, len(found)).proportion_ci(method="wilson")
    return {
        "stated power": f"{power:.0%}" if direction else "–",
        "supported (95% interval)": f"{hits / len(found):.0%} ({100 * low:.0f} to {100 * high:.0f})",
        "mean estimate": f"{np.mean([f.estimate for f in found]):+.1f}".replace("-", "−"),
    }


def measure(case: Case, studies: int, folder: Path) -> dict[str, str]:
    pool = write_scored_pairs(World(), case.pairs, np.random.default_rng(0))
    pool[TEXTS].to_parquet(folder / "pairs.parquet")
    past = load(simulate("clean", seed=1, **case.raters).judgments) if case.past_log else None
    settings = Settings(smallest_effect=case.request.threshold(None, Settings.smallest_effect))
    plan = plan_study(
        case.request, learn_team(past), read_pairs(folder / "pairs.parquet", settings), settings, effort=1
    )
    write_handouts(plan, folder)

    # The file is read and its texts are scored once. Each study then has its own times and choices.
    settings, measurer = resolve_settings(folder / CONFIG_NAME), TextMeasurer()
    filled = pd.read_csv(folder / SCHEDULE, keep_default_na=False).assign(choice="a")
    reading = read_log(filled, settings, measurer)
    world = World(raters=plan.shape.raters, shift=case.direction * case.request.shift, **case.raters)
    schedule, turned = plan.schedule, np.where(plan.schedule["swapped"], -1, 1)
    quality = pool["quality"].to_numpy()[plan.chosen]
    found = []
    for seed in range(studies):
        rng = np.random.default_rng(seed)
        timed = reading.judgments.join(work_times(schedule, plan.team.seconds, rng))
        blank = build_log(replace(reading, judgments=timed), measurer.sample, settings)
        gaps = {
            style: standard_gap(blank, style) * blank.tested["side"]
            for style in ("authenticity", "length", "formatting")
        }
        work = blank.tested[["rater", "minutes", "career", "day"]].assign(
            start=60 * schedule["start_hour"],
            quality=(quality + rng.normal(0, 0.7, len(quality)))[schedule["pair"]] * turned,
            **dict.fromkeys(["stress", "stamina", "busyness"], 0.0),
            **gaps,
        )
        drawn = draw_choices(Raters(world, work, rng), rng)
        judged = timed.assign(choice=np.array(["a", "tie", "b"])[drawn])
        log = build_log(replace(reading, judgments=judged), measurer.sample, settings)
        found.append(find(log, ["P2"], robustness=False)["P2"])

    shape = plan.shape
    return {
        "raters × sessions × judgments": f"{shape.raters} × {shape.sessions} × {shape.session_size}",
        "raters a pair": f"{shape.overlap:.0f}",
        **outcome(found, plan.power, case.direction),
    }


def study_rows(studies: int) -> Iterator[dict[str, str]]:
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            yield {"plan": name, **measure(case, studies, Path(folder))}


def second_look_rows(studies: int) -> Iterator[dict[str, str]]:
    for name, case in SECOND_LOOK_CASES.items():
        yield {"log of 12,000 judgments, planned for 8 points": name, **measure_second_looks(*case, studies)}


def main() -> None:
    tables = {"second-looks": second_look_rows, "studies": study_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200, help="how many times each plan is carried out")
    parser.add_argument("--only", choices=tables)
    args = parser.parse_args()
    for name in [args.only] if args.only else tables:
        for row in tables[name](args.studies):
            print(*row.values(), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
