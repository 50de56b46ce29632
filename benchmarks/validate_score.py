"""Measure the authenticity score against people's labels of empathy, and on logs with little emotion.

    python benchmarks/validate_score.py ../shared/data

The folder holds the public sets that docs/authenticity.md credits.
"""

import argparse
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from audit_helpers.measuring.authenticity import FAMILIES, measure_authenticity
from audit_helpers.measuring.styles import measure_styles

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
    print(f"correlation with the label {np.corrcoef(labels, measures['score'])[0, 1]:.2f}")
    emotional = measured["emotional"].to_numpy()
    positives, negatives = emotional[labels].mean(), emotional[~labels].mean()
    print(f"emotional: {positives:.0%} of positives, {negatives:.0%} of negatives")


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
    measure_authenticity(responses, prompts)
    print(f"{name}: {size / (time.process_time() - started):,.0f} texts a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not (folder / "esconv").is_dir():
        parser.error(f"{folder} has no esconv folder")

    print_agreement("ESConv dev (features were chosen on it)", read_esconv(folder, "dev"))
    print_agreement("ESConv test", read_esconv(folder, "test"))
    print_agreement("iEval", read_ieval(folder))

    print()
    logs = read_log_responses(folder)
    for name, responses in logs.items():
        measured = measure_authenticity(responses)
        print(
            f"{name}: {len(measured)} responses, {(measured['score'] == 0).mean():.0%} score 0, "
            f"{measured['emotional'].mean():.1%} emotional, {measured['covered'].mean():.1%} covered"
        )
    print()
    print_speed("cut from tulu", logs["tulu"])
    print_speed("cut from ESConv dev", read_esconv(folder, "dev")["response"])


if __name__ == "__main__":
    main()
