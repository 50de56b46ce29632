"""The shift on sentinels, tested by redrawing the slots that chance gave them.

In a pure pair the replies differ only in the style. In a mirror the styled reply also has a flaw, so it usually
loses. Along the session, each kind's win rate has the slope

    shift + pull × (the kind's win rate − 50%)

since noise pulls both kinds toward 50%, while a change of taste moves both one way. Two kinds give the shift.

If answers do not depend on the slot, a log in which a sentinel fell elsewhere in its session is as likely as
this one. A redraw moves each pair round its session by a random share of it. All looks at the pair move by the
same share, because raters who work through one queue meet it at much the same minute.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from audit_helpers.model.absorbing import group_means
from audit_helpers.model.effect import ALPHA
from audit_helpers.model.power import Precision

REDRAWS = 120
# A sentinel's replies are taken to be this many SDs apart, so it shows this many times a shift per SD.
CONTRAST = 2
# The standard error, in points, that one answer with no ties is worth. It allows for the cost of `borne_out`.
SE_OF_ONE = 145.0
# A pair's or a rater's mean counts half after this many answers.
SHRINK = 20
# Unless pure pairs win this much more often than mirrors, the two cannot show noise.
LEAST_APART = 0.1
# A plan was not followed if this share of sentinels, beyond chance, come straight after another, or if a kind's
# mean lateness is this far from its sessions'.
MOST_IN_A_ROW, MOST_LEAN, BEYOND_CHANCE = 0.4, 0.05, 0.0005
# The shifts, in points, on which the e-value bets in equal parts.
BETS = np.array([-16.0, -8.0, -4.0, 4.0, 8.0, 16.0])


class Slots(NamedTuple):
    """Every judgment, sentinel or not, in the order of work. Each session's are together."""

    session: np.ndarray
    lateness: np.ndarray
    """On a scale on which fresh and late are 1 apart."""


class Answers(NamedTuple):
    """The answers to sentinels. Pairs, raters and sides are numbered from 0."""

    slot: np.ndarray
    pair: np.ndarray
    rater: np.ndarray
    side: np.ndarray
    mirror: np.ndarray
    won: np.ndarray
    """1, 0.5 or 0, as the styled reply won, tied or lost."""


@dataclass(frozen=True)
class Slope:
    """A change from fresh to late, in points. `se` is its SD over redraws."""

    estimate: float
    se: float

    @property
    def z(self) -> float:
        return self.estimate / self.se if self.se else 0.0

    @property
    def p(self) -> float:
        return float(2 * special.ndtr(-abs(self.z)))


@dataclass(frozen=True)
class SentinelSlopes:
    shift: Slope
    pure: Slope
    mirror: Slope

    @property
    def apart(self) -> Slope:
        """How much more the pure pairs rose than the mirrors."""
        return Slope(self.pure.estimate - self.mirror.estimate, float(np.hypot(self.pure.se, self.mirror.se)))

    @property
    def shows_in_pure_pairs(self) -> bool:
        """At a one-sided ALPHA. They have no flaw, so this holds however late raters weigh one."""
        return self.pure.estimate * self.shift.estimate > 0 and self.pure.p / 2 < ALPHA

    @property
    def borne_out(self) -> bool:
        """Whether the shift is more than a change in the mirrors alone, which their flaws could explain.

        Tired raters overlook flaws, so a rise must show in the pure pairs. For a fall it is enough that "both
        kinds fell alike" is likelier than "the pure pairs stayed level".
        """
        return self.shows_in_pure_pairs or (self.shift.estimate < 0 and -self.pure.z > abs(self.apart.z))


