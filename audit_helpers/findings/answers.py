"""The conclusion in words: answers to a lead's questions, and the cheapest way to one that the log lacks."""

import math
from dataclasses import replace

from audit_helpers.design.shift import estimate_shift
from audit_helpers.findings import wording
from audit_helpers.findings.conclusion import ConcludedShift, Conclusion, Findings, Remedy
from audit_helpers.findings.finding import DIRECT, SENTINELS, Finding, Hypothesis, Verdict
from audit_helpers.findings.verdict import BY_DIRECTION, describe_shape, score_validity, what_is_ruled_out
from audit_helpers.log.log import Log
from audit_helpers.log.measures import Kind
from audit_helpers.log.states import ALONG_SESSION
from audit_helpers.model.power import Precision
from audit_helpers.model.sentinels import sentinel_precision
from audit_helpers.quality.figures import measure_quality

# By measure, else by kind. The section on corrections gives the sizes.
_TO_A_MODEL = {
    "ties": "A tie does not say which response is better, so a reward model has fewer labels to learn from.",
    "side": "A drift toward one side adds noise to a reward model's labels, or bias if sides are not shuffled.",
    "level": "A reward model takes the change in level for a difference between the responses.",
    "prelabel": "A reward model learns the pre-label's tastes and mistakes, in place of the raters' judgment.",
    Kind.SCALE: "The labels understate or overstate how far responses differ, and a reward model learns that.",
    Kind.ACCURACY: "Less accurate labels teach a reward model less, so it needs more of them.",
    Kind.TASTE: "A reward model may learn a change of taste, but this audit did not show that one does.",
}
_TOPICS = {
    "P1": "change through a session",
    "P3": "working conditions",
    "P4": "majority votes",
    "P5": "reward models",
}
_BASELINES = dict.fromkeys(ALONG_SESSION, "every rater fresh")
_BASELINES["hour"] = "all work done at the start of the day"
_AGAIN = "Audit the next delivery too."
# In points. It is the shift that a plan looks for unless it is told otherwise.
USUAL_SHIFT = 5.0
# The standard error, in points, that one second look is worth. Rehearsed plans give about this.
SE_OF_A_SECOND_LOOK = 60.0
SENTINEL_SHARE, USUAL_TIES = 0.05, 0.1
# The way takes the place of these reasons' remedies, which ask for more than it takes. Some leave a hint.
_SUPERSEDED = dict.fromkeys(
    ("fixed_position", "unbalanced_order", "little_emotion", "style_hardly_varies"), ""
) | {"no_overlap": "If the work was already served in random order, say so with --random-order."}


def answer_questions(log: Log, conclusion: Conclusion, findings: Findings) -> tuple[tuple[str, str], ...]:
    """Each question that has an answer for this log. `findings` are the primary dimension's."""
    shifts = [shift for shift in conclusion.found_shifts if shift.dimension == log.dimension]
    quality = measure_quality(log)
    answers = {
        "Is there a shift?": _what_was_seen(conclusion) if conclusion.shifts else _why_not(findings),
        "Do raters rush?": " ".join(f"{wording.change(member)}." for member in conclusion.effort),
    }
    if shifts:
        answers["What does it follow?"] = _what_it_follows(findings, shifts)
        answers["How many labels did it change?"] = _labels_changed(log, shifts)
        answers["What does it do to a model?"] = _what_it_does(findings, shifts)
    answers["How good are the labels?"] = " ".join(quality.sentences)
    answers["What could not be tested?"] = untested(findings, besides=conclusion.open_question)
    answers["What next?"] = what_next(conclusion, findings, bool(quality.careless_raters))
    return tuple((question, answer) for question, answer in answers.items() if answer)


def _what_was_seen(conclusion: Conclusion) -> str:
    def described(shift: ConcludedShift) -> str:
        sentence = describe_shape(shift.member) if shift.shape else f"{wording.change(shift.member)}."
        where = conclusion.in_dimension(shift).strip()
        return f"{wording.capitalised(where)}: {sentence[0].lower()}{sentence[1:]}" if where else sentence

    signs = [described(shift) for shift in conclusion.shifts if not shift.found]
    if not conclusion.found:
        return " ".join(["Perhaps.", *signs, "So much was tested that chance could give such a result."])
    found = [described(shift) for shift in conclusion.found_shifts]
    more = ["There are signs of more, which could be chance.", *signs] if signs else []
    return " ".join(["Yes.", *found, *more])


