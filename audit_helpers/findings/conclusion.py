"""The one place that decides what was found in a log, how firmly, where, and what to do about it.

Each prediction has its own 5% of false alarms, so a clean log often has something supported. That is only a sign.
A shift is *found* if it also passes a Bonferroni test over everything that was asked of the log, in which each
effect has a fixed share of `FALSE_ALARMS`. Once one has passed, the log is not clean, and any other has only to
pass at that rate within its own family, allowing for the number of dimensions.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, get_args

from scipy import special

from audit_helpers.findings import wording
from audit_helpers.findings.changes import Changes
from audit_helpers.findings.finding import DIRECT, SENTINELS, UNEVEN, Finding, Hypothesis, Verdict, plain
from audit_helpers.log.log import ONLY_MACHINES
from audit_helpers.log.measures import Kind
from audit_helpers.log.states import ALONG_SESSION
from audit_helpers.model.effect import ALPHA, FOUND, Effect, Shape, ShapeName

Findings = Mapping[str, Finding]
Shares = dict[Hypothesis, float]
"""Each effect's share of the false alarms."""

# At most 2% of clean logs may be called found, and standard errors are only estimates.
FALSE_ALARMS = 0.015
# The audited style was named beforehand, so it has a family of its own, and half of any other that it is in.
# What a log cannot test leaves its share to the rest.
SHARES = {"style": 0.45, "session": 0.2, "conditions": 0.15, "hour": 0.05, "groups": 0.15}
# Of an effect's share, what goes to a warm-up, a slump or another departure from its straight line.
SHAPE_SHARE = 0.15
ALL_DIMENSIONS = "all dimensions"
_HARMFUL_IF_RISING = ("ties", "prelabel", "overturned")


class Standing(StrEnum):
    """What a log says of a shift, all told."""

    FOUND = "found"
    SIGNS = "signs"
    RULED_OUT = "ruled_out"
    INCONCLUSIVE = "inconclusive"
    NO_VERDICT = "no_verdict"
    """It gives estimates, but its design lets none of them carry a verdict."""
    NOT_TESTABLE = "not_testable"


# To a director a shift is working hours, so in a headline the labels change.
_WITHOUT_A_SHIFT = {
    Standing.RULED_OUT: "no change in the labels large enough to matter was found",
    Standing.INCONCLUSIVE: "no change in the labels was found, though this log cannot rule one out",
    Standing.NO_VERDICT: "this log cannot tell whether the labels change as raters work",
    Standing.NOT_TESTABLE: "this log cannot be audited: it cannot show whether the labels change as raters work",
}


class Remedy(StrEnum):
    """What to do about one shift."""

    CONFIRM = "confirm"
    """It is only a sign, so change nothing until another delivery shows it."""
    CORRECT = "correct"
    """It favours one response, so the labels can be moved back."""
    WAIT = "wait"
    """It may be only a warm-up. Moving labels back to the start of a session would then be the wrong way."""
    REDO = "redo"
    """It took information out of the labels, which only new ones can restore."""
    PREVENT = "prevent"
    """Sentinels show it in the raters. That does not say which of the log's own labels changed."""
    NONE = "none"
    """It does the labels no known harm, as when accuracy rises."""


