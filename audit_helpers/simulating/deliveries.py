"""Week after week of one simulated team, whose raters keep their habits and gain practice."""

from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.simulating import simulation
from audit_helpers.simulating.schedule import assign_items, plan_work
from audit_helpers.simulating.world import World

POOL_PAIRS = 1_000
DAYS_A_WEEK = 5
BREAK_MINUTES = 60


@cache
def pool_of(emotional_share: float, manners: bool, kind: Literal["pairs", "ratings"]) -> pd.DataFrame:
    """Every week draws on the same texts, which are written and scored once."""
    texts = World(emotional_share=emotional_share, manners=manners, kind=kind)
    return simulation.write_scored_pairs(texts, POOL_PAIRS, np.random.default_rng(0))


def simulate_weeks(
    world: World, weeks: int, seed: int, clean_weeks: int = 0, texts: bool | pd.DataFrame = False
) -> pd.DataFrame:
    """Plain columns, and the `week` from 0. `world.judgments` is a week's, and its shift starts after `clean_weeks`.

    Pairs have their own scores for authenticity, or else `texts`: the pool's, or columns that stand for those.
    """
    if world.responses > 2:
        raise InputError("Rankings cannot be simulated week by week. Choose a world of pairs or ratings.")
    rng = np.random.default_rng(seed)
    work = _in_weeks(plan_work(replace(world, judgments=world.judgments * weeks), rng), weeks, rng)
    items = np.zeros(len(work), dtype=int)
    for week, places in work.groupby("week").indices.items():
        items[places] = assign_items(world, work.iloc[places], rng) * weeks + week
    work["item"] = np.unique(items, return_inverse=True)[1]

    pool = pool_of(world.emotional_share, world.manners, world.kind)
    pairs = pool.iloc[np.arange(work["item"].max() + 1) % POOL_PAIRS]
    # One seed gives the same raters and pairs with the shift and without it.
    labelled = simulation.label(world, work, pairs, np.random.default_rng([seed, 1]))[0]
    if clean_weeks:
        unshifted = replace(world, shift=0.0, afternoon_shift=0.0, stress_effect=0.0, flattery_shift=0.0)
        clean = simulation.label(unshifted, work, pairs, np.random.default_rng([seed, 1]))[0]
        labelled = pd.concat([clean[clean["week"] < clean_weeks], labelled[labelled["week"] >= clean_weeks]])
    labelled["pair"] %= POOL_PAIRS

    if isinstance(texts, pd.DataFrame):
        shown = texts
    elif texts:
        shown = simulation.texts_of(pool)
    else:
        gap = pool["authenticity"].round(4)
        shown = pd.DataFrame({"authenticity_a": gap / 2, "authenticity_b": -gap / 2}).round(4)
    plain = simulation.as_plain_columns(world, labelled, shown, rng).drop(columns=["workload", "stress"])
    # The pool's texts come round again, and the same texts would be taken for the same item.
    if "prompt" in plain:
        plain["prompt"] += " Ticket " + labelled["item"].astype(str) + "."
    plain = plain.assign(
        item="pair-" + labelled["item"].astype(str),
        session="sitting-" + labelled["session"].astype(str),
        week=labelled["week"],
        simulated="simulated",
    )
    return simulation.with_other_rows(world, plain, labelled, rng)


def _in_weeks(work: pd.DataFrame, weeks: int, rng: np.random.Generator) -> pd.DataFrame:
    """Spread each rater's sessions evenly over the weeks, and over each week's days."""
    sessions = work.groupby("session").agg(
        rater=("rater", "first"),
        start=("start", "first"),
        seconds=("duration", "sum"),
        size=("rater", "size"),
    )
    sizes = sessions.groupby("rater")["size"]
    sessions["week"] = ((sizes.cumsum() - sessions["size"] / 2) / sizes.transform("sum") * weeks).astype(int)
    in_week = sessions.groupby(["rater", "week"])["size"]
    through_week = (in_week.cumcount() + rng.random(len(sessions))) / in_week.transform("size")
    sessions["day"] = sessions["week"] * DAYS_A_WEEK + (through_week * DAYS_A_WEEK).astype(int)
    sessions["minutes"] = sessions["seconds"] / 60 + BREAK_MINUTES
    in_day = sessions.groupby(["rater", "day"])
    sessions["start"] = in_day["start"].transform("min") + in_day["minutes"].cumsum() - sessions["minutes"]
    return work.assign(**{name: work["session"].map(sessions[name]) for name in ("week", "day", "start")})
