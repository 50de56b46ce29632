"""Find the looks that were served early or late because of an item's earlier answers.

Suppose that flagged items open the next day's queue. Their first answers were picked for their noise, so their
next ones fall back toward the usual, and do so early in the session. Within items, that looks like a shift.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from audit_helpers.log.states import STATE_MEASURES

FEWEST_ITEMS = 50
# In standard errors. Many turns, traits and states are tried, and a sorted queue meets the first condition.
BEYOND_CHANCE, SUGGESTIVE = 3.5, 2.0

# For each item: the mean over its looks so far, and the value in its next look.
_Step = tuple[np.ndarray, np.ndarray]


def first_routed_turn(
    judgments: pd.DataFrame,
    rows_by_turn: Sequence[np.ndarray],
    traits: Sequence[np.ndarray],
    follow_up: np.ndarray,
) -> int | None:
    """The first turn whose place in the session, hour or conditions depend on the earlier answers, or None.

    `rows_by_turn` holds the places in `judgments` of the items' first looks, of their second looks, and so on.
    `follow_up` marks the last looks that came on a later day than the item's others.
    """
    item, rater, session, answer = (
        judgments[name].to_numpy() for name in ("item", "rater", "session", "first")
    )
    states = list(_states(judgments))
    columns = [answer, answer**2, *traits, *states]
    totals = np.zeros((len(columns), item.max() + 1))
    for total, column in zip(totals, columns, strict=True):
        total[item[rows_by_turn[0]]] = column[rows_by_turn[0]]
    for turn, rows in enumerate(rows_by_turn[1:], start=1):
        if len(rows) < FEWEST_ITEMS:
            break
        items, steps = item[rows], []
        for total, column in zip(totals, columns, strict=True):
            so_far, next_look = total[items], column[rows]
            total[items] = so_far + next_look
            steps.append((so_far / turn, next_look))
        (mean, following), (mean_square, _), *rest = steps
        trait_steps, state_steps = rest[: len(traits)], rest[len(traits) :]
        if turn > 1:
            trait_steps.append(disagreement(mean, mean_square, following, turn))
        follow_ups, raters, sessions = follow_up[rows].astype(float), rater[rows], session[rows]
        for state in state_steps:
            if _is_routed(_net_of_follow_ups(state, follow_ups, raters), trait_steps, sessions):
                return turn
    return None


def disagreement(mean: np.ndarray, mean_square: np.ndarray, following: np.ndarray, looks: int) -> _Step:
    """The mean squared difference among an item's first `looks` answers, and between them and the next."""
    variance = mean_square - mean**2
    return 2 * variance * looks / (looks - 1), variance + (following - mean) ** 2


def _states(judgments: pd.DataFrame) -> Iterator[np.ndarray]:
    """Each state, net of its day's and its rater's mean, since answers may also differ by date and by rater."""
    groups = [
        pd.factorize(judgments[name], use_na_sentinel=False)[0] for name in judgments.filter(["day", "rater"])
    ]
    # Position stands for minutes too: a queue sets the order, and not the pace.
    for name in judgments.columns.intersection(["position", "hour", *STATE_MEASURES]):
        values = judgments[name].to_numpy(dtype=float)
        known = np.isfinite(values)
        # A missing state counts as the usual one.
        rows = slice(None) if known.all() else known
        values = np.where(known, values, 0.0)
        for group in groups:
            values[rows] -= (np.bincount(group[rows], values[rows]) / np.bincount(group[rows]).clip(1))[
                group[rows]
            ]
        yield values


def _net_of_follow_ups(state: _Step, follow_up: np.ndarray, rater: np.ndarray) -> _Step:
    """Where follow-ups clearly have their own time, as redone work may, the estimator holds being one fixed.

    That much of the routing then does no harm, and the looks can stay.
    """
    earlier, later = state
    apart = np.bincount(rater, follow_up * (later - earlier))
    if abs(apart.sum()) <= BEYOND_CHANCE * np.linalg.norm(apart):
        return state
    return _net_of(earlier, follow_up), _net_of(later, follow_up)


def _is_routed(state: _Step, traits: Sequence[_Step], session: np.ndarray) -> bool:
    """Whether the next look's state follows some trait of the earlier answers, and that look falls back.

    The first alone is also true of a queue sorted on something real, such as ease. But what is real about an
    item shows in all of its looks, and drops out of (trait so far - next trait). A true shift stays in it, as
    a multiple of (state so far - next state). Only routing ties it to the sum of the two states as well.
    """
    earlier, later = state
    placed = _net_of(later, earlier)
    for so_far, next_look in traits:
        unlike = _slope_z(so_far, placed)
        if abs(unlike) <= BEYOND_CHANCE:
            continue
        sign = np.sign(unlike)
        unlike = sign * _slope_z(so_far, placed, session)
        falls_back = sign * _slope_z(so_far - next_look, _net_of(earlier + later, earlier - later), session)
        # A sorted queue places earlier looks by the later answers just as well. Routing cannot, so less proof
        # is needed where the link runs one way.
        backward = sign * _slope_z(next_look, _net_of(earlier, later), session)
        one_way = (unlike - backward) / np.sqrt(2) > BEYOND_CHANCE
        if unlike > BEYOND_CHANCE and falls_back > (SUGGESTIVE if one_way else BEYOND_CHANCE):
            return True
    return False


def _net_of(values: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The residuals from a straight line in `other`."""
    other = other - other.mean()
    return values - values.mean() - other @ values / (other @ other + 1e-12) * other


def _slope_z(outcome: np.ndarray, centred: np.ndarray, session: np.ndarray | None = None) -> float:
    """The z of a slope. With `session`, the error allows for batches of items that travel together."""
    mean, squares = outcome.mean(), centred @ centred
    if squares < 1e-9:
        return 0.0
    product = centred @ outcome
    variance = (outcome @ outcome / len(outcome) - mean**2) * squares - product**2 / len(outcome)
    if session is not None:
        scores = centred * (outcome - mean - centred * product / squares)
        by_session = np.bincount(session, scores)
        variance = max(variance, scores @ scores, by_session @ by_session)
    return float(product / np.sqrt(max(variance, 1e-12)))
