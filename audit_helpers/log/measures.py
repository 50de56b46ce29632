"""The measures: whatever can shift.

A taste is a slope of the answer on a term, such as a style's gap. Every other measure is a rate: a value for
each judgment, whose mean may change.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Literal

import pandas as pd

from audit_helpers.errors import InputError, Reason
from audit_helpers.log import rates
from audit_helpers.log.gaps import missing_for_style, standard_gap
from audit_helpers.log.log import Log, LogKind
from audit_helpers.reading.result import OWN
from audit_helpers.scoring.authenticity import FAMILIES
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.settings import require_one_of

Unit = Literal["%", "points", "seconds", "words", ""]


class Kind(StrEnum):
    TASTE = "taste"
    SCALE = "scale"
    """How the scale is used."""
    ACCURACY = "accuracy"
    EFFORT = "effort"
    """Says that raters rush. It is never a shift by itself, and is never corrected."""
    OWN = "own"
    """A numeric column of the user's."""


@dataclass(frozen=True, kw_only=True)
class Measure:
    """Something about judgments that can change with a state."""

    name: str
    kind: Kind
    label: str
    """Completes "a shift in …"."""
    behaviour: str
    """What raters did, as in "raters called a tie"."""
    values: Callable[[Log], pd.Series]
    """For each tested judgment: the term of a slope, else the rate. NaN leaves a judgment out."""
    lacks: Callable[[Log], Reason | None] = lambda log: None
    """Why a log does not allow it, or None."""
    unit: Unit = "%"
    is_slope: bool = False
    neutral: float = 0.0
    """The level of a slope at which raters are indifferent."""
    log_offset: float | None = None
    """If set, the rate is modelled as log(value + offset), so that changes are proportional."""
    only: LogKind | None = None
    in_p1: bool = False

    @property
    def scale(self) -> float:
        """From the values to the unit."""
        return 100.0 if self.unit in ("%", "points") else 1.0


def _needs(column: str, cause: str, remedy: str) -> Callable[[Log], Reason | None]:
    def lacks(log: Log) -> Reason | None:
        present = column in log.judgments and log.judgments[column].notna().any()
        return None if present else Reason(f"no_{column}", cause, remedy)

    return lacks


def _side(log: Log) -> pd.Series:
    return log.tested["side"]


def _lacks_side(log: Log) -> Reason | None:
    if log.reading.sides_recorded:
        return None
    return Reason("no_side", "The log does not record which response was shown first.", "Log the side.")


MEASURES = {
    measure.name: measure
    for measure in (
        Measure(
            name="side",
            kind=Kind.SCALE,
            label="the side chosen",
            behaviour="chose the first (left) response",
            values=_side,
            lacks=_lacks_side,
            is_slope=True,
            neutral=50.0,
            only="pairs",
            in_p1=True,
        ),
        Measure(
            name="level",
            kind=Kind.SCALE,
            label="the level of ratings",
            behaviour="rated responses",
            values=_side,
            unit="points",
            is_slope=True,
            neutral=50.0,
            only="ratings",
            in_p1=True,
        ),
        Measure(
            name="ties",
            kind=Kind.SCALE,
            label="ties",
            behaviour="called a tie",
            values=rates.ties,
            only="pairs",
            in_p1=True,
        ),
        Measure(
            name="strength",
            kind=Kind.SCALE,
            label="the strength of grades",
            behaviour="gave the strongest grade",
            values=rates.strength,
            lacks=_needs("grade", "The log's choices are not graded.", "Log how much better the choice is."),
            only="pairs",
            in_p1=True,
        ),
        Measure(
            name="spread",
            kind=Kind.SCALE,
            label="the spread of ratings",
            behaviour="spread their ratings",
            values=rates.spread,
            lacks=rates.lacks_spread,
            unit="points",
            only="ratings",
            in_p1=True,
        ),
        Measure(
            name="agreement",
            kind=Kind.ACCURACY,
            label="agreement with other raters",
            behaviour="agreed with other raters",
            values=rates.agreement,
            in_p1=True,
        ),
        Measure(
            name="gold",
            kind=Kind.ACCURACY,
            label="accuracy on gold",
            behaviour="gave the gold answer",
            values=rates.gold,
            lacks=_needs(
                "gold", "The log has no gold answers.", "Log the known answer of some items as gold."
            ),
        ),
        Measure(
            name="consistency",
            kind=Kind.ACCURACY,
            label="consistency with their own scores",
            behaviour="chose the response that they had scored higher",
            values=rates.consistency,
            lacks=_needs(
                "score_first",
                "The log has no scores beside the choices.",
                "Log the rater's score for each response as score_a and score_b.",
            ),
            only="pairs",
        ),
        Measure(
            name="prelabel",
            kind=Kind.ACCURACY,
            label="acceptance of the pre-label",
            behaviour="gave the pre-label's answer",
            values=rates.prelabel,
            lacks=_needs(
                "prelabel", "The log has no pre-labels.", "Log the answer that was suggested as prelabel."
            ),
        ),
        Measure(
            name="overturned",
            kind=Kind.ACCURACY,
            label="answers overturned in review",
            behaviour="were overturned by a reviewer",
            values=rates.overturned,
            lacks=_needs("review", "The log has no reviews.", "Log the reviewer's own answer as review."),
        ),
        Measure(
            name="seconds",
            kind=Kind.EFFORT,
            label="time on each task",
            behaviour="spent on a task",
            values=rates.seconds,
            lacks=rates.lacks_seconds,
            unit="seconds",
            log_offset=0.0,
        ),
        Measure(
            name="rationale",
            kind=Kind.EFFORT,
            label="the length of rationales",
            behaviour="wrote in a rationale",
            values=rates.rationale,
            lacks=_needs("rationale_words", "The log has no rationales.", "Log them as rationale."),
            unit="words",
            log_offset=1.0,
        ),
        Measure(
            name="copied",
            kind=Kind.EFFORT,
            label="copied rationales",
            behaviour="repeated an earlier rationale",
            values=rates.copied,
            lacks=_needs("copied", "The log has no rationales in a known order.", "Log them as rationale."),
        ),
        Measure(
            name="straight_lining",
            kind=Kind.EFFORT,
            label="straight-lining",
            behaviour="gave one answer to every question",
            values=rates.straight_lining,
            lacks=rates.lacks_dimensions,
        ),
    )
}
_TASTES_IN_P1 = ("length", "authenticity")


