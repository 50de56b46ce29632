"""How many wrong labels the top of the list to redo holds, beside crowd-kit's Dawid-Skene and cleanlab.

    python benchmarks/relabel.py [--logs 10] [--data FOLDER]

It needs crowd-kit and cleanlab, which the package does not. FOLDER holds the public logs of docs/real-logs.md.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from crowdkit.aggregation import DawidSkene
from scipy.special import expit

import audit_helpers as ah

TOP = 0.05
WORLDS = {
    "a fifth careless, fixed accuracy": {},
    "a fifth careless, items differ in difficulty": {"hard": True},
    "the careless click left": {"hard": True, "left": 0.9},
    "nobody careless": {"hard": True, "careless": 0.0},
    "five raters an item": {"hard": True, "per_item": 5},
    "a crowd of 400": {"hard": True, "raters": 400},
}


def simulated(
    seed: int,
    hard: bool = False,
    careless: float = 0.2,
    left: float = 0.5,
    per_item: int = 3,
    raters: int = 30,
) -> tuple[pd.DataFrame, pd.Series]:
    """12,000 judgments, and whether a is truly the better response of each item."""
    rng, items = np.random.default_rng(seed), 12_000 // per_item
    rater = rng.random((items, raters)).argsort(axis=1)[:, :per_item].ravel()
    item, merit = np.repeat(np.arange(items), per_item), rng.normal(size=items)
    if hard:
        for_a = expit(rng.uniform(1.2, 2.8, raters)[rater] * merit[item])
    else:
        for_a = 0.5 + np.sign(merit[item]) * rng.uniform(0.2, 0.4, raters)[rater]
    for_a = np.where(rater < careless * raters, left, for_a)
    choice = np.where(rng.random(len(item)) < for_a, "a", "b")
    return pd.DataFrame({"rater": rater, "item": item, "choice": choice}), pd.Series(merit > 0)


def held_out(table: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Three raters of each item stay. The majority of the rest, if they have one, stands for the truth."""
    table = table.sample(frac=1, random_state=seed).drop_duplicates(["rater", "item"])
    kept = table.groupby("item").cumcount() < 3
    rest = table[~kept]["choice"].map({"a": 1, "b": -1}).groupby(table["item"]).sum()
    return table[kept], rest[rest != 0] > 0


def public(folder: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Decided answers, turned so that a is the same response throughout an item."""
    logs = {
        "crowdrag": ah.load(folder / "crowdrag", choices={"N": "tie"}, dimension="quality_overall"),
        "llmfao": ah.load(folder / "llmfao"),
    }
    for name, log in logs.items():
        rows = log.tested[log.tested["first"] != 0.5]
        side = rows.groupby("item")["side"].transform("first")
        yield (
            name,
            rows[["rater", "item"]].assign(choice=np.where((rows["first"] - 0.5) * side > 0, "a", "b")),
        )


def score(table: pd.DataFrame, truth: pd.Series) -> dict[str, float]:
    """The percentage of wrong labels overall and at the top of each list, among items with a decided label."""
    votes = (table["choice"] == "a").astype(int)
    share = votes.groupby(table["item"]).mean()
    label = (share > 0.5)[(share != 0.5) & share.index.isin(truth.index)]
    wrong = label != truth[label.index]
    log, seconds, doubts = ah.load(table), {}, {}

    start = time.process_time()
    listed = ah.quality.list_to_redo(log, budget="100%").items
    doubts["ours"] = pd.Series(listed["doubt"].to_numpy(), listed["item"].astype(int))
    seconds["ours"], start = time.process_time() - start, time.process_time()
    for_a = DawidSkene().fit_predict_proba(
        pd.DataFrame({"task": table["item"], "worker": table["rater"], "label": votes})
    )[1]
    doubts["crowd-kit"] = (for_a - label).abs().dropna().astype(float)
    seconds["crowd-kit"], start = time.process_time() - start, time.process_time()
    # cleanlab wants a classifier's probabilities. With no features, Dawid-Skene's are the best that it can have.
    wide = table.assign(vote=votes).pivot(index="item", columns="rater", values="vote")
    chances = np.column_stack([1 - for_a[wide.index], for_a[wide.index]]).astype(float)
    found = get_label_quality_multiannotator(wide, chances, consensus_method="majority_vote", verbose=False)
    doubts["cleanlab"] = 1 - found["label_quality"]["consensus_quality_score"].set_axis(wide.index)
    seconds["cleanlab"] = time.process_time() - start

    tops = {
        name: doubt[doubt.index.isin(label.index)].astype(float).nlargest(round(TOP * len(label)))
        for name, doubt in doubts.items()
    }
    return (
        {"overall": 100 * wrong.mean()}
        | {name: 100 * wrong[top.index].mean() for name, top in tops.items()}
        | {
            "we expected": 100 * tops["ours"].mean(),
            "we expected overall": 100 * doubts["ours"][label.index].mean(),
        }
        | {f"{name}, s": took for name, took in seconds.items()}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=10)
    parser.add_argument("--data", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(args.logs)

    def report(name: str, logs: Iterator[tuple[pd.DataFrame, pd.Series]]) -> None:
        means = pd.DataFrame([score(*log) for log in logs]).mean()
        print(name, means.round(2).to_dict(), flush=True)

    for name, table in public(args.data) if args.data else ():
        report(name, (held_out(table, seed) for seed in seeds))
    for name, world in WORLDS.items():
        report(f"simulated, {name}", (simulated(seed, **world) for seed in seeds))


if __name__ == "__main__":
    main()
