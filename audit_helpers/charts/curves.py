"""Estimates along an axis, and the words and the frame around a chart that a notebook builds for itself."""

from typing import Any, Literal, NamedTuple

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


class Words(NamedTuple):
    title: str
    state: str
    change: str
    threshold: float | None = None


def state_axis(state: str) -> str:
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
    return Words(title, state_axis(member.state), change, member.threshold)


def finish(
    log: Log,
    chart: Any,
    title: str,
    note: str = "",
    *,
    effect_on: Literal["x", "y"] | None = "y",
    smallest_effect: float | None = None,
    height: int = 160,
) -> Any:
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
    data = chart.data if isinstance(chart.data, pd.DataFrame) else None
    if data is not None and data.empty:
        return None
    if data is not None and smallest_effect is not None and {"low", "high"} <= set(data):
        widest = data.loc[(data["high"] - data["low"]).idxmax()]
        if not theme.is_worth_drawing((widest["low"], widest["high"])):
            return None
    if smallest_effect is not None and effect_on is not None:
        note = f"{note} A change within the strip around zero (±{smallest_effect:.2g}) is too small to matter.".strip()
    marks = theme.reference_marks(effect_on, smallest_effect) if effect_on else []
    finished = theme.finish(log, alt.layer(*marks, chart), title, note, height)
    return finished.configure_mark(color=theme.INK).configure_point(color=theme.INK)


def course(curve: pd.DataFrame, state: str, axis: str, colour: str) -> alt.LayerChart:
    """A line through the steps of a state, with its interval as a shade."""
    labels = "datum.value % 24" if state == "hour" else "datum.label"
    x = (
        alt.X("at:Q", title=state_axis(state))
        .scale(zero=False)
        .axis(grid=False, tickCount=8, labelExpr=labels)
    )
    y = alt.Y("low:Q", title=axis).scale(zero=False).axis(tickCount=4)
    steps = alt.Chart(curve[["at", "estimate", "low", "high"]].round(2))
    steps = steps.encode(x=x, tooltip=theme.interval_tooltip())
    line = steps.mark_line(color=colour, point=alt.OverlayMarkDef(color=colour, size=50)).encode(
        y="estimate:Q"
    )
    return steps.mark_area(color=colour, opacity=0.13).encode(y=y, y2="high:Q") + line


def change_with_state(
    log: Log, curve: pd.DataFrame, threshold: float, judged: Hypothesis | None = None
) -> Any:
    """From `estimate_curve`. Its title is the verdict of `judged`; with none, it only names what is drawn."""
    if curve.empty:
        return None
    measure, state = curve[["measure", "state"]].iloc[0]
    title = (
        words(judged).title or f"A look at {measure_named(log, measure).label} by {wording.state_name(state)}"
    )
    note = "Each step is set against the first, and the shade is its 95% interval."
    chart = course(curve, state, "Change (points)", theme.INK)
    return finish(log, chart, title, note, smallest_effect=threshold)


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
    name = "style" if style == "custom" else style
    # The two models' points are nudged apart, so that neither hides the other.
    nudged = picks.assign(at=picks["n"] * picks["labels"].map({"freshest": 0.98, "latest": 1.02}))
    x = alt.X("at:Q", title="N: responses drawn for each prompt")
    base = alt.Chart(nudged.round(3)).encode(
        x=x.scale(type="log", base=2, padding=24, nice=False),
        color=theme.colour("labels", theme.LABEL_COLOURS, picks["labels"]),
        tooltip=theme.interval_tooltip("labels", digits=2),
    )
    intervals = base.mark_rule(opacity=0.55).encode(y="low:Q", y2="high:Q")
    lines = base.mark_line(point=True).encode(y=alt.Y("estimate:Q", title="Above the prompt's mean (SD)"))
    most = picks[picks["n"] == picks["n"].max()].set_index("labels")["estimate"]
    title = (
        f"Best-of-{picks['n'].max()} changes {name} by {most['freshest']:+.2f} SD under the fresh model, and "
        f"{most['latest']:+.2f} under the late one"
    )
    note = "Lines are 95% intervals over prompts. They leave out the noise of training, so they carry no verdict."
    return finish(log, intervals + lines, title, note, height=150)
