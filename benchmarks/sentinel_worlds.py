"""Simulated raters who work through a queue with sentinels. They share no code with the plan or the audit."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.special import expit

from audit_helpers.log.sentinels import shipped_bank

SESSION_SIZE, TIES = 60, 0.1


@dataclass(frozen=True)
class World:
    shift: float = 0.0
    """In points per SD. A sentinel's replies are 2 SD apart."""
    tasks: int = 11_400
    raters: int = 30
    each_does_all: bool = False
    lockstep: bool = False
    """Every session is as long, so raters who each do all of the queue meet a sentinel at one minute."""
    own_queues: bool = False
    flaw: float = 1.8
    """What a mirror's flaw costs, in logits."""
    sorted_queue: bool = False
    """Each day's tasks get slower, and their first responses worse."""
    guessing: float = 0.0
    """The share of late answers that are blind."""
    late_ties: float = 0.0
    late_side: float = 0.0
    guideline: bool = False
    """Half way through, the style falls out of favour, and sessions get longer."""
    attrition: bool = False
    """Raters who dislike the style work longer sessions, and the others drop out."""
    practice: bool = False
    late_flaw: float = 0.0
    """How much more a flaw costs late, as a share."""


WORLDS = {
    "a shift against": World(shift=-7),
    "a shift in favour": World(shift=7),
    "a shift against, with blunt flaws": World(shift=-7, flaw=3.0),
    "a shift against, with guessing": World(shift=-7, guessing=0.3),
    "a shift against, a queue for each rater": World(shift=-7, own_queues=True),
    "a shift against, each rater does all": World(shift=-7, tasks=380, each_does_all=True),
    "no shift": World(),
    "a sorted queue": World(sorted_queue=True),
    "guessing": World(guessing=0.5),
    "guessing, with blunt flaws": World(guessing=0.5, flaw=3.0),
    "late ties and a drift to one side": World(late_ties=0.3, late_side=1.0),
    "a change of guideline": World(guideline=True),
    "attrition": World(attrition=True),
    "practice": World(practice=True),
    "sorted, guessing, guideline and attrition": World(
        sorted_queue=True, guessing=0.5, guideline=True, attrition=True
    ),
    "each rater does all": World(tasks=380, each_does_all=True),
    "each rater does all, in lockstep": World(tasks=380, each_does_all=True, lockstep=True),
    "late raters overlook flaws": World(late_flaw=-0.8),
    "late raters punish flaws more": World(late_flaw=0.8),
}


def work_through(queue: pd.DataFrame, world: World, rng: np.random.Generator) -> pd.DataFrame:
    """A row an answer. `queue` has each slot's `sentinel` (or -1), `mirror`, `styled_a` and its rater's `queue`."""
    taste = rng.normal(0, 0.4, world.raters)
    work = _sit_down(len(queue), taste, world, rng)
    if world.own_queues:
        work = work[work["career"] < np.bincount(queue["queue"])[work["rater"]]]
        slot = np.searchsorted(queue["queue"], work["rater"]) + work["career"]
    elif world.each_does_all:
        work = work[work["career"] < len(queue)]
        slot = work["career"]
    else:
        work = work.sort_values("seconds").head(len(queue))
        slot = np.arange(len(work))
    work = work.assign(slot=slot).join(queue, on="slot").reset_index(drop=True)
    return work.assign(for_a=_answer(work, taste, world, rng))


def _sit_down(slots: int, taste: np.ndarray, world: World, rng: np.random.Generator) -> pd.DataFrame:
    """A session a day for each rater, and more of them than the queue needs."""
    usual_days = slots / SESSION_SIZE / (1 if world.each_does_all else world.raters)
    rater, day = np.divmod(np.arange(world.raters * (days := int(1.7 * usual_days) + 3)), days)
    length = (
        rng.normal(0, 0.3, len(day))
        + 0.5 * world.guideline * (day > usual_days / 2)
        - world.attrition * taste[rater]
    )
    sizes = np.maximum(SESSION_SIZE * np.exp(length * (not world.lockstep)), 5).astype(int)
    sizes[world.attrition & (taste[rater] > 0.2) & (day > usual_days / 2)] = 0
    session = np.repeat(np.arange(len(day)), sizes)
    work = pd.DataFrame({"session": session, "rater": rater[session], "day": day[session]})
    work["position"], work["career"] = (work.groupby(name).cumcount() for name in ("session", "rater"))
    pace = rng.normal(0, 0.2, world.raters)[work["rater"]] + world.sorted_queue * work["position"] / 150
    took = pd.Series(50 * np.exp(pace + rng.normal(0, 0.4, len(work))))
    work["minutes"] = (took.groupby(session).cumsum() - took) / 60
    opened = 3600 * (24 * day + rng.uniform(8, 14, len(day)))
    return work.assign(seconds=opened[session] + 60 * work["minutes"] + took)


