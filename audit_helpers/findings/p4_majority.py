"""P4: more raters do not fix it."""

from dataclasses import replace

from audit_helpers.findings import wording
from audit_helpers.findings.aggregation import Aggregation
from audit_helpers.findings.finding import Finding, Member
from audit_helpers.findings.following import judge_following
from audit_helpers.log.log import Log


def judge_aggregation(
    log: Log, aggregation: Aggregation, style_shift: Finding, smallest_effect: float
) -> Finding:
    """P4. It follows from `style_shift`, the finding of P2, and cannot be supported without it."""
    pairs, raters, measured = log.kind == "pairs", aggregation.raters, aggregation.basis == "measured"

    def sentence(member: Member) -> str:
        response = wording.response_with_more(member.measure)
        if pairs:
            verb = "chose" if measured else "would choose"
            what = f"the majority of {raters} late raters {verb} {response} {wording.points_more_or_less(member)}"
        else:
            size = f"{abs(member.estimate):.1f} points {'higher' if member.estimate > 0 else 'lower'}"
            what = f"the mean of {raters} late raters {'put' if measured else 'would put'} {response} {size}"
        return (
            f"Combining raters does not remove the shift: {what} than that of {raters} fresh ones "
            f"({wording.interval_of_size(member)})"
        )

    subject = "the majority label" if pairs else "the mean rating"
    finding = judge_following("P4", log, aggregation, style_shift, smallest_effect, subject, sentence)
    if finding.estimate is None or finding.obstacle:
        return finding
    if measured:
        basis = f"This is measured on {aggregation.panels:,} real panels."
    else:
        basis = (
            "This is projected from the shift in one rater, since no real panels could be fairly compared."
        )
    return replace(finding, summary=f"{finding.summary} {basis}")
