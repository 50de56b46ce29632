"""Remove each item's mean and each rater's own side and tastes from columns of numbers."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from audit_helpers.parallel import LARGE_LOG, THREADS, side_by_side

DENSE_LIMIT = 400
# The error allowed in a column's residuals: a share of their size, or of the column's if they vanish.
# A coefficient's error is about its square.
TOLERANCE, FINEST_TOLERANCE = 1e-4, 1e-9
MOST_STEPS = 2000
# A large log's columns are most of its memory. Single precision is well within TOLERANCE.
COLUMNS_AT_ONCE, SINGLE_PRECISION_ROWS = 8, LARGE_LOG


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
        self.precision = np.float32 if len(item) > SINGLE_PRECISION_ROWS else np.float64
        self._remembered: dict[Hashable, Absorbed] = {}
        if not terms:
            return
        rows, width = len(item), len(terms)
        self._effects, self._blocks = _indicators_times_terms(rater, terms)
        self._crossed = None
        if period is not None:
            by_period, blocks = _indicators_times_terms(period, terms)
            crossed = self._effects.T @ by_period
            self._crossed = sparse.block_array([[None, crossed], [crossed.T, None]], format="csr")
            self._effects = sparse.hstack([self._effects, by_period], format="csr")
            self._blocks = np.concatenate([self._blocks, blocks])
        if within_item:
            places = item.astype(np.int32), np.arange(rows, dtype=np.int32)
            share = sparse.csr_array(((self.item_size**-0.5)[item], places))
            self._item_effects = share @ self._effects
        self._dense_inverse = None
        if len(self._blocks) * width <= DENSE_LIMIT:
            self._dense_inverse, rank = _pseudo_inverse(self._gram())
        else:
            self._block_inverse, rank = _pseudo_inverse(self._blocks)
            rank -= width * (int(within_item) + int(period is not None))
        self.rank += rank

    def item_mean(self, values: np.ndarray) -> np.ndarray:
        return (np.bincount(self._item, values) / self.item_size).take(self._item)

    def rater_part(self, rater_effects: np.ndarray) -> np.ndarray:
        """What these effects add to each row."""
        return self._effects @ rater_effects if self._width else np.zeros(len(self._item))

    def absorb(self, columns: Sequence[np.ndarray]) -> list[Absorbed]:
        rows = len(self._item)
        size = max(len(columns), 1)
        if rows > LARGE_LOG:
            size = min(-(-size // THREADS), COLUMNS_AT_ONCE)
        groups = [columns[start : start + size] for start in range(0, len(columns), size)]
        return [column for group in side_by_side(self._absorb, groups, rows) for column in group]

    def _absorb(self, columns: Sequence[np.ndarray]) -> list[Absorbed]:
        centred = [self._centre(column) for column in columns]
        if not self._width:
            return [Absorbed(column, np.zeros(0)) for column in centred]
        return [
            Absorbed((column - self._centre(self._effects @ own)).astype(self.precision, copy=False), own)
            for column, own in zip(centred, self._fit_raters(centred), strict=True)
        ]

    def absorb_once(self, columns: Mapping[Hashable, np.ndarray]) -> dict[Hashable, Absorbed]:
        """For columns whose name always stands for the same numbers. Most models share their controls."""
        new = [name for name in columns if name not in self._remembered]
        self._remembered.update(zip(new, self.absorb([columns[name] for name in new]), strict=True))
        return {name: self._remembered[name] for name in columns}

    def _centre(self, values: np.ndarray) -> np.ndarray:
        if not self.within_item:
            return values
        means = self.item_mean(values)
        return np.subtract(values, means, out=means)

    def _fit_raters(self, centred: Sequence[np.ndarray]) -> np.ndarray:
        """A row of raters' effects for each column."""
        target = np.column_stack([self._effects.T @ column for column in centred])
        if self._dense_inverse is not None:
            return (self._dense_inverse @ target).T
        return self._solve(target, np.array([column @ column for column in centred])).T

    def _gram(self) -> np.ndarray:
        gram = linalg.block_diag(*self._blocks)
        if self._crossed is not None:
            gram += self._crossed.toarray()
        return gram - (self._item_effects.T @ self._item_effects).toarray() if self.within_item else gram

    def _apply_gram(self, vectors: np.ndarray) -> np.ndarray:
        own = _by_rater(self._blocks, vectors)
        if self._crossed is not None:
            own += self._crossed @ vectors
        return own - self._item_effects.T @ (self._item_effects @ vectors) if self.within_item else own

    def _solve(self, target: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Conjugate gradients on every column at once, which scipy's solver cannot do."""
        solved, remainder = np.zeros_like(target), target.copy()
        direction = _by_rater(self._block_inverse, remainder)
        size = (remainder * direction).sum(axis=0)
        finest = np.maximum(size * FINEST_TOLERANCE**2, 1e-20)
        for _ in range(MOST_STEPS):
            unexplained = squares - (target * solved).sum(axis=0)
            active = size > np.maximum(unexplained * TOLERANCE**2, finest)
            if not active.any():
                return solved
            pushed = np.zeros_like(direction)
            pushed[:, active] = self._apply_gram(np.ascontiguousarray(direction[:, active]))
            curvature = (direction * pushed).sum(axis=0)
            active &= curvature > 1e-12 * size
            step = np.divide(size, curvature, out=np.zeros_like(size), where=active)
            solved += step * direction
            remainder -= step * pushed
            scaled = _by_rater(self._block_inverse, remainder)
            new_size = (remainder * scaled).sum(axis=0) * active
            direction = scaled + np.divide(new_size, size, out=np.zeros_like(size), where=active) * direction
            size = new_size
        raise ArithmeticError(f"Raters' effects did not converge in {MOST_STEPS:,} steps.")


def _indicators_times_terms(
    group: np.ndarray, terms: Sequence[np.ndarray]
) -> tuple[sparse.csr_array, np.ndarray]:
    """A column for each group and term, and each group's block of their Gram matrix."""
    rows, width, groups = len(group), len(terms), group.max() + 1
    columns = (group[:, None] * width + np.arange(width)).astype(np.int32).ravel()
    matrix = sparse.csr_array(
        (np.column_stack(terms).ravel(), columns, np.arange(rows + 1, dtype=np.int32) * width),
        shape=(rows, groups * width),
    )
    matrix.eliminate_zeros()  # A rare style's gap is mostly zero.
    blocks = np.empty((groups, width, width))
    for one, other in combinations_with_replacement(range(width), 2):
        blocks[:, one, other] = blocks[:, other, one] = np.bincount(group, terms[one] * terms[other])
    return matrix, blocks


def _by_rater(blocks: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Multiply by the block-diagonal matrix of `blocks`."""
    return (blocks @ vectors.reshape(*blocks.shape[:2], -1)).reshape(vectors.shape)


def _pseudo_inverse(symmetric: np.ndarray) -> tuple[np.ndarray, int]:
    values, vectors = np.linalg.eigh(symmetric)
    kept = values > 1e-9 * max(values.max(), 1.0)
    inverse = np.divide(1, values, out=np.zeros_like(values), where=kept)
    return (vectors * inverse[..., None, :]) @ np.swapaxes(vectors, -1, -2), int(kept.sum())
