"""The measures, which are whatever can shift, and the controls, which an estimate holds fixed.

A taste is a slope of the answer on a term, such as a style's gap. Every other measure is a rate: a value for
each judgment, whose mean may change.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError, Reason
from audit_helpers.log.disclosure import too_few_raters
from audit_helpers.log.gaps import missing_for_style, standard_gap
from audit_helpers.log.log import Log, LogKind, once_per_log
from audit_helpers.log.sessions import lowest_of_answer
from audit_helpers.log.tables import SHARE_FOR_A
from audit_helpers.model.agreement import agreement_with_others
from audit_helpers.reading.result import OWN
from audit_helpers.scoring.authenticity import FAMILIES
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.settings import require_one_of

Unit = Literal["%", "points", "seconds", "words", ""]
# With fewer ratings of one response, their spread says little.
FEWEST_FOR_SPREAD = 3
Values = Callable[[Log], pd.Series]
_LEANING = {"is_slope": True, "neutral": 50.0}
"""Toward one side, or one end of the scale."""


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
    values: Values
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

    @property
    def scale(self) -> float:
        """From the values to the unit."""
        return 100.0 if self.unit in ("%", "points") else 1.0


MEASURES: dict[str, Measure] = {}


def _measure(kind: Kind, label: str, behaviour: str, **more: Any) -> Callable[[Values], Values]:
    """Enter a function in the registry, as the `values` of the measure of its name."""
    with_words = partial(Measure, kind=kind, label=label, behaviour=behaviour, **more)

    def enter(values: Values) -> Values:
        name = values.__name__.removeprefix("_")
        MEASURES[name] = with_words(name=name, values=values)
        return values

    return enter


def _needs(column: str, cause: str, remedy: str) -> Callable[[Log], Reason | None]:
    def lacks(log: Log) -> Reason | None:
        judgments = log.judgments
        if column not in judgments or not (raters := judgments["rater"][judgments[column].notna()]).size:
            return Reason(f"no_{column}", cause, remedy)
        return too_few_raters(raters, judgments["rater"], "have this measure")

    return lacks


def _lacks_side(log: Log) -> Reason | None:
    if log.reading.sides_recorded:
        return None
    return Reason("no_side", "The log does not record which response was shown first.", "Log the side.")


def _lacks_spread(log: Log) -> Reason | None:
    if log.tested["first"].nunique() > 2:
        return None
    return Reason("two_ratings", "The scale has two steps, so its spread is no more than its level.")


def _lacks_seconds(log: Log) -> Reason | None:
    if "duration" in log.judgments or {"minutes", "time"} <= set(log.judgments):
        return None
    cause = "The log has neither durations nor clock times."
    return Reason("no_duration", cause, "Log the seconds as duration.")


def _lacks_dimensions(log: Log) -> Reason | None:
    if len(log.dimensions) > 1:
        return None
    return Reason("one_dimension", "Raters answered one question about each item.")


@_measure(
    Kind.SCALE,
    "the side chosen",
    "chose the first (left) response",
    lacks=_lacks_side,
    only="pairs",
    **_LEANING,
)
def _side(log: Log) -> pd.Series:
    return log.tested["side"]


@_measure(Kind.SCALE, "the level of ratings", "rated responses", unit="points", only="ratings", **_LEANING)
def _level(log: Log) -> pd.Series:
    return log.tested["side"]


@_measure(Kind.SCALE, "ties", "called a tie", only="pairs")
def _ties(log: Log) -> pd.Series:
    return (log.tested["first"] == 0.5).astype(float)


@_measure(
    Kind.SCALE,
    "the strength of grades",
    "gave the strongest grade",
    lacks=_needs("grade", "The log's choices are not graded.", "Log how much better the choice is."),
    only="pairs",
)
def _strength(log: Log) -> pd.Series:
    grade = log.tested["grade"]
    return (grade.abs() == 1).astype(float).where(grade.notna())


@_measure(
    Kind.SCALE,
    "the spread of ratings",
    "spread their ratings",
    lacks=_lacks_spread,
    unit="points",
    only="ratings",
)
def _spread(log: Log) -> pd.Series:
    """The SD of the ratings that one look gave, or with few dimensions the distance from the mean rating."""
    if len(log.dimensions) >= FEWEST_FOR_SPREAD:
        looks = log.answers["first"].groupby(log.looks)
        several = looks.transform("size") >= FEWEST_FOR_SPREAD
        if several.loc[log.tested.index].mean() > 0.5:
            return looks.transform("std", ddof=0).where(several).loc[log.tested.index]
    place = log.tested["first"]
    return (place - place.mean()).abs()


@_measure(Kind.ACCURACY, "agreement with other raters", "agreed with other raters")
@once_per_log
def _agreement(log: Log) -> pd.Series:
    judgments = log.tested.filter(["item", "first", "rating", "repeat"])
    return agreement_with_others(judgments[~judgments["repeat"]]).reindex(judgments.index)


@_measure(
    Kind.ACCURACY,
    "accuracy on gold",
    "gave the gold answer",
    lacks=_needs("gold", "The log has no gold answers.", "Log the known answer of some items as gold."),
)
def _gold(log: Log) -> pd.Series:
    judgments = log.tested
    if log.kind == "ratings":
        known = pd.to_numeric(judgments["gold"], errors="coerce")
        return (judgments["rating"] == known).astype(float).where(known.notna())
    for_a = judgments["gold"].map(SHARE_FOR_A).astype(float)
    for_first = for_a.where(judgments["side"] > 0, 1 - for_a)
    return (judgments["first"] == for_first).astype(float).where(for_first.notna())


@_measure(
    Kind.ACCURACY,
    "consistency with their own scores",
    "chose the response that they had scored higher",
    lacks=_needs(
        "score_first",
        "The log has no scores beside the choices.",
        "Log the rater's score for each response as score_a and score_b.",
    ),
    only="pairs",
)
def _consistency(log: Log) -> pd.Series:
    """Ties and equal scores are left out, or more ties would pass for less consistency."""
    judgments = log.tested
    agrees = np.sign(judgments["score_first"] - judgments["score_second"]) * np.sign(judgments["first"] - 0.5)
    return (agrees > 0).astype(float).where(agrees.abs() > 0)


@_measure(
    Kind.ACCURACY,
    "acceptance of the pre-label",
    "gave the pre-label's answer",
    lacks=_needs("prelabel", "The log has no pre-labels.", "Log the answer that was suggested as prelabel."),
)
def _prelabel(log: Log) -> pd.Series:
    return _matches(log, "prelabel")


@_measure(
    Kind.ACCURACY,
    "answers overturned in review",
    "were overturned by a reviewer",
    lacks=_needs("review", "The log has no reviews.", "Log the reviewer's own answer as review."),
)
def _overturned(log: Log) -> pd.Series:
    return 1 - _matches(log, "review")


def _matches(log: Log, other_answer: str) -> pd.Series:
    apart = (log.tested["first"] - log.tested[other_answer]).abs()
    return (apart < 1e-6).astype(float).where(apart.notna())


@_measure(
    Kind.EFFORT, "time on each task", "spent on a task", lacks=_lacks_seconds, unit="seconds", log_offset=0.0
)
@once_per_log
def _seconds(log: Log) -> pd.Series:
    """The logged duration, else the time since the rater's previous judgment of the session."""
    judgments = log.judgments
    if "duration" in judgments:
        took = judgments["duration"]
    else:
        ordered = judgments[["session", "position", "time"]].sort_values(["session", "position", "time"])
        steps = ordered.groupby("session")
        # After `where`, the previous row need not be the previous judgment.
        took = steps["time"].diff().dt.total_seconds().where(steps["position"].diff() == 1)
    return _once_an_answer(log, took.where(took > 0), "max")


