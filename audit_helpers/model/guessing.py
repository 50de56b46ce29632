"""Separate a change of taste from more guessing.

Guessing draws every preference toward 50%, which looks like a penalty on whatever raters like. Where L is how far
an attentive rater would lean on an item and s is the state, the expected answer is

    L (1 + pull × s)

so `pull` is the relative change, from fresh to late, in how strongly an item's lean shows. A taste of t then seems
to shift by pull × t, and that is taken out. L is not observed, so the pull is found in the best way that the log
allows: from an item's other raters, from an anchor, or only within bounds.

Raters who come to accept a pre-label unread also follow their own lean less, and that is part of the pull.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import special

from audit_helpers.model.absorbing import Coefficient, Column, net_of, slopes_on
from audit_helpers.model.effect import ALPHA, Effect, p_value
from audit_helpers.model.panel import PRELABEL, Fit, Panel
from audit_helpers.model.uncertainty import Uncertainty

# The usual floor for a first-stage F (Staiger and Stock 1997).
WEAK_INSTRUMENT = 10.0
# Where the log says nothing about guessing: up to half of late judgments are blind, against none when fresh.
ASSUMED_PULL = -2 / 3
ONE_SIDED_95 = 1.645
FEWEST_TO_BOUND = 30
# An anchor serves if its slope is this many standard errors, and the pull's own is under half the assumed pull.
WEAK_ANCHOR, LOOSEST_PULL = 5.0, 1 / 3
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


@dataclass(frozen=True)
class Guessing:
    method: Literal["measured", "anchored", "bounded", "assumed"]
    """Measured from each item's other raters or on an anchor, bounded by agreement, or assumed."""
    pull: Coefficient | None
    bounds: tuple[float, float]
    """Of any further pull."""
    regressor: np.ndarray
    """s × L: what a pull of 1 would add to each answer."""
    explained: np.ndarray | float
    """What the pull takes out of the model's residuals."""

    def net_of(self, plain: Coefficient) -> tuple[Coefficient, tuple[float, float]]:
        """The coefficient net of measured guessing, and how far unmeasured guessing could move it."""
        taste = float(plain.weights @ self.regressor)
        low, high = sorted(0.0 - pull * taste for pull in self.bounds)
        if self.pull is None:
            return plain, (low, high)
        plain = replace(plain, influence=plain.influence - plain.weights * self.explained)
        return plain + self.pull * -taste, (low, high)


class Population:
    """Everyone in a fit, or one group that has columns of its own there. One site may guess more than another."""

    def __init__(self, fit: Fit, group: str | None = None, inside: np.ndarray | None = None) -> None:
        self.fit, self.panel, self.group = fit, fit.panel, group
        self.inside = np.ones(len(fit.residuals), dtype=bool) if inside is None else inside
        self.guessing = None
        if self.panel.net_of_guessing:
            self.guessing = measure_guessing(fit, self.inside, self._pull_of_prelabel())

    def _pull_of_prelabel(self) -> Coefficient | None:
        """A rater who accepts the pre-label in a share a of answers shows 1 − a of any taste. So where its slope b
        rises, the pull is that rise over −(1 − b)."""
        rise = self.fit.coefficient(self.column(PRELABEL))
        if rise is None or rise.value <= 0 or self.fit.p(rise) / 2 >= ALPHA:
            return None
        slope = self._slope(PRELABEL, self.panel.terms)
        return rise * (-1 / max(1 - slope, LEAST_LEFT_BY_PRELABEL))

    def _slope(self, term: str, among: Collection[str]) -> float:
        """The mean one, of what was observed on these terms alone."""
        terms = np.array([self.panel.terms[name][self.inside] for name in among], dtype=float)
        return slopes_on(terms.T, self.panel.observed[self.inside])[list(among).index(term)]

    def column(self, term: str) -> Column:
        """That of a term's shift."""
        return self.panel.state_name, term if self.group is None else (self.group, term)

    def term(self, name: str) -> np.ndarray:
        """Zero outside the population."""
        return self.panel.terms[name] * self.inside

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
        panel, plain_disagrees = self.panel, estimate.p < ALPHA <= estimate.plain_p
        plain_t = float(estimate.plain.value / max(estimate.plain_uncertainty.se, 1e-12))
        adjusted = estimate.net is not estimate.plain
        return Effect(
            measure=term,
            state=panel.state_name,
            estimate=estimate.net.value,
            uncertainty=estimate.uncertainty,
            design=panel.design.name,
            judgments=int(self.inside.sum()),
            fresh=panel.span[0],
            late=panel.span[1],
            allowance=estimate.allowance,
            obstacle=panel.design.obstacle,
            blind_spot=panel.design.blind_spot,
            caveats=panel.design.caveats,
            least_p=estimate.plain_p if adjusted and plain_disagrees else 0.0,
            plain_t=plain_t if adjusted else None,
        )

    def in_unit(self, raw: Effect) -> Effect:
        """In its measure's unit, with its level: the mean, less the change that the judgments had undergone."""
        unit, factor, neutral, log_offset = self.panel.scales[raw.measure]
        weights = self.term(raw.measure) ** 2
        lateness = weights @ self.panel.state / max(weights.sum(), 1e-12)
        level = float(self._slope(raw.measure, self.panel.scales) - raw.estimate * lateness)
        if log_offset is None:
            return replace(raw, level=neutral + factor * level, unit=unit).scaled(factor)
        # From logs to the unit by the chord, so that late less fresh is the estimate and p stays as it is.
        chord = float(np.exp(level) * special.exprel(raw.estimate))
        return replace(raw, level=float(np.exp(level)) - log_offset, unit=unit).scaled(chord)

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
        return -level.value * self.inside * (panel.state - panel.state.mean()) * curve / room


