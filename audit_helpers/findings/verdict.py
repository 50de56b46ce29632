"""The one rule that turns effects into verdicts, and a family of them into a finding."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from audit_helpers.design.question import with_longer_sessions
from audit_helpers.design.shift import estimate_shift
from audit_helpers.errors import Reason
from audit_helpers.findings import wording
from audit_helpers.findings.descriptive import labels_changed
from audit_helpers.findings.finding import (
    LEAST_VALIDITY,
    SENTINELS,
    Finding,
    Member,
    Verdict,
    as_scored,
    possible_interval,
)
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import FEWEST_FOR_SPREAD, Kind, measure_named, measures_for
from audit_helpers.model.effect import ALPHA, FOUND, Effect
from audit_helpers.scoring.authenticity import FAMILIES

# The smallest change in effort that matters, as a share of its fresh level.
SMALLEST_CHANGE_OF_EFFORT = 0.1


def holm(p: Sequence[float]) -> list[float]:
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted.tolist()


def adjusted_p(effects: Sequence[Effect], looks: int = 1) -> list[float]:
    """Holm's adjustment, times `looks` where the family shares its false alarms with others.

    Shifts that show across all items and need the second looks to bear them out are a family too, since a sorted
    queue can fake several at once.
    """
    adjusted = holm([effect.p * looks for effect in effects])
    pooled = holm([(each.confirmation.pooled_p if each.confirmation else each.p) * looks for each in effects])
    to_confirm = {
        place: effect.confirmation.p
        for place, effect in enumerate(effects)
        if effect.confirmation and pooled[place] < ALPHA
    }
    for place, p in zip(to_confirm, holm(list(to_confirm.values())), strict=True):
        if p >= ALPHA:
            adjusted[place] = max(adjusted[place], p)
    return adjusted


def score_validity(log: Log, measure: str) -> float:
    """The share of a real shift that shows in the measure: a score that correlates r with its construct
    keeps r of it."""
    style = log.styles.get("authenticity" if measure in FAMILIES else measure)
    return 1.0 if style is None else max(style.validity, 0.0)


def decide(effect: Effect, p: float, smallest_effect: float, validity: float = 1.0) -> Verdict:
    """`smallest_effect` is a real shift, which a rough score shows as `smallest_effect` × `validity`."""
    if effect.obstacle is not None:
        return Verdict.INCONCLUSIVE
    if p < ALPHA and abs(effect.estimate) >= as_scored(smallest_effect, validity):
        return Verdict.SUPPORTED
    limit = smallest_effect * validity
    if is_flat(effect, limit) and hidden_shift(effect, limit) is None:
        return Verdict.REFUTED
    return Verdict.INCONCLUSIVE


def is_flat(effect: Effect, limit: float) -> bool:
    """The test of equivalence: two one-sided tests at 5% each (Schuirmann 1987)."""
    return bool(max(np.abs(effect.interval(1 - 2 * ALPHA))) < limit)


def hidden_shift(effect: Effect, limit: float) -> Reason | None:
    """Why a shift of `limit` or more could be there, however flat the straight line over everyone is."""
    shape, divergence = effect.shape, effect.divergence
    if shape is not None and abs(shape.estimate) >= limit:
        signs = "It departs" if shape.found else "There are signs that it departs"
        return Reason(
            "shape", f"{signs} from a straight line {shape.words}.", "See its curve through the session."
        )
    if divergence is not None and divergence.size >= limit:
        if divergence.by is None:
            cause = "Raters shift in different ways, which their mean hides."
            return Reason("raters_diverge", cause, "Break it down with --by, such as by team or site.")
        cause = f"The shift differs by {divergence.by}, which the mean over everyone hides."
        return Reason("groups_diverge", cause, "See each group in the table of changes.")
    return effect.blind_spot


def heeding_other_views(log: Log, effect: Effect, smallest_effect: float) -> Effect:
    """An effect that would be refuted has a blind spot if it shifts in the grades, or over longer sessions."""
    validity = score_validity(log, effect.measure)
    if effect.design == SENTINELS or decide(effect, 1.0, smallest_effect, validity) is not Verdict.REFUTED:
        return effect
    limit = smallest_effect * validity
    hidden = shift_in_grades(log, effect, limit) or shift_over_longer_sessions(log, effect, limit)
    return replace(effect, blind_spot=hidden)


def judge_family(
    log: Log, effects: Sequence[Effect], smallest_effect: float, looks: int = 1
) -> tuple[Member, ...]:
    """Holm's adjustment, times `looks` where the family is a second view of the same question.

    Intervals hold for all members at once, since the one that gets reported is picked for its size.
    """
    level = 1 - ALPHA / (max(len(effects), 1) * looks)
    adjusted = adjusted_p(effects, looks)
    return tuple(
        judge_effect(log, effect, p, smallest_effect, level)
        for effect, p in zip(effects, adjusted, strict=True)
    )


def judge_effect(log: Log, effect: Effect, p: float, smallest_effect: float, level: float = 0.95) -> Member:
    """`p` and `level` are the effect's own, adjusted for whatever family it is in."""
    measure = measure_named(log, effect.measure)
    if effect.design == SENTINELS:  # No score blurs it, and it changed none of the log's own labels.
        label, behaviour = f"{measure.label} on sentinels", f"{measure.behaviour} of a sentinel"
        verdict, ci = decide(effect, p, smallest_effect), possible_interval(effect, level)
        return Member(effect, verdict, p, ci, smallest_effect, label=label, behaviour=behaviour)
    if measure.kind is Kind.EFFORT:
        smallest_effect = SMALLEST_CHANGE_OF_EFFORT * abs(effect.level)
    validity = score_validity(log, effect.measure)
    of_whole_task = measure.kind is Kind.EFFORT or (
        measure.name == "spread" and len(log.dimensions) >= FEWEST_FOR_SPREAD
    )
    return Member(
        effect,
        decide(heeding_other_views(log, effect, smallest_effect), p, smallest_effect, validity),
        p,
        possible_interval(effect, level),
        smallest_effect=smallest_effect,
        validity=validity,
        labels_changed=labels_changed(log, effect),
        kind=measure.kind,
        label=measure.label,
        behaviour=measure.behaviour,
        spans_dimensions=of_whole_task and len(log.dimensions) > 1,
    )


