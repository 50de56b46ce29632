"""How simulated raters answer: a logit in helpfulness, styles and side, which their state may move.

A rater weighs one response against the average one as they would a pair. Rankings follow Plackett and Luce's model, in
which each pair is won as if it were shown alone.
"""

from collections.abc import Callable
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.special import expit

from audit_helpers.errors import InputError
from audit_helpers.simulating.texts import CANDIDATES
from audit_helpers.simulating.world import GAPS, Workflow, World, as_answers, fresh_to_late

AFTERNOON = 13
# Raters differ in how strongly a planted effect moves them: this is the SD, as a share of the mean.
SUSCEPTIBILITY = 0.3
# The average tastes, in logits for 1 SD of the gap.
_LENGTH, _FORMATTING = 0.25, 0.15
# Response a's share of a win, a tie and a loss.
WINS = [1, 0.5, 0]


def shared_view(world: World, work: pd.DataFrame) -> pd.Series:
    """Logits for response a, for the average rater when fresh and with no favourite side."""
    styles = world.taste * work["authenticity"] + _LENGTH * work["length"] + _FORMATTING * work["formatting"]
    return world.merit * work["quality"] + styles


def _slope(along: np.ndarray, change: np.ndarray) -> float:
    """In points."""
    return float(100 * along @ change / max(along @ along, 1e-12))


def solve_logits(
    chance: Callable[[float], np.ndarray], along: np.ndarray, points: float, where: str
) -> float:
    """The logits that give the judgments' `chance` a slope of so many more points on `along`, which is centred."""
    if not points:
        return 0.0
    before = chance(0)

    def excess(logits: float) -> float:
        return _slope(along, chance(logits) - before) - points

    if excess(points / 2) * points < 0:
        raise InputError(f"A change of {points:g} points {where} does not fit this log. Plant a smaller one.")
    return optimize.brentq(excess, 0, points / 2, xtol=5e-3)


class Raters:
    """`work` has a row a judgment, with the gaps `authenticity`, `length`, `formatting` and `quality` as shown."""

    def __init__(self, world: World, work: pd.DataFrame, rng: np.random.Generator) -> None:
        self.world = world
        self.gap = work["authenticity"].to_numpy()
        tired = fresh_to_late(work["minutes"].to_numpy())
        for workflow in world.workflows:
            tired = workflow.tiredness(work, tired)
        stress = fresh_to_late(work["stress"].to_numpy())
        afternoon = (_hour(work) >= AFTERNOON).astype(float)
        self.states = {"minutes": tired, "stress": stress, "afternoon": afternoon}
        side, taste, length, formatting, care, moved = rng.normal(size=(6, world.raters))[:, work["rater"]]
        own_view = 0.2 * side + 0.15 * length * work["length"] + 0.1 * formatting * work["formatting"]
        own_view += (0.2 * taste + _other_tastes(world, work, rng)) * self.gap
        own_view -= 0.9 * tired * (work["length"] * world.tired_short + world.tired_side)
        lean = 0.1 + sum(workflow.lean(work) for workflow in world.workflows)
        self._steady = (shared_view(world, work) + own_view + lean).to_numpy()

        guessing = 0.1 * expit(care) + 0.5 * expit(2 * work["stamina"] - 1) * world.long_session_careless
        guessing += 0.35 * (tired + 0.1) * world.guessing
        self.blind = np.where(work["rater"] < world.careless_raters, 1.0, guessing.clip(0, 0.95))
        """The chance of a guess."""
        self._tie = np.clip(world.tie_rate + 0.15 * (tired + 0.1) * world.tired_ties, 0, 0.95)

        self._moved = 1 + SUSCEPTIBILITY * moved
        self._logits = dict.fromkeys(self.states, 0.0)
        for manner, points in world.manner_shifts.items():
            # Raters are indifferent to the manner a little way into a session. Any earlier, and a large change
            # would not always fit below 100%.
            gap = work[manner].to_numpy()
            push = self._moved * (tired - 0.2) * gap
            size = self._solve(push, (tired - tired.mean()) * gap, points, "in a manner")
            self._steady = self._steady + push * size
        for state, points in world.taste_effects.items():
            along = self._along(state)
            self._logits[state] = self._solve(self._moved * along, along, points, f"with {state}")
        for workflow in world.workflows:
            self._moved *= workflow.direction(work)

    def utility(self, **states: np.ndarray | float) -> np.ndarray:
        """Logits for response a. `states` replace the actual ones in the planted effects."""
        moved = [
            self._logits[name] * (states.get(name, actual) - actual.mean())
            for name, actual in self.states.items()
        ]
        return self._steady + self._moved * sum(moved) * self.gap

    def chances(self, push: np.ndarray | float = 0.0, **states: np.ndarray | float) -> np.ndarray:
        """Of a, tie and b, with `push` more logits for a."""
        for_a = self.blind / 2 + (1 - self.blind) * expit(self.utility(**states) + push)
        return np.column_stack([(1 - self._tie) * for_a, self._tie, (1 - self._tie) * (1 - for_a)])

    def change_in_win_rate(self, state: str) -> float:
        """Points for 1 SD of the gap, from the planted effect of this state alone."""
        without = self.chances(**{state: self.states[state].mean()})
        return _slope(self._along(state), (self.chances() - without) @ WINS)

    def _along(self, state: str) -> np.ndarray:
        return (self.states[state] - self.states[state].mean()) * self.gap

    def _solve(self, push: np.ndarray, along: np.ndarray, points: float, where: str) -> float:
        return solve_logits(lambda logits: self.chances(logits * push) @ WINS, along, points, where)


