"""How many careless raters are found, and how many others are accused, in simulated logs of 12,000 judgments.

python benchmarks/careless.py [--logs 20]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

import audit_helpers as ah

WORLDS = {
    "three raters a pair": {},
    "ratings": {"ratings": True},
    "one rater a pair, 5% gold": {"per_item": 1, "gold": 0.05},
    "200 raters of 60 judgments": {"raters": 200},
    "none careless": {"careless": 0.0},
    "none careless, 400 raters": {"careless": 0.0, "raters": 400},
    "none careless, three do only toss-ups": {"careless": 0.0, "on_hard": 3},
    "none careless, six dissent": {"careless": 0.0, "dissenters": 6},
    "three dissent as well": {"dissenters": 3},
}


def simulated(
    seed: int,
    raters: int = 30,
    per_item: int = 3,
    careless: float = 0.2,
    dissenters: int = 0,
    on_hard: int = 0,
    gold: float = 0.0,
    ratings: bool = False,
) -> pd.DataFrame:
    """The first raters are careless. The last dissent on half of the items, or are given the toss-ups."""
    rng, items = np.random.default_rng(seed), 12_000 // per_item
    merit, turn = rng.normal(size=items), rng.random((items, raters))
    if on_hard:
        hard = rng.random(items) < 0.15
        merit[hard] *= 0.05
        turn[:, -on_hard:] += np.where(hard, -0.5, 1)[:, None]
    rater, item = turn.argsort(axis=1)[:, :per_item].ravel(), np.repeat(np.arange(items), per_item)
    view = merit[item] * np.where((rater >= raters - dissenters) & (item % 2 == 0), -1, 1)
    table, blind = pd.DataFrame({"rater": rater, "item": item}), rater < careless * raters
    if ratings:
        rating = 3 + view + rng.normal(0, 0.4, raters)[rater] + rng.normal(0, 0.7, len(item))
        return table.assign(rating=np.where(blind, rng.integers(1, 6, len(item)), rating.round().clip(1, 5)))
    for_a = np.where(blind, 0.5, expit(rng.uniform(1.2, 2.8, raters)[rater] * view))
    is_gold = (rng.random(items) < 2 * gold) & (abs(merit) > np.median(abs(merit)))
    known = np.where(is_gold, np.where(merit > 0, "a", "b"), None)
    return table.assign(choice=np.where(rng.random(len(item)) < for_a, "a", "b"), gold=known[item])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=20)
    logs = parser.parse_args().logs
    for name, world in WORLDS.items():
        raters = world.get("raters", 30)
        careless = round(world.get("careless", 0.2) * raters)
        loaded = (ah.load(simulated(seed, **world)) for seed in range(logs))
        named = pd.concat(ah.quality.careless_raters(log)["rater"].astype(int) for log in loaded)
        print(
            f"{name}: found {(named < careless).sum()} of {careless * logs}, "
            f"accused {(named >= careless).sum()} of {(raters - careless) * logs}",
            flush=True,
        )


if __name__ == "__main__":
    main()