@dataclass(frozen=True)
class ConcludedShift:
    """A shift that was found, or a sign of one. `member` has its `effect`, and its `by` and `group` if any."""

    member: Hypothesis
    dimension: str
    p: float
    """Adjusted for everything that was asked of the log."""
    z_to_pass: float
    """How many standard errors from zero its estimate had to be, to be found."""
    shape: Shape | None = None
    """Set where the shift is this departure from a straight line, and not the line."""

    @property
    def found(self) -> bool:
        return self.p < FALSE_ALARMS

    @property
    def effect(self) -> Effect:
        return self.member.effect

    @property
    def size(self) -> float:
        return (self.shape or self.effect).estimate

    @property
    def remedy(self) -> Remedy:
        member = self.member
        if not self.found:
            return Remedy.CONFIRM
        if member.design == SENTINELS:
            return Remedy.PREVENT
        if member.kind is Kind.TASTE or member.measure in ("side", "level"):
            return Remedy.CORRECT if self.shape or self.effect.settled_p < FOUND else Remedy.WAIT
        harms = member.kind is not Kind.OWN and (self.size > 0) == (member.measure in _HARMFUL_IF_RISING)
        return Remedy.REDO if harms else Remedy.NONE

    def to_dict(self) -> dict[str, Any]:
        member = self.member
        return {
            "dimension": ALL_DIMENSIONS if member.spans_dimensions else self.dimension,
            **{name: getattr(member, name) for name in ("measure", "state", "by", "group", "design")},
            "shape": self.shape and self.shape.name,
            "estimate": self.size,
            "ci": self.shape.ci if self.shape else member.interval,
            **{name: getattr(self, name) for name in ("p", "found", "remedy")},
        }


@dataclass(frozen=True)
class Conclusion:
    """What the findings add up to. The report, `correct`, `compare` and the exit code all go by this."""

    standing: Standing
    dimensions: tuple[str, ...]
    """The primary one is first."""
    shifts: tuple[ConcludedShift, ...] = ()
    """Those found, then the signs. Where groups really differ, each that shifted stands in place of everyone."""
    effort: tuple[Hypothesis, ...] = ()
    """Supported changes of effort, which are no shift."""
    clearest: Mapping[str, Hypothesis] = field(default_factory=dict)
    """Each dimension's clearest effect, with its p adjusted for everything that was asked of the log."""
    open_question: Finding | None = None
    """Where no shift was either seen or ruled out, the finding that says why."""
    answers: tuple[tuple[str, str], ...] = ()
    """All this in words: each a question and its answer."""

    @property
    def found(self) -> bool:
        return self.standing is Standing.FOUND

    @property
    def shift(self) -> bool:
        """Whether one was found, or there are signs of one."""
        return bool(self.shifts)

    @property
    def found_shifts(self) -> tuple[ConcludedShift, ...]:
        return tuple(shift for shift in self.shifts if shift.found)

    @property
    def testable(self) -> bool:
        """Whether the log's design allowed any verdict on a shift."""
        return self.standing not in (Standing.NO_VERDICT, Standing.NOT_TESTABLE)

    @property
    def headline(self) -> str:
        """The one sentence of the first screen and of results.json."""
        if self.shifts:
            first = self.shifts[0]
            where, habit = self.in_dimension(first), wording.habit(first.member, first.shape)
            if first.member.design == SENTINELS:
                show = "show" if self.found else "hint at"
                return f"Sentinels, test pairs mixed into the work, {show} a shift{where}: {habit}."
            return f"The labels{where} {'change' if self.found else 'may change'} as raters work: {habit}."
        reason = self.open_question.reason if self.open_question else None
        if reason == ONLY_MACHINES:
            return "This log holds a model's verdicts, and none of people's."
        labels = _WITHOUT_A_SHIFT[self.standing]
        if reason and reason.code in UNEVEN:
            labels = "the labels show no steady change, but they are not level either"
        if self.effort:
            labels = f"{wording.habit(self.effort[0])}, but {labels}"
        return f"{wording.capitalised(labels)}."

    def in_dimension(self, shift: ConcludedShift) -> str:
        """Such as " in tone", where the log has several dimensions and the shift is in one."""
        return "" if len(self.dimensions) == 1 or shift.member.spans_dimensions else f" in {shift.dimension}"

    def subject(self, shift: ConcludedShift) -> str:
        """Completes "the shift in …", with its dimension and group."""
        return wording.label(shift.member) + self.in_dimension(shift) + wording.where(shift.member)

    @property
    def next_step(self) -> str:
        return self.answers[-1][1]

    @property
    def lines(self) -> list[str]:
        return [f"{question} {answer}" for question, answer in self.answers]

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.lines])

    def to_dict(self) -> dict[str, Any]:
        """As in results.json."""
        names = ("shift", "found", "testable", "standing", "headline", "lines")
        shifts = [shift.to_dict() for shift in self.shifts]
        clearest = {name: member.to_dict() for name, member in self.clearest.items()}
        return plain({name: getattr(self, name) for name in names} | {"shifts": shifts, "clearest": clearest})


