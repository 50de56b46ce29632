"""Measure a shift in the combined labels that real panels of raters gave.

A panel's majority M is mostly its mean choice m: M = b·m + r. The shift in m is known precisely, from raters of
one item. What a vote adds, r, is a property of whole panels, so its shift is measured by comparing them:

    shift in M = b × (shift in one choice) + (slope of r on the panel's mean state × the style's gap)

This is the panels' own slope with the mean choice as a control variate, which cuts its error by about a third.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from audit_helpers.findings.reward import tested_styles
from audit_helpers.log.gaps import standard_gap
from audit_helpers.log.log import Log
from audit_helpers.model.effect import Effect

FEWEST_PANELS = 200
# A pair with twice this many raters is split into a fresher and a later panel.
SMALLEST_SPLIT_PANEL = 3
# Standard errors between the shift across items and the shift within them, past which the queue is suspect.
QUEUE_LIMIT = 1.96


@dataclass(frozen=True)
class PanelShift:
    effect: Effect
    raters: int
    panels: int


def measure_panels(log: Log, looks: pd.DataFrame, single: Effect, usual: int) -> PanelShift | None:
    """The shift in real panels' labels, or None where comparing them would not be sound.

    It is sound if each item has a fresher and a later panel, or if the queue is unrelated to the state. The
    second is tested as by Hausman (1978): mean choices must shift across items as they do within them.

    `looks` are independent judgments, `single` is the shift in one of them, and `usual` their number an item.
    """
    split = usual >= 2 * SMALLEST_SPLIT_PANEL
    raters = usual // 2 if split else usual
    seats = _seats(looks, single.state, usual, split)
    if len(seats) < FEWEST_PANELS:
        return None
    choices = looks["first"].to_numpy()[seats] - 0.5
    mean = choices.mean(axis=1)
    label = mean if log.kind == "ratings" else np.sign(choices.sum(axis=1)) / 2
    columns = _columns(log, looks, seats, single)
    if split:  # Each item's later panel less its fresher one.
        mean, label, columns = (values[1::2] - values[::2] for values in (mean, label, columns))
    weights = _weights_of_first(columns)
    if weights is None:
        return None
    mean_left, label_left = (_residuals(columns, values) for values in (mean, label))

    def slope(values: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
        return 100 * float(weights @ values), 100 * float(np.linalg.norm(weights * residuals))

    across, across_error = slope(mean, mean_left)
    if not split and abs(across - single.estimate) > QUEUE_LIMIT * np.hypot(
        across_error, single.uncertainty.se
    ):
        return None
    if log.kind == "ratings":  # The label is the mean, so nothing would be left to measure beside it.
        error = max(across_error, single.uncertainty.se)
        effect = replace(single, estimate=across, uncertainty=replace(single.uncertainty, se=error))
    else:
        carried = float(label_left @ mean_left / max(mean_left @ mean_left, 1e-12))
        added, added_error = slope(label - carried * mean, label_left - carried * mean_left)
        effect = single.scaled(carried)
        uncertainty = replace(effect.uncertainty, se=float(np.hypot(effect.uncertainty.se, added_error)))
        effect = replace(effect, estimate=effect.estimate + added, uncertainty=uncertainty)
    return PanelShift(replace(effect, judgments=seats.size), raters, len(seats))


def _seats(looks: pd.DataFrame, state: str, usual: int, split: bool) -> np.ndarray:
    """A row a panel, of places in `looks`. Split items give two rows each, the fresher first."""
    item = looks["item"].to_numpy()
    # Equal states are settled by a hash: the choice or the rater's name must not decide.
    draw = pd.util.hash_pandas_object(looks.filter(["item_key", "career", "hour"]), index=False).to_numpy()
    order = np.lexsort([draw, looks[state].to_numpy(), item]) if split else np.argsort(item, kind="stable")
    size = np.bincount(item)
    ends = np.cumsum(size)
    if not split:
        return order[(ends - size)[size == usual, None] + np.arange(usual)]
    half, enough = np.arange(usual // 2), size >= usual
    fresher, later = (ends - size)[enough, None] + half, ends[enough, None] - 1 - half
    return order[np.hstack([fresher, later]).reshape(-1, len(half))]


def _columns(log: Log, looks: pd.DataFrame, seats: np.ndarray, single: Effect) -> np.ndarray:
    """Panel means of each taste times the state, the raters' usual state and their practice.

    The first column is the audited style times the state. Raters who work long sessions fill the later panels,
    so their usual state stands for who they are.
    """
    state = (looks[single.state] - single.fresh) / (single.late - single.fresh)
    along = [state, pd.Series(1.0, looks.index), state.groupby(looks["rater"]).transform("mean")]
    if "career" in looks and (looks["career"] > looks["position"]).mean() > 0.5:
        along.append(np.log1p(looks["career"].fillna(0)))
    styles = dict.fromkeys([single.measure, *tested_styles(log)])
    tastes = [*(standard_gap(log, style).reindex(looks.index) for style in styles), looks["side"]]
    along_seats = np.stack([values.to_numpy(dtype=float)[seats] for values in along], axis=1)
    taste_seats = np.stack([values.to_numpy(dtype=float)[seats] for values in tastes], axis=2)
    return (along_seats @ taste_seats).reshape(len(seats), -1) / seats.shape[1]


def _residuals(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values - columns @ (np.linalg.pinv(columns.T @ columns, rcond=1e-10) @ (columns.T @ values))


def _weights_of_first(columns: np.ndarray) -> np.ndarray | None:
    """The first column's least-squares coefficient is these times the outcome. None if the others explain it."""
    own = _residuals(columns[:, 1:], columns[:, 0])
    return own / (own @ own) if own @ own > 1e-4 * len(own) else None
