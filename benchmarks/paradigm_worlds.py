"""Simulated panels whose paradigm is healthy, or fails in a known way. Each seed draws another shape of panel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from audit_helpers.log.build import build_log
from audit_helpers.log.log import Log
from audit_helpers.reading import Reading
from audit_helpers.settings import Settings

_EXTENSION = {"paradigm": "extension", "aggregation": "majority"}
_EVIDENCE = {"paradigm": "evidence", "aggregation": "distribution"}
_AUTHORITY = {"paradigm": "authority", "aggregation": "vote"}
_ANSWERABLE = {**_AUTHORITY, "accountable": "the policy lead", "appeal": "a yearly review"}


@dataclass(frozen=True)
class Scenario:
    declaration: dict[str, Any]
    flag: str | None = None
    """The flag that should be raised."""
    camps: bool = False
    minority: tuple[float, float] = (0.25, 0.5)
    """The range of the smaller camp's share of the raters."""
    camps_logged: bool = False
    guessers: bool = False
    tastes: bool = False
    removes: str | None = None
    """Raters who match `others`, or `gold`, least are let go."""
    conforms: bool = False
    seats: str | None = None
    """A `fair` or `skewed` share for each declared group."""


SCENARIOS = {
    "extension, raters differ in accuracy": Scenario(_EXTENSION),
    "extension, one team guesses or clicks one side": Scenario(_EXTENSION, guessers=True),
    "evidence, personal tastes": Scenario(_EVIDENCE, tastes=True),
    "evidence, two camps kept": Scenario(_EVIDENCE, camps=True),
    "authority, recruited to the shares": Scenario(_ANSWERABLE, camps=True, seats="fair"),
    "evidence settled by gold": Scenario(
        _EVIDENCE | {"aggregation": "gold"}, "extension_as_evidence", tastes=True
    ),
    "evidence, dissenters removed": Scenario(
        _EVIDENCE, "extension_as_evidence", camps=True, minority=(0.15, 0.3), removes="others"
    ),
    "evidence, lowest agreers removed from near-even camps": Scenario(
        _EVIDENCE, "extension_as_evidence", camps=True, minority=(0.35, 0.5), removes="others"
    ),
    "evidence, removed for missing gold": Scenario(
        _EVIDENCE, "extension_as_evidence", camps=True, removes="gold"
    ),
    "evidence, raters learn to conform": Scenario(
        _EVIDENCE, "extension_as_evidence", tastes=True, conforms=True
    ),
    "authority, no groups named": Scenario(_ANSWERABLE, "authority_without_representation"),
    "authority, skewed panel": Scenario(_ANSWERABLE, "authority_without_representation", seats="skewed"),
    "authority, no one accountable": Scenario(_AUTHORITY, "authority_without_representation", seats="fair"),
    "extension, camps by team": Scenario(_EXTENSION, "evidence_as_extension", camps=True, camps_logged=True),
    "extension, camps not logged": Scenario(_EXTENSION, "evidence_as_extension", camps=True),
}


