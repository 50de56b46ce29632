"""An estimate with its uncertainty."""

from dataclasses import dataclass, replace

from scipy import special

from audit_helpers.estimating.uncertainty import Uncertainty


@dataclass(frozen=True)
class Effect:
    """A change in `measure` as `state` goes from fresh to late, in percentage points."""

    measure: str
    state: str
    estimate: float
    uncertainty: Uncertainty
    design: str
    judgments: int
    fresh: float
    late: float
    allowance: tuple[float, float] = (0.0, 0.0)
    """How far below and above the estimate unmeasured guessing could put the truth."""
    obstacle: str | None = None
    """Why the design cannot carry a verdict, if it cannot."""
    blind_spot: str | None = None
    """Why finding no shift would prove nothing, if it would not."""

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

    def scaled(self, factor: float) -> "Effect":
        return replace(
            self,
            estimate=self.estimate * factor,
            uncertainty=replace(self.uncertainty, se=self.uncertainty.se * factor),
            allowance=(self.allowance[0] * factor, self.allowance[1] * factor),
        )
