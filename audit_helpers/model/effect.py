"""An estimate with its uncertainty, and what else its verdict must allow for."""

from dataclasses import dataclass, replace
from typing import Literal

from scipy import special

from audit_helpers.errors import Reason
from audit_helpers.model.uncertainty import Uncertainty

ALPHA = 0.05
# A departure from the straight line stands in the way of "refuted" at ALPHA, but is reported only below this.
FOUND = 0.01

ShapeName = Literal["warm_up", "middle_minutes", "slump", "late_cliff", "session_end", "since_pause"]


@dataclass(frozen=True)
class Shape:
    """A part of the session in which a measure departs from its straight line."""

    name: ShapeName
    words: str
    """Completes "it was lower …", as in "in the first 10 minutes"."""
    estimate: float
    ci: tuple[float, float]
    p: float
    """Adjusted for the number of shapes that were tried."""
    line: float = 0.0
    """The straight change from fresh to late that remains beside it; 0 if there is no sign of one."""
    may_be_the_queue: bool = False
    """It shows between items whose order is not known to be random, or between strata that differ."""

    @property
    def found(self) -> bool:
        return self.p < FOUND and not self.may_be_the_queue


@dataclass(frozen=True)
class Divergence:
    """Groups or raters whose shifts differ, so that their mean can hide them."""

    by: str | None
    """The column of the groups, or None for single raters."""
    size: float
    """The shift of the group that stands out most, or the root mean square of the raters' shifts."""
    p: float


@dataclass(frozen=True)
class Confirmation:
    """Whether the few items with a second rater bear out a shift that shows across all items."""

    pooled_p: float
    p: float
    """One-sided, in the direction of that shift."""


@dataclass(frozen=True)
class Effect:
    """A change in `measure` as `state` goes from fresh to late, in the measure's `unit`."""

    measure: str
    state: str
    estimate: float
    uncertainty: Uncertainty
    design: str
    judgments: int
    fresh: float
    late: float
    """The state's values, at its 10th and 90th percentiles."""
    allowance: tuple[float, float] = (0.0, 0.0)
    """How far below and above the estimate unmeasured guessing could put the truth."""
    obstacle: Reason | None = None
    """Why the design cannot carry a verdict, if it cannot."""
    blind_spot: Reason | None = None
    """Why finding no shift would prove nothing, if it would not."""
    level: float = float("nan")
    """The measure when raters are fresh. When they are late it is this plus the estimate."""
    unit: str = "%"
    least_p: float = 0.0
    """The p of any further condition that the estimate must meet, and does not."""
    plain_t: float | None = None
    """The estimate with guessing left in, over its standard error. None if none was taken out."""
    caveats: tuple[Reason, ...] = ()
    """What any verdict rests on, and what was left out for it."""
    confirmation: Confirmation | None = None
    shape: Shape | None = None
    divergence: Divergence | None = None
    settled_p: float = 0.0
    """For a clear change along the session, the one-sided p of what is left of it beside a warm-up."""

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        margin = self.uncertainty.half_width(level)
        return self.estimate + self.allowance[0] - margin, self.estimate + self.allowance[1] + margin

    @property
    def own_p(self) -> float:
        """Of the estimate alone, so it agrees with the interval."""
        return p_value(self.estimate, self.uncertainty, self.allowance)

    @property
    def p(self) -> float:
        """The one that a verdict goes by."""
        return max(self.own_p, self.least_p)

    @property
    def says_anything(self) -> bool:
        """False if its interval has no width, or is wider than any share could change."""
        width = self.uncertainty.half_width()
        too_wide = width >= 100 and self.unit in ("%", "points")
        return width > 1e-6 * max(abs(self.estimate), 1e-3) and not too_wide

    def scaled(self, factor: float) -> "Effect":
        shape, divergence = self.shape, self.divergence
        if shape is not None:
            ci = shape.ci[0] * factor, shape.ci[1] * factor
            shape = replace(shape, estimate=shape.estimate * factor, ci=ci, line=shape.line * factor)
        return replace(
            self,
            estimate=self.estimate * factor,
            uncertainty=replace(self.uncertainty, se=self.uncertainty.se * factor),
            allowance=(self.allowance[0] * factor, self.allowance[1] * factor),
            shape=shape,
            divergence=divergence and replace(divergence, size=divergence.size * factor),
        )


def p_value(estimate: float, uncertainty: Uncertainty, allowance: tuple[float, float] = (0.0, 0.0)) -> float:
    """Two-sided, at the value within the allowance that is nearest to zero."""
    distance = max(estimate + allowance[0], -(estimate + allowance[1]), 0.0)
    if uncertainty.se == 0:
        return 1.0
    return float(2 * special.stdtr(uncertainty.df, -distance / uncertainty.se))
