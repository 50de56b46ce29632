"""Simulated rankings of three or four responses, by Plackett and Luce's model: each pair is won as if shown alone."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd

from audit_helpers.simulating.choices import Raters
from audit_helpers.simulating.texts import CANDIDATES
from audit_helpers.simulating.workflow import GAPS
from audit_helpers.simulating.world import World

_LETTERS = np.array(list("ABCD"), dtype=object)


def rank(
    world: World, work: pd.DataFrame, responses: pd.DataFrame, rng: np.random.Generator
) -> tuple[pd.DataFrame, Raters]:
    """`work` with each row repeated for each pair of its `answer`, and with the pair's `vote` and the `ranking`.

    `responses` has a row a response, and each prompt's are together.
    """
    size, task, count = world.responses, work["item"].to_numpy(), work["item"].max() + 1
    first_row = CANDIDATES * rng.permutation(len(responses) // CANDIDATES)[:count]
    values = responses[GAPS].to_numpy()[first_row[:, None] + np.arange(size)]
    values[:, :, GAPS.index("quality")] += rng.normal(0, 0.5, (count, size))  # merit that no text shows
    a, b = np.array(list(combinations(range(size), 2))).T
    pairs = work.loc[work.index.repeat(len(a))].reset_index(names="answer")
    pairs[GAPS] = (values[:, a] - values[:, b])[task].reshape(-1, len(GAPS))
    pairs = pairs.assign(
        item=(task[:, None] * len(a) + np.arange(len(a))).ravel(),
        pair=first_row[task].repeat(len(a)),
        swapped=False,
    )
    raters = Raters(world, pairs, rng)
    worth = _worth(raters.utility(), size)
    worth[rng.random(len(work)) < raters.blind()[:: len(a)]] = 0
    worth += rng.gumbel(size=worth.shape)
    return pairs.assign(
        vote=np.where(worth[:, a] > worth[:, b], 1, -1).ravel(),
        ranking=_spelt(worth),
    ), raters


def right_rankings(logits: np.ndarray, size: int) -> np.ndarray:
    """For each pair, the ranking that the logits of its answer's pairs imply."""
    return _spelt(_worth(logits, size))


def _worth(logits: np.ndarray, size: int) -> np.ndarray:
    """A row an answer. Its first pairs set response A against each of the others, which places them all."""
    behind_first = logits.reshape(-1, comb(size, 2))[:, : size - 1]
    return np.column_stack([np.zeros(len(behind_first)), -behind_first])


def _spelt(worth: np.ndarray) -> np.ndarray:
    """Such as "B > A > C", once for each pair."""
    orders = [" > ".join(order) for order in _LETTERS[np.argsort(-worth)]]
    return np.array(orders, dtype=object).repeat(comb(worth.shape[1], 2))


def side_by_side(responses: pd.DataFrame, size: int) -> pd.DataFrame:
    """The rows that begin a prompt get its responses, as response_a, response_b and so on."""
    texts = responses["response"]
    shown = {
        f"response_{letter.lower()}": texts.shift(-place) for place, letter in enumerate(_LETTERS[:size])
    }
    return responses[["prompt"]].assign(**shown)
