"""From a family of effects to one finding. Every prediction goes through here."""

import math
from collections.abc import Callable, Sequence

from audit_helpers.estimating.effect import Effect
from audit_helpers.estimating.power import times_the_data
from audit_helpers.measuring.log import Log
from audit_helpers.predictions import wording
from audit_helpers.predictions.finding import Finding, Member, Verdict
from audit_helpers.predictions.verdict import ALPHA, judge_family, score_validity

VERY_LARGE = 50


def not_testable(prediction: str, reason: str, log: Log) -> Finding:
    """`reason` says what is missing, and then what to collect."""
    remedy = reason.partition(". ")[2] or None
    return Finding(
        prediction=prediction,
        verdict=Verdict.NOT_TESTABLE,
        summary=reason,
        next_step=remedy,
        style=log.settings.style,
    )


def judge(
    prediction: str,
    log: Log,
    effects: Sequence[Effect],
    smallest_effect: float,
    subject: str,
    remedy: str | None,
    sentence: Callable[[Member], str] = wording.change,
) -> Finding:
    """Supported if any member is, and refuted only if all are.

    `subject` completes "a shift in …". `remedy` is what to do if the lead effect has an obstacle.
    """
    members = judge_family(log, effects, smallest_effect)
    effect, lead = min(
        zip(effects, members, strict=True),
        key=lambda pair: (pair[1].verdict is not Verdict.SUPPORTED, pair[1].obstacle is not None, pair[0].p),
    )
    verdict, next_step = lead.verdict, None
    if verdict is Verdict.SUPPORTED:
        summary = f"{sentence(lead)}."
    elif all(member.verdict is Verdict.REFUTED for member in members):
        summary = f"As scored, this log rules out a shift of {smallest_effect:g} points or more in {subject}."
    elif lead.obstacle is not None:
        verdict, next_step = Verdict.INCONCLUSIVE, remedy
        summary = f"{lead.obstacle} {remedy or ''}".strip()
    elif effect.blind_spot is not None:
        verdict, next_step = Verdict.INCONCLUSIVE, "Log the time of each judgment, or its session."
        summary = f"{effect.blind_spot} {next_step}"
    else:
        verdict = Verdict.INCONCLUSIVE
        open_ones = [
            (e, m) for e, m in zip(effects, members, strict=True) if m.verdict is not Verdict.REFUTED
        ]
        next_step = _what_would_settle(
            log, [e for e, m in open_ones if not m.obstacle] or [effect], smallest_effect
        )
        summary = f"{_ruled_out(log, members, subject, smallest_effect)} {next_step}"
    return Finding(
        prediction=prediction,
        verdict=verdict,
        summary=summary,
        estimate=lead.estimate,
        ci=lead.ci,
        p=lead.p,
        design=lead.design,
        measure=lead.measure,
        state=lead.state,
        obstacle=lead.obstacle or (None if verdict is Verdict.SUPPORTED else effect.blind_spot),
        next_step=next_step,
        smallest_effect=smallest_effect,
        style=log.settings.style,
        members=members,
    )


def largest_not_ruled_out(members: Sequence[Member]) -> float:
    return max(abs(end) for member in members if member.obstacle is None for end in member.ci)


def _ruled_out(log: Log, members: Sequence[Member], subject: str, smallest_effect: float) -> str:
    largest = largest_not_ruled_out(members)
    if largest >= VERY_LARGE:
        loose = {m.measure for m in members if not m.obstacle and largest_not_ruled_out([m]) >= VERY_LARGE}
        firm = [member for member in members if member.measure not in loose and not member.obstacle]
        if not firm:
            return f"This log is too small to rule out even a very large shift in {subject}."
        known, unknown = (
            wording.listed([wording.measure_name(name) for name in names], "or")
            for names in (dict.fromkeys(member.measure for member in firm), sorted(loose))
        )
        return f"{_ruled_out(log, firm, known, smallest_effect)} It says almost nothing about {unknown}."
    text = f"This log rules out a shift of more than {math.ceil(largest * 10) / 10:g} points in {subject}"
    real = [member for member in members if member.p < ALPHA and member.obstacle is None]
    if real:
        return (
            f"{text}; {wording.measure_name(real[0].measure)} did change, by "
            f"{wording.signed(real[0].estimate)} points, less than the {smallest_effect:g} that matter."
            + " The score is rough, so the real shift may be larger."
            * (score_validity(log, real[0].measure) < 1)
        )
    if largest < smallest_effect and any(score_validity(log, member.measure) < 1 for member in members):
        return f"{text} as scored, but the score is rough enough to hide a real one."
    return f"{text}, but not a smaller one."


def _what_would_settle(log: Log, effects: Sequence[Effect], smallest_effect: float) -> str:
    if any(effect.allowance[1] - effect.allowance[0] > smallest_effect for effect in effects):
        return "Guessing cannot be told from a change of taste here: have each pair judged by at least three raters."
    times = max(times_the_data(effect.uncertainty.se, smallest_effect) for effect in effects)
    if times <= 1:
        return "As much data again would narrow it further."
    more = log.tested["rater"].nunique() * (times - 1)
    rounded = math.ceil(more) if more < 10 else int(float(f"{more:.2g}"))
    return (
        f"Telling a {smallest_effect:g}-point shift from none would take about "
        f"{rounded:,} more rater{'s' * (rounded > 1)}, each doing as much."
    )
