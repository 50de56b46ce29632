"""The conclusion, the findings, the table of changes and the checks behind them."""

import math
from collections.abc import Mapping

import pandas as pd
from markupsafe import Markup

from audit_helpers.charts.theme import is_worth_drawing
from audit_helpers.design.design import WITHIN_ITEM
from audit_helpers.design.shift import Shift
from audit_helpers.findings import wording
from audit_helpers.findings.aggregation import Aggregation
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.changes import Changes
from audit_helpers.findings.conclusion import Conclusion
from audit_helpers.findings.finding import Finding, Member, Verdict
from audit_helpers.findings.leads import Lead
from audit_helpers.findings.verdict import ALPHA, describe_shape
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind
from audit_helpers.views.elements import (
    View,
    aside,
    definitions,
    example,
    lead_line,
    note,
    number,
    span,
    table,
    verdict_badge,
)
from audit_helpers.views.score import shareable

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


def finding(found: Finding) -> View:
    return View(Markup(found._repr_html_()))


def headline(result: Audit) -> View:
    """The conclusion's headline, and for a simulated log what was planted.

    Parameters
    ----------
    result : Audit

    Returns
    -------
    View

    Examples
    --------
    >>> "Planted" in repr(ah.views.headline(ah.audit(log, ["P1", "P2", "P3"])))
    True
    """
    conclusion, log = result.conclusion, result.log
    title = lead_line(conclusion.headline, conclusion.shift).html
    if not log.simulated:
        return View(title)
    effects = {
        "shift": "through a session",
        "stress_effect": "with stress",
        "afternoon_shift": "in the afternoon",
    }
    planted = [
        f"{wording.signed(log.planted[key])} points {when}"
        for key, when in effects.items()
        if log.planted.get(key)
    ]
    truth = ""
    if planted:
        truth = f" Planted in the taste for authenticity: {wording.listed(planted)}."
    return View(
        Markup('<p class="simulated"><strong>Simulated data.</strong> No real raters.{}</p>').format(truth)
        + title
    )


def actions(result: Audit, further: Mapping[str, str | None] | None = None) -> View:
    """The conclusion as questions and answers, from what the shift follows to what to do next.

    Parameters
    ----------
    result : Audit
    further : dict, optional
        More questions, each with its answer. One without an answer is left out.

    Returns
    -------
    View

    Examples
    --------
    >>> "What next?" in repr(ah.views.actions(ah.audit(log, ["P1", "P2", "P3"])))
    True
    """
    answered = [(question, answer) for question, answer in (further or {}).items() if answer]
    return definitions([*result.conclusion.answers[1:], *answered])


def interval(member: Member) -> str:
    return span(*member.shown_interval)


def verdicts(result: Audit) -> View:
    """The five predictions in one table.

    Parameters
    ----------
    result : Audit

    Returns
    -------
    View

    Examples
    --------
    >>> "P2 Emotionally" in repr(ah.views.verdicts(ah.audit(log, "P2")))
    True
    """
    rows = [
        (
            f"{found.prediction} {found.claim}",
            verdict_badge(found.verdict),
            found.lead and wording.label(found.lead).removeprefix("the taste for "),
            found.lead and f"{wording.signed(found.lead.estimate)} ({interval(found.lead)})",
        )
        for found in result.predictions.values()
    ]
    columns = ["Prediction", "Verdict", "Clearest in", "Points (95% interval)"]
    usual = result.log.settings.smallest_effect
    return (table(pd.DataFrame(rows, columns=columns, dtype=object)) or note()) + aside(
        dict(result.conclusion.answers).get("What does it follow?", ""),
        _signs(result.conclusion),
        "A refuted row gives the 90% interval that it rests on."
        if any(found.verdict is Verdict.REFUTED for found in result.predictions.values())
        else "",
        *(
            f"{name} was judged by a smallest effect of {found.smallest_effect:g} points, not {usual:g}."
            for name, found in result.predictions.items()
            if found.smallest_effect not in (None, usual)
        ),
    )


