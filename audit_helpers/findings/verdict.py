"""The one rule that turns effects into verdicts, and a family of them into a finding."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from audit_helpers.design.question import resolve_state, with_longer_sessions
from audit_helpers.design.shift import estimate_shift
from audit_helpers.errors import Reason
from audit_helpers.findings import wording
from audit_helpers.findings.finding import (
    LEAST_VALIDITY,
    SENTINELS,
    Finding,
    Hypothesis,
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
ALSO_IN_P1 = ("agreement", "length", "authenticity")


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
        cause = f"{signs} from a straight line {shape.words}."
        return Reason("shape", cause, "See its curve through the session.")
    if divergence is not None and divergence.size >= limit:
        if divergence.by is None:
            cause = "Raters shift in different ways, which their mean hides."
            return Reason("raters_diverge", cause, "Break it down with --by, such as by team or site.")
        cause = f"The shift differs by {divergence.by}, which the mean over everyone hides."
        return Reason("groups_diverge", cause, "See each group in the table of changes.")
    return effect.blind_spot


def judge_family(
    log: Log, effects: Sequence[Effect], smallest_effect: float, looks: int = 1
) -> tuple[Hypothesis, ...]:
    """Holm's adjustment, times `looks` where the family is a second view of the same question.

    Intervals hold for all members at once, since the one that gets reported is picked for its size.
    """
    level = 1 - ALPHA / (max(len(effects), 1) * looks)
    adjusted = zip(effects, adjusted_p(effects, looks), strict=True)
    return tuple(judge_effect(log, effect, p, smallest_effect, level) for effect, p in adjusted)


def judge_effect(
    log: Log, effect: Effect, p: float, smallest_effect: float, level: float = 0.95
) -> Hypothesis:
    """`p` and `level` are the effect's own, adjusted for whatever family it is in."""
    measure = measure_named(log, effect.measure)
    if effect.design == SENTINELS:  # No score blurs it, and it changed none of the log's own labels.
        label, behaviour = f"{measure.label} on sentinels", f"{measure.behaviour} of a sentinel"
        verdict, ci = decide(effect, p, smallest_effect), possible_interval(effect, level)
        return Hypothesis(effect, verdict, p, ci, smallest_effect, label=label, behaviour=behaviour)
    if measure.kind is Kind.EFFORT:
        smallest_effect = SMALLEST_CHANGE_OF_EFFORT * abs(effect.level)
    validity = score_validity(log, effect.measure)
    if decide(effect, 1.0, smallest_effect, validity) is Verdict.REFUTED:
        effect = replace(effect, blind_spot=_shift_in_other_views(log, effect, smallest_effect * validity))
    is_across_dimensions = measure.name == "spread" and len(log.dimensions) >= FEWEST_FOR_SPREAD
    return Hypothesis(
        effect,
        decide(effect, p, smallest_effect, validity),
        p,
        possible_interval(effect, level),
        smallest_effect=smallest_effect,
        validity=validity,
        labels_changed=labels_changed(log, effect),
        kind=measure.kind,
        label=measure.label,
        behaviour=measure.behaviour,
        spans_dimensions=is_across_dimensions or (measure.kind is Kind.EFFORT and len(log.dimensions) > 1),
    )


def labels_changed(log: Log, effect: Effect) -> tuple[float, float, float]:
    """How many choices the effect moved, net, against raters in the lowest state; with its 95% interval."""
    measure = measure_named(log, effect.measure)
    if measure.unit not in ("%", "points"):
        return 0.0, 0.0, 0.0
    state = resolve_state(log, effect.state)[0].tested[effect.state].to_numpy(dtype=float)
    exposure = (state - np.nanmin(state)) / (effect.late - effect.fresh)
    if measure.is_slope:
        exposure = exposure * np.abs(measure.values(log).to_numpy())
    exposure = np.nan_to_num(exposure, copy=False)
    low, high = effect.interval()
    sizes = abs(effect.estimate), max(low, -high, 0.0), max(-low, high)
    moved, fewest, most = (float(np.minimum(exposure * (size / 100), 1).sum()) for size in sizes)
    return moved, fewest, most


