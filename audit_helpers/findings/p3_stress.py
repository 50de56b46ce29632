"""P3: the bias follows working conditions."""

from collections.abc import Sequence
from dataclasses import replace

from audit_helpers.design.shift import Shift
from audit_helpers.errors import Reason
from audit_helpers.findings import wording
from audit_helpers.findings.finding import Finding
from audit_helpers.findings.judging import judge, not_testable
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log

PROXY = "earlier_work"
_SURVEY = "Log workload, or a short stress survey in each session, and pass it with --state."
_NO_MEASURE = Reason("no_state", "The log has no measure of workload or stress.", _SURVEY)
_ONLY_A_PROXY = Reason(
    "proxy_state",
    "The log has no measure of workload or stress, only a proxy: work done in the previous 24 hours.",
    _SURVEY,
)
_FEW_PEOPLE = Reason(
    "few_people",
    f"Fewer than {SMALLEST_GROUP} raters have a state measure, so a result could identify them.",
    "Collect state measures from more raters.",
)


def stress_measures(log: Log) -> list[str]:
    """Those that the log gives for enough people to hide in, else the proxy from its timestamps."""
    if not log.state_measures:
        return [PROXY] if PROXY in log.tested else []
    return [
        name
        for name in log.state_measures
        if log.tested.loc[log.tested[name].notna(), "rater"].nunique() >= SMALLEST_GROUP
    ]


def judge_stress(log: Log, shifts: Sequence[Shift], smallest_effect: float) -> Finding:
    """The finding of P3, from a shift along each stress measure."""
    effects = [effect for shift in shifts for effect in shift.effects.values()]
    if not effects:
        if not log.state_measures:
            return not_testable("P3", _NO_MEASURE, log)
        return not_testable("P3", next(iter(shifts[0].missing.values())) if shifts else _FEW_PEOPLE, log)
    if effects[0].state == PROXY:
        effects = [replace(effect, obstacle=_ONLY_A_PROXY) for effect in effects]
    states = dict.fromkeys(wording.state_name(effect.state) for effect in effects if not effect.obstacle)
    finding = judge(
        "P3", log, effects, smallest_effect, f"preferences with {wording.listed(list(states), 'or')}"
    )
    not_tested = [
        (wording.state_name(shift.state or ""), next(iter(shift.missing.values())).cause)
        for shift in shifts
        if not shift.effects
    ]
    return replace(finding, not_tested=tuple(not_tested), holding=shifts[0].holding)
