"""What a delivery holds beside the choice: sites, grades, scores, rationales, pre-labels, reviews and a judge."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import expit

from audit_helpers.simulating.choices import HIGHEST, LOWEST, solve_logits
from audit_helpers.simulating.schedule import minutes_before
from audit_helpers.simulating.texts import phrase_book
from audit_helpers.simulating.world import Workflow, as_answers, fresh_to_late, other_way_round

# Columns that a workflow may add to the work, and that the tool then writes down.
RECORDED = ["skipped_before", "site", "team", "score_a", "score_b", "rationale", "prelabel", "review"]
SITES = ("north", "south", "east", "west")
RUSHING_SITE = "south"
# Rushing shortens the very minutes that bring it on, so the two are settled in turn.
_RUSHING_ROUNDS = 4
# From -3 to 3.
_BETTER = ("slightly better", "better", "much better")
_GRADES = (*(f"B is {how}" for how in reversed(_BETTER)), "tie", *(f"A is {how}" for how in _BETTER))


@dataclass(frozen=True)
class Sites(Workflow):
    """Raters work at four sites of equal size."""

    late_pace: float = 1.0
    """The time that a late judgment takes at RUSHING_SITE, as a share of a fresh one's."""

    def schedule(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        work = work.assign(site=np.array(SITES, dtype=object)[work["rater"] % len(SITES)])
        unhurried = work["duration"]
        for _ in range(_RUSHING_ROUNDS):
            hurried = unhurried * self.late_pace ** fresh_to_late(work["minutes"].to_numpy())
            work["duration"] = hurried.round().clip(lower=3).where(work["site"] == RUSHING_SITE, unhurried)
            work["minutes"] = minutes_before(work)
        return work


@dataclass(frozen=True)
class SevenGrades(Workflow):
    """Raters say how much better their choice is. The more helpful it is, the stronger the grade."""

    strength_shift: float = 0.0
    """Points of all judgments in the strongest grade, from fresh to late."""

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        vote = work["vote"].to_numpy()
        habit = rng.normal(0, 0.4, work["rater"].max() + 1)[work["rater"]]
        conviction = 0.6 * vote * work["quality"].to_numpy() + habit
        lateness = fresh_to_late(work["minutes"].to_numpy())
        lateness -= lateness.mean()

        def strongest(logits: float) -> np.ndarray:
            return np.abs(vote) * expit(conviction - 1.3 + logits * lateness)

        logits = solve_logits(strongest, lateness, self.strength_shift, "in the strongest grade")
        lesser = np.where(rng.random(len(work)) < expit(conviction), 2, 1)
        return work.assign(strength=np.where(rng.random(len(work)) < strongest(logits), 3, lesser))

    def record(self, plain: pd.DataFrame, work: pd.DataFrame) -> pd.DataFrame:
        return plain.assign(choice=np.array(_GRADES, dtype=object)[3 + work["vote"] * work["strength"]])


class OwnScores(Workflow):
    """Raters also score each response from 1 to 5, mostly in line with their choice."""

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        level = rng.normal(3.2, 0.6, work["item"].max() + 1)[work["item"]]
        lead = 1.4 * work["vote"] + rng.normal(0, 0.7, len(work))
        scores = {"score_a": level + lead / 2, "score_b": level - lead / 2}
        return work.assign(**{name: score.round().clip(1, 5).astype(int) for name, score in scores.items()})


class Rationales(Workflow):
    """Raters give one to three model-written sentences of reasons. Some raters write more than others."""

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        wordiness = rng.uniform(0.2, 0.8, work["rater"].max() + 1)[work["rater"]]
        sentences = 1 + rng.binomial(2, wordiness)
        orders = list(permutations(phrase_book()["rationale"]["reasons"], 3))
        texts = np.array([[" ".join(order[:count]) for count in range(4)] for order in orders], dtype=object)
        return work.assign(rationale=texts[rng.integers(len(orders), size=len(work)), sentences])


def _happens(work: pd.DataFrame, fresh: float, late: float, rng: np.random.Generator) -> np.ndarray:
    """With a chance that moves in a straight line through the session."""
    return rng.random(len(work)) < fresh + (late - fresh) * fresh_to_late(work["minutes"].to_numpy())


@dataclass(frozen=True)
class CopiedRationales(Workflow):
    """Raters write a new rationale for each item, or paste the last one that they wrote."""

    fresh: float = 0.05
    late: float = 0.05
    """The chances of pasting."""

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        clauses = [rng.choice(options, len(work)) for options in phrase_book()["rationale"]["clauses"]]
        new = pd.Series([" ".join(parts) for parts in zip(*clauses, strict=True)], work.index)
        pasted = _happens(work, self.fresh, self.late, rng)
        return work.assign(rationale=new.mask(pasted).groupby(work["rater"]).ffill().fillna(new))


JUDGE = "sim-judge"
# What the tool records of a person, and so not of a model.
_A_RATERS_OWN = ["workload", "stress", "duration", "session", *RECORDED]


def _for_each_item(work: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Standard normal noise in favour of response a, the same whichever way round an item is shown."""
    return rng.normal(size=work["item"].max() + 1)[work["item"]] * np.where(work["swapped"], -1, 1)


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
        accepted = _happens(work, self.fresh, self.late, rng)
        answer = "rating" if "rating" in work else "vote"
        return work.assign(prelabel=shown, **{answer: work[answer].mask(accepted, shown)})


@dataclass(frozen=True)
class Overturned(Workflow):
    """Raters sometimes slip, and give the opposite answer. A reviewer checks some answers, and mends every slip."""

    fresh: float = 0.08
    late: float = 0.08
    """The chances of a slip."""
    reviewed: float = 0.3

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        answer = "rating" if "rating" in work else "vote"
        meant, either = work[answer], rng.choice([-1, 1], len(work))
        opposite = LOWEST + HIGHEST - meant if answer == "rating" else -meant
        slip = opposite.where(opposite != meant, meant + either)
        slipped = _happens(work, self.fresh, self.late, rng)
        review = meant.where(rng.random(len(work)) < self.reviewed)
        return work.assign(review=review, **{answer: meant.mask(slipped, slip)})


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
