"""From a panel to its effects: over everyone, in each group, or in steps of the state."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from audit_helpers.model.checks import checked_change
from audit_helpers.model.effect import Effect, p_value
from audit_helpers.model.fit import Estimate, Fit, Population
from audit_helpers.model.panel import Panel, varies_enough
from audit_helpers.model.regression import Column
from audit_helpers.parallel import side_by_side

Found = dict[str, tuple[Effect, Estimate]]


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


def estimate_terms(population: Population, terms: list[str]) -> Found:
    """Each term's checked effect, in its unit, with the estimate behind it. One that says nothing is left out."""
    panel, found = population.panel, {}
    for change in side_by_side(lambda term: checked_change(population, term), terms, len(panel.item)):
        if change and (effect := panel.in_unit(change.effect, population.rows)).says_anything:
            found[change.term] = effect, change.estimate
    return found


def estimate_groups(
    panel: Panel, groups: Mapping[str, np.ndarray], fewest_raters: int
) -> dict[str, Breakdown]:
    """Each term's shift in each group, whose rows are marked. Items, raters and the controls are fitted once.

    The model is that of everyone, with state × term replaced by group × state × term and group × term.
    """
    state = panel.state_name
    columns: dict[Column, np.ndarray] = {(state, term): np.zeros(len(panel.item)) for term in panel.terms}
    for name, rows in groups.items():
        for term, values in panel.terms.items():
            columns[state, (name, term)] = panel.state * values * rows
            columns["group", (name, term)] = values * rows
    fit = Fit(panel, columns)
    by_term: dict[str, Found] = {term: {} for term in panel.scales}
    for name, rows in groups.items():
        terms = [term for term in panel.scales if _has_enough(panel, term, rows, fewest_raters)]
        for term, found in estimate_terms(Population(fit, name, rows), terms).items():
            by_term[term][name] = found
    return {term: _breakdown(fit, found) for term, found in by_term.items()}


def _has_enough(panel: Panel, term: str, rows: np.ndarray, fewest_raters: int) -> bool:
    telling = rows & (panel.terms[term] != 0)
    raters = len(np.unique(panel.rater[telling]))
    return raters >= fewest_raters and varies_enough(panel.outcome[telling])


def _breakdown(fit: Fit, found: Found) -> Breakdown:
    effects = {name: effect for name, (effect, _) in found.items()}
    if len(effects) < 2:
        return Breakdown(effects, {})
    estimates = {name: estimate for name, (_, estimate) in found.items()}
    # By how much each was observed, and not by its measured error, which would favour flukes.
    precision = {name: 1 / (each.net.weights @ each.net.weights) for name, each in estimates.items()}
    against_rest = {}
    for name, own in estimates.items():
        rest = sum(precision.values()) - precision[name]
        difference, allowance = own.net, np.array(own.allowance)
        for other, estimate in estimates.items():
            if other != name:
                share = precision[other] / rest
                difference += estimate.net * -share
                allowance -= share * np.array(estimate.allowance[::-1])
        against_rest[name] = p_value(
            difference.value, fit.uncertainty(difference), (allowance[0], allowance[1])
        )
    return Breakdown(effects, against_rest)


def estimate_steps(panel: Panel, term: str, step: np.ndarray) -> dict[int, Effect]:
    """A term in each later step against step 0, with guessing left in and no checks."""
    later = range(1, step.max() + 1)
    columns: dict[Column, np.ndarray] = {(panel.state_name, term): np.zeros(len(step))}
    columns.update({(number, term): panel.terms[term] * (step == number) for number in later})
    fit, effects = Fit(panel, columns), {}
    for number in later:
        if found := fit.coefficient((number, term)):
            effects[number] = panel.in_unit(panel.raw_effect(term, found.value, fit.uncertainty(found)))
    return {number: effect for number, effect in effects.items() if effect.says_anything}
