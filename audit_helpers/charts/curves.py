"""Estimates along an axis: a state, the size of a panel, or N."""

from typing import Any

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.charts.frame import state_axis
from audit_helpers.findings import wording
from audit_helpers.findings.aggregation import Aggregation
from audit_helpers.log.log import Log
from audit_helpers.log.measures import measure_named


def change_with_state(log: Log, curve: pd.DataFrame, smallest_effect: float) -> Any:
    """From `estimate_curve`."""
    if curve.empty:
        return None
    measure, state, last = curve["measure"].iloc[0], curve["state"].iloc[0], curve.iloc[-1]
    labels = alt.Axis(labelExpr="datum.value % 24") if state == "hour" else alt.Axis()
    axis, record = state_axis(state), measure_named(log, measure)
    base = alt.Chart(curve[["at", "estimate", "low", "high", "judgments"]].round(2)).encode(
        x=alt.X("at:Q", title=axis, scale=alt.Scale(zero=False, padding=18, nice=False), axis=labels),
        tooltip=[*theme.interval_tooltip(), alt.Tooltip("judgments:Q", title="Judgments", format=",")],
    )
    y = alt.Y("estimate:Q", title="Change from the first step (points)")
    chart = alt.layer(
        *theme.reference_marks("y", smallest_effect),
        base.mark_rule(color=theme.INK, opacity=0.45, strokeWidth=2).encode(y="low:Q", y2="high:Q"),
        base.mark_line(color=theme.INK, point=alt.OverlayMarkDef(size=60, color=theme.INK)).encode(y=y),
    )
    title = f"There is no clear change in {record.label} with {wording.state_name(state)}"
    if last["low"] > 0 or last["high"] < 0:
        change = "a rise" if last["estimate"] > 0 else "a fall"
        title = f"There is {change} in {record.label} {wording.when_late(state)}"
    return theme.finish(
        log, chart, title, f"The last step against the first. {theme.band_note(smallest_effect)}"
    )


def _lines(
    table: pd.DataFrame, x: alt.X, y_title: str, field: str, colours: dict[str, str], digits: int
) -> list:
    """Lines with their intervals, nudged apart so that none hides another."""
    place = table[field].map({name: rank - (len(colours) - 1) / 2 for rank, name in enumerate(colours)})
    nudged = table["n"] * 1.04**place if "n" in table else table["raters"] + 0.07 * place
    base = alt.Chart(table.assign(at=nudged).round(3)).encode(
        x=x,
        color=theme.colour(field, colours, table[field]),
        tooltip=theme.interval_tooltip(field, digits=digits),
    )
    return [
        base.mark_rule(strokeWidth=1.5, opacity=0.55).encode(y="low:Q", y2="high:Q"),
        base.mark_line().encode(y=alt.Y("estimate:Q", title=y_title)),
        base.mark_point(filled=True, size=50, opacity=1).encode(y="estimate:Q"),
    ]


def shift_by_panel_size(log: Log, aggregation: Aggregation, smallest_effect: float) -> Any:
    if aggregation.table is None:
        return None
    noise = "if it were noise (1/√k)"
    table = aggregation.table.replace({"rule": {"noise": noise}})
    colours = {"majority": theme.INK, "mean": "#56b4e9", "agreement-weighted": "#cc79a7", noise: "#b4bcc6"}
    x = alt.X(
        "at:Q",
        title="Raters combined into one label",
        axis=alt.Axis(tickMinStep=1, format="d"),
        scale=alt.Scale(zero=False, padding=24, nice=False),
    )
    chart = alt.layer(
        *theme.reference_marks("y", smallest_effect),
        *_lines(table, x, "Shift left in the label (points)", "rule", colours, 1),
    )
    majority = table[table["rule"] == ("majority" if log.kind == "pairs" else "mean")]
    one, many = table[table["rule"] == "mean"].iloc[0], majority.iloc[-1]
    title = (
        f"A shift of {wording.signed(one['estimate'])} points in one rater is "
        f"{wording.signed(many['estimate'])} in the {many['rule']} of {many['raters']}"
    )
    if one["low"] <= 0 <= one["high"]:
        title = "No shift is established for one rater, and combining raters does not change that"
    return theme.finish(
        log,
        chart,
        title,
        f"Projected from this log's shift and agreement. {theme.band_note(smallest_effect)}",
    )


def picked_by_best_of_n(log: Log, picks: pd.DataFrame, style: str) -> Any:
    """How much of a style best-of-N picks under the fresh reward model and under the late one.

    Parameters
    ----------
    log : Log
    picks : DataFrame
        From the `best_of_n` of what `train_reward_models` returns.
    style : str

    Returns
    -------
    altair.LayerChart or None

    Examples
    --------
    >>> models = ah.train_reward_models(log, ah.estimate_shift(log, "length"), "length")
    >>> ah.charts.picked_by_best_of_n(log, models.best_of_n([1, 4]), "length") is None
    False
    """
    if picks.empty:
        return None
    x = alt.X(
        "at:Q",
        title="N: responses drawn for each prompt",
        scale=alt.Scale(type="log", base=2, padding=24, nice=False),
    )
    name = "style" if style == "custom" else style
    lines = _lines(
        picks, x, f"{name.capitalize()} above the prompt's mean (SD)", "labels", theme.LABEL_COLOURS, 2
    )
    most = picks[picks["n"] == picks["n"].max()].set_index("labels")["estimate"]
    title = (
        f"Best-of-{picks['n'].max()} changes {name} by {most['freshest']:+.2f} SD under the fresh model, and "
        f"{most['latest']:+.2f} under the late one"
    )
    note = "Lines are 95% intervals over prompts. They leave out the noise of training, so they carry no verdict."
    return theme.finish(log, alt.layer(*theme.reference_marks("y", None), *lines), title, note)