def measure_guessing(fit: Fit, inside: np.ndarray, known: Coefficient | None) -> Guessing:
    """`inside` marks the judgments whose guessing is wanted.

    `known` is a part of the pull that was found another way. It is taken out where the whole cannot be measured well.
    """
    panel = fit.panel
    state = (panel.state - panel.state.mean()) * inside
    if panel.within_item:
        from_item = state * fit.regression.absorber.item_mean(panel.outcome)
        # Guessing also shrinks what each rater's own tastes add to the item's lean.
        regressor = from_item + state * fit.background
        measured = _from_panels(fit, state, inside, from_item, regressor)
    else:
        regressor = state * panel.by_terms
        measured = None if panel.features is None else _from_anchor(fit, state, inside)
    if measured and not (known and _is_loose(panel, measured.pull)):
        return measured
    bounds = _bounds(panel, known.value if known else 0.0)
    return Guessing("bounded" if bounds else "assumed", known, bounds or (ASSUMED_PULL, 0.0), regressor, 0.0)


def _is_loose(panel: Panel, pull: Coefficient | None) -> bool:
    return pull is None or bool(np.linalg.norm(np.bincount(panel.item, pull.influence)) > LOOSEST_PULL)


def _from_panels(
    fit: Fit, state: np.ndarray, inside: np.ndarray, from_item: np.ndarray, regressor: np.ndarray
) -> Guessing | None:
    """Two-stage least squares on s × the item's mean answer. None if the instrument is weak.

    That mean holds the judgment's own noise, so the instrument z uses only the item's other raters:
    pull = Σ z × residual / Σ z × regressor, as in a jackknife IV (Angrist, Imbens and Krueger 1999).
    """
    panel, regression, plain = fit.panel, fit.regression, fit.residuals
    item, size = panel.item, regression.absorber.item_size
    instrument, own_noise, own_state = _instrument(panel, state, panel.own_state(inside))
    endogenous, instrument = regression.residuals(from_item, instrument)
    # Raters' effects soak up their share of that noise too, which matters when each rater did little.
    first_stage = instrument * endogenous - own_noise / regression.inflation
    strength = first_stage.sum()
    expected = strength * instrument**2 / max(instrument @ instrument, 1e-12)
    noise = (np.bincount(item, first_stage - expected) ** 2).sum()
    if strength <= 1e-9 or not 0 < noise <= strength**2 / WEAK_INSTRUMENT:
        return None
    value = instrument @ plain / strength
    # A residual holds the other raters' noise, as the instrument does. Their covariance cancels within an item,
    # but would add up over a rater's day and pass for a shared shock, so it is given back to each judgment.
    noise_variance = np.bincount(item, plain**2) / np.maximum(size - 1, 1)
    covariance = own_state * (noise_variance / size)[item]
    influence = (instrument * plain + covariance - value * first_stage) / strength
    pull = Coefficient(float(value), influence, instrument / strength)
    return Guessing("measured", pull, (0.0, 0.0), regressor, value * endogenous)