def _answer(work: pd.DataFrame, taste: np.ndarray, world: World, rng: np.random.Generator) -> np.ndarray:
    """1 for a, 0.5 for a tie and 0 for b."""
    fresh, late = work["minutes"].quantile([0.1, 0.9])
    lateness = ((work["minutes"] - fresh) / (late - fresh)).to_numpy()
    tired, rater, is_sentinel = lateness.clip(0, 1.2), work["rater"], (work["sentinel"] >= 0).to_numpy()
    appeal = 0.9 + taste[rater] + rng.normal(0, 0.6, work["sentinel"].max() + 1)[work["sentinel"]]
    appeal -= world.flaw * (1 + world.late_flaw * (tired - 0.5)) * work["mirror"].to_numpy()
    appeal -= world.guideline * (work["seconds"] > work["seconds"].median()).to_numpy()
    appeal -= world.practice * 0.3 * (np.log1p(work["career"].to_numpy()) - 5)
    blind, tie = 0.05 + world.guessing * tired, TIES + world.late_ties * tired
    centred = lateness - lateness[is_sentinel].mean()
    moved, sighted = (1 + 0.3 * rng.normal(size=world.raters)[rater]) * centred, (1 - blind) * (1 - tie)

    def points(logits: float) -> float:
        """What so many logits do to the win rate on sentinels, from fresh to late."""
        change = sighted * (expit(appeal + logits * moved) - expit(appeal))
        return 100 * np.polyfit(centred[is_sentinel], change[is_sentinel], 1)[0]

    if world.shift:
        appeal += moved * optimize.brentq(lambda logits: points(logits) - 2 * world.shift, -4, 4, xtol=1e-3)
    ordinary = rng.normal(size=work["slot"].max() + 1)[work["slot"]] - world.sorted_queue * (lateness - 0.5)
    lean = np.where(is_sentinel, np.where(work["styled_a"], appeal, -appeal), ordinary)
    lean += rng.normal(0.1, 0.2, world.raters)[rater] + world.late_side * tired
    for_a = rng.random(len(work)) < blind / 2 + (1 - blind) * expit(lean)
    return np.where(rng.random(len(work)) < tie, 0.5, for_a)


def factual_tasks(count: int) -> pd.DataFrame:
    """Tasks with no emotional content."""
    number = pd.Series(range(count)).astype(str)
    return pd.DataFrame(
        {
            "task_id": "t-" + number.str.zfill(7),
            "topic": np.resize(["parts", "orders", "returns"], count),
            "prompt": "Where is part " + number + " kept?",
            "response_a": "Part " + number + " is in the north store.",
            "response_b": "Look for part " + number + " on the second shelf of the south store.",
        }
    )


def carry_out(folder: Path, world: World, rng: np.random.Generator) -> pd.DataFrame:
    """A log of just the texts, raters, times and answers, from the queue of a plan with the shipped bank."""
    tasks = pd.read_json(folder / "queue.jsonl", lines=True)
    bank = pd.DataFrame(map(vars, shipped_bank()))
    pair = pd.Index(bank["prompt"]).get_indexer(tasks["prompt"])
    queue = pd.DataFrame(
        {
            "sentinel": pair,
            "mirror": (bank["kind"] == "mirror").to_numpy()[pair],
            "styled_a": tasks["response_a"].isin(bank["styled"]),
            "queue": pd.factorize(tasks["planned_queue"])[0] if world.own_queues else 0,
        }
    )
    work = work_through(queue, world, rng)
    shown = tasks[["prompt", "response_a", "response_b"]].take(work["slot"]).reset_index(drop=True)
    return shown.assign(
        rater="sim-" + work["rater"].astype(str),
        time=pd.Timestamp("2026-03-02", tz="UTC") + pd.to_timedelta(work["seconds"].round(), unit="s"),
        choice=work["for_a"].map({1.0: "a", 0.5: "tie", 0.0: "b"}),
    )
