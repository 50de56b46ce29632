"""P4: more raters do not fix it."""

from audit_helpers.estimating.aggregation import Aggregation
from audit_helpers.measuring.log import Log
from audit_helpers.predictions import wording
from audit_helpers.predictions.finding import Finding, Member
from audit_helpers.predictions.following import judge_following


def judge_aggregation(
    log: Log, aggregation: Aggregation, style_shift: Finding, smallest_effect: float
) -> Finding:
    """P4. It follows from `style_shift`, the finding of P2, and cannot be supported without it."""

    def sentence(member: Member) -> str:
        return (
            f"Combining raters does not remove the shift: the majority of {aggregation.raters} late "
            "raters would choose "
            f"{wording.response_with_more(member.measure)} {wording.points_more_or_less(member)} than that of "
            f"{aggregation.raters} fresh ones ({wording.interval_of_size(member)}), as follows from a "
            "shift that they share"
        )

    return judge_following(
        "P4", log, aggregation, style_shift, smallest_effect, "the majority label", sentence
    )