@_measure(
    Kind.EFFORT,
    "the length of rationales",
    "wrote in a rationale",
    lacks=_needs("rationale_words", "The log has no rationales.", "Log them as rationale."),
    unit="words",
    log_offset=1.0,
)
def _rationale(log: Log) -> pd.Series:
    return _once_an_answer(log, log.judgments["rationale_words"])


@_measure(
    Kind.EFFORT,
    "copied rationales",
    "repeated an earlier rationale",
    lacks=_needs("copied", "The log has no rationales in a known order.", "Log them as rationale."),
)
@once_per_log
def _copied(log: Log) -> pd.Series:
    """A rater with a stock of phrases repeats more as the stock runs out, however fresh.

    So the share is levelled along what a shuffle of the rater's rationales would give, as far as it follows that.
    """
    judgments = log.judgments
    values, chance = judgments["copied"], judgments["copied_by_chance"]
    chance = chance - chance.groupby(judgments["rater"]).transform("mean")
    follows = np.clip((values * chance).sum() / max((chance**2).sum(), 1e-12), 0, 1)
    return _once_an_answer(log, values - follows * chance)


@_measure(Kind.EFFORT, "straight-lining", "gave one answer to every question", lacks=_lacks_dimensions)
def _straight_lining(log: Log) -> pd.Series:
    answers = log.answers
    looks = answers["grade" if "grade" in answers else "first"].groupby(log.looks)
    one_answer = (looks.transform("min") == looks.transform("max")).astype(float)
    return _once_an_answer(log, one_answer.where(looks.transform("size") > 1), "min")


