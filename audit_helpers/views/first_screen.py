"""The report's first screen: what changed, from what to what, where, and what to do. It uses no term of ours."""

from collections.abc import Sequence

from markupsafe import Markup

from audit_helpers.errors import Reason
from audit_helpers.findings import wording
from audit_helpers.findings.auditing import Audit
from audit_helpers.findings.finding import Finding, Member, Verdict
from audit_helpers.findings.verdict import ALPHA
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind
from audit_helpers.log.states import ALONG_SESSION
from audit_helpers.views.elements import View, with_flags

MOST_ROWS, MOST_SEEN, MOST_WARNINGS = 4, 2, 2
SECOND_LOOKS, FEWEST_SECOND_LOOKS = 0.1, 300
_Row = tuple[str | None, Member]
"""The dimension, where it is not the primary one, and what changed in it."""


def summary(result: Audit, consequence: str = "", advice: str = "", warning: str | None = None) -> View:
    """The first screen of the report.

    Parameters
    ----------
    result : Audit
    consequence, advice : str
        What the changes do to a model, and what to do about them.
    warning : str
        A further doubt, beside the log's own warnings.

    Returns
    -------
    View

    Examples
    --------
    >>> "Simulated data" in repr(ah.views.summary(ah.audit(log, ["P1", "P2", "P3"])))
    True
    """
    conclusion, log = result.conclusion, result.log
    rushed: list[_Row] = [(None, member) for member in conclusion.effort]
    rows: list[_Row] = [(shift.dimension, shift.member) for shift in conclusion.shifts]
    # Rushing is no change in the labels, but it keeps a place among however many others.
    rows[MOST_ROWS - 1 : MOST_ROWS - 1] = rushed
    html = (
        Markup('<p class="simulated"><strong>Simulated data.</strong> No real raters.</p>')
        if log.simulated
        else Markup()
    )
    html += Markup('<p class="headline{}">{}</p>').format(
        " shift" if conclusion.shift else "", _headline(result)
    )
    if conclusion.shift:
        doubt = (
            ""
            if conclusion.found
            else "Chance could give such a result, so confirm it on the next delivery. "
        )
        html += _changes(log, rows, "What changed")
        answers = {"What it costs": consequence, "What to do": doubt + advice}
        if unsettled := len(_clearest_unsettled(result)):
            others = "one other measure" if unsettled == 1 else f"{unsettled} other measures"
            answers["Still open"] = f"This log can neither show nor rule out a change in {others}."
    else:
        seen = [*rushed, *((None, member) for member in _clearest_unsettled(result))]
        if _uneven(_direct(result)):
            seen = rushed  # The ends of a straight line would mislead.
        html += _changes(log, seen[: max(MOST_SEEN, len(rushed))], "What was seen")
        answers = _without_a_verdict(result)
    answers["Also"] = warning or ""
    return View(html + _warnings(log.warnings) + _answers(answers))


def _headline(result: Audit) -> str:
    conclusion = result.conclusion
    if conclusion.shift:
        opening = (
            "The labels change as raters work" if conclusion.found else "The labels may change as raters work"
        )
        return f"{opening}: {conclusion.habit}."
    direct = _direct(result)
    if all(finding.verdict is Verdict.NOT_TESTABLE for finding in direct):
        return "This log cannot be audited: it cannot show whether the labels change as raters work."
    if _uneven(direct):
        labels = "the labels show no steady change, but they are not level either"
    elif _ruled_out(direct):
        labels = "no change in the labels large enough to matter was found"
    elif all(finding.reason for finding in direct) or direct[0].in_doubt:
        labels = "this log cannot tell whether the labels change as raters work"
    else:
        labels = "no change in the labels was found, though this log cannot rule one out"
    if conclusion.effort:
        return f"{wording.capitalised(wording.habit(conclusion.effort[0]))}, but {labels}."
    return f"{wording.capitalised(labels)}."


def _direct(result: Audit) -> list[Finding]:
    return [result.predictions[name] for name in ("P1", "P2", "P3") if name in result.predictions]


