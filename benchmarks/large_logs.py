"""Write simulated logs of any size, for the speed benchmark."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from audit_helpers.simulating.catalogue import WORLDS
from audit_helpers.simulating.schedule import assign_items, plan_work
from audit_helpers.simulating.simulation import TEXTS, as_plain_columns, label, write_scored_pairs

WRITTEN_PAIRS = 6_000
CHARACTERS = 600
FILLER = """the order account page shows a status line after each update and then lists delivery window details
with invoice number reference for billing support records under settings where every change is stored"""
ROWS_AT_ONCE = 50_000


def write_log(path: Path, judgments: int, raters: int, raters_per_item: int = 3) -> None:
    """JSON Lines with a 7-point shift. Each pair has its own prompt and responses, so none is scored for free."""
    world = replace(WORLDS["shift"], judgments=judgments, raters=raters, raters_per_item=raters_per_item)
    rng = np.random.default_rng(0)
    work = plan_work(world, rng)
    work["item"] = assign_items(world, work, rng)
    count = work["item"].max() + 1
    written = write_scored_pairs(world, min(count, WRITTEN_PAIRS), rng)
    pairs = written.iloc[np.arange(count) % len(written)].reset_index(drop=True)
    pairs["prompt"] += " (ticket " + pairs.index.astype("str") + ")"
    for side in ("response_a", "response_b"):
        pairs[side] = _padded(pairs[side], rng)
    work, _ = label(world, work, pairs, rng)
    rows = as_plain_columns(world, work, pd.DataFrame(index=pairs.index), rng)
    rows = rows.assign(pair=work["pair"], simulated="simulated").sort_values("time")
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, len(rows), ROWS_AT_ONCE):
            part = rows.iloc[start : start + ROWS_AT_ONCE]
            texts = pairs[TEXTS].iloc[part["pair"]].set_axis(part.index)
            part.drop(columns="pair").join(texts).to_json(
                file, orient="records", lines=True, date_format="iso"
            )


def _padded(responses: pd.Series, rng: np.random.Generator) -> list[str]:
    """Filled up to 600 characters, give or take 100, with sentences that no other response has."""
    words = np.array([*FILLER.split(), "end."] + ["done."] * 2, dtype=object)
    filler = " ".join(rng.choice(words, 5_000_000))
    starts = rng.integers(0, len(filler) - 2 * CHARACTERS, len(responses))
    sizes = (CHARACTERS + rng.integers(-100, 101, len(responses)) - responses.str.len()).clip(lower=0)
    return [
        f"{response} {number} {filler[start : start + size]}"
        for number, (response, start, size) in enumerate(zip(responses, starts, sizes, strict=True))
    ]
