"""The answer for a lead: is there a shift, what does it follow, what does it do, and what to change."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from audit_helpers.findings import wording
from audit_helpers.findings.changes import Changes
from audit_helpers.findings.finding import Finding, Member, Verdict
from audit_helpers.findings.grades import BY_DIRECTION
from audit_helpers.findings.judging import what_is_ruled_out
from audit_helpers.findings.verdict import ALPHA, holm
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind
from audit_helpers.log.states import ALONG_SESSION

Findings = Mapping[str, Finding]
_DIRECT = ("P2", "P1", "P3")
# By measure, else by kind. The section on corrections gives the sizes.
_TO_A_MODEL = {
    "ties": "A tie does not say which response is better, so a reward model has fewer labels to learn from.",
    "side": "A drift toward one side adds noise to a reward model's labels, or bias if sides are not shuffled.",
    "level": "A reward model takes the change in level for a difference between the responses.",
    Kind.SCALE: "The labels understate or overstate how far responses differ, and a reward model learns that.",
    Kind.ACCURACY: "Less accurate labels teach a reward model less, so it needs more of them.",
    Kind.TASTE: "A reward model may learn a change of taste, but this audit did not show that one does.",
    Kind.OWN: "",
}


@dataclass(frozen=True)
class Conclusion:
    """What the findings add up to."""

    shift: bool
    """Whether any shift is supported: along the session, the hour or a state measure, in any dimension."""
    headline: str
    answers: tuple[tuple[str, str], ...]
    """Each a question and its answer."""
    found: bool = False
    """Whether one survives an adjustment for every question that was asked of the log."""
    shifts: tuple[Member, ...] = ()
    """The primary dimension's supported shifts, the headline's first."""
    elsewhere: Mapping[str, Member] = field(default_factory=dict)
    """The clearest shift of each other dimension that has one."""
    clearest: Mapping[str, Member] = field(default_factory=dict)
    """Each dimension's clearest effect, with its p adjusted for every question that was asked."""
    effort: tuple[Member, ...] = ()
    """Supported changes of effort, which are no shift."""

    @property
    def lines(self) -> list[str]:
        return [f"{question} {answer}" for question, answer in self.answers]

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.lines])


def supported_members(findings: Findings, changes: Changes | None = None) -> list[Member]:
    """Each supported measure, state and group once: P2's first, then P1's, P3's, the hour's and the changes'."""
    members = [
        member for name in _DIRECT if name in findings for member in sorted(findings[name].members, key=_p)
    ]
    members += findings["P1"].by_hour if "P1" in findings else ()
    members += changes.shifts if changes else ()
    distinct: dict[tuple[str | None, ...], Member] = {}
    for member in members:
        if member.verdict is Verdict.SUPPORTED:
            distinct.setdefault((member.measure, member.state, member.by, member.group), member)
    return list(distinct.values())


def _p(member: Member) -> float:
    return member.p


def across_dimensions(
    by_dimension: Mapping[str, Findings], changes: Mapping[str, Changes] | None = None
) -> dict[str, Member]:
    """Each dimension's clearest effect, with its p adjusted for the number of dimensions and of families tried."""
    clearest, p = {}, []
    for name, findings in by_dimension.items():
        own_changes = (changes or {}).get(name, Changes())
        tried = [findings[key] for key in _DIRECT if key in findings and findings[key].members]
        usable = [finding for finding in tried if not finding.obstacle]
        families = len(usable) + any(not member.obstacle for member in own_changes.members)
        members = [*supported_members(findings), *own_changes.shifts] or [
            m for finding in usable or tried[:1] for m in finding.members
        ]
        if members:
            clearest[name] = min(members, key=_p)
            p.append(clearest[name].p * max(families, 1))
    for (name, member), adjusted in zip(list(clearest.items()), holm(p), strict=True):
        lost = member.verdict is Verdict.SUPPORTED and adjusted >= ALPHA
        clearest[name] = replace(member, p=adjusted, verdict=Verdict.INCONCLUSIVE if lost else member.verdict)
    return clearest


