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


def shared_view(world: World, work: pd.DataFrame) -> pd.Series:
    """Logits for response a, for the average rater when fresh and with no favourite side."""
    styles = world.taste * work["authenticity"] + _LENGTH * work["length"] + _FORMATTING * work["formatting"]
    return world.merit * work["quality"] + styles


def solve_logits(change: Callable[[float], float], points: float, where: str) -> float:
    """The logits at which `change` gives this many points."""
    if not points:
        return 0.0
    limit = points / 2
    if (change(limit) - points) * points < 0:
        raise InputError(f"A change of {points:g} points {where} does not fit this log. Plant a smaller one.")
    return optimize.brentq(lambda logits: change(logits) - points, 0, limit, xtol=5e-3)


class Raters:
    """`work` has a row a judgment, with the gaps `authenticity`, `length`, `formatting` and `quality` as shown."""

    def __init__(self, world: World, work: pd.DataFrame, rng: np.random.Generator) -> None:
        self.world, self.gap, self.length = world, work["authenticity"].to_numpy(), work["length"].to_numpy()
        rater, hour = work["rater"].to_numpy(), ((work["start"] + work["minutes"]) / 60).to_numpy()
        self.states = {
            "minutes": fresh_to_late(work["minutes"].to_numpy()),
            "stress": fresh_to_late(work["stress"].to_numpy()),
            "afternoon": (hour >= AFTERNOON).astype(float),
        }
        for workflow in world.workflows:
            self.states["minutes"] = workflow.tiredness(work, self.states["minutes"])
        side, taste, length, formatting, care, moved = rng.normal(size=(6, world.raters))[:, rater]
        stamina = work["stamina"].to_numpy()
        taste = world.taste + 0.2 * taste
        if world.long_session_taste:
            taste -= 0.4 * stamina
        if world.busy_taste:
            taste -= 0.4 * work["busyness"].to_numpy()
        if world.practice:
            taste -= 0.2 * (np.log1p(work["career"].to_numpy()) - 4.5)
        if world.team_shock:
            day = work["day"].to_numpy()
            hit, jump = rng.uniform(9, 11, day.max() + 1)[day], rng.normal(0, 0.6, day.max() + 1)[day]
            taste += jump * (np.abs(hour - hit) < 0.5)
        merit = work["quality"].to_numpy() * world.merit
        self._steady = merit + 0.1 + 0.2 * side + taste * self.gap + (_LENGTH + 0.15 * length) * self.length
        self._steady += (_FORMATTING + 0.1 * formatting) * work["formatting"].to_numpy()
        self._steady += sum(workflow.lean(work) for workflow in world.workflows)
        self._careless = 0.1 * expit(care) + 0.5 * expit(2 * stamina - 1) * world.long_session_careless
        self._at_random = rater < world.careless_raters
        self._moved = 1 + SUSCEPTIBILITY * moved
        self._logits = dict.fromkeys(self.states, 0.0)
        for manner, points in world.manner_shifts.items():
            if points:
                self._plant_manner(work[manner].to_numpy(), points)
        for state, points in world.taste_effects.items():
            self._plant(state, points)
        for workflow in world.workflows:
            self._moved = self._moved * workflow.direction(work)

    def chances(self, **changed: np.ndarray | float) -> np.ndarray:
        """Of a, tie and b. `changed` replaces a state behind a planted effect, or the minutes behind tired
        `habits` (side and length) or behind `noise` (guessing and ties)."""
        blind, tired = self.blind(**changed), changed.get("noise", self.states["minutes"])
        tie = np.clip(self.world.tie_rate + 0.15 * (tired + 0.1) * self.world.tired_ties, 0, 0.95)
        for_a = blind / 2 + (1 - blind) * expit(self.utility(**changed))
        return np.column_stack(np.broadcast_arrays((1 - tie) * for_a, tie, (1 - tie) * (1 - for_a)))

    def utility(self, **changed: np.ndarray | float) -> np.ndarray:
        """Logits for response a."""
        states = {name: changed.get(name, state) for name, state in self.states.items()}
        moved = sum(self._logits[name] * (state - self.states[name].mean()) for name, state in states.items())
        habits = self.length * self.world.tired_short + self.world.tired_side
        tired = changed.get("habits", self.states["minutes"])
        return self._steady + self._moved * moved * self.gap - 0.9 * tired * habits

    def blind(self, **changed: np.ndarray | float) -> np.ndarray:
        """The chance of a guess."""
        tired = changed.get("noise", self.states["minutes"])
        guessing = (self._careless + 0.35 * (tired + 0.1) * self.world.guessing).clip(0, 0.95)
        return np.where(self._at_random, 1.0, guessing)

    def change_in_win_rate(self, state: str) -> float:
        """Points for 1 SD of the gap, from the planted effect of this state alone."""
        along = (self.states[state] - self.states[state].mean()) * self.gap
        logits, planted = self._logits[state], self.chances()
        self._logits[state] = 0.0
        change = (planted - self.chances()) @ [1, 0.5, 0]
        self._logits[state] = logits
        return float(100 * along @ change / max(along @ along, 1e-12))

    def _plant(self, state: str, points: float) -> None:
        def change(logits: float) -> float:
            self._logits[state] = logits
            return self.change_in_win_rate(state)

        self._logits[state] = solve_logits(change, points, f"with {state}")

    def _plant_manner(self, gap: np.ndarray, points: float) -> None:
        """Raters are indifferent to the manner a little way into a session. Any earlier, and a large change
        would not always fit below 100%."""
        lateness, steady, before = self.states["minutes"] - 0.2, self._steady, self.chances()
        along = (lateness - lateness.mean()) * gap

        def change(logits: float) -> float:
            self._steady = steady + logits * self._moved * lateness * gap
            return 100 * along @ ((self.chances() - before) @ [1, 0.5, 0]) / max(along @ along, 1e-12)

        change(solve_logits(change, points, "in a manner"))


LOWEST, HIGHEST = 1, 5


def one_response_a_row(pairs: pd.DataFrame) -> pd.DataFrame:
    """As many distinct responses as there are pairs, each with its `quality`. Raters ignore their manners."""
    sides = [
        pairs[["prompt", "category"]].assign(
            response=pairs[f"response_{side}"], quality=pairs[f"quality_{side}"]
        )
        for side in "ab"
    ]
    responses = pd.concat(sides).sort_index(kind="stable").drop_duplicates(["prompt", "response"])
    return responses.head(len(pairs)).reset_index(drop=True).assign(flattery=0.0, sales_pitch=0.0)


def draw_ratings(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each step up the scale is won with the chance that the response would win a pair.

    So the mean place on the scale is that chance, and a planted shift has the same size in both kinds of log.
    """
    return LOWEST + rng.binomial(HIGHEST - LOWEST, chances @ [1, 0.5, 0])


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