def _why_not(findings: Findings) -> str:
    session, style = findings.get("P1") or next(iter(findings.values())), findings.get("P2")
    parts = [session.summary.removesuffix(session.next_step or "").strip()]
    if style and style is not session and style.members and not style.obstacle:
        subject = wording.label(style.members[0])
        parts.append(what_is_ruled_out(style.members, subject, style.smallest_effect or 0.0))
        if BY_DIRECTION in style.caveats and BY_DIRECTION not in session.caveats:
            parts.append(BY_DIRECTION.cause)
    uneven = [findings[name].reason for name in DIRECT if name in findings and findings[name].uneven]
    parts += dict.fromkeys(reason.cause for reason in uneven if reason and reason != session.reason)
    return " ".join(parts)


def _what_it_follows(findings: Findings, shifts: list[ConcludedShift]) -> str:
    states = list(dict.fromkeys(wording.state_name(shift.member.state) for shift in shifts))
    answer, lead = f"It changes with {wording.listed(states)}.", shifts[0].member
    if lead.state == "minutes" and lead.design != SENTINELS and "P1" in findings:
        hour = [m for m in findings["P1"].by_hour if m.measure == lead.measure and not m.obstacle]
        if not hour or hour[0].ci[1] - hour[0].ci[0] > 4 * (lead.ci[1] - lead.ci[0]):
            return f"{answer} Each rater starts at much the same hour, so the hour of day could be the cause instead."
    return answer


def _labels_changed(log: Log, shifts: list[ConcludedShift]) -> str:
    member = shifts[0].member
    if log.kind == "ratings" or member.group is not None or shifts[0].shape or not member.labels_changed[0]:
        return ""
    moved, fewest, most = (int(float(f"{count:.2g}")) for count in member.labels_changed)
    total = len(log.judgments)
    size = f"{moved:,} of {total:,} ({member.labels_changed[0] / total:.1%}; between {fewest:,} and {most:,})"
    differed = "had another grade" if member.measure == "strength" else "gone another way"
    baseline = _BASELINES.get(member.state, f"{wording.state_name(member.state)} at its lowest")
    only_first = " That counts only the first of the shifts above." if len(shifts) > 1 else ""
    return f"About {size} would have {differed} with {baseline}.{only_first}"


def _what_it_does(findings: Findings, shifts: list[ConcludedShift]) -> str:
    harmful = [shift.member for shift in shifts if shift.remedy in (Remedy.CORRECT, Remedy.REDO)]
    if not harmful or "P5" not in findings:
        return ""
    model, majority = findings["P5"], findings.get("P4")
    measures = {member.measure for member in harmful}
    parts = [_TO_A_MODEL.get(member.measure) or _TO_A_MODEL.get(member.kind, "") for member in harmful[:2]]
    if model.supported and model.measure in measures:
        parts = [model.summary]
    if majority and majority.supported and majority.measure in measures:
        parts.append("A majority vote does not remove it.")
    return " ".join(dict.fromkeys(parts))


def untested(findings: Findings, besides: Finding | None = None) -> str:
    """What could not be tested, and why. The reason of `besides` has been given already."""
    said = besides.reason.cause if besides and besides.reason else None
    by_cause: dict[str, list[str]] = {}
    for finding in findings.values():
        if finding.verdict is Verdict.NOT_TESTABLE or (finding.obstacle and not finding.uneven):
            topic = _TOPICS.get(finding.prediction) or wording.measure_name(finding.style or "")
            by_cause.setdefault(finding.reason.cause if finding.reason else finding.summary, []).append(topic)
    sentences = []
    for cause, topics in by_cause.items():
        why = ", for the reason above." if cause == said else f": {cause[0].lower()}{cause[1:]}"
        sentences.append(wording.capitalised(wording.listed(topics)) + why)
    return " ".join(sentences)


def what_next(conclusion: Conclusion, findings: Findings, some_careless: bool) -> str:
    """The step that each found shift calls for; or, with none, the way to an answer."""
    if conclusion.found:
        steps = [step_for(conclusion, s) for s in conclusion.found_shifts if s.remedy is not Remedy.NONE]
        return " ".join([*dict.fromkeys(steps or ["The change does these labels no known harm."]), _AGAIN])
    if conclusion.shifts:
        return "Do not act on this change yet. Audit the next delivery, and act if it shows the same."
    style, question = findings.get("P2"), conclusion.open_question
    for_the_style = style.next_step if style else None
    if question is None and some_careless:
        return f"Look at the careless raters' work. {for_the_style or _AGAIN}"
    if question is None:
        return f"Nothing needs to change on this evidence. {for_the_style or _AGAIN}"
    return (None if question.uneven else for_the_style) or question.next_step or _AGAIN


