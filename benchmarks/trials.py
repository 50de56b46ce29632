"""Many simulated logs, quickly: texts are written, scored and embedded once, and every log draws on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import ceil

import numpy as np
import pandas as pd

from audit_helpers.findings.reward import embed_words
from audit_helpers.log.build import build_log
from audit_helpers.log.log import Log
from audit_helpers.reading import Reading, read_log
from audit_helpers.scoring.texts import TextMeasurer
from audit_helpers.settings import Settings
from audit_helpers.simulating.choices import HIGHEST, LOWEST, Raters
from audit_helpers.simulating.schedule import assign_items, plan_work
from audit_helpers.simulating.simulation import (
    as_plain_columns,
    label,
    rows_needed,
    texts_of,
    with_other_rows,
    write_scored_pairs,
)
from audit_helpers.simulating.world import World

POOL_STEP = 6_000


class Pool:
    def __init__(self, texts: World, size: int) -> None:
        self.pairs = write_scored_pairs(texts, size, np.random.default_rng(0))
        self.measurer = TextMeasurer()
        self._vectors: pd.DataFrame | None = None

    @cached_property
    def measured(self) -> pd.DataFrame:
        return self.measurer(texts_of(self.pairs).rename(columns={"response": "response_a"}))

    @property
    def sample(self) -> pd.DataFrame:
        return self.measurer.sample

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """The default text features, fitted to the pool in place of each log."""
        if self._vectors is None:
            distinct = pd.unique(self.pairs.filter(like="response").to_numpy().ravel())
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
    size = ceil(rows_needed(world, work) / POOL_STEP) * POOL_STEP
    of_texts = {name: getattr(world, name) for name in ("emotional_share", "manners", "kind", "responses")}
    pool = _pool(World(tie_rate=0, **of_texts), size)
    work, raters = label(world, work, pool.pairs, rng)
    if world.kind == "ratings":
        plain = as_plain_columns(world, work, pool.pairs[[]], rng).reset_index(drop=True)
        plain = plain.join(pool.measured.iloc[work["pair"]].reset_index(drop=True))
        plain = plain.assign(place=(plain["rating"] - LOWEST) / (HIGHEST - LOWEST), dimension="overall")
        reading = Reading(
            plain.assign(simulated="simulated"), kind="ratings", scales={"overall": (LOWEST, HIGHEST)}
        )
        return Trial(build_log(reading, pool.sample, settings), work, raters, pool)
    if world.graded or {"ranking", "site", "strength", "rationale"} & set(work):
        # These columns need the reader, which takes longer. No text is scored twice.
        plain = as_plain_columns(world, work, texts_of(pool.pairs, world.responses), rng)
        plain = with_other_rows(world, plain.assign(simulated="simulated"), work, rng)
        reading = read_log(plain.reset_index(drop=True), settings, pool.measurer)
        # The measurer also remembers the texts of earlier trials.
        log = build_log(reading, pool.sample, settings)
        own = log.pairs["pair_key"].isin(log.judgments["pair_key"])
        tables = replace(log.tables, pairs=log.pairs[own].reset_index(drop=True))
        return Trial(replace(log, tables=tables), work, raters, pool)
    plain = as_plain_columns(world, work, pool.measured, rng)
    if "skipped_before" not in plain:  # The reader would turn the skips back into this column.
        plain = with_other_rows(world, plain, work, rng)
    plain = plain.reset_index(drop=True)
    reading = Reading(plain.assign(dimension="overall", simulated="simulated"), sides_recorded=True)
    return Trial(build_log(reading, pool.sample, settings), work, raters, pool)