def _once_an_answer(log: Log, values: pd.Series, how: str = "first") -> pd.Series:
    """Effort goes into a whole ranking, so only one of its pairs carries it: the same one for every rater."""
    judgments, values = log.judgments, values.astype(float)
    tested = log.tested.index
    if "answer" not in judgments or judgments["answer"].is_unique:
        return values.loc[tested]
    item, answer = judgments.loc[tested, "item"], judgments["answer"]
    whole = values.loc[judgments.index].groupby(answer).transform(how).loc[tested]
    return whole.where(item == lowest_of_answer(item, answer.loc[tested]))


def taste_for(style: Style, kind: LogKind = "pairs") -> Measure:
    """The pull of a style: the win rate of a response 1 SD of the gap ahead, or how much higher it is rated."""
    pairs = kind == "pairs"
    return Measure(
        name=style.name,
        kind=Kind.TASTE,
        label=f"the taste for {style.noun}",
        behaviour=f"chose {style.more}" if pairs else f"rated {style.more}",
        values=lambda log: standard_gap(log, style.name),
        lacks=partial(_lacks_style, style.name),
        unit="%" if pairs else "points",
        is_slope=True,
        neutral=50.0 if pairs else 0.0,
    )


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
        cause = f"{name} is a measure of {MEASURES[name].only}, and this log holds {log.kind}."
        return replace(MEASURES[name], lacks=lambda log: Reason("other_kind", cause))
    if name in FAMILIES or f"{name}_first" in log.judgments.select_dtypes("number"):
        return taste_for(Style.named(name), log.kind)
    if isinstance(name, str) and OWN + name in log.given and name not in log.numeric_columns():
        cause = f'The column "{name}" holds no numbers, so it is no measure.'
        raise InputError(cause, f'To group by it, give by="{name}".')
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


CONTROLS = {
    "raters": "raters' own habits",
    "side": "a drift toward one side or one end of the scale",
    "practice": "practice",
    "guessing": "guessing",
    "session": "time in the session",
    "hour": "the hour of day",
}
"""What can be held fixed, with words that complete "it holds fixed …". Each style is a control too."""


def controls_for(log: Log, holding: str | Collection[str] | None = None) -> tuple[str, ...]:
    """The named controls in the registry's order; with None, every style of the log and all others but the hour."""
    known = dict.fromkeys(["raters", "side", *log.styles, *CONTROLS])
    if holding is None:
        return tuple(name for name in known if name != "hour")
    asked = [holding] if isinstance(holding, str) else list(holding)
    for name in asked:
        require_one_of(name, known, "control")
    return tuple(name for name in known if name in asked)
