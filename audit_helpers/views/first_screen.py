"""The report's first screen: what changed, from what to what, where, and what to do. It uses no term of ours."""

from collections.abc import Sequence

from markupsafe import Markup

from audit_helpers.findings import wording
from audit_helpers.findings.answers import untested
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.conclusion import ConcludedShift, Conclusion, Standing
from audit_helpers.findings.finding import SENTINELS, Member, Verdict
from audit_helpers.log.measures import Kind
from audit_helpers.log.states import ALONG_SESSION
from audit_helpers.views.elements import View, with_flags

MOST_ROWS, MOST_WARNINGS = 4, 2
# To a director a shift is working hours, so here the labels change.
_WITHOUT_A_SHIFT = {
    Standing.RULED_OUT: "no change in the labels large enough to matter was found",
    Standing.INCONCLUSIVE: "no change in the labels was found, though this log cannot rule one out",
    Standing.NO_VERDICT: "this log cannot tell whether the labels change as raters work",
    Standing.NOT_TESTABLE: "this log cannot be audited: it cannot show whether the labels change as raters work",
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
    html = Markup(
        '<p class="simulated"><strong>Simulated data.</strong> No real raters.</p>' if log.simulated else ""
    )
    only_a_model = bool(result.judges) and log.judgments.empty
    headline = (
        "This log holds a model's verdicts, and none of people's." if only_a_model else _headline(conclusion)
    )
    html += Markup('<p class="headline{}">{}</p>').format(
        " shift" if conclusion.shift else "", headline + _carelessness(result)
    )
    html += _changes(conclusion)
    if conclusion.found:
        answers = {"What it costs": consequence, "What to do": advice or conclusion.next_step}
        answers["Still open"] = _still_open(result)
    elif conclusion.shift:
        answers = {
            "How sure": "Many things were tested, so chance could give this.",
            "What to do": conclusion.next_step,
        }
    else:
        answers = {} if only_a_model else _without_a_shift(result)
    answers["Quality"] = " ".join(result.quality.sentences)
    answers["To redo"] = redo
    answers["Models"] = " ".join(sentence for judge in result.judges for sentence in judge.sentences[:2])
    answers["Also"] = warning or ""
    return View(html + _warnings(log.warnings) + _answers(answers))


def _headline(conclusion: Conclusion) -> str:
    if conclusion.shifts:
        where, verb = (
            conclusion.in_dimension(conclusion.shifts[0]),
            "change" if conclusion.found else "may change",
        )
        if conclusion.shifts[0].member.design == SENTINELS:
            shows = "show" if conclusion.found else "hint at"
            return f"Sentinels, test pairs mixed into the work, {shows} a shift{where}: {conclusion.habit}."
        return f"The labels{where} {verb} as raters work: {conclusion.habit}."
    labels = _WITHOUT_A_SHIFT[conclusion.standing]
    if conclusion.open_question and conclusion.open_question.uneven:
        labels = "the labels show no steady change, but they are not level either"
    if conclusion.effort:
        labels = f"{wording.habit(conclusion.effort[0])}, but {labels}"
    return f"{wording.capitalised(labels)}."


def _carelessness(result: Audit) -> str:
    """Steady labels can still be bad ones, so the headline must not read as all clear."""
    count = result.quality.careless_raters
    return f" Also, {wording.counted(count, 'rater')} did no better than chance." if count else ""


def _still_open(result: Audit) -> str:
    shifts = result.conclusion.shifts
    named = {shift.member.measure for shift in shifts}
    signs = sum(not shift.found for shift in shifts)
    unsettled = sum(
        member.verdict is Verdict.INCONCLUSIVE
        and member.kind is not Kind.EFFORT
        and member.measure not in named
        for member in result.changes.overall
    )
    said = [f"{wording.counted(signs, 'more change')} could be chance."] if signs else []
    if unsettled:
        said.append(
            f"This log can neither show nor rule out a change in {wording.counted(unsettled, 'other measure')}."
        )
    return " ".join(said)


def _without_a_shift(result: Audit) -> dict[str, str]:
    conclusion = result.conclusion
    question = conclusion.open_question
    reason = question.reason if question else None
    style = {
        name: found for name, found in result.predictions.items() if name == "P2" and found.reason != reason
    }
    return {
        "What was seen" if question and question.uneven else "Why no answer": reason.cause if reason else "",
        "Cheapest way to settle it" if question else "What to do": conclusion.next_step,
        "Not tested": untested(style),
    }


def _changes(conclusion: Conclusion) -> Markup:
    rows = [_row(conclusion, shift.member, shift) for shift in conclusion.found_shifts or conclusion.shifts]
    # Rushing is no change in the labels, but it keeps a place among however many others.
    rows[MOST_ROWS - 1 : MOST_ROWS - 1] = [_row(conclusion, member) for member in conclusion.effort]
    if not rows:
        return Markup()
    heading = "What may have changed" if conclusion.standing is Standing.SIGNS else "What changed"
    more = f" ({len(rows) - MOST_ROWS} more below)" if len(rows) > MOST_ROWS else ""
    head = Markup("<tr><th>{}{}</th><th>From → to</th><th>When and where</th></tr>").format(heading, more)
    body = Markup().join(rows[:MOST_ROWS])
    return Markup('<table class="glance"><thead>{}</thead><tbody>{}</tbody></table>').format(head, body)


def _row(conclusion: Conclusion, member: Member, shift: ConcludedShift | None = None) -> Markup:
    levels = Markup("{} → <strong>{}</strong>").format(*wording.levels(member))
    when = (
        wording.when_fresh_and_late(member)[1]
        if member.state in ALONG_SESSION
        else wording.when_late(member.state)
    )
    if shift and shift.shape:
        levels, when = (
            Markup("<strong>{} points</strong>").format(wording.signed(shift.size)),
            shift.shape.words,
        )
    where = "all raters" if member.group is None else f"{member.by} {member.group}"
    what = wording.row_name(member) + (conclusion.in_dimension(shift) if shift else "")
    row = Markup('<tr><td class="what">{}</td><td class="levels">{}</td><td class="where">{}, {}</td></tr>')
    return row.format(what, levels, wording.capitalised(when), where)


def _warnings(warnings: Sequence[str]) -> Markup:
    if not warnings:
        return Markup()
    line = Markup('<p class="warning"><strong>Check the data.</strong> {}</p>')
    html = Markup().join(line.format(with_flags(warning)) for warning in warnings[:MOST_WARNINGS])
    if rest := warnings[MOST_WARNINGS:]:
        folded = Markup().join(line.format(with_flags(warning)) for warning in rest)
        html += Markup("<details><summary>More doubts about the data ({})</summary>{}</details>").format(
            len(rest), folded
        )
    return html


def _answers(answers: dict[str, str]) -> Markup:
    entry = Markup("<dt>{}</dt><dd>{}</dd>")
    return Markup('<dl class="answers">{}</dl>').format(
        Markup().join(entry.format(name, with_flags(text)) for name, text in answers.items() if text)
    )
