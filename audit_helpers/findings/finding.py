"""What the audit says of one prediction."""

import math
from dataclasses import asdict, dataclass, fields, replace
from enum import StrEnum
from html import escape
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import TypeAdapter, model_validator
from scipy import special

from audit_helpers.errors import Reason
from audit_helpers.log.measures import Kind
from audit_helpers.model.effect import Effect, Shape
from audit_helpers.scoring.styles import STYLES, Style

Prediction = Literal["P1", "P2", "P3", "P4", "P5"]
Interval = tuple[float, float]
Record = TypeVar("Record")

# No score is given more credit for its roughness than this, or a trivial change would pass for a large one.
LEAST_VALIDITY = 0.25
# The reasons that tell of something seen, and not of something that the log lacks.
UNEVEN = ("shape", "raters_diverge", "groups_diverge", "grades_shift")

SENTINELS = "sentinels"
"""The design of an effect that was measured on pairs written for the purpose, and not on the log's own."""
_EFFECT_KEYS = ("measure", "state", "estimate", "design", "fresh", "late")

DIRECT: tuple[Prediction, ...] = ("P1", "P2", "P3")
"""The predictions that ask whether there is a shift. P4 and P5 follow from P2."""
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
class Hypothesis:
    """That an effect is real, tested as one member of a family. Its `p` and `ci` allow for the family's size."""

    effect: Effect
    verdict: Verdict
    p: float
    ci: Interval
    smallest_effect: float = 0.0
    """The smallest real shift that matters, in the effect's unit."""
    validity: float = 1.0
    """The share of a real shift that the measure's score shows."""
    labels_changed: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The number, and its 95% interval."""
    kind: Kind = Kind.TASTE
    label: str = ""
    behaviour: str = ""
    """The registry's words, so that a saved finding can be read without its log."""
    spans_dimensions: bool = False
    """Whether the measure is of a whole task, and so belongs to no one of the log's several dimensions."""
    by: str | None = None
    group: str | None = None

    @property
    def measure(self) -> str:
        return self.effect.measure

    @property
    def state(self) -> str:
        return self.effect.state

    @property
    def estimate(self) -> float:
        return self.effect.estimate

    @property
    def unit(self) -> str:
        return self.effect.unit

    @property
    def design(self) -> str:
        return self.effect.design

    @property
    def obstacle(self) -> str | None:
        return self.effect.obstacle.cause if self.effect.obstacle else None

    @property
    def supported(self) -> bool:
        return self.verdict is Verdict.SUPPORTED

    @property
    def question(self) -> tuple[str, str, bool]:
        """Members that share this and their group are one effect, in whichever family they stand."""
        return self.measure, self.state, self.design == SENTINELS

    @property
    def threshold(self) -> float:
        """How large an estimate had to be, as scored, to be supported."""
        return as_scored(self.smallest_effect, self.validity)

    @property
    def shape(self) -> Shape | None:
        """The part of the session in which the measure departs from its straight line by enough to matter."""
        shape = self.effect.shape
        return shape if shape and shape.found and abs(shape.estimate) >= self.threshold else None

    @property
    def interval(self) -> Interval:
        """Its own 95% interval."""
        return possible_interval(self.effect, 0.95)

    @property
    def shown_interval(self) -> Interval:
        """The interval that bears out the verdict: 90% for `refuted`, else 95%."""
        return possible_interval(self.effect, 0.9 if self.verdict is Verdict.REFUTED else 0.95)

    def to_dict(self) -> dict[str, Any]:
        """As in results.json, where the effect's figures stand beside the verdict."""
        return plain(
            {name: getattr(self.effect, name) for name in (*_EFFECT_KEYS, "own_p", "level", "unit")}
            | {field.name: getattr(self, field.name) for field in fields(self) if field.name != "effect"}
            | {
                "obstacle": self.obstacle,
                "interval": self.interval,
                "interval_90": possible_interval(self.effect, 0.9),
                "shape": self.shape and asdict(self.shape),
            }
        )

    @model_validator(mode="before")
    @classmethod
    def _with_effect(cls, stored: object) -> object:
        if isinstance(stored, dict) and "effect" not in stored:
            return stored | {"effect": _effect_behind(stored)}
        return stored


def as_scored(smallest_effect: float, validity: float) -> float:
    """A rough score shows only a share of a real shift."""
    return smallest_effect * max(validity, LEAST_VALIDITY)


def possible_interval(effect: Effect, level: float) -> Interval:
    """The interval, cut to what can happen: no share changes by more than 100 points."""
    low, high = effect.interval(level)
    if effect.unit not in ("%", "points"):
        return low, high
    return min(max(low, -100.0), effect.estimate), max(min(high, 100.0), effect.estimate)


