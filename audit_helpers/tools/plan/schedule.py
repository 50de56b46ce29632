"""Who judges which pair, when, and on which side."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

REPEAT_SHARE = 0.05
START_HOURS = (9, 15)


@dataclass(frozen=True)
class Shape:
    raters: int
    sessions: int
    """For each rater."""
    session_size: int
    least_overlap: int
    most_pairs: int | None = None

    @property
    def judgments(self) -> int:
        return self.raters * self.sessions * self.session_size

    @property
    def first_looks(self) -> int:
        """For each rater. The rest of their work is repeats."""
        work, most_repeats = self.sessions * self.session_size, self.session_size // 2
        fresh = work - min(math.ceil(REPEAT_SHARE * work), most_repeats)
        # A multiple of the overlap gives every pair the same number of raters.
        even = fresh - fresh % self.least_overlap
        return even if work - even <= most_repeats else fresh

    @property
    def repeats(self) -> int:
        return self.sessions * self.session_size - self.first_looks

    @property
    def pairs(self) -> int:
        wanted = self.raters * self.first_looks // self.least_overlap
        return min(wanted, self.most_pairs or wanted)

    @property
    def overlap(self) -> float:
        """Raters a pair, on average."""
        return self.raters * self.first_looks / self.pairs


def write_schedule(shape: Shape, rng: np.random.Generator) -> pd.DataFrame:
    """A row a judgment, in each rater's order. All numbers start at 0.

    Columns: `rater`, `session`, `position`, `pair`, `swapped`, `repeat`, `survey` (answered just before this
    judgment) and `start_hour` (of the session).
    """
    pair, lateness = _deal_pairs(shape, rng)
    size, work = shape.session_size, shape.sessions * shape.session_size
    placed = np.empty((shape.raters, work), dtype=int)
    first_look = np.tile(np.arange(work), (shape.raters, 1))
    for rater in range(shape.raters):
        again, earlier = _place_repeats(shape, rng)
        free = np.setdiff1d(np.arange(work), again)
        by_position = free[np.argsort(free % size + rng.random(len(free)))]
        placed[rater, by_position] = pair[rater, np.argsort(lateness[rater])]
        placed[rater, again], first_look[rater, again] = placed[rater, earlier], earlier

    slot, step = np.divmod(np.arange(shape.judgments), work)
    schedule = pd.DataFrame(
        {"rater": slot, "session": step // size, "position": step % size, "pair": placed.ravel()}
    )
    repeat = first_look.ravel() != step
    # Left, right, right, left from fresh to late: each pair's sides are even, and do not follow the session.
    rank = (
        schedule[~repeat].groupby("pair")["position"].rank(method="first").reindex(schedule.index).fillna(0)
    )
    swapped = (rank.to_numpy() % 4 >= 2) ^ (rng.random(shape.pairs) < 0.5)[schedule["pair"]]
    return schedule.assign(
        swapped=swapped[slot * work + first_look.ravel()] ^ repeat,
        repeat=repeat,
        survey=schedule["position"].isin([0, size // 2]),
        start_hour=_start_hours(shape, rng)[slot, step // size],
    )


def _deal_pairs(shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each rater's pairs, and how late in a session (0 to 1) each should come.

    In each round, some pairs stand in a ring and the raters at even steps around it, in a new random order.
    Each takes the pairs ahead of them, the nearest to judge fresh and the farthest late. So no rater meets
    a pair twice, and a pair's raters are spread evenly from fresh to late.
    """
    rounds = max(shape.first_looks // math.ceil(shape.overlap), 1)
    looks = np.arange(rounds + 1) * shape.first_looks // rounds
    rings = looks * shape.pairs // shape.first_looks
    pairs, lateness = [], []
    for count, first, ring in zip(np.diff(looks), rings[:-1], np.diff(rings), strict=True):
        ahead, stands = np.arange(count), rng.permutation(shape.raters) * ring // shape.raters
        pairs.append(first + (stands[:, None] + ahead) % ring)
        lateness.append((ahead + rng.random((shape.raters, count))) / count)
    return np.hstack(pairs), np.hstack(lateness)


def _place_repeats(shape: Shape, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The steps that are second looks, and those that they repeat: a session earlier, from its other end."""
    size = shape.session_size
    from_an_end = rng.choice(size // 2, shape.repeats, replace=False)
    position = np.where(rng.random(shape.repeats) < 0.5, from_an_end, size - 1 - from_an_end)
    session = 1 + np.arange(shape.repeats) % (shape.sessions - 1)
    return session * size + position, (session - 1) * size + size - 1 - position


def _start_hours(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """If every session began at one hour, time in the session could not be told from the hour of day."""
    first, last = START_HOURS
    spread = (np.arange(shape.sessions) + rng.random((shape.raters, 1))) / shape.sessions
    return rng.permuted(first + (spread * (last - first + 1)).astype(int), axis=1)