def step_for(conclusion: Conclusion, shift: ConcludedShift) -> str:
    what = conclusion.subject(shift)
    if shift.remedy is Remedy.PREVENT:
        return "Give raters more breaks, and keep the sentinels in the queue to see whether that helps."
    if shift.remedy is Remedy.WAIT:
        return f"Leave the labels as they are for now: the change in {what} may be only raters warming up."
    if shift.remedy is Remedy.CORRECT:
        return f"Correct the labels for the change in {what}."
    return f"Redo the labels spoiled by the change in {what}."


def with_cheapest_way(log: Log, finding: Finding) -> Finding:
    """The finding, ending with the cheapest way to an answer if more work could give one."""
    is_open = finding.verdict is Verdict.INCONCLUSIVE or (finding.prediction == "P2" and not finding.members)
    way = _cheapest_way(log, finding) if is_open and log.session_state and not finding.uneven else ""
    if not way:
        return finding
    remedy = finding.next_step or ""
    hint = _SUPERSEDED.get(finding.reason.code if finding.reason else "")
    next_step = (f"{remedy} {way}" if hint is None else f"{way} {hint}").strip()
    summary = finding.summary.removesuffix(remedy).strip()
    return replace(finding, summary=f"{summary} {next_step}", next_step=next_step)


def _cheapest_way(log: Log, finding: Finding) -> str:
    """Of sentinels, second looks and more of the same work, the one with 80% power in the fewest judgments."""
    lead = finding.lead
    smallest = finding.smallest_effect or 0.0
    shift = max(USUAL_SHIFT, smallest)
    measure = lead.measure if lead else finding.style or log.settings.style
    if lead and not lead.obstacle and max(map(abs, lead.interval)) < shift * lead.validity:
        shift = smallest  # The usual one is ruled out already.
    ways = _more_of_the_same(log, lead, shift) if lead and not finding.reason else {}
    if finding.prediction != "P3":
        plan = f" --shift {shift:g}" * (shift != USUAL_SHIFT) + " --out plan"
        ways |= _sentinels(log, finding, measure, shift, plan)
        ways |= {} if finding.design == SENTINELS else _second_looks(log, measure, shift, plan)
    question = f"To find a {shift:g}-point shift in {wording.measure_name(measure)}"
    return f"{question}, the cheapest way is to {ways[min(ways)]}." if ways else ""


def _sentinels(log: Log, finding: Finding, measure: str, shift: float, flags: str) -> dict[int, str]:
    if log.kind != "pairs" or measure not in log.styles:
        return {}
    answered = finding.lead.effect.judgments if finding.lead and finding.design == SENTINELS else 0
    count = _rounded(sentinel_precision(1, USUAL_TIES).times_the_data(shift) - answered)
    bank = f" --style {measure} --bank BANK" * (measure != "authenticity")
    command = f"rater-audit plan --pairs TASKS --sentinels {SENTINEL_SHARE:.0%}{bank}{flags}"
    more = "more " if answered else ""
    tasks = _rounded(count / SENTINEL_SHARE)
    return {count: f"mix about {count:,} {more}sentinels into {tasks:,} tasks: {command}"}


def _second_looks(log: Log, measure: str, shift: float, flags: str) -> dict[int, str]:
    """A plan picks them by their gap in a style. For a measure that is no style, any will do."""
    as_scored = shift * max(score_validity(log, measure), 0.01)
    count = _rounded(Precision(SE_OF_A_SECOND_LOOK).times_the_data(as_scored))
    # With two raters a pair, only models' names or gold answers tell guessing from a change of taste.
    blurred = log.kind == "pairs" and measure in log.styles and not {"model_first", "gold"} & set(log.tested)
    if blurred or count > (~log.tested["item"].duplicated(keep=False)).sum():
        return {}
    styles = [measure] if measure in log.styles else [log.settings.style, "length"]
    style = next((name for name in styles if not estimate_shift(log, [name]).missing), None)
    if style is None:
        return {}
    named = "" if style == "authenticity" else f" --style {style}"
    command = f"rater-audit plan LOG --second-looks {count}{named}{flags}"
    return {count: f"have about {count:,} {log.item_word}s judged again: {command}"}


def _more_of_the_same(log: Log, lead: Hypothesis, shift: float) -> dict[int, str]:
    effect = lead.effect
    precision = Precision(effect.uncertainty.se, allowance=max(map(abs, effect.allowance)))
    times = precision.times_the_data(shift * lead.validity)
    if effect.design == SENTINELS or not math.isfinite(times):
        return {}
    count = _rounded(len(log.tested) * max(times - 1, 0.5))
    command = "rater-audit run LOG MORE --out audit"
    return {count: f"add about {count:,} judgments like these, by other raters: {command}"}


def _rounded(count: float) -> int:
    return max(int(float(f"{count:.2g}")), 100)