def taste_for(style: Style, kind: LogKind = "pairs") -> Measure:
    """The pull of a style: the win rate of a response 1 SD of the gap ahead, or how much higher it is rated."""
    pairs = kind == "pairs"
    return Measure(
        name=style.name,
        kind=Kind.TASTE,
        label=f"the taste for {style.noun}",
        behaviour=f"chose {style.more}" if pairs else f"rated {style.more}",
        values=partial(_gap, style.name),
        lacks=partial(_lacks_style, style.name),
        unit="%" if pairs else "points",
        is_slope=True,
        neutral=50.0 if pairs else 0.0,
        in_p1=style.name in _TASTES_IN_P1,
    )


def _gap(style: str, log: Log) -> pd.Series:
    return standard_gap(log, style)


def _lacks_style(style: str, log: Log) -> Reason | None:
    if style not in FAMILIES:
        return missing_for_style(log, style)
    if not log.built_in_score:
        return Reason("own_score", "Feature families belong to the built-in score.")
    return missing_for_style(log, "authenticity") or missing_for_style(log, style)


def measures_for(log: Log) -> dict[str, Measure]:
    """The measures that suit a log's kind of judgment, and the taste for each of its styles."""
    suited = {name: measure for name, measure in MEASURES.items() if measure.only in (None, log.kind)}
    return suited | {name: taste_for(style, log.kind) for name, style in log.styles.items()}


def measure_named(log: Log, name: str) -> Measure:
    """A measure of the registry, a family of the built-in score, or any numeric column of the log."""
    known = measures_for(log)
    if name in known:
        return known[name]
    if name in MEASURES:
        other = Reason(
            "other_kind", f"{name} is a measure of {MEASURES[name].only}, and this log holds {log.kind}."
        )
        return replace(MEASURES[name], lacks=lambda log: other)
    if name in FAMILIES or f"{name}_first" in log.judgments.select_dtypes("number"):
        return taste_for(Style.named(name), log.kind)
    if isinstance(name, str) and OWN + name in log.given and name not in log.numeric_columns():
        raise InputError(
            f'The column "{name}" holds no numbers, so it is no measure.',
            f'To group by it, give by="{name}".',
        )
    require_one_of(name, [*known, *log.numeric_columns()], "measure or a numeric column")
    values = log.column(name).astype(float)
    is_share = bool(values.dropna().between(0, 1).all())
    return Measure(
        name=name,
        kind=Kind.OWN,
        label=name,
        behaviour=f"had {name}",
        values=lambda log: log.column(name).astype(float).loc[log.tested.index],
        unit="%" if is_share else "",
    )


def described(name: str) -> Measure | None:
    """The record of a built-in measure or style, for its words, where no log is at hand."""
    return MEASURES.get(name) or (taste_for(STYLES[name]) if name in STYLES else None)
