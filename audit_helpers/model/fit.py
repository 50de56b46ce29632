"""Fit a panel, and take guessing out of each term's shift.

For rater r on item i, in state s, with a term x for the side and for each style's gap:

    y = a_i + Σ_x (b_x s + c_rx + d_x · held) x + error

b_x is the shift, and c_rx the rater's own taste. A rate has one term, which is always 1. Between items there is no a_i.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from audit_helpers.model.absorbing import Absorber
from audit_helpers.model.effect import ALPHA, Effect, p_value
from audit_helpers.model.guessing import Guessing, measure_guessing
from audit_helpers.model.panel import PRELABEL, Panel
from audit_helpers.model.regression import Coefficient, Column, Regression
from audit_helpers.model.uncertainty import Uncertainty

# Of p (1 − p), on average. Single ratings at the ends of a short scale would suggest less.
LEAST_ROOM = 0.125
LEAST_LEFT_BY_PRELABEL = 0.05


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
    """A panel's regression, solved. `extra` is as for `Panel.regression`."""

    def __init__(self, panel: Panel, extra: dict[Column, np.ndarray] | None = None) -> None:
        self.panel, self.regression = panel, panel.regression(extra)
        absorber = self.regression.absorber
        self._outcome = absorber.absorb_once({panel.outcome_name: panel.outcome})[panel.outcome_name]
        (self._coefficients,), (self.residuals,) = self.regression.solve([self._outcome])

    @property
    def explains_everything(self) -> bool:
        return bool(self.regression.spare_rows > 0 and np.abs(self.residuals).max() < 1e-7)

    def coefficient(self, column: Column) -> Coefficient | None:
        if not self.regression.can_estimate(column):
            return None
        return self.regression.coefficient(column, self._coefficients, self.residuals)

    def uncertainty(self, found: Coefficient) -> Uncertainty:
        return self.panel.clusters(found.influence, found.weights, self.regression.inflation)

    def p(self, found: Coefficient) -> float:
        return p_value(found.value, self.uncertainty(found))

    @cached_property
    def background(self) -> np.ndarray:
        """How far raters' own tastes and the held states put each judgment from its item's others."""
        held = [along != self.panel.state_name for along, _ in self.regression.names]
        return self.regression.background(self._outcome, self._coefficients, held)

    @cached_property
    def second_looks(self) -> tuple[np.ndarray, Regression | None]:
        """The rows of items that have a second rater, and the same columns fitted within those items."""
        panel = self.panel
        usable = panel.first_look & ~panel.common
        rows = usable & (np.bincount(panel.item, usable)[panel.item] >= 2)
        if not rows.any():
            return rows, None
        item = np.unique(panel.item[rows], return_inverse=True)[1]
        absorber = Absorber(item, item, [], within_item=True)
        columns = {name: values[rows] for name, values in self.regression.columns.items()}
        if "side" in panel.terms:
            columns["item's mean", "side"] = absorber.item_mean(panel.state[rows]) * panel.terms["side"][rows]
        return rows, Regression(columns, absorber)


class Population:
    """Everyone in a fit, or one group that has columns of its own there. One site may guess more than another."""

    def __init__(self, fit: Fit, group: str | None = None, rows: np.ndarray | None = None) -> None:
        self.fit, self.panel, self.group, self.rows = fit, fit.panel, group, rows
        self._inside = 1.0 if rows is None else rows
        self.guessing: Guessing | None = None
        if self.panel.net_of_guessing:
            self.guessing = measure_guessing(
                fit.panel,
                fit.regression,
                fit.residuals,
                fit.background,
                self._inside,
                self._pull_of_prelabel(),
            )

    def _pull_of_prelabel(self) -> Coefficient | None:
        """A rater who accepts the pre-label in a share a of answers shows 1 − a of any taste. So where its slope b
        rises, the pull is that rise over −(1 − b)."""
        rise = self.fit.coefficient(self.column(PRELABEL))
        if rise is None or rise.value <= 0 or self.fit.p(rise) / 2 >= ALPHA:
            return None
        slope = self.panel.slopes(self.panel.outcome, slice(None) if self.rows is None else self.rows)[
            PRELABEL
        ]
        return rise * (-1 / max(1 - slope, LEAST_LEFT_BY_PRELABEL))

    def column(self, term: str) -> Column:
        """That of a term's shift."""
        return self.panel.state_name, term if self.group is None else (self.group, term)

    def term(self, name: str) -> np.ndarray:
        """Zero outside the population."""
        return self.panel.terms[name] * self._inside

    def estimate(self, term: str, plain: Coefficient) -> Estimate:
        net, allowance = plain, (0.0, 0.0)
        # Ratings that drift toward the middle of the scale have really changed their level.
        if self.guessing and term != "level":
            net, allowance = self.guessing.net_of(plain)
        if term != "level" and self._ceiling is not None:
            # Raters may feel all of it or none, so it only widens the interval.
            unbent = -float(plain.weights @ self._ceiling)
            allowance = allowance[0] + min(unbent, 0.0), allowance[1] + max(unbent, 0.0)
        uncertainty = self.fit.uncertainty(net)
        plain_uncertainty = uncertainty if net is plain else self.fit.uncertainty(plain)
        return Estimate(plain, net, allowance, uncertainty, plain_uncertainty)

    def effect(self, term: str, estimate: Estimate) -> Effect:
        """In the outcome's own unit."""
        effect = self.panel.raw_effect(
            term, estimate.net.value, estimate.uncertainty, estimate.allowance, self.rows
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
    def _ceiling(self) -> np.ndarray | None:
        """What the ends of the scale would do to each rating, as the level of ratings drifts.

        A response at place p has room to move in proportion to p (1 − p). The part of that which is straight in p
        passes for guessing. The curved part would pass for a shift in any style whose scores are lopsided.
        """
        panel, level = self.panel, self.fit.coefficient(self.column("level"))
        if level is None:
            return None
        room = max(0.25 - np.mean(self.fit.regression.absorber.item_mean(panel.outcome) ** 2), LEAST_ROOM)
        curve = (panel.by_terms - panel.by_terms.mean()) ** 2
        return -level.value * self._inside * (panel.state - panel.state.mean()) * curve / room
