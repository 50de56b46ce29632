"""How well a score follows people's ratings, once length is allowed for.

The audit holds length fixed, so only what a score adds to length can show a shift.
"""

import numpy as np

ALPHA = 0.05
"""The chance that a fit to ratings which follow length alone, or nothing, passes for usable."""
LEAST_GAIN = 0.02
"""The share of the ratings' variance that a fit must explain beyond length."""
FEWEST_TO_FIT = 30
_SHUFFLES = 1999
_NO_VARIATION = 1e-9


def validity_net_of_length(
    scores: np.ndarray, ratings: np.ndarray, length: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The partial correlation of scores and ratings, given log length. 0 if either adds nothing to length."""
    root = np.ones(len(length)) if weights is None else np.sqrt(weights)
    basis = _basis(np.column_stack([root, root * length]))
    return float(_correlation(_net_of(basis, root * scores), _net_of(basis, root * ratings)))


def beats_length(smoother: np.ndarray, ratings: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether the leave-one-out scores, `smoother @ ratings`, say more than any smooth curve in `lengths` does.

    Leave-one-out scores depend on each other, so the usual test of a correlation is too lenient. This shuffles
    what length leaves of the ratings instead (Freedman and Lane 1983).
    """
    from sklearn.preprocessing import SplineTransformer

    if len(ratings) < FEWEST_TO_FIT:
        return False
    curves = SplineTransformer(n_knots=4, degree=2).fit_transform(lengths)
    basis = _basis(np.column_stack([np.ones(len(ratings)), curves]))
    left = _net_of(basis, ratings)
    shuffled = np.random.default_rng(0).permuted(np.tile(left[:, None], _SHUFFLES), axis=0)
    samples = (ratings - left)[:, None] + np.column_stack([left, shuffled])
    observed, *by_chance = _correlation(_net_of(basis, smoother @ samples), _net_of(basis, samples))
    p = (1 + np.sum(np.array(by_chance) >= observed)) / (1 + _SHUFFLES)
    gain = max(observed, 0) ** 2 * left.var() / ratings.var()
    return bool(p <= ALPHA and gain >= LEAST_GAIN)


def _basis(columns: np.ndarray) -> np.ndarray:
    from scipy.linalg import orth

    return np.asarray(orth(columns, rcond=_NO_VARIATION))


def _net_of(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    left = values - basis @ (basis.T @ values)
    varies = np.linalg.norm(left, axis=0) > _NO_VARIATION * np.linalg.norm(values, axis=0)
    return np.where(varies, left, 0.0)


def _correlation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of centred columns."""
    sizes = np.linalg.norm(x, axis=0) * np.linalg.norm(y, axis=0)
    return np.asarray((x * y).sum(axis=0) / np.where(sizes > 0, sizes, 1))
