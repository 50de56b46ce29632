"""From a family of effects to one finding. Every prediction goes through here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from audit_helpers.errors import Reason
from audit_helpers.findings import wording
from audit_helpers.findings.finding import LEAST_VALIDITY, Finding, Member, Verdict
from audit_helpers.findings.verdict import (
    BY_DIRECTION,
    heeding_grades,
    hidden_shift,
    is_flat,
    is_graded_taste,
    judge_family,
)
from audit_helpers.log.log import Log
from audit_helpers.model.effect import ALPHA, Effect

VERY_LARGE = 50
# Raters or groups that diverge are named below this p, even where the line is too loose to rule anything out.
BEYOND_DOUBT = 1e-4
_SETTLED_BY_DESIGN = ("not_borne_out", "biased_queue", "second_looks_alone")


def not_testable(prediction: str, reason: Reason | str, log: Log) -> Finding:
    reason = reason if isinstance(reason, Reason) else Reason("not_testable", reason)
    return Finding(
        prediction=prediction,
        verdict=Verdict.NOT_TESTABLE,
        summary=str(reason),
        next_step=reason.remedy or None,
        style=log.settings.style,
        reason=reason,
    )


def judge(
    prediction: str,
    log: Log,
    effects: Sequence[Effect],
    smallest_effect: float,
    subject: str,
    remedy: str | None = None,
    sentence: Callable[[Member], str] = wording.change,
) -> Finding:
    """Supported if any member is, and refuted only if all are.

    `subject` completes "a shift in …". `remedy` is what would settle it, if that is known.
    """
    effects = [heeding_grades(log, effect, smallest_effect) for effect in effects]
    members = judge_family(log, effects, smallest_effect)
    effect, lead = min(
        zip(effects, members, strict=True),
        key=lambda pair: (pair[1].verdict is not Verdict.SUPPORTED, pair[1].obstacle is not None, pair[0].p),
    )
    verdict, next_step, reason = Verdict.INCONCLUSIVE, None, None
    if lead.verdict is Verdict.SUPPORTED:
        verdict, sentences = lead.verdict, [f"{sentence(lead)}."]
        if sentence is wording.change:  # What follows from P2 need not repeat these.
            sentences += [describe_shape(lead)]
    elif all(member.verdict is Verdict.REFUTED for member in members):
        verdict, sentences = Verdict.REFUTED, [what_is_ruled_out(members, subject, smallest_effect)]
    elif reason := effect.obstacle:
        sentences, next_step = [reason.cause], reason.remedy or None
    elif hidden := _blocked(effects, members) or _hidden(effects, members, smallest_effect):
        effect, lead, reason = hidden
        sentences, next_step = [reason.cause], reason.remedy or None
        if reason is effect.blind_spot:
            sentences.insert(0, describe_shape(lead))
    else:
        still_open = [
            each
            for each, member in zip(effects, members, strict=True)
            if member.verdict is not Verdict.REFUTED and not member.obstacle
        ]
        closest = min(still_open or [effect], key=lambda each: each.p)
        # Where the design held the estimate back, changing that helps more than more of the same.
        by_design = [caveat.remedy for caveat in closest.caveats if caveat.code in _SETTLED_BY_DESIGN]
        next_step = remedy or next(iter(by_design), None)
        sentences = [_ruled_out(members, subject, smallest_effect)]
    caveats = effect.caveats
    rules_out = verdict is not Verdict.SUPPORTED and reason is None
    if rules_out and any(is_graded_taste(log, member.measure) for member in members):
        caveats = (BY_DIRECTION, *caveats)
    if effect.obstacle is None:
        sentences += [caveat.cause for caveat in caveats]
    return Finding(
        prediction=prediction,
        verdict=verdict,
        summary=" ".join(filter(None, [*sentences, next_step])),
        estimate=lead.estimate,
        ci=lead.ci,
        p=lead.p,
        design=lead.design,
        measure=lead.measure,
        state=lead.state,
        obstacle=reason.cause if reason else None,
        reason=reason,
        next_step=next_step,
        smallest_effect=smallest_effect,
        style=log.settings.style,
        members=members,
        caveats=caveats,
    )


def describe_shape(member: Member) -> str:
    shape = member.shape
    if shape is None:
        return ""
    low, high = sorted(end if shape.estimate > 0 else -end for end in shape.ci)
    interval = f"95% interval {low:z.1f} to {high:z.1f}".replace("-", "−")
    size = f"{abs(shape.estimate):.1f} {wording.unit_of_change(member.unit)}".strip()
    against = " than the line would have it" if shape.line else ""
    return (
        f"The curve for {wording.label(member)} follows no straight line: it was {size} "
        f"{'higher' if shape.estimate > 0 else 'lower'} {shape.words}{against} ({interval})."
    )


def what_is_ruled_out(members: Sequence[Member], subject: str, smallest_effect: float) -> str:
    """For members that are not supported, and in which nothing could be hiding a shift."""
    if any(member.verdict is not Verdict.REFUTED for member in members):
        return _ruled_out(members, subject, smallest_effect)
    text = f"This log rules out a shift of {smallest_effect:g} points or more in {subject}"
    rough = any(member.validity < 1 for member in members)
    return f"{text}, allowing for the roughness of the score." if rough else f"{text}."


def _blocked(effects: Sequence[Effect], members: Sequence[Member]) -> tuple[Effect, Member, Reason] | None:
    """A member that clearly changed but can carry no verdict. The others' flat lines must not speak for it."""
    for effect, member in sorted(zip(effects, members, strict=True), key=lambda pair: pair[1].p):
        if effect.obstacle and member.p < ALPHA:
            return (
                effect,
                member,
                replace(effect.obstacle, cause=f"{wording.change(member)}. {effect.obstacle.cause}"),
            )
    return None


