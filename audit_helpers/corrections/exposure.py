"""How far each judgment's state lay from the one that a correction goes back to."""

from typing import cast

import numpy as np

from audit_helpers.design.panel import Panel, model_terms
from audit_helpers.design.shapes import profile_of
from audit_helpers.design.shift import estimate_shift
from audit_helpers.findings.finding import Member
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.model.effect import Effect

# A stray low value must not set the baseline: it lies at most this share of fresh-to-late below fresh.
FURTHEST_BELOW_FRESH = 0.5
# A step's hour is one more fitted number, so it must beat the line by Akaike's margin.
STEP_MARGIN = 2.0


def exposure_to(log: Log, member: Member) -> np.ndarray:
    """For each tested judgment, the multiple of `size_of(member)` that it carries.

    On a straight line that is (state − lowest) / (late − fresh). Where the audit found another shape, it is
    the departure from the settled level. It is 0 where the state is unknown, and outside the member's group.
    """
    state, span = log.tested[member.state].to_numpy(dtype=float), member.late - member.fresh
    if member.shape is not None:
        # A member has the fields of an effect that the profile reads.
        exposure = profile_of(log, cast(Effect, member)).to_numpy() / size_of(member)
    elif member.state == "hour" and (hour := step_hour(log, member.measure)) is not None:
        exposure = (state >= hour).astype(float)
    else:
        lowest = np.nanmin(state)
        if member.state != log.session_state:
            lowest = max(lowest, member.fresh - FURTHEST_BELOW_FRESH * span)
        exposure = ((state - lowest) / span).clip(min=0)
    return np.nan_to_num(exposure) * in_group(log, member)


def size_of(member: Member) -> float:
    """In the measure's unit: from fresh to late, or for another shape its departure from the settled level."""
    return member.estimate if member.shape is None else member.shape.estimate


def in_group(log: Log, member: Member) -> np.ndarray:
    """Marks the tested judgments that the member is about."""
    if member.by is None:
        return np.ones(len(log.tested), dtype=bool)
    return log.groups(member.by).loc[log.tested.index].eq(member.group).to_numpy(dtype=bool, na_value=False)


@once_per_log
def step_hour(log: Log, measure: str) -> float | None:
    """The hour at which the measure jumps, if a jump fits better than a line.

    A line through a step at lunch would alter the morning's labels, and overshoot.
    """
    holding = estimate_shift(log, [measure], "hour").models[measure].holding
    panel = Panel(log, model_terms(log, measure, holding), "hour", holding)
    hours = np.unique(np.quantile(panel.values, np.arange(0.2, 0.85, 0.05)).round())
    shapes = [shape * panel.terms[measure] for shape in (panel.state, *(panel.values >= at for at in hours))]
    without = panel.regression({("hour", measure): np.zeros(len(panel.state))})
    residuals = without.solve([panel.outcome, *shapes])[1]
    outcome, left = residuals[0], residuals[1:]
    explained = (left @ outcome) ** 2 / np.maximum((left**2).sum(axis=1), 1e-9)
    explained[0] += STEP_MARGIN * (outcome @ outcome) / max(without.spare_rows, 1)
    best = int(explained.argmax())
    return float(hours[best - 1]) if best else None
