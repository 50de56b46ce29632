"""How strongly several periods together speak for a shift.

An audit checks its estimate once, at 5%. Over a year of weeks such a check would pass by chance, so here each
condition that an estimate must meet is pooled as the estimate is, and held to the same level.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from scipy import special

from audit_helpers.design.design import WITHIN_ITEM
from audit_helpers.model.effect import Effect

TRUST_WINDOW = 8
"""A declared order is trusted unless the second looks of this many periods mostly speak against it."""
_AGAINST_THE_ORDER = {"biased_queue", "not_borne_out"}


def combined_p(effects: Sequence[Effect], direction: float) -> float:
    """Stouffer's two-sided p for a shift that way, each period weighted by the root of its judgments.

    A week has few days, so its error can come out wide by chance. In a pooled error, that week would drown the rest.
    Guessing may explain a shift away but never make one, so the slopes before it was taken out must agree.
    """
    net = plain = 0.0
    for effect in effects:
        least = direction * effect.estimate + min(direction * bound for bound in effect.allowance)
        t = least / (effect.uncertainty.se or math.inf)
        weight = math.sqrt(effect.judgments)
        net += weight * min(_as_z(t, effect), -special.ndtri(effect.least_p / 2))
        plain += weight * _as_z(t if effect.plain_t is None else direction * effect.plain_t, effect)
    z = min(net, plain) / math.sqrt(sum(effect.judgments for effect in effects))
    return min(2 * float(special.ndtr(-z)), 1.0)


def _as_z(t: float, effect: Effect) -> float:
    df = effect.uncertainty.uncapped_df or effect.uncertainty.df
    return math.copysign(special.ndtri(special.stdtr(df, -abs(t))), t)


def allowing_for_the_queue(effects: Mapping[int, Effect], random_order: bool) -> dict[int, Effect]:
    """One series' effects by period, each worth no more than its second looks unless the order is trusted.

    A sorted queue fakes the same shift between items every week, and in one week of twenty the second looks
    happen to bear it out.
    """
    allowed = {}
    for place, effect in effects.items():
        recent = [each for at, each in effects.items() if place - TRUST_WINDOW < at <= place]
        against = sum(any(caveat.code in _AGAINST_THE_ORDER for caveat in each.caveats) for each in recent)
        borne_out = sum(each.design != WITHIN_ITEM and each.confirmation is not None for each in recent)
        if effect.design == WITHIN_ITEM or (random_order and against <= borne_out):
            allowed[place] = effect
        else:
            second_looks = min(2 * effect.confirmation.p, 1.0) if effect.confirmation else 1.0
            allowed[place] = replace(effect, least_p=max(effect.least_p, second_looks))
    return allowed
