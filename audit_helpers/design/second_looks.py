"""Check a comparison between items against the few items that have a second rater.

Between items, a slope b is precise, but it is biased if different items come late. Within the shared items the
fit's residuals should then show no slope. What they do show, d, estimates minus that bias (Hausman 1978), and

    b + d

is free of it. It is nearly the within-item estimate, with raters' own tastes taken from the whole log.
"""

import numpy as np

from audit_helpers.design.panel import Panel
from audit_helpers.model.absorbing import Absorber
from audit_helpers.model.regression import Coefficient, Column, Regression


class SecondLooks:
    def __init__(self, panel: Panel, regression: Regression, residuals: np.ndarray) -> None:
        self._between, self._residuals = regression, residuals
        usable = panel.first_look & ~panel.common
        self._shared = usable & (np.bincount(panel.item, usable)[panel.item] >= 2)
        item = np.unique(panel.item[self._shared], return_inverse=True)[1]
        self._item, self._within = item, None
        if len(item):
            absorber = Absorber(item, item, [], within_item=True)
            columns = {name: values[self._shared] for name, values in regression.columns.items()}
            if "side" in panel.terms:
                state, side = panel.state[self._shared], panel.terms["side"][self._shared]
                columns["item's mean state", "side"] = absorber.item_mean(state) * side
            self._within = Regression(columns, absorber)

    def count(self, telling: np.ndarray) -> int:
        """How many second looks there are at items of which some judgment is `telling`."""
        size = np.bincount(self._item)
        return int((size - 1)[np.bincount(self._item, telling[self._shared]) > 0].sum())

    def correction(self, name: Column) -> Coefficient | None:
        """d, for one column of the fit. None if the second looks cannot estimate it."""
        if self._within is None or not self._within.can_estimate(name):
            return None
        on_residuals = np.zeros(len(self._residuals))
        on_residuals[self._shared] = self._within.weights(name)
        # The residuals are a projection of the outcome, and the same projection gives the weights on it.
        weights = self._between.solve([on_residuals])[1][0]
        return Coefficient(float(weights @ self._residuals), weights * self._residuals, weights)