def _ruled_out(direct: Sequence[Finding]) -> bool:
    verdicts = {finding.verdict for finding in direct if not finding.reason}
    return verdicts == {Verdict.REFUTED} and not any(finding.in_doubt for finding in direct)


def _uneven(direct: Sequence[Finding]) -> Reason | None:
    return next((f.reason for f in direct if f.uneven), None)


def _clearest_unsettled(result: Audit) -> list[Member]:
    members = [
        m for m in result.changes.overall if m.verdict is Verdict.INCONCLUSIVE and m.kind is not Kind.EFFORT
    ]
    return sorted(members, key=lambda member: member.effect.own_p)


def _without_a_verdict(result: Audit) -> dict[str, str]:
    direct, log = _direct(result), result.log
    session = direct[0]
    style, untested = result.predictions.get("P2"), ""
    if style and style.reason and style.reason not in (session.reason, _uneven(direct)):
        untested = f"{wording.capitalised(wording.measure_name(style.style or ''))}. {style.reason.cause}"
    if uneven := _uneven(direct):
        steps = {"shape": "Look at its curve below.", "grades_shift": uneven.remedy}
        where = steps.get(uneven.code, "Break it down by site or team.")
        answers = {"What was seen": uneven.cause, "What to do": f"{where} Then audit the next delivery."}
    elif session.reason:
        answers = {"Why no answer": session.reason.cause, "Cheapest way to settle it": _remedy(log, session)}
    elif _ruled_out(direct):
        answers = {"What to do": "Nothing needs to change on this evidence. Audit the next delivery too."}
    else:
        open_question = next(
            f for f in direct if f.in_doubt or (f.verdict is Verdict.INCONCLUSIVE and not f.reason)
        )
        answers = {
            "How sure": "The figures above could be chance, or too small to matter."
            if result.changes.overall
            else "",
            "Cheapest way to settle it": _remedy(log, open_question),
        }
    return {name: _plain(text) for name, text in (answers | {"Not tested": untested}).items()}


def _remedy(log: Log, finding: Finding) -> str:
    code = finding.reason.code if finding.reason else None
    items = log.tested["item"].nunique()
    if code in ("no_overlap", "fixed_position", "unbalanced_order"):
        again = min(items, int(round(max(FEWEST_SECOND_LOOKS, SECOND_LOOKS * len(log.tested)), -2)))
        remedy = f"{again:,} of the {log.item_word}s judged again, by other raters and in random order."
        if code == "no_overlap":
            return (
                f"If the work was served in random order, say so and rerun this audit. If not, have {remedy}"
            )
        return f"Have {remedy}"
    return finding.next_step or ""


def _plain(text: str) -> str:
    """To a director, a shift is working hours."""
    return text.replace("shift", "change")


def _changes(log: Log, rows: Sequence[_Row], heading: str) -> Markup:
    if not rows:
        return Markup()
    row = Markup(
        '<tr><td class="what">{}</td><td class="levels">{} → <strong>{}</strong></td><td class="where">{}</td></tr>'
    )
    body = Markup().join(
        row.format(wording.row_name(member), *wording.levels(member), _where(log, dimension, member))
        for dimension, member in rows[:MOST_ROWS]
    )
    more = f" ({len(rows) - MOST_ROWS} more below)" if len(rows) > MOST_ROWS else ""
    head = Markup("<tr><th>{}{}</th><th>From → to</th><th>When and where</th></tr>").format(heading, more)
    return Markup('<table class="glance"><thead>{}</thead><tbody>{}</tbody></table>').format(head, body)


def _where(log: Log, dimension: str | None, member: Member) -> str:
    when = (
        wording.when_fresh_and_late(member)[1]
        if member.state in ALONG_SESSION
        else wording.when_late(member.state)
    )
    parts = [when, "all raters" if member.group is None else f"{member.by} {member.group}"]
    if len(log.dimensions) > 1 and member.kind is not Kind.EFFORT:
        parts.append(dimension or log.dimension)
    if member.verdict is not Verdict.SUPPORTED and (member.effect.own_p) >= ALPHA:
        parts.append("could well be chance")
    return wording.capitalised(", ".join(parts))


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
