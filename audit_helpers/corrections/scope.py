"""Decide which shifts are corrected, dimension by dimension, and say so in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from audit_helpers.corrections.bias import correctable
from audit_helpers.measuring.log import Log
from audit_helpers.paradigms.declarations import read_declarations
from audit_helpers.predictions import wording
from audit_helpers.predictions.auditing import Audit, find
from audit_helpers.predictions.conclusion import across_dimensions, supported_members
from audit_helpers.predictions.finding import Member, Verdict

DIRECT = ("P1", "P2", "P3")


@dataclass(frozen=True, eq=False)
class Scope:
    """What the audit supports in one dimension."""

    log: Log
    supported: tuple[Member, ...]
    testable: bool
    firm: bool
    """Whether its clearest shift also survives the number of questions asked of the log."""
    protected: bool
    """Its labels are votes, which are not altered unless the user asks."""

    @property
    def correctable(self) -> tuple[Member, ...]:
        return correctable(self.log, self.supported)

    @property
    def to_correct(self) -> tuple[Member, ...]:
        return () if self.protected else self.correctable

    def caveats(self) -> list[str]:
        """Why something is left as it is, or should be taken with care."""
        if not self.supported:
            cannot = "" if self.testable else "This log cannot show a shift. "
            return [f"{cannot}No shift is supported, so nothing is corrected: that would only add noise."]
        said = []
        if others := [member for member in self.supported if member not in self.correctable]:
            said.append(
                f"The shift in {name_shifts(others)} cannot be corrected: it favours neither response, "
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
        along = f"with {wording.state_name(member.state)} ({wording.signed(member.estimate)} points)"
        states.setdefault(wording.measure_name(member.measure), []).append(along)
    return ", and in ".join(f"{measure} {wording.listed(along)}" for measure, along in states.items())


def audit_shifts(log: Log) -> Audit:
    """As much of the audit as corrections need."""
    others = {name: log.along(name) for name in log.dimensions if name != log.dimension}
    by_dimension = {name: find(other, DIRECT, robustness=False) for name, other in others.items()}
    return Audit(log, find(log, DIRECT, robustness=False), by_dimension)


def choose_scopes(result: Audit, correct_votes: bool = False) -> list[Scope]:
    """One for each dimension, the primary one first."""
    log = result.log
    found = {log.dimension: result.predictions, **result.by_dimension}
    firm = {name for name, member in across_dimensions(found).items() if member.verdict is Verdict.SUPPORTED}
    return [
        Scope(
            log if name == log.dimension else log.along(name),
            tuple(supported_members(findings)),
            testable=any(f.members and not f.obstacle for key, f in findings.items() if key in DIRECT),
            firm=name in firm,
            protected=holds_votes(log, name) and not correct_votes,
        )
        for name, findings in found.items()
    ]


def holds_votes(log: Log, dimension: str) -> bool:
    return read_declarations(log.settings.dimensions, log.dimensions)[dimension].paradigm == "authority"
