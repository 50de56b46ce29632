"""Estimates with their intervals, one to a row."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import pandas as pd

from audit_helpers.charts import theme
from audit_helpers.design.shift import Shift
from audit_helpers.findings import wording
from audit_helpers.findings.finding import Finding, Member, Verdict
from audit_helpers.findings.robustness import SAMPLED
from audit_helpers.findings.sensitivity import RewardModels
from audit_helpers.findings.verdict import judge_family
from audit_helpers.log.log import Log
from audit_helpers.scoring.authenticity import FAMILIES

Row = tuple[str, float, float, float, str]


def interval_rows(
    log: Log | theme.Origin,
    rows: Sequence[Row],
    colours: dict[str, str],
    title: str,
    note: str,
    smallest_effect: float | None,
    axis: str = theme.POINTS,
    planted: Mapping[str, float] | None = None,
) -> Any:
    """Each row is a name, an estimate, its interval and a key of `colours`."""
    if vague := [name for name, _, low, high, _ in rows if not theme.is_worth_drawing((low, high))]:
        note += f" Too uncertain to draw: {'; '.join(vague)}."
        rows = [row for row in rows if row[0] not in vague]
    if not rows:
        return None
    if any(row[-1] == Verdict.REFUTED.label for row in rows):
        note += " A refuted row has the 90% interval that it rests on."
    table = pd.DataFrame(rows, columns=["effect", "estimate", "low", "high", "result"]).round(3)
    y = alt.Y(
        "effect:N",
        scale=alt.Scale(domain=list(table["effect"])),
        axis=alt.Axis(title=None, ticks=False, domain=False, labelPadding=8),
    )
    base = alt.Chart(table).encode(
        y=y,
        color=theme.colour("result", colours, table["result"]),
        tooltip=theme.interval_tooltip("effect", "result"),
    )
    x = alt.X("low:Q", title=axis, scale=alt.Scale(padding=12, nice=False), axis=alt.Axis(tickCount=7))
    layers = [
        *theme.reference_marks("x", smallest_effect),
        base.mark_rule(strokeWidth=2.5).encode(x=x, x2="high:Q"),
        base.mark_point(filled=True, size=80, opacity=1).encode(x="estimate:Q"),
    ]
    if planted:
        truth = alt.Chart(pd.DataFrame({"effect": list(planted), "planted": list(planted.values())}))
        mark = truth.mark_point(shape="diamond", size=130, color=theme.INK, strokeWidth=1.3, opacity=1)
        layers.append(mark.encode(y=y, x="planted:Q", tooltip=["planted:Q"]))
        note += " Diamonds are the planted truth."
    return theme.finish(log, alt.layer(*layers), title, note, height=24 * len(table) + 6, width=400)


def effects(
    log: Log,
    members: Sequence[Member] | Mapping[str, Member] | Shift,
    smallest_effect: float,
    axis: str = theme.POINTS,
) -> Any:
    """Judged effects with their intervals, one to a row.

    Parameters
    ----------
    log : Log
    members : sequence, dict or Shift
        Such as a finding's `members`. A dict's keys lead the rows' names. A Shift is judged as one family.
    smallest_effect : float
        Half of the grey band's width.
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
        members = judge_family(log, list(members.effects.values()), smallest_effect)
    named = list(members.items()) if isinstance(members, Mapping) else [("", member) for member in members]
    several_states = len({member.state for _, member in named}) > 1
    rows, found = [], []
    for key, member in named:
        if several_states and not key:
            key = wording.state_name(member.state)
        name = f"{key}: {wording.label(member)}" if key else wording.label(member)
        name = name if isinstance(members, Mapping) else wording.capitalised(name)
        rows.append((name, member.estimate, *member.shown_interval, member.verdict.label))
        if member.verdict is Verdict.SUPPORTED:
            found.append(member)
    if not rows:
        return None
    states = list(
        dict.fromkeys(wording.state_name(member.state) for member in found or [m for _, m in named])
    )
    if found:
        measures = list(dict.fromkeys(wording.label(member) for member in found))
        title = f"With {wording.listed(states)}, there is a shift in {wording.listed(measures)}"
    elif named[0][1].measure in FAMILIES:
        title = "No one family stands out from the others"
    elif all(member.obstacle for _, member in named):
        title = f"These changes with {wording.listed(states)} are rough estimates, and cannot show a shift"
    else:
        title = f"No shift is established with {wording.listed(states, 'or')}"
    return interval_rows(
        log, rows, theme.VERDICT_COLOURS, title, theme.band_note(smallest_effect), smallest_effect, axis
    )


