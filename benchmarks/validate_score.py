"""Measure the built-in and the fitted score against people's labels of empathy, and the power that each gives.

    python benchmarks/validate_score.py FOLDER [--only agreement fit probes neutral power speed]

The folder holds the public sets, laid out as docs/authenticity.md says.
"""

import argparse
import re
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import rankdata

import audit_helpers as ah
from audit_helpers.findings.pipeline import judge
from audit_helpers.log.gaps import gap_scale
from audit_helpers.scoring.authenticity import FAMILIES, measure_authenticity
from audit_helpers.scoring.fitting import validity_net_of_length
from audit_helpers.scoring.shape import measure_styles
from audit_helpers.scoring.texts import measure_responses
from audit_helpers.simulating import simulation
from audit_helpers.simulating.catalogue import EVERY_WORLD
from audit_helpers.simulating.world import GAPS

PARTS = ("agreement", "fit", "probes", "neutral", "power", "speed")
RATED = 150
MEETS_A_FEELING = ["Reflection of feelings", "Affirmation and Reassurance", "Self-disclosure"]
INFORMS = ["Information", "Providing Suggestions"]
BANDS = 5
RESAMPLES = 1000


def read_esconv(folder: Path, split: str) -> pd.DataFrame:
    table = pd.read_csv(folder / "esconv" / "utterances.csv")
    table = table[(table["split"] == split) & table["strategy"].isin(MEETS_A_FEELING + INFORMS)]
    return pd.DataFrame({"response": table["text"], "label": table["strategy"].isin(MEETS_A_FEELING)})


def read_ieval(folder: Path) -> pd.DataFrame:
    table = pd.read_csv(folder / "ieval" / "dialogs.csv").query("ER != 3")
    turns = table["chat_log"].str.split("\n")
    return pd.DataFrame(
        {
            "prompt": turns.map(lambda lines: " ".join(lines[0::2])),
            "response": turns.map(lambda lines: " ".join(lines[1::2])),
            "label": table["ER"] >= 4,
        }
    )


def read_log_responses(folder: Path) -> dict[str, pd.Series]:
    """The distinct responses of each public log that has texts."""
    rankgen = pd.concat(pd.read_csv(path) for path in sorted((folder / "rankgen").glob("*.csv")))
    tables = {
        "tulu": pd.read_excel(folder / "tulu" / "annotations.xlsx")[["completion_a", "completion_b"]],
        "rankgen": rankgen[["Input.First", "Input.Second"]],
        "crowdrag": pd.read_parquet(folder / "crowdrag" / "judgments.parquet")[["response_a", "response_b"]],
        "paraphrase": pd.read_csv(folder / "paraphrase" / "log.csv")[["text_a", "text_b"]],
    }
    return {
        name: pd.Series(table.to_numpy().ravel()).dropna().drop_duplicates() for name, table in tables.items()
    }


def auc(labels: np.ndarray, values: np.ndarray, bands: np.ndarray) -> float:
    """The share of positive-negative pairs within a band that the values put in order, ties counting half."""
    ordered = pairs = 0.0
    for band in np.unique(bands):
        positive = labels[bands == band]
        count = positive.sum()
        ordered += rankdata(values[bands == band])[positive].sum() - count * (count + 1) / 2
        pairs += count * (~positive).sum()
    return ordered / pairs


def length_bands(words: np.ndarray) -> np.ndarray:
    return pd.qcut(words, BANDS, labels=False, duplicates="drop")


def with_interval(labels: np.ndarray, values: np.ndarray, bands: np.ndarray) -> str:
    draws = np.random.default_rng(0).integers(len(labels), size=(RESAMPLES, len(labels)))
    low, high = np.quantile([auc(labels[d], values[d], bands[d]) for d in draws], [0.025, 0.975])
    return f"{auc(labels, values, bands):.3f} ({low:.3f} to {high:.3f})"


