"""Measure time and memory. Each figure is a ratio within this run.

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
SITES = 4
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


def cost(*arguments: object) -> Cost:
    """Of `python ARGUMENTS`: the time, and the peak resident memory of its largest process."""
    command = [sys.executable, "-c", MEASURED, sys.executable, *map(str, arguments)]
    seconds, peak = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()
    return Cost(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9)


def row(work: str, ours: float, other: float, unit: str) -> dict[str, str]:
    return {
        "work": work,
        "ours": f"{ours:.3g} {unit}",
        "against": f"{other:.3g} {unit}",
        "ratio": f"{ours / other:.2f}",
    }


def log_file(folder: Path, **size: int) -> Path:
    path = folder / f"simulated-{'-'.join(map(str, size.values()))}.jsonl"
    if not path.exists():
        write_log(path, **size)
    return path


def whole_report(log: Path) -> Cost:
    return cost("-m", "audit_helpers", "run", log, "--out", log.with_suffix(""))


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
    log = log_file(folder, judgments=12_000, raters=40)
    # The first pair warms the caches.
    pairs = [(whole_report(log).seconds, cost(*papermill).seconds) for _ in range(4)][1:]
    ours, other = sorted(pairs, key=lambda pair: pair[0] / pair[1])[1]
    yield row("12,000 judgments to HTML, against one cell under papermill", ours, other, "s")


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def groups(folder: Path) -> Rows:
    import pyfixest

    from audit_helpers import estimate_shift, load
    from audit_helpers.design.question import ask
    from audit_helpers.log.measures import measure_named

    log = load(log_file(folder, judgments=100_000, raters=500))
    log = log.assign(site=log.table(columns="rater")["rater"] % SITES)
    tested = log.tested
    for measure in ("authenticity", "ties"):
        terms = ask(log, measure, "session", None)[1].terms
        values = {term: measure_named(log, term).values(log) for term in terms}
        outcome = tested["first"]
        if measure == "ties":
            outcome, values = values["ties"], {"one": 1.0}
        regressors = {}
        for term, column in values.items():
            regressors[f"practised_{term}"] = np.log1p(tested["career"]) * column
            for site in range(SITES):
                regressors[f"late_{term}_{site}"] = (
                    tested["minutes"] * column * (tested["rater"] % SITES == site)
                )
        table = tested[["rater", "item"]].assign(outcome=outcome, **regressors)
        formula = f"outcome ~ {' + '.join(regressors)} | rater + item"
        fit = partial(pyfixest.feols, formula, table, vcov={"CRV1": "rater"})
        other = median([seconds_of(fit) for _ in range(4)][1:])  # The first may compile.
        # `replace` gives a log that remembers no model.
        ours = median(seconds_of(partial(estimate_shift, replace(log), measure, by="site")) for _ in range(3))
        work = f"`estimate_shift` of {measure} by {SITES} sites, 100,000 judgments, against one pyfixest fit"
        yield row(work, ours, other, "s")


def million(folder: Path) -> Rows:
    log = log_file(folder, **MILLION)
    other = cost("-c", "import pandas, sys; pandas.read_json(sys.argv[1], lines=True)", log)
    ours, work = whole_report(log), "1M judgments to HTML, against `pandas.read_json`"
    yield row(f"{work}: time", ours.seconds, other.seconds, "s")
    yield row(f"{work}: memory", ours.gigabytes, other.gigabytes, "GB")


def scaling(folder: Path) -> Rows:
    base = whole_report(log_file(folder, **BASE))
    for name in BASE:
        larger = whole_report(log_file(folder, **BASE | {name: 10 * BASE[name]}))
        work = f"ten times the {name.replace('_per_', ' an ')}"
        yield row(f"{work}: time", larger.seconds, base.seconds, "s")
        yield row(f"{work}: memory", larger.gigabytes, base.gigabytes, "GB")


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    return named[1] if named else platform.machine()


def main() -> None:
    parts = {part.__name__: part for part in (report, groups, million, scaling)}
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
