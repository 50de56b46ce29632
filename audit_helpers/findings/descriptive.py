"""Plain figures that describe a shift. None of them holds the item fixed, so none carries a verdict."""

import numpy as np
import pandas as pd

from audit_helpers.design.question import resolve_state
from audit_helpers.log.log import Log, require_log
from audit_helpers.log.measures import measure_named
from audit_helpers.log.states import SESSION
from audit_helpers.model.effect import Effect


def observed(log: Log, name: str) -> pd.Series:
    """Each tested judgment's plain value of a measure. For a style: whether the response with more of it won,
    or for ratings how far its rating went the style's way."""
    measure = measure_named(log, name)
    if not measure.is_slope:
        return measure.values(log)
    term, first = measure.values(log), log.tested["first"]
    if log.kind == "ratings" and name != "level":
        return (first - first.mean()) * term
    return (0.5 + (first - 0.5) * np.sign(term)).where(term != 0)


def thirds_by_rater(log: Log, measure: str, state: str = SESSION) -> pd.DataFrame:
    """Each rater's mean of a measure in the freshest and the latest third of their work: the obvious test.

    It holds nothing fixed, so it misleads if different items come late, or if tired raters just guess.

    Parameters
    ----------
    log : Log
    measure, state : str
        As for `estimate_shift`.

    Returns
    -------
    DataFrame
        A row a numbered rater, with `fresh` and `late` in the measure's unit. It is empty if the log lacks the
        measure or the state. Its rows are people: show only what sums them up.

    Examples
    --------
    >>> list(ah.thirds_by_rater(log, "authenticity"))
    ['fresh', 'late']
    """
    require_log(log)
    log, along = resolve_state(log, state)
    record = measure_named(log, measure)
    if along is None or along not in log.tested or record.lacks(log):
        return pd.DataFrame(columns=["fresh", "late"], dtype=float)
    table = log.tested[["rater"]].assign(state=log.tested[along], value=observed(log, measure)).dropna()
    third = np.ceil(table.groupby("rater")["state"].rank(pct=True) * 3)
    means = table.groupby(["rater", third])["value"].mean()
    ends = means.groupby("rater").agg(fresh="first", late="last", thirds="size")
    return ends.loc[ends["thirds"] > 1, ["fresh", "late"]] * record.scale


def labels_changed(log: Log, effect: Effect) -> tuple[float, float, float]:
    """How many choices the effect moved, net, against raters in the lowest state; with its 95% interval."""
    measure = measure_named(log, effect.measure)
    if measure.unit not in ("%", "points"):
        return 0.0, 0.0, 0.0
    state = resolve_state(log, effect.state)[0].tested[effect.state].to_numpy(dtype=float)
    exposure = (state - np.nanmin(state)) / (effect.late - effect.fresh)
    if measure.is_slope:
        exposure = exposure * np.abs(measure.values(log).to_numpy())
    exposure = np.nan_to_num(exposure, copy=False)
    low, high = effect.interval()
    sizes = abs(effect.estimate), max(low, -high, 0.0), max(-low, high)
    moved, fewest, most = (float(np.minimum(exposure * (size / 100), 1).sum()) for size in sizes)
    return moved, fewest, most
