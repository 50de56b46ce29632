"""What the audit says of one prediction."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from html import escape
from typing import Any, Literal

from audit_helpers.errors import Reason
from audit_helpers.log.measures import Kind
from audit_helpers.model.effect import Shape
from audit_helpers.scoring.styles import STYLES, Style

Prediction = Literal["P1", "P2", "P3", "P4", "P5"]
Interval = tuple[float, float]

# No score is given more credit for its roughness than this, or a trivial change would pass for a large one.
LEAST_VALIDITY = 0.25
# The reasons that tell of something seen, and not of something that the log lacks.
UNEVEN = ("shape", "raters_diverge", "groups_diverge", "grades_shift")

CLAIMS = {
    "P1": "Preferences change through a session",
    "P2": "Emotionally authentic responses are affected",
    "P3": "The bias follows working conditions",
    "P4": "More raters don't fix it",
    "P5": "Reward models learn it",
}


class Verdict(StrEnum):
    SUPPORTED = "supported"
    REFUTED = "refuted"
    INCONCLUSIVE = "inconclusive"
    NOT_TESTABLE = "not_testable"

    @property
    def label(self) -> str:
        return self.replace("_", " ").capitalize()


_ENUMS = {"verdict": Verdict, "kind": Kind}


@dataclass(frozen=True)
class Member:
    """One judged effect. Its `ci` and `p` allow for the size of its family."""

    measure: str
    state: str
    verdict: Verdict
    estimate: float
    ci: tuple[float, float]
    p: float
    design: str
    fresh: float
    late: float
    obstacle: str | None
    labels_changed: tuple[float, float, float]
    """The number, and its 95% interval."""
    interval: Interval | None = None
    """Its own 95% interval, which is the one that the report gives wherever this effect appears."""
    interval_90: Interval | None = None
    """The one that `refuted` rests on."""
    own_p: float | None = None
    """Before any adjustment."""
    level: float | None = None
    """The measure when fresh. `fresh` and `late` are values of the state."""
    unit: str = "%"
    kind: Kind = Kind.TASTE
    label: str = ""
    behaviour: str = ""
    """The registry's words, so that a saved finding can be read without its log."""
    by: str | None = None
    group: str | None = None
    shape: Shape | None = None
    """The part of the session in which the measure was found to depart from its straight line."""
    validity: float = 1.0
    """The share of a real shift that the measure's score shows."""

    @property
    def implied(self) -> float | None:
        """The real shift that the estimate implies, if the score is rough but not too rough to tell."""
        return self.estimate / self.validity if LEAST_VALIDITY <= self.validity < 1 else None

    @property
    def shown_interval(self) -> Interval:
        """The interval that bears out the verdict: 90% for `refuted`, else 95%."""
        return (self.interval_90 if self.verdict is Verdict.REFUTED else self.interval) or self.ci

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Member":
        restored = _restored(stored)
        restored["shape"] = Shape.from_dict(stored["shape"]) if stored.get("shape") else None
        return cls(**restored)


@dataclass(frozen=True)
class Check:
    """The same effect under another choice of analysis. It survives if it keeps its sign at p < 0.05."""

    check: str
    estimate: float | None
    ci: tuple[float, float] | None
    survives: bool


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What the audit says of one prediction: a `verdict`, a `summary` sentence, and the numbers behind them.

    It records the style, the controls and the threshold that it was judged by, and what depends on it uses those.

    Examples
    --------
    >>> finding = ah.judge(log, "P2", smallest_effect=5)
    >>> finding.style, finding.smallest_effect
    ('authenticity', 5)
    """

    prediction: str
    verdict: Verdict
    summary: str
    estimate: float | None = None
    ci: tuple[float, float] | None = None
    p: float | None = None
    design: str | None = None
    measure: str | None = None
    state: str | None = None
    obstacle: str | None = None
    """Why the log cannot carry a verdict, although it gives an estimate."""
    next_step: str | None = None
    """What would settle it, or turn it on."""
    smallest_effect: float | None = None
    style: str | None = None
    members: tuple[Member, ...] = ()
    not_tested: tuple[tuple[str, str], ...] = ()
    """Members of the family that could not be estimated, each with the cause."""
    by_hour: tuple[Member, ...] = ()
    robustness: tuple[Check, ...] = ()
    reason: Reason | None = None
    """Why there is no verdict, where it is not just for want of data."""
    holding: tuple[str, ...] | None = None
    """The controls that were asked for."""
    caveats: tuple[Reason, ...] = ()
    """What the verdict rests on, and which judgments were left out for it."""

    def __str__(self) -> str:
        return f"{self.prediction} {self.verdict.label}. {self.summary}"

    def _repr_html_(self) -> str:
        skipped = " ".join(f"Not tested: {name}. {cause}" for name, cause in self.not_tested)
        return (
            f'<div class="view tex2jax_ignore mathjax_ignore"><blockquote class="finding {self.verdict}">'
            f"<p><strong>{self.verdict.label}.</strong> {escape(self.summary, quote=False)}</p>"
            + (f'<p class="aside">{escape(skipped, quote=False)}</p>' if skipped else "")
            + "</blockquote></div>"
        )

    @property
    def claim(self) -> str:
        if self.prediction == "P2" and self.style not in (None, "authenticity"):
            return f"The taste for {(STYLES.get(self.style) or Style.named(self.style)).noun} changes"
        return CLAIMS[self.prediction]

    @property
    def lead(self) -> Member | None:
        """The member that the estimate is of."""
        return next((m for m in self.members if (m.measure, m.state) == (self.measure, self.state)), None)

    @property
    def supported(self) -> bool:
        return self.verdict is Verdict.SUPPORTED

    @property
    def uneven(self) -> bool:
        """Whether it was tested, and a level line was found to hide something."""
        return self.reason is not None and self.reason.code in UNEVEN

    @property
    def in_doubt(self) -> bool:
        """Whether it leaves open a shift that the others' refutations must not speak for."""
        return self.uneven or (self.prediction != "P3" and self.obstacle is not None)

    def to_dict(self) -> dict[str, Any]:
        return plain(asdict(self))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Finding":
        nested: dict[str, Any] = {
            "members": tuple(map(Member.from_dict, stored["members"])),
            "by_hour": tuple(map(Member.from_dict, stored["by_hour"])),
            "robustness": tuple(Check(**_restored(check)) for check in stored["robustness"]),
            "not_tested": tuple(tuple(pair) for pair in stored["not_tested"]),
            "reason": Reason(**stored["reason"]) if stored.get("reason") else None,
            "caveats": tuple(Reason(**caveat) for caveat in stored.get("caveats", ())),
        }
        return cls(**_restored(stored) | nested)


def _restored(record: dict[str, Any]) -> dict[str, Any]:
    restored = {name: tuple(value) if isinstance(value, list) else value for name, value in record.items()}
    return restored | {name: kind(record[name]) for name, kind in _ENUMS.items() if name in record}


def plain(value: Any) -> Any:
    """As strict JSON holds it. Six digits, so that the order of a sum cannot show."""
    if isinstance(value, dict):
        return {str(name): plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if abs(value) < float("inf") else None
    return str(value) if isinstance(value, str) else value
