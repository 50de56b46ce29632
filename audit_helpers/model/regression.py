"""The one linear model behind every shift."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from audit_helpers.model.absorbing import Absorbed, Absorber

# With fewer residual degrees of freedom than this, an interval means nothing.
FEWEST_SPARE_ROWS = 15
# Columns that differ by less than this are one column. It is well above the absorber's error, squared.
COLLINEAR = 1e-7

Column = tuple[Hashable, Hashable]
"""A column's name: what the term is multiplied by, and the term."""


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
        columns: Mapping[Column, np.ndarray],
        absorber: Absorber,
        absorbed: Mapping[Column, Absorbed] | None = None,
    ) -> None:
        """`absorbed` holds any columns that have been through the absorber already."""
        self.absorber, self.columns, self.names = absorber, columns, list(columns)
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

    def can_estimate(self, name: Column) -> bool:
        return self.spare_rows >= FEWEST_SPARE_ROWS and bool(self._estimable.get(name, False))

    def residuals(self, *outcomes: np.ndarray) -> np.ndarray:
        """A row for each."""
        return self.solve(self.absorber.absorb(outcomes))[1]

    def solve(self, outcomes: Sequence[Absorbed]) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and residuals, a row for each of `outcomes`."""
        left = np.array([each.residuals for each in outcomes], dtype=float)
        coefficients = left @ self._columns.T @ self._inverse
        left -= coefficients @ self._columns
        return coefficients, left

    def background(self, outcome: Absorbed, coefficients: np.ndarray, state: str) -> np.ndarray:
        """What raters' own effects and all columns but the `state`'s add to each outcome, apart from its item."""
        total = self.absorber.rater_part(outcome.rater_effects - coefficients @ self._rater_effects)
        for coefficient, ((along, _), column) in zip(coefficients, self.columns.items(), strict=True):
            if along != state:
                total += coefficient * column
        return total - self.absorber.item_mean(total)

    def weights(self, name: Column) -> np.ndarray:
        """A column's coefficient is the outcome times these, summed."""
        return self._inverse[self.names.index(name)] @ self._columns
