"""Sort the conclusion's shifts by dimension, and say which of them are corrected."""

from collections.abc import Sequence
from dataclasses import dataclass

from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.conclusion import ConcludedShift, Remedy
from audit_helpers.findings.finding import DIRECT
from audit_helpers.findings.pipeline import find
from audit_helpers.log.gaps import twins_of
from audit_helpers.log.log import Log
from audit_helpers.log.measures import measures_for
from audit_helpers.quality.declarations import declaration_of

# Each completes "The shift in …".
_WHY_LEFT = {
    Remedy.CONFIRM: "could be chance, so it is not corrected unless another delivery shows it too.",
    Remedy.WAIT: "may be only a warm-up, so it is not known which way to move the labels. It is not corrected.",
    Remedy.REDO: "favours no response, so it cannot be corrected. Only new labels repair it.",
    Remedy.PREVENT: "was seen on sentinels, which do not show how this log's own labels changed. It is not corrected.",
    Remedy.NONE: "does the labels no known harm, and is not corrected.",
}
_UNKNOWN = "is known only to a notebook. To correct it, put its style or its column in audit.toml."
_VOTES = (
    'is not corrected: these labels are votes (paradigm = "authority"), which rater-audit correct '
    "alters only with --correct-votes."
)


@dataclass(frozen=True, eq=False)
class Scope:
    """What the conclusion says of one dimension."""

    log: Log
    supported: tuple[ConcludedShift, ...]
    """The shifts that were found, then the signs of others."""
    testable: bool
    protected: bool
    """Its labels are votes, which are not altered unless the user asks."""
    unknown: tuple[ConcludedShift, ...] = ()
    """Found in a style or a group that only some other notebook has defined."""

    @property
    def firm(self) -> bool:
        """Whether any shift was found."""
        return any(shift.found for shift in self.supported)

    @property
    def to_correct(self) -> tuple[ConcludedShift, ...]:
        if self.protected:
            return ()
        # Twin styles show one shift twice, and it must be taken out once.
        kept: list[ConcludedShift] = []
        for shift in self.needing(Remedy.CORRECT):
            twins = twins_of(self.log, shift.member.measure)
            if not any(other.member.measure in twins and _overlap(other, shift) for other in kept):
                kept.append(shift)
        return tuple(kept)

    @property
    def to_redo(self) -> tuple[ConcludedShift, ...]:
        return self.needing(Remedy.REDO)

    def needing(self, *remedies: Remedy) -> tuple[ConcludedShift, ...]:
        return tuple(shift for shift in self.supported if shift.remedy in remedies)

    def caveats(self) -> list[str]:
        """Why each shift that is not corrected is left as it is."""
        if not self.supported and not self.unknown:
            seen = "No shift was found" if self.testable else "This log cannot show a shift"
            return [f"{seen}, so nothing is corrected: that would only add noise."]
        left = {why: self.needing(remedy) for remedy, why in _WHY_LEFT.items()}
        left[_UNKNOWN] = self.unknown
        if self.protected:
            left[_VOTES] = self.needing(Remedy.CORRECT)
        return [f"The shift in {name_shifts(shifts)} {why}" for why, shifts in left.items() if shifts]


def _overlap(one: ConcludedShift, other: ConcludedShift) -> bool:
    """Whether two shifts follow one state in some of the same judgments."""
    apart = one.member.by == other.member.by and one.member.group != other.member.group
    return one.member.state == other.member.state and not apart


def name_shifts(shifts: Sequence[ConcludedShift]) -> str:
    """Completes "the shift in …"."""
    states: dict[str, list[str]] = {}
    for shift in shifts:
        member = shift.member
        where = "" if member.group is None else f" where {member.by} is {member.group}"
        when = shift.shape.words if shift.shape else f"with {wording.state_name(member.state)}"
        along = f"{when}{where} ({wording.signed(shift.size)} points)"
        states.setdefault(wording.label(member), []).append(along)
    return ", and in ".join(f"{measure} {wording.listed(along)}" for measure, along in states.items())


def said_of(places: Sequence[str], sentence: str) -> str:
    """A sentence that holds only in some dimension or group."""
    return f"In {', '.join(places)}: {sentence[0].lower()}{sentence[1:]}" if places else sentence


def audit_shifts(log: Log) -> Audit:
    """As much of the audit as its conclusion needs."""
    others = {name: log.along(name) for name in log.dimensions if name != log.dimension}
    by_dimension = {name: find(other, DIRECT, robustness=False) for name, other in others.items()}
    return Audit(log, find(log, DIRECT, robustness=False), by_dimension)


def choose_scopes(result: Audit, correct_votes: bool = False) -> list[Scope]:
    """Collect the conclusion's shifts in each dimension. Only those that it calls found are corrected.

    Parameters
    ----------
    result : Audit
        From `audit` or `study.gather()`.
    correct_votes : bool
        Also correct dimensions whose paradigm is `authority`, where each label is a vote.

    Returns
    -------
    list of Scope
        One for each dimension, the primary one first. Pass a scope's `to_correct` to `measure_bias`.

    Examples
    --------
    >>> ah.corrections.choose_scopes(ah.audit(log))[0].log.dimension
    'overall'
    """
    log, conclusion = result.log, result.conclusion
    measures = measures_for(log)
    columns = {None, "model", *log.group_columns, *log.column_names(), *log.reading.columns.values()}
    scopes = []
    for name in conclusion.dimensions:
        shifts = [shift for shift in conclusion.shifts if shift.dimension == name]
        known = [shift for shift in shifts if shift.member.measure in measures and shift.member.by in columns]
        scopes.append(
            Scope(
                log=log.along(name),
                supported=tuple(known),
                testable=conclusion.testable,
                protected=declaration_of(log.along(name)).paradigm == "authority" and not correct_votes,
                unknown=tuple(shift for shift in shifts if shift.found and shift not in known),
            )
        )
    return scopes
