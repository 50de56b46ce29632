"""The whole log in one chart: what was concluded, or counts of what it holds."""

import altair as alt
import numpy as np
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.charts.curves import shaded_lines, state_axis
from audit_helpers.charts.intervals import judged_rows
from audit_helpers.design.curve import estimate_curve
from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.finding import SENTINELS, Hypothesis
from audit_helpers.findings.sentinels import sentinel_curve
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind, measures_for

STEPS, MOST_ROWS = 6, 4


def summary(result: Audit) -> theme.Chart | None:
    """The one chart that makes the conclusion's point, for the report's first screen.

    It shows each dimension if there are several, and otherwise the first shift: its groups, or its course. With
    no shift, it shows the measures that came nearest to one.

    Parameters
    ----------
    result : Audit

    Returns
    -------
    altair.LayerChart or None
        None if nothing could be estimated.

    Examples
    --------
    >>> ah.charts.summary(ah.audit(log, ["P1", "P2", "P3"])) is None
    False
    """
    conclusion, log = result.conclusion, result.log
    if len(conclusion.dimensions) > 1:
        return _by_dimension(result)
    if not conclusion.shifts:
        return _nearest_to_a_shift(result)
    shift = conclusion.shifts[0]
    member = shift.member
    title = f"{wording.capitalised(wording.label(member))} {'rose' if shift.size > 0 else 'fell'} by "
    title += wording.size(member, shift.shape) + wording.where(member)
    if member.group is not None:
        groups = [m for m in result.changes.members if (m.question, m.by) == (member.question, member.by)]
        return judged_rows(log, {f"{m.by} {m.group}": m for m in groups}, title)
    if member.measure not in measures_for(log):
        return judged_rows(log, {wording.row_name(member): member}, title)
    return _levels(log, member, f"{title} {shift.shape.words}" if shift.shape else title)


def _nearest_to_a_shift(result: Audit) -> theme.Chart | None:
    question = result.conclusion.open_question
    if question and question.uneven:
        return None  # The ends of a straight line would mislead.
    seen = [m for m in result.changes.overall if m.kind is not Kind.EFFORT and m.unit in ("%", "points")]
    seen.sort(key=lambda member: member.effect.own_p)
    title = "Even the clearest changes could be chance, or too small to matter"
    if not result.conclusion.testable:
        title = "What was seen, though this log cannot put it down to the raters"
    return judged_rows(result.log, {wording.row_name(member): member for member in seen[:MOST_ROWS]}, title)


def _by_dimension(result: Audit) -> theme.Chart | None:
    """Beside a shift, a dimension with nothing supported shows the same measure, and otherwise its clearest."""
    conclusion, log = result.conclusion, result.log
    shown = dict(conclusion.clearest)
    for name, changes in result.changes_by_dimension.items():
        if conclusion.shifts and name in shown and not shown[name].supported:
            same = (m for m in changes.overall if m.question == conclusion.shifts[0].member.question)
            shown[name] = next((member for member in same if not member.spans_dimensions), shown[name])
    rows = {f"{name}: {wording.label(m)}{wording.where(m)}": m for name, m in shown.items()}
    found = {shift.member.effect for shift in conclusion.found_shifts}
    signs = [name for name, member in rows.items() if member.supported and member.effect not in found]
    title = "The clearest change in each dimension"
    if changed := {shift.dimension for shift in conclusion.found_shifts if not shift.member.spans_dimensions}:
        title = f"A change was found in {len(changed)} of the {len(conclusion.dimensions)} dimensions"
    elif not conclusion.testable:
        title += ", though this log cannot put any down to the raters"
    return judged_rows(log, rows, title, signs=signs)


def _levels(log: Log, member: Hypothesis, title: str) -> theme.Chart | None:
    """The measure's own level in steps of its state, placed so that its mean lies on the verdict's line."""
    effect = member.effect
    on_sentinels = member.design == SENTINELS
    curve = sentinel_curve(log) if on_sentinels else estimate_curve(log, member.measure, member.state, STEPS)
    if curve.empty:
        return None
    on_line = effect.level + effect.estimate * (curve["at"] - effect.fresh) / (effect.late - effect.fresh)
    start = np.average(on_line - curve["estimate"], weights=curve["judgments"])
    levels = (curve[theme.INTERVAL] + start).assign(at=curve["at"])
    unit = {"%": "% of the time", "points": "Out of 100"}.get(member.unit, member.unit)
    chart = shaded_lines(levels, state_axis(member.state), unit, theme.VERMILION)
    note = f"{wording.row_name(member)}. The shade is the 95% interval of the change."
    return theme.titled(log, chart, title, note, height=105, width=700)


def choices(log: Log) -> theme.Chart | None:
    """How often each choice, or each rating, was given.

    Parameters
    ----------
    log : Log

    Returns
    -------
    altair.Chart or None
        None if no person answered, or too few to be described.

    Examples
    --------
    >>> ah.charts.choices(log).data["choice"].tolist()
    ['First response (a)', 'Tie', 'Second response (b)']
    """
    if log.untestable:
        return None
    if log.kind == "ratings":
        ratings = log.judgments["rating"]
        chart = _histogram(ratings, "Rating", "Judgments")
        return theme.titled(log, chart, f"The mean rating is {ratings.mean():.3g}", height=120)
    names = {"a": "First response (a)", "tie": "Tie", "b": "Second response (b)"}
    counts = log.describe()["choices"]
    table = pd.DataFrame({"choice": names.values(), "judgments": [counts[name] for name in names]})
    x, y = alt.X("judgments:Q", title="Judgments"), alt.Y("choice:N", sort=None, title=None)
    chart = alt.Chart(table).mark_bar(color=theme.GREY).encode(x=x, y=y, tooltip=list(table))
    a, tie, b = table["judgments"] / len(log.judgments)
    title = f"Raters chose the first response in {a:.0%} of judgments, the second in {b:.0%}, and a tie in {tie:.0%}"
    return theme.titled(log, chart, title, height=78, width=470)


def _histogram(values: pd.Series, axis: str, counted: str) -> alt.Chart:
    counts, edges = np.histogram(values, bins=min(30, values.nunique()))
    table = pd.DataFrame({"from": edges[:-1], "to": edges[1:], "count": counts}).round(2)
    bars = alt.Chart(table).mark_bar(color=theme.GREY, stroke="white", strokeWidth=0.5)
    x, y = alt.X("from:Q", title=axis), alt.Y("count:Q", title=counted)
    return bars.encode(x=x, x2="to:Q", y=y, y2=alt.datum(0), tooltip=list(table))


def sessions(log: Log) -> theme.Chart | None:
    """How long the sessions are.

    Parameters
    ----------
    log : Log

    Returns
    -------
    altair.Chart or None
        None if the log has no sessions, or all are much the same.

    Examples
    --------
    >>> int(ah.charts.sessions(log).data["count"].sum()) == log.describe()["sessions"]
    True
    """
    state = log.session_state
    if state is None or log.untestable:
        return None
    unit = "minutes" if state == "minutes" else "judgments"
    length = log.judgments.groupby("session")[state].max() + (state == "position")
    if length.nunique() < 3:
        return None
    title = f"Half of all sessions last {length.median():.0f} {unit} or less; the longest, {length.max():.0f}"
    chart = _histogram(length, f"Length of the session ({unit})", "Sessions")
    return theme.titled(log, chart, title, height=90)