def conclude(
    log: Log, findings: Findings, by_dimension: Mapping[str, Findings], changes: Changes | None = None
) -> Conclusion:
    """`by_dimension` holds the other dimensions' findings, and `changes` is of the primary one."""
    changes = changes or Changes()
    shifts = supported_members(findings, changes)
    clearest = across_dimensions({log.dimension: findings, **by_dimension}, {log.dimension: changes})
    elsewhere = {
        name: member
        for name, member in clearest.items()
        if name != log.dimension and member.verdict is Verdict.SUPPORTED
    }
    firm = bool(shifts) and clearest[log.dimension].verdict is Verdict.SUPPORTED
    if firm and shifts[0].p * len(by_dimension or [None]) * (len(_DIRECT) + 1) >= ALPHA:
        # The headline must name a shift that earned its "found".
        key = clearest[log.dimension]
        shifts.sort(key=lambda m: (m.measure, m.state, m.group) != (key.measure, key.state, key.group))
    effort = _where_it_is([member for member in changes.worth_naming if member.kind is Kind.EFFORT])
    answer = _is_there_a_shift(findings, shifts, elsewhere, firm)
    answers = {
        "Is there a shift?": answer,
        "Where?": " ".join(f"{wording.change(member)}." for member in shifts[1:] if member.group is not None),
        "Do raters rush?": " ".join(f"{wording.change(member)}." for member in effort),
        "What does it follow?": _what_it_follows(findings, shifts),
        "How many labels did it change?": _labels_changed(log, shifts),
        "What does it do to a model?": _what_it_does(findings, shifts),
        "What could not be tested?": _untested(findings, shifts),
        "What next?": _what_next(findings, shifts, elsewhere),
    }
    return Conclusion(
        shift=bool(shifts or elsewhere),
        headline=_headline(log, findings, shifts, elsewhere, firm),
        answers=tuple((question, answer) for question, answer in answers.items() if answer),
        found=firm or bool(elsewhere),
        shifts=tuple(shifts),
        elsewhere=elsewhere,
        clearest=clearest,
        effort=tuple(effort),
    )


def _where_it_is(members: list[Member]) -> list[Member]:
    """Where some groups stand out, their change says more than the average over everyone."""
    in_groups = {member.measure for member in members if member.group is not None}
    return [member for member in members if member.group is not None or member.measure not in in_groups]


def _headline(
    log: Log, findings: Findings, shifts: list[Member], elsewhere: Mapping[str, Member], firm: bool
) -> str:
    if elsewhere and not firm:
        name = min(elsewhere, key=lambda name: elsewhere[name].p)
        though = "" if shifts else f", though not in {log.dimension}"
        return f"A shift was found in {name}{though}: {wording.habit(elsewhere[name])}."
    if shifts:
        return f"{'A shift was found' if firm else 'There are signs of a shift'}: {wording.habit(shifts[0])}."
    direct = [findings[name] for name in _DIRECT if name in findings]
    verdicts = {finding.verdict for finding in direct if not finding.obstacle} - {Verdict.NOT_TESTABLE}
    if all(finding.verdict is Verdict.NOT_TESTABLE for finding in direct):
        return "This log cannot be audited for a shift."
    if not verdicts and not any(finding.uneven for finding in direct):
        return "This log cannot show whether there is a shift."
    if verdicts == {Verdict.REFUTED} and not any(finding.in_doubt for finding in direct):
        return "No shift large enough to matter was found, in what this log can test."
    return "No shift was found, but this log cannot rule one out."


def _is_there_a_shift(
    findings: Findings, shifts: list[Member], elsewhere: Mapping[str, Member], firm: bool
) -> str:
    direct = [findings[name] for name in _DIRECT if name in findings]
    session = findings.get("P1") or next(iter(findings.values()))
    if shifts:
        lead = shifts[0]
        own = [finding.summary for finding in direct if finding.supported and finding.lead == lead]
        parts = ["Yes." if firm else "Probably.", own[0] if own else f"{wording.change(lead)}."]
        others = [wording.label(m) for m in shifts[1:] if m.measure != lead.measure]
        if others:
            parts.append(f"{wording.capitalised(wording.listed(list(dict.fromkeys(others))))} changed too.")
        if not firm:
            parts.append(
                "With this many questions asked of one log, chance could give such a result: confirm it "
                "on the next delivery."
            )
    else:
        parts = [session.summary.removesuffix(session.next_step or "").strip()]
        style = findings.get("P2")
        if style and style is not session and style.members and not style.obstacle:
            subject = wording.measure_name(style.measure or "")
            parts.append(what_is_ruled_out(style.members, subject, style.smallest_effect or 0.0))
            if BY_DIRECTION in style.caveats and BY_DIRECTION not in session.caveats:
                parts.append(BY_DIRECTION.cause)
    said = None if shifts else session.reason
    parts += dict.fromkeys(f.reason.cause for f in direct if f.reason and f.uneven and f.reason != said)
    if elsewhere:
        named = [
            f"{name} ({wording.label(m)}, {wording.signed(m.estimate)} points)"
            for name, m in elsewhere.items()
        ]
        parts.append(f"Among the other dimensions there is a shift in {wording.listed(named)}.")
    return " ".join(parts)