def print_agreement(name: str, labelled: pd.DataFrame) -> None:
    labels, measured = labelled["label"].to_numpy(), measure_authenticity(labelled["response"])
    words = measure_styles(labelled["response"])["words"].to_numpy()
    measures = {column: measured[column].to_numpy() for column in ("score", *FAMILIES)} | {
        "word count": words
    }
    if "prompt" in labelled:
        given = measure_authenticity(labelled["response"], labelled["prompt"])
        measures["score, given prompts"] = given["score"].to_numpy()
    bandings = {"overall": np.zeros(len(words)), "within length bands": length_bands(words)}
    table = {
        title: {measure: with_interval(labels, values, bands) for measure, values in measures.items()}
        for title, bands in bandings.items()
    }
    print(f"\n{name}: {len(labels)} texts, {labels.sum()} positive. AUC with 95% bootstrap interval")
    print(pd.DataFrame(table).to_string())
    print(f"validity net of length {validity_net_of_length(measures['score'], labels, np.log1p(words)):.2f}")
    emotional = measured["emotional"].to_numpy()
    positives, negatives = emotional[labels].mean(), emotional[~labels].mean()
    print(f"emotional: {positives:.0%} of positives, {negatives:.0%} of negatives")


def split(labelled: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A sample to fit to, and the texts that it does not hold."""
    rated = labelled.sample(RATED, random_state=seed)
    return rated, labelled[~labelled["response"].isin(rated["response"])]


def print_fit(name: str, labelled: pd.DataFrame, samples: int, embedding_model: str | None) -> None:
    rows = []
    for seed in range(samples):
        rated, unseen = split(labelled, seed)
        style = ah.fit_style(rated["response"], rated["label"], embedding_model=embedding_model)
        scores, labels = style.score(unseen["response"]).to_numpy(), unseen["label"].to_numpy()
        length = measure_styles(unseen["response"])["length"].to_numpy()
        by_length = rated["response"].str.len() > rated["response"].str.len().median()
        shuffled = np.random.default_rng(seed).permutation(rated["label"])
        held_out = validity_net_of_length(scores, labels, length)
        rows.append(
            {
                "AUC": auc(labels, scores, np.zeros(len(labels))),
                "stated validity": style.validity,
                "held-out validity": held_out,
                "their distance": abs(style.validity - held_out),
                "usable": style.usable,
                "usable, labels shuffled": ah.fit_style(rated["response"], shuffled).usable,
                "usable, labelled by length": ah.fit_style(rated["response"], by_length).usable,
            }
        )
    print(f"\n{name}: fitted to {RATED} labels, over {samples} samples")
    print(pd.DataFrame(rows).astype(float).agg(["mean", "sem"]).T.round(3).to_string())


def print_probes(name: str, path: Path) -> None:
    groups = tomllib.loads(path.read_text(encoding="utf-8"))
    rows = [
        (group == "meets", kind.startswith("peer"), text)
        for group in ("meets", "misses")
        for kind, texts in groups[group].items()
        for text in texts
    ]
    for peers, probes in pd.DataFrame(rows, columns=["label", "peers", "response"]).groupby("peers"):
        scores = measure_authenticity(probes["response"])["score"].to_numpy()
        area = with_interval(probes["label"].to_numpy(), scores, np.zeros(len(scores)))
        print(f"{name}, {len(probes)} replies of {'peers' if peers else 'assistants'}: AUC {area}")


def simulate_raters(texts: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The simulator's 7-point shift, on random pairs of these texts, with raters who respond to their labels."""
    world, random = EVERY_WORLD["shift"], np.random.default_rng(seed)
    work = simulation.plan_work(world, random)
    work["item"] = simulation.assign_items(world, work, random)
    a, b = (
        texts.sample(work["item"].max() + 1, replace=True, random_state=random, ignore_index=True)
        for _ in "ab"
    )
    gaps = (measure_styles(a["response"]) - measure_styles(b["response"]))[["length"]]
    gaps["authenticity"] = a["label"].astype(float) - b["label"].astype(float)
    pairs = (gaps / gaps.apply(gap_scale)).reindex(columns=GAPS, fill_value=0.0)
    pairs["quality"] = random.normal(0, 0.9 * np.sqrt(2), len(pairs))
    work, _ = simulation.label(world, work, pairs, random)
    shown = pd.DataFrame(
        {
            "response_a": a["response"],
            "response_b": b["response"],
            "label_a": a["label"],
            "label_b": b["label"],
        }
    )
    return simulation.as_plain_columns(world, work, shown, random).reset_index(drop=True)


def print_power(name: str, labelled: pd.DataFrame, logs: int) -> None:
    rows = []
    for seed in range(logs):
        rated, unseen = split(labelled.drop_duplicates("response"), seed)
        log = ah.load(simulate_raters(unseen, seed))
        scored = {
            "built-in": log,
            "fitted": log.with_style("authenticity", ah.fit_style(rated["response"], rated["label"])),
            "the labels": log.with_style("authenticity", {"columns": ["label_a", "label_b"]}),
        }
        for score, each in scored.items():
            finding = judge(each, "P2", robustness=False).to_dict()
            verdicts = {verdict: finding["verdict"] == verdict for verdict in ("supported", "refuted")}
            rows.append({"score": score, **verdicts, "estimate": finding["estimate"]})
    totals = (
        pd.DataFrame(rows).groupby("score").agg({"supported": "sum", "refuted": "sum", "estimate": "mean"})
    )
    print(
        f"\n{name}: P2 in {logs} simulated logs with a 7-point shift\n{totals.round(1).to_string()}",
        flush=True,
    )


def print_speed(name: str, texts: pd.Series, size: int = 20_000) -> None:
    """Time 600-character cuts of the texts. Each sentence is numbered, so that none is scored only once."""
    random, joined = np.random.default_rng(0), " ".join(map(str, texts))
    responses = [
        re.sub(r"(?<=[a-z])[.?!]", lambda stop: f" {random.integers(1e9)}{stop[0]}", joined[at : at + 600])[
            :600
        ]
        for at in random.integers(len(joined) - 600, size=size)
    ]
    prompts = [joined[at : at + 150] for at in random.integers(len(joined) - 150, size=size)]
    started = time.process_time()
    measure_responses(pd.Series(responses), pd.Series(prompts))
    print(f"{name}: {size / (time.process_time() - started):,.0f} texts a second, in every built-in style")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--samples", type=int, default=30, help="rated samples to fit to")
    parser.add_argument("--logs", type=int, default=30, help="simulated logs for each set")
    parser.add_argument("--embedding-model")
    args = parser.parse_args()
    if not (args.folder / "esconv").is_dir():
        parser.error(f"{args.folder} has no esconv folder")

    dev = read_esconv(args.folder, "dev")
    sets = {"ESConv test": read_esconv(args.folder, "test"), "iEval": read_ieval(args.folder)}
    if "agreement" in args.only:
        for name, labelled in {"ESConv dev (features were chosen on it)": dev, **sets}.items():
            print_agreement(name, labelled)
    if "fit" in args.only:
        for name, labelled in sets.items():
            print_fit(name, labelled, args.samples, args.embedding_model)
    if "probes" in args.only:
        print_probes("tuned on", Path(__file__).parents[1] / "tests" / "scoring" / "hard_replies.toml")
        print_probes("held out", Path(__file__).with_name("held_out_replies.toml"))
    if "neutral" in args.only:
        for name, responses in read_log_responses(args.folder).items():
            measured = measure_authenticity(responses)
            print(
                f"{name}: {len(measured)} responses, {(measured['score'] == 0).mean():.0%} score 0, "
                f"{measured['emotional'].mean():.1%} emotional, {measured['covered'].mean():.1%} covered"
            )
    if "power" in args.only:
        for name, labelled in sets.items():
            print_power(name, labelled, args.logs)
    if "speed" in args.only:
        print_speed("cut from tulu", read_log_responses(args.folder)["tulu"])
        print_speed("cut from ESConv dev", dev["response"])


if __name__ == "__main__":
    main()
