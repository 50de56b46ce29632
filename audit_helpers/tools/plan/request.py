"""What the user asks of a plan."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from audit_helpers.errors import InputError

FEWEST_RATERS = 10
FEWEST_OVERLAP = 4
MOST_JUDGMENTS = 500_000
# Each field's lowest and highest value, whether it is whole, and its unit.
_RANGES = {
    "shift": (0.5, 30, False, "percentage points"),
    "power": (0.55, 0.99, False, "a chance, such as 0.8"),
    "budget": (1, math.inf, True, "judgments"),
    "raters": (FEWEST_RATERS, 5_000, True, "people"),
    "overlap": (FEWEST_OVERLAP, 50, True, "raters a pair"),
    "contrasting": (0.05, 1, False, "a share of the pairs, such as 0.8"),
    "session_minutes": (5, 480, False, "minutes"),
    "seconds": (1, 1_800, False, "seconds a judgment"),
}
_REQUIRED = ("shift", "power", "contrasting")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What is None is worked out, or learned from a past log."""

    shift: float
    """The smallest shift worth finding, in points."""
    power: float = 0.8
    budget: int | None = None
    """The most judgments that can be paid for."""
    raters: int | None = None
    overlap: int | None = None
    """Raters a pair, at least."""
    contrasting: float = 0.8
    """The share of pairs that differ in the style. The rest keep the study's purpose from being obvious."""
    session_minutes: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        for name, (low, high, whole, unit) in _RANGES.items():
            value = getattr(self, name)
            if value is None and name not in _REQUIRED:
                continue
            numeric = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
            if not (numeric and low <= value <= high):
                span = f"of {low:g} or more" if high == math.inf else f"from {low:g} to {high:,g}"
                raise InputError(
                    f"--{name.replace('_', '-')} is {value!r}. Give a {'whole ' * whole}number {span} ({unit})."
                )
        if self.raters and self.overlap and self.overlap > self.raters:
            raise InputError(
                f"{self.raters} raters cannot give a pair {self.overlap} raters. Lower --overlap."
            )

    def threshold(self, given: float | None, usual: float) -> float:
        """The smallest effect to pre-register. An estimate falls short of its truth half the time, so it is lower."""
        if given is not None and given >= self.shift:
            raise InputError(
                f"A shift of {self.shift:g} points is estimated at {given:g} or more half the time at best, however "
                "large the study. Give a --smallest-effect below --shift, or leave it out."
            )
        return min(usual, self.shift / 2) if given is None else given
