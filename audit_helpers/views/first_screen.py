"""The conclusion in the report: its first screen, which uses no term of ours, and then the verdicts and answers."""

from collections.abc import Mapping, Sequence

import pandas as pd
from markupsafe import Markup

from audit_helpers.findings import wording
from audit_helpers.findings.answers import untested
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.conclusion import ConcludedShift, Conclusion, Standing
from audit_helpers.findings.finding import Hypothesis, Verdict
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind
from audit_helpers.log.states import ALONG_SESSION
from audit_helpers.views.elements import View, aside, definitions, lead_line, note, table, tag, with_flags
from audit_helpers.views.findings import about_intervals, verdict_badge, with_interval

MOST_ROWS, MOST_WARNINGS = 4, 2
_PLANTED = {
    "shift": "through a session",
    "stress_effect": "with stress",
    "afternoon_shift": "in the afternoon",
}


def summary(
    result: Audit, consequence: str = "", advice: str = "", warning: str | None = None, redo: str = ""
) -> View:
    """The first screen of the report.

    Parameters
    ----------
    result : Audit
    consequence, advice : str
        What the changes do to a model, and what to do about them. They show only if a shift was found.
    warning : str
        A further doubt, beside the log's own warnings.
    redo : str
        Which labels to redo, and what that should gain.

    Returns
    -------
    View

    Examples
    --------
    >>> "Simulated data" in repr(ah.views.summary(ah.audit(log, ["P1", "P2", "P3"])))
    True
    """
    conclusion, log = result.conclusion, result.log
    only_a_model = bool(result.judges) and log.judgments.empty
    title = conclusion.headline
    # Steady labels can still be bad ones, so this is no all-clear.
    if careless := result.quality.careless_raters:
        title += f" Also, {wording.counted(careless, 'rater')} did no better than chance."
    shown = _simulated(log) + lead_line(title, conclusion.shift) + _changes(conclusion)
    if conclusion.found:
        answers = {"What it costs": consequence, "What to do": advice or conclusion.next_step}
        answers["Still open"] = _still_open(result)
    elif conclusion.shift:
        answers = {"How sure": "Many things were tested, so chance could give this."}
        answers["What to do"] = conclusion.next_step
    else:
        answers = {} if only_a_model else _without_a_shift(result)
    answers["Quality"] = " ".join(result.quality.sentences)
    answers["To redo"] = redo
    answers["Models"] = " ".join(sentence for judge in result.judges for sentence in judge.sentences[:2])
    answers["Also"] = warning or ""
    return shown + _warnings(log.warnings) + definitions(answers.items(), css="answers")


def _simulated(log: Log, truth: str = "") -> View:
    banner = tag("p", tag("strong", "Simulated data."), " No real raters.", truth, css="simulated")
    return banner if log.simulated else View(Markup())


def _still_open(result: Audit) -> str:
    shifts = result.conclusion.shifts
    named = {shift.member.measure for shift in shifts}
    signs = sum(not shift.found for shift in shifts)
    others = [m for m in result.changes.overall if m.kind is not Kind.EFFORT and m.measure not in named]
    said = [f"{wording.counted(signs, 'more change')} could be chance."] if signs else []
    if unsettled := sum(member.verdict is Verdict.INCONCLUSIVE for member in others):
        measures = wording.counted(unsettled, "other measure")
        said.append(f"This log can neither show nor rule out a change in {measures}.")
    return " ".join(said)


def _without_a_shift(result: Audit) -> dict[str, str]:
    conclusion = result.conclusion
    question = conclusion.open_question
    reason = question.reason if question else None
    style = result.predictions.get("P2")
    return {
        "What was seen" if question and question.uneven else "Why no answer": reason.cause if reason else "",
        "Cheapest way to settle it" if question else "What to do": conclusion.next_step,
        "Not tested": untested({"P2": style}) if style and style.reason != reason else "",
    }


def _changes(conclusion: Conclusion) -> View | None:
    rows = [_row(conclusion, shift.member, shift) for shift in conclusion.found_shifts or conclusion.shifts]
    # Rushing is no change in the labels, but it keeps a place among however many others.
    rows[MOST_ROWS - 1 : MOST_ROWS - 1] = [_row(conclusion, member) for member in conclusion.effort]
    what = "What may have changed" if conclusion.standing is Standing.SIGNS else "What changed"
    more = f" ({len(rows) - MOST_ROWS} more below)" if len(rows) > MOST_ROWS else ""
    head = tag("tr", tag("th", what, more), tag("th", "From → to"), tag("th", "When and where"))
    return tag("table", tag("thead", head), tag("tbody", *rows[:MOST_ROWS]), css="glance") if rows else None


def _row(conclusion: Conclusion, member: Hypothesis, shift: ConcludedShift | None = None) -> View:
    fresh, late = wording.levels(member)
    levels, when = f"{fresh} → " + tag("strong", late).html, wording.when_late(member.state)
    if shift and shift.shape:
        size = f"{wording.signed(shift.size)} {wording.unit_of_change(member.unit)}"
        levels, when = tag("strong", size).html, shift.shape.words
    elif member.state in ALONG_SESSION:
        when = wording.when_fresh_and_late(member)[1]
    who = "all raters" if member.group is None else f"{member.by} {member.group}"
    what = tag("td", wording.row_name(member), conclusion.in_dimension(shift) if shift else "", css="what")
    where = tag("td", f"{wording.capitalised(when)}, {who}", css="where")
    return tag("tr", what, tag("td", levels, css="levels"), where)


def _warnings(warnings: Sequence[str]) -> View:
    lines = [tag("p", tag("strong", "Check the data."), " ", with_flags(w), css="warning") for w in warnings]
    if rest := lines[MOST_WARNINGS:]:
        folded = tag("details", tag("summary", f"More doubts about the data ({len(rest)})"), *rest)
        lines[MOST_WARNINGS:] = [folded]
    return View(Markup().join(lines))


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
    sizes = {when: log.planted.get(key) for key, when in _PLANTED.items()}
    planted = [f"{wording.signed(size)} points {when}" for when, size in sizes.items() if size]
    truth = f" Planted in the taste for authenticity: {wording.listed(planted)}." if planted else ""
    return _simulated(log, truth) + lead_line(conclusion.headline, conclusion.shift)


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
    return definitions([*result.conclusion.answers[1:], *(further or {}).items()])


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
    conclusion = result.conclusion
    notes = [dict(conclusion.answers).get("What does it follow?", "")]
    if signs := [conclusion.subject(shift) for shift in conclusion.shifts if not shift.found]:
        notes.append(
            f"The shift in {wording.listed(list(dict.fromkeys(signs)))} is supported by its own test, but with so "
            "many tests chance could give it. It is only a sign, and nothing is advised for it."
        )
    notes.append(about_intervals(result.predictions.values()))
    rows, usual = [], result.log.settings.smallest_effect
    for name, found in result.predictions.items():
        lead, own = found.lead, found.smallest_effect
        clearest = lead and wording.label(lead).removeprefix("the taste for ")
        size = lead and with_interval(lead)
        rows.append((f"{name} {found.claim}", verdict_badge(found.verdict), clearest, size))
        if own not in (None, usual):
            notes.append(f"{name} was judged by a smallest effect of {own:g} points, not {usual:g}.")
    columns = ["Prediction", "Verdict", "Clearest in", "Points (interval)"]
    return (table(pd.DataFrame(rows, columns=columns, dtype=object)) or note()) + aside(*notes)
