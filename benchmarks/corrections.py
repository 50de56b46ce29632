"""Measure what the corrections remove, and the harm that they do, against the simulated raters' own chances.

python benchmarks/corrections.py                            # every world, into docs/corrections.csv
python benchmarks/corrections.py shift --logs 10 --models   # chosen worlds, printed, with reward models
"""

import argparse
import os
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
from scipy.special import expit
from trials import draw_trial

from audit_helpers.corrections.bias import measure_bias
from audit_helpers.corrections.labels import METHODS, Labels, uncorrected
from audit_helpers.corrections.models import ADVERSARIAL, MAJORITY, RAW, STATE_AWARE, Trainer
from audit_helpers.corrections.scope import audit_shifts, choose_scopes
from audit_helpers.corrections.writing import corrected_table, trl_pairs
from audit_helpers.findings.reward import (
    STYLE_PENALTY,
    TEXT_PENALTY,
    fit_bradley_terry,
    pair_features,
    tested_styles,
)
from audit_helpers.log.gaps import standard_gap
from audit_helpers.simulating.calendars import Teams
from audit_helpers.simulating.catalogue import EVERY_WORLD as CATALOGUE
from audit_helpers.simulating.simulation import TEXTS
from audit_helpers.storage.results import write_table

DOCS = Path(__file__).resolve().parents[1] / "docs" / "corrections.csv"
STYLES = ["authenticity", "length", "formatting"]
SMALL = {"raters": 16, "judgments": 3000}
EVERY_WORLD = CATALOGUE | {"queue-and-shift": replace(CATALOGUE["shift"], queue=True)}
EVERY_WORLD |= {
    f"{name}-small": replace(world, **SMALL) for name, world in EVERY_WORLD.items() if "-" not in name
}
EVERY_WORLD["ratings-shift-small"] = replace(CATALOGUE["ratings-shift"], **SMALL)
# How many logs each world gets. A small log is quick, and is seldom acted on.
LOGS = {"shift": 40, "shift-small": 150, "warm-up": 40, "clean-small": 150, "clean": 60}
LOGS |= {"ratings-shift": 15, "ratings-shift-small": 30}
LOGS |= dict.fromkeys(("stress", "afternoon", "queue-and-shift", "slump", "opposite-teams"), 10)
LOGS |= dict.fromkeys(("queue", "guessing", "guideline-change", "tie-breaker", "ratings-squeeze"), 10)


def chances(trial, fresh):
    """Of a, tie and b for each judgment: in its actual states, or in the lowest ones."""
    lowest = {name: state.min() for name, state in trial.raters.states.items()}
    return trial.raters.chances(**(lowest if fresh else {}))[trial.work.index]


def for_first(trial, fresh):
    """The chances of the item's first response, a tie and its second, for each tested judgment."""
    tested = trial.log.tested
    shown = chances(trial, fresh)[tested.index]
    return np.where(tested[["side"]] > 0, shown, shown[:, ::-1])


def slope(log, labels, direction=1.0):
    """Points of preference for 1 SD of authenticity, net of the side and the other styles.

    `direction` is -1 for raters whom the shift moves the opposite way, or their errors would cancel the others'.
    """
    terms = np.column_stack([*(standard_gap(log, style) for style in STYLES), log.tested["side"]])
    terms = np.column_stack([terms[:, 0] * direction, terms if np.ndim(direction) else terms[:, 1:]])
    root = np.sqrt(labels.weight)
    return 100 * np.linalg.lstsq(terms * root[:, None], (labels.first - 0.5) * root)[0][0]


def largest_change(log, labels, besides):
    """The most that either method moves the side or any taste other than the planted one, in points."""
    styles = tested_styles(log)
    terms = np.column_stack([*(standard_gap(log, style) for style in styles), log.tested["side"]])

    def tastes(own):
        root = np.sqrt(own.weight)
        return 100 * np.linalg.lstsq(terms * root[:, None], (own.first - 0.5) * root)[0]

    moved = np.max([np.abs(tastes(labels[method]) - tastes(labels[RAW])) for method in METHODS], axis=0)
    return max(size for name, size in zip([*styles, "side"], moved, strict=True) if name != besides)