def conclude(findings: Mapping[str, Findings], changes: Mapping[str, Changes] | None = None) -> Conclusion:
    """Weigh all that was tested. Both arguments are by dimension, with the primary one first."""
    changes = {name: (changes or {}).get(name, Changes()) for name in findings}
    primary = next(iter(findings))
    asked = {name: _asked(findings[name], changes[name], name == primary) for name in findings}
    shares = _shares(asked, findings[primary]["P2"].style if "P2" in findings[primary] else None)
    shifts = [shift for name in findings for shift in _shifts(name, shares[name], changes[name])]
    shifts.sort(key=lambda shift: not shift.found)
    if shifts and shifts[0].found:
        shifts = [shift if shift.found else _beside_one_found(shift, len(findings)) for shift in shifts]
    # With many dimensions, chance alone would give most clean logs a sign in one of them.
    shifts = [shift for shift in shifts if shift.dimension == primary or shift.p < ALPHA]
    # Accepting more pre-labels changes other measures too, so it is told first.
    shifts.sort(key=lambda shift: (not shift.found, shift.member.measure != "prelabel"))
    direct = [found[name] for found in findings.values() for name in DIRECT if name in found]
    standing, open_question = _standing(shifts, direct)
    return Conclusion(
        standing=standing,
        dimensions=tuple(findings),
        shifts=tuple(shifts),
        effort=tuple(member for member in changes[primary].worth_naming if member.kind is Kind.EFFORT),
        clearest=_clearest(shares, shifts),
        open_question=open_question,
    )


def _asked(findings: Findings, changes: Changes, is_primary: bool) -> dict[Hypothesis, str]:
    """Each effect that could be a shift, once, with its key of `SHARES`."""
    p1, p2, p3 = (findings[name].members if name in findings else () for name in DIRECT)
    families = {
        "style": p2,
        "session": (*p1, *changes.overall),
        "conditions": p3,
        "hour": findings["P1"].by_hour if "P1" in findings else (),
        "groups": [member for member in changes.members if member.group is not None],
    }
    distinct: dict[tuple[object, ...], tuple[str, Hypothesis]] = {}
    for family, members in families.items():
        for member in sorted(members, key=lambda member: member.effect.p):
            if member.kind is not Kind.EFFORT and (is_primary or not member.spans_dimensions):
                key = member.question, member.by, member.group
                first_family, first = distinct.get(key, (family, member))
                # Two notebooks can differ on one effect, if one was given other controls or another threshold.
                distinct[key] = first_family, member if member.supported and not first.supported else first
    return {member: family for family, member in distinct.values()}


def _shares(asked: Mapping[str, Mapping[Hypothesis, str]], style: str | None) -> dict[str, Shares]:
    """By dimension. An effect that can carry no verdict has none."""
    weights = {}
    for dimension, families in asked.items():
        own = weights[dimension] = dict.fromkeys(families, 0.0)
        for family, share in SHARES.items():
            usable = [member for member in families if families[member] == family and not member.obstacle]
            # The audited style is one half of a family, and the other measures share the other.
            halves = Counter(member.measure == style for member in usable)
            for member in usable:
                own[member] = share / len(halves) / halves[member.measure == style]
    total = sum(sum(own.values()) for own in weights.values()) or 1.0
    return {name: {member: weight / total for member, weight in own.items()} for name, own in weights.items()}


def _line_p(member: Hypothesis, share: float) -> float:
    return min(member.effect.p / (share * (1 - SHAPE_SHARE)), 1.0) if share else 1.0


