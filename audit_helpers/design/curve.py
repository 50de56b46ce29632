"""A shift in steps, to show its shape."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from audit_helpers.design.design import missing_for_state
from audit_helpers.design.panel import Panel, Untestable, model_terms
from audit_helpers.design.question import controls_for_measure, log_for_measure, resolve_state
from audit_helpers.log.controls import controls_for
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log, require_log
from audit_helpers.log.states import ALONG_SESSION, SESSION
from audit_helpers.model.regression import Column

COLUMNS = ["measure", "state", "at", "estimate", "low", "high", "judgments"]


def estimate_curve(
    log: Log,
    measure: str,
    state: str | None = SESSION,
    bins: int = 6,
    holding: str | Collection[str] | None = None,
) -> pd.DataFrame:
    """A measure in equal-sized steps of a state, each against the first step, to show the shape of a shift.

    The model is that of `estimate_shift`, except that guessing is not taken out.

    Parameters
    ----------
    log : Log
    measure, state, holding
        As for `estimate_shift`, with one measure.
    bins : int
        The number of steps. There are fewer if one would describe under five raters' stress or workload.

    Returns
    -------
    DataFrame
        A row a step: `at` is its mean state, which is also under the state's own name, and `low` and `high`
        are the 95% interval of its `estimate`. It is empty where nothing can be estimated.

    Examples
    --------
    >>> curve = ah.estimate_curve(log, "authenticity", bins=4)
    >>> len(curve), float(curve["estimate"].iloc[0])
    (4, 0.0)
    """
    require_log(log)
    log, state = resolve_state(log, state)
    holding = controls_for_measure(log, measure, controls_for(log, holding))
    log, state = log_for_measure(log, measure, state)
    if state is None or missing_for_state(log, state):
        return pd.DataFrame(columns=COLUMNS)
    try:
        panel = Panel(log, model_terms(log, measure, holding), state, holding)
    except Untestable:
        return pd.DataFrame(columns=COLUMNS)
    terms, outcome, values = panel.terms, panel.outcome, panel.values
    step = _steps(values, panel.rater, bins, 1 if state in ALONG_SESSION else SMALLEST_GROUP)
    later = range(1, step.max() + 1)
    columns: dict[Column, np.ndarray] = {(state, measure): np.zeros(len(step))}
    columns.update({(number, measure): terms[measure] * (step == number) for number in later})
    regression = panel.regression(columns)
    (coefficients,), (residuals,) = regression.solve([outcome])
    rows = [(measure, state, values[step == 0].mean(), 0.0, 0.0, 0.0, int((step == 0).sum()))]
    for number in later:
        if regression.can_estimate((number, measure)):
            found = regression.coefficient((number, measure), coefficients, residuals)
            effect, inside = panel.effect(measure, found, regression.inflation), step == number
            if not effect.says_anything:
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
    curve = pd.DataFrame(rows if len(rows) > 1 else [], columns=COLUMNS)
    return curve if state in COLUMNS else curve.assign(**{state: curve["at"]})


def _steps(values: np.ndarray, rater: np.ndarray, bins: int, fewest_raters: int) -> np.ndarray:
    for count in range(bins, 1, -1):
        edges = np.unique(np.quantile(values, np.linspace(0, 1, count + 1)[1:-1]))
        step = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
        if pd.Series(rater).groupby(step).nunique().min() >= fewest_raters:
            return step
    return np.zeros(len(values), dtype=int)
