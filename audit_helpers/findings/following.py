"""A finding that follows from P2, as P4 and P5 do."""

from collections.abc import Callable
from dataclasses import replace

from audit_helpers.findings import wording
from audit_helpers.findings.aggregation import Aggregation
from audit_helpers.findings.finding import Finding, Member, Verdict
from audit_helpers.findings.judging import judge, not_testable
from audit_helpers.findings.sensitivity import RewardModels
from audit_helpers.log.log import Log
from audit_helpers.model.effect import Effect


def judge_following(
    prediction: str,
    log: Log,
    result: Aggregation | RewardModels,
    style_shift: Finding,
    smallest_effect: float,
    subject: str,
    sentence: Callable[[Member], str],
) -> Finding:
    """It takes its style and controls from `style_shift`, the finding of P2, and needs that to be supported."""
    effect: Effect | None = result.effect
    if effect is None:
        untested = style_shift.verdict is Verdict.NOT_TESTABLE
        finding = not_testable(
            prediction, (style_shift.reason if untested else None) or result.missing or "", log
        )
        return replace(
            finding, style=style_shift.style, holding=style_shift.holding, smallest_effect=smallest_effect
        )
    finding = judge(prediction, log, [effect], smallest_effect, subject, style_shift.next_step, sentence)
    finding = replace(finding, style=style_shift.style, holding=style_shift.holding)
    if not finding.supported and finding.reason is None and style_shift.reason is not None:
        # Whatever may hide a shift from P2 hides it here too.
        members = tuple(replace(member, verdict=Verdict.INCONCLUSIVE) for member in finding.members)
        doubts = {
            name: getattr(style_shift, name)
            for name in ("summary", "reason", "obstacle", "next_step", "caveats")
        }
        return replace(finding, verdict=Verdict.INCONCLUSIVE, members=members, **doubts)
    follows = style_shift.supported and (style_shift.estimate or 0) * effect.estimate > 0
    if finding.supported and not follows:
        summary = (
            f"The estimate for {subject} is {wording.signed(effect.estimate)} points, but no matching shift in "
            f"{wording.measure_name(effect.measure)} was established, so it cannot be put down to one."
        )
        members = tuple(replace(member, verdict=Verdict.INCONCLUSIVE) for member in finding.members)
        return replace(
            finding,
            verdict=Verdict.INCONCLUSIVE,
            summary=summary,
            members=members,
            next_step=style_shift.next_step,
        )
    return finding
