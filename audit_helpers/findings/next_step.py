"""The cheapest way to an answer that a log could not give, as a command with its cost."""

import math
from dataclasses import replace

from audit_helpers.findings import wording
from audit_helpers.findings.finding import SENTINELS, Finding, Member, Verdict
from audit_helpers.findings.verdict import score_validity
from audit_helpers.log.gaps import missing_for_style
from audit_helpers.log.log import Log
from audit_helpers.model.power import Precision
from audit_helpers.model.sentinels import sentinel_precision

# In points. It is the shift that a plan looks for unless it is told otherwise.
USUAL_SHIFT = 5.0
# The standard error, in points, that one second look is worth. Rehearsed plans give about this.
SE_OF_A_SECOND_LOOK = 60.0
SENTINEL_SHARE, USUAL_TIES = 0.05, 0.1


def with_cheapest_way(log: Log, finding: Finding) -> Finding:
    """The finding, ending with `cheapest_way` if more work could settle it."""
    way = cheapest_way(log, finding)
    if not way:
        return finding
    next_step = f"{finding.next_step or ''} {way}".strip()
    return replace(finding, summary=f"{finding.summary} {way}", next_step=next_step)


def cheapest_way(log: Log, finding: Finding) -> str:
    """Of sentinels, second looks and more of the same work, the one with 80% power in the fewest judgments."""
    lead = finding.lead
    is_open = finding.verdict is Verdict.INCONCLUSIVE or (finding.prediction == "P2" and not finding.members)
    if not is_open or finding.uneven or log.session_state is None:
        return ""
    measure = lead.measure if lead else finding.style or log.settings.style
    smallest = finding.smallest_effect or log.settings.smallest_effect
    validity = score_validity(log, measure)
    already_ruled_out = (
        lead and not lead.obstacle and max(map(abs, lead.interval)) < USUAL_SHIFT * lead.validity
    )
    shift = smallest if already_ruled_out else max(USUAL_SHIFT, smallest)
    flags = f" --shift {shift:g}" * (shift != USUAL_SHIFT)
    ways = _more_of_the_same(log, lead, shift) if lead and not finding.reason else {}
    if finding.prediction != "P3" and log.kind == "pairs" and measure in log.styles:
        count = _rounded(sentinel_precision(1, USUAL_TIES).times_the_data(shift))
        count = max(count - lead.effect.judgments, 100) if lead and lead.design == SENTINELS else count
        flags_for_bank = f" --style {measure} --bank BANK" * (measure != "authenticity")
        ways[count] = (
            f"mix about {count:,} sentinels into the next {_rounded(count / SENTINEL_SHARE):,} tasks: rater-audit "
            f"plan --pairs TASKS --sentinels {SENTINEL_SHARE:.0%}{flags}{flags_for_bank} --out plan"
        )
    if finding.prediction != "P3" and finding.design != SENTINELS and validity:
        count = _rounded(Precision(SE_OF_A_SECOND_LOOK).times_the_data(shift * validity))
        rated_once = (~log.tested["item"].duplicated(keep=False)).sum()
        if count <= rated_once and not missing_for_style(log, log.settings.style):
            ways[count] = (
                f"have about {count:,} {log.item_word}s judged again: rater-audit plan LOG --second-looks {count}"
                f"{flags} --out plan"
            )
    if not ways:
        return ""
    question = (
        f"To find a {shift:g}-point shift in {wording.label(lead) if lead else wording.measure_name(measure)}"
    )
    return f"{question}, the cheapest way is to {ways[min(ways)]}."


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
