"""The bias in each judgment: how far the shifts that were found moved it from what a fresh rater would have given.

For a pair, the shifts add up in the log odds of the choice:

    bias = decided × [expit(η + Σₖ γₖ · exposureₖ · termₖ) − expit(η)]

η is the pair's lean for a fresh rater, as far as the styles and the side predict it, and `decided` is the share
of judgments that are no tie. Each γₖ is set so that the audit's linear model would find the shift's size again. A
straight line in probability would overshoot where it is followed back to a state in which the taste is strong.
A rating's place on its scale is bounded too, and takes the place of the choice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.special import expit, log_ndtr, softmax

from audit_helpers.design.curve import profile_of, step_hour
from audit_helpers.findings import wording
from audit_helpers.findings.conclusion import ConcludedShift, Remedy
from audit_helpers.findings.finding import Hypothesis
from audit_helpers.log.gaps import standard_gap, tested_styles
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import measure_named

# A stray low value must not set the baseline: it lies at most this share of fresh-to-late below fresh.
FURTHEST_BELOW_FRESH = 0.5
Z_95 = 1.96
# A handful of coefficients needs no more judgments than this.
MOST_FITTED = 50_000
ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Course:
    """A shift moved each tested judgment by `size` times its `exposure`."""

    member: Hypothesis
    size: float
    """In the measure's unit. It is less than the audit's estimate, by as much as being found overstates."""
    exposure: np.ndarray
    """On a straight line, (state − lowest) / (late − fresh). For another shape, the departure from the settled
    level. It is 0 where the state is unknown, and outside the member's group."""
    inside: np.ndarray
    """Marks the judgments of the member's group."""
    straight: bool
    when: str
    """Completes "labels given …"."""

    @property
    def mean_size(self) -> float:
        """How far it moved the average judgment."""
        return float(np.abs(self.exposure).mean() * abs(self.size))


@once_per_log
def course_of(log: Log, shift: ConcludedShift) -> Course:
    member, effect = shift.member, shift.effect
    inside = np.ones(len(log.tested), dtype=bool)
    if member.by is not None:
        inside = (log.groups(member.by).loc[log.tested.index] == member.group).to_numpy(dtype=bool)
    state = log.tested[member.state].to_numpy(dtype=float)
    # Where only a shape was found, any straight line beside it is left alone.
    shape = replace(shift.shape, line=0.0) if shift.shape else member.shape
    if shape is not None:
        exposure = profile_of(log, replace(effect, shape=shape)).to_numpy() / shift.size
    elif member.state == "hour" and (hour := step_hour(log, member.measure)) is not None:
        exposure = (state >= hour).astype(float)
    else:
        lowest, span = np.nanmin(state), effect.late - effect.fresh
        if member.state != log.session_state:
            lowest = max(lowest, effect.fresh - FURTHEST_BELOW_FRESH * span)
        exposure = ((state - lowest) / span).clip(min=0)
    error = (shift.shape.ci[1] - shift.size) / Z_95 if shift.shape else effect.uncertainty.se
    return Course(
        member=member,
        size=error * discounted(shift.size / error, shift.z_to_pass),
        exposure=np.nan_to_num(exposure) * inside,
        inside=inside,
        straight=shape is None,
        when=shift.shape.words if shift.shape else wording.when_late(member.state),
    )


def discounted(z: float, z_to_pass: float) -> float:
    """The likely truth behind an estimate that is acted on only if it passes ±`z_to_pass`, in standard errors.

    Such an estimate is too large on average. The mean of its likelihood, given that it passed, allows for that
    (Ghosh, Zou and Wright 2008). A correction also adds its own error to the labels, and z² / (z² + 1) of it is
    the share that leaves the least squared error.
    """
    truths = z + np.linspace(-12, 8, 801) * np.sign(z)
    passing = np.logaddexp(log_ndtr(truths - z_to_pass), log_ndtr(-truths - z_to_pass))
    likelihood = softmax(-((z - truths) ** 2) / 2 - passing)
    return float(truths @ likelihood) * z**2 / (z**2 + 1)


@dataclass(frozen=True, eq=False)
class Bias:
    """What `measure_bias` returns. Arrays have a row for each of `log.tested` and a column for each member."""

    log: Log
    members: tuple[Course, ...]
    exposure: np.ndarray
    """How far the state is above its baseline, where fresh to late is 1. Zero where it is unknown."""
    terms: np.ndarray
    """The style's gap in SDs, or the side."""
    sizes: np.ndarray
    """Each shift as a change in probability, net of the others."""
    saturation: np.ndarray | float
    """How much of a straight line's bias a judgment takes: less where its choice was near to certain."""

    @property
    def linear(self) -> np.ndarray:
        """Each shift's bias in each judgment, were it a straight line."""
        return self.exposure * self.terms * self.sizes

    @property
    def total(self) -> np.ndarray:
        """The rise in the chance that the item's first response is chosen, or in a rating's place on the scale."""
        return (self.linear * self.saturation).sum(axis=1)

    @property
    def dose(self) -> np.ndarray:
        """One number for a judgment's states, whatever item it was of."""
        return np.abs(self.exposure) @ np.abs(self.sizes)

    @property
    def known(self) -> np.ndarray:
        """Marks the judgments that have every one of the states."""
        states = [course.member.state for course in self.members]
        return self.log.tested[states].notna().all(axis=1).to_numpy()


