"""Who works when, and which item each of them meets."""

import numpy as np
import pandas as pd

from audit_helpers.simulating.world import World

WORKING_DAYS = 15
SESSION_JUDGMENTS = 80
SECONDS_A_JUDGMENT = 60


def plan_work(world: World, rng: np.random.Generator) -> pd.DataFrame:
    """A row a judgment, in each rater's order: the rater's traits, the session's conditions and its duration."""
    stamina, busyness, pace = rng.normal(size=(3, world.raters))
    share = rng.uniform(0.7, 1.3, world.raters)
    if world.busiest_share:
        share[0] = share[1:].sum() * world.busiest_share / (1 - world.busiest_share)
    counts = np.diff(np.round(np.cumsum(share) / share.sum() * world.judgments), prepend=0).astype(int)
    sessions = [
        (rater, *session)
        for rater, count in enumerate(counts)
        for session in _sessions(world, count, stamina[rater], rng)
    ]
    rater, size, day, start = (np.array(column) for column in zip(*sessions, strict=True))
    strain = rng.normal(size=world.raters)
    table = pd.DataFrame(
        {
            "rater": rater,
            "session": np.arange(len(rater)),
            "day": day,
            "start": start * 60,
            "stamina": stamina[rater],
            "busyness": busyness[rater],
            "workload": rng.normal(100 + 20 * busyness[rater], 20).clip(min=10).round(),
            "stress": rng.normal(5 + strain[rater], 1.6).clip(1, 9).round(),
        }
    )
    work = table.loc[table.index.repeat(size)].reset_index(drop=True)
    seconds = SECONDS_A_JUDGMENT * np.exp(0.2 * pace[work["rater"]] + rng.normal(0, 0.45, len(work)))
    work["duration"] = np.round(seconds.clip(3, 600))
    work["position"] = work.groupby("session").cumcount()
    work["career"] = work.groupby("rater").cumcount()
    work["minutes"] = minutes_before(work)
    for workflow in world.workflows:
        work = workflow.schedule(work, rng)
    return work


def minutes_before(work: pd.DataFrame) -> pd.Series:
    return (work.groupby("session")["duration"].cumsum() - work["duration"]) / 60


def _sessions(
    world: World, count: int, stamina: float, rng: np.random.Generator
) -> list[tuple[int, int, float]]:
    typical = min(SESSION_JUDGMENTS * np.exp(0.35 * stamina), 160)
    number = 1 if world.one_session else min(max(2, round(count / typical)), max(count, 1))
    sizes = rng.multinomial(count, rng.dirichlet(np.full(number, 12.0)))
    days = max(5 if world.team_shock else WORKING_DAYS, number)
    day = np.sort(rng.choice(days, number, replace=False))
    start = rng.uniform(9, 9.2, number) if world.team_shock else rng.uniform(7.5, 16, number)
    return list(zip(sizes, day, start, strict=True))


def assign_items(world: World, work: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Number the items, in the order of the queue where there is one. No rater meets an item twice."""
    blur = 0.2 if world.queue else 0.25 if world.shared_conditions else 1e6
    order = np.argsort(work["minutes"].rank(pct=True).to_numpy() + rng.normal(0, blur, len(work)))
    item = np.arange(len(work)) // world.raters_per_item
    rater = work["rater"].to_numpy()
    for _ in range(30):
        twice = np.flatnonzero(pd.Index(item * world.raters + rater[order]).duplicated())
        if not len(twice):
            break
        nearby = (twice + rng.integers(-60, 60, len(twice))).clip(0, len(work) - 1)
        swapping = np.union1d(twice, nearby)
        order[swapping] = order[swapping[np.argsort(swapping + rng.normal(0, 60, len(swapping)))]]
    # What cannot be placed, as when one rater does half the work, becomes an item of its own.
    twice = pd.Index(item * world.raters + rater[order]).duplicated()
    numbers = np.empty(len(work), dtype=int)
    numbers[order] = np.unique(item * len(work) + twice * np.arange(len(work)), return_inverse=True)[1]
    for workflow in world.workflows:
        numbers = np.unique(workflow.assign(work, numbers, rng), return_inverse=True)[1]
    return numbers
