"""The one rule that turns effects into verdicts."""

from collections.abc import Sequence

import numpy as np

from audit_helpers.estimating.descriptive import labels_changed
from audit_helpers.estimating.effect import Effect
from audit_helpers.measuring.authenticity import VALIDITY
from audit_helpers.measuring.log import Log
from audit_helpers.predictions.finding import Member, Verdict

ALPHA = 0.05


def holm(p: Sequence[float]) -> list[float]:
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted.tolist()


def score_validity(log: Log, measure: str) -> float:
    """The share of a real shift that shows in the measure: a score that correlates r with its construct
    keeps r of it."""
    if measure != "authenticity" or not log.built_in_score:
        return 1.0
    return VALIDITY if log.score_fit is None else max(log.score_fit.correlation, 0.0)


def decide(effect: Effect, p: float, smallest_effect: float, validity: float = 1.0) -> Verdict:
    if effect.obstacle is not None:
        return Verdict.INCONCLUSIVE
    if p < ALPHA and abs(effect.estimate) >= smallest_effect:
        return Verdict.SUPPORTED
    if not effect.blind_spot and max(np.abs(effect.interval(1 - 2 * ALPHA))) < smallest_effect * validity:
        return Verdict.REFUTED
    return Verdict.INCONCLUSIVE


def judge_family(
    log: Log, effects: Sequence[Effect], smallest_effect: float, looks: int = 1
) -> tuple[Member, ...]:
    """Holm's adjustment, times `looks` where the family is a second view of the same question.

    Intervals hold for all members at once, since the one that gets reported is picked for its size.
    """
    members = []
    for effect, p in zip(effects, holm([effect.p * looks for effect in effects]), strict=True):
        verdict = decide(effect, p, smallest_effect, score_validity(log, effect.measure))
        low, high = effect.interval(1 - ALPHA / (len(effects) * looks))
        # No share can change by more than 100 points.
        ci = min(max(low, -100.0), effect.estimate), max(min(high, 100.0), effect.estimate)
        members.append(
            Member(
                effect.measure,
                effect.state,
                verdict,
                effect.estimate,
                ci,
                p,
                effect.design,
                effect.fresh,
                effect.late,
                effect.obstacle,
                labels_changed(log, effect),
            )
        )
    return tuple(members)
