"""Least squares, once each item's mean and each rater's own side and tastes have been absorbed."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from audit_helpers.parallel import LARGE_LOG, THREADS, on_threads

DENSE_LIMIT = 400
# The error allowed in a column's residuals: a share of their size, or of the column's if they vanish.
# A coefficient's error is about its square.
TOLERANCE, FINEST_TOLERANCE = 1e-4, 1e-9
MOST_STEPS = 2000
COLUMNS_AT_ONCE = 8
# With fewer residual degrees of freedom than this, an interval means nothing.
FEWEST_SPARE_ROWS = 15
# Columns that differ by less than this are one column. It is well above the absorber's error, squared.
COLLINEAR = 1e-7

Column = tuple[Hashable, Hashable]
"""A column's name: what the term is multiplied by, and the term."""


def group_means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """For each row, the mean of its group. Groups are numbered from 0."""
    return (np.bincount(group, values) / np.bincount(group).clip(1))[group]


def slopes_on(columns: np.ndarray, values: np.ndarray, collinear: float = 1e-10) -> np.ndarray:
    """The coefficients of least squares, from the normal equations, since the rows are many."""
    return np.linalg.lstsq(columns.T @ columns, columns.T @ values, rcond=collinear)[0]


def net_of(columns: np.ndarray, values: np.ndarray, collinear: float = 1e-10) -> np.ndarray:
    """The residuals of least squares."""
    return values - columns @ slopes_on(columns, values, collinear)


def own_slopes(term: np.ndarray, outcome: np.ndarray, rater: np.ndarray) -> np.ndarray:
    """For each row, its rater's slope of the outcome on the term alone."""
    return (np.bincount(rater, term * outcome) / np.bincount(rater, term**2).clip(1e-12))[rater]


class Absorbed(NamedTuple):
    residuals: np.ndarray
    rater_effects: np.ndarray


