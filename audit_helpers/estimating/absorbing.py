"""Remove each item's mean and each rater's own side and tastes from columns of numbers."""

import numpy as np
from scipy import sparse

DENSE_LIMIT = 400
TOLERANCE = 1e-9
MOST_STEPS = 2000


def indicator(codes: np.ndarray) -> sparse.csr_array:
    """A row for each code, so that `indicator(codes) @ values` sums the values by code."""
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


class Absorber:
    """Least-squares residuals on item indicators (if `within_item`) and on rater indicators times `terms`.

    Items are removed exactly by centring. What is left is one small system in the raters' effects.
    """

    def __init__(self, item: np.ndarray, rater: np.ndarray, terms: np.ndarray, within_item: bool) -> None:
        rows, width = terms.shape
        self._item, self.within_item = item, within_item
        self._by_item = indicator(item)
        self.item_size = np.bincount(item).astype(float)
        columns = (rater[:, None] * width + np.arange(width)).ravel()
        self._effects = sparse.csr_array(
            (terms.ravel(), columns, np.arange(rows + 1) * width), shape=(rows, (rater.max() + 1) * width)
        )
        self._item_effects = self._by_item @ self._effects if within_item else None
        self._dense_inverse, self.rank = None, 0
        if width and self._effects.shape[1] <= DENSE_LIMIT:
            self._dense_inverse, self.rank = _pseudo_inverse(self._gram().toarray())
        elif width:
            products = (terms[:, :, None] * terms[:, None, :]).reshape(rows, -1)
            blocks = (indicator(rater) @ products).reshape(-1, width, width)
            self._block_inverse, self.rank = _pseudo_inverse(blocks)
            self.rank -= width * within_item
        self.rank += len(self.item_size) * within_item

    def item_mean(self, values: np.ndarray) -> np.ndarray:
        return np.take(((self._by_item @ values).T / self.item_size).T, self._item, axis=0)

    def rater_part(self, values: np.ndarray) -> np.ndarray:
        """The part of each column of `values` that raters' own effects explain."""
        if not self._effects.shape[1]:
            return np.zeros_like(values)
        target = self._effects.T @ self._centre(values)
        solved = self._solve(target) if self._dense_inverse is None else self._dense_inverse @ target
        return self._effects @ solved

    def residuals(self, values: np.ndarray) -> np.ndarray:
        return self._centre(values - self.rater_part(values))

    def _centre(self, values: np.ndarray) -> np.ndarray:
        return values - self.item_mean(values) if self.within_item else values

    def _gram(self) -> sparse.csr_array:
        gram = self._effects.T @ self._effects
        if self._item_effects is None:
            return gram
        return gram - self._item_effects.T @ sparse.diags_array(1 / self.item_size) @ self._item_effects

    def _apply_gram(self, vectors: np.ndarray) -> np.ndarray:
        return self._effects.T @ self._centre(self._effects @ vectors)

    def _precondition(self, vectors: np.ndarray) -> np.ndarray:
        raters, width, _ = self._block_inverse.shape
        return (self._block_inverse @ vectors.reshape(raters, width, -1)).reshape(vectors.shape)

    def _solve(self, target: np.ndarray) -> np.ndarray:
        """Conjugate gradients on every column at once, which scipy's solver cannot do."""
        solved, remainder = np.zeros_like(target), target.copy()
        direction = self._precondition(remainder)
        size = (remainder * direction).sum(axis=0)
        small_enough = np.maximum(size * TOLERANCE**2, 1e-20)
        for _ in range(MOST_STEPS):
            active = size > small_enough
            if not active.any():
                break
            pushed = self._apply_gram(direction)
            curvature = (direction * pushed).sum(axis=0)
            active &= curvature > 1e-12 * size
            step = np.divide(size, curvature, out=np.zeros_like(size), where=active)
            solved += step * direction
            remainder -= step * pushed
            scaled = self._precondition(remainder)
            new_size = (remainder * scaled).sum(axis=0) * active
            direction = scaled + np.divide(new_size, size, out=np.zeros_like(size), where=active) * direction
            size = new_size
        return solved


def _pseudo_inverse(symmetric: np.ndarray) -> tuple[np.ndarray, int]:
    values, vectors = np.linalg.eigh(symmetric)
    kept = values > 1e-9 * max(values.max(), 1.0)
    inverse = np.divide(1, values, out=np.zeros_like(values), where=kept)
    return (vectors * inverse[..., None, :]) @ np.swapaxes(vectors, -1, -2), int(kept.sum())
