"""Simulated deliveries that a model or a reviewer had a hand in: pre-labels, reviews and a judge's verdicts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from audit_helpers.simulating.ratings import HIGHEST, LOWEST
from audit_helpers.simulating.workflow import Workflow, as_answers, chance_by_minutes, other_way_round

JUDGE = "sim-judge"
# What the tool records of a person, and so not of a model.
_A_RATERS_OWN = [
    *("workload", "stress", "duration", "session", "site", "team", "skipped_before"),
    *("rationale", "score_a", "score_b", "prelabel", "review"),
]


def _for_each_item(work: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Standard normal noise in favour of response a, the same whichever way round an item is shown."""
    return rng.normal(size=work["item"].max() + 1)[work["item"]] * np.where(work["swapped"], -1, 1)


def _answer_column(work: pd.DataFrame) -> str:
    return "rating" if "rating" in work else "vote"


def _models_answer(work: pd.DataFrame, logits: np.ndarray) -> np.ndarray:
    if "rating" in work:
        return np.round(LOWEST + (HIGHEST - LOWEST) * expit(logits)).astype(int)
    return np.where(logits > 0, 1, -1)


@dataclass(frozen=True)
class Prelabels(Workflow):
    """Raters are shown a model's answer, which the log records. Sometimes they accept it unread."""

    fresh: float = 0.3
    late: float = 0.3
    """The chances of accepting it unread."""
    warmth: float = 0.0
    """The model's taste for authenticity, in logits for 1 SD of the gap."""

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        view = work["quality"] + 0.5 * work["length"] + self.warmth * work["authenticity"]
        shown = _models_answer(work, view.to_numpy() + 2 * _for_each_item(work, rng))
        accepted = rng.random(len(work)) < chance_by_minutes(work, self.fresh, self.late)
        answer = _answer_column(work)
        return work.assign(prelabel=shown, **{answer: work[answer].mask(accepted, shown)})

    def record(self, plain: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
        return plain.assign(prelabel=work["prelabel"] if "rating" in work else as_answers(work["prelabel"]))


@dataclass(frozen=True)
class Overturned(Workflow):
    """Raters sometimes slip, and give the opposite answer. A reviewer checks some answers, and mends every slip."""

    fresh: float = 0.08
    late: float = 0.08
    """The chances of a slip."""
    reviewed: float = 0.3

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        answer = _answer_column(work)
        meant, either = work[answer], rng.choice([-1, 1], len(work))
        opposite = LOWEST + HIGHEST - meant if answer == "rating" else -meant
        slip = opposite.where(opposite != meant, meant + either)
        slipped = rng.random(len(work)) < chance_by_minutes(work, self.fresh, self.late)
        review = meant.where(rng.random(len(work)) < self.reviewed)
        return work.assign(review=review, **{answer: meant.mask(slipped, slip)})

    def record(self, plain: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
        return plain.assign(review=work["review"] if "rating" in work else as_answers(work["review"]))


@dataclass(frozen=True)
class Judge(Workflow):
    """A model also judges the items, in a batch each night. No rater sees its verdicts."""

    share: float = 1.0
    """Of the items."""
    both_ways: bool = True
    """It sees each pair twice, with the sides swapped."""
    merit: float = 1.6
    """As for `World`. The judge also has views of its own, which are as strong."""
    first: float = 0.4
    """Logits for the response that it is shown first."""
    step: float = 0.0
    """Logits added to `first` in the later half of its verdicts."""

    def add_rows(self, plain: pd.DataFrame, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        seen = work.loc[plain["time"].sort_values().index].drop_duplicates("item")
        seen = seen[rng.random(len(seen)) < self.share]
        rows = plain.loc[seen.index].drop(columns=_A_RATERS_OWN, errors="ignore")
        view = self.merit * (seen["quality"] + _for_each_item(seen, rng))
        view += 0.8 * seen["length"] + 0.3 * seen["authenticity"]
        if self.both_ways and "choice" in rows:
            rows, view = pd.concat([rows, other_way_round(rows, True)]), pd.concat([view, -view])
        night = rows["time"].dt.floor("D")
        time = night + pd.to_timedelta(2 * night.groupby(night.to_numpy()).cumcount().to_numpy(), unit="s")
        lean = self.first + self.step * (time > time.median()).to_numpy()
        verdict = _models_answer(seen, view.to_numpy() + lean + rng.logistic(size=len(rows)))
        answer = {"rating": verdict} if "rating" in rows else {"choice": as_answers(verdict)}
        rows = rows.assign(rater=JUDGE, time=time.array, machine=True, **answer)
        return pd.concat([plain.assign(machine=False), rows], ignore_index=True)
