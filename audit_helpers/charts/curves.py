"""Estimates along an axis, and the words and the frame around a chart that a notebook builds for itself."""

import textwrap
from typing import Literal, NamedTuple

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.findings import wording
from audit_helpers.findings.finding import Finding, Hypothesis, Verdict
from audit_helpers.log.log import Log
from audit_helpers.log.measures import measure_named
from audit_helpers.log.states import state_named

_AXES = {
    "minutes": "Minutes into the session",
    "position": "Judgments already made in the session",
    "hour": "Hour of day",
    "earlier_work": "Judgments in the 24 hours before the session",
}
_MODEL_COLOURS = {"freshest": theme.BLUE, "latest": theme.ORANGE}
DRAWS = "N: responses drawn for each prompt"


class Words(NamedTuple):
    title: str
    state: str
    change: str
    threshold: float | None = None


def _axis_name(state: str) -> str:
    return _AXES.get(state) or f"{wording.capitalised(state_named(state).label)}, on the log's own scale"


def words(about: Finding | Hypothesis | None) -> Words:
    """The title and the axes' names for a chart of one effect. The title is its verdict, and gives no number.

    Parameters
    ----------
    about : Finding, or a member of a finding or of the changes

    Returns
    -------
    Words
        `title`, the names `state` and `change` for the two axes, and the `threshold` that the verdict used.

    Examples
    --------
    >>> ah.charts.words(ah.judge(log, "P2")).state
    'Minutes into the session'
    """
    member = about.lead if isinstance(about, Finding) else about
    if member is None:
        return Words("", "", "")
    label, state = wording.label(member), wording.state_name(member.state)
    if member.verdict is Verdict.SUPPORTED:
        title = wording.capitalised(wording.habit(member))
    elif member.shape is not None:
        direction = "higher" if member.shape.estimate > 0 else "lower"
        title = f"The curve for {label} is no straight line: it is {direction} {member.shape.words}"
    elif member.obstacle:
        title = f"A rough look at {label} against {state}, which cannot show a shift"
    elif member.verdict is Verdict.REFUTED:
        title = f"There is no change in {label} with {state} that is large enough to matter"
    else:
        title = f"This log cannot tell whether there is a change in {label} with {state}"
    change = f"Change ({wording.unit_of_change(member.unit)})"
    return Words(title, _axis_name(member.state), change, member.threshold)


def finish(
    log: Log,
    chart: alt.Chart | alt.LayerChart | alt.FacetChart,
    title: str,
    note: str = "",
    *,
    effect_on: Literal["x", "y"] | None = "y",
    smallest_effect: float | None = None,
    height: int = 160,
) -> theme.Chart | None:
    """Give an Altair chart the report's look, a line at zero, and a band for the effects too small to matter.

    Parameters
    ----------
    log : Log
        A chart of a simulated log says so.
    chart : altair.Chart or altair.LayerChart
        It goes into the report with every column of its data, so give it aggregated data only.
    title, note : str
        Its finding, and a line on how to read it.
    effect_on : {"x", "y"} or None
        The axis that effects are on. With None, neither zero nor the band is drawn.
    smallest_effect : float, optional
        Half of the band's width. For a finding, give its `threshold`, which allows for a rough score.
    height : int
        In pixels.

    Returns
    -------
    altair.LayerChart or None
        None if the chart's data is empty, or has an interval from `low` to `high` of 100 points or more.

    Examples
    --------
    >>> import altair as alt
    >>> steps = alt.Chart(ah.estimate_curve(log, "ties")).mark_line().encode(x="at:Q", y="estimate:Q")
    >>> ah.charts.finish(log, steps, "Ties through a session", smallest_effect=3).to_dict()["description"]
    'Ties through a session'
    """
    data = chart.data
    if isinstance(data, pd.DataFrame):
        is_judged = smallest_effect is not None and {"low", "high"} <= set(data)
        if data.empty or (is_judged and (data["high"] - data["low"]).max() >= theme.WIDEST_DRAWN):
            return None
    marks = theme.reference_marks(effect_on, smallest_effect) if effect_on else []
    if marks and smallest_effect is not None:
        note += f" A change within the strip around zero (±{smallest_effect:.2g}) is too small to matter."
    finished = theme.titled(log, alt.layer(*marks, chart), title, note.strip(), height=height)
    return finished.configure_mark(color=theme.INK).configure_point(color=theme.INK)


def state_axis(state: str) -> alt.X:
    labels = "datum.value % 24" if state == "hour" else "datum.label"
    axis = alt.Axis(grid=False, tickCount=8, labelExpr=labels)
    return alt.X("at:Q", title=_axis_name(state), axis=axis).scale(zero=False)


def doubling_axis(values: pd.Series, title: str) -> alt.X:
    """For a column whose values double at each step."""
    ticks = alt.Axis(values=sorted(set(values.tolist())), format="~g")
    doubling = alt.Scale(type="log", base=2, padding=24, nice=False)
    return alt.X(f"{values.name}:Q", title=title, axis=ticks, scale=doubling)


def shaded_lines(
    table: pd.DataFrame, x: alt.X, axis: str, colour: alt.Color | str
) -> alt.LayerChart | alt.FacetChart:
    """A line through each colour's `estimate`, with `low` to `high` as a shade."""
    color = alt.value(colour) if isinstance(colour, str) else colour
    base = alt.Chart(table.round(3)).encode(x=x, color=color, tooltip=theme.interval_tooltip(digits=2))
    y = alt.Y("low:Q", title=textwrap.wrap(axis, 36)).scale(zero=False).axis(tickCount=4)
    shade = base.mark_area(opacity=0.13).encode(y=y, y2="high:Q")
    return shade + base.mark_line(point=alt.OverlayMarkDef(size=50)).encode(y="estimate:Q")


def change_with_state(
    log: Log, curve: pd.DataFrame, threshold: float, judged: Hypothesis | None = None
) -> theme.Chart | None:
    """From `estimate_curve`. Its title is the verdict of `judged`; with none, it only names what is drawn."""
    if curve.empty:
        return None
    measure, state = curve[["measure", "state"]].iloc[0]
    title = words(judged).title
    if judged is None:
        title = f"A look at {measure_named(log, measure).label} by {wording.state_name(state)}"
    note = "Each step is set against the first, and the shade is its 95% interval."
    chart = shaded_lines(curve[["at", *theme.INTERVAL]], state_axis(state), "Change (points)", theme.INK)
    return finish(log, chart, title, note, smallest_effect=threshold)


def picked_by_best_of_n(log: Log, picks: pd.DataFrame, style: str) -> theme.Chart | None:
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
    colour = theme.colour("labels", _MODEL_COLOURS, picks["labels"])
    chart = shaded_lines(picks, doubling_axis(picks["n"], DRAWS), "Above the prompt's mean (SD)", colour)
    draws = picks["n"].max()
    most = picks[picks["n"] == draws].set_index("labels")["estimate"]
    title = (
        f"Best-of-{draws} changes {log.styles[style].noun} by {most['freshest']:+.2f} SD under the fresh model, "
        f"and {most['latest']:+.2f} under the late one"
    )
    note = "Shades are 95% intervals over prompts. They leave out the noise of training, so they carry no verdict."
    return finish(log, chart, title, note, height=150)