def family_measures(log: Log) -> list[str]:
    """The measures of P1 and P3, with the audited style. A use of the scale that the scale lacks is none."""
    names = []
    for name, measure in measures_for(log).items():
        uses_the_scale = measure.kind is Kind.SCALE and (measure.is_slope or not measure.lacks(log))
        if uses_the_scale or name in ALSO_IN_P1:
            names.append(name)
    return list(dict.fromkeys([*names, log.settings.style]))


BY_DIRECTION = Reason("by_direction", "Tastes are tested on which response wins, and not on its grade.")


def is_graded_taste(log: Log, measure: str) -> bool:
    is_graded = "grade" in log.tested and bool(log.tested["grade"].notna().any())
    return is_graded and measure_named(log, measure).kind is Kind.TASTE


def _shift_in_other_views(log: Log, effect: Effect, limit: float) -> Reason | None:
    """Why an effect that would be refuted may still shift by `limit`: in its grades, or over longer sessions."""
    name = effect.measure

    def change(other: Effect) -> str:
        return f"a {'rise' if other.estimate > 0 else 'fall'} in {measure_named(log, name).label}"

    # A taste counts a graded choice by its direction, so it can shift unseen in the grades alone.
    if is_graded_taste(log, name):
        graded = estimate_shift(_by_grade(log), name, effect.state).effects.get(name)
        if graded and graded.p < FOUND and max(map(abs, graded.interval())) >= limit:
            cause = f"The grades show {change(graded)}, which does not show in which response wins."
            remedy = "If you train on grades, compare the fresh and the late ones first."
            return Reason("grades_shift", cause, remedy)
    if effect.state not in ("minutes", "position"):
        return None
    # Raters who leave for other work may come back no fresher, and the log's sessions then cut their shift to pieces.
    for gap, longer in with_longer_sessions(log).items():
        bridged = estimate_shift(longer, name, effect.state).effects.get(name)
        if bridged and not is_flat(bridged, limit) and (bridged.p < ALPHA or abs(bridged.estimate) >= limit):
            no_rest = f"pauses of up to {gap} minutes were no rest, as when raters leave for other work"
            also = ", and without the log's session column" if "declared_session" in log.judgments else ""
            remedy = f"Run it again with --session-gap {gap}{also}."
            return Reason("longer_sessions", f"There may be {change(bridged)} if {no_rest}.", remedy)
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


def not_testable(prediction: str, reason: Reason, log: Log) -> Finding:
    return Finding(
        prediction=prediction,
        verdict=Verdict.NOT_TESTABLE,
        summary=str(reason),
        next_step=reason.remedy or None,
        style=log.settings.style,
        reason=reason,
    )


def as_finding(
    prediction: str,
    log: Log,
    effects: Sequence[Effect],
    smallest_effect: float,
    subject: str,
    remedy: str | None = None,
    sentence: Callable[[Hypothesis], str] = wording.change,
) -> Finding:
    """Supported if any member is, and refuted only if all are.

    `subject` completes "a shift in …". `remedy` is what would settle it, if that is known.
    """
    members = judge_family(log, effects, smallest_effect)
    lead = min(members, key=lambda member: (not member.supported, bool(member.obstacle), member.effect.p))
    verdict, next_step, reason = Verdict.INCONCLUSIVE, None, None
    if lead.supported:
        verdict, sentences = lead.verdict, [f"{sentence(lead)}."]
        if sentence is wording.change:  # What follows from P2 need not repeat these.
            sentences += [describe_shape(lead)]
    elif all(member.verdict is Verdict.REFUTED for member in members):
        verdict, sentences = Verdict.REFUTED, [what_is_ruled_out(members, subject, smallest_effect)]
    elif reason := lead.effect.obstacle:
        sentences, next_step = [reason.cause], reason.remedy or None
    elif hidden := _blocked(members) or _hidden(members):
        lead, reason = hidden
        sentences, next_step = [reason.cause], reason.remedy or None
        if reason is lead.effect.blind_spot:
            sentences.insert(0, describe_shape(lead))
    else:
        still_open = [m.effect for m in members if m.verdict is not Verdict.REFUTED and not m.obstacle]
        closest = min(still_open or [lead.effect], key=lambda effect: effect.p)
        # Where the design held the estimate back, changing that helps more than more of the same.
        by_design = [caveat.remedy for caveat in closest.caveats if caveat.code in _SETTLED_BY_DESIGN]
        next_step = remedy or next(iter(by_design), None)
        sentences = [what_is_ruled_out(members, subject, smallest_effect)]
    caveats = lead.effect.caveats
    rules_out = verdict is not Verdict.SUPPORTED and reason is None
    if rules_out and any(is_graded_taste(log, member.measure) for member in members):
        caveats = (BY_DIRECTION, *caveats)
    if lead.obstacle is None:
        sentences += [caveat.cause for caveat in caveats]
    return Finding(
        prediction=prediction,
        verdict=verdict,
        summary=" ".join(filter(None, [*sentences, next_step])),
        design=lead.design,
        measure=lead.measure,
        state=lead.state,
        reason=reason,
        next_step=next_step,
        smallest_effect=smallest_effect,
        style=log.settings.style,
        members=members,
        caveats=caveats,
    )


