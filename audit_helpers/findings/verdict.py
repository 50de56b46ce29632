"""The one rule that turns effects into verdicts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from audit_helpers.design.shift import estimate_shift
from audit_helpers.errors import Reason
from audit_helpers.findings.descriptive import labels_changed
from audit_helpers.findings.finding import SENTINELS, Member, Verdict, as_scored, possible_interval
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.log.measures import Kind, measure_named, measures_for
from audit_helpers.log.rates import FEWEST_FOR_SPREAD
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


def heeding_grades(log: Log, effect: Effect, smallest_effect: float) -> Effect:
    """A taste that would be refuted has a blind spot if it shifts in the grades."""
    validity = score_validity(log, effect.measure)
    if effect.design == SENTINELS or decide(effect, 1.0, smallest_effect, validity) is not Verdict.REFUTED:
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
        decide(heeding_grades(log, effect, smallest_effect), p, smallest_effect, validity),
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


BY_DIRECTION = Reason("by_direction", "For a taste, that is about which response wins, and not by how much.")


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


@once_per_log
def _by_grade(log: Log) -> Log:
    judgments = log.judgments
    first = (0.5 + judgments["side"] * judgments["grade"] / 2).fillna(judgments["first"])
    return log.with_answers(judgments.assign(first=first))
