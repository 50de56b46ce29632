"""A shift in each group, from one model, and the test of whether the groups differ."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from audit_helpers.design.fitting import Estimate, Fit
from audit_helpers.design.panel import FEWEST_EVENTS, Panel
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log, once_per_log
from audit_helpers.model.effect import Effect, p_value
from audit_helpers.model.regression import Column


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
    columns: dict[Column, np.ndarray] = {(state, term): np.zeros(len(names)) for term in terms}
    for name, rows in groups.items():
        for term, values in panel.terms.items():
            columns[state, (name, term)] = panel.state * values * rows
            columns["group", (name, term)] = values * rows
    fit = Fit(log, panel, columns)
    found: dict[str, dict[str, tuple[Effect, Estimate]]] = {term: {} for term in terms}
    for name, rows in groups.items():
        # One site may guess more than another, so each has its own pull.
        guessing = fit.guessing(rows)
        for term in terms:
            if _has_enough(panel, term, rows) and (
                own := fit.effect(term, (state, (name, term)), guessing, rows)
            ):
                found[term][name] = own
    return {term: _breakdown(fit, found[term]) for term in terms}


def _has_enough(panel: Panel, term: str, rows: np.ndarray) -> bool:
    telling = rows & (panel.terms[term] != 0)
    outcome = panel.outcome[telling]
    if len(pd.unique(panel.rater[telling])) < SMALLEST_GROUP:
        return False
    return min((outcome > outcome.min()).sum(), (outcome < outcome.max()).sum()) >= FEWEST_EVENTS


def _breakdown(fit: Fit, found: Mapping[str, tuple[Effect, Estimate]]) -> Breakdown:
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
        uncertainty = fit.panel.clusters(difference.influence, difference.weights, fit.regression.inflation)
        against_rest[name] = p_value(difference.value, uncertainty, (allowance[0], allowance[1]))
    return Breakdown(effects, against_rest)