def _shifts(dimension: str, shares: Shares, changes: Changes) -> Iterator[ConcludedShift]:
    for everyone, share in shares.items():
        if everyone.group is not None or not share:
            continue
        placed = changes.where_it_is(everyone)
        for member in placed:
            p, level = _line_p(member, shares[member]), FALSE_ALARMS * shares[member] * (1 - SHAPE_SHARE)
            if member is not everyone and everyone.supported and _line_p(everyone, share) < FALSE_ALARMS:
                # The shift is found over everyone, so a group has only to be supported.
                p = min(p, _line_p(everyone, share))
                level = ALPHA * member.effect.p / member.p if member.p else ALPHA
            if member.shape and member.shape.name == "warm_up" and 2 * member.effect.settled_p >= level:
                # What is left of the line past the warm-up would not be found by itself, so the warm-up is the shift.
                yield ConcludedShift(member, dimension, p, _z_of_a_shape(FOUND), member.shape)
            else:
                yield ConcludedShift(member, dimension, p, _z_to_pass(member, level))
        shape, level = everyone.shape, FALSE_ALARMS * share * SHAPE_SHARE
        if shape and shape.p < level and not any(_line_p(m, shares[m]) < FALSE_ALARMS for m in placed):
            p = shape.p / (share * SHAPE_SHARE)
            yield ConcludedShift(everyone, dimension, p, _z_of_a_shape(level), shape)


def _z_of_a_shape(level: float) -> float:
    return -float(special.ndtri(level / len(get_args(ShapeName)) / 2))


def _beside_one_found(shift: ConcludedShift, dimensions: int) -> ConcludedShift:
    member = shift.member
    p = member.p * dimensions
    if shift.shape or not 0 < p < shift.p:
        return shift
    return replace(shift, p=p, z_to_pass=_z_to_pass(member, FALSE_ALARMS * member.effect.p / p))


def _z_to_pass(member: Hypothesis, level: float) -> float:
    """To have a p under `level` after the allowance for guessing, and to be large enough to matter."""
    effect = member.effect
    allowance = abs(effect.allowance[0 if effect.estimate > 0 else 1])
    least = max(effect.uncertainty.half_width(1 - level) + allowance, member.threshold)
    return least / effect.uncertainty.se


def _standing(shifts: list[ConcludedShift], direct: list[Finding]) -> tuple[Standing, Finding | None]:
    if shifts:
        return Standing.FOUND if shifts[0].found else Standing.SIGNS, None
    uneven = [finding for finding in direct if finding.uneven]
    verdicts = {finding.verdict for finding in direct if not finding.reason}
    doubts = [f for f in direct if f.in_doubt or (f.verdict is Verdict.INCONCLUSIVE and not f.reason)]
    if verdicts == {Verdict.REFUTED} and not doubts:
        return Standing.RULED_OUT, None
    if verdicts - {Verdict.NOT_TESTABLE} or uneven:
        return Standing.INCONCLUSIVE, next(iter(uneven or doubts), None)
    estimated = any(finding.members for finding in direct)
    return Standing.NO_VERDICT if estimated else Standing.NOT_TESTABLE, next(iter(direct), None)


def _clearest(shares: Mapping[str, Shares], shifts: list[ConcludedShift]) -> dict[str, Hypothesis]:
    def rank(m: Hypothesis) -> tuple[bool, bool, bool, float]:
        return not m.supported, bool(m.obstacle), m.state not in ALONG_SESSION, m.effect.own_p

    clearest: dict[str, Hypothesis] = {}
    for name, own in shares.items():
        candidates = [replace(shift.member, p=shift.p) for shift in shifts if shift.dimension == name]
        candidates += [replace(m, p=_line_p(m, own[m])) for m in sorted(own, key=rank) if m.group is None]
        for member in candidates:
            clearest.setdefault(ALL_DIMENSIONS if member.spans_dimensions else name, member)
    return clearest
