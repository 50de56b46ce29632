"""The one linear model behind every shift."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from audit_helpers.model.absorbing import Absorbed, Absorber

# With fewer residual degrees of freedom than this, an interval means nothing.
FEWEST_SPARE_ROWS = 15
# Columns that differ by less than this are one column. It is well above the absorber's error, squared.
COLLINEAR = 1e-7

Column = Hashable
"""A column's name. In a panel's model it is (what the term is multiplied by, the term)."""


@dataclass(frozen=True)
class Coefficient:
    value: float
    influence: np.ndarray
    """What each judgment adds to the estimate's error."""
    weights: np.ndarray
    """The estimate is the outcome times these, summed."""

    def __add__(self, other: "Coefficient") -> "Coefficient":
        return Coefficient(
            self.value + other.value, self.influence + other.influence, self.weights + other.weights
        )

    def __mul__(self, factor: float) -> "Coefficient":
        return Coefficient(self.value * factor, self.influence * factor, self.weights * factor)

    def net_of(self, columns: np.ndarray, left: np.ndarray, residuals: np.ndarray) -> "Coefficient":
        """With more `columns` in the model, of which it explains all but `left` (Frisch-Waugh-Lovell)."""
        on_outcome = np.linalg.pinv(left @ left.T) @ left
        sizes, loadings = on_outcome @ residuals, columns @ self.weights
        weights = self.weights - loadings @ on_outcome
        return Coefficient(
            self.value - float(loadings @ sizes), weights * (residuals - sizes @ left), weights
        )


class Regression:
    """Least squares on named columns, after an `Absorber`. Columns that add nothing are ignored."""

    def __init__(
        self,
        columns: Mapping[Any, np.ndarray],
        absorber: Absorber,
        absorbed: Mapping[Hashable, Absorbed] | None = None,
    ) -> None:
        """`absorbed` holds any columns that have been through the absorber already."""
        self.absorber, self.columns = absorber, columns
        self.names: list = list(columns)
        absorbed = dict(absorbed or {})
        new = [name for name in columns if name not in absorbed]
        absorbed.update(zip(new, absorber.absorb([columns[name] for name in new]), strict=True))
        self._columns = np.array([absorbed[name].residuals for name in columns], dtype=float)
        self._rater_effects = np.array([absorbed[name].rater_effects for name in columns])
        gram = self._columns @ self._columns.T
        norm = np.sqrt(np.diag(gram))
        varies = norm > 1e-6 * np.maximum([np.linalg.norm(column) for column in columns.values()], 1e-6)
        scale = np.divide(1, norm, out=np.zeros_like(norm), where=varies)
        gram *= np.outer(scale, scale)
        inverse = np.linalg.pinv(gram, rcond=COLLINEAR, hermitian=True)
        identified = np.diag(inverse @ gram)
        self._inverse = inverse * np.outer(scale, scale)
        self._estimable = dict(zip(self.names, identified > 1 - 1e-6, strict=True))
        rows = self._columns.shape[1]
        self.spare_rows = rows - absorber.rank - round(identified.sum())
        centred_rows = rows - len(absorber.item_size) * absorber.within_item
        self.inflation = centred_rows / max(self.spare_rows, 1)

    def can_estimate(self, name: Hashable) -> bool:
        return self.spare_rows >= FEWEST_SPARE_ROWS and bool(self._estimable.get(name, False))

    def solve(self, outcomes: Sequence[np.ndarray | Absorbed]) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and residuals, a row for each of `outcomes`."""
        fresh = iter(self.absorber.absorb([each for each in outcomes if not isinstance(each, Absorbed)]))
        left = np.array(
            [(each if isinstance(each, Absorbed) else next(fresh)).residuals for each in outcomes],
            dtype=float,
        )
        coefficients = left @ self._columns.T @ self._inverse
        left -= coefficients @ self._columns
        return coefficients, left

    def background(self, outcome: Absorbed, coefficients: np.ndarray, held: Sequence[bool]) -> np.ndarray:
        """What raters' own effects and the `held` columns add to each row's outcome, apart from its item."""
        total = self.absorber.rater_part(outcome.rater_effects - coefficients @ self._rater_effects)
        for coefficient, column, counts in zip(coefficients, self.columns.values(), held, strict=True):
            if counts:
                total += coefficient * column
        return total - self.absorber.item_mean(total)

    def added(self, column: np.ndarray, residuals: np.ndarray) -> tuple[Coefficient, np.ndarray] | None:
        """The coefficient of one more column, and what the model leaves of it. None if that is nothing."""
        left = self.solve([column])[1][0]
        if left @ left < 1e-6 * (column @ column):
            return None
        weights = left / (left @ left)
        size = float(weights @ residuals)
        return Coefficient(size, weights * (residuals - size * left), weights), left

    def weights(self, name: Hashable) -> np.ndarray:
        return self._inverse[self.names.index(name)] @ self._columns

    def coefficient(self, name: Hashable, coefficients: np.ndarray, residuals: np.ndarray) -> Coefficient:
        """From one outcome's row of `solve`."""
        weights = self.weights(name)
        return Coefficient(float(coefficients[self.names.index(name)]), weights * residuals, weights)
