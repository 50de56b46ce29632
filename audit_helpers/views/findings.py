"""The findings, the table of changes and the checks behind them."""

import math
from collections.abc import Iterable, Iterator

import pandas as pd
from markupsafe import Markup

from audit_helpers.charts.theme import is_worth_drawing
from audit_helpers.design.design import WITHIN_ITEM
from audit_helpers.design.shift import Shift
from audit_helpers.findings import wording
from audit_helpers.findings.aggregation import Aggregation
from audit_helpers.findings.changes import Changes
from audit_helpers.findings.finding import Finding, Hypothesis, Verdict
from audit_helpers.findings.leads import Lead
from audit_helpers.findings.verdict import ALPHA, describe_shape
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind
from audit_helpers.views.data import shareable
from audit_helpers.views.elements import View, aside, example, note, number, span, table, tag, together

_GUESSING = {
    "measured": "Guessing was measured from each item's other raters.",
    "anchored": "Guessing was measured from how well raters follow what the log shows of each item's better answer.",
    "bounded": "Guessing could only be bounded, from how well late raters agree, and the interval allows for that.",
    "assumed": "Guessing could not be measured, so the interval allows for half of late judgments being blind.",
}
MOST_GROUPS_NAMED = 6
_SPREAD = {
    False: "The spread is how far a rating lies from the mean rating.",
    True: "The spread is the standard deviation of the ratings that one rater gives one response, over all dimensions.",
}
_ORDER = (Kind.TASTE, Kind.SCALE, Kind.ACCURACY, Kind.EFFORT, Kind.OWN)


def verdict_badge(verdict: Verdict) -> Markup:
    return tag("span", verdict.label, css=f"verdict {verdict}").html


def with_interval(member: Hypothesis) -> str:
    return f"{wording.signed(member.estimate)} ({span(*member.shown_interval)})"


def checks(found: Finding) -> View | None:
    """Whether a supported shift depends on how the analysis was set up.

    Parameters
    ----------
    found : Finding

    Returns
    -------
    View or None
        None if there was nothing to check.

    Examples
    --------
    >>> ah.views.checks(ah.judge(log, "P2", robustness=False)) is None
    True
    """
    estimates = [check.estimate for check in found.robustness if check.estimate is not None]
    if not estimates:
        return None
    return note(
        f"{found.survival}, such as dropping a control or the most influential rater.",
        f"Under them, its size runs from {span(min(estimates), max(estimates))} points.",
    )


def size(g: float, low: float, high: float, compared: str) -> View | None:
    """An effect size in a sentence.

    Parameters
    ----------
    g, low, high : float
        Hedges' g and its 95% interval.
    compared : str
        What was set against what.

    Returns
    -------
    View or None
        None if nothing varied, so that there is no g.

    Examples
    --------
    >>> "−0.50" in repr(ah.views.size(-0.5, -0.8, -0.2, "late against fresh"))
    True
    """
    if not math.isfinite(g):
        return None
    return aside(
        f"Effect size: Hedges' g is {number(g, 2)} ({span(low, high, 2)}) for {compared}, with nothing held fixed.",
        "0.2 is small and 0.8 large.",
    )


def method(shift: Shift, measure: str | None) -> View | None:
    """How one effect was estimated: what it compares, and what it holds fixed.

    Parameters
    ----------
    shift : Shift
    measure : str

    Returns
    -------
    View or None
        None if the measure has no estimate.

    Examples
    --------
    >>> "holds fixed" in repr(ah.views.method(ah.estimate_shift(log, "ties"), "ties"))
    True
    """
    if measure is None or measure not in shift.models:
        return None
    model, effect = shift.models[measure], shift.effects[measure]
    within = effect.design == WITHIN_ITEM
    held = [wording.control_name(name) for name in model.holding if name != measure]
    if len(tastes := [name for name in held if name.startswith("the taste for ")]) > 1:
        styles = wording.listed([name.removeprefix("the taste for ") for name in tastes])
        held = [*(name for name in held if name not in tastes), f"the tastes for {styles}"]
    raters = effect.uncertainty.effective_raters
    return note(
        f"To estimate the change in {wording.measure_name(measure)}, the audit compares "
        f"{'raters of the same item' if within else 'different items'},",
        f"over {effect.judgments:,} judgments.",
        f"It holds fixed {wording.listed(held)}." if held else "",
        _GUESSING.get(model.guessing or "", ""),
        f"Allowing for unequal shares of the work, it rests on about {raters:.0f} raters.",
    )


def balance(shift: Shift) -> View | None:
    """Whether later items are like earlier ones, where different items are compared.

    Parameters
    ----------
    shift : Shift

    Returns
    -------
    View or None
        None where raters of the same item are compared.

    Examples
    --------
    >>> ah.views.balance(ah.estimate_shift(log, "ties")) is None
    True
    """
    if shift.design is None or shift.design.balance is None:
        return None
    checked = shift.design.balance
    if checked.empty:
        return note("The log holds no texts, scores or models to check the order against.")
    off = checked[~checked["balanced"]]
    if off.empty:
        return note(f"Later items do not clearly differ from earlier ones in any of {len(checked)} respects.")
    shown = {"Later items differ in": off["feature"].map(wording.capitalised), "By (SD)": off["change"]}
    return table(pd.DataFrame(shown), f"Of {len(checked)} respects that could be checked", digits=2)