def describe_shape(member: Hypothesis) -> str:
    shape = member.shape
    if shape is None:
        return ""
    against = " than the line would have it" if shape.line else ""
    return (
        f"The curve for {wording.label(member)} follows no straight line: it was {wording.size(member, shape)} "
        f"{'higher' if shape.estimate > 0 else 'lower'} {shape.words}{against} "
        f"({wording.interval_of_size(member, shape)})."
    )


def _blocked(members: Sequence[Hypothesis]) -> tuple[Hypothesis, Reason] | None:
    """A member that clearly changed but can carry no verdict. The others' flat lines must not speak for it."""
    for member in sorted(members, key=lambda member: member.p):
        if (obstacle := member.effect.obstacle) and member.p < ALPHA:
            return member, replace(obstacle, cause=f"{wording.change(member)}. {obstacle.cause}")
    return None


def _hidden(members: Sequence[Hypothesis]) -> tuple[Hypothesis, Reason] | None:
    """The member whose straight line may hide a shift, and why. Mere signs count only where they decide."""
    all_flat = all(is_flat(member.effect, member.smallest_effect * member.validity) for member in members)
    doubts = []
    for member in members:
        effect = member.effect
        reason = hidden_shift(effect, member.smallest_effect * member.validity)
        if reason is None or effect.obstacle:
            continue
        diverges = reason.code != "shape" and effect.divergence and effect.divergence.p < BEYOND_DOUBT
        if effect.blind_spot:  # It comes first, since a wrong clock bends the curve too.
            doubts.append((member, effect.blind_spot))
        elif member.shape is not None:
            return member, replace(reason, cause=describe_shape(member))
        elif all_flat or diverges:
            cause = f"On average, {wording.label(member)} shows no clear shift. {reason.cause}"
            doubts.append((member, replace(reason, cause=cause)))
    return min(doubts, key=lambda doubt: doubt[0].effect.p, default=None)


def what_is_ruled_out(members: Sequence[Hypothesis], subject: str, smallest: float) -> str:
    """For members that are not supported, and in which nothing could be hiding a shift."""
    rough = any(member.validity < 1 for member in members)
    if all(member.verdict is Verdict.REFUTED for member in members):
        text = f"This log rules out a shift of {smallest:g} points or more in {subject}"
        return f"{text}, allowing for the roughness of the score." if rough else f"{text}."
    reach = {member: max(map(abs, member.shown_interval)) for member in members if not member.obstacle}
    if loose := {member.measure for member in reach if reach[member] >= VERY_LARGE}:
        firm = [member for member in reach if member.measure not in loose]
        if not firm:
            return f"This log is too small to rule out even a very large shift in {subject}."
        known = wording.listed(list(dict.fromkeys(wording.measure_name(m.measure) for m in firm)), "or")
        unknown = wording.listed([wording.measure_name(name) for name in sorted(loose)], "or")
        return f"{what_is_ruled_out(firm, known, smallest)} It says almost nothing about {unknown}."
    largest = max(reach.values())
    text = f"This log rules out a shift of more than {math.ceil(largest * 10) / 10:g} points in {subject}"
    real = [member for member in reach if member.p < ALPHA]
    if real:
        changed = f"{text}; {wording.label(real[0])} did change, by {wording.signed(real[0].estimate)} points"
        if real[0].validity < LEAST_VALIDITY:
            return f"{changed}, but the score is too rough to say whether that matters."
        return f"{changed}, less than the {real[0].threshold:.2g} that matter."
    if largest < smallest and rough:
        return f"{text} as scored, but the score is rough enough to hide a real one."
    return f"{text}, but not a smaller one."
