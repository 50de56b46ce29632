"""How far the supported shifts pushed each judgment from what its rater would have chosen when fresh."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from audit_helpers.estimating.measures import is_taste, taste_term
from audit_helpers.estimating.panel import Panel, model_terms
from audit_helpers.estimating.shift import estimate_shift, separate_from_hour
from audit_helpers.measuring.log import Log, once_per_log
from audit_helpers.predictions.finding import Member

# A stray low value must not set the baseline: it lies at most this share of fresh-to-late below fresh.
FURTHEST_BELOW_FRESH = 0.5
# A step's hour is one more fitted number, so it must beat the line by Akaike's margin.
STEP_MARGIN = 2.0


@dataclass(frozen=True, eq=False)
class Push:
    """Arrays have a row for each of `log.tested` and a column for each of `members`."""

    log: Log
    members: tuple[Member, ...]
    exposure: np.ndarray
    """How far the state is above its lowest, where fresh to late is 1. Zero where it is unknown."""
    terms: np.ndarray
    """The style's gap in SDs, or the side."""
    sizes: np.ndarray
    """Each shift as a change in probability, net of the others."""

    @property
    def parts(self) -> np.ndarray:
        return self.exposure * self.terms * self.sizes

    @property
    def total(self) -> np.ndarray:
        """The rise in the chance that the item's first response is chosen."""
        return self.parts.sum(axis=1)

    @property
    def lateness(self) -> np.ndarray:
        """One number for a judgment's states, whatever pair it was of."""
        return self.exposure @ np.abs(self.sizes)


def correctable(log: Log, members: Sequence[Member]) -> tuple[Member, ...]:
    """Shifts in ties or agreement favour neither response, so there is no direction to correct in."""
    return tuple(member for member in members if is_taste(log, member.measure))


def measure_push(log: Log, members: Sequence[Member]) -> Push:
    """From `supported_members`. Those that cannot be corrected are passed over."""
    members = correctable(log, members)
    exposure, terms = np.zeros((2, len(log.tested), len(members)))
    for column, member in enumerate(members):
        exposure[:, column] = exposure_to(log, member)
        terms[:, column] = taste_term(log, member.measure).fillna(0)
    return Push(log, members, exposure, terms, _joint_sizes(log, members, exposure * terms))


def exposure_to(log: Log, member: Member) -> np.ndarray:
    state, span = log.tested[member.state].to_numpy(dtype=float), member.late - member.fresh
    if member.state == "hour" and (hour := step_hour(log, member.measure)) is not None:
        return (state >= hour).astype(float)
    lowest = np.nanmin(state)
    if member.state != log.session_state:
        lowest = max(lowest, member.fresh - FURTHEST_BELOW_FRESH * span)
    return np.nan_to_num((state - lowest) / span).clip(min=0)


@once_per_log
def step_hour(log: Log, measure: str) -> float | None:
    """The hour at which the measure jumps, if a jump fits better than a line.

    A line through a step at lunch would alter the morning's labels, and overshoot.
    """
    panel = _panel(log, measure, "hour")
    hours = np.unique(np.quantile(panel.values, np.arange(0.2, 0.85, 0.05)).round())
    shapes = [shape * panel.terms[measure] for shape in (panel.state, *(panel.values >= at for at in hours))]
    without = panel.regression({("hour", measure): np.zeros(len(panel.state))})
    residuals = without.solve([panel.outcome, *shapes])[1]
    outcome, left = residuals[0], residuals[1:]
    explained = (left @ outcome) ** 2 / np.maximum((left**2).sum(axis=1), 1e-9)
    explained[0] += STEP_MARGIN * (outcome @ outcome) / max(without.spare_rows, 1)
    best = int(explained.argmax())
    return float(hours[best - 1]) if best else None


def _panel(log: Log, measure: str, state: str) -> Panel:
    """The judgments and controls behind the audit's own estimate."""
    shift = estimate_shift(log, [measure], state)
    if state == log.session_state:
        shift = separate_from_hour(log, shift)
    holding = shift.models[measure].holding
    return Panel(log, model_terms(log, measure, holding), state, holding)


def _joint_sizes(log: Log, members: Sequence[Member], shapes: np.ndarray) -> np.ndarray:
    """The sizes that together would give the audit's estimates.

    Stress and fatigue may be one thing measured twice, and taking out both estimates would take it out twice.
    """
    estimates = np.array([member.estimate / 100 for member in members])
    states = {member.state for member in members}
    if len(states) <= 1 and "hour" not in states:
        return estimates
    signs, seen = np.sign(estimates), []
    for member in members:
        panel = _panel(log, member.measure, member.state)
        weights = panel.regression().weights((member.state, member.measure))
        seen.append(weights @ shapes[log.tested.index.get_indexer(panel.index)] * signs)
    # The small ridge shares a shift evenly between states that cannot be told apart.
    system = np.vstack([seen, 0.03 * np.eye(len(members))])
    return signs * nnls(system, np.concatenate([estimates, np.zeros(len(members))]))[0]