def _hidden(
    effects: Sequence[Effect], members: Sequence[Member], smallest_effect: float
) -> tuple[Effect, Member, Reason] | None:
    """The member whose straight line may hide a shift, and why. Mere signs count only where they decide."""
    limits = [smallest_effect * member.validity for member in members]
    all_flat = all(is_flat(effect, limit) for effect, limit in zip(effects, limits, strict=True))
    doubts = []
    for effect, member, limit in zip(effects, members, limits, strict=True):
        reason = None if effect.obstacle else hidden_shift(effect, limit)
        if reason is None:
            continue
        if effect.blind_spot:  # It comes first, since a wrong clock bends the curve too.
            doubts.append((effect, member, effect.blind_spot))
            continue
        if member.shape is not None:
            return effect, member, replace(reason, cause=describe_shape(member))
        beyond_doubt = reason.code != "shape" and effect.divergence and effect.divergence.p < BEYOND_DOUBT
        if all_flat or beyond_doubt:
            cause = f"On average, {wording.label(member)} shows no clear shift. {reason.cause}"
            doubts.append((effect, member, replace(reason, cause=cause)))
    return min(doubts, key=lambda doubt: doubt[0].p, default=None)


def largest_not_ruled_out(members: Sequence[Member]) -> float:
    return max(abs(end) for member in members if member.obstacle is None for end in member.shown_interval)


def _ruled_out(members: Sequence[Member], subject: str, smallest_effect: float) -> str:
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
        return f"{_ruled_out(firm, known, smallest_effect)} It says almost nothing about {unknown}."
    text = f"This log rules out a shift of more than {math.ceil(largest * 10) / 10:g} points in {subject}"
    real = [member for member in members if member.p < ALPHA and member.obstacle is None]
    if real:
        changed = f"{text}; {wording.label(real[0])} did change, by {wording.signed(real[0].estimate)} points"
        if real[0].validity < LEAST_VALIDITY:
            return f"{changed}, but the score is too rough to say whether that matters."
        return f"{changed}, less than the {real[0].threshold:.2g} that matter."
    if largest < smallest_effect and any(member.validity < 1 for member in members):
        return f"{text} as scored, but the score is rough enough to hide a real one."
    return f"{text}, but not a smaller one."
