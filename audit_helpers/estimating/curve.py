"""A shift in steps, to show its shape."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from audit_helpers.estimating.design import missing_for_state
from audit_helpers.estimating.panel import Panel, Untestable, model_terms
from audit_helpers.estimating.shift import CONTROLS
from audit_helpers.measuring.disclosure import SMALLEST_GROUP
from audit_helpers.measuring.log import Log

COLUMNS = ["measure", "state", "at", "estimate", "low", "high", "judgments"]


def estimate_curve(
    log: Log, measure: str, state: str | None = "session", bins: int = 6, holding: Collection[str] = CONTROLS
) -> pd.DataFrame:
    """The measure in each of `bins` equal-sized steps of the state, against the first step, in points.

    The model is that of `estimate_shift`, except that guessing is not taken out. `at` is the step's mean
    state, and `low` and `high` are its 95% interval. The table is empty where nothing can be estimated.
    """
    state = log.session_state if state == "session" else state
    if state is None or missing_for_state(log, state):
        return pd.DataFrame(columns=COLUMNS)
    try:
        panel = Panel(log, model_terms(log, measure, holding), state, holding)
    except Untestable:
        return pd.DataFrame(columns=COLUMNS)
    terms, outcome, values = panel.terms, panel.outcome, panel.values
    step = _steps(values, panel.rater, bins, 1 if state in ("minutes", "position") else SMALLEST_GROUP)
    later = range(1, step.max() + 1)
    steps = {(number, measure): terms[measure] * (step == number) for number in later}
    regression = panel.regression({(state, measure): np.zeros(len(step)), **steps})
    (coefficients,), (residuals,) = regression.solve([outcome])
    rows = [(measure, state, values[step == 0].mean(), 0.0, 0.0, 0.0, int((step == 0).sum()))]
    for number in later:
        if regression.can_estimate((number, measure)):
            found = regression.coefficient((number, measure), coefficients, residuals)
            effect, inside = panel.effect(measure, found, regression.inflation), step == number
            if effect.uncertainty.half_width() >= 100:
                continue
            rows.append(
                (
                    measure,
                    state,
                    values[inside].mean(),
                    effect.estimate,
                    *effect.interval(),
                    int(inside.sum()),
                )
            )
    return pd.DataFrame(rows if len(rows) > 1 else [], columns=COLUMNS)


def _steps(values: np.ndarray, rater: np.ndarray, bins: int, fewest_raters: int) -> np.ndarray:
    for count in range(bins, 1, -1):
        edges = np.unique(np.quantile(values, np.linspace(0, 1, count + 1)[1:-1]))
        step = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
        if pd.Series(rater).groupby(step).nunique().min() >= fewest_raters:
            return step
    return np.zeros(len(values), dtype=int)
