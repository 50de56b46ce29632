"""Estimates with their intervals, one to a row."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.design.shift import Shift
from audit_helpers.findings import wording
from audit_helpers.findings.changes import Changes
from audit_helpers.findings.finding import Finding, Hypothesis, Verdict
from audit_helpers.findings.pipeline import SAMPLED
from audit_helpers.findings.verdict import judge_family
from audit_helpers.log.log import Log
from audit_helpers.model.effect import Effect
from audit_helpers.scoring.authenticity import FAMILIES

PANELS_A_ROW = 4
Row = tuple[str, float, float, float, str]
CHANCE, ALIKE = "Could be chance", "Like the rest"
_COLOURS = theme.VERDICT_COLOURS | {CHANCE: theme.ORANGE, ALIKE: theme.INK}


def interval_rows(
    log: Log | theme.Origin,
    rows: Sequence[Row],
    colours: dict[str, str],
    title: str,
    note: str,
    threshold: float | Mapping[str, float] | None,
    axis: str = theme.POINTS,
) -> theme.Chart | None:
    """Each row is a name, an estimate, its interval and a key of `colours`. `threshold` may be by name."""
    table = pd.DataFrame(rows, columns=["effect", *theme.INTERVAL, "result"])
    is_drawn = table["high"] - table["low"] < theme.WIDEST_DRAWN
    if not is_drawn.any():
        return None
    if not is_drawn.all():
        note += f" Too uncertain to draw: {'; '.join(table['effect'][~is_drawn])}."
    table = table[is_drawn].round(3)
    if (table["result"] == Verdict.REFUTED.label).any():
        note += " A refuted row has the 90% interval that it rests on."
    y = alt.Y("effect:N", title=None).scale(domain=list(table["effect"]))
    y = y.axis(ticks=False, domain=False, labelPadding=8)
    x = alt.X("low:Q", title=axis).scale(padding=12, nice=False).axis(tickCount=7)
    marks = theme.reference_marks("x", None if isinstance(threshold, Mapping) else threshold)
    if isinstance(threshold, Mapping):
        limits = table[["effect"]].assign(high=table["effect"].map(threshold))
        marks.insert(0, theme.band("x", limits).encode(y=y))
    chart = alt.layer(*marks, *_whiskers(table, colours, x, y, "effect"))
    return theme.titled(log, chart, title, note, height=20 * len(table) + 6, width=400)


def _whiskers(
    table: pd.DataFrame, colours: dict[str, str], x: alt.X, y: alt.Y, *named_by: str
) -> list[alt.Chart]:
    colour = theme.colour("result", colours, table["result"])
    base = alt.Chart(table).encode(y=y, color=colour, tooltip=theme.interval_tooltip(*named_by, "result"))
    points = base.mark_point(filled=True, size=60, opacity=1).encode(x="estimate:Q")
    return [base.mark_rule(strokeWidth=2.5).encode(x=x, x2="high:Q"), points]


def judged_rows(
    log: Log,
    members: Mapping[str, Hypothesis],
    title: str,
    axis: str = theme.POINTS,
    signs: Collection[str] = (),
) -> theme.Chart | None:
    """A row for each named member, on the band that it was judged by. Those named in `signs` could be chance."""
    rows = [
        (name, member.estimate, *member.shown_interval, CHANCE if name in signs else member.verdict.label)
        for name, member in members.items()
    ]
    thresholds = {name: member.threshold for name, member in members.items()}
    return interval_rows(log, rows, _COLOURS, title, theme.band_note(*thresholds.values()), thresholds, axis)


def effects(
    log: Log,
    members: Sequence[Hypothesis] | Mapping[str, Hypothesis] | Shift,
    smallest_effect: float | None = None,
    axis: str = theme.POINTS,
) -> theme.Chart | None:
    """Judged effects with their intervals, one to a row.

    Parameters
    ----------
    log : Log
    members : sequence, dict or Shift
        Such as a finding's `members`. A dict's keys lead the rows' names. A Shift is judged as one family,
        and one that was broken down gives a row for each group.
    smallest_effect : float, optional
        What a Shift is judged by; by default, the log's setting. Each row's band is what its verdict used.
    axis : str
        The name of the axis.

    Returns
    -------
    altair.LayerChart or None

    Examples
    --------
    >>> ah.charts.effects(log, ah.judge(log, "P2").members, 3) is None
    False
    """
    if isinstance(members, Shift):
        members = _judged(log, members, smallest_effect or log.settings.smallest_effect)
    rows = _named(members)
    if not rows:
        return None
    found = [member for member in rows.values() if member.supported]
    states = list(dict.fromkeys(wording.state_name(member.state) for member in found or rows.values()))
    if found:
        measures = list(dict.fromkeys(wording.label(member) + wording.where(member) for member in found))
        title = f"With {wording.listed(states)}, there is a shift in {wording.listed(measures)}"
    elif all(member.measure in FAMILIES for member in rows.values()):
        title = "No one family can be singled out"
    elif all(member.obstacle for member in rows.values()):
        title = f"These changes with {wording.listed(states)} are rough estimates, and cannot show a shift"
    else:
        title = f"None of these shows a clear shift with {wording.listed(states, 'or')}"
    units = {wording.unit_of_change(member.unit) for member in rows.values()}
    return judged_rows(log, rows, title, axis.replace("points", wording.listed(sorted(units), "or")))


def _judged(log: Log, shift: Shift, smallest_effect: float) -> list[Hypothesis]:
    placed: list[tuple[str | None, Effect]] = [(None, effect) for effect in shift.effects.values()]
    if shift.by is not None:
        placed = [pair for breakdown in shift.groups.values() for pair in breakdown.effects.items()]
    members = judge_family(log, [effect for _, effect in placed], smallest_effect)
    return [replace(m, by=shift.by, group=group) for m, (group, _) in zip(members, placed, strict=True)]


def _named(members: Sequence[Hypothesis] | Mapping[str, Hypothesis]) -> dict[str, Hypothesis]:
    if isinstance(members, Mapping):
        return {f"{key}: {wording.label(member)}": member for key, member in members.items()}
    several_states = len({member.state for member in members}) > 1
    named = {}
    for member in members:
        name = member.measure if member.measure in FAMILIES else wording.label(member)
        place = member.group or (several_states and wording.state_name(member.state))
        named[f"{place}: {name}" if place else wording.capitalised(name)] = member
    return named


def robustness(log: Log, finding: Finding) -> theme.Chart | None:
    """A supported effect, refitted under other reasonable choices of analysis.

    Parameters
    ----------
    log : Log
    finding : Finding

    Returns
    -------
    altair.LayerChart or None
        None if the finding has no checks.

    Examples
    --------
    >>> ah.charts.robustness(log, ah.judge(log, "P2", robustness=False)) is None
    True
    """
    if not finding.robustness or finding.lead is None:
        return None
    rows: list[Row] = [("As reported", finding.lead.estimate, *finding.lead.shown_interval, "Survives")]
    for check in finding.robustness:
        if check.estimate is not None and check.ci is not None:
            result = "Survives" if check.survives else "Does not survive"
            rows.append((wording.capitalised(check.check), check.estimate, *check.ci, result))
    note = theme.band_note(finding.lead.threshold)
    if any(check.check.endswith(SAMPLED) for check in finding.robustness):
        note += " This log is large, so a check that holds in a sample of its pairs was not repeated on all."
    if untestable := [check.check for check in finding.robustness if check.ci is None]:
        note += f" Nothing could be estimated with {wording.listed(untestable, 'or')}."
    colours = {"Survives": theme.VERMILION, "Does not survive": theme.GREY}
    return interval_rows(log, rows, colours, finding.survival, note, finding.lead.threshold)


def groups(log: Log, changes: Changes, by: str) -> theme.Chart | None:
    """A small chart for each measure that changed, or else for every measure, with a row for each group.

    Parameters
    ----------
    log : Log
    changes : Changes
        From `find_changes`.
    by : str
        One of the columns that it was broken down by.

    Returns
    -------
    altair.FacetChart or None
        None if the column has no two groups of five raters or more.

    Examples
    --------
    >>> halves = log.assign(half=log.table()["rater"] % 2)
    >>> ah.charts.groups(halves, ah.find_changes(halves, "ties", by="half"), "half").to_dict()["description"]
    'By half, the groups do not clearly differ'
    """
    in_groups = [member for member in changes.members if member.by == by]
    differing = {difference.measure for difference in changes.differences if difference.by == by}
    changed = differing | {member.measure for member in (*changes.overall, *in_groups) if member.supported}
    shown = [member for member in in_groups if member.measure in changed] or in_groups
    rows = []
    for member in shown:
        if theme.is_worth_drawing(member.shown_interval, member.unit):
            result = ALIKE if changes.is_alike(member) else member.verdict.label
            rows.append((_panel_name(member), member.group, member.estimate, *member.shown_interval, result))
    if not rows:
        return None
    table = pd.DataFrame(rows, columns=["measure", "group", *theme.INTERVAL, "result"]).round(2)
    x = alt.X("low:Q", title=None).axis(tickCount=3, labelFontSize=10, grid=False)
    y = alt.Y("group:N", title=None).axis(ticks=False, domain=False, labelLimit=150)
    zero = alt.Chart(table).mark_rule(color=theme.INK).encode(x=alt.datum(0))
    marks = _whiskers(table, _COLOURS, x, y, "measure", "group")
    panel = alt.layer(zero, *marks, width=135, height=alt.Step(15))
    header = alt.Header(title=None, labelFontSize=12, labelPadding=2, labelAnchor="start")
    facet = alt.Facet("measure:N", sort=list(table["measure"].unique()), header=header)
    chart = panel.facet(facet, columns=PANELS_A_ROW, spacing=12).resolve_scale(x="independent")
    title = f"By {by}, the groups do not clearly differ"
    if names := list(dict.fromkeys(wording.label(m) for m in in_groups if m.measure in differing)):
        title = f"By {by}, the groups differ in {wording.listed(names)}"
    return theme.titled(log, chart, title, "The change from fresh to late, with each group's 95% interval.")


def _panel_name(member: Hypothesis) -> str:
    name = member.measure.replace("_", " ")
    unit = wording.unit_of_change(member.unit)
    return name if unit in (name, "") else f"{name} ({unit})"