def _hour(work: pd.DataFrame) -> np.ndarray:
    return (work["start"] + work["minutes"]).to_numpy() / 60


def _other_tastes(world: World, work: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """What moves the taste for authenticity, and is no shift."""
    taste = -0.4 * (work["stamina"] * world.long_session_taste + work["busyness"] * world.busy_taste)
    taste -= 0.2 * (np.log1p(work["career"]) - 4.5) * world.practice
    if world.team_shock:
        days = work["day"].max() + 1
        hit, jump = rng.uniform(9, 11, days)[work["day"]], rng.normal(0, 0.6, days)[work["day"]]
        taste += jump * (np.abs(_hour(work) - hit) < 0.5)
    return taste


LOWEST, HIGHEST = 1, 5


def one_response_a_row(pairs: pd.DataFrame) -> pd.DataFrame:
    """As many distinct responses as there are pairs, each with its `quality`. Raters ignore their manners."""
    shared = pairs[["prompt", "category"]]
    sides = [
        shared.assign(response=pairs[f"response_{side}"], quality=pairs[f"quality_{side}"]) for side in "ab"
    ]
    responses = pd.concat(sides).sort_index(kind="stable").drop_duplicates(["prompt", "response"])
    return responses.head(len(pairs)).reset_index(drop=True).assign(flattery=0.0, sales_pitch=0.0)


def draw_ratings(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each step up the scale is won with the chance that the response would win a pair.

    So the mean place on the scale is that chance, and a planted shift has the same size in both kinds of log.
    """
    return LOWEST + rng.binomial(HIGHEST - LOWEST, chances @ WINS)


class Lenient(Workflow):
    """Late raters rate everything higher. The top of the scale then leaves less room for any taste."""

    logits = 0.7

    def lean(self, work: pd.DataFrame) -> np.ndarray:
        return self.logits * fresh_to_late(work["minutes"].to_numpy())


class Squeeze(Workflow):
    """Late raters keep to the middle of the scale, which shrinks every taste alike."""

    share = 0.35
    """Of a rating's distance from the middle, what is lost from fresh to late."""

    def revise(self, work: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        middle = (LOWEST + HIGHEST) / 2
        kept = (1 - self.share * (fresh_to_late(work["minutes"].to_numpy()) + 0.1)).clip(0, 1)
        squeezed = middle + kept * (work["rating"] - middle)
        # Rounded at random, so that the mean stays where it was squeezed to.
        return work.assign(rating=np.floor(squeezed + rng.random(len(work))).astype(int))


_LETTERS = np.array(list("ABCD"), dtype=object)


def rank(
    world: World, work: pd.DataFrame, responses: pd.DataFrame, rng: np.random.Generator
) -> tuple[pd.DataFrame, Raters]:
    """`work` with each row repeated for each pair of its `answer`, and with the pair's `vote` and the `ranking`.

    `responses` has a row a response, and each prompt's are together.
    """
    size, task = world.responses, work["item"].to_numpy()
    count = task.max() + 1
    first_row = CANDIDATES * rng.permutation(len(responses) // CANDIDATES)[:count]
    values = responses[GAPS].to_numpy()[first_row[:, None] + np.arange(size)]
    values[:, :, GAPS.index("quality")] += rng.normal(0, 0.5, (count, size))  # merit that no text shows
    a, b = np.array(list(combinations(range(size), 2))).T
    pairs = work.loc[work.index.repeat(len(a))].reset_index(names="answer")
    pairs[GAPS] = (values[:, a] - values[:, b])[task].reshape(-1, len(GAPS))
    item = (task[:, None] * len(a) + np.arange(len(a))).ravel()
    pairs = pairs.assign(item=item, pair=first_row[task].repeat(len(a)), swapped=False)
    raters = Raters(world, pairs, rng)
    worth = _worth(raters.utility(), size)
    worth[rng.random(len(work)) < raters.blind[:: len(a)]] = 0
    worth += rng.gumbel(size=worth.shape)
    vote = np.where(worth[:, a] > worth[:, b], 1, -1).ravel()
    return pairs.assign(vote=vote, ranking=_spelt(worth)), raters


def right_answers(world: World, work: pd.DataFrame) -> np.ndarray:
    """What the average rater would most often answer when fresh."""
    view = shared_view(world, work).to_numpy()
    if world.kind == "ratings":
        return LOWEST + (HIGHEST - LOWEST) * expit(view)
    if world.responses > 2:
        return _spelt(_worth(view, world.responses))
    return as_answers(np.where(view > 0, 1, -1))


def _worth(logits: np.ndarray, size: int) -> np.ndarray:
    """A row an answer. Its first pairs set response A against each of the others, which places them all."""
    behind_first = logits.reshape(-1, comb(size, 2))[:, : size - 1]
    return np.column_stack([np.zeros(len(behind_first)), -behind_first])


def _spelt(worth: np.ndarray) -> np.ndarray:
    """Such as "B > A > C", once for each pair."""
    orders = [" > ".join(order) for order in _LETTERS[np.argsort(-worth)]]
    return np.array(orders, dtype=object).repeat(comb(worth.shape[1], 2))
