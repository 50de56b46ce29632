"""The judging step of each prediction. The notebooks and `audit` both call these."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from audit_helpers.estimating.aggregation import Aggregation
from audit_helpers.estimating.effect import Effect
from audit_helpers.estimating.measures import missing_for_taste
from audit_helpers.estimating.panel import practice_is_inseparable
from audit_helpers.estimating.sensitivity import RewardModels
from audit_helpers.estimating.shift import Shift
from audit_helpers.measuring.disclosure import SMALLEST_GROUP
from audit_helpers.measuring.log import Log
from audit_helpers.predictions import wording
from audit_helpers.predictions.finding import Finding, Member, Verdict
from audit_helpers.predictions.judging import judge, not_testable
from audit_helpers.predictions.verdict import judge_family

PROXY = "earlier_work"
SURVEY = "Log workload, or a short stress survey in each session, and pass it with --state."


def family_measures(log: Log) -> list[str]:
    """P1's five, and the audited style if it is another."""
    return list(dict.fromkeys(["side", "ties", "agreement", "length", "authenticity", log.settings.style]))


def stress_measures(log: Log) -> list[str]:
    """Those that the log gives for enough people to hide in, else the proxy from its timestamps."""
    given = [
        name
        for name in log.state_measures
        if log.tested.loc[log.tested[name].notna(), "rater"].nunique() >= SMALLEST_GROUP
    ]
    return given or [PROXY] * (PROXY in log.tested and not log.state_measures)


def judge_session_shift(log: Log, shift: Shift, by_hour: Shift, smallest_effect: float) -> Finding:
    """P1. `by_hour` is the second view: it is judged apart, at half the level, and leaves the verdict alone."""
    if not shift.effects:
        return not_testable("P1", next(iter(shift.missing.values())), log)
    subject = wording.listed([wording.measure_name(measure) for measure in shift.effects], "or")
    finding = _along_session("P1", log, shift, smallest_effect, subject)
    hours = judge_family(log, list(by_hour.effects.values()), smallest_effect, looks=2)
    return replace(finding, by_hour=hours, not_tested=tuple(shift.missing.items()))


def judge_style_shift(log: Log, shift: Shift, smallest_effect: float) -> Finding:
    """P2, from a shift in one style."""
    style = next(iter([*shift.effects, *shift.missing]))
    if not shift.effects:
        reason = shift.missing[style]
        if log.session_state is not None and len(log.tested):
            reason = missing_for_taste(log, style) or reason
        return replace(not_testable("P2", reason, log), style=style)
    return replace(
        _along_session("P2", log, shift, smallest_effect, wording.measure_name(style)), style=style
    )


def _along_session(prediction: str, log: Log, shift: Shift, smallest_effect: float, subject: str) -> Finding:
    remedy = shift.design.remedy if shift.design else None
    finding = judge(prediction, log, list(shift.effects.values()), smallest_effect, subject, remedy)
    if finding.supported and practice_is_inseparable(log):
        caveat = " Most raters worked one session, so practice could be the cause as well as time on task."
        if log.sessions_unmarked:
            caveat = (
                " The log marks no sessions, so all of a rater's work counts as one, and practice could be "
                "the cause."
            )
        return replace(finding, summary=finding.summary + caveat)
    return finding


def judge_stress(log: Log, shifts: Sequence[Shift], smallest_effect: float) -> Finding:
    """P3, from a shift along each stress measure."""
    effects = [effect for shift in shifts for effect in shift.effects.values()]
    if not effects:
        if not log.state_measures:
            return not_testable("P3", f"The log has no measure of workload or stress. {SURVEY}", log)
        few = (
            f"Fewer than {SMALLEST_GROUP} raters have a state measure, so a result could identify them. "
            "Collect state measures from more raters."
        )
        return not_testable("P3", next(iter(shifts[0].missing.values())) if shifts else few, log)
    remedy = next((shift.design.remedy for shift in shifts if shift.design and shift.design.remedy), None)
    if effects[0].state == PROXY:
        proxy = (
            "The log has no measure of workload or stress, only a proxy: work done in the previous 24 hours."
        )
        effects, remedy = [replace(effect, obstacle=proxy) for effect in effects], SURVEY
    states = list(
        dict.fromkeys(wording.state_name(effect.state) for effect in effects if not effect.obstacle)
    )
    finding = judge(
        "P3", log, effects, smallest_effect, f"preferences with {wording.listed(states, 'or')}", remedy
    )
    not_tested = [
        (wording.state_name(shift.state or ""), next(iter(shift.missing.values())))
        for shift in shifts
        if not shift.effects
    ]
    return replace(finding, not_tested=tuple(not_tested))


def judge_aggregation(
    log: Log, aggregation: Aggregation, style_shift: Finding, smallest_effect: float
) -> Finding:
    """P4. It follows from `style_shift`, the finding of P2, and cannot be supported without it."""

    def sentence(member: Member) -> str:
        return (
            f"Combining raters does not remove the shift: the majority of {aggregation.raters} late "
            "raters would choose "
            f"{wording.RESPONSES[member.measure]} {wording.points_more_or_less(member)} than that of "
            f"{aggregation.raters} fresh ones ({wording.interval_of_size(member)}), as follows from a "
            "shift that they share"
        )

    return _following("P4", log, aggregation, style_shift, smallest_effect, "the majority label", sentence)


def judge_reward_models(
    log: Log, models: RewardModels, style_shift: Finding, smallest_effect: float
) -> Finding:
    """P5. Like P4 it needs P2: two models can differ for many reasons, and only P2 rules the others out."""

    def sentence(member: Member) -> str:
        return (
            f"A reward model trained on late labels expects {wording.RESPONSES[member.measure]} to win "
            f"{wording.points_more_or_less(member)} than one trained on fresh labels of the same pairs "
            f"({wording.interval_of_size(member)})"
        )

    return _following("P5", log, models, style_shift, smallest_effect, "a reward model's taste", sentence)


def _following(
    prediction: str,
    log: Log,
    result: Aggregation | RewardModels,
    style_shift: Finding,
    smallest_effect: float,
    subject: str,
    sentence: Callable[[Member], str],
) -> Finding:
    effect: Effect | None = result.effect
    if effect is None:
        untested = style_shift.verdict is Verdict.NOT_TESTABLE
        return not_testable(prediction, style_shift.summary if untested else result.missing or "", log)
    finding = judge(prediction, log, [effect], smallest_effect, subject, style_shift.next_step, sentence)
    follows = style_shift.supported and (style_shift.estimate or 0) * effect.estimate > 0
    if finding.supported and not follows:
        summary = (
            f"The estimate for {subject} is {wording.signed(effect.estimate)} points, but no matching shift in "
            f"{wording.measure_name(effect.measure)} was established, so it cannot be put down to one."
        )
        members = tuple(replace(member, verdict=Verdict.INCONCLUSIVE) for member in finding.members)
        return replace(
            finding,
            verdict=Verdict.INCONCLUSIVE,
            summary=summary,
            members=members,
            next_step=style_shift.next_step,
        )
    return finding
