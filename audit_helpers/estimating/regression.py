"""The one linear model behind every shift."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from audit_helpers.estimating.absorbing import Absorber

# With fewer residual degrees of freedom than this, an interval means nothing.
FEWEST_SPARE_ROWS = 15


@dataclass(frozen=True)
class Coefficient:
    value: float
    influence: np.ndarray
    """What each judgment adds to the estimate's error."""
    weights: np.ndarray
    """The estimate is the outcome times these, summed."""


class Regression:
    """Least squares on named columns, after an `Absorber`. Columns that add nothing are ignored."""

    def __init__(self, columns: Mapping[Hashable, np.ndarray], absorber: Absorber) -> None:
        self.absorber = absorber
        self.names: list = list(columns)
        self.raw = np.column_stack(list(columns.values()))
        self._columns = absorber.residuals(self.raw)
        norm = np.linalg.norm(self._columns, axis=0)
        varies = norm > 1e-6 * np.maximum(np.linalg.norm(self.raw, axis=0), 1e-6)
        scale = np.divide(1, norm, out=np.zeros_like(norm), where=varies)
        gram = self._columns.T @ self._columns * np.outer(scale, scale)
        inverse = np.linalg.pinv(gram, rcond=1e-9, hermitian=True)
        identified = np.diag(inverse @ gram)
        self._inverse = inverse * np.outer(scale, scale)
        self._estimable = dict(zip(self.names, identified > 1 - 1e-6, strict=True))
        rows = len(self.raw)
        self.spare_rows = rows - absorber.rank - round(identified.sum())
        centred_rows = rows - len(absorber.item_size) * absorber.within_item
        self.inflation = centred_rows / max(self.spare_rows, 1)

    def can_estimate(self, name: Hashable) -> bool:
        return self.spare_rows >= FEWEST_SPARE_ROWS and bool(self._estimable.get(name, False))

    def solve(self, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and residuals, a column for each column of `outcomes`."""
        absorbed = self.absorber.residuals(outcomes)
        coefficients = self._inverse @ (self._columns.T @ absorbed)
        return coefficients, absorbed - self._columns @ coefficients

    def weights(self, name: Hashable) -> np.ndarray:
        return self._columns @ self._inverse[self.names.index(name)]

    def coefficient(self, name: Hashable, outcome: np.ndarray, residuals: np.ndarray) -> Coefficient:
        weights = self.weights(name)
        return Coefficient(float(weights @ outcome), weights * residuals, weights)
