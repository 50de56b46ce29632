"""Measure false alarms, coverage and power on simulated logs, on all cores.

python benchmarks/calibrate.py                              # every row, into docs/calibration.md
python benchmarks/calibrate.py clean 'shift*' --logs 50     # chosen rows, printed
"""

import argparse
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

PREDICTIONS = ["P1", "P2", "P3", "P4", "P5"]
DOCS = Path(__file__).resolve().parents[1] / "docs" / "calibration.md"


def as_table(summary: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for row, tests in summary.groupby("row", sort=False):
        tests = tests.droplevel("row")
        cells = {
            test: f"**{found.supported:g}**" if found.true else f"{found.supported:g}"
            for test, found in tests.round(1).iterrows()
        }
        worst, error = tests["covered"].dropna(), tests.loc["P2", "error"]
        rows.append(
            {
                "world": row,
                **{test: cells[test] for test in [*PREDICTIONS, "hour", "headline", "any", "t-test"]},
                "wrongly refuted": f"{tests['wrongly_refuted'].fillna(0).max():.3g}",
                "lowest coverage": f"{worst.min():.3g} ({worst.idxmin()})" if len(worst) else "–",
                "P2 mean error": "–" if pd.isna(error) else f"{error:+.1f}",
            }
        )
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help="names of rows, with * as a wildcard")
    parser.add_argument("--logs", type=int, default=200, help="logs a row")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--records", type=Path, help="also write every log's result to this CSV")
    args = parser.parse_args()
    rows = [row for row in ROWS if not args.rows or any(fnmatch(row, pattern) for pattern in args.rows)]
    if not rows:
        parser.error(f"no such row. The rows are: {'; '.join(ROWS)}")
    seeds, records = range(args.first_seed, args.first_seed + args.logs), []
    with ProcessPoolExecutor(args.workers) as pool:
        for number, row in enumerate(rows, start=1):
            records += [
                record for trial in pool.map(run_trial, [row] * len(seeds), seeds) for record in trial
            ]
            print(f"{number}/{len(rows)} {row}", file=sys.stderr)
            if args.records:
                pd.DataFrame(records).to_csv(args.records, index=False)
    table = as_table(summarise(pd.DataFrame(records)))
    print(markdown(table))
    if not args.rows:
        write_table(DOCS, "simulated", f"{markdown(table)}\n\n{args.logs} simulated logs a row.")


if __name__ == "__main__":
    main()
