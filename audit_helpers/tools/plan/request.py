"""What the user asks of a plan."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple

from audit_helpers.errors import InputError
from audit_helpers.storage.config import flag_of

FEWEST_RATERS = 10
LEAST_COUNT = 100  # A smaller number was probably meant as a percentage.
MOST_JUDGMENTS = 500_000


class _Range(NamedTuple):
    low: float
    high: float
    unit: str


_RANGES = {
    "shift": _Range(0.5, 30, "percentage points"),
    "power": _Range(0.55, 0.99, "a chance, such as 0.8"),
    "budget": _Range(1, math.inf, "judgments"),
    "raters": _Range(1, 5_000, "people"),
    "overlap": _Range(1, 500, "raters a pair"),
    "contrasting": _Range(0.05, 1, "a share of the pairs, such as 0.8"),
    "session_minutes": _Range(5, 480, "minutes"),
    "seconds": _Range(1, 1_800, "seconds a judgment"),
}
_FOR_A_STUDY = {"raters": _Range(FEWEST_RATERS, 5_000, "people"), "overlap": _Range(4, 50, "raters a pair")}
_WHOLE = ("budget", "raters", "overlap")
# For each other kind of plan: the fields that it has no use for, and the largest share that it takes.
_UNUSED_BY = {
    "sentinels": ("second_looks", "budget", "contrasting", "session_minutes"),
    "second_looks": ("budget", "raters", "overlap", "contrasting", "session_minutes", "seconds"),
}
_LARGEST_SHARE = {"sentinels": 0.5, "second_looks": 1.0}


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a plan is asked for. What is None is worked out, or learned from a past log.

    Parameters
    ----------
    shift : float
        The smallest shift worth finding, in points.
    power : float
        The chance of finding that shift.
    sentinels : str or number, optional
        To mix sentinels into a queue: how many, as ``"5%"`` or ``0.05`` of its slots, or as a count.
    second_looks : str or number, optional
        To plan second looks at a log's pairs, and not a study: how many, as ``"10%"`` or ``0.1`` of its
        judgments, or as a count.
    budget : int, optional
        The most judgments that a study can pay for.
    raters : int, optional
        The size of the team. With sentinels, each rater then gets a queue of their own.
    overlap : int, optional
        Raters a task, at least.
    contrasting : float
        The share of a study's pairs that differ in the style. The rest keep its purpose from being obvious.
    session_minutes, seconds : float, optional
        The length of a session, and of a judgment.

    Examples
    --------
    >>> ah.plan.Request(shift=8, second_looks="10%").count_second_looks(judgments=14_000)
    1400
    """

    shift: float = 5
    power: float = 0.8
    sentinels: str | float | None = None
    second_looks: str | float | None = None
    budget: int | None = None
    raters: int | None = None
    overlap: int | None = None
    contrasting: float = 0.8
    session_minutes: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value != getattr(Request, name)}
        kind = next((name for name in _UNUSED_BY if name in given), None)
        for name, allowed in (_RANGES if kind else _RANGES | _FOR_A_STUDY).items():
            if name in given:
                _require_within(name, given[name], allowed)
        if self.raters and self.overlap and self.overlap > self.raters:
            raise InputError(f"{self.raters} raters cannot give a pair {self.overlap}. Lower --overlap.")
        if kind:
            self._amount(kind)
            for name in _UNUSED_BY[kind]:
                if name in given:
                    does = "is another plan" if name in _UNUSED_BY else "shapes a new study"
                    cause = f"{flag_of(name)} {does}, and does not go with {flag_of(kind)}."
                    raise InputError(cause, "Leave out one.")

    def check_inputs(self, has_log: bool, has_pairs: bool, has_bank: bool) -> None:
        if self.second_looks is not None and (has_pairs or not has_log):
            cause = "--second-looks picks from pairs that have been judged once."
            raise InputError(cause, "Give their log, and no --pairs.")
        if self.sentinels is not None and not (has_pairs or has_log):
            raise InputError("--sentinels go into a queue of tasks. Give their file with --pairs.")
        if has_bank and self.sentinels is None:
            raise InputError("--bank holds sentinels. Say how many to mix in, such as --sentinels 5%.")

    def count_second_looks(self, judgments: int) -> int:
        """How many are asked for, in a log of this size."""
        amount = self._amount("second_looks")
        return round(amount * judgments if amount <= 1 else amount)

    def count_sentinels(self, tasks: int) -> int:
        """How many are asked for among this many tasks. A share is of the whole queue."""
        amount = self._amount("sentinels")
        return round(tasks * amount / (1 - amount) if amount < 1 else amount)

    def _amount(self, kind: str) -> float:
        """A share, or a count."""
        text, most = str(getattr(self, kind)).strip(), _LARGEST_SHARE[kind]
        try:
            amount = float(text.removesuffix("%"))
        except ValueError:
            amount = math.nan
        if text.endswith("%"):
            if 0 < amount <= 100 * most:
                return amount / 100
        elif 0 < amount <= min(most, 0.99) or (amount >= LEAST_COUNT and amount.is_integer()):
            return amount
        raise InputError(
            f"{flag_of(kind)} is {getattr(self, kind)!r}.",
            f"Give a share of up to {most:.0%}, such as {most / 10:.0%}, or a count of {LEAST_COUNT} or more.",
        )

    def threshold(self, given: float | None, usual: float) -> float:
        """The smallest effect to pre-register. An estimate falls short of its truth half the time, so it is lower."""
        # Sentinels show twice the shift, and leave the rest of the audit as it was.
        if self.sentinels is not None:
            usual = usual if given is None else given
            if usual >= 2 * self.shift:
                cause = f"Sentinels would miss a shift of {self.shift:g} points."
                raise InputError(cause, "Lower --smallest-effect.")
            return usual
        if given is not None and given >= self.shift:
            raise InputError(
                f"A shift of {self.shift:g} points is estimated at {given:g} or more half the time at best, however "
                "large the study. Give a --smallest-effect below --shift, or leave it out."
            )
        return min(usual, self.shift / 2) if given is None else given


def _require_within(name: str, value: float, allowed: _Range) -> None:
    low, high, unit = allowed
    kind, number = (Integral, "whole number") if name in _WHOLE else (Real, "number")
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= value <= high:
        span = f"of {low:g} or more" if high == math.inf else f"from {low:g} to {high:,g}"
        raise InputError(f"{flag_of(name)} is {value!r}. Give a {number} {span} ({unit}).")