def family_measures(log: Log) -> list[str]:
    """The measures of P1 and P3, with the audited style. A use of the scale that the scale lacks is none."""
    names = [
        name
        for name, measure in measures_for(log).items()
        if measure.in_p1 and not (measure.kind is Kind.SCALE and not measure.is_slope and measure.lacks(log))
    ]
    return list(dict.fromkeys([*names, log.settings.style]))


BY_DIRECTION = Reason("by_direction", "Tastes are tested on which response wins, and not on its grade.")


def is_graded_taste(log: Log, measure: str) -> bool:
    is_graded = "grade" in log.tested and bool(log.tested["grade"].notna().any())
    return is_graded and measure_named(log, measure).kind is Kind.TASTE


def shift_in_grades(log: Log, effect: Effect, limit: float) -> Reason | None:
    """A taste counts a graded choice by its direction, so it can shift unseen in the grades alone.

    Set where the same taste clearly shifts, and perhaps by `limit`, once each choice counts by its signed grade.
    """
    if not is_graded_taste(log, effect.measure):
        return None
    graded = estimate_shift(_by_grade(log), effect.measure, effect.state).effects.get(effect.measure)
    if graded is None or graded.p >= FOUND or max(map(abs, graded.interval())) < limit:
        return None
    return Reason(
        "grades_shift",
        f"The grades show a {'rise' if graded.estimate > 0 else 'fall'} in "
        f"{measure_named(log, effect.measure).label}, which does not show in which response wins.",
        "If you train on grades, compare the fresh and the late ones first.",
    )


def shift_over_longer_sessions(log: Log, effect: Effect, limit: float) -> Reason | None:
    """Raters who leave for other work may come back no fresher, and the log's sessions then cut their shift to pieces.

    Set where, with those absences bridged, the line is no longer flat, and is either clear or as large as `limit`.
    """
    for gap, longer in with_longer_sessions(log).items() if effect.state in ("minutes", "position") else ():
        bridged = estimate_shift(longer, effect.measure, effect.state).effects.get(effect.measure)
        if bridged and not is_flat(bridged, limit) and (bridged.p < ALPHA or abs(bridged.estimate) >= limit):
            return Reason(
                "longer_sessions",
                f"There may be a {'rise' if bridged.estimate > 0 else 'fall'} in "
                f"{measure_named(log, effect.measure).label} if pauses of up to {gap} minutes were no rest, as when "
                "raters leave for other work.",
                f"Run it again with --session-gap {gap}"
                + (", and without the log's session column." if "declared_session" in log.judgments else "."),
            )
    return None


@once_per_log
def _by_grade(log: Log) -> Log:
    judgments = log.judgments
    first = (0.5 + judgments["side"] * judgments["grade"] / 2).fillna(judgments["first"])
    return log.with_answers(judgments.assign(first=first))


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
    effects = [heeding_other_views(log, effect, smallest_effect) for effect in effects]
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