def _signs(conclusion: Conclusion) -> str:
    signs = [
        wording.label(shift.member) + conclusion.in_dimension(shift) + wording.where(shift.member)
        for shift in conclusion.shifts
        if not shift.found
    ]
    return (
        f"The shift in {wording.listed(list(dict.fromkeys(signs)))} is supported by its own test, but with so many "
        "tests chance could give it. It is only a sign, and nothing is advised for it."
        if signs
        else ""
    )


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
    survived, total = sum(check.survives for check in found.robustness), len(found.robustness)
    return note(
        f"The shift survives {'all' if survived == total else f'{survived} of'} {total} changes to the analysis,",
        "such as dropping a control or the most influential rater.",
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
        return note(
            f"Later items do not clearly differ from earlier ones, in any of {len(checked)} respects."
        )
    shown = pd.DataFrame(
        {"Later items differ in": off["feature"].map(wording.capitalised), "By (SD)": off["change"]}
    )
    return table(shown, f"Of {len(checked)} respects that could be checked", digits=2)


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
    how = (
        "mostly share their state"
        if likeness > 0.5
        else "partly share their state"
        if likeness > 0.15
        else "are well staggered"
    )
    collected = (
        f"As collected, combined labels are off by about {wording.signed(aggregation.mean_bias)} points "
        "on average, against "
        "raters at the start of a session. Staggering evens that bias across items, but the average stays."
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
    adjusted = [member for member in members if _lost_to_adjustment(member)]
    rows = [
        (
            wording.row_name(member) + ("" if member.group is None else f", {member.by} {member.group}"),
            *_figures(member),
            verdict_badge(member.verdict) + ("*" if member in adjusted else ""),
        )
        for member in members
    ]
    columns = ["Measure", "Fresh", "Late", "Change (interval)", "Verdict"]
    shown = table(pd.DataFrame(rows, columns=columns, dtype=object), kind="changes") or note()
    effort = list(dict.fromkeys(wording.label(member) for member in members if member.kind is Kind.EFFORT))
    return shown + aside(
        "These are rough estimates, which can carry no verdict."
        if all(member.obstacle for member in members)
        else " ".join(dict.fromkeys(member.obstacle for member in members if member.obstacle)),
        *_about_groups(found),
        *(describe_shape(member) for member in members),
        *dict.fromkeys(_SPREAD[member.spans_dimensions] for member in members if member.measure == "spread"),
        f"A change in {wording.listed(effort, 'or')} tells of effort, and is no shift by itself."
        if effort
        else "",
        "* Clear by itself, but not after allowing for how many measures were tested." if adjusted else "",
        "Intervals are 95%, but a refuted row gives the 90% one that it rests on."
        if any(member.verdict is Verdict.REFUTED for member in members)
        else "Intervals are 95%.",
    )


def _about_groups(found: Changes) -> list[str]:
    standing_out = {member.by for member in found.worth_naming} | {each.by for each in found.differences}
    alike: dict[str, dict[str, None]] = {}
    for member in found.members:
        if member.by and member.by not in standing_out and not member.obstacle:
            alike.setdefault(member.by, {})[str(member.group)] = None
    return [
        *(
            f"By {column}, no measure clearly differs between "
            f"{wording.listed(list(groups)) if len(groups) <= MOST_GROUPS_NAMED else f'the {len(groups)} groups'}."
            for column, groups in alike.items()
        ),
        *(
            f"There is no breakdown by {column}, which has no two groups of five raters or more."
            for column in found.not_broken_down
        ),
    ]


def _figures(member: Member) -> tuple[str | None, ...]:
    if not is_worth_drawing(member.shown_interval, member.unit):
        return None, None, "too uncertain to say"
    return *wording.levels(member), f"{wording.signed(member.estimate)} ({interval(member)})"


def _lost_to_adjustment(member: Member) -> bool:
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
    words = wording.listed([f"“{word}”" for word in found.words])
    shown = note(
        Markup("<strong>A lead, not a verdict.</strong>"),
        f"Late raters seem to turn {'toward' if found.favoured else 'away from'} a kind of response that no style",
        "describes.",
        "To see its words and examples, rerun with --quote."
        if not found.quote
        else words and f"Its words are {words}.",
        "To test it, define a style from them, and audit the next delivery.",
    )
    for text in found.examples if found.quote else ():
        shown += example("An example", shareable(text, log))
    return shown
