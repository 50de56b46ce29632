"""Measure false alarms, coverage and power on simulated logs.

python benchmarks/calibrate.py clean 'shift*' --logs 50         # chosen rows, printed
python benchmarks/calibrate.py --records runs.jsonl --write     # every row, into docs/calibration.md

With --records, each log's results are kept as they come, and a run that was stopped goes on where it left off.
Start a new file whenever the code has changed.
"""

import argparse
import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pandas as pd
from docs_table import markdown, write_table

from audit_helpers.simulating.calibration import ROWS, run_trial, summarise
from audit_helpers.simulating.catalogue import RATINGS_WORLDS
from audit_helpers.simulating.workflows import WORKFLOW_WORLDS
from audit_helpers.simulating.world import WORLDS

TESTS = ["P1", "P2", "P3", "P4", "P5", "hour", "shape", "found", "signs", "t-test"]
DOCS = Path(__file__).resolve().parents[1] / "docs" / "calibration.md"


def section_of(row: str) -> str:
    """Which of the page's tables a row belongs in."""
    if row in WORLDS or row in RATINGS_WORLDS:
        return "raters"
    if row.startswith(("thin", "single", "gold,", "gold-and")) or "1 an item" in row:
        return "thin"
    return "workflows" if row in WORKFLOW_WORLDS else "sizes"


def as_table(summary: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for row in ROWS:
        if row not in summary.index:
            continue
        tests = summary.loc[row]
        cells = {
            test: f"**{found.supported:.0f}**" if found.true else f"{found.supported:.0f}"
            for test, found in tests.iterrows()
        }
        p2, true = tests.loc["P2"], tests[tests["true"]]["wrongly_refuted"].dropna()
        rows.append(
            {
                "world": row,
                "logs": tests["logs"].max(),
                **{test: cells.get(test) for test in TESTS},
                "wrongly refuted": f"{true.max():.0f}" if len(true) else None,
                "P2 coverage": None if pd.isna(p2["covered"]) else f"{p2['covered']:.0f}",
                "P2 error": None if pd.isna(p2["error"]) else f"{p2['error']:+z.1f}",
            }
        )
    return pd.DataFrame(rows)


def as_markdown(table: pd.DataFrame) -> str:
    return markdown(table.dropna(axis="columns", how="all").fillna(""))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help="names of rows, with * as a wildcard")
    parser.add_argument("--logs", type=int, default=100, help="logs a row")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--records", type=Path, help="a JSON Lines file that keeps every log's results")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/calibration.md")
    args = parser.parse_args()
    matches = [row for pattern in args.rows or ["*"] for row in ROWS if fnmatch(row, pattern)]
    if not matches:
        parser.error(f"no such row. The rows are: {'; '.join(ROWS)}")
    args.rows = list(dict.fromkeys(matches))
    return args


def main() -> None:
    args = parse_arguments()
    trials = []
    if args.records and args.records.exists():
        trials = [json.loads(line) for line in args.records.read_text().splitlines()]
    done = {(trial[0]["row"], trial[0]["seed"]) for trial in trials}
    with ProcessPoolExecutor(args.workers) as pool:
        for number, row in enumerate(args.rows, start=1):
            seeds = [
                seed
                for seed in range(args.first_seed, args.first_seed + args.logs)
                if (row, seed) not in done
            ]
            for trial in pool.map(run_trial, [row] * len(seeds), seeds):
                trials.append(trial)
                if args.records:
                    with args.records.open("a") as file:
                        print(json.dumps(trial), file=file)
            print(f"{number}/{len(args.rows)} {row}", file=sys.stderr)
    table = as_table(summarise(pd.DataFrame([record for trial in trials for record in trial])))
    table = table[table["world"].isin(args.rows)]
    print(as_markdown(table))
    if args.write:
        for section, rows in table.groupby(table["world"].map(section_of)):
            write_table(DOCS, str(section), as_markdown(rows))


if __name__ == "__main__":
    main()