def _instrument(panel: Panel, state: np.ndarray, own_state: np.ndarray) -> tuple[np.ndarray, ...]:
    """For judgment j of an item with n raters, where u is the rater's own state:

        z_j = (1 / n) Σ_k (u_j − u_k) × the mean answer of the raters other than j and k

    It is in closed form, so that the cost does not grow with n. The state is net of the rater's mean, so that
    raters who were always careless do not count as tiring. Also returns the part of z × regressor that is one
    judgment's noise met in both, and u less its item's mean.
    """
    lean, item, first_look = panel.outcome, panel.item, panel.first_look

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(item, values * first_look)[item]

    raters = total(np.ones(len(item)))
    usable = first_look & (raters >= 3)
    raters = np.maximum(raters, 3)
    own = own_state - total(own_state) / raters
    centred = state - total(state) / raters
    scale = usable / (raters * (raters - 2))
    others = total(lean) - lean
    instrument = scale * ((raters - 1) * own * others + total(own * lean) - own * lean)
    # How much of a judgment's answer reaches the others' z × regressor, and that answer's noise variance.
    weight_in_others = scale * ((raters - 1) * total(own * centred) - raters * own * centred)
    noise_variance = lean * (lean - others / (raters - 1))
    return instrument, weight_in_others * noise_variance / np.bincount(item)[item], own * usable


def _from_anchor(fit: Fit, state: np.ndarray, inside: np.ndarray) -> Guessing | None:
    """The pull is the change in the anchor's slope, as a share of that slope. None if the anchor is too weak."""
    panel = fit.panel
    rest = panel.outcome - panel.by_terms
    from_others = _from_other_raters(rest - panel.anchor, panel.item, panel.first_look)
    anchor = panel.anchor + from_others
    if anchor @ rest <= WEAK_ANCHOR * np.linalg.norm(anchor * rest):
        return None
    slope = anchor @ rest / (anchor @ anchor)
    # Gold pairs have their own slope, and may come at their own time of the session.
    own_state = panel.own_state() * inside
    for kind in (panel.common & inside, ~panel.common & inside):
        own_state[kind] -= own_state[kind] @ anchor[kind] ** 2 / max(anchor[kind] @ anchor[kind], 1e-12)
    endogenous, instrument = fit.regression.residuals(state * slope * anchor, own_state * anchor)
    strength = instrument @ endogenous
    if strength <= 1e-9:
        return None
    unexplained = fit.residuals - slope * from_others
    value = instrument @ unexplained / strength
    influence = instrument * (unexplained - value * endogenous) / strength
    pull = Coefficient(float(value), influence, instrument / strength)
    if _is_loose(panel, pull):
        return None
    regressor = state * (panel.by_terms + slope * anchor)
    return Guessing("anchored", pull, (0.0, 0.0), regressor, value * endogenous)


def _from_other_raters(rest: np.ndarray, item: np.ndarray, first_look: np.ndarray) -> np.ndarray:
    """The mean of the item's k other raters, times its reliability k r / (1 + (k − 1) r) (Spearman-Brown)."""
    others = (np.bincount(item, first_look)[item] - 1) * first_look
    if not others.any():
        return np.zeros(len(rest))
    mean = (np.bincount(item, rest * first_look)[item] - rest) / np.maximum(others, 1)
    likeness = np.clip((rest * mean)[others > 0].mean() / (rest**2).mean(), 0.01, 0.9)
    return mean * others * likeness / (1 + (others - 1) * likeness)


def _bounds(panel: Panel, known: float) -> tuple[float, float] | None:
    """Raters who guess agree less about whatever the styles do not explain, which limits the pull beyond `known`.

    The product of two raters' unexplained answers has the mean L² (1 + pull × s)², so half of its relative slope
    along the items' mean state estimates the pull.
    """
    item = panel.item
    raters = np.bincount(item, panel.first_look)
    shared = raters >= 2
    if shared.sum() < FEWEST_TO_BOUND:
        return None
    terms = np.column_stack(list(panel.terms.values()))
    rest = net_of(np.hstack([terms, terms * panel.state[:, None]]), panel.outcome) * panel.first_look
    products = np.bincount(item, rest) ** 2 - np.bincount(item, rest**2)
    agreement = products[shared] / (raters * (raters - 1))[shared]
    lateness = np.bincount(item, panel.state * panel.first_look)[shared] / raters[shared]
    lateness -= lateness.mean()
    level = agreement.mean()
    if level <= 3 * agreement.std() / np.sqrt(shared.sum()) or lateness.std() <= 1e-6:
        return None
    weights = lateness / (lateness @ lateness) / (2 * level)
    pull = float(np.clip(weights @ agreement, -2.0, 1.0)) - known
    margin = ONE_SIDED_95 * float(np.linalg.norm(weights * (agreement - level)))
    lowest = max(pull - margin, min(ASSUMED_PULL, pull))
    return min(lowest, 0.0), max(pull, 0.0)
