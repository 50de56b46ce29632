"""Many simulated logs, quickly: texts are written, scored and embedded once, and every log draws on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from audit_helpers.estimating.reward import embed_words
from audit_helpers.measuring.log import Log, build_log
from audit_helpers.measuring.texts import TextMeasurer
from audit_helpers.reading import Reading, read_log
from audit_helpers.settings import Settings
from audit_helpers.simulating.choices import Raters
from audit_helpers.simulating.schedule import assign_items, plan_work
from audit_helpers.simulating.simulation import TEXTS, as_plain_columns, label, write_scored_pairs
from audit_helpers.simulating.world import World

POOL_STEP = 6_000


class Pool:
    def __init__(self, size: int, emotional_share: float) -> None:
        self.pairs = write_scored_pairs(size, emotional_share, np.random.default_rng(0))
        measurer = TextMeasurer()
        self.measured = measurer(self.pairs[TEXTS])
        self.sample = measurer.sample
        self._vectors: pd.DataFrame | None = None

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """The default text features, fitted to the pool in place of each log."""
        if self._vectors is None:
            distinct = pd.unique(self.pairs[["response_a", "response_b"]].to_numpy().ravel())
            self._vectors = pd.DataFrame(embed_words(list(distinct)), pd.Index(distinct, dtype=object))
        return self._vectors.loc[pd.Index(texts, dtype=object)].to_numpy()


@dataclass(frozen=True, eq=False)
class Trial:
    """A simulated log beside what made it. The log's judgments are `work`'s rows, in order."""

    log: Log
    work: pd.DataFrame
    raters: Raters
    pool: Pool


_pool = cache(Pool)


def draw_trial(world: World, seed: int | Sequence[int], settings: Settings | None = None) -> Trial:
    settings, rng = settings or Settings(), np.random.default_rng(seed)
    work = plan_work(world, rng)
    work["item"] = assign_items(world, work, rng)
    pool = _pool(int(work["item"].max() // POOL_STEP + 1) * POOL_STEP, world.emotional_share)
    work, raters = label(world, work, pool.pairs, rng)
    plain = as_plain_columns(world, work, pool.measured, rng).reset_index(drop=True)
    if world.graded:
        spelt = plain[["rater", "time", "choice"]].assign(item=np.arange(len(plain)))
        plain["choice"] = read_log(spelt, settings).judgments["choice"]
    reading = Reading.of(plain.assign(dimension="overall", simulated="simulated"))
    return Trial(build_log(reading, pool.sample, settings), work, raters, pool)
