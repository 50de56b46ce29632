"""Findings, the conclusion and the checks behind them."""

import math
from collections.abc import Mapping

import pandas as pd
from markupsafe import Markup

from audit_helpers.design.design import WITHIN_ITEM
from audit_helpers.design.shift import Shift
from audit_helpers.findings import wording
from audit_helpers.findings.aggregation import Aggregation
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.descriptive import change_of_pace
from audit_helpers.findings.finding import Finding, Member, Verdict
from audit_helpers.findings.sensitivity import RewardModels
from audit_helpers.log.log import Log
from audit_helpers.views.elements import (
    View,
    aside,
    definitions,
    lead_line,
    note,
    number,
    span,
    table,
    verdict_badge,
)

_BEFORE_THE_CHART = 1
_GUESSING = {
    "measured": "Guessing was measured from each pair's other raters.",
    "anchored": "Guessing was measured from how well raters follow the models' strengths, gold and second raters.",
    "bounded": "Guessing could only be bounded, from how well late raters agree, and the interval allows for that.",
    "assumed": "Guessing could not be measured, so the interval allows for half of late judgments being blind.",
}
_SIZES = {
    "Hedges": "Hedges' g is a difference in standard deviations: 0.2 is small and 0.8 large.",
    "correlation": "The correlation is within raters, from −1 to 1.",
    "ICC": "An intraclass correlation (ICC) of 1 means that a pair's raters are all alike, and 0 no more than chance.",
}


def enable_views() -> None:
    """Results show themselves, so this has nothing to do. Copied notebooks may still call it."""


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
        truth = (
            f" Planted in the taste for authenticity: {wording.listed(planted)}. Simulated raters respond to the "
            "score itself, so compare the shifts as scored."
        )
    return View(
        Markup('<p class="simulated"><strong>Simulated data.</strong> No real raters.{}</p>').format(truth)
        + title
    )


def answers(result: Audit) -> View:
    """Whether there is a shift."""
    usual = result.log.settings.smallest_effect
    return note(
        *(answer.removeprefix("Yes. ") for _, answer in result.conclusion.answers[:_BEFORE_THE_CHART]),
        *(
            f"{name} was judged by a smallest effect of {found.smallest_effect:g} points, not {usual:g}."
            for name, found in result.predictions.items()
            if found.smallest_effect not in (None, usual)
        ),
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
    return definitions([*result.conclusion.answers[_BEFORE_THE_CHART:], *answered])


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
        "A refuted row gives the 90% interval that it rests on."
        if any(found.verdict is Verdict.REFUTED for found in result.predictions.values())
        else "",
        *(
            f"{name} was judged by a smallest effect of {found.smallest_effect:g} points, not {usual:g}."
            for name, found in result.predictions.items()
            if found.smallest_effect not in (None, usual)
        ),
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
    raters = effect.uncertainty.effective_raters
    return note(
        f"The estimate for {wording.measure_name(measure)} compares "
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
    shown = checked.assign(feature=checked["feature"].map(wording.capitalised))
    names = ["What the items are like", "Change, fresh to late (SD)", "p", "Balanced"]
    return table(shown.set_axis(names, axis=1), digits=2)


def sizes(standardised: pd.DataFrame) -> View | None:
    if standardised.empty:
        return None
    rows = [
        (size, value, span(low, high, 2), n)
        for size, value, low, high, n in standardised.itertuples(index=False)
    ]
    shown = pd.DataFrame(rows, columns=["Standardised size (descriptive)", "Value", "95% interval", "Sample"])
    meanings = [text for name, text in _SIZES.items() if standardised["size"].str.contains(name).any()]
    return table(
        shown, " ".join([*meanings, "This has none of the controls, so it carries no verdict."]), digits=2
    )


def pace(log: Log) -> View | None:
    if (change := change_of_pace(log)) is None:
        return None
    percent, low, high = change
    if low < 0 < high:
        return note(
            "Raters' pace does not clearly change between the first and the last third of their sessions",
            f"(95% interval {span(low, high, 0)}% in the time that a judgment takes).",
        )
    return note(
        f"In the last third of their sessions, raters take {abs(percent):.0f}% "
        f"{'more' if percent > 0 else 'less'} time over a judgment than in the first",
        f"(95% interval {span(*((low, high) if percent > 0 else (-high, -low)), 0)}). That is context: it "
        "is no change of preference.",
    )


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


def trained_models(models: RewardModels) -> View | None:
    if models.table is None or models.effect is None:
        return None
    names = {
        "labels": "Labels",
        "items": "Pairs",
        "mean_state": "Mean minute" if models.effect.state == "minutes" else "Mean position",
        "accuracy": "Accuracy on unseen prompts (%)",
        "spread": "Spread of its rewards",
    }
    return table(models.table[list(names)].rename(columns=names))
