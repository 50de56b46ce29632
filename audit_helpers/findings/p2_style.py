"""P2: the taste for the audited style changes through a session."""

from dataclasses import replace

from audit_helpers.design.shift import Shift
from audit_helpers.findings.finding import Finding
from audit_helpers.findings.judging import not_testable
from audit_helpers.findings.p1_session import judge_along_session
from audit_helpers.log.log import Log
from audit_helpers.log.measures import measure_named


def judge_style_shift(log: Log, shift: Shift, smallest_effect: float) -> Finding:
    """The finding of P2, where `shift` is that of one style along the session."""
    style = next(iter([*shift.effects, *shift.missing]))
    measure = measure_named(log, style)
    if shift.effects:
        finding = judge_along_session("P2", log, shift, smallest_effect, measure.label)
    else:
        # That the style is absent says more than that there are few judgments.
        can_look = log.session_state is not None and len(log.tested)
        finding = not_testable("P2", (measure.lacks(log) if can_look else None) or shift.missing[style], log)
    return replace(finding, style=style, holding=shift.holding, smallest_effect=smallest_effect)
