"""Measure time and memory against the speed targets. Each figure is a ratio within this run.

python benchmarks/speed.py                # every row, into docs/speed.md; needs the extra [speed], and 12 GB
python benchmarks/speed.py report scaling # chosen parts, printed
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

import nbformat
import numpy as np
import pandas as pd
from docs_table import markdown, write_table
from large_logs import write_log

DOCS = Path(__file__).resolve().parents[1] / "docs" / "speed.md"
MILLION = {"judgments": 1_000_000, "raters": 5_000}
BASE = {"judgments": 20_000, "raters": 100, "raters_per_item": 3}
# A process's peak counts that of the largest of its children, such as a kernel.
MEASURED = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
Rows = Iterator[dict[str, str]]


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float


def cost(*arguments: object, times: int = 1) -> Cost:
    """Of `python ARGUMENTS`: the median time, and the peak resident memory of its largest process."""
    command = [sys.executable, "-c", MEASURED, sys.executable, *map(str, arguments)]
    runs = [subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split() for _ in range(times)]
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(median(float(run[0]) for run in runs), max(int(run[1]) for run in runs) * unit / 1e9)


def row(work: str, ours: float, other: float, unit: str, target: float) -> dict[str, str]:
    ratio = ours / other
    return {
        "work": work,
        "ours": f"{ours:.3g} {unit}",
        "against": f"{other:.3g} {unit}",
        "ratio": f"{ratio:.2f}",
        "target": f"{target:.2g}",
        "met": "yes" if ratio <= target else "**no**",
    }


def log_file(folder: Path, **size: int) -> Path:
    path = folder / f"simulated-{'-'.join(map(str, size.values()))}.jsonl"
    if not path.exists():
        write_log(path, **size)
    return path


def whole_report(log: Path, times: int = 1) -> Cost:
    return cost("-m", "audit_helpers", "run", log, "--out", log.with_suffix(""), times=times)


def report(folder: Path) -> Rows:
    one_cell = nbformat.v4.new_code_cell("import pandas, altair, pingouin")
    nbformat.write(nbformat.v4.new_notebook(cells=[one_cell]), folder / "one.ipynb")
    papermill = (
        "-m",
        "papermill",
        folder / "one.ipynb",
        folder / "ran.ipynb",
        "-k",
        "python3",
        "-l",
        "python",
    )
    ours, other = whole_report(log_file(folder, judgments=12_000, raters=40), 3), cost(*papermill, times=3)
    yield row(
        "12,000 judgments to HTML, against one cell under papermill", ours.seconds, other.seconds, "s", 5
    )


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def models(folder: Path) -> Rows:
    import pyfixest

    from audit_helpers import audit, load
    from audit_helpers.estimating.measures import taste_term

    log = load(log_file(folder, **MILLION))
    tested, table = log.tested, log.tested[["first", "rater", "item"]]
    for term in ("authenticity", "length", "formatting", "side"):
        values = taste_term(log, term)
        table[[f"late_{term}", f"practised_{term}"]] = np.column_stack(
            [tested["minutes"] * values, np.log1p(tested["career"]) * values]
        )
    # `replace` gives a log that remembers no model.
    ours = median(seconds_of(lambda: audit(replace(log), ["P1", "P2", "P3"])) for _ in range(3))
    for name, regressors in {
        "one regressor": table.columns[3:4],
        "P2's eight regressors": table.columns[3:],
    }.items():
        fit = partial(
            pyfixest.feols, f"first ~ {' + '.join(regressors)} | rater + item", table, vcov={"CRV1": "rater"}
        )
        other = median([seconds_of(fit) for _ in range(4)][1:])  # The first may compile.
        yield row(f"P1 to P3 on 1M judgments, against one pyfixest fit of {name}", ours, other, "s", 5)


def million(folder: Path) -> Rows:
    log = log_file(folder, **MILLION)
    other = cost("-c", "import pandas, sys; pandas.read_json(sys.argv[1], lines=True)", log)
    ours, work = whole_report(log), "1M judgments to HTML, against `pandas.read_json`"
    yield row(f"{work}: time", ours.seconds, other.seconds, "s", 2)
    yield row(f"{work}: memory", ours.gigabytes, other.gigabytes, "GB", 1 / 3)
    size = (log.with_suffix("") / "report.html").stat().st_size / 1e6
    yield row("that report's size, against the limit", size, 8, "MB", 1)


def scaling(folder: Path) -> Rows:
    base = whole_report(log_file(folder, **BASE))
    for name in BASE:
        larger = whole_report(log_file(folder, **BASE | {name: 10 * BASE[name]}))
        work = f"ten times the {name.replace('_per_', ' an ')}"
        yield row(f"{work}: time", larger.seconds, base.seconds, "s", 12)
        yield row(f"{work}: memory", larger.gigabytes, base.gigabytes, "GB", 12)


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    return named[1] if named else platform.machine()


def main() -> None:
    parts = {part.__name__: part for part in (report, models, million, scaling)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the logs here, and use them again")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        table = markdown(
            pd.DataFrame([found for name in args.parts or parts for found in parts[name](folder)])
        )
    print(table)
    if not args.parts:
        write_table(
            DOCS,
            "speed",
            f"{table}\n\nOn {os.cpu_count()} cores ({processor()}), with pandas {pd.__version__}.",
        )


if __name__ == "__main__":
    main()
