"""The words and the frame around a chart that a notebook builds for itself."""

from typing import Any, Literal, NamedTuple

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.findings import wording
from audit_helpers.findings.finding import Finding, Member, Verdict
from audit_helpers.log.log import Log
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


def state_axis(state: str) -> str:
    return _AXES.get(state) or f"{wording.capitalised(state_named(state).label)}, on the log's own scale"


def words(about: Finding | Member | None) -> Words:
    """The title and the axes' names for a chart of one effect. The title is its verdict, and gives no number.

    Parameters
    ----------
    about : Finding, or a member of a finding or of the changes

    Returns
    -------
    Words
        `title`, and the names `state` and `change` for the two axes.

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
    return Words(
        title, state_axis(member.state), f"Change from the first step ({wording.unit_of_change(member.unit)})"
    )


def finish(
    log: Log,
    chart: Any,
    title: str,
    note: str = "",
    *,
    effect_on: Literal["x", "y"] | None = "y",
    smallest_effect: float | None = None,
    height: int = 190,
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
        Half of the band's width.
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
        note = f"{note} A change within the strip around zero (±{smallest_effect:g}) is too small to matter.".strip()
    marks = theme.reference_marks(effect_on, smallest_effect) if effect_on else []
    finished = theme.finish(log, alt.layer(*marks, chart), title, note, height)
    return (
        finished.configure_mark(color=theme.INK)
        .configure_point(color=theme.INK)
        .configure_legend(labelFontSize=12, symbolOpacity=1)
    )