def measure_labels(trial, bias, labels):
    log, ones, direction = trial.log, labels[RAW].weight, 1.0
    record = {"corrected": bool(bias.members), "effective": labels["reweight"].effective_share}
    if any(isinstance(each, Teams) for each in trial.raters.world.workflows):
        direction = Teams().direction(trial.work)[log.tested.index]
    for method in METHODS:
        record[method] = slope(log, labels[method], direction) - slope(log, labels[RAW], direction)
    planted = any(trial.raters.world.taste_effects.values())
    record["harm"] = largest_change(log, labels, besides="authenticity" if planted else None)
    if planted:
        fresh, actual = (Labels(for_first(trial, when) @ [1, 0.5, 0], ones) for when in (True, False))
        record["lost"] = slope(log, fresh, direction) - slope(log, actual, direction)
    return record


@cache
def pool_features(pool):
    """Each text's features, by prompt and response; and the gaps of every pair in the pool."""
    sides = []
    for side in "ab":
        styles = pool.measured[[f"text_{style}_{side}" for style in STYLES]].to_numpy()
        sides.append(np.hstack([styles, pool.embed(pool.pairs[f"response_{side}"].tolist())]))
    scale = np.sqrt(((sides[0] - sides[1]) ** 2).mean(axis=0))
    texts = pd.concat([pool.pairs["prompt"] + "\n" + pool.pairs[f"response_{side}"] for side in "ab"])
    by_text = pd.DataFrame(np.vstack(sides) / scale, pd.Index(texts, dtype=object))
    return by_text[~by_text.index.duplicated()], (sides[0] - sides[1]) / scale


def sensitivity_after_training(trial, gaps, labels, weights=1.0):
    """A reward model's predicted points for 1 SD of authenticity, on prompts that are not in the log."""
    penalty = np.where(np.arange(gaps.shape[1]) < len(STYLES), STYLE_PENALTY, TEXT_PENALTY)
    coefficients = fit_bradley_terry(gaps, labels, penalty, weights)[0]
    pairs = trial.pool.pairs
    unseen = pool_features(trial.pool)[1][~pairs["prompt"].isin(pairs["prompt"].iloc[trial.work["pair"]])]
    return 100 * np.linalg.lstsq(unseen[:, : len(STYLES)], expit(unseen @ coefficients) - 0.5)[0][0]


def measure_trl(trial, bias, labels):
    """Write each file, read it back, and train on nothing else."""
    log, work = trial.log, trial.work.reset_index(drop=True)
    by_text, pool_gaps = pool_features(trial.pool)
    plain = trial.pool.pairs[TEXTS].iloc[work["pair"]].reset_index(drop=True)
    plain.loc[work["swapped"], TEXTS[1:]] = plain.loc[work["swapped"], TEXTS[:0:-1]].to_numpy()
    plain["choice"] = log.judgments["choice"]
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, own in labels.items():
            path = Path(folder, f"{name}.parquet")
            pairs = trl_pairs(corrected_table(plain, [(log, own)]), log, bias.total, plain[[]])[0]
            pairs.to_parquet(path)
            pairs = pd.read_parquet(path)
            chosen, rejected = (
                by_text.loc[(pairs["prompt"] + "\n" + pairs[text]).astype(object)].to_numpy()
                for text in ("chosen", "rejected")
            )
            found[name] = sensitivity_after_training(trial, chosen - rejected, np.ones(len(pairs)))
    gaps = pool_gaps[work["pair"]] * np.where(work[["swapped"]], -1, 1)
    fresh, actual = (
        sensitivity_after_training(trial, gaps, a / (a + b), a + b)
        for a, _, b in (chances(trial, when).T for when in (True, False))
    )
    return {"trl lost": fresh - actual} | {f"trl {method}": found[method] - found[RAW] for method in METHODS}


