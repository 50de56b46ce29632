"""Decide which shifts are corrected, dimension by dimension, and say so in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from audit_helpers.corrections.bias import correctable, size_of
from audit_helpers.corrections.damage import assess_damage, is_harmful
from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.finding import Member
from audit_helpers.findings.pipeline import find
from audit_helpers.log.gaps import twins_of
from audit_helpers.log.log import Log
from audit_helpers.log.measures import measures_for
from audit_helpers.log.table import column_names
from audit_helpers.paradigms.declarations import read_declarations

DIRECT = ("P1", "P2", "P3")


@dataclass(frozen=True, eq=False)
class Scope:
    """What the audit supports in one dimension."""

    log: Log
    supported: tuple[Member, ...]
    """Where groups really differ, each group that shifted stands in place of everyone."""
    testable: bool
    firm: bool
    """Whether its clearest shift also survives the number of questions asked of the log."""
    protected: bool
    """Its labels are votes, which are not altered unless the user asks."""
    effort: tuple[Member, ...] = ()
    """Supported changes of effort, which are never corrected."""
    unknown: tuple[str, ...] = ()
    """Measures that shifted, but that only some other notebook has defined."""

    @property
    def correctable(self) -> tuple[Member, ...]:
        # Twin styles show one shift twice, and it must be taken out once.
        kept: list[Member] = []
        for member in correctable(self.log, self.supported):
            twins = twins_of(self.log, member.measure)
            if not any(other.measure in twins and other.state == member.state for other in kept):
                kept.append(member)
        return tuple(kept)

    @property
    def to_correct(self) -> tuple[Member, ...]:
        return () if self.protected else self.correctable

    @property
    def harmful(self) -> tuple[Member, ...]:
        """Those that bias the labels or take information out of them."""
        return tuple(m for m in self.supported if m in self.correctable or is_harmful(self.log, m))

    @property
    def one_for_each_measure(self) -> tuple[Member, ...]:
        """The first for each measure and group. One that also follows a second state is told once."""
        distinct: dict[tuple[str, str | None], Member] = {}
        for member in (*self.supported, *self.effort):
            distinct.setdefault((member.measure, member.group), member)
        return tuple(distinct.values())

    @property
    def to_relabel(self) -> tuple[Member, ...]:
        """Those that only new labels can repair, and for which there is a list."""
        harmful = [member for member in self.one_for_each_measure if is_harmful(self.log, member)]
        return tuple(member for member in harmful if len(assess_damage(self.log, member).redo))

    def caveats(self) -> list[str]:
        """Why something is left as it is, or should be taken with care."""
        said = []
        if self.unknown:
            said.append(
                f"The shift in {wording.listed(self.unknown)} is not followed up here, since only a notebook defines "
                "it. To correct a style, put it in audit.toml."
            )
        elif not self.supported:
            cannot = "" if self.testable else "This log cannot show a shift. "
            return [f"{cannot}No shift is supported, so nothing is corrected: that would only add noise."]
        has_direction = correctable(self.log, self.supported)
        if others := [member for member in self.supported if member not in has_direction]:
            said.append(
                f"The shift in {name_shifts(others)} cannot be corrected: it favours no response, "
                "so there is no direction in which to move a label."
            )
        if self.protected and self.correctable:
            said.append(
                f"The shift in {name_shifts(self.correctable)} is not corrected: these labels are votes "
                '(paradigm = "authority"), which rater-audit correct alters only with --correct-votes.'
            )
        if self.to_correct and not self.firm:
            said.append(
                "With this many questions asked of one log, chance could give such a shift: "
                "confirm it on the next delivery."
            )
        return said


def name_shifts(members: Sequence[Member]) -> str:
    """Completes "the shift in …"."""
    states: dict[str, list[str]] = {}
    for member in members:
        where = "" if member.group is None else f" where {member.by} is {member.group}"
        when = member.shape.words if member.shape else f"with {wording.state_name(member.state)}"
        along = f"{when}{where} ({wording.signed(size_of(member))} points)"
        states.setdefault(wording.label(member), []).append(along)
    return ", and in ".join(f"{measure} {wording.listed(along)}" for measure, along in states.items())


def audit_shifts(log: Log) -> Audit:
    """As much of the audit as corrections need."""
    others = {name: log.along(name) for name in log.dimensions if name != log.dimension}
    by_dimension = {name: find(other, DIRECT, robustness=False) for name, other in others.items()}
    return Audit(log, find(log, DIRECT, robustness=False), by_dimension)


def choose_scopes(result: Audit, correct_votes: bool = False) -> list[Scope]:
    """Collect the supported shifts of each dimension, and decide which may be corrected.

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
    log = result.log
    conclusion, known, scopes = result.conclusion, measures_for(log), []
    # A notebook may have tested a style or a column that it added to its own copy of the log.
    columns = {None, "model", *log.group_columns, *column_names(log), *log.reading.columns.values()}
    for name, findings in {log.dimension: result.predictions, **result.by_dimension}.items():
        shifts = [shift.member for shift in conclusion.found_shifts if shift.dimension == name]
        scopes.append(
            Scope(
                log=log.along(name),
                supported=tuple(m for m in shifts if m.measure in known and m.by in columns),
                testable=any(f.members and not f.obstacle for key, f in findings.items() if key in DIRECT),
                firm=bool(shifts),
                protected=holds_votes(log, name) and not correct_votes,
                effort=tuple(m for m in conclusion.effort if name == log.dimension and m.by in columns),
                unknown=tuple(dict.fromkeys(m.measure for m in shifts if m.measure not in known)),
            )
        )
    return scopes


def reported_scopes(result: Audit) -> list[Scope]:
    """Those that the conclusion reports: the primary dimension, and any other whose shift is firm."""
    primary, *others = choose_scopes(result)
    return [primary, *(scope for scope in others if scope.firm)]


def holds_votes(log: Log, dimension: str) -> bool:
    return read_declarations(log.settings.dimensions, log.dimensions)[dimension].paradigm == "authority"