def simulate_panel(
    scenario: Scenario, seed: int | Sequence[int], raters: int | None = None, each: int | None = None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A log in plain columns, and its [dimensions.overall] table. `each` is the typical rater's number of judgments."""
    rng = np.random.default_rng(seed)
    raters = raters or int(rng.integers(20, 81))
    work = _schedule(rng, raters, each or int(rng.integers(100, 301)))
    minority = rng.permutation(raters) < rng.uniform(*scenario.minority) * raters
    team = minority if scenario.camps_logged else rng.permutation(minority)
    work = _choose(rng, work, scenario, minority, team)
    if scenario.removes:
        work = _remove_lowest(rng, work, scenario.removes)
    declaration = dict(scenario.declaration)
    rater, side = work["rater"].to_numpy(), work["side"].to_numpy()
    spelt = np.array(["b", "tie", "a"])
    log = pd.DataFrame(
        {
            "rater": np.array([f"sim-rater-{number:03}" for number in range(raters)])[rater],
            "item": work["item"].to_numpy(),
            "time": pd.Timestamp("2026-03-02 09:00", tz="UTC")
            + pd.to_timedelta(work["minute"].to_numpy(), "min"),
            "choice": spelt[work["lean"].to_numpy() * side + 1],
            "model_a": np.where(side > 0, "one", "other"),
            "model_b": np.where(side > 0, "other", "one"),
            "gold": np.where(work["has_gold"], spelt[work["truth"].to_numpy() * side + 1], None),
            "team": np.where(team[rater], "south", "north"),
            "simulated": "panel",
        }
    )
    if scenario.seats:
        declaration["affected_groups"], group = _recruit(rng, raters, scenario.seats == "skewed")
        log["group"] = group[rater]
    return log, declaration


def as_log(table: pd.DataFrame, declaration: dict[str, Any]) -> Log:
    """What `load` would make of a simulated panel, without the cost of parsing it."""
    reading = Reading(table.assign(dimension="overall"), sides_recorded=True)
    return build_log(reading, pd.DataFrame(), Settings(dimensions={"overall": declaration}))


def _schedule(rng: np.random.Generator, raters: int, each: int) -> pd.DataFrame:
    """Uneven workloads, late joiners, raters who leave for no reason, and pairs that stay open for days or weeks."""
    days = rng.integers(10, 41)
    joins = np.where(rng.random(raters) < rng.uniform(0, 0.5), rng.uniform(0, 0.6, raters), 0)
    quits = rng.random(raters) < rng.uniform(0, 0.2)
    stays = (1 - joins) * np.where(quits, rng.uniform(0.2, 0.8, raters), 1)
    counts = np.maximum(each * stays * rng.lognormal(0, rng.uniform(0, 0.6), raters), 10).astype(int)
    rater = np.repeat(np.arange(raters), counts)
    done = np.concatenate([np.arange(count) for count in counts])
    career = done / counts[rater]
    day = np.floor((joins[rater] + stays[rater] * career) * days)
    work = pd.DataFrame({"rater": rater, "done": done, "day": day})
    work["minute"] = day * 24 * 60 + work.groupby(["rater", "day"]).cumcount() * 1.5
    queue = day / days + rng.normal(0, rng.choice([0.2, 0.5, 10]), len(work))
    work["item"] = np.argsort(np.argsort(queue)) // rng.choice([3, 3, 4, 5, 7])
    return work.assign(experience=np.minimum(done / each, 1))


def _choose(
    rng: np.random.Generator, work: pd.DataFrame, scenario: Scenario, minority: np.ndarray, team: np.ndarray
) -> pd.DataFrame:
    rater, item = work["rater"].to_numpy(), work["item"].to_numpy()
    raters, items = len(minority), item.max() + 1
    quality = rng.normal(0, 1, items)
    view = quality[item]
    if scenario.camps:
        contested = rng.random(items) < rng.uniform(0.3, 0.7)
        view = np.where(contested[item] & minority[rater], -view, view)
    if scenario.tastes:
        personal = (
            rng.normal(0, rng.uniform(0.4, 0.8), (raters, 3))[rater] * rng.normal(0, 1, (items, 3))[item]
        ).sum(axis=1)
        view = view + personal
    skill = rng.uniform(2.5, 5) * rng.lognormal(0, rng.uniform(0.1, 0.6), raters)
    favourite_side = rng.normal(0, rng.uniform(0, 0.5), raters)
    if scenario.guessers:
        skill[team] *= rng.uniform(0, 0.3)
        favourite_side[team] += rng.normal(rng.uniform(0, 2), 1.5, team.sum())
    side = rng.choice([-1, 1], len(work)) if rng.random() < 0.5 else np.ones(len(work), dtype=int)
    lean = np.where(rng.random(len(work)) < expit(skill[rater] * view + favourite_side[rater] * side), 1, -1)
    tie_rate = rng.choice([0, 0.1, 0.25]) * rng.uniform(0, 2, raters)
    lean[rng.random(len(work)) < tie_rate[rater] * np.exp(-(view**2))] = 0
    truth = np.where(quality > 0, 1, -1)[item]
    if scenario.conforms:
        lean = np.where(rng.random(len(work)) < rng.uniform(0.6, 0.95) * work["experience"], truth, lean)
    gold_share = rng.uniform(0.1, 0.3) if scenario.removes == "gold" else rng.choice([0, 0.1])
    return work.assign(lean=lean, side=side, truth=truth, has_gold=(rng.random(items) < gold_share)[item])


def _remove_lowest(rng: np.random.Generator, work: pd.DataFrame, basis: str) -> pd.DataFrame:
    """A review part of the way through lets the lowest scorers so far go."""
    review = work["day"].quantile(rng.uniform(0.25, 0.5))
    if basis == "gold":
        score = (work["lean"] == work["truth"]).where(work["has_gold"])
    else:
        by_item = work.groupby("item")["lean"]
        score = work["lean"] * (by_item.transform("sum") - work["lean"]) / (by_item.transform("size") - 1)
    scores = score[work["day"] <= review].astype(float).groupby(work["rater"]).mean()
    removed = scores.nsmallest(round(rng.uniform(0.2, 0.35) * work["rater"].nunique())).index
    return work[~work["rater"].isin(removed) | (work["day"] <= review)]


def _recruit(rng: np.random.Generator, raters: int, skewed: bool) -> tuple[dict[str, float], np.ndarray]:
    """Seats go by quota, except for a fifth that go to whoever applies."""
    names = np.array(["young", "middle", "old", "carers"][: rng.integers(2, 5)])
    shares = 0.15 + rng.dirichlet(np.full(len(names), 3)) * (1 - 0.15 * len(names))
    recruited = shares.copy()
    if skewed:
        recruited[0] *= rng.uniform(0, 0.3)
        recruited[1:] *= (1 - recruited[0]) / recruited[1:].sum()
    by_quota = round(0.8 * raters)
    places = np.concatenate([(np.arange(by_quota) + 0.5) / by_quota, rng.random(raters - by_quota)])
    group = names[np.searchsorted(np.cumsum(recruited)[:-1], rng.permutation(places))]
    return dict(zip(names.tolist(), shares.tolist(), strict=True)), group