def _what_it_follows(findings: Findings, shifts: list[Member]) -> str:
    if not shifts:
        return ""
    states = list(dict.fromkeys(wording.state_name(member.state) for member in shifts))
    parts = [f"It changes with {wording.listed(states)}."]
    parts += [f"{wording.change(m)}." for m in shifts[1:] if m.state != shifts[0].state][:1]
    lead = shifts[0]
    if lead.state == "minutes" and "P1" in findings:
        hour = [m for m in findings["P1"].by_hour if m.measure == lead.measure and not m.obstacle]
        if not hour or hour[0].ci[1] - hour[0].ci[0] > 4 * (lead.ci[1] - lead.ci[0]):
            parts.append(
                "Each rater starts at much the same hour, so the hour of day could be the cause instead."
            )
    return " ".join(parts)


def _labels_changed(log: Log, shifts: list[Member]) -> str:
    if not shifts or shifts[0].group is not None or log.kind == "ratings":
        return ""
    member = shifts[0]
    moved, fewest, most = (int(float(f"{count:.2g}")) for count in member.labels_changed)
    total = len(log.judgments)
    others = sorted({wording.state_name(other.state) for other in shifts if other.state != member.state})
    baseline = (
        "every rater fresh"
        if member.state in ALONG_SESSION
        else f"{wording.state_name(member.state)} at its lowest"
    )
    baseline = "all work done at the start of the day" if member.state == "hour" else baseline
    return (
        f"About {moved:,} of {total:,} ({member.labels_changed[0] / total:.1%}; between {fewest:,} and {most:,}) "
        f"would have {'had another grade' if member.measure == 'strength' else 'gone another way'} with {baseline}."
        + (f" That leaves out the shift with {wording.listed(others)}." if others else "")
    )


def _what_it_does(findings: Findings, shifts: list[Member]) -> str:
    if not shifts or "P5" not in findings:
        return ""
    model, majority = findings["P5"], findings.get("P4")
    if model.supported:
        parts = [model.summary]
    else:
        parts = list(dict.fromkeys(_TO_A_MODEL.get(m.measure) or _TO_A_MODEL[m.kind] for m in shifts[:2]))
    if majority and majority.supported:
        parts.append("A majority vote does not remove it.")
    return " ".join(parts)


def _untested(findings: Findings, shifts: list[Member]) -> str:
    session = findings.get("P1")
    said = session.reason.cause.rstrip(".") if session and session.reason and not shifts else None
    by_reason: dict[str, list[Finding]] = {}
    for finding in findings.values():
        if finding.verdict is Verdict.NOT_TESTABLE or (finding.obstacle and not finding.uneven):
            cause = finding.reason.cause if finding.reason else finding.summary
            by_reason.setdefault(cause.rstrip("."), []).append(finding)
    topics = {
        "P1": "change through a session",
        "P3": "working conditions",
        "P4": "majority votes",
        "P5": "reward models",
    }
    return " ".join(
        wording.capitalised(
            wording.listed([topics.get(f.prediction) or wording.measure_name(f.style or "") for f in group])
        )
        + (", for the reason above." if reason == said else f": {reason[0].lower()}{reason[1:]}.")
        for reason, group in by_reason.items()
    )


def _what_next(findings: Findings, shifts: list[Member], elsewhere: Mapping[str, Member]) -> str:
    steps = []
    for member in [*shifts, *elsewhere.values()]:
        if member.state in ALONG_SESSION:
            steps.append(
                "Correct or redo the late labels before shortening sessions, which costs more, and audit the next "
                "delivery."
            )
        elif member.state == "hour":
            steps.append(
                "Spread each pair's raters across the day, and look at what differs in the later hours."
            )
        else:
            steps.append(
                f"Look into what drives {wording.state_name(member.state)}, for the team and not for any one rater."
            )
    steps = list(dict.fromkeys(steps))[:2]
    blocked = [finding.next_step for finding in findings.values() if finding.reason]
    # One figure for more data is enough.
    short_of_data = [
        findings[name].next_step for name in _DIRECT if name in findings and not findings[name].reason
    ]
    wanted = blocked if shifts else [*[step for step in short_of_data if step][:1], *blocked]
    steps += [step for step in dict.fromkeys(wanted) if step][: 3 - len(steps)]
    return " ".join(steps) or "Nothing needs to change on this evidence. Audit the next delivery too."
