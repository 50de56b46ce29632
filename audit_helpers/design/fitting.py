"""Fit a panel, and turn each coefficient into an effect that has been through every check.

For rater r on item i, in state s, with a term x for the side and for each style's gap:

    y = a_i + Σ_x (b_x s + c_rx + d_x · held) x + error

b_x is the shift, and c_rx the rater's own taste. A rate has one term, which is always 1. Between items there is no a_i.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from audit_helpers.design.design import FEWEST_WHEN_THIN, WITHIN_ITEM, no_overlap, rests_on_order
from audit_helpers.design.divergence import find_divergence
from audit_helpers.design.guessing import Guessing, measure_guessing
from audit_helpers.design.panel import Panel
from audit_helpers.design.second_looks import SecondLooks
from audit_helpers.design.shapes import PUT_OFF_OR_RUSH, ShapeTest
from audit_helpers.design.strata import within_strata
from audit_helpers.errors import Reason
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind
from audit_helpers.model.effect import ALPHA, Confirmation, Effect, p_value
from audit_helpers.model.regression import Coefficient, Column
from audit_helpers.model.uncertainty import Uncertainty

# The queue's bias is plain below this p. The estimate between items is then given up for that of the second looks.
PLAIN_BIAS = 0.01
# A shift that only the second looks show, and not the whole log, gets this share of the false alarms.
SHARE_FOR_SECOND_LOOKS_ALONE = 0.2
# Of p (1 − p), on average. Single ratings at the ends of a short scale would suggest less.
LEAST_ROOM = 0.125


@dataclass(frozen=True)
class Estimate:
    """A coefficient in the outcome's own unit, before and after guessing is taken out."""

    plain: Coefficient
    net: Coefficient
    allowance: tuple[float, float]
    uncertainty: Uncertainty
    plain_uncertainty: Uncertainty

    @property
    def p(self) -> float:
        return p_value(self.net.value, self.uncertainty, self.allowance)

    @property
    def plain_p(self) -> float:
        """Guessing may explain a shift away, but never make one: tired raters who skim also follow an item's
        merits less, while their tastes stay as they were."""
        if self.net.value * self.plain.value <= 0:
            return 1.0
        return p_value(self.plain.value, self.plain_uncertainty)


