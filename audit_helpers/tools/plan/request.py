"""What the user asks of a plan."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from audit_helpers.errors import InputError

FEWEST_RATERS = 10
FEWEST_OVERLAP = 4
FEWEST_SECOND_LOOKS = 100  # A smaller number was probably meant as a percentage.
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
_FOR_A_STUDY = ("budget", "raters", "overlap", "contrasting", "session_minutes", "seconds")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a plan is asked for. What is None is worked out, or learned from a past log.

    Parameters
    ----------
    shift : float
        The smallest shift worth finding, in points.
    power : float
        The chance of finding that shift.
    second_looks : str or number, optional
        To plan second looks at a log's pairs, and not a study: how many, as ``"10%"`` or ``0.1`` of its
        judgments, or as a count. The parameters below are for a study only.
    budget : int, optional
        The most judgments that can be paid for.
    raters : int, optional
        The size of the team.
    overlap : int, optional
        Raters a pair, at least.
    contrasting : float
        The share of pairs that differ in the style. The rest keep the study's purpose from being obvious.
    session_minutes, seconds : float, optional
        The length of a session, and of a judgment.

    Examples
    --------
    >>> ah.plan.Request(shift=8, second_looks="10%").count_second_looks(judgments=14_000)
    1400
    """

    shift: float = 5
    power: float = 0.8
    second_looks: str | float | None = None
    budget: int | None = None
    raters: int | None = None
    overlap: int | None = None
    contrasting: float = 0.8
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
                number = "whole number" if whole else "number"
                raise InputError(f"{_flag(name)} is {value!r}. Give a {number} {span} ({unit}).")
        if self.raters and self.overlap and self.overlap > self.raters:
            raise InputError(
                f"{self.raters} raters cannot give a pair {self.overlap} raters. Lower --overlap."
            )
        if self.second_looks is not None:
            self._second_looks()
            for name in _FOR_A_STUDY:
                if getattr(self, name) != getattr(Request, name):
                    raise InputError(
                        f"{_flag(name)} shapes a new study, but --second-looks fits the work that the log "
                        "shows. Leave out one of them."
                    )

    def check_inputs(self, has_log: bool, has_pairs: bool) -> None:
        if self.second_looks is not None and (has_pairs or not has_log):
            raise InputError(
                "--second-looks picks from pairs that have been judged once. Give their log, and no --pairs."
            )

    def count_second_looks(self, judgments: int) -> int:
        """How many are asked for, in a log of this size."""
        amount, is_share = self._second_looks()
        return round(amount * judgments) if is_share else int(amount)

    def _second_looks(self) -> tuple[float, bool]:
        """The amount, and whether it is a share."""
        text = str(self.second_looks).strip()
        try:
            amount = float(text.removesuffix("%"))
        except ValueError:
            amount = math.nan
        if text.endswith("%") and 0 < amount <= 100:
            return amount / 100, True
        if 0 < amount < 1:
            return amount, True
        if not text.endswith("%") and amount >= FEWEST_SECOND_LOOKS and amount.is_integer():
            return amount, False
        raise InputError(
            f"--second-looks is {self.second_looks!r}. Give a share of the log's judgments, such as 10%, "
            f"or a count of {FEWEST_SECOND_LOOKS} or more."
        )

    def threshold(self, given: float | None, usual: float) -> float:
        """The smallest effect to pre-register. An estimate falls short of its truth half the time, so it is lower."""
        if given is not None and given >= self.shift:
            raise InputError(
                f"A shift of {self.shift:g} points is estimated at {given:g} or more half the time at best, however "
                "large the study. Give a --smallest-effect below --shift, or leave it out."
            )
        return min(usual, self.shift / 2) if given is None else given


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