def _effect_behind(stored: dict[str, Any]) -> dict[str, Any]:
    """results.json and the findings that earlier releases saved give intervals, from which the error follows."""
    estimate, (low, high) = stored["estimate"], stored.get("interval") or stored["ci"]
    df, se = 1e6, (high - low) / 2 / special.ndtri(0.975)
    if (narrow := stored.get("interval_90")) and (rim := high - low - (narrow[1] - narrow[0])) > 0:
        tried = np.geomspace(df, 1, 2000)
        t95, t90 = special.stdtrit(tried, 0.975), special.stdtrit(tried, 0.95)
        df = float(np.interp(rim / (high - low), 1 - t90 / t95, tried))
        se = rim / 2 / (special.stdtrit(df, 0.975) - special.stdtrit(df, 0.95))
    margin = special.stdtrit(df, 0.975) * se
    return {name: stored[name] for name in _EFFECT_KEYS} | {
        "uncertainty": {"se": se, "df": df, "effective_raters": math.nan},
        "allowance": (low + margin - estimate, high - margin - estimate),
        "judgments": 0,
        "obstacle": stored["obstacle"] and Reason("stored", stored["obstacle"]),
        "level": math.nan if stored.get("level") is None else stored["level"],
        "unit": stored.get("unit", "%"),
        "shape": stored.get("shape"),
    }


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
    design: str | None = None
    measure: str | None = None
    state: str | None = None
    """With `measure`, it names the `lead` among the `members`."""
    next_step: str | None = None
    """What would settle it, or turn it on."""
    smallest_effect: float | None = None
    style: str | None = None
    members: tuple[Hypothesis, ...] = ()
    not_tested: tuple[tuple[str, str], ...] = ()
    """Members of the family that could not be estimated, each with the cause."""
    by_hour: tuple[Hypothesis, ...] = ()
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
    def lead(self) -> Hypothesis | None:
        """The member that the estimate is of."""
        return next((m for m in self.members if (m.measure, m.state) == (self.measure, self.state)), None)

    @property
    def estimate(self) -> float | None:
        return self.lead.estimate if self.lead else None

    @property
    def ci(self) -> Interval | None:
        return self.lead.ci if self.lead else None

    @property
    def p(self) -> float | None:
        return self.lead.p if self.lead else None

    @property
    def obstacle(self) -> str | None:
        """Why the log cannot carry a verdict, although it gives an estimate."""
        return self.reason.cause if self.reason and self.members else None

    @property
    def supported(self) -> bool:
        return self.verdict is Verdict.SUPPORTED

    @property
    def survival(self) -> str:
        """How many of its robustness checks it passes, as a sentence without its full stop."""
        passed, total = sum(check.survives for check in self.robustness), len(self.robustness)
        return f"The shift survives {'all' if passed == total else f'{passed} of'} {total} changes to the analysis"

    @property
    def uneven(self) -> bool:
        """Whether it was tested, and a level line was found to hide something."""
        return self.reason is not None and self.reason.code in UNEVEN

    @property
    def in_doubt(self) -> bool:
        """Whether it leaves open a shift that the others' refutations must not speak for."""
        return self.uneven or (self.prediction != "P3" and self.obstacle is not None)

    @property
    def threshold(self) -> float | None:
        """How large its estimate had to be, as scored: the band that a chart of it draws."""
        return self.lead.threshold if self.lead else self.smallest_effect

    def adding(self, sentence: str) -> "Finding":
        return replace(self, summary=f"{self.summary} {sentence}")

    def to_dict(self) -> dict[str, Any]:
        """As in results.json."""
        families = {name: [m.to_dict() for m in getattr(self, name)] for name in ("members", "by_hour")}
        figures = {name: getattr(self, name) for name in ("estimate", "ci", "p", "obstacle")}
        return plain(asdict(self) | figures | families)

    @model_validator(mode="before")
    @classmethod
    def _with_reason(cls, stored: object) -> object:
        """The first release stored only the sentence."""
        if isinstance(stored, dict) and stored.get("obstacle") and not stored.get("reason"):
            return stored | {"reason": Reason("stored", stored["obstacle"])}
        return stored

    @classmethod
    def from_dict(cls, stored: object) -> "Finding":
        """Open a prediction of any release's results.json."""
        return restore(cls, stored)


def restore(record: type[Record], stored: object) -> Record:
    """A `Finding`, a `Hypothesis` or the `Changes`, from what any release wrote in results.json or saved."""
    return TypeAdapter(record).validate_python(stored)


def plain(value: Any) -> Any:
    """As strict JSON holds it. Six digits, so that the order of a sum cannot show."""
    if isinstance(value, dict):
        return {str(name): plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if abs(value) < float("inf") else None
    return str(value) if isinstance(value, str) else value
