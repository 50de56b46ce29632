"""P1: preferences change through a session."""

from dataclasses import replace

from audit_helpers.design.panel import practice_is_inseparable
from audit_helpers.design.shift import Shift
from audit_helpers.findings import wording
from audit_helpers.findings.finding import Finding
from audit_helpers.findings.judging import judge, not_testable
from audit_helpers.findings.verdict import judge_family
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind, measure_named, measures_for


def family_measures(log: Log) -> list[str]:
    """The measures of P1 and P3, with the audited style. A use of the scale that the scale lacks is none."""
    names = [
        name
        for name, measure in measures_for(log).items()
        if measure.in_p1 and not (measure.kind is Kind.SCALE and not measure.is_slope and measure.lacks(log))
    ]
    return list(dict.fromkeys([*names, log.settings.style]))


def judge_session_shift(log: Log, shift: Shift, by_hour: Shift, smallest_effect: float) -> Finding:
    """P1. `by_hour` is the second view: it is judged apart, at half the level, and leaves the verdict alone."""
    if not shift.effects:
        return replace(not_testable("P1", next(iter(shift.missing.values())), log), holding=shift.holding)
    subject = wording.listed([measure_named(log, name).label for name in shift.effects], "or")
    return replace(
        judge_along_session("P1", log, shift, smallest_effect, subject),
        by_hour=judge_family(log, list(by_hour.effects.values()), smallest_effect, looks=2),
        not_tested=tuple((name, reason.cause) for name, reason in shift.missing.items()),
    )


def judge_along_session(
    prediction: str, log: Log, shift: Shift, smallest_effect: float, subject: str
) -> Finding:
    """Judge a shift through a session, and say so where practice could be its cause."""
    finding = judge(prediction, log, list(shift.effects.values()), smallest_effect, subject)
    caveat = ""
    if finding.supported and practice_is_inseparable(log):
        caveat = " Most raters worked one session, so practice could be the cause as well as time on task."
        if log.sessions_unmarked:
            caveat = (
                " The log marks no sessions, so all of a rater's work counts as one, and practice could be "
                "the cause."
            )
    return replace(finding, summary=finding.summary + caveat, holding=shift.holding)
