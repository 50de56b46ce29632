"""A shift in each group, from one model, and the test of whether the groups differ."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.estimating.effect import Effect
from audit_helpers.estimating.guessing import measure_guessing
from audit_helpers.estimating.panel import FEWEST_EVENTS, Panel
from audit_helpers.estimating.regression import Coefficient
from audit_helpers.measuring.disclosure import SMALLEST_GROUP
from audit_helpers.measuring.log import Log, once_per_log

_Found = tuple[Coefficient, tuple[float, float]]
"""A coefficient and its allowance for guessing."""


@dataclass(frozen=True, eq=False)
class Breakdown:
    """One measure's shift in each group of a column."""

    effects: Mapping[str, Effect]
    against_rest: Mapping[str, float]
    """For each group, the p of its difference from the others together."""

    @property
    def p(self) -> float:
        """That all groups shift alike: the clearest difference, times the number of distinct ones."""
        looks = len(self.against_rest) if len(self.against_rest) > 2 else 1
        return min(min(self.against_rest.values(), default=1.0) * looks, 1.0)


@once_per_log
def fit_groups(
    log: Log, terms: tuple[str, ...], state: str, holding: frozenset[str], by: str
) -> dict[str, Breakdown]:
    """Each term's shift in each group. Items, raters and the controls are fitted once, for all groups.

    The model is that of everyone, with state × term replaced by group × state × term and group × term.
    """
    panel = Panel(log, terms, state, holding)
    names = log.groups(by).loc[panel.index]
    groups = {str(name): (names == name).to_numpy() for name in sorted(names.unique())}
    if len(groups) < 2:
        return {}
    columns = {(state, term): np.zeros(len(names)) for term in terms}
    for name, rows in groups.items():
        for term, values in panel.terms.items():
            columns[state, (name, term)] = panel.state * values * rows
            columns["group", (name, term)] = values * rows
    regression = panel.regression(columns)
    outcome = regression.absorber.absorb_once({panel.outcome_name: panel.outcome})[panel.outcome_name]
    (coefficients,), (residuals,) = regression.solve([outcome])
    nets_guessing = panel.of_tastes and "guessing" in holding
    if nets_guessing:
        held = [along != state for along, _ in regression.names]
        background = regression.background(outcome, coefficients, held)

    found: dict[str, dict[str, _Found]] = {term: {} for term in terms}
    for name, rows in groups.items():
        # One site may guess more than another, so each has its own pull.
        guessing = measure_guessing(panel, regression, residuals, background, rows) if nets_guessing else None
        for term in terms:
            if _has_enough(panel, term, rows) and regression.can_estimate((state, (name, term))):
                plain = regression.coefficient((state, (name, term)), coefficients, residuals)
                found[term][name] = (
                    guessing.net_of(plain) if guessing and term != "level" else (plain, (0.0, 0.0))
                )
    return {term: _breakdown(panel, term, found[term], groups, regression.inflation) for term in terms}


def _has_enough(panel: Panel, term: str, rows: np.ndarray) -> bool:
    telling = rows & (panel.terms[term] != 0)
    outcome = panel.outcome[telling]
    if len(pd.unique(panel.rater[telling])) < SMALLEST_GROUP:
        return False
    return min((outcome > outcome.min()).sum(), (outcome < outcome.max()).sum()) >= FEWEST_EVENTS


def _breakdown(
    panel: Panel, term: str, found: Mapping[str, _Found], groups: Mapping[str, np.ndarray], inflation: float
) -> Breakdown:
    effects = {
        name: panel.effect(term, coefficient, inflation, allowance, groups[name])
        for name, (coefficient, allowance) in found.items()
    }
    effects = {name: effect for name, effect in effects.items() if effect.says_anything}
    if len(effects) < 2:
        return Breakdown(effects, {})
    # By how much each was observed, and not by its measured error, which would favour flukes.
    precision = {name: 1 / (found[name][0].weights @ found[name][0].weights) for name in effects}
    against_rest = {}
    for name, effect in effects.items():
        rest = sum(precision.values()) - precision[name]
        shares = {other: 1.0 if other == name else -precision[other] / rest for other in effects}
        difference, allowance = _combine(found, shares)
        uncertainty = panel.clusters(difference.influence, difference.weights, inflation)
        against_rest[name] = replace(
            effect, estimate=difference.value, uncertainty=uncertainty, allowance=allowance
        ).p
    return Breakdown(effects, against_rest)


def _combine(found: Mapping[str, _Found], shares: Mapping[str, float]) -> _Found:
    parts = [(share, *found[name]) for name, share in shares.items()]
    total = Coefficient(
        value=sum(share * part.value for share, part, _ in parts),
        influence=np.sum([share * part.influence for share, part, _ in parts], axis=0),
        weights=np.sum([share * part.weights for share, part, _ in parts], axis=0),
    )
    low, high = np.sum([sorted(share * end for end in allowance) for share, _, allowance in parts], axis=0)
    return total, (float(low), float(high))
