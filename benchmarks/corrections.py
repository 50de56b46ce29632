"""Measure what the corrections remove, against the simulated raters' own chances.

python benchmarks/corrections.py                    # every table, into docs/corrections.md
python benchmarks/corrections.py shift --logs 10    # chosen worlds, printed
"""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
from docs_table import markdown, write_table
from scipy.special import expit

from audit_helpers.corrections.bias import measure_bias
from audit_helpers.corrections.labels import METHODS, Labels, uncorrected
from audit_helpers.corrections.scope import audit_shifts, choose_scopes
from audit_helpers.corrections.training import ADVERSARIAL, MAJORITY, RAW, STATE_AWARE, Trainer
from audit_helpers.corrections.trl import trl_pairs
from audit_helpers.corrections.writing import corrected_table
from audit_helpers.findings.reward import STYLE_PENALTY, TEXT_PENALTY, fit_bradley_terry, pair_features
from audit_helpers.log.gaps import standard_gap
from audit_helpers.simulating.catalogue import EVERY_WORLD as CATALOGUE
from audit_helpers.simulating.simulation import TEXTS
from audit_helpers.simulating.trials import draw_trial
from audit_helpers.simulating.workflows_calendar import Teams
from audit_helpers.storage.table_files import write_table as write_file

DOCS = Path(__file__).resolve().parents[1] / "docs" / "corrections.md"
STYLES = ["authenticity", "length", "formatting"]
SHIFTED = ("shift", "stress", "afternoon", "demo", "queue-and-shift", "combined-and-shift", "thin-and-shift")
SHIFTED += ("ratings-shift", "warm-up", "slump", "opposite-teams")
CONFOUNDED = ("clean", "queue", "guessing", "combined", "guideline-change", "guideline-change-daily-survey")
CONFOUNDED += ("model-change", "turnover", "tie-breaker", "tie-breaker-at-random", "second-look-after-a-flag")
CONFOUNDED += ("rework", "put-off", "easy-first", "review", "thin-sorted", "ratings-squeeze")
WITH_MODELS = ("shift", "queue-and-shift")
EVERY_WORLD = CATALOGUE | {"queue-and-shift": replace(CATALOGUE["shift"], queue=True)}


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


def measure_labels(trial, bias, labels):
    log, ones, direction = trial.log, labels[RAW].weight, 1.0
    record = {"corrected": bool(bias.members), "effective": labels["reweight"].effective_share}
    if any(isinstance(each, Teams) for each in trial.raters.world.workflows):
        direction = Teams().direction(trial.work)[log.tested.index]
    for method in METHODS:
        record[method] = slope(log, labels[method], direction) - slope(log, labels[RAW], direction)
    if any(trial.raters.world.taste_effects.values()):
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
            pairs = trl_pairs(corrected_table(plain, [(log, own)]), log, bias.total).pairs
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


def run_trial(name, seed):
    trial, rng = draw_trial(EVERY_WORLD[name], seed), np.random.default_rng([1, seed])
    bias = measure_bias(trial.log, choose_scopes(audit_shifts(trial.log))[0].to_correct)
    labels = {RAW: uncorrected(bias)} | {method: correct(bias) for method, correct in METHODS.items()}
    record = {"world": name} | measure_labels(trial, bias, labels)
    if name in WITH_MODELS:
        record |= measure_models(trial, bias, labels, rng)
    return record | (measure_trl(trial, bias, labels) if name == "shift" else {})


def share(logs, gained, lost):
    """Of the mean loss, with the 95% margin."""
    if gained not in logs or logs[gained].isna().all():
        return "–"
    shares = 100 * logs[gained] / logs[lost].mean()
    return f"{shares.mean():.0f}% ± {1.96 * shares.sem():.0f}"


def tables(records):
    shifted, confounded, models = [], [], {}
    for name, logs in records.groupby("world", sort=False):
        row = {"world": name, "logs corrected": f"{logs['corrected'].mean():.0%}"}
        if "lost" not in logs or logs["lost"].isna().all():
            moved = {m: f"{logs[m].mean():+z.2f} ({logs[m].abs().mean():.2f})" for m in METHODS}
            confounded.append(row | moved)
            continue
        shifted.append(
            row
            | {"slope lost": f"{logs['lost'].mean():.1f}"}
            | {method: share(logs, method, "lost") for method in METHODS}
            | {"effective sample": f"{logs['effective'].mean():.0%} ({logs['effective'].min():.0%})"}
        )
        if name in WITH_MODELS:
            models[name] = {
                **{f"{t} labels": share(logs, f"model {t}", "model lost") for t in METHODS},
                **{f"{t}, from the TRL file alone": share(logs, f"trl {t}", "trl lost") for t in METHODS},
                "adversarial training": share(logs, "model adversarial", "model lost"),
                "state-aware, against majority vote": share(logs, "majority state-aware", "majority lost"),
            }
    found = {"shifted": pd.DataFrame(shifted), "confounded": pd.DataFrame(confounded)}
    return found | {"models": pd.DataFrame(models).rename_axis("trained on").reset_index()}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("worlds", nargs="*", help="any of the simulator's worlds")
    parser.add_argument("--logs", type=int, default=100, help="logs a world")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--records", type=Path, help="also write every log's result to this CSV")
    args = parser.parse_args()
    if unknown := set(args.worlds) - set(EVERY_WORLD):
        parser.error(f"no such world: {', '.join(unknown)}")
    records = []
    for name in args.worlds or (*SHIFTED, *CONFOUNDED):
        records += [run_trial(name, seed) for seed in range(args.first_seed, args.first_seed + args.logs)]
        print(name, file=sys.stderr, flush=True)
        if args.records:
            write_file(pd.DataFrame(records), args.records)
    for name, table in tables(pd.DataFrame(records)).items():
        if len(table):
            print(markdown(table), end="\n\n")
            if not args.worlds:
                write_table(DOCS, name, f"{markdown(table)}\n\n{args.logs} simulated logs a world.")


if __name__ == "__main__":
    main()
