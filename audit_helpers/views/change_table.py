"""The table of changes, and the lead from the search of the texts."""

import pandas as pd
from markupsafe import Markup

from audit_helpers.charts.theme import is_worth_drawing
from audit_helpers.findings import wording
from audit_helpers.findings.changes import Changes
from audit_helpers.findings.finding import Member, Verdict
from audit_helpers.findings.leads import Lead
from audit_helpers.findings.verdict import ALPHA
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind
from audit_helpers.views.elements import View, aside, example, note, table, verdict_badge
from audit_helpers.views.findings import interval
from audit_helpers.views.score import shareable

_ORDER = (Kind.TASTE, Kind.SCALE, Kind.ACCURACY, Kind.EFFORT, Kind.OWN)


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
    adjusted = [member for member in members if _lost_to_adjustment(member, found.smallest_effect)]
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
    obstacles = dict.fromkeys(member.obstacle for member in members if member.obstacle)
    return shown + aside(
        *obstacles,
        *(
            f"There is no breakdown by {column}, which has no two groups of five raters or more."
            for column in found.not_broken_down
        ),
        *(
            f"{wording.capitalised(wording.label(member))} departs from a straight line {member.shape.words}."
            for member in members
            if member.shape is not None
        ),
        "* Clear by itself, but not after allowing for how many measures were tested." if adjusted else "",
        "Intervals are 95%, but a refuted row gives the 90% one that it rests on."
        if any(member.verdict is Verdict.REFUTED for member in members)
        else "Intervals are 95%.",
        "Time, rationales and straight-lining show rushing, which is no shift by itself."
        if any(member.kind is Kind.EFFORT for member in members)
        else "",
    )


def _figures(member: Member) -> tuple[str | None, ...]:
    if not is_worth_drawing(member.shown_interval, member.unit):
        return None, None, "too uncertain to say"
    return *wording.levels(member), f"{wording.signed(member.estimate)} ({interval(member)})"


def _lost_to_adjustment(member: Member, smallest_effect: float) -> bool:
    is_large = member.kind is Kind.EFFORT or abs(member.estimate) >= smallest_effect
    return is_large and not member.obstacle and member.effect.own_p < ALPHA <= member.p


def lead(log: Log, found: Lead) -> View | None:
    """What the search for an unnamed taste found, with its words and examples.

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
        f"describes. Its words are {words}." if words else "describes.",
        "To test it, define a style from them, and audit the next delivery.",
    )
    for text in found.examples:
        shown += example("An example", shareable(text, log))
    return shown