def measure_bias(log: Log, members: Sequence[ConcludedShift]) -> Bias:
    """Work out how far the shifts that were found moved each judgment.

    Parameters
    ----------
    log : Log
    members : sequence of ConcludedShift
        A scope's `to_correct`, from `choose_scopes`. Any that the conclusion does not say to correct is passed over.

    Returns
    -------
    Bias
        Its `total` has a value for each tested judgment. Pass it to `reweight` or `normalise`.

    Examples
    --------
    >>> bias = ah.corrections.measure_bias(log, [])
    >>> float(abs(bias.total).max())
    0.0
    """
    courses = tuple(course_of(log, shift) for shift in members if shift.remedy is Remedy.CORRECT)
    exposure, terms = np.zeros((2, len(log.tested), len(courses)))
    for column, course in enumerate(courses):
        exposure[:, column] = course.exposure
        terms[:, column] = measure_named(log, course.member.measure).values(log).fillna(0) * course.inside
    sizes = _joint_sizes(log, courses, exposure, terms)
    saturation = _saturation(log, exposure, terms, sizes) if sizes.any() else 1.0
    return Bias(log, courses, exposure, terms, sizes, saturation)


def is_decided(log: Log) -> np.ndarray:
    """Marks the tested judgments that are no tie."""
    return (log.tested["first"].to_numpy() != 0.5) | (log.kind == "ratings")


def fresh_tastes(log: Log) -> np.ndarray:
    """A column for the side and for each style's gap."""
    return np.column_stack([log.tested["side"], *(standard_gap(log, style) for style in tested_styles(log))])


def _joint_sizes(log: Log, courses: Sequence[Course], exposure: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The sizes that together would give each shift's own.

    Stress and fatigue may be one thing measured twice, and taking out both estimates would take it out twice.
    """
    sizes = np.array([course.size / 100 for course in courses])
    members = [course.member for course in courses]
    for measure in {member.measure for member in members}:
        own = [number for number, member in enumerate(members) if member.measure == measure]
        states = {members[number].state for number in own}
        if len(states) == 1 and "hour" not in states:
            continue
        signs = np.sign(sizes[own])
        seen = [_weights(log, courses[number], terms[:, number], states) for number in own]
        # The small ridge shares a shift evenly between states that cannot be told apart.
        system = np.vstack([seen @ (exposure * terms)[:, own] * signs, 0.03 * np.eye(len(own))])
        sizes[own] = signs * nnls(system, np.concatenate([sizes[own], np.zeros(len(own))]))[0]
    return sizes


def _weights(log: Log, course: Course, term: np.ndarray, states: set[str]) -> np.ndarray:
    """Nearly the audit's estimator for a member, as weights on the judgments: its slope within raters."""
    judgments, member = log.tested, course.member
    along = judgments[member.state] / (member.effect.late - member.effect.fresh)
    if not course.straight:
        along = pd.Series(course.exposure, judgments.index).where(along.notna())
    # The audit holds the session fixed for every other state, and the hour for a session where both matter.
    held = log.session_state
    if member.state == log.session_state:
        held = "hour" if "hour" in states else None
    columns = pd.DataFrame({"along": along, "held": judgments[held].where(along.notna()) if held else 0.0})
    within = (columns - columns.groupby(judgments["rater"]).transform("mean")).fillna(0).to_numpy()
    own, other = (within * term[:, None]).T
    own = own - other * (own @ other) / max(other @ other, 1e-12)
    return own / max(own @ own, 1e-12)


def _saturation(log: Log, exposure: np.ndarray, terms: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The module's formula over the straight line, for each judgment and shift."""
    tastes, decided = fresh_tastes(log), is_decided(log)
    sizes = sizes / decided.mean()
    rows = np.flatnonzero(decided)[:: decided.sum() // MOST_FITTED + 1]
    first, inputs = log.tested["first"].to_numpy()[rows], tastes[rows]
    typical = np.average(exposure, axis=0, weights=terms**2 + 1e-12)
    centred = ((exposure - typical) * terms)[rows]
    # For each shift, the probability that a linear model finds for each unit of its log odds.
    slopes = np.full(len(sizes), 0.25)
    coefficients = np.zeros(tastes.shape[1])
    for _ in range(ROUNDS):
        moves = centred * sizes / slopes
        lean = inputs @ coefficients + moves.sum(axis=1)
        secants = _secant(lean[:, None] - moves, moves)
        slopes = np.average(secants, axis=0, weights=centred**2 + 1e-12).clip(min=0.05)
        # One Newton step for the tastes in the typical state.
        chance = expit(lean)
        hessian = (inputs.T * (chance * (1 - chance))) @ inputs + np.eye(len(coefficients))
        coefficients += np.linalg.solve(hessian, inputs.T @ (first - chance) - coefficients)
    log_odds = sizes / slopes
    fresh = tastes @ coefficients - (typical * terms) @ log_odds
    return _secant(fresh, (exposure * terms) @ log_odds)[:, None] / slopes


def _secant(start: np.ndarray, move: np.ndarray) -> np.ndarray:
    """The change in probability for each unit of a move in log odds."""
    move = np.where(np.abs(move) < 1e-6, 1e-6, move)
    return (expit(start + move) - expit(start)) / move