class Fit:
    def __init__(self, log: Log, panel: Panel, extra: dict[Column, np.ndarray] | None = None) -> None:
        self.log, self.panel, self.regression = log, panel, panel.regression(extra)
        absorber = self.regression.absorber
        self._outcome = absorber.absorb_once({panel.outcome_name: panel.outcome})[panel.outcome_name]
        (self._coefficients,), (self.residuals,) = self.regression.solve([self._outcome])

    @cached_property
    def background(self) -> np.ndarray:
        """How far raters' own tastes and the held states put each judgment from its item's others."""
        held = [along != self.panel.state_name for along, _ in self.regression.names]
        return self.regression.background(self._outcome, self._coefficients, held)

    def guessing(self, rows: np.ndarray | None = None) -> Guessing | None:
        """Among `rows`, or everyone. None where it is not held fixed."""
        if not self.panel.of_tastes or "guessing" not in self.panel.holding:
            return None
        inside = 1.0 if rows is None else rows
        return measure_guessing(self.panel, self.regression, self.residuals, self.background, inside)

    def effect(
        self,
        term: str,
        column: tuple[str, Hashable],
        guessing: Guessing | None,
        rows: np.ndarray | None = None,
    ) -> tuple[Effect, Estimate] | None:
        """A term's shift, from its column of the fit. `rows` marks the group that the column is of, if any."""
        if not self.regression.can_estimate(column):
            return None
        # Ratings that drift toward the middle of the scale have really changed their level.
        guessing = None if term == "level" else guessing
        plain = self.regression.coefficient(column, self._coefficients, self.residuals)
        ceiling = self._ceiling(term, column, rows)
        net_of = partial(self._net_of, guessing=guessing, ceiling=ceiling)
        pooled, strata = self._within_strata(term, net_of(plain), net_of, rows)
        estimate = pooled
        if self.panel.design.checked:
            effect, estimate = self._check(term, column, pooled, net_of, rows)
        else:
            effect = self._as_effect(term, estimate, rows)
        effect = replace(effect, caveats=(*effect.caveats, *strata))
        if plain.value * pooled.plain.value < 0:  # Strata may explain a change away, but never make one.
            effect = replace(effect, least_p=1.0)
        if rows is None and effect.obstacle is None:
            divergence = find_divergence(self.log, self.panel, plain, self.regression.inflation)
            effect = replace(effect, divergence=divergence)
            if self.panel.state_name in ("minutes", "position"):
                effect = self._with_shape(effect, pooled, bool(strata))
        effect = self.panel.in_unit(effect, rows)
        return (effect, estimate) if effect.says_anything else None

    def _within_strata(
        self, term: str, pooled: Estimate, net_of: Callable[[Coefficient], Estimate], rows: np.ndarray | None
    ) -> tuple[Estimate, tuple[Reason, ...]]:
        if pooled.p >= ALPHA or "raters" not in self.panel.holding:
            return pooled, ()
        within, caveats = within_strata(
            self.log, self.panel, self.regression, self.residuals, term, pooled.plain, rows
        )
        return net_of(within) if caveats else pooled, caveats

    def _uncertainty(self, found: Coefficient) -> Uncertainty:
        return self.panel.clusters(found.influence, found.weights, self.regression.inflation)

    def _ceiling(self, term: str, column: tuple[str, Hashable], rows: np.ndarray | None) -> np.ndarray | None:
        """What the ends of the scale would do to each rating, as the level of ratings drifts.

        A response at place p has room to move in proportion to p (1 − p). The part of that which is straight in p
        passes for guessing. The curved part would pass for a shift in any style whose scores are lopsided.
        """
        panel = self.panel
        if "level" not in panel.terms or term == "level":
            return None
        state, name = column
        level = (state, (name[0], "level") if isinstance(name, tuple) else "level")
        if not self.regression.can_estimate(level):
            return None
        drift = self._coefficients[self.regression.names.index(level)] * (1.0 if rows is None else rows)
        room = max(0.25 - np.mean(self.regression.absorber.item_mean(panel.outcome) ** 2), LEAST_ROOM)
        curve = (panel.by_terms - panel.by_terms.mean()) ** 2
        return -drift * (panel.state - panel.state.mean()) * curve / room

    def _net_of(self, plain: Coefficient, guessing: Guessing | None, ceiling: np.ndarray | None) -> Estimate:
        net, allowance = guessing.net_of(plain) if guessing else (plain, (0.0, 0.0))
        if ceiling is not None:  # Raters may feel all of it or none, so it only widens the interval.
            unbent = -float(plain.weights @ ceiling)
            allowance = allowance[0] + min(unbent, 0.0), allowance[1] + max(unbent, 0.0)
        uncertainty = self._uncertainty(net)
        return Estimate(
            plain=plain,
            net=net,
            allowance=allowance,
            uncertainty=uncertainty,
            plain_uncertainty=uncertainty if net is plain else self._uncertainty(plain),
        )

    def _as_effect(self, term: str, estimate: Estimate, rows: np.ndarray | None) -> Effect:
        effect = self.panel.raw_effect(
            term, estimate.net.value, estimate.uncertainty, estimate.allowance, rows
        )
        if estimate.net is estimate.plain:
            return effect
        plain_disagrees = estimate.p < ALPHA <= estimate.plain_p
        return replace(
            effect,
            least_p=estimate.plain_p if plain_disagrees else 0.0,
            plain_t=float(estimate.plain.value / max(estimate.plain_uncertainty.se, 1e-12)),
        )

    @cached_property
    def _second_looks(self) -> SecondLooks:
        return SecondLooks(self.panel, self.regression, self.residuals)

    def _check(
        self,
        term: str,
        column: tuple[str, Hashable],
        pooled: Estimate,
        net_of: Callable[[Coefficient], Estimate],
        rows: np.ndarray | None,
    ) -> tuple[Effect, Estimate]:
        """The estimate between items where the second looks bear it out, and else their own."""
        between, design = self._as_effect(term, pooled, rows), self.panel.design
        telling = (self.panel.terms[term] != 0) & (True if rows is None else rows)
        correction = self._second_looks.correction(column)
        if correction is None:
            if design.trusts_order:
                return _with_caveat(between, rests_on_order(self.log)), pooled
            return replace(between, obstacle=no_overlap(self.log)), pooled

        corrected = net_of(pooled.plain + correction)
        biased = p_value(correction.value, self._uncertainty(correction)) < PLAIN_BIAS
        shows = between.p < ALPHA
        if design.trusts_order and not biased:
            if not shows:
                return between, pooled
            if self._second_looks.count(telling) < FEWEST_WHEN_THIN:
                return _with_caveat(between, rests_on_order(self.log)), pooled

        agrees = shows and corrected.net.value * pooled.net.value > 0
        # Both estimates must show the shift, so the second test needs only one side.
        one_sided = max(corrected.p, corrected.plain_p) / 2 if agrees else 1.0
        confirmation = Confirmation(between.p, one_sided) if shows else None
        if one_sided < ALPHA and not biased:
            between = replace(between, confirmation=confirmation)
            return between if design.trusts_order else _with_caveat(between, _borne_out(self.log)), pooled

        within = replace(
            self._as_effect(term, corrected, rows), design=WITHIN_ITEM, confirmation=confirmation
        )
        if not agrees:
            within = replace(within, least_p=min(within.p / SHARE_FOR_SECOND_LOOKS_ALONE, 1.0))
        return _with_caveat(within, _second_looks_alone(self.log, shows, biased)), corrected

    @cached_property
    def _shapes(self) -> ShapeTest:
        return ShapeTest(self.log, self.panel, self.regression, self.residuals)

    def _with_shape(self, effect: Effect, pooled: Estimate, strata_differ: bool) -> Effect:
        term, design = effect.measure, self.panel.design
        shape = self._shapes.clearest(term, pooled.net, pooled.uncertainty.se)
        if shape is None:
            return effect
        measure = self.panel.measures[term]
        of_close_calls = measure.kind in (Kind.SCALE, Kind.ACCURACY) and not measure.is_slope
        at_the_end = shape.found and shape.name in ("session_end", "slump") and effect.p < ALPHA
        if of_close_calls and at_the_end and self._shapes.only_at_the_end(term, pooled.plain):
            return replace(effect, obstacle=PUT_OFF_OR_RUSH)
        if strata_differ or (design.checked and (effect.design == WITHIN_ITEM or not design.trusts_order)):
            shape = replace(shape, may_be_the_queue=True)
        return replace(effect, shape=shape)


def _with_caveat(effect: Effect, caveat: Reason) -> Effect:
    return replace(effect, caveats=(*effect.caveats, caveat))


def _borne_out(log: Log) -> Reason:
    item = log.item_word
    return Reason(
        "borne_out",
        f"Its size comes from comparing different {item}s, and the {item}s with a second rater bear it out.",
    )


def _second_looks_alone(log: Log, shows_between: bool, biased: bool) -> Reason:
    item = log.item_word
    alone = f"This rests on the {item}s with a second rater"
    remedy = f"Have more {item}s judged by a second rater."
    if biased:
        declared = ", although a random order was declared" if log.settings.random_order else ""
        return Reason("biased_queue", f"{alone}, because different {item}s came late{declared}.", remedy)
    if shows_between:
        cause = f"{alone}. A change shows across all {item}s, but it could be the {item}s that changed."
        return Reason("not_borne_out", cause, remedy)
    return Reason("second_looks_alone", f"{alone}.", remedy)
