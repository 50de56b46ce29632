"""Measure the monitor's false alerts and power on simulated teams, in one process.

python benchmarks/monitor.py                    # every row
python benchmarks/monitor.py 'taste*' --scale 2 # chosen rows with twice the teams
"""

import argparse
import os
import sys
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import cache
from typing import Any

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
import pushing
from docs_table import markdown
from scipy import stats

from audit_helpers.log.build import build_log
from audit_helpers.reading import Reading
from audit_helpers.scoring.texts import TextMeasurer
from audit_helpers.settings import Settings
from audit_helpers.simulating.catalogue import EVERY_WORLD
from audit_helpers.simulating.deliveries import pool_of, simulate_weeks
from audit_helpers.simulating.simulation import texts_of
from audit_helpers.simulating.world import World
from audit_helpers.tools.monitor.adding import add_delivery, read_delivery
from audit_helpers.tools.monitor.alerts import Alert
from audit_helpers.tools.monitor.review import review_history
from audit_helpers.tools.monitor.rows import Delivery

FULL, SMALL = World(), World(raters=15, judgments=2_000)


@dataclass(frozen=True)
class Row:
    world: World
    weeks: int
    teams: int
    kind: str | None = None
    """The alert that should be raised, if any should."""
    clean_weeks: int = 0
    deliveries: Callable[[pd.DataFrame, np.random.Generator], list[pd.DataFrame]] = lambda log, _: [log]
    """One delivery gives every alert that weekly ones would have, as each week's test uses no later week."""
    settings: Settings = field(default_factory=Settings)
    measure: str | None = None
    """What the alert must be about."""


def in_two_teams(log: pd.DataFrame, _: np.random.Generator) -> list[pd.DataFrame]:
    return [log.assign(team=np.where(log["rater"].str[-1] < "5", "north", "south"))]


def pushed(push: Callable) -> Callable:
    return lambda log, rng: [push(log, log["week"] >= 4, rng)]


def with_a_rewrite(log: pd.DataFrame, rng: np.random.Generator) -> list[pd.DataFrame]:
    return [log[log["week"] < 1], pushing.rewritten(log, (log["week"] < 1) & (rng.random(len(log)) < 0.05))]


def small(world: str) -> World:
    return replace(EVERY_WORLD[world], raters=20, judgments=2_000)


def of_taste(world: World, weeks: int, teams: int, **more: Any) -> Row:
    return Row(world, weeks, teams, "shift", measure="authenticity", **more)


VENDOR, BY_SITE = EVERY_WORLD["vendor"], Settings(by=("site", "category"))
DECLARED = Settings(random_order=True)
ROWS = {
    "taste shifts by 7": of_taste(replace(FULL, shift=-7), 2, 50),
    "the same after 4 clean weeks": of_taste(replace(FULL, shift=-7), 6, 10, clean_weeks=4),
    "taste shifts by 4": of_taste(replace(FULL, shift=-4), 12, 5),
    "ratings, taste shifts by 7": of_taste(EVERY_WORLD["ratings-shift"], 2, 10),
    "10% overlap, taste shifts by 8": of_taste(EVERY_WORLD["thin-and-shift"], 8, 5),
    "the same, random order declared": of_taste(EVERY_WORLD["thin-and-shift"], 2, 10, settings=DECLARED),
    "vendor, strongest grade falls by 25": Row(VENDOR, 2, 5, "shift", settings=BY_SITE, measure="strength"),
    "workload doubles": Row(replace(SMALL, judgments=4_000), 6, 5, "overload", 4, pushed(pushing.overloaded)),
    "one rater clicks through": Row(SMALL, 6, 5, "speed", 4, pushed(pushing.clicking_through)),
    "two people share an id": Row(SMALL, 6, 5, "two_sessions", 4, pushed(pushing.sharing_an_id)),
    "5% of a past week is rewritten": Row(SMALL, 2, 5, "changed_rows", 1, with_a_rewrite),
    "clean": Row(SMALL, 52, 6),
    "team shock": Row(replace(SMALL, team_shock=True), 52, 4),
    "practice, queue and long-session taste": Row(
        replace(SMALL, practice=True, queue=True, long_session_taste=True), 52, 4
    ),
    "two teams, pages of ten": Row(replace(SMALL, page=10), 52, 3, deliveries=in_two_teams),
    "a third rater where two disagree": Row(small("tie-breaker"), 52, 3),
    "10% overlap, sorted batches": Row(replace(small("thin-sorted"), judgments=4_000), 52, 4),
    "vendor, by site and category": Row(replace(small("vendor-clean"), raters=40), 52, 1, settings=BY_SITE),
    "ratings": Row(small("ratings-clean"), 52, 3),
    "clean, full size": Row(FULL, 52, 1),
}


