"""Time `load` on one simulated delivery in several shapes: python benchmarks/shapes.py [ANSWERS].

Nested answers should take at most 1.5 times as long as the same answers in a flat table, and a wide form at most
twice as long as the same judgments as rows. Times are CPU seconds, the best of three.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import audit_helpers as ah

QUESTIONS = 50


def write_rankings(folder: Path, answers: int) -> tuple[Path, Path]:
    """Each answer ranks two to four responses, which have a model and a score."""
    rng = np.random.default_rng(0)
    nested, flat = folder / "nested.jsonl", folder / "flat.jsonl"
    with nested.open("w") as lists, flat.open("w") as columns:
        for at in range(answers):
            size = int(rng.integers(2, 5))
            work = {
                "rater": f"w{at % 500}",
                "time": 1_772_442_000 + at // 500 * 67,
                "prompt": f"Plan {at} failed.",
            }
            responses = [
                {
                    "id": f"r{slot}",
                    "text": f"That is hard. Try step {slot} of plan {at}.",
                    "model": f"m{slot}",
                }
                | {"score": int(rng.integers(1, 6))}
                for slot in range(size)
            ]
            order = rng.permutation(size)
            print(
                json.dumps(work | {"responses": responses, "ranking": [f"r{n}" for n in order]}), file=lists
            )
            cells = {
                f"{name}_{letter}": responses[slot][key] if slot < size else None
                for slot, letter in enumerate("abcd")
                for name, key in (("response", "text"), ("model", "model"), ("score", "score"))
            }
            print(json.dumps(work | cells | {"ranking": " > ".join("ABCD"[n] for n in order)}), file=columns)
    return nested, flat


def write_form(folder: Path, answers: int) -> tuple[Path, Path]:
    """A row for each person and a column for each question."""
    ratings = np.random.default_rng(0).integers(1, 6, (answers // QUESTIONS, QUESTIONS))
    form = pd.DataFrame(ratings, columns=[f"Q{n}" for n in range(1, QUESTIONS + 1)])
    form.insert(0, "rater", [f"p{n}" for n in form.index])
    wide, long = folder / "wide.csv", folder / "long.csv"
    form.to_csv(wide, index=False)
    form.melt("rater", var_name="item", value_name="rating").to_csv(long, index=False)
    return wide, long


def seconds(path: Path) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        ah.load(path)
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory() as temporary:
        for write in (write_rankings, write_form):
            shaped, plain = write(Path(temporary), count)
            took, floor = seconds(shaped), seconds(plain)
            print(
                f"{count:,} answers: {shaped.name} {took:.2f} s, {plain.name} {floor:.2f} s, {took / floor:.2f} times"
            )
