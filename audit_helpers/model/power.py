"""How much data it takes to tell a shift from none. Plans and inconclusive findings both rest on this."""

import math
from dataclasses import dataclass, replace

from scipy import special

from audit_helpers.model.effect import ALPHA

POWER = 0.8


@dataclass(frozen=True)
class Precision:
    """How well a study measures a shift, in points."""

    se: float
    df: float = math.inf
    allowance: float = 0.0
    """How much of an estimate the test gives up to guessing that it cannot measure."""
    gain: float = 1.0
    """The mean estimate, as a share of the true shift."""

    def chance_of_support(self, shift: float, smallest_effect: float = 0.0) -> float:
        """That the estimate has the shift's sign, is significant and reaches `smallest_effect`."""
        bar = max(self._quantile(1 - ALPHA / 2) * self.se + self.allowance, smallest_effect)
        return float(special.stdtr(self.df, (self.gain * abs(shift) - bar) / self.se))

    def chance_of_refuting(self, bound: float) -> float:
        """That the 90% interval lies within `bound` of zero, when there is no shift."""
        room = bound - self._quantile(1 - ALPHA) * self.se - self.allowance
        return max(2 * float(special.stdtr(self.df, room / self.se)) - 1, 0.0)

    def shift_found(self, power: float = POWER, smallest_effect: float = 0.0) -> float:
        """The smallest shift that is supported with this power."""
        bar = max(self._quantile(1 - ALPHA / 2) * self.se + self.allowance, smallest_effect)
        return (bar + self._quantile(power) * self.se) / self.gain

    def times_the_data(self, shift: float, power: float = POWER, smallest_effect: float = 0.0) -> float:
        """How many studies like this one, each with new raters, give this power. Infinite if none would."""
        margin, expected = self._quantile(power), self.gain * abs(shift)
        to_be_significant = (expected - self.allowance) / (self._quantile(1 - ALPHA / 2) + margin)
        needed = min(to_be_significant, (expected - smallest_effect) / margin)
        return (self.se / needed) ** 2 if needed > 0 else math.inf

    def with_data(self, times: float) -> "Precision":
        return replace(self, se=self.se / math.sqrt(times), df=max(self.df * times, 1.0))

    def _quantile(self, level: float) -> float:
        return float(special.stdtrit(self.df, level))
