"""P5: reward models learn it."""

from audit_helpers.estimating.sensitivity import RewardModels
from audit_helpers.measuring.log import Log
from audit_helpers.predictions import wording
from audit_helpers.predictions.finding import Finding, Member
from audit_helpers.predictions.following import judge_following


def judge_reward_models(
    log: Log, models: RewardModels, style_shift: Finding, smallest_effect: float
) -> Finding:
    """P5. Like P4 it needs P2: two models can differ for many reasons, and only P2 rules the others out."""

    def sentence(member: Member) -> str:
        return (
            f"A reward model trained on late labels expects {wording.response_with_more(member.measure)} to win "
            f"{wording.points_more_or_less(member)} than one trained on fresh labels of the same pairs "
            f"({wording.interval_of_size(member)})"
        )

    return judge_following(
        "P5", log, models, style_shift, smallest_effect, "a reward model's taste", sentence
    )
