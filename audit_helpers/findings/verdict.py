"""The one rule that turns effects into verdicts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from audit_helpers.errors import Reason
from audit_helpers.findings.descriptive import labels_changed
from audit_helpers.findings.finding import LEAST_VALIDITY, Member, Verdict
from audit_helpers.findings.grades import shift_in_grades
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind, measure_named
from audit_helpers.model.effect import ALPHA, Effect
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
    if p < ALPHA and abs(effect.estimate) >= smallest_effect * max(validity, LEAST_VALIDITY):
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


def heeding_grades(log: Log, effect: Effect, smallest_effect: float) -> Effect:
    """A taste that would be refuted has a blind spot if it shifts in the grades."""
    validity = score_validity(log, effect.measure)
    if decide(effect, 1.0, smallest_effect, validity) is not Verdict.REFUTED:
        return effect
    return replace(effect, blind_spot=shift_in_grades(log, effect, smallest_effect * validity))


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
    if measure.kind is Kind.EFFORT:
        smallest_effect = SMALLEST_CHANGE_OF_EFFORT * abs(effect.level)
    validity, shape = score_validity(log, effect.measure), effect.shape
    matters = (
        shape is not None
        and shape.found
        and abs(shape.estimate) >= smallest_effect * max(validity, LEAST_VALIDITY)
    )
    return Member(
        measure=effect.measure,
        state=effect.state,
        verdict=decide(heeding_grades(log, effect, smallest_effect), p, smallest_effect, validity),
        estimate=effect.estimate,
        ci=_possible(effect, level),
        p=p,
        design=effect.design,
        fresh=effect.fresh,
        late=effect.late,
        obstacle=effect.obstacle.cause if effect.obstacle else None,
        labels_changed=labels_changed(log, effect),
        interval=_possible(effect, 1 - ALPHA),
        interval_90=_possible(effect, 1 - 2 * ALPHA),
        own_p=effect.own_p,
        level=effect.level,
        unit=effect.unit,
        kind=measure.kind,
        label=measure.label,
        behaviour=measure.behaviour,
        shape=shape if matters else None,
        validity=validity,
    )


def _possible(effect: Effect, level: float) -> tuple[float, float]:
    """The interval, cut to what can happen: no share changes by more than 100 points."""
    low, high = effect.interval(level)
    if effect.unit not in ("%", "points"):
        return low, high
    return min(max(low, -100.0), effect.estimate), max(min(high, 100.0), effect.estimate)