def measure_models(trial, bias, labels, rng):
    """The notebook's models, against the same models trained on the raters' own chances."""
    log = trial.log
    features, seen = pair_features(log, trial.pool.embed), np.ones(len(log.tested), dtype=bool)

    def sensitivity(training, own):
        lean = expit(features.gaps @ Trainer(bias, features, own).train(training, seen)) - 0.5
        return 100 * np.linalg.lstsq(features.gaps[:, : len(STYLES)], lean)[0][0]

    # The two truths share their draws, so that only the shift separates them.
    draws, truth = rng.random((len(seen), 1)), {}
    for when in (True, False):
        first = 1 - (draws > for_first(trial, when).cumsum(axis=1)[:, :2]).sum(axis=1) / 2
        own = {RAW: Labels(first, labels[RAW].weight)}
        truth[when] = np.array([sensitivity(RAW, own), sensitivity(MAJORITY, own)])
    raw, lost = sensitivity(RAW, labels), truth[True] - truth[False]
    record = {"model lost": lost[0], "majority lost": lost[1]}
    for training in (*METHODS, ADVERSARIAL):
        record[f"model {training}"] = sensitivity(training, labels) - raw if bias.members else 0.0
    return record | {"majority state-aware": sensitivity(STATE_AWARE, labels) - sensitivity(MAJORITY, labels)}


def run_trial(name, seed, with_models):
    trial, rng = draw_trial(EVERY_WORLD[name], seed), np.random.default_rng([1, seed])
    bias = measure_bias(trial.log, choose_scopes(audit_shifts(trial.log))[0].to_correct)
    labels = {RAW: uncorrected(bias)} | {method: correct(bias) for method, correct in METHODS.items()}
    record = {"world": name} | measure_labels(trial, bias, labels)
    if with_models:
        record |= measure_models(trial, bias, labels, rng) | measure_trl(trial, bias, labels)
    return record


def summary(logs):
    """Shares are in percent. `removed` is of the slope that the planted effect took, over the logs acted on."""
    acted = logs[logs["corrected"]]
    row = {"world": logs["world"].iloc[0], "simulated_logs": len(logs), "altered": len(acted)}
    row |= {"other_tastes_moved_mean": logs["harm"].mean(), "other_tastes_moved_most": logs["harm"].max()}
    if "lost" in logs:
        row |= {
            "slope_lost": logs["lost"].mean(),
            "wrong_way": int((acted["normalise"] * acted["lost"] < 0).sum()),
        }
        for method in METHODS:
            removed = 100 * acted[method] / acted["lost"]
            row |= {f"{method}_removed": removed.mean(), f"{method}_removed_most": removed.max()}
            row[f"{method}_removed_over_all_logs"] = removed.sum() / len(logs)
    for name in logs.filter(regex="^(model|trl|majority) (?!lost)"):
        row[name] = 100 * logs[name].mean() / logs[f"{name.split()[0]} lost"].mean()
    return row


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("worlds", nargs="*", help="any of the simulator's worlds, or shift-small")
    parser.add_argument("--logs", type=int, help="logs a world")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument(
        "--models", action="store_true", help="also train reward models; for pairs with a shift"
    )
    args = parser.parse_args()
    if unknown := set(args.worlds) - set(EVERY_WORLD):
        parser.error(f"no such world: {', '.join(unknown)}")
    rows = []
    for name in args.worlds or LOGS:
        seeds = range(args.first_seed, args.first_seed + (args.logs or LOGS.get(name, 20)))
        rows.append(summary(pd.DataFrame([run_trial(name, seed, args.models) for seed in seeds])))
        print(pd.Series(rows[-1]).to_string(), end="\n\n", flush=True)
    if not args.worlds:
        write_table(pd.DataFrame(rows).round(2), DOCS)


if __name__ == "__main__":
    main()
