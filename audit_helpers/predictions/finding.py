"""What the audit says of one prediction."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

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


@dataclass(frozen=True)
class Member:
    """One judged effect. Its interval and p allow for the size of its family."""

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


@dataclass(frozen=True)
class Check:
    """The same effect under another choice of analysis. It survives if it keeps its sign at p < 0.05."""

    check: str
    estimate: float | None
    ci: tuple[float, float] | None
    survives: bool


@dataclass(frozen=True, kw_only=True)
class Finding:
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
    """Members of the family that could not be estimated, each with the reason."""
    by_hour: tuple[Member, ...] = ()
    robustness: tuple[Check, ...] = ()

    def __str__(self) -> str:
        return f"{self.prediction} {self.verdict.label}. {self.summary}"

    @property
    def claim(self) -> str:
        if self.prediction == "P2" and self.style not in (None, "authenticity"):
            return f"The taste for {'your own style' if self.style == 'custom' else self.style} changes"
        return CLAIMS[self.prediction]

    @property
    def supported(self) -> bool:
        return self.verdict is Verdict.SUPPORTED

    def to_dict(self) -> dict[str, Any]:
        return plain(asdict(self))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Finding":
        def fields(record: dict[str, Any]) -> dict[str, Any]:
            restored = {
                name: tuple(value) if isinstance(value, list) else value for name, value in record.items()
            }
            return restored | ({"verdict": Verdict(record["verdict"])} if "verdict" in record else {})

        nested: dict[str, Any] = {
            "members": tuple(Member(**fields(member)) for member in stored["members"]),
            "by_hour": tuple(Member(**fields(member)) for member in stored["by_hour"]),
            "robustness": tuple(Check(**fields(check)) for check in stored["robustness"]),
            "not_tested": tuple(tuple(pair) for pair in stored["not_tested"]),
        }
        return cls(**fields(stored) | nested)


def plain(value: Any) -> Any:
    """As strict JSON holds it. Six digits, so that the order of a sum cannot show."""
    if isinstance(value, dict):
        return {str(name): plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if abs(value) < float("inf") else None
    return str(value) if isinstance(value, str) else value
