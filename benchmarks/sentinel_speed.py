"""How long does it take to mix sentinels into a large queue, beside reading it?

    python benchmarks/sentinel_speed.py [--tasks 1000000]

Times are CPU seconds. The tasks are simulated, and take about 600 bytes each as JSON Lines.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

import audit_helpers as ah
from audit_helpers.reading.files import open_file
from audit_helpers.settings import Settings
from audit_helpers.simulating.texts import write_pairs

Result = TypeVar("Result")
BATCH = 50_000


def write_tasks(path: Path, count: int) -> None:
    pairs = write_pairs(2_000, np.random.default_rng(0), 0.02)[["prompt", "response_a", "response_b"]]
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, count, BATCH):
            number = pd.Series(range(start, min(start + BATCH, count)))
            tasks = pairs.take(number % len(pairs)).reset_index(drop=True)
            tasks = tasks.assign(task_id="t-" + number.astype(str).str.zfill(7), batch=number // 1_000)
            file.write(tasks.to_json(orient="records", lines=True))


def timed(step: Callable[[], Result]) -> tuple[Result, float]:
    started = time.process_time()
    return step(), time.process_time() - started


def read_with_pandas(path: Path) -> int:
    """In chunks, which is no slower, and fits in memory."""
    with pd.read_json(path, lines=True, chunksize=BATCH) as chunks:
        return sum(map(len, chunks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1_000_000)
    count, request = parser.parse_args().tasks, ah.plan.Request(sentinels="5%")
    make_plan, write_handouts = ah.plan.make_plan, ah.plan.write_handouts
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tasks.jsonl")
        write_tasks(path, count)
        print(f"{count:,} tasks, {path.stat().st_size / 1e6:,.0f} MB")
        _, baseline = timed(lambda: read_with_pandas(path))
        _, own_reader = timed(lambda: sum(map(len, open_file(path, Settings()).batches)))
        plan, reading = timed(lambda: make_plan(request, pairs=path))
        mixing = timed(plan.work)[1]
        writing = timed(lambda: write_handouts(plan, Path(folder, "plan")))[1] - mixing
    steps = {
        "pandas.read_json": baseline,
        "our reader alone": own_reader,
        "reading and drawing slots": reading,
        "mixing": mixing,
    }
    steps |= {"writing three formats": writing, "the whole plan": reading + mixing + writing}
    for name, seconds in steps.items():
        print(f"{name}: {seconds:.1f} s, {seconds / baseline:.2f} times read_json")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
