"""The shape of a shift: in steps of its state, as a jump at some hour, or judgment by judgment."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from audit_helpers.design.panel import build_panel, session_parts
from audit_helpers.design.question import Untestable, ask
from audit_helpers.log.disclosure import SMALLEST_GROUP
from audit_helpers.log.log import Log, once_per_log, require_log
from audit_helpers.log.states import ALONG_SESSION, SESSION
from audit_helpers.model.absorbing import Column
from audit_helpers.model.effect import Effect
from audit_helpers.model.guessing import Estimate, Population
from audit_helpers.model.panel import Fit

COLUMNS = ["measure", "state", "at", "estimate", "low", "high", "judgments"]
# A step's hour is one more fitted number, so it must beat the line by Akaike's margin.
STEP_MARGIN = 2.0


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
    try:
        log, question = ask(log, measure, state, holding)
        panel, rows = build_panel(log, question)
    except Untestable:
        return pd.DataFrame(columns=COLUMNS)
    state = question.state
    values = rows.take(log.tested[state]).astype(float)
    step = _steps(values, panel.rater, bins, 1 if state in ALONG_SESSION else SMALLEST_GROUP)
    later = range(1, step.max() + 1)
    columns: dict[Column, np.ndarray] = {(state, measure): np.zeros(len(step))}
    columns.update({(number, measure): panel.terms[measure] * (step == number) for number in later})
    fit = Fit(replace(panel, net_of_guessing=False), columns)
    everyone = Population(fit)
    figures = {0: (0.0, 0.0, 0.0)}
    for number in later:
        if found := fit.coefficient((number, measure)):
            error = fit.uncertainty(found)
            raw = everyone.effect(measure, Estimate(found, found, (0, 0), error, error))
            effect = everyone.in_unit(raw)
            if effect.says_anything:
                figures[number] = effect.estimate, *effect.interval()
    table = [
        (measure, state, values[step == number].mean(), *own, int((step == number).sum()))
        for number, own in figures.items()
    ]
    curve = pd.DataFrame(table if len(table) > 1 else [], columns=COLUMNS)
    return curve if state in COLUMNS else curve.assign(**{state: curve["at"]})


def _steps(values: np.ndarray, rater: np.ndarray, bins: int, fewest_raters: int) -> np.ndarray:
    for count in range(bins, 1, -1):
        edges = np.unique(np.quantile(values, np.linspace(0, 1, count + 1)[1:-1]))
        step = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
        if pd.Series(rater).groupby(step).nunique().min() >= fewest_raters:
            return step
    return np.zeros(len(values), dtype=int)


@once_per_log
def step_hour(log: Log, measure: str) -> float | None:
    """The hour at which the measure jumps, if a jump fits better than a line.

    A line through a step at lunch would alter the morning's labels, and overshoot.
    """
    log, question = ask(log, measure, "hour", None)
    panel, rows = build_panel(log, question)
    hour = rows.take(log.tested["hour"])
    hours = np.unique(np.quantile(hour, np.arange(0.2, 0.85, 0.05)).round())
    steps = [hour >= at for at in hours]
    shapes = [shape * panel.terms[measure] for shape in (panel.state, *steps)]
    without = panel.regression({("hour", measure): np.zeros(len(panel.state))})
    residuals = without.residuals(panel.outcome, *shapes)
    outcome, left = residuals[0], residuals[1:]
    explained = (left @ outcome) ** 2 / np.maximum((left**2).sum(axis=1), 1e-9)
    explained[0] += STEP_MARGIN * (outcome @ outcome) / max(without.spare_rows, 1)
    best = int(explained.argmax())
    return float(hours[best - 1]) if best else None


def profile_of(log: Log, effect: Effect) -> pd.Series:
    """How far the effect puts each tested judgment from the settled level, in the effect's unit.

    Without a shape, that is the straight line, from 0 at the start of a session. With one, it is the shape and
    whatever line remains. After a warm-up, the settled level is the one at which the warm-up ends.
    """
    values = log.tested[effect.state].to_numpy(dtype=float)
    line, start, departure = effect.estimate, np.nanmin(values), np.zeros(len(values))
    if effect.shape is not None and effect.shape.found:
        part = session_parts(log, effect.state)[effect.shape.name].values
        line, departure = effect.shape.line, effect.shape.estimate * part
        if effect.shape.name == "warm_up":
            start = np.nanmax(values[part])
    along = np.nan_to_num((values - start) / (effect.late - effect.fresh))
    return pd.Series(line * along + departure, log.tested.index)