def shared_states(aggregation: Aggregation, finding: Finding) -> View | None:
    """Whether an item's raters share their state, and how far off the labels are as collected.

    Parameters
    ----------
    aggregation : Aggregation
        From `aggregate_shift`.
    finding : Finding
        Of P4.

    Returns
    -------
    View or None

    Examples
    --------
    >>> combined = ah.aggregate_shift(log, ah.estimate_shift(log, "authenticity"), "authenticity")
    >>> "staggered" in repr(ah.views.shared_states(combined, ah.judge(log, "P4")))
    True
    """
    if aggregation.effect is None or math.isnan(aggregation.state_likeness):
        return None
    likeness = aggregation.state_likeness
    how = "are well staggered"
    if likeness > 0.15:
        how = f"{'mostly' if likeness > 0.5 else 'partly'} share their state"
    collected = (
        f"As collected, combined labels are off by about {wording.signed(aggregation.mean_bias)} points on average, "
        "against raters at the start of a session. Staggering evens that bias across items, but the average stays."
    )
    return note(
        f"The raters of one item {how}: their states correlate at {number(likeness, 2)}, where 1 is the same "
        "minute and 0 is chance.",
        collected if finding.supported else "",
    )


def changes(found: Changes) -> View | None:
    """Every measure over everyone, fresh against late, and then the groups that stand out.

    Parameters
    ----------
    found : Changes
        From `find_changes`.

    Returns
    -------
    View or None
        None if no measure could be estimated.

    Examples
    --------
    >>> "Called a tie" in repr(ah.views.changes(ah.find_changes(log, "ties")))
    True
    """
    members = sorted(found.overall, key=lambda member: _ORDER.index(member.kind))
    members += [member for member in found.worth_naming if member.group is not None]
    if not members:
        return None
    columns = ["Measure", "Fresh", "Late", "Change (interval)", "Verdict"]
    rows = pd.DataFrame(map(_row, members), columns=columns, dtype=object)
    notes = list(dict.fromkeys(member.obstacle or "" for member in members))
    if all(notes):
        notes = ["These are rough estimates, which can carry no verdict."]
    notes += [*_about_groups(found), *map(describe_shape, members)]
    notes += dict.fromkeys(_SPREAD[m.spans_dimensions] for m in members if m.measure == "spread")
    if effort := list(dict.fromkeys(wording.label(m) for m in members if m.kind is Kind.EFFORT)):
        notes.append(
            f"A change in {wording.listed(effort, 'or')} tells of effort, and is no shift by itself."
        )
    if any(map(_lost_to_adjustment, members)):
        notes.append("* Clear by itself, but not after allowing for how many measures were tested.")
    return together(table(rows, kind="changes"), aside(*notes, about_intervals(members)))


def about_intervals(judged: Iterable[Hypothesis | Finding]) -> str:
    refuted = any(each.verdict is Verdict.REFUTED for each in judged)
    return f"Intervals are 95%{', but a refuted row gives the 90% one that it rests on' if refuted else ''}."


def _about_groups(found: Changes) -> Iterator[str]:
    standing_out = {member.by for member in found.worth_naming} | {each.by for each in found.differences}
    alike = [m for m in found.members if m.by and m.by not in standing_out and not m.obstacle]
    for column in dict.fromkeys(member.by for member in alike):
        groups = list(dict.fromkeys(str(member.group) for member in alike if member.by == column))
        named = wording.listed(groups) if len(groups) <= MOST_GROUPS_NAMED else f"the {len(groups)} groups"
        yield f"By {column}, no measure clearly differs between {named}."
    for column in found.not_broken_down:
        yield f"There is no breakdown by {column}, which has no two groups of five raters or more."


def _row(member: Hypothesis) -> tuple[str | None, ...]:
    name = wording.row_name(member) + ("" if member.group is None else f", {member.by} {member.group}")
    verdict = verdict_badge(member.verdict) + ("*" if _lost_to_adjustment(member) else "")
    if not is_worth_drawing(member.shown_interval, member.unit):
        return name, None, None, "too uncertain to say", verdict
    return name, *wording.levels(member), with_interval(member), verdict


def _lost_to_adjustment(member: Hypothesis) -> bool:
    is_large = abs(member.estimate) >= member.threshold
    return is_large and not member.obstacle and member.effect.own_p < ALPHA <= member.p


def lead(log: Log, found: Lead) -> View | None:
    """What the search for an unnamed taste found; with the `quote` setting, its words and examples too.

    Parameters
    ----------
    log : Log
    found : Lead
        From `find_lead`.

    Returns
    -------
    View or None
        None if the log could not be searched.

    Examples
    --------
    >>> ah.views.lead(log, ah.find_lead(log))
    A search of the texts found no sign of any other change of taste.
    """
    if found.missing:
        return None
    if not found.found:
        return aside("A search of the texts found no sign of any other change of taste.")
    words = "To see its words and examples, rerun with --quote."
    if found.quote:
        quoted = [f"“{word}”" for word in found.words]
        words = f"Its words are {wording.listed(quoted)}." if quoted else ""
    shown = note(
        Markup("<strong>A lead, not a verdict.</strong>"),
        f"Late raters seem to turn {'toward' if found.favoured else 'away from'} a kind of response that no style",
        "describes.",
        words,
        "To test it, define a style from them, and audit the next delivery.",
    )
    for text in found.examples if found.quote else ():
        shown += example("An example", shareable(text, log))
    return shown
