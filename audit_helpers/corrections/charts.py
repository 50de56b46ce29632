"""Reward models with and without correction, what a policy picks under each, and what a session cap buys."""

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.charts.curves import DRAWS, doubling_axis, shaded_lines, state_axis
from audit_helpers.corrections.advice import Schedule
from audit_helpers.corrections.bias import Bias
from audit_helpers.corrections.models import CORRECTED, ModelComparison
from audit_helpers.findings import wording
from audit_helpers.log.log import Log

LABEL_COLOURS = {"as given": theme.ORANGE, "corrected": theme.BLUE}
MODEL_COLOURS = {
    "raw": theme.ORANGE,
    "reweight": theme.BLUE,
    "normalise": "#56b4e9",
    "adversarial": "#cc79a7",
}


def corrected_curve(bias: Bias, curve: pd.DataFrame) -> theme.Chart | None:
    """A taste along its state, as given and as corrected. From `before_and_after`."""
    if curve.empty:
        return None
    member, *others = (course.member for course in bias.members)
    unit = "%" if member.unit == "%" else " points"
    axis = f"Raters {member.behaviour} (%)" if member.unit == "%" else wording.row_name(member)
    colour = theme.colour("labels", LABEL_COLOURS, curve["labels"])
    given, corrected = (curve.loc[curve["labels"] == name, "estimate"].tolist() for name in LABEL_COLOURS)
    title = (
        f"{wording.capitalised(wording.label(member))} goes from {given[0]:z.0f} to {given[-1]:z.0f}{unit} as "
        f"given, and from {corrected[0]:z.0f} to {corrected[-1]:z.0f}{unit} once corrected{wording.where(member)}"
    )
    note = (
        "Shades are 95% intervals. These plain levels also carry any difference between early and late items."
    )
    if any(other.measure == member.measure and other.state != member.state for other in others):
        note += " The lines start apart because it is also corrected for another state."
    return theme.titled(bias.log, shaded_lines(curve, state_axis(member.state), axis, colour), title, note)


def picked_by_best_of_n(log: Log, picks: pd.DataFrame, style: str) -> theme.Chart | None:
    """The style that best-of-N picks under each model. From `picks_of_best_of_n`."""
    return _picks(log, picks, style, "n", DRAWS, f"Best-of-{picks['n'].max()}")


def picked_under_kl(log: Log, picks: pd.DataFrame, style: str) -> theme.Chart | None:
    """The style that a tuned policy picks under each model. From `picks_under_kl`."""
    axis = "Pressure: 1 over the weight of the KL penalty"
    return _picks(log, picks[picks["pressure"] > 0], style, "pressure", axis, "The highest pressure")


def _picks(
    log: Log, picks: pd.DataFrame, style: str, along: str, axis: str, subject: str
) -> theme.Chart | None:
    if picks.empty:
        return None
    name = log.styles[style].noun
    table = picks[picks["model"].isin(MODEL_COLOURS)].round(3)
    colour = theme.colour("model", MODEL_COLOURS, table["model"])
    y = alt.Y("style:Q", title=f"{name.capitalize()} above the prompt's mean (SD)")
    x = doubling_axis(table[along], axis)
    base = alt.Chart(table).encode(x=x, y=y, color=colour, tooltip=list(table))
    # The corrected models often agree, and would hide one another.
    shape = alt.Shape("model:N", title=None).scale(domain=list(MODEL_COLOURS))
    points = base.mark_point(size=70, opacity=1).encode(shape=shape)
    most = table[table[along] == table[along].max()].set_index("model")["style"]
    raw, reweighted = (f"{most[model]:+z.2f}".replace("-", "−") for model in ("raw", "reweight"))
    title = f"{subject} changes {name} by {raw} SD under the raw model, and {reweighted} after reweighting"
    note = "The models share their pairs. No interval is drawn, and the lines carry no verdict."
    chart = alt.layer(*theme.reference_marks("y", None), base.mark_line(), points)
    return theme.titled(log, chart, title, note)


def sensitivity_regained(log: Log, models: ModelComparison) -> theme.Chart | None:
    """How much of its taste each corrected model gets back. From `compare_models`."""
    if models.table is None or models.loss is None:
        return None
    table = models.table.loc[models.table["model"].isin(CORRECTED), ["model", "change", "removed"]].round(2)
    bars = alt.Chart(table, mark=alt.MarkDef("bar", height=14)).encode(
        y=alt.Y("model:N", sort=None, title=None),
        x=alt.X("change:Q", title="Change from the raw model (points)").scale(padding=12),
        color=theme.colour("model", MODEL_COLOURS, table["model"]).legend(None),
    )
    target = alt.Chart().mark_rule(color=theme.INK, strokeDash=[4, 3]).encode(x=alt.datum(models.loss))
    shares = table.set_index("model")["removed"]
    title = (
        f"Reweighting undoes {shares['reweight']:.0f}% of the estimated shift in a reward model, "
        f"normalising {shares['normalise']:.0f}% and adversarial training {shares['adversarial']:.0f}%"
    )
    note = (
        f"The model's taste for {wording.response_with_more(models.style)}. The dashed line is what the shift "
        "is likely to have done, averaged over all judgments. It is as uncertain as the shift itself."
    )
    return theme.titled(log, bars + target, title, note, height=84)


def session_caps(log: Log, schedule: Schedule) -> theme.Chart | None:
    """What each session cap saves, against what it costs. From `plan_schedule`."""
    sessions = schedule.sessions
    if sessions is None or len(sessions.options) < 2:
        return None
    cost = f"more_{sessions.cost_unit}"
    table = sessions.options.query("cap >= @sessions.cap / 2")[["cap", "bias_saved", cost]].round(1)
    base = alt.Chart(table).encode(
        x=alt.X("cap:Q", title=f"Longest stretch of work ({sessions.unit})").scale(zero=False, padding=24),
        y=alt.Y("bias_saved:Q", title="Bias saved (%)").scale(domain=[0, 100]),
    )
    advised = alt.datum.cap == sessions.cap
    chart = alt.layer(
        base.mark_line(color=theme.GREY, point=alt.OverlayMarkDef(size=45, color=theme.GREY)),
        base.mark_point(filled=True, size=130, color=theme.INK, opacity=1).transform_filter(advised),
        base.mark_text(dy=-12, color=theme.INK).encode(text=alt.Text(f"{cost}:Q", format=".0f")),
    )
    title = f"A cap of {sessions.cap} {sessions.unit} could prevent up to {sessions.removes:.0f}% of the bias"
    note = f"Each number is the added {sessions.cost_unit}, in percent. A break is assumed to work."
    return theme.titled(log, chart, title, note)
