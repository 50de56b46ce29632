"""Standardised sizes from pingouin, and other context. None of it holds the item fixed, so none carries a verdict."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from audit_helpers.design.question import resolve_state
from audit_helpers.findings.sensitivity import RewardModels
from audit_helpers.log.log import Log, require_log
from audit_helpers.log.measures import measure_named
from audit_helpers.log.states import ALONG_SESSION, SESSION
from audit_helpers.model.effect import Effect

COLUMNS = ["size", "value", "low", "high", "n"]
FEWEST_RATERS = 5
# pingouin's repeated-measures correlation makes a column for each rater.
MOST_RATERS, MOST_ITEMS = 200, 300


@contextmanager
def _pingouin() -> Iterator[Any]:
    """Imported late, since it is slow, and with its rounding of intervals turned off."""
    import pingouin

    options = dict(pingouin.options)
    pingouin.options.update(dict.fromkeys(options))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            yield pingouin
    finally:
        pingouin.options.update(options)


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
    return _ends(_thirds(log, measure, along)) * record.scale


def _thirds(log: Log, measure: str, state: str) -> pd.DataFrame:
    table = log.tested[["rater"]].assign(state=log.tested[state], value=observed(log, measure)).dropna()
    third = np.ceil(table.groupby("rater")["state"].rank(pct=True) * 3).rename("third")
    by_third = table.groupby(["rater", third])
    return by_third[["state", "value"]].mean().assign(judgments=by_third.size()).reset_index()


def _ends(thirds: pd.DataFrame) -> pd.DataFrame:
    ends = thirds.groupby("rater")["value"].agg(fresh="first", late="last", thirds="size")
    return ends.loc[ends["thirds"] > 1, ["fresh", "late"]]


def standardised_sizes(log: Log, effect: Effect | None) -> pd.DataFrame:
    """Hedges' g over raters (their latest third against their freshest) and the repeated-measures correlation.

    Columns: size, value, its 95% interval low to high, and n raters. Empty with under five raters.
    """
    if effect is None:
        return pd.DataFrame(columns=COLUMNS)
    thirds = _thirds(resolve_state(log, effect.state)[0], effect.measure, effect.state)
    ends = _ends(thirds)
    if len(ends) < FEWEST_RATERS:
        return pd.DataFrame(columns=COLUMNS)
    busiest = thirds.groupby("rater")["judgments"].sum().loc[ends.index].nlargest(MOST_RATERS).index
    thirds_compared = "late against fresh" if effect.state in ALONG_SESSION else "high against low"
    with _pingouin() as pingouin:
        rows = [_hedges(pingouin, f"Hedges' g over raters, {thirds_compared}", ends["late"], ends["fresh"])]
        if thirds["value"].std() > 0:
            found = pingouin.rm_corr(thirds[thirds["rater"].isin(busiest)], "state", "value", "rater").iloc[0]
            rows.append(("Repeated-measures correlation", found["r"], *found["CI95"], len(busiest)))
    return pd.DataFrame(rows, columns=COLUMNS).dropna()


def _hedges(pingouin: Any, name: str, late: pd.Series, fresh: pd.Series) -> tuple:
    size = pingouin.compute_effsize(late, fresh, paired=True, eftype="hedges")
    interval = pingouin.compute_esci(size, len(late), len(late), paired=True, eftype="cohen", decimals=6)
    return name, size, *interval, len(late)


def best_of_n_size(models: RewardModels, draws: int) -> pd.DataFrame:
    """Hedges' g over prompts, of the style that best-of-N picks under the late model against the fresh one."""
    if not models.rewards:
        return pd.DataFrame(columns=COLUMNS)
    fresh, late = (picked[draws] for picked in models.picks([draws]))
    with _pingouin() as pingouin:
        row = _hedges(pingouin, f"Hedges' g over prompts, of what best-of-{draws} picks", late, fresh)
    return pd.DataFrame([row], columns=COLUMNS).dropna()


def panel_likeness(log: Log, raters: int) -> pd.DataFrame:
    """ICC(1,1) of the choices and of the states, on up to 300 items that have this many raters."""
    state = log.session_state
    if state is None or raters < 2:
        return pd.DataFrame(columns=COLUMNS)
    looks = log.tested.loc[~log.tested["repeat"], ["item", "first", state]].dropna(subset=[state])
    looks = looks.assign(seat=looks.groupby("item").cumcount())
    full = np.unique(looks.loc[looks["seat"] == raters - 1, "item"])[:MOST_ITEMS]
    looks = looks[looks["item"].isin(full) & (looks["seat"] < raters)]
    rows = []
    with _pingouin() as pingouin:
        for name, column in (("choices", "first"), ("states", state)):
            if len(full) >= 10 and looks.groupby("item")[column].std().max() > 0:
                found = pingouin.intraclass_corr(looks, targets="item", raters="seat", ratings=column).iloc[0]
                rows.append((f"ICC of an item's raters' {name}", found["ICC"], *found["CI95"], len(full)))
    return pd.DataFrame(rows, columns=COLUMNS).dropna()


def change_of_pace(log: Log) -> tuple[float, float, float] | None:
    """Percent change in the time a judgment takes, from a rater's freshest third to their latest, with its
    95% interval."""
    judgments = log.judgments
    if "minutes" not in judgments:
        return None
    judgments = judgments.filter(["rater", "session", "position", "time", "duration"]).sort_values(
        ["session", "position"]
    )
    between = judgments.groupby("session")["time"].diff().dt.total_seconds()
    seconds = judgments["duration"].fillna(between) if "duration" in judgments else between
    timed = judgments[["rater", "position"]].assign(pace=np.log(seconds.where(seconds > 0))).dropna()
    rank = timed.groupby("rater")["position"].rank(pct=True)
    fresh, late = (timed[part].groupby("rater")["pace"].median() for part in (rank <= 1 / 3, rank > 2 / 3))
    change = (late - fresh).dropna()
    if len(change) < FEWEST_RATERS or change.std() == 0:
        return None
    margin = special.stdtrit(len(change) - 1, 0.975) * change.sem()
    low, high = change.mean() - margin, change.mean() + margin
    return 100 * np.expm1(change.mean()), 100 * np.expm1(low), 100 * np.expm1(high)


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
