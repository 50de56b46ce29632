"""Whether published totals can be added and subtracted down to the work of fewer than five people.

Five raters in every group is not enough: team blue less site north may be one person. A total is a 0/1 vector over
the judgments, and a reader can work out any linear combination of totals. One exposes people if it is zero on the
judgments of all but one to four raters.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from audit_helpers.log.disclosure import SMALLEST_GROUP

_MOST_STEPS = 2_000
_ZERO = 1e-9


def safe_totals(totals: Sequence[np.ndarray], raters: np.ndarray) -> list[bool]:
    """Which totals may be shown together. Each marks its judgments, and the earlier ones are preferred."""
    marks, rater = np.column_stack(totals), pd.factorize(raters)[0]
    distinct = ~pd.DataFrame(np.packbits(marks, axis=1)).assign(rater=rater).duplicated().to_numpy()
    marks, rater = marks[distinct], rater[distinct]
    if not _exposes(marks, rater):
        return [True] * len(totals)
    shown: list[int] = []
    for total in range(len(totals)):
        if not _exposes(marks[:, [*shown, total]], rater):
            shown.append(total)
    return [total in shown for total in range(len(totals))]


def _exposes(totals: np.ndarray, rater: np.ndarray) -> bool:
    """An exact search: each rater in turn is among the exposed, or the combination is zero on their rows.

    In an orthonormal basis, a combination of length 1 can lie within some raters' rows only if the leverage of
    those rows sums to 1 or more. That ends most branches at once.
    """
    evenly = totals / np.sqrt(np.bincount(rater))[rater, None]
    waiting = [(_orthonormal(evenly), SMALLEST_GROUP - 1)]
    for _ in range(_MOST_STEPS):
        if not waiting:
            return False
        basis, room = waiting.pop()
        leverage = np.bincount(rater, (basis**2).sum(axis=1))
        if np.sort(leverage)[::-1][:room].sum() < 1 - _ZERO:
            continue
        own = rater == leverage.argmax()
        shares, directions = np.linalg.eigh(basis[own].T @ basis[own])
        if shares[-1] > 1 - _ZERO:
            return True
        waiting.append((basis @ directions[:, shares < _ZERO], room))
        waiting.append((np.where(own[:, None], 0, basis) @ (directions / np.sqrt(1 - shares)), room - 1))
    return True  # What cannot be shown to be safe is withheld.


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    sizes, directions = np.linalg.eigh(columns.T @ columns)
    spanning = sizes > _ZERO
    return columns @ (directions[:, spanning] / np.sqrt(sizes[spanning]))
