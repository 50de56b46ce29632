"""How a found shift runs along its state, and how large it is likely to be."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from audit_helpers.design.curve import step_hour
from audit_helpers.design.shapes import profile_of
from audit_helpers.findings import wording
from audit_helpers.findings.conclusion import ConcludedShift
from audit_helpers.findings.finding import Member
from audit_helpers.log.log import Log, once_per_log

# A stray low value must not set the baseline: it lies at most this share of fresh-to-late below fresh.
FURTHEST_BELOW_FRESH = 0.5
Z_95 = 1.96


@dataclass(frozen=True, eq=False)
class Course:
    """A shift moved each tested judgment by `size` times its `exposure`."""

    member: Member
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
    member, effect, inside = shift.member, shift.effect, in_group(log, shift.member)
    state, span = log.tested[member.state].to_numpy(dtype=float), effect.late - effect.fresh
    # Where only a shape was found, any straight line beside it is left alone.
    shape = replace(shift.shape, line=0.0) if shift.shape else member.shape
    if shape is not None:
        exposure = profile_of(log, replace(effect, shape=shape)).to_numpy() / shift.size
    elif member.state == "hour" and (hour := step_hour(log, member.measure)) is not None:
        exposure = (state >= hour).astype(float)
    else:
        lowest = np.nanmin(state)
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
    passing = np.logaddexp(special.log_ndtr(truths - z_to_pass), special.log_ndtr(-truths - z_to_pass))
    likelihood = special.softmax(-((z - truths) ** 2) / 2 - passing)
    return float(truths @ likelihood) * z**2 / (z**2 + 1)


def in_group(log: Log, member: Member) -> np.ndarray:
    """Marks the tested judgments that the member is about."""
    if member.by is None:
        return np.ones(len(log.tested), dtype=bool)
    return log.groups(member.by).loc[log.tested.index].eq(member.group).to_numpy(dtype=bool, na_value=False)
