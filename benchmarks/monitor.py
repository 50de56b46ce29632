"""Measure the monitor's false alerts and power on simulated teams, in one process.

python benchmarks/monitor.py                    # every row, into docs/monitor.md
python benchmarks/monitor.py 'shift*' --scale 2 # chosen rows with twice the teams, printed
"""

import argparse
import os
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
from docs_table import markdown, write_table

from audit_helpers.measuring.log import build_log
from audit_helpers.reading import Reading
from audit_helpers.settings import Settings
from audit_helpers.simulating import pushing
from audit_helpers.simulating.deliveries import simulate_weeks
from audit_helpers.simulating.world import World
from audit_helpers.tools.monitor.adding import add_delivery
from audit_helpers.tools.monitor.alerts import Alert
from audit_helpers.tools.monitor.review import review_history
from audit_helpers.tools.monitor.rows import Delivery

DOCS = Path(__file__).resolve().parents[1] / "docs" / "monitor.md"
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


def daily(log: pd.DataFrame, _: np.random.Generator) -> list[pd.DataFrame]:
    return [day for _, day in log.groupby(log["time"].dt.floor("D"))]


def in_two_teams(log: pd.DataFrame, _: np.random.Generator) -> list[pd.DataFrame]:
    return [log.assign(team=np.where(log["rater"].str[-1] < "5", "north", "south"))]


def from_thursdays(log: pd.DataFrame, _: np.random.Generator) -> list[pd.DataFrame]:
    return [log.assign(time=log["time"] + pd.Timedelta(days=3))]


def pushed(push: Callable) -> Callable:
    return lambda log, rng: [push(log, log["week"] >= 4, rng)]


def with_a_rewrite(log: pd.DataFrame, rng: np.random.Generator) -> list[pd.DataFrame]:
    return [log[log["week"] < 1], pushing.rewritten(log, (log["week"] < 1) & (rng.random(len(log)) < 0.05))]


ROWS = {
    "shift of 7 from week 1": Row(replace(FULL, shift=-7), 2, 200, "shift"),
    "shift of 7 after 8 clean weeks": Row(replace(FULL, shift=-7), 10, 100, "shift", 8),
    "shift of 7, deliveries from Thursday": Row(replace(FULL, shift=-7), 4, 30, "shift", 2, from_thursdays),
    "shift of 4 from week 1": Row(replace(FULL, shift=-4), 12, 15, "shift"),
    "workload doubles": Row(
        replace(SMALL, judgments=4_000), 6, 10, "overload", 4, pushed(pushing.overloaded)
    ),
    "one rater clicks through": Row(SMALL, 6, 10, "speed", 4, pushed(pushing.clicking_through)),
    "two people share an id": Row(SMALL, 6, 10, "two_sessions", 4, pushed(pushing.sharing_an_id)),
    "5% of a past week is rewritten": Row(SMALL, 2, 10, "changed_rows", 1, with_a_rewrite),
    "team shock": Row(replace(SMALL, team_shock=True), 52, 30),
    "clean": Row(SMALL, 52, 50),
    "practice": Row(replace(SMALL, practice=True), 52, 30),
    "queue and long-session taste": Row(replace(SMALL, queue=True, long_session_taste=True), 52, 40),
    "guessing": Row(replace(SMALL, guessing=True), 52, 20),
    "clean, two teams, pages of ten": Row(replace(SMALL, page=10), 52, 15, deliveries=in_two_teams),
    "clean, full size": Row(FULL, 52, 5),
    "queue, long-session taste and practice, full size": Row(
        replace(FULL, queue=True, long_session_taste=True, practice=True), 52, 5
    ),
    "team shock, full size": Row(replace(FULL, team_shock=True), 52, 20),
    "clean, a look every day": Row(SMALL, 8, 5, deliveries=daily),
}


def alerts_of_team(row: Row, seed: int) -> list[tuple[int, Alert]]:
    """Every alert that any run showed, with the week in which it was raised, from 0."""
    log = simulate_weeks(
        row.world, row.weeks, seed, row.clean_weeks, measured=row.world.judgments == FULL.judgments
    )
    alerts = []
    with tempfile.TemporaryDirectory() as folder:
        for plain in row.deliveries(log, np.random.default_rng(seed)):
            plain = plain.assign(dimension="overall").reset_index(drop=True)
            built = build_log(Reading.of(plain), pd.DataFrame(), Settings())
            add_delivery(folder, Delivery(built, plain["session"]))
            review = review_history(folder)
            alerts += [(alert.raised - review.periods.numbers[0], alert) for alert in review.alerts]
    return alerts


def measure(name: str, row: Row, teams: int) -> dict[str, object]:
    flagged, kinds = 0, Counter[str]()
    for team in range(teams):
        alerts = alerts_of_team(row, zlib.crc32(name.encode()) + team)
        if row.kind:
            alerts = [
                (week, alert) for week, alert in alerts if alert.kind == row.kind and week >= row.clean_weeks
            ]
        flagged += bool(alerts)
        kinds.update(
            {f"{alert.measure or alert.kind}{' by hour' * (alert.along == 'hour')}" for _, alert in alerts}
        )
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
        teams, alerted = table.loc[table["weeks"] == 52, ["teams", "with any alert"]].sum()
        total = f"Over 52 weeks, {alerted} of {teams} teams had any alert ({alerted / max(teams, 1):.1%})."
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
        print(results[-1], file=sys.stderr, flush=True)
    for name, text in tables(results).items():
        print(text, end="\n\n")
        if not args.rows:
            write_table(DOCS, name, text)


if __name__ == "__main__":
    main()