def delivery_of(plain: pd.DataFrame, settings: Settings) -> Delivery:
    """Rows whose texts are already measured skip the reader, which saves most of the time."""
    plain = plain.drop(columns="week").reset_index(drop=True)
    if "key_a" not in plain:
        return read_delivery(plain, settings)
    reading = Reading(plain.assign(dimension="overall"), sides_recorded=True)
    return Delivery(build_log(reading, pd.DataFrame(), settings), plain["session"])


@cache
def measured_pool(emotional_share: float) -> pd.DataFrame:
    return TextMeasurer()(texts_of(pool_of(emotional_share, False, "pairs")))


def weeks_of(row: Row, seed: int) -> pd.DataFrame:
    """Texts are measured once for all teams, unless the world needs the reader."""
    world = row.world
    if world.manners or world.kind == "ratings":
        return simulate_weeks(world, row.weeks, seed, row.clean_weeks, texts=True)
    log = simulate_weeks(world, row.weeks, seed, row.clean_weeks, texts=measured_pool(world.emotional_share))
    # The pool's texts come round again, and the same keys would be taken for the same item.
    item = log["item"].str.removeprefix("pair-").astype("uint64").to_numpy()
    return log.assign(key_a=log["key_a"] + item, key_b=log["key_b"] + item)


def alerts_of_team(row: Row, seed: int) -> list[tuple[int, Alert]]:
    """Every alert that any run showed, with the week in which it was raised, from 0."""
    log = weeks_of(row, seed)
    alerts = []
    with tempfile.TemporaryDirectory() as folder:
        for plain in row.deliveries(log, np.random.default_rng(seed)):
            add_delivery(folder, delivery_of(plain, row.settings))
            review = review_history(folder)
            alerts += [(alert.raised - review.periods.numbers[0], alert) for alert in review.alerts]
    return alerts


def measure(name: str, row: Row, teams: int) -> dict[str, object]:
    flagged, kinds = 0, Counter[str]()
    for team in range(teams):
        alerts = alerts_of_team(row, zlib.crc32(name.encode()) + team)
        if row.kind:
            alerts = [
                (week, alert)
                for week, alert in alerts
                if alert.kind == row.kind
                and week >= row.clean_weeks
                and row.measure in (None, alert.series.measure)
            ]
        flagged += bool(alerts)
        kinds.update({alert.series.measure or alert.kind for _, alert in alerts})
    size = {"team": name, "judgments a week": f"{row.world.judgments:,}"}
    if row.kind:
        return size | {"within (weeks)": row.weeks - row.clean_weeks, "teams": teams, "flagged": flagged}
    which = ", ".join(f"{kind} {count}" for kind, count in kinds.most_common())
    return size | {"weeks": row.weeks, "teams": teams, "with any alert": flagged, "which": which}


def tables(results: list[dict[str, object]]) -> dict[str, str]:
    made = {}
    if power := [result for result in results if "flagged" in result]:
        made["power"] = markdown(pd.DataFrame(power))
    if quiet := [result for result in results if "which" in result]:
        table = pd.DataFrame(quiet)
        teams, alerted = table[["teams", "with any alert"]].sum()
        highest = stats.binomtest(alerted, teams, alternative="less").proportion_ci().high
        total = f"In all, {alerted} of {teams} team-years had any alert (95% upper bound {highest:.0%})."
        made["false alerts"] = f"{markdown(table)}\n\n{total}"
    return made


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help="names of rows, with * as a wildcard")
    parser.add_argument("--scale", type=float, default=1, help="times the number of teams")
    args = parser.parse_args()
    names = [name for name in ROWS if not args.rows or any(fnmatch(name, pattern) for pattern in args.rows)]
    if not names:
        parser.error(f"no such row. The rows are: {'; '.join(ROWS)}")
    results = []
    for name in names:
        results.append(measure(name, ROWS[name], max(round(ROWS[name].teams * args.scale), 1)))
        print(results[-1], f"{time.process_time():.0f} s", file=sys.stderr, flush=True)
    for text in tables(results).values():
        print(text, end="\n\n")


if __name__ == "__main__":
    main()