class Redraws:
    """How late each sentinel was in its session, and how late each redraw would make it."""

    def __init__(self, slots: Slots, slot: np.ndarray, pair: np.ndarray) -> None:
        session = np.cumsum(np.diff(slots.session, prepend=slots.session[0]) != 0)
        sizes = np.bincount(session)
        centred = slots.lateness - group_means(slots.lateness, session)
        size = sizes[session[slot], None]
        start = (np.cumsum(sizes) - sizes)[session[slot], None]
        moved = (slot[:, None] - start + np.arange(REDRAWS) * size // REDRAWS) % size
        self.lateness, self._redrawn, self._pair = centred[slot], centred[start + moved], pair
        self.variance = self._redrawn.var(axis=1)

    def slope(self, weights: np.ndarray) -> Slope:
        """The sum of weight × lateness. Pairs are redrawn independently, so their variances add up."""
        by_pair = sparse.csr_array((weights, (self._pair, np.arange(len(weights))))) @ self._redrawn
        return Slope(float(weights @ self.lateness), float(np.sqrt(by_pair.var(axis=1).sum())))


def estimate_slopes(slots: Slots, answers: Answers) -> SentinelSlopes | None:
    """None if the mirrors won nearly as often as the pure pairs. Both kinds must have been answered."""
    redraws, kinds = Redraws(slots, answers.slot, answers.pair), (~answers.mirror, answers.mirror)
    won, lateness = (_residual(values, answers) for values in (answers.won, redraws.lateness))
    # Only the scale of these weights depends on the slots, so the redraws stay valid.
    spreads = [redraws.lateness[rows] @ lateness[rows] for rows in kinds]
    pure, mirror = (
        100 * won * rows / spread if spread > 1e-9 else 0.0 * rows
        for rows, spread in zip(kinds, spreads, strict=True)
    )
    # Long sessions count for more in a slope, so they must in the win rates that noise acts on.
    lean_pure, lean_mirror = (
        np.average(answers.won[rows], weights=redraws.variance[rows] + 1e-12) - 0.5 for rows in kinds
    )
    if lean_pure - lean_mirror < LEAST_APART:
        return None
    without_pull = (lean_pure * mirror - lean_mirror * pure) / (lean_pure - lean_mirror)
    return SentinelSlopes(redraws.slope(without_pull), redraws.slope(pure), redraws.slope(mirror))


def _residual(values: np.ndarray, answers: Answers) -> np.ndarray:
    """Less the mean of each kind, and then the shrunken mean of each side, pair and rater."""
    values = values - group_means(values, answers.mirror.astype(int))
    for group in (answers.side, answers.pair, answers.rater):
        values = values - (np.bincount(group, values) / (np.bincount(group) + SHRINK))[group]
    return values


def fell_at_random(slots: Slots, answers: Answers) -> bool:
    """False if the sentinels are bunched, or if they or one kind lean to an end of the sessions."""
    in_a_row = np.mean(np.diff(answers.slot) == 1) - len(answers.slot) / len(slots.session)
    redraws = Redraws(slots, answers.slot, answers.pair)
    leans = [redraws.slope(rows / rows.sum()) for rows in (answers.mirror, ~answers.mirror)]
    leaning = any(lean.p < BEYOND_CHANCE and abs(lean.estimate) > MOST_LEAN for lean in leans)
    return bool(in_a_row < MOST_IN_A_ROW) and not leaning


def sentinel_precision(answers: float, ties: float) -> Precision:
    """What to expect of this many answers, for a shift in points per SD."""
    return Precision(se=SE_OF_ONE * float(np.sqrt(max(1 - ties, 0.1) / answers)), gain=CONTRAST)


def added_up(weeks: list[SentinelSlopes]) -> SentinelSlopes:
    """The mean of each slope over independent weeks, which are weighted by their precision."""

    def mean(slopes: Iterable[Slope]) -> Slope:
        estimates, errors = np.array([(slope.estimate, slope.se) for slope in slopes]).T
        return Slope(float(np.average(estimates, weights=errors**-2)), float(np.sum(errors**-2) ** -0.5))

    shift, pure, mirror = zip(*[(week.shift, week.pure, week.mirror) for week in weeks], strict=True)
    return SentinelSlopes(mean(shift), mean(pure), mean(mirror))


def e_value(so_far: Slope) -> float:
    """The likelihood ratio of a shift to none, for the weeks so far once they are `added_up`.

    With no shift it is a martingale, so the chance that it ever reaches 20 is at most 5% (Ville's inequality).
    """
    logs = (BETS * so_far.estimate - BETS**2 / 2) / so_far.se**2
    return float(np.exp(logs.clip(max=700)).mean())