def findings(log: Log, found: Mapping[str, Finding]) -> Any:
    """The five predictions at a glance; or P1's family, if nothing else has an estimate."""
    tested = [finding for finding in found.values() if finding.ci is not None]
    if not tested:
        return None
    smallest_effect = tested[0].smallest_effect or log.settings.smallest_effect
    if (
        tested[0].prediction == "P1"
        and all(finding.obstacle for finding in tested[1:])
        and found["P2"].ci is None
    ):
        return effects(log, tested[0].members, smallest_effect)
    topics = {"P1": "Through a session: {measure}", "P2": "{Measure}", "P3": "With {state}: {measure}"}
    topics |= {"P4": "Left in the majority label", "P5": "Learned by a reward model"}
    rows, planted = [], {}
    for finding in tested:
        measure = wording.measure_name(finding.measure or "")
        topic = topics[finding.prediction].format(
            measure=measure.removeprefix("the taste for "),
            Measure=wording.capitalised(measure),
            state=wording.state_name(finding.state or ""),
        )
        name = f"{finding.prediction}  {topic}"
        assert finding.lead is not None
        rows.append((name, finding.lead.estimate, *finding.lead.shown_interval, finding.verdict.label))
        truth = log.planted.get({"minutes": "shift", "stress": "stress_effect"}.get(finding.state or "", ""))
        if (
            truth is not None
            and finding.measure == "authenticity"
            and finding.prediction in ("P1", "P2", "P3")
        ):
            planted[name] = truth
    places = {"P1": "through a session", "P2": "through a session", "P3": "with {state}"}
    places |= {"P4": "in majority votes", "P5": "in a reward model"}
    shown = [
        places[finding.prediction].format(state=wording.state_name(finding.state or ""))
        for finding in tested
        if finding.supported
    ]
    title = (
        f"A shift shows {wording.listed(list(dict.fromkeys(shown)))}"
        if shown
        else "None of these shows a shift"
    )
    same = len({finding.smallest_effect for finding in tested}) == 1
    note = theme.band_note(smallest_effect) if same else "Lines are 95% intervals."
    return interval_rows(
        log, rows, theme.VERDICT_COLOURS, title, note, smallest_effect if same else None, planted=planted
    )


def robustness(log: Log, finding: Finding) -> Any:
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
    survived = sum(check.survives for check in finding.robustness)
    total, smallest_effect = len(finding.robustness), finding.smallest_effect or log.settings.smallest_effect
    title = f"The shift survives {'all' if survived == total else f'{survived} of'} {total} changes to the analysis"
    note = theme.band_note(smallest_effect)
    if any(check.check.endswith(SAMPLED) for check in finding.robustness):
        note += " This log is large, so a check that holds in a sample of its pairs was not repeated on all."
    if untestable := [check.check for check in finding.robustness if check.ci is None]:
        note += f" Nothing could be estimated with {wording.listed(untestable, 'or')}."
    colours = {"Survives": theme.VERMILION, "Does not survive": theme.GREY}
    return interval_rows(log, rows, colours, title, note, smallest_effect)


def sensitivity(log: Log, models: RewardModels) -> Any:
    if models.table is None:
        return None
    rows = [
        (f"Trained on {m['labels']} labels", m["win_rate"] - 50, m["low"] - 50, m["high"] - 50, m["labels"])
        for m in models.table.to_dict("records")
    ]
    fresh, late = models.table["win_rate"]
    title = (
        f"The fresh model expects {wording.response_with_more(models.style)} to win {fresh:.0f}% of the time, and the "
        f"late model {late:.0f}%"
    )
    note = "Lines are 95% intervals. The models share their pairs, so their difference is surer than either."
    return interval_rows(
        log, rows, theme.LABEL_COLOURS, title, note, None, "Predicted win rate above 50% (percentage points)"
    )