class Absorber:
    """Least-squares residuals on item indicators (if `within_item`) and on rater indicators times `terms`.

    Given each row's `period`, the periods get effects of their own, as if they were more raters.
    Items are removed exactly by centring. What is left is one small system in the raters' effects (Gaure 2013).
    Rows in the order of their items are several times faster.
    """

    def __init__(
        self,
        item: np.ndarray,
        rater: np.ndarray,
        terms: Sequence[np.ndarray],
        within_item: bool,
        period: np.ndarray | None = None,
    ) -> None:
        self._item, self.within_item, self._width = item, within_item, len(terms)
        self.item_size = np.bincount(item).astype(float)
        self.rank = len(self.item_size) if within_item else 0
        # A large log's columns are most of its memory. Single precision is well within TOLERANCE.
        self.precision = np.float32 if len(item) > LARGE_LOG else np.float64
        self._last: dict[Hashable, Absorbed] = {}
        self.effects = sparse.csr_array((len(item), 0))
        if not terms:
            return
        groupings = [rater] if period is None else [rater, period]
        self.effects = sparse.hstack([_indicators_times(group, terms) for group in groupings], format="csr")
        self._gram = (self.effects.T @ self.effects).tocsr()
        places = item.astype(np.int32), np.arange(len(item), dtype=np.int32)
        # What centring takes from the Gram matrix is this one's. Between items, it has no rows.
        centring = sparse.csr_array(((self.item_size**-0.5)[item], places))[: self.rank]
        self._by_item, self._dense_inverse = centring @ self.effects, None
        if self._gram.shape[0] <= DENSE_LIMIT:
            centred = self._gram - self._by_item.T @ self._by_item
            self._dense_inverse, rank = _pseudo_inverse(centred.toarray())
        else:
            own = np.arange(self._gram.shape[0]).reshape(-1, self._width)
            blocks = self._gram[own.repeat(self._width), np.tile(own, self._width).ravel()]
            self._block_inverse, rank = _pseudo_inverse(blocks.reshape(*own.shape, -1))
            rank -= self._width * (int(within_item) + int(period is not None))
        self.rank += rank

    def item_mean(self, values: np.ndarray) -> np.ndarray:
        return (np.bincount(self._item, values) / self.item_size).take(self._item)

    def absorb(self, columns: Sequence[np.ndarray]) -> list[Absorbed]:
        rows = len(self._item)
        size = max(len(columns), 1)
        if rows > LARGE_LOG:
            size = min(math.ceil(size / THREADS), COLUMNS_AT_ONCE)
        groups = [columns[start : start + size] for start in range(0, len(columns), size)]
        return [column for group in on_threads(self._absorb, groups, rows) for column in group]

    def _absorb(self, columns: Sequence[np.ndarray]) -> list[Absorbed]:
        centred = [self._centre(column) for column in columns]
        if not self._width:
            return [Absorbed(column, np.zeros(0)) for column in centred]
        target = np.column_stack([self.effects.T @ column for column in centred])
        if self._dense_inverse is None:
            by_rater = self._solve(target, np.array([column @ column for column in centred]))
        else:
            by_rater = self._dense_inverse @ target
        return [
            Absorbed((column - self._centre(self.effects @ own)).astype(self.precision, copy=False), own)
            for column, own in zip(centred, by_rater.T, strict=True)
        ]

    def absorb_once(self, columns: Mapping[Hashable, np.ndarray]) -> dict[Hashable, Absorbed]:
        """For columns whose name always stands for the same numbers. A model shares most with the one before."""
        self._last = known = {name: each for name, each in self._last.items() if name in columns}
        new = [name for name in columns if name not in known]
        self._last = known = known | dict(zip(new, self.absorb([columns[name] for name in new]), strict=True))
        return {name: known[name] for name in columns}

    def _centre(self, values: np.ndarray) -> np.ndarray:
        return values - self.item_mean(values) if self.within_item else values

    def _preconditioned(self, vectors: np.ndarray) -> np.ndarray:
        """Times the inverse of each rater's own block of the Gram matrix."""
        blocks = self._block_inverse
        return (blocks @ vectors.reshape(*blocks.shape[:2], -1)).reshape(vectors.shape)

    def _solve(self, target: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Conjugate gradients on every column at once, which scipy's solver cannot do."""
        solved, remainder = np.zeros_like(target), target.copy()
        direction = self._preconditioned(remainder)
        size = (remainder * direction).sum(axis=0)
        finest = np.maximum(size * FINEST_TOLERANCE**2, 1e-20)
        for _ in range(MOST_STEPS):
            unexplained = squares - (target * solved).sum(axis=0)
            active = size > np.maximum(unexplained * TOLERANCE**2, finest)
            if not active.any():
                return solved
            pushed, moving = np.zeros_like(direction), np.ascontiguousarray(direction[:, active])
            pushed[:, active] = self._gram @ moving - self._by_item.T @ (self._by_item @ moving)
            curvature = (direction * pushed).sum(axis=0)
            active &= curvature > 1e-12 * size
            step = np.divide(size, curvature, out=np.zeros_like(size), where=active)
            solved += step * direction
            remainder -= step * pushed
            scaled = self._preconditioned(remainder)
            new_size = (remainder * scaled).sum(axis=0) * active
            direction = scaled + np.divide(new_size, size, out=np.zeros_like(size), where=active) * direction
            size = new_size
        raise ArithmeticError(f"Raters' effects did not converge in {MOST_STEPS:,} steps.")


def _indicators_times(group: np.ndarray, terms: Sequence[np.ndarray]) -> sparse.csr_array:
    """A column for each group and term."""
    rows, width = len(group), len(terms)
    columns = (group[:, None] * width + np.arange(width)).astype(np.int32).ravel()
    values = np.column_stack(terms).astype(float).ravel()
    starts = np.arange(rows + 1, dtype=np.int32) * width
    matrix = sparse.csr_array((values, columns, starts), shape=(rows, (group.max() + 1) * width))
    matrix.eliminate_zeros()  # A rare style's gap is mostly zero.
    return matrix


def _pseudo_inverse(symmetric: np.ndarray) -> tuple[np.ndarray, int]:
    values, vectors = np.linalg.eigh(symmetric)
    kept = values > 1e-9 * max(values.max(), 1.0)
    inverse = np.divide(1, values, out=np.zeros_like(values), where=kept)
    return (vectors * inverse[..., None, :]) @ np.swapaxes(vectors, -1, -2), int(kept.sum())


@dataclass(frozen=True)
class Coefficient:
    value: float
    influence: np.ndarray
    """What each judgment adds to the estimate's error."""
    weights: np.ndarray
    """The estimate is the outcome times these, summed."""

    def __add__(self, other: "Coefficient") -> "Coefficient":
        influence = self.influence + other.influence
        return Coefficient(self.value + other.value, influence, self.weights + other.weights)

    def __mul__(self, factor: float) -> "Coefficient":
        return Coefficient(self.value * factor, self.influence * factor, self.weights * factor)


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
        total = self.absorber.effects @ (outcome.rater_effects - coefficients @ self._rater_effects)
        for coefficient, ((along, _), column) in zip(coefficients, self.columns.items(), strict=True):
            if along != state:
                total += coefficient * column
        return total - self.absorber.item_mean(total)

    def weights(self, name: Column) -> np.ndarray:
        """A column's coefficient is the outcome times these, summed."""
        return self._inverse[self.names.index(name)] @ self._columns
