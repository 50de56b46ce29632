"""An estimate with its uncertainty."""

from dataclasses import dataclass, replace

from scipy import special

from audit_helpers.errors import Reason
from audit_helpers.estimating.uncertainty import Uncertainty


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

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        margin = self.uncertainty.half_width(level)
        return self.estimate + self.allowance[0] - margin, self.estimate + self.allowance[1] + margin

    @property
    def p(self) -> float:
        """Two-sided, at the value within the allowance that is nearest to zero."""
        distance = max(self.estimate + self.allowance[0], -(self.estimate + self.allowance[1]), 0.0)
        if self.uncertainty.se == 0:
            return 1.0
        return float(2 * special.stdtr(self.uncertainty.df, -distance / self.uncertainty.se))

    @property
    def says_anything(self) -> bool:
        """False if its interval has no width, or is wider than any share could change."""
        width = self.uncertainty.half_width()
        return width > 1e-9 and (width < 100 or self.unit not in ("%", "points"))

    def scaled(self, factor: float) -> "Effect":
        return replace(
            self,
            estimate=self.estimate * factor,
            uncertainty=replace(self.uncertainty, se=self.uncertainty.se * factor),
            allowance=(self.allowance[0] * factor, self.allowance[1] * factor),
        )
