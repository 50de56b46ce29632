"""The cheapest way to an answer that a log could not give, as a command with its cost."""

import math
from dataclasses import replace

from audit_helpers.design.shift import estimate_shift
from audit_helpers.findings import wording
from audit_helpers.findings.finding import SENTINELS, Finding, Member, Verdict
from audit_helpers.findings.verdict import score_validity
from audit_helpers.log.log import Log
from audit_helpers.model.power import Precision
from audit_helpers.model.sentinels import sentinel_precision

# In points. It is the shift that a plan looks for unless it is told otherwise.
USUAL_SHIFT = 5.0
# The standard error, in points, that one second look is worth. Rehearsed plans give about this.
SE_OF_A_SECOND_LOOK = 60.0
SENTINEL_SHARE, USUAL_TIES = 0.05, 0.1
# The way takes the place of these reasons' remedies, which ask for more than it takes. Some leave a hint.
_SUPERSEDED = dict.fromkeys(
    ("fixed_position", "unbalanced_order", "little_emotion", "style_hardly_varies"), ""
) | {"no_overlap": "If the work was already served in random order, say so with --random-order."}


def with_cheapest_way(log: Log, finding: Finding) -> Finding:
    """The finding, ending with the cheapest way to an answer if more work could give one."""
    is_open = finding.verdict is Verdict.INCONCLUSIVE or (finding.prediction == "P2" and not finding.members)
    way = _cheapest_way(log, finding) if is_open and log.session_state and not finding.uneven else ""
    if not way:
        return finding
    remedy = finding.next_step or ""
    hint = _SUPERSEDED.get(finding.reason.code if finding.reason else "")
    next_step = (f"{remedy} {way}" if hint is None else f"{way} {hint}").strip()
    return replace(
        finding, summary=f"{finding.summary.removesuffix(remedy).strip()} {next_step}", next_step=next_step
    )


def _cheapest_way(log: Log, finding: Finding) -> str:
    """Of sentinels, second looks and more of the same work, the one with 80% power in the fewest judgments."""
    lead, shift = finding.lead, max(USUAL_SHIFT, smallest := finding.smallest_effect or 0.0)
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
    return {
        count: f"mix about {count:,} {'more ' * bool(answered)}sentinels into {_rounded(count / SENTINEL_SHARE):,} "
        f"tasks: rater-audit plan --pairs TASKS --sentinels {SENTINEL_SHARE:.0%}{bank}{flags}"
    }


def _second_looks(log: Log, measure: str, shift: float, flags: str) -> dict[int, str]:
    """A plan picks them by their gap in a style. For a measure that is no style, any will do."""
    count = _rounded(
        Precision(SE_OF_A_SECOND_LOOK).times_the_data(shift * max(score_validity(log, measure), 0.01))
    )
    # With two raters a pair, only models' names or gold answers tell guessing from a change of taste.
    blurred = log.kind == "pairs" and measure in log.styles and not {"model_first", "gold"} & set(log.tested)
    if blurred or count > (~log.tested["item"].duplicated(keep=False)).sum():
        return {}
    styles = [measure] if measure in log.styles else [log.settings.style, "length"]
    style = next((name for name in styles if not estimate_shift(log, [name]).missing), None)
    if style is None:
        return {}
    command = (
        f"rater-audit plan LOG --second-looks {count}{f' --style {style}' * (style != 'authenticity')}{flags}"
    )
    return {count: f"have about {count:,} {log.item_word}s judged again: {command}"}


def _more_of_the_same(log: Log, lead: Member, shift: float) -> dict[int, str]:
    effect = lead.effect
    precision = Precision(effect.uncertainty.se, allowance=max(map(abs, effect.allowance)))
    times = precision.times_the_data(shift * lead.validity)
    if effect.design == SENTINELS or not math.isfinite(times):
        return {}
    count = _rounded(len(log.tested) * max(times - 1, 0.5))
    return {
        count: f"add about {count:,} judgments like these, by other raters: rater-audit run LOG MORE --out audit"
    }


def _rounded(count: float) -> int:
    return max(int(float(f"{count:.2g}")), 100)
